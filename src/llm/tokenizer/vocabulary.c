/* The names of tokens and the merges between them. */
#include <math.h>

#include "llm/tokenizer/tokenizer.h"

anekit_status ak_tokenizer_reserve(anekit_tokenizer *tokenizer, size_t size) {
    if (size == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the vocabulary is empty");
    }
    if (size > AK_MAX_TOKENS) {
        return ak_fail(ANEKIT_LIMIT, "the vocabulary has %zu tokens, and the limit is %d", size,
                       AK_MAX_TOKENS);
    }
    tokenizer->entries = ak_arena_alloc(&tokenizer->arena, size, sizeof(ak_token_entry));
    if (tokenizer->entries == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    tokenizer->size = size;
    return ANEKIT_OK;
}

static anekit_status set_name(anekit_tokenizer *tokenizer, int32_t token, ak_span name,
                              ak_name_map *map) {
    if (name.size > AK_MAX_TOKEN_SIZE) {
        return ak_fail(ANEKIT_LIMIT, "token %d is %zu bytes long, and the limit is %d", token,
                       name.size, AK_MAX_TOKEN_SIZE);
    }
    ak_token_entry *entry = &tokenizer->entries[token];
    if (entry->name.data == NULL) {
        entry->name =
            (ak_span){ak_arena_string(&tokenizer->arena, name.data, name.size), name.size};
        if (entry->name.data == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    } else if (entry->name.size != name.size || !ak_span_starts_with(entry->name, name)) {
        return ak_fail(ANEKIT_INVALID_DATA, "token %d is both '%s' and '%.*s'", token,
                       entry->name.data, (int)name.size, name.data);
    }
    return ak_name_map_put(map, entry->name.data, name.size, entry);
}

anekit_status ak_tokenizer_name(anekit_tokenizer *tokenizer, int32_t token, ak_span name) {
    return set_name(tokenizer, token, name, &tokenizer->vocabulary);
}

typedef struct normalized_token {
    anekit_tokenizer *tokenizer;
    ak_added_token added;
} normalized_token;

static anekit_status put_normalized(void *context, ak_span text, bool is_first) {
    (void)is_first;
    normalized_token *token = context;
    const char *copy = ak_arena_string(&token->tokenizer->arena, text.data, text.size);
    if (copy == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    token->added.text = (ak_span){copy, text.size};
    return ak_added_put(&token->tokenizer->added_normalized, token->added);
}

/* Such a token is looked for in normalized text, so it is normalized too. */
static anekit_status add_normalized(anekit_tokenizer *tokenizer, ak_added_token added) {
    normalized_token token = {tokenizer, added};
    ak_text_run run = {.steps = &tokenizer->normalizer, .sink = put_normalized, .context = &token};
    AK_TRY(ak_searcher_create(&run.searcher));
    anekit_status status = ak_text_run_feed(&run, added.text, true);
    ak_searcher_free(run.searcher);
    ak_text_run_free(&run);
    return status;
}

anekit_status ak_tokenizer_add(anekit_tokenizer *tokenizer, ak_added_token added,
                               bool is_normalized) {
    if (ak_utf8_valid_size(added.text) < added.text.size) {
        return ak_fail(ANEKIT_INVALID_DATA, "the name of token %d is not UTF-8", added.token);
    }
    AK_TRY(set_name(tokenizer, added.token, added.text, &tokenizer->added_names));
    ak_token_entry *entry = &tokenizer->entries[added.token];
    entry->is_special = added.is_special;
    added.text = entry->name;
    return is_normalized ? add_normalized(tokenizer, added)
                         : ak_added_put(&tokenizer->added_raw, added);
}

static int32_t find_in(const anekit_tokenizer *tokenizer, const ak_name_map *map, ak_span name) {
    const ak_token_entry *entry = ak_name_map_get(map, name.data, name.size);
    return entry != NULL ? (int32_t)(entry - tokenizer->entries) : -1;
}

int32_t ak_tokenizer_lookup(const anekit_tokenizer *tokenizer, ak_span name) {
    return find_in(tokenizer, &tokenizer->vocabulary, name);
}

int32_t anekit_tokenizer_find(const anekit_tokenizer *tokenizer, const char *text) {
    if (tokenizer == NULL || text == NULL) {
        return -1;
    }
    int32_t token = find_in(tokenizer, &tokenizer->added_names, ak_span_of(text));
    return token >= 0 ? token : ak_tokenizer_lookup(tokenizer, ak_span_of(text));
}

static anekit_status find_merged(const anekit_tokenizer *tokenizer, size_t index, ak_span name,
                                 int32_t *out_token) {
    *out_token = ak_tokenizer_lookup(tokenizer, name);
    if (*out_token < 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "merge %zu needs '%.*s', which is not in the vocabulary", index,
                       (int)name.size, name.data);
    }
    return ANEKIT_OK;
}

anekit_status ak_tokenizer_merge(anekit_tokenizer *tokenizer, size_t index, ak_span left,
                                 ak_span right) {
    char joined[AK_MAX_TOKEN_SIZE];
    if (left.size + right.size > sizeof joined) {
        return ak_fail(ANEKIT_INVALID_DATA, "merge %zu is longer than any token", index);
    }
    memcpy(joined, left.data, left.size);
    memcpy(joined + left.size, right.data, right.size);
    ak_merge merge = {.rank = (uint32_t)index + 1};
    AK_TRY(find_merged(tokenizer, index, left, &merge.left));
    AK_TRY(find_merged(tokenizer, index, right, &merge.right));
    AK_TRY(find_merged(tokenizer, index, (ak_span){joined, left.size + right.size}, &merge.joined));
    return ak_merges_put(&tokenizer->merges, merge);
}

anekit_status ak_tokenizer_merge_line(anekit_tokenizer *tokenizer, size_t index, ak_span line) {
    const char *space = memchr(line.data, ' ', line.size);
    if (space == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "merge %zu is not two tokens with a space between",
                       index);
    }
    size_t split = (size_t)(space - line.data);
    return ak_tokenizer_merge(tokenizer, index, ak_span_part(line, 0, split),
                              ak_span_part(line, split + 1, line.size));
}

/* The bits of a float, arranged so that a higher score is a lower rank. Both zeros are one. */
static uint32_t rank_of_score(float score) {
    uint32_t bits = 0;
    if (score != 0) {
        memcpy(&bits, &score, sizeof bits);
    }
    return score < 0 ? bits : (uint32_t)INT32_MAX - bits;
}

anekit_status ak_tokenizer_merge_into(anekit_tokenizer *tokenizer, int32_t token, float score) {
    if (isnan(score)) {
        return ak_fail(ANEKIT_INVALID_DATA, "the score of token %d is not a number", token);
    }
    ak_span name = tokenizer->entries[token].name;
    ak_merge merge = {.joined = token, .rank = rank_of_score(score)};
    for (size_t split = 1; split < name.size; split++) {
        merge.left = ak_tokenizer_lookup(tokenizer, ak_span_part(name, 0, split));
        if (merge.left < 0) {
            continue;
        }
        merge.right = ak_tokenizer_lookup(tokenizer, ak_span_part(name, split, name.size));
        if (merge.right >= 0) {
            AK_TRY(ak_merges_put(&tokenizer->merges, merge));
        }
    }
    return ANEKIT_OK;
}
