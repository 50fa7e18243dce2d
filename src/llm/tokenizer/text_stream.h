/* Joins the pieces of tokens into UTF-8. Bytes that form no character become U+FFFD. */
#ifndef AK_LLM_TOKENIZER_TEXT_STREAM_H
#define AK_LLM_TOKENIZER_TEXT_STREAM_H

#include "llm/tokenizer/tokenizer.h"

#define AK_MOST_HELD_BYTES 3
#define AK_REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

/* A zeroed stream is ready. It never allocates. */
typedef struct ak_text_stream {
    char bytes[AK_MOST_HELD_BYTES + AK_MAX_TOKEN_SIZE];
    size_t held; /* the start of a character, kept until its end arrives */
    char text[(AK_MOST_HELD_BYTES + AK_MAX_TOKEN_SIZE) * (sizeof AK_REPLACEMENT_CHARACTER - 1)];
} ak_text_stream;

/* Both give whole characters, which stay valid until the next call. */
ak_span ak_text_stream_add(ak_text_stream *stream, anekit_piece piece);
ak_span ak_text_stream_finish(ak_text_stream *stream);

#endif
