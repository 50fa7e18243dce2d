/* A tokenizer, as each kind of file fills it in. */
#ifndef AK_LLM_TOKENIZER_TOKENIZER_H
#define AK_LLM_TOKENIZER_TOKENIZER_H

#include "anekit/tokenizer.h"
#include "base/arena.h"
#include "base/name_map.h"
#include "llm/tokenizer/added.h"
#include "llm/tokenizer/merges.h"
#include "llm/tokenizer/steps.h"

#define AK_MAX_TOKENS (1 << 22)
#define AK_MAX_TOKEN_SIZE 4096

typedef struct ak_token_entry {
    ak_span name;        /* as the vocabulary spells it; null data for a number that is not used */
    ak_span piece;       /* what it adds to a text */
    ak_span first_piece; /* likewise, at the start of a text */
    bool is_special;
} ak_token_entry;

/* What the first token of a text loses. */
typedef enum ak_first_space {
    AK_FIRST_SPACE_KEPT,
    AK_FIRST_SPACE_DROPPED,
    AK_FIRST_SIGNS_DROPPED, /* every space sign in it */
} ak_first_space;

/* How names become pieces. */
typedef struct ak_decoding {
    bool is_byte_level;
    bool has_byte_names; /* "<0x0A>" is that byte */
    bool is_fused;       /* later steps of a decoder see one text, not tokens */
    ak_span space_sign;  /* stands for a space, unless it is empty */
    ak_first_space first_space;
} ak_decoding;

struct anekit_tokenizer {
    ak_arena arena;
    const char *json_path; /* null unless it was read from a tokenizer.json */
    ak_token_entry *entries;
    size_t size;
    ak_name_map vocabulary;  /* name to entry, for the tokens that words are made of */
    ak_name_map added_names; /* name to entry, for added tokens */

    /* The stages of encoding, in order. */
    ak_added_set added_raw;
    ak_text_steps normalizer;
    ak_added_set added_normalized;
    ak_text_steps pre_tokenizer;
    ak_merges merges;
    ak_token_list before; /* the tokens that go around a text */
    ak_token_list after;

    bool is_byte_level;     /* a word's symbols are its bytes, not its characters */
    bool has_byte_fallback; /* a character that has no token is written as bytes */
    bool takes_whole_words; /* a word that is in the vocabulary is not merged */
    bool fuses_unknown;     /* a run of unknown symbols is one token */
    int32_t byte_tokens[UINT8_MAX + 1];
    int32_t unknown; /* these three may be -1 */
    int32_t bos;
    int32_t eos;
    ak_decoding decoding;
};

/* Loads a file. With a null path, each byte of a text is the token of that number. */
anekit_status ak_tokenizer_create(const char *path, anekit_tokenizer **out_tokenizer);

/* Makes room for the tokens below `size`. Call it once, before naming any. */
anekit_status ak_tokenizer_reserve(anekit_tokenizer *tokenizer, size_t size);

/* Both copy the name. The first puts a token in the vocabulary. The second makes it an added token,
 * found before or after normalizing; the normalizer must be complete. */
anekit_status ak_tokenizer_name(anekit_tokenizer *tokenizer, int32_t token, ak_span name);
anekit_status ak_tokenizer_add(anekit_tokenizer *tokenizer, ak_added_token added,
                               bool is_normalized);

/* The token of the vocabulary with that name, or -1. */
int32_t ak_tokenizer_lookup(const anekit_tokenizer *tokenizer, ak_span name);

/* Adds the merge that stands at `index` of a list; the second form takes it as "left right". */
anekit_status ak_tokenizer_merge(anekit_tokenizer *tokenizer, size_t index, ak_span left,
                                 ak_span right);
anekit_status ak_tokenizer_merge_line(anekit_tokenizer *tokenizer, size_t index, ak_span line);

/* SentencePiece's way: any two tokens that spell this one merge, the highest score first. */
anekit_status ak_tokenizer_merge_into(anekit_tokenizer *tokenizer, int32_t token, float score);

/* Derives the pieces once everything else is set. */
anekit_status ak_tokenizer_make_pieces(anekit_tokenizer *tokenizer);

/* A new array of rank 1 that holds a copy of `count` elements. */
anekit_status ak_vector_copy(anekit_dtype dtype, const void *data, size_t count,
                             anekit_array *out_vector);

#endif
