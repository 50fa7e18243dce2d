/* A long word is merged a window at a time, which keeps the work in the cache and the time linear.
 *
 * That is exact. A row of tokens is the encoding of its symbols just when each two neighbours are
 * the encoding of theirs, since the first merge across a boundary would also happen with that pair
 * alone. So a window starts a few tokens back, and if it makes the first of them again, its tokens
 * continue the row. If not, it starts further back. */
#include "llm/tokenizer/merges.h"

#include "base/checked.h"
#include "base/memory.h"

#define WINDOW_SYMBOLS 128
#define OVERLAP_TOKENS 3
#define MAX_WORD_SYMBOLS INT32_MAX

typedef struct ak_merge_node {
    int32_t token;
    int32_t previous;
    int32_t next;
    int32_t joined; /* with the next node */
    uint32_t rank;  /* of that merge; 0 for none, and once the node has been absorbed */
} node;

anekit_status ak_token_list_add(ak_token_list *list, int32_t token) {
    if (list->count == list->capacity) {
        AK_TRY(ak_reserve(&list->items, &list->capacity, list->count + 1, sizeof(int32_t)));
    }
    list->items[list->count++] = token;
    return ANEKIT_OK;
}

/* The pair's slot, or the free one, of rank 0, where it belongs. */
static ak_merge *find_slot(const ak_merges *merges, int32_t left, int32_t right) {
    uint64_t pair = (uint64_t)left << 28 ^ (uint64_t)right;
    for (size_t index = (pair * 0x9e3779b97f4a7c15U) >> 36;; index++) {
        ak_merge *slot = &merges->slots[index & (merges->capacity - 1)];
        if (slot->rank == 0 || (slot->left == left && slot->right == right)) {
            return slot;
        }
    }
}

static anekit_status grow(ak_merges *merges) {
    ak_merges grown = {.capacity = ak_grown_capacity(merges->capacity, 0), .count = merges->count};
    grown.slots = ak_alloc(grown.capacity, sizeof(ak_merge));
    if (grown.slots == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < merges->capacity; i++) {
        const ak_merge *old = &merges->slots[i];
        if (old->rank != 0) {
            *find_slot(&grown, old->left, old->right) = *old;
        }
    }
    ak_free(merges->slots);
    *merges = grown;
    return ANEKIT_OK;
}

anekit_status ak_merges_put(ak_merges *merges, ak_merge merge) {
    if (2 * merges->count >= merges->capacity) {
        AK_TRY(grow(merges));
    }
    ak_merge *slot = find_slot(merges, merge.left, merge.right);
    merges->count += slot->rank == 0;
    *slot = merge;
    return ANEKIT_OK;
}

void ak_merges_free(ak_merges *merges) {
    ak_free(merges->slots);
    *merges = (ak_merges){0};
}

/* The queue is a binary heap of keys: a rank above a position. */
static void push(ak_merger *merger, uint64_t key) {
    size_t index = merger->queue_count++;
    while (index > 0 && merger->queue[(index - 1) / 2] > key) {
        merger->queue[index] = merger->queue[(index - 1) / 2];
        index = (index - 1) / 2;
    }
    merger->queue[index] = key;
}

static uint64_t pop(ak_merger *merger) {
    uint64_t *queue = merger->queue;
    uint64_t lowest = queue[0];
    size_t count = --merger->queue_count;
    uint64_t last = queue[count];
    size_t index = 0;
    for (size_t child = 1; child < count; child = 2 * index + 1) {
        child += queue[child + 1] < queue[child];
        if (queue[child] >= last) {
            break;
        }
        queue[index] = queue[child];
        index = child;
    }
    queue[index] = last;
    return lowest;
}

static void consider_pair(const ak_merges *merges, ak_merger *merger, int32_t index,
                          int32_t count) {
    node *left = &merger->nodes[index];
    left->rank = 0;
    if (left->next == count || merges->count == 0) {
        return;
    }
    const ak_merge *merge = find_slot(merges, left->token, merger->nodes[left->next].token);
    if (merge->rank != 0) {
        left->rank = merge->rank;
        left->joined = merge->joined;
        push(merger, (uint64_t)merge->rank << 32 | (uint64_t)index);
    }
}

static void join(const ak_merges *merges, ak_merger *merger, int32_t index, int32_t count) {
    node *left = &merger->nodes[index];
    node *right = &merger->nodes[left->next];
    right->rank = 0;
    left->token = left->joined;
    left->next = right->next;
    if (left->next < count) {
        merger->nodes[left->next].previous = index;
    }
    consider_pair(merges, merger, index, count);
    if (index > 0) {
        consider_pair(merges, merger, left->previous, count);
    }
}

/* Leaves the tokens as a chain of nodes that starts at the first. */
static anekit_status merge_window(const ak_merges *merges, ak_merger *merger,
                                  const int32_t *symbols, int32_t count) {
    AK_TRY(ak_reserve(&merger->nodes, &merger->node_capacity, (size_t)count, sizeof(node)));
    /* A join takes one key and gives at most two. */
    AK_TRY(
        ak_reserve(&merger->queue, &merger->queue_capacity, 2 * (size_t)count, sizeof(uint64_t)));
    for (int32_t i = 0; i < count; i++) {
        merger->nodes[i] = (node){.token = symbols[i], .previous = i - 1, .next = i + 1};
    }
    for (int32_t i = 0; i < count; i++) {
        consider_pair(merges, merger, i, count);
    }
    while (merger->queue_count > 0) {
        uint64_t key = pop(merger);
        int32_t index = (int32_t)(key & UINT32_MAX);
        if (merger->nodes[index].rank == key >> 32) {
            join(merges, merger, index, count);
        }
    }
    return ANEKIT_OK;
}

typedef struct window {
    size_t kept; /* the tokens of the word that come before it */
    size_t start;
    size_t end;
} window;

/* `made` tokens cover the first `done` symbols. A window reaches at least as far ahead as it
 * reaches back, so that the work stays in proportion to the progress. */
static anekit_status merge_next_window(const ak_merges *merges, ak_merger *merger,
                                       const ak_token_list *symbols, size_t made, size_t done,
                                       window *out_window) {
    for (size_t overlap = OVERLAP_TOKENS;; overlap *= 2) {
        size_t kept = made > overlap ? made - overlap : 0;
        size_t start = kept > 0 ? merger->starts[kept] : 0;
        int64_t reach = ak_max(WINDOW_SYMBOLS, (int64_t)(done - start));
        size_t end = (size_t)ak_min((int64_t)done + reach, (int64_t)symbols->count);
        AK_TRY(merge_window(merges, merger, symbols->items + start, (int32_t)(end - start)));
        if (kept == 0 || start + (size_t)merger->nodes[0].next == merger->starts[kept + 1]) {
            *out_window = (window){kept, start, end};
            return ANEKIT_OK;
        }
    }
}

anekit_status ak_merge_word(const ak_merges *merges, ak_merger *merger,
                            const ak_token_list *symbols, ak_token_list *out) {
    if (symbols->count > MAX_WORD_SYMBOLS) {
        return ak_fail(ANEKIT_LIMIT, "a word is longer than %d symbols", MAX_WORD_SYMBOLS);
    }
    size_t first = out->count;
    window last = {0};
    while (last.end < symbols->count) {
        AK_TRY(merge_next_window(merges, merger, symbols, out->count - first, last.end, &last));
        size_t size = last.end - last.start;
        AK_TRY(ak_reserve(&merger->starts, &merger->start_capacity, last.kept + size,
                          sizeof(uint32_t)));
        out->count = first + last.kept;
        for (size_t i = 0; i < size; i = (size_t)merger->nodes[i].next) {
            merger->starts[out->count - first] = (uint32_t)(last.start + i);
            AK_TRY(ak_token_list_add(out, merger->nodes[i].token));
        }
    }
    return ANEKIT_OK;
}

void ak_merger_free(ak_merger *merger) {
    ak_free(merger->nodes);
    ak_free(merger->queue);
    ak_free(merger->starts);
    *merger = (ak_merger){0};
}
