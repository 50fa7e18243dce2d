/* The model and the added tokens of a tokenizer.json. */
#include "base/checked.h"
#include "formats/json.h"
#include "llm/tokenizer/json_stages.h"
#include "llm/tokenizer/readers.h"

/* Numbers may have gaps, but not so many that a small file takes much memory. */
#define MAX_UNUSED_NUMBERS 65536

static anekit_status check_model(const json_t *model) {
    const char *type = json_string_value(json_object_get(model, "type"));
    if (!json_is_object(model)) {
        return ak_fail(ANEKIT_INVALID_DATA, "there is no 'model'; this is not a tokenizer.json");
    }
    /* Early files do not give a type. */
    if (type == NULL && json_object_get(model, "merges") == NULL) {
        type = json_is_array(json_object_get(model, "vocab")) ? "Unigram" : "WordPiece";
    }
    if (type != NULL && strcmp(type, "BPE") != 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the model '%s' is not supported; only BPE is", type);
    }
    static const char *const REFUSED[] = {"dropout", "continuing_subword_prefix",
                                          "end_of_word_suffix"};
    for (size_t i = 0; i < AK_COUNT_OF(REFUSED); i++) {
        const json_t *value = json_object_get(model, REFUSED[i]);
        if (json_number_value(value) != 0 || json_string_length(value) > 0) {
            return ak_fail(ANEKIT_UNSUPPORTED, "BPE with '%s' is not supported", REFUSED[i]);
        }
    }
    if (!json_is_object(json_object_get(model, "vocab")) ||
        !json_is_array(json_object_get(model, "merges"))) {
        return ak_fail(ANEKIT_INVALID_DATA, "the model needs a 'vocab' object and a 'merges' list");
    }
    return ANEKIT_OK;
}

static anekit_status count_number(const json_t *number, const char *name, size_t limit,
                                  size_t *size) {
    json_int_t token = json_is_integer(number) ? json_integer_value(number) : -1;
    if (token < 0 || token >= (json_int_t)limit) {
        return ak_fail(ANEKIT_INVALID_DATA, "the id of '%s' is not a whole number from 0 to %zu",
                       name, limit - 1);
    }
    *size = (size_t)ak_max((int64_t)*size, token + 1);
    return ANEKIT_OK;
}

/* The vocabulary's number for an added token, if it has one, overrules the token's own. */
static const json_t *added_number(const json_t *vocabulary, const json_t *added) {
    const char *name = json_string_value(json_object_get(added, "content"));
    const json_t *number = json_object_get(vocabulary, name);
    return number != NULL ? number : json_object_get(added, "id");
}

/* Also checks every number, so that later steps need not. */
static anekit_status measure(json_t *vocabulary, const json_t *added_tokens, size_t *out_size) {
    size_t limit =
        json_object_size(vocabulary) + json_array_size(added_tokens) + MAX_UNUSED_NUMBERS;
    const char *name = NULL;
    json_t *number = NULL;
    *out_size = 0;
    json_object_foreach(vocabulary, name, number) {
        AK_TRY(count_number(number, name, limit, out_size));
    }
    if (!ak_json_is_absent(added_tokens) && !json_is_array(added_tokens)) {
        return ak_fail(ANEKIT_INVALID_DATA, "'added_tokens' is not a list");
    }
    for (size_t i = 0; i < json_array_size(added_tokens); i++) {
        const json_t *added = json_array_get(added_tokens, i);
        name = json_string_value(json_object_get(added, "content"));
        if (name == NULL) {
            return ak_fail(ANEKIT_INVALID_DATA, "added token %zu has no 'content'", i);
        }
        AK_TRY(count_number(added_number(vocabulary, added), name, limit, out_size));
    }
    return ANEKIT_OK;
}

static anekit_status read_vocabulary(anekit_tokenizer *tokenizer, json_t *vocabulary) {
    const char *name = NULL;
    json_t *number = NULL;
    json_object_foreach(vocabulary, name, number) {
        AK_TRY(ak_tokenizer_name(tokenizer, (int32_t)json_integer_value(number), ak_span_of(name)));
    }
    return ANEKIT_OK;
}

static anekit_status read_merge(anekit_tokenizer *tokenizer, size_t index, const json_t *merge) {
    if (json_is_string(merge)) {
        return ak_tokenizer_merge_line(tokenizer, index, ak_json_span(merge));
    }
    ak_span left = ak_json_span(json_array_get(merge, 0));
    ak_span right = ak_json_span(json_array_get(merge, 1));
    if (json_array_size(merge) != 2 || left.data == NULL || right.data == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "merge %zu is not a pair of strings", index);
    }
    return ak_tokenizer_merge(tokenizer, index, left, right);
}

static anekit_status read_model(anekit_tokenizer *tokenizer, const json_t *model) {
    AK_TRY(read_vocabulary(tokenizer, json_object_get(model, "vocab")));
    const json_t *merges = json_object_get(model, "merges");
    for (size_t i = 0; i < json_array_size(merges); i++) {
        AK_TRY(read_merge(tokenizer, i, json_array_get(merges, i)));
    }
    AK_TRY(ak_json_check_members(model, AK_JSON_FLAG,
                                 AK_JSON_KEYS("byte_fallback", "ignore_merges", "fuse_unk")));
    tokenizer->has_byte_fallback = ak_json_flag_or(model, "byte_fallback", false);
    tokenizer->takes_whole_words = ak_json_flag_or(model, "ignore_merges", false);
    tokenizer->fuses_unknown = ak_json_flag_or(model, "fuse_unk", false);
    ak_span unknown = ak_json_span(json_object_get(model, "unk_token"));
    if (unknown.data != NULL) {
        tokenizer->unknown = ak_tokenizer_lookup(tokenizer, unknown);
    }
    return ANEKIT_OK;
}

static anekit_status read_added(anekit_tokenizer *tokenizer, const json_t *vocabulary,
                                const json_t *item) {
    AK_TRY(ak_json_check_members(
        item, AK_JSON_FLAG,
        AK_JSON_KEYS("special", "single_word", "lstrip", "rstrip", "normalized")));
    ak_added_token added = {
        .text = ak_json_span(json_object_get(item, "content")),
        .token = (int32_t)json_integer_value(added_number(vocabulary, item)),
        .is_special = ak_json_flag_or(item, "special", false),
        .is_single_word = ak_json_flag_or(item, "single_word", false),
        .strips_left = ak_json_flag_or(item, "lstrip", false),
        .strips_right = ak_json_flag_or(item, "rstrip", false),
    };
    return ak_tokenizer_add(tokenizer, added,
                            ak_json_flag_or(item, "normalized", !added.is_special));
}

static anekit_status read_root(anekit_tokenizer *tokenizer, const json_t *root) {
    const json_t *model = json_object_get(root, "model");
    AK_TRY(check_model(model));
    json_t *vocabulary = json_object_get(model, "vocab");
    const json_t *added_tokens = json_object_get(root, "added_tokens");
    size_t size = 0;
    AK_TRY(measure(vocabulary, added_tokens, &size));
    AK_TRY(ak_tokenizer_reserve(tokenizer, size));
    AK_TRY(read_model(tokenizer, model));
    AK_TRY(ak_tokenizer_read_stages(tokenizer, root));
    for (size_t i = 0; i < json_array_size(added_tokens); i++) {
        AK_TRY(read_added(tokenizer, vocabulary, json_array_get(added_tokens, i)));
    }
    return ANEKIT_OK;
}

anekit_status ak_tokenizer_read_json(anekit_tokenizer *tokenizer, const char *path) {
    json_t *root = NULL;
    AK_TRY(ak_json_load(path, &root));
    anekit_status status = read_root(tokenizer, root);
    json_decref(root);
    return ak_with_context(status, "%s", path);
}
