/* The regular expressions of tokenizers. They are written for Oniguruma and run on PCRE2. */
#ifndef AK_LLM_TOKENIZER_PATTERN_H
#define AK_LLM_TOKENIZER_PATTERN_H

#include "llm/tokenizer/unicode.h"

typedef struct ak_pattern ak_pattern;

/* Refuses what the two dialects read differently, and patterns that can match no text at all. */
anekit_status ak_pattern_compile(ak_span source, bool is_literal, ak_pattern **out_pattern);
void ak_pattern_free(ak_pattern *pattern);

/* As it was written. */
ak_span ak_pattern_source(const ak_pattern *pattern);

/* The memory that one thread's searches use. */
typedef struct ak_searcher ak_searcher;

anekit_status ak_searcher_create(ak_searcher **out_searcher);
void ak_searcher_free(ak_searcher *searcher);

typedef struct ak_match {
    size_t start;
    size_t end;
} ak_match;

/* The first match in valid text from `offset` on. With none, both ends are the text's size. */
anekit_status ak_pattern_find(const ak_pattern *pattern, ak_searcher *searcher, ak_span text,
                              size_t offset, ak_match *out_match);

#endif
