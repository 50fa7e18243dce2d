/* Added tokens, such as "<|im_end|>", which are found in a text before anything else is done. */
#ifndef AK_LLM_TOKENIZER_ADDED_H
#define AK_LLM_TOKENIZER_ADDED_H

#include "llm/tokenizer/unicode.h"

typedef struct ak_added_token {
    ak_span text;
    int32_t token;
    bool is_special;
    bool is_single_word; /* is not found within a word */
    bool strips_left;    /* takes the white space before it */
    bool strips_right;
} ak_added_token;

/* A zeroed set is empty and ready. */
typedef struct ak_added_set {
    ak_added_token *items;
    size_t count;
    size_t capacity;
    bool is_first_byte[UINT8_MAX + 1];
} ak_added_set;

/* The text is borrowed, and must be UTF-8. Sort the set after the last one. */
anekit_status ak_added_put(ak_added_set *set, ak_added_token token);
void ak_added_sort(ak_added_set *set);
void ak_added_free(ak_added_set *set);

/* Set the first three fields and zero the rest. */
typedef struct ak_added_scan {
    const ak_added_set *set;
    ak_span text;
    bool ignores_special;
    size_t position; /* where the search goes on */
    size_t taken;    /* the end of the last token, with any white space that it took */
} ak_added_scan;

/* Gives the plain text up to the next token, and that token; or the rest of the text, and -1. */
int32_t ak_added_next(ak_added_scan *scan, ak_span *out_plain);

#endif
