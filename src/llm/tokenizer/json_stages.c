#include "llm/tokenizer/json_stages.h"

#include "base/checked.h"
#include "formats/json.h"

#define MAX_NESTING 64

static bool has_text(const json_t *object, const char *key, const char *text) {
    return strcmp(ak_json_text_or(object, key, ""), text) == 0;
}

static anekit_status copy_text(anekit_tokenizer *tokenizer, const json_t *object, const char *key,
                               ak_span *out_text) {
    ak_span text = ak_json_span(json_object_get(object, key));
    if (text.data == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "'%s' is missing, or is not a string", key);
    }
    *out_text = (ak_span){ak_arena_string(&tokenizer->arena, text.data, text.size), text.size};
    return out_text->data != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status add_matching(ak_text_steps *steps, ak_text_step step, const json_t *part) {
    const json_t *pattern = json_object_get(part, "pattern");
    const json_t *literal = json_object_get(pattern, "String");
    const json_t *source = literal != NULL ? literal : json_object_get(pattern, "Regex");
    if (!json_is_string(source)) {
        return ak_fail(ANEKIT_INVALID_DATA, "'pattern' holds neither a String nor a Regex");
    }
    return ak_text_steps_add_matching(steps, step, ak_json_span(source), literal != NULL);
}

/* Normalizers. */

static anekit_status read_normal_form(anekit_tokenizer *tokenizer, const json_t *part) {
    const char *name = ak_json_text_or(part, "type", "");
    ak_normal_form form = {.composes = strchr(name, 'C') != NULL,
                           .is_compatible = strchr(name, 'K') != NULL};
    return ak_text_steps_add(&tokenizer->normalizer,
                             (ak_text_step){AK_TEXT_NORMALIZE, .form = form});
}

static anekit_status read_prepend(anekit_tokenizer *tokenizer, const json_t *part) {
    ak_text_step step = {AK_TEXT_PREFIX};
    AK_TRY(copy_text(tokenizer, part, "prepend", &step.text));
    return ak_text_steps_add(&tokenizer->normalizer, step);
}

static anekit_status read_replace(anekit_tokenizer *tokenizer, const json_t *part) {
    ak_text_step step = {AK_TEXT_REPLACE};
    AK_TRY(copy_text(tokenizer, part, "content", &step.text));
    return add_matching(&tokenizer->normalizer, step, part);
}

/* Pre-tokenizers. */

static anekit_status check_not_after_bytes(const anekit_tokenizer *tokenizer) {
    if (tokenizer->is_byte_level) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a step after ByteLevel is not supported");
    }
    return ANEKIT_OK;
}

static anekit_status read_byte_level(anekit_tokenizer *tokenizer, const json_t *part) {
    AK_TRY(check_not_after_bytes(tokenizer));
    tokenizer->is_byte_level = true;
    if (ak_json_flag_or(part, "add_prefix_space", true)) {
        ak_text_step step = {AK_TEXT_ENSURE_PREFIX, ak_span_of(" ")};
        AK_TRY(ak_text_steps_add(&tokenizer->pre_tokenizer, step));
    }
    if (ak_json_flag_or(part, "use_regex", true)) {
        AK_TRY(ak_text_steps_isolate(&tokenizer->pre_tokenizer, AK_GPT2_WORDS));
    }
    return ANEKIT_OK;
}

static anekit_status read_digits(anekit_tokenizer *tokenizer, const json_t *part) {
    AK_TRY(check_not_after_bytes(tokenizer));
    bool is_individual = ak_json_flag_or(part, "individual_digits", false);
    return ak_text_steps_isolate(&tokenizer->pre_tokenizer,
                                 is_individual ? AK_ONE_DIGIT : AK_ONE_DIGIT "+");
}

static anekit_status read_split(anekit_tokenizer *tokenizer, const json_t *part) {
    static const char *const BEHAVIORS[] = {
        [AK_SPLIT_ISOLATE] = "Isolated",
        [AK_SPLIT_REMOVE] = "Removed",
        [AK_SPLIT_JOIN_PREVIOUS] = "MergedWithPrevious",
        [AK_SPLIT_JOIN_NEXT] = "MergedWithNext",
        [AK_SPLIT_JOIN_MATCHES] = "Contiguous",
    };
    AK_TRY(check_not_after_bytes(tokenizer));
    for (size_t rule = 0; rule < AK_COUNT_OF(BEHAVIORS); rule++) {
        if (has_text(part, "behavior", BEHAVIORS[rule])) {
            ak_text_step step = {AK_TEXT_SPLIT, .rule = (ak_split_rule)rule,
                                 .is_inverted = ak_json_flag_or(part, "invert", false)};
            return add_matching(&tokenizer->pre_tokenizer, step, part);
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED, "the behavior '%s' is not supported",
                   ak_json_text_or(part, "behavior", ""));
}

/* Older files have add_prefix_space in place of prepend_scheme. */
static bool metaspace_prepends(const json_t *part) {
    return ak_json_flag_or(part, "add_prefix_space", true) &&
           !has_text(part, "prepend_scheme", "never");
}

static anekit_status read_metaspace(anekit_tokenizer *tokenizer, const json_t *part) {
    AK_TRY(check_not_after_bytes(tokenizer));
    ak_text_steps *steps = &tokenizer->pre_tokenizer;
    ak_span sign;
    AK_TRY(copy_text(tokenizer, part, "replacement", &sign));
    AK_TRY(ak_text_steps_add_matching(steps, (ak_text_step){AK_TEXT_REPLACE, sign}, ak_span_of(" "),
                                      true));
    if (metaspace_prepends(part)) {
        ak_text_step step = {AK_TEXT_ENSURE_PREFIX, sign,
                             .is_first_only = has_text(part, "prepend_scheme", "first")};
        AK_TRY(ak_text_steps_add(steps, step));
    }
    if (ak_json_flag_or(part, "split", true)) {
        ak_text_step step = {AK_TEXT_SPLIT, .rule = AK_SPLIT_JOIN_NEXT};
        AK_TRY(ak_text_steps_add_matching(steps, step, sign, true));
    }
    return ANEKIT_OK;
}

/* Post-processors. */

static anekit_status read_nothing(anekit_tokenizer *tokenizer, const json_t *part) {
    (void)tokenizer;
    (void)part;
    return ANEKIT_OK;
}

static anekit_status add_to_frame(const anekit_tokenizer *tokenizer, const json_t *number,
                                  ak_token_list *frame) {
    json_int_t token = json_is_integer(number) ? json_integer_value(number) : -1;
    if (token < 0 || token >= (json_int_t)tokenizer->size) {
        return ak_fail(ANEKIT_INVALID_DATA, "it adds a token that is not in the vocabulary");
    }
    return ak_token_list_add(frame, (int32_t)token);
}

static anekit_status check_no_frame(const anekit_tokenizer *tokenizer) {
    if (tokenizer->before.count + tokenizer->after.count > 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a second step that adds tokens is not supported");
    }
    return ANEKIT_OK;
}

static anekit_status read_cls_and_sep(anekit_tokenizer *tokenizer, const json_t *part) {
    AK_TRY(check_no_frame(tokenizer));
    const json_t *cls = json_array_get(json_object_get(part, "cls"), 1);
    const json_t *sep = json_array_get(json_object_get(part, "sep"), 1);
    AK_TRY(add_to_frame(tokenizer, cls, &tokenizer->before));
    return add_to_frame(tokenizer, sep, &tokenizer->after);
}

static anekit_status read_template_token(const anekit_tokenizer *tokenizer, const json_t *part,
                                         const json_t *item, ak_token_list *frame) {
    const char *name = ak_json_text_or(json_object_get(item, "SpecialToken"), "id", "");
    const json_t *special = json_object_get(json_object_get(part, "special_tokens"), name);
    const json_t *numbers = json_object_get(special, "ids");
    if (!json_is_array(numbers)) {
        return ak_fail(ANEKIT_INVALID_DATA, "'special_tokens' has no ids for '%s'", name);
    }
    for (size_t i = 0; i < json_array_size(numbers); i++) {
        AK_TRY(add_to_frame(tokenizer, json_array_get(numbers, i), frame));
    }
    return ANEKIT_OK;
}

static anekit_status read_template(anekit_tokenizer *tokenizer, const json_t *part) {
    AK_TRY(check_no_frame(tokenizer));
    const json_t *items = json_object_get(part, "single");
    size_t texts = 0;
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        if (json_object_get(item, "Sequence") != NULL) {
            texts++;
        } else {
            ak_token_list *frame = texts == 0 ? &tokenizer->before : &tokenizer->after;
            AK_TRY(read_template_token(tokenizer, part, item, frame));
        }
    }
    if (texts != 1) {
        return ak_fail(ANEKIT_UNSUPPORTED, "'single' must hold the text exactly once");
    }
    return ANEKIT_OK;
}

/* Decoders. */

static anekit_status read_byte_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    (void)part;
    tokenizer->decoding.is_byte_level = true;
    return ANEKIT_OK;
}

static anekit_status read_fallback_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    (void)part;
    tokenizer->decoding.has_byte_names = true;
    return ANEKIT_OK;
}

static anekit_status read_fuse_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    (void)part;
    tokenizer->decoding.is_fused = true;
    return ANEKIT_OK;
}

static anekit_status read_replace_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    const json_t *pattern = json_object_get(part, "pattern");
    if (!has_text(part, "content", " ") || json_object_get(pattern, "String") == NULL ||
        tokenizer->decoding.space_sign.size > 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "only replacing one String with a space is supported");
    }
    return copy_text(tokenizer, pattern, "String", &tokenizer->decoding.space_sign);
}

static anekit_status read_strip_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    json_int_t start = json_integer_value(json_object_get(part, "start"));
    json_int_t stop = json_integer_value(json_object_get(part, "stop"));
    if (!has_text(part, "content", " ") || start != 1 || stop != 0 ||
        !tokenizer->decoding.is_fused) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "only stripping one space from the start, after Fuse, is supported");
    }
    tokenizer->decoding.first_space = AK_FIRST_SPACE_DROPPED;
    return ANEKIT_OK;
}

static anekit_status read_metaspace_decoder(anekit_tokenizer *tokenizer, const json_t *part) {
    if (metaspace_prepends(part)) {
        tokenizer->decoding.first_space = AK_FIRST_SIGNS_DROPPED;
    }
    return copy_text(tokenizer, part, "replacement", &tokenizer->decoding.space_sign);
}

typedef struct part_kind {
    const char *type;
    anekit_status (*read)(anekit_tokenizer *tokenizer, const json_t *part);
} part_kind;

typedef struct stage {
    const char *key;
    const char *sequence_key; /* of the list within a Sequence */
    part_kind kinds[7];       /* ends in a null type */
} stage;

static const stage STAGES[] = {
    {"normalizer",
     "normalizers",
     {{"NFC", read_normal_form},
      {"NFD", read_normal_form},
      {"NFKC", read_normal_form},
      {"NFKD", read_normal_form},
      {"Prepend", read_prepend},
      {"Replace", read_replace}}},
    {"pre_tokenizer",
     "pretokenizers",
     {{"ByteLevel", read_byte_level},
      {"Digits", read_digits},
      {"Metaspace", read_metaspace},
      {"Split", read_split}}},
    {"post_processor",
     "processors",
     {{"BertProcessing", read_cls_and_sep},
      {"ByteLevel", read_nothing}, /* it only adjusts offsets */
      {"RobertaProcessing", read_cls_and_sep},
      {"TemplateProcessing", read_template}}},
    {"decoder",
     "decoders",
     {{"ByteFallback", read_fallback_decoder},
      {"ByteLevel", read_byte_decoder},
      {"Fuse", read_fuse_decoder},
      {"Metaspace", read_metaspace_decoder},
      {"Replace", read_replace_decoder},
      {"Strip", read_strip_decoder}}},
};

static anekit_status read_part(anekit_tokenizer *tokenizer, const stage *within, const json_t *part,
                               int depth);

static anekit_status read_sequence(anekit_tokenizer *tokenizer, const stage *within,
                                   const json_t *sequence, int depth) {
    const json_t *parts = json_object_get(sequence, within->sequence_key);
    if (!json_is_array(parts)) {
        return ak_fail(ANEKIT_INVALID_DATA, "a Sequence has no list of %s", within->sequence_key);
    }
    if (depth == MAX_NESTING) {
        return ak_fail(ANEKIT_LIMIT, "the %s nests deeper than %d", within->key, MAX_NESTING);
    }
    for (size_t i = 0; i < json_array_size(parts); i++) {
        AK_TRY(read_part(tokenizer, within, json_array_get(parts, i), depth + 1));
    }
    return ANEKIT_OK;
}

static anekit_status read_part(anekit_tokenizer *tokenizer, const stage *within, const json_t *part,
                               int depth) {
    const char *type = ak_json_text_or(part, "type", "");
    if (type[0] == '\0') {
        return ak_fail(ANEKIT_INVALID_DATA, "the %s has no type", within->key);
    }
    AK_TRY(ak_json_check_members(
        part, AK_JSON_FLAG,
        AK_JSON_KEYS("add_prefix_space", "use_regex", "individual_digits", "invert", "split")));
    if (strcmp(type, "Sequence") == 0) {
        return read_sequence(tokenizer, within, part, depth);
    }
    for (const part_kind *kind = within->kinds; kind->type != NULL; kind++) {
        if (strcmp(kind->type, type) == 0) {
            return ak_with_context(kind->read(tokenizer, part), "%s %s", within->key, type);
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED, "the %s '%s' is not supported", within->key, type);
}

anekit_status ak_tokenizer_read_stages(anekit_tokenizer *tokenizer, const json_t *root) {
    for (size_t i = 0; i < AK_COUNT_OF(STAGES); i++) {
        const json_t *part = json_object_get(root, STAGES[i].key);
        if (!ak_json_is_absent(part)) {
            AK_TRY(read_part(tokenizer, &STAGES[i], part, 0));
        }
    }
    if (ak_json_is_absent(json_object_get(root, "decoder"))) {
        tokenizer->decoding = (ak_decoding){.is_byte_level = tokenizer->is_byte_level,
                                            .has_byte_names = tokenizer->has_byte_fallback,
                                            .space_sign = ak_span_of(AK_SPACE_SIGN)};
    }
    return ANEKIT_OK;
}
