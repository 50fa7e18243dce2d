/* Byte-pair encoding: join the neighbours of lowest rank, leftmost first, until none can join. */
#ifndef AK_LLM_TOKENIZER_MERGES_H
#define AK_LLM_TOKENIZER_MERGES_H

#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* A zeroed list is empty and ready. */
typedef struct ak_token_list {
    int32_t *items;
    size_t count;
    size_t capacity;
} ak_token_list;

anekit_status ak_token_list_add(ak_token_list *list, int32_t token);

typedef struct ak_merge {
    int32_t left;
    int32_t right;
    int32_t joined;
    uint32_t rank; /* above 0 */
} ak_merge;

/* A hash table by pair. A zeroed one is empty and ready. */
typedef struct ak_merges {
    ak_merge *slots;
    size_t capacity;
    size_t count;
} ak_merges;

/* Adds or replaces. */
anekit_status ak_merges_put(ak_merges *merges, ak_merge merge);
void ak_merges_free(ak_merges *merges);

/* The memory that one thread's merging uses. A zeroed one is ready. */
typedef struct ak_merger {
    struct ak_merge_node *nodes;
    size_t node_capacity;
    uint64_t *queue;
    size_t queue_count;
    size_t queue_capacity;
    uint32_t *starts; /* the first symbol of each token of the word */
    size_t start_capacity;
} ak_merger;

/* Appends the tokens that the symbols of one word merge into. */
anekit_status ak_merge_word(const ak_merges *merges, ak_merger *merger,
                            const ak_token_list *symbols, ak_token_list *out);
void ak_merger_free(ak_merger *merger);

#endif
