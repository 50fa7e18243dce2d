#include "llm/tokenizer/added.h"

#include <stdlib.h>

#include "base/memory.h"

anekit_status ak_added_put(ak_added_set *set, ak_added_token token) {
    if (token.text.size == 0) {
        return ANEKIT_OK;
    }
    AK_TRY(ak_reserve(&set->items, &set->capacity, set->count + 1, sizeof(ak_added_token)));
    set->items[set->count++] = token;
    set->is_first_byte[(uint8_t)token.text.data[0]] = true;
    return ANEKIT_OK;
}

static int compare_tokens(const void *first, const void *second) {
    const ak_added_token *a = first;
    const ak_added_token *b = second;
    size_t shared = a->text.size < b->text.size ? a->text.size : b->text.size;
    int order = memcmp(a->text.data, b->text.data, shared);
    if (order == 0) {
        order = (a->text.size > shared) - (b->text.size > shared);
    }
    return order != 0 ? order : a->token - b->token;
}

void ak_added_sort(ak_added_set *set) {
    if (set->count > 0) {
        qsort(set->items, set->count, sizeof(ak_added_token), compare_tokens);
    }
}

void ak_added_free(ak_added_set *set) {
    ak_free(set->items);
    *set = (ak_added_set){0};
}

/* Among tokens that agree before `depth`, the first whose byte there is at least `byte`. */
static size_t lower_bound(const ak_added_set *set, size_t low, size_t high, size_t depth,
                          int byte) {
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        ak_span text = set->items[middle].text;
        if (text.size <= depth || (uint8_t)text.data[depth] < byte) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

/* The longest token that `text` starts with, or null. */
static const ak_added_token *longest_at(const ak_added_set *set, ak_span text) {
    if (!set->is_first_byte[(uint8_t)text.data[0]]) {
        return NULL;
    }
    const ak_added_token *longest = NULL;
    size_t low = 0;
    size_t high = set->count;
    for (size_t depth = 0; depth < text.size && low < high; depth++) {
        int byte = (uint8_t)text.data[depth];
        low = lower_bound(set, low, high, depth, byte);
        high = lower_bound(set, low, high, depth, byte + 1);
        if (low < high && set->items[low].text.size == depth + 1) {
            longest = &set->items[low];
        }
    }
    return longest;
}

static bool touches_word(ak_span text, size_t start, size_t end) {
    return (start > 0 && ak_is_word_character(ak_character_before(text, start).code)) ||
           (end < text.size && ak_is_word_character(ak_character_at(text, end).code));
}

static size_t skip_space_back(ak_span text, size_t offset, size_t limit) {
    while (offset > limit && ak_is_white_space(ak_character_before(text, offset).code)) {
        offset -= ak_character_before(text, offset).size;
    }
    return offset;
}

static size_t skip_space(ak_span text, size_t offset) {
    while (offset < text.size && ak_is_white_space(ak_character_at(text, offset).code)) {
        offset += ak_character_at(text, offset).size;
    }
    return offset;
}

/* Takes the token that lies between `start` and the scan's position, and gives what preceded it. */
static ak_span take(ak_added_scan *scan, const ak_added_token *found, size_t start) {
    if (found->strips_left) {
        start = skip_space_back(scan->text, start, scan->taken);
    }
    ak_span plain =
        ak_span_part(scan->text, scan->taken, start > scan->taken ? start : scan->taken);
    size_t end = scan->position;
    if (found->strips_right) {
        end = skip_space(scan->text, end > scan->taken ? end : scan->taken);
    }
    scan->taken = end;
    return plain;
}

int32_t ak_added_next(ak_added_scan *scan, ak_span *out_plain) {
    ak_span text = scan->text;
    while (scan->set->count > 0 && scan->position < text.size) {
        size_t start = scan->position;
        const ak_added_token *found = longest_at(scan->set, ak_span_part(text, start, text.size));
        scan->position += found != NULL ? found->text.size : 1;
        if (found == NULL || (found->is_special && scan->ignores_special) ||
            (found->is_single_word && touches_word(text, start, scan->position))) {
            continue;
        }
        *out_plain = take(scan, found, start);
        return found->token;
    }
    *out_plain = ak_span_part(text, scan->taken, text.size);
    return -1;
}
