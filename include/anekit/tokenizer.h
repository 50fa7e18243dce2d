/* Text to tokens and back. A tokenizer is immutable, so threads may share it. */
#ifndef ANEKIT_TOKENIZER_H
#define ANEKIT_TOKENIZER_H

#include "anekit/type.h"

typedef struct anekit_tokenizer anekit_tokenizer;

/* Loads a tokenizer.json, a folder that holds one, a GGUF file, or llama2.c's tokenizer.bin. */
ANEKIT_API anekit_status anekit_tokenizer_load(const char *path, anekit_tokenizer **out_tokenizer);

/* The tokenizer of a model that anekit_llm_load takes: the one in its folder or its GGUF file, or
 * the tokenizer.bin beside a llama2.c checkpoint. */
ANEKIT_API anekit_status anekit_tokenizer_load_for_model(const char *model_path,
                                                         anekit_tokenizer **out_tokenizer);

ANEKIT_API void anekit_tokenizer_free(anekit_tokenizer *tokenizer);

/* One more than the highest token. */
ANEKIT_API size_t anekit_tokenizer_size(const anekit_tokenizer *tokenizer);

/* The token that is written as `text`, such as "<|im_end|>", or -1. */
ANEKIT_API int32_t anekit_tokenizer_find(const anekit_tokenizer *tokenizer, const char *text);

/* The tokens that begin and end a text, or -1 if the files name none. */
ANEKIT_API int32_t anekit_tokenizer_bos(const anekit_tokenizer *tokenizer);
ANEKIT_API int32_t anekit_tokenizer_eos(const anekit_tokenizer *tokenizer);

typedef enum anekit_encode_flags {
    ANEKIT_ENCODE_BARE = 1,    /* adds none of the tokens that the tokenizer puts around a text */
    ANEKIT_ENCODE_LITERAL = 2, /* the names of special tokens are ordinary text */
} anekit_encode_flags;

/* Gives a vector of int32; release it with anekit_array_free. `text` must be UTF-8. */
ANEKIT_API anekit_status anekit_tokenizer_encode(const anekit_tokenizer *tokenizer,
                                                 const char *text, size_t size, unsigned flags,
                                                 anekit_array *out_tokens);

typedef enum anekit_decode_flags {
    ANEKIT_DECODE_SKIP_SPECIAL = 1, /* leaves out special tokens */
} anekit_decode_flags;

/* Gives UTF-8 as a vector of uint8, with no final zero; release it with anekit_array_free.
 * Bytes that form no character become U+FFFD. A token out of range is an error. */
ANEKIT_API anekit_status anekit_tokenizer_decode(const anekit_tokenizer *tokenizer,
                                                 const int32_t *tokens, size_t count,
                                                 unsigned flags, anekit_array *out_text);

typedef struct anekit_piece {
    const char *bytes; /* belong to the tokenizer; may be part of a character */
    size_t size;
    bool is_special;
} anekit_piece;

/* What a token adds to a text; empty if it is out of range. With `starts_text`, a space that
 * encoding put before the text is left out. It does not allocate. */
ANEKIT_API anekit_piece anekit_tokenizer_piece(const anekit_tokenizer *tokenizer, int32_t token,
                                               bool starts_text);

#endif
