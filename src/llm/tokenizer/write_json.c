#include "llm/tokenizer/write_json.h"

#include <stdlib.h>

#include "base/memory.h"
#include "formats/json_write.h"

static json_t *text_json(ak_span text) {
    return json_stringn(text.data, text.size);
}

/* A key of the vocabulary is text, and stands for one token. */
static bool keeps_name(const anekit_tokenizer *tokenizer, int32_t token) {
    ak_span name = tokenizer->entries[token].name;
    return name.data != NULL && strlen(name.data) == name.size &&
           ak_utf8_valid_size(name) == name.size &&
           anekit_tokenizer_find(tokenizer, name.data) == token;
}

static json_t *name_json(const anekit_tokenizer *tokenizer, int32_t token) {
    if (token < 0) {
        return json_null();
    }
    return keeps_name(tokenizer, token) ? text_json(tokenizer->entries[token].name)
                                        : json_sprintf("<unused token %d>", token);
}

static json_t *vocabulary_json(const anekit_tokenizer *tokenizer) {
    json_t *vocabulary = json_object();
    for (int32_t token = 0; (size_t)token < tokenizer->size; token++) {
        json_t *name = name_json(tokenizer, token);
        ak_json_set(&vocabulary, json_string_value(name), json_integer(token));
        json_decref(name);
    }
    return vocabulary;
}

static int compare_merges(const void *first, const void *second) {
    const ak_merge *a = first;
    const ak_merge *b = second;
    if (a->rank != b->rank) {
        return a->rank < b->rank ? -1 : 1;
    }
    return a->joined != b->joined ? a->joined - b->joined : a->left - b->left;
}

static json_t *merges_json(const anekit_tokenizer *tokenizer) {
    ak_merge *sorted = ak_alloc(tokenizer->merges.count + 1, sizeof(ak_merge));
    if (sorted == NULL) {
        return NULL;
    }
    size_t count = 0;
    for (size_t i = 0; i < tokenizer->merges.capacity; i++) {
        ak_merge merge = tokenizer->merges.slots[i];
        if (merge.rank > 0 && keeps_name(tokenizer, merge.left) &&
            keeps_name(tokenizer, merge.right) && keeps_name(tokenizer, merge.joined)) {
            sorted[count++] = merge;
        }
    }
    qsort(sorted, count, sizeof(ak_merge), compare_merges);
    json_t *merges = json_array();
    for (size_t i = 0; i < count; i++) {
        ak_json_push(&merges, json_pack("[oo]", name_json(tokenizer, sorted[i].left),
                                        name_json(tokenizer, sorted[i].right)));
    }
    ak_free(sorted);
    return merges;
}

static json_t *added_json(const anekit_tokenizer *tokenizer) {
    json_t *list = json_array();
    for (int32_t token = 0; (size_t)token < tokenizer->size; token++) {
        const ak_token_entry *entry = &tokenizer->entries[token];
        if (keeps_name(tokenizer, token) &&
            ak_name_map_get(&tokenizer->added_names, entry->name.data, entry->name.size) != NULL) {
            ak_json_push(&list,
                         json_pack("{si so sb sb sb sb sb}", "id", token, "content",
                                   text_json(entry->name), "single_word", 0, "lstrip", 0, "rstrip",
                                   0, "normalized", 0, "special", entry->is_special));
        }
    }
    return list;
}

static json_t *replace_json(ak_span old, ak_span new) {
    return json_pack("{ss s{so} so}", "type", "Replace", "pattern", "String", text_json(old),
                     "content", text_json(new));
}

/* Only these four forms come from GGUF and llama2.c. */
static json_t *step_json(const ak_text_step *step) {
    switch (step->kind) {
    case AK_TEXT_NORMALIZE:
        return json_pack("{ss}", "type", "NFC");
    case AK_TEXT_REPLACE:
        return replace_json(ak_pattern_source(step->pattern), step->text);
    case AK_TEXT_SPLIT:
        return json_pack("{ss s{so} ss sb}", "type", "Split", "pattern", "Regex",
                         text_json(ak_pattern_source(step->pattern)), "behavior", "Isolated",
                         "invert", 0);
    default:
        return json_pack("{ss so}", "type", "Prepend", "prepend", text_json(step->text));
    }
}

static json_t *steps_json(const ak_text_steps *steps) {
    json_t *list = json_array();
    for (size_t i = 0; i < steps->count; i++) {
        ak_json_push(&list, step_json(&steps->items[i]));
    }
    return list;
}

static json_t *sequence_json(const char *key, json_t *list) {
    if (list != NULL && json_array_size(list) == 0) {
        json_decref(list);
        return json_null();
    }
    return json_pack("{ss so}", "type", "Sequence", key, list);
}

static json_t *byte_level_json(void) {
    return json_pack("{ss sb sb sb}", "type", "ByteLevel", "add_prefix_space", 0, "trim_offsets", 0,
                     "use_regex", 0);
}

static json_t *pre_tokenizer_json(const anekit_tokenizer *tokenizer) {
    json_t *list = steps_json(&tokenizer->pre_tokenizer);
    if (tokenizer->is_byte_level) {
        ak_json_push(&list, byte_level_json());
    }
    return sequence_json("pretokenizers", list);
}

static json_t *decoder_json(const ak_decoding *decoding) {
    if (decoding->is_byte_level) {
        return byte_level_json();
    }
    json_t *list = json_array();
    if (decoding->space_sign.size > 0) {
        ak_json_push(&list, replace_json(decoding->space_sign, ak_span_of(" ")));
    }
    ak_json_push(&list, json_pack("{ss}", "type", "ByteFallback"));
    ak_json_push(&list, json_pack("{ss}", "type", "Fuse"));
    if (decoding->first_space == AK_FIRST_SPACE_DROPPED) {
        ak_json_push(&list, json_pack("{ss ss si si}", "type", "Strip", "content", " ", "start", 1,
                                      "stop", 0));
    }
    return sequence_json("decoders", list);
}

static void add_frame(const anekit_tokenizer *tokenizer, const ak_token_list *frame, json_t **items,
                      json_t **specials) {
    for (size_t i = 0; i < frame->count; i++) {
        json_t *name = name_json(tokenizer, frame->items[i]);
        ak_json_push(items, json_pack("{s{sO si}}", "SpecialToken", "id", name, "type_id", 0));
        ak_json_set(
            specials, json_string_value(name),
            json_pack("{sO s[i] s[O]}", "id", name, "ids", frame->items[i], "tokens", name));
        json_decref(name);
    }
}

/* The template for one text, or for a pair. */
static json_t *template_json(const anekit_tokenizer *tokenizer, int texts, json_t **specials) {
    json_t *items = json_array();
    for (int text = 0; text < texts; text++) {
        add_frame(tokenizer, &tokenizer->before, &items, specials);
        ak_json_push(
            &items, json_pack("{s{ss si}}", "Sequence", "id", text == 0 ? "A" : "B", "type_id", 0));
        add_frame(tokenizer, &tokenizer->after, &items, specials);
    }
    return items;
}

static json_t *post_processor_json(const anekit_tokenizer *tokenizer) {
    json_t *specials = json_object();
    json_t *single = template_json(tokenizer, 1, &specials);
    json_t *pair = template_json(tokenizer, 2, &specials);
    return json_pack("{ss so so so}", "type", "TemplateProcessing", "single", single, "pair", pair,
                     "special_tokens", specials);
}

json_t *ak_tokenizer_json(const anekit_tokenizer *tokenizer) {
    json_t *root = json_pack("{ss}", "version", "1.0");
    ak_json_set(&root, "added_tokens", added_json(tokenizer));
    ak_json_set(&root, "normalizer",
                sequence_json("normalizers", steps_json(&tokenizer->normalizer)));
    ak_json_set(&root, "pre_tokenizer", pre_tokenizer_json(tokenizer));
    ak_json_set(&root, "post_processor", post_processor_json(tokenizer));
    ak_json_set(&root, "decoder", decoder_json(&tokenizer->decoding));
    ak_json_set(&root, "model",
                json_pack("{ss so sb sb sb so so}", "type", "BPE", "unk_token",
                          name_json(tokenizer, tokenizer->unknown), "fuse_unk",
                          tokenizer->fuses_unknown, "byte_fallback", tokenizer->has_byte_fallback,
                          "ignore_merges", tokenizer->takes_whole_words, "vocab",
                          vocabulary_json(tokenizer), "merges", merges_json(tokenizer)));
    return root;
}

json_t *ak_tokenizer_settings_json(const anekit_tokenizer *tokenizer) {
    return json_pack("{ss so so so sb s[ss]}", "tokenizer_class", "PreTrainedTokenizerFast",
                     "bos_token", name_json(tokenizer, tokenizer->bos), "eos_token",
                     name_json(tokenizer, tokenizer->eos), "unk_token",
                     name_json(tokenizer, tokenizer->unknown), "clean_up_tokenization_spaces", 0,
                     "model_input_names", "input_ids", "attention_mask");
}
