/* A Hugging Face folder: config.json and safetensors. */
#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "formats/json.h"
#include "formats/safetensors.h"
#include "llm/checkpoint.h"

static const ak_tensor_names llama_names = {
    "model.",
    "layers.",
    {
        [AK_EMBEDDING] = "embed_tokens",
        [AK_FINAL_NORM] = "norm",
        [AK_HEAD] = "lm_head",
        [AK_ATTENTION_NORM] = "input_layernorm",
        [AK_QUERY] = "self_attn.q_proj",
        [AK_KEY] = "self_attn.k_proj",
        [AK_VALUE] = "self_attn.v_proj",
        [AK_QUERY_NORM] = "self_attn.q_norm",
        [AK_KEY_NORM] = "self_attn.k_norm",
        [AK_ATTENTION_OUT] = "self_attn.o_proj",
        [AK_FFN_NORM] = "post_attention_layernorm",
        [AK_GATE] = "mlp.gate_proj",
        [AK_UP] = "mlp.up_proj",
        [AK_DOWN] = "mlp.down_proj",
    },
};

static const ak_tensor_names gpt2_names = {
    "transformer.",
    "h.",
    {
        [AK_EMBEDDING] = "wte",
        [AK_POSITIONS] = "wpe",
        [AK_FINAL_NORM] = "ln_f",
        [AK_HEAD] = "lm_head",
        [AK_ATTENTION_NORM] = "ln_1",
        [AK_QUERY] = "attn.c_attn",
        [AK_KEY] = "attn.c_attn",
        [AK_VALUE] = "attn.c_attn",
        [AK_ATTENTION_OUT] = "attn.c_proj",
        [AK_FFN_NORM] = "ln_2",
        [AK_UP] = "mlp.c_fc",
        [AK_DOWN] = "mlp.c_proj",
    },
    .joins_qkv = true,
    .transposes_layers = true,
};

const ak_tensor_names *ak_hugging_face_names(const ak_llm_family *family) {
    return family->is_gpt2 ? &gpt2_names : &llama_names;
}

/* A fallback of 0 makes the key required. */
static anekit_status read_size(const json_t *object, const char *key, int64_t fallback,
                               int64_t *out_size) {
    AK_TRY(ak_json_check_members(object, AK_JSON_NUMBER, AK_JSON_KEYS(key)));
    return ak_size_from(key, ak_json_number_or(object, key, (double)fallback), out_size);
}

static anekit_status refuse(const char *key) {
    return ak_fail(ANEKIT_UNSUPPORTED, "this value of \"%s\" is not supported", key);
}

/* Rotary settings may stand at the top or in an object of their own, so this serves both. */
static anekit_status check_kinds(const json_t *json) {
    AK_TRY(ak_json_check_members(
        json, AK_JSON_NUMBER,
        AK_JSON_KEYS("partial_rotary_factor", "layer_norm_epsilon", "rms_norm_eps", "rope_theta",
                     "factor", "original_max_position_embeddings", "low_freq_factor",
                     "high_freq_factor", "beta_slow", "beta_fast", "attention_factor")));
    AK_TRY(ak_json_check_members(
        json, AK_JSON_FLAG, AK_JSON_KEYS("scale_attn_weights", "tie_word_embeddings", "truncate")));
    return ak_json_check_members(
        json, AK_JSON_TEXT, AK_JSON_KEYS("hidden_act", "activation_function", "rope_type", "type"));
}

/* Settings that would change the result in a way that anekit does not compute. */
static anekit_status check_settings(const json_t *json) {
    static const char *const must_be_off[] = {"quantization_config", "use_sliding_window",
                                              "scale_attn_by_inverse_layer_idx",
                                              "add_cross_attention"};
    for (size_t i = 0; i < AK_COUNT_OF(must_be_off); i++) {
        const json_t *value = json_object_get(json, must_be_off[i]);
        if (value != NULL && !json_is_null(value) && !json_is_false(value)) {
            return refuse(must_be_off[i]);
        }
    }
    if (json_is_false(json_object_get(json, "scale_attn_weights"))) {
        return refuse("scale_attn_weights");
    }
    if (strcmp(ak_json_text_or(json, "hidden_act", "silu"), "silu") != 0) {
        return refuse("hidden_act");
    }
    const char *activation = ak_json_text_or(json, "activation_function", "gelu_new");
    if (strcmp(activation, "gelu_new") != 0 && strcmp(activation, "gelu_pytorch_tanh") != 0) {
        return refuse("activation_function");
    }
    return ANEKIT_OK;
}

/* A setting that may stand in any of three places. */
static double rope_number(const json_t *json, const char *key, double fallback) {
    double number = ak_json_number_or(json, key, fallback);
    number = ak_json_number_or(json_object_get(json, "rope_parameters"), key, number);
    return ak_json_number_or(json_object_get(json, "rope_scaling"), key, number);
}

/* transformers 5 saves "rope_parameters". A "rope_scaling" that was added by hand overrules it. */
static anekit_status read_rope(const json_t *json, ak_llm_config *config) {
    const json_t *saved = json_object_get(json, "rope_parameters");
    const json_t *added = json_object_get(json, "rope_scaling");
    const json_t *scaling = json_object_size(added) > 0 ? added : saved;
    AK_TRY(check_kinds(saved));
    AK_TRY(check_kinds(added));
    if (rope_number(json, "partial_rotary_factor", 1) != 1) {
        return refuse("partial_rotary_factor");
    }
    const char *kind =
        ak_json_text_or(scaling, "rope_type", ak_json_text_or(scaling, "type", "default"));
    ak_rope *rope = &config->rope;
    rope->base = rope_number(json, "rope_theta", 10000);
    rope->factor = ak_json_number_or(scaling, "factor", 1);
    rope->original_context =
        ak_json_number_or(scaling, "original_max_position_embeddings", (double)config->context);
    if (strcmp(kind, "linear") == 0) {
        rope->kind = AK_ROPE_LINEAR;
    } else if (strcmp(kind, "llama3") == 0) {
        rope->kind = AK_ROPE_LLAMA3;
        rope->low_turns = ak_json_number_or(scaling, "low_freq_factor", 1);
        rope->high_turns = ak_json_number_or(scaling, "high_freq_factor", 4);
    } else if (strcmp(kind, "yarn") == 0 && json_object_get(scaling, "mscale") == NULL &&
               !json_is_false(json_object_get(scaling, "truncate"))) {
        rope->kind = AK_ROPE_YARN;
        rope->low_turns = ak_json_number_or(scaling, "beta_slow", 1);
        rope->high_turns = ak_json_number_or(scaling, "beta_fast", 32);
        rope->gain = ak_json_number_or(scaling, "attention_factor", 0);
    } else if (strcmp(kind, "default") != 0 && strcmp(kind, "dynamic") != 0) {
        /* Dynamic scaling starts only beyond the context, where anekit does not go. */
        return ak_fail(ANEKIT_UNSUPPORTED, "this form of '%s' rope scaling is not supported", kind);
    }
    return ANEKIT_OK;
}

static anekit_status read_stop_tokens(const json_t *json, ak_llm_config *config) {
    AK_TRY(ak_json_check_members(json, AK_JSON_NUMBERS, AK_JSON_KEYS("eos_token_id")));
    const json_t *tokens = json_object_get(json, "eos_token_id");
    if (json_is_number(tokens)) {
        ak_add_stop_token(config, json_number_value(tokens));
    }
    for (size_t i = 0; i < json_array_size(tokens); i++) {
        ak_add_stop_token(config, json_number_value(json_array_get(tokens, i)));
    }
    return ANEKIT_OK;
}

static anekit_status read_sizes(const json_t *json, ak_llm_config *config) {
    bool is_gpt2 = config->family->is_gpt2;
    AK_TRY(read_size(json, "vocab_size", 0, &config->vocabulary));
    AK_TRY(read_size(json, is_gpt2 ? "n_embd" : "hidden_size", 0, &config->width));
    AK_TRY(read_size(json, is_gpt2 ? "n_inner" : "intermediate_size",
                     is_gpt2 ? 4 * config->width : 0, &config->hidden));
    AK_TRY(read_size(json, is_gpt2 ? "n_layer" : "num_hidden_layers", 0, &config->layers));
    AK_TRY(read_size(json, is_gpt2 ? "n_head" : "num_attention_heads", 0, &config->heads));
    AK_TRY(read_size(json, "num_key_value_heads", config->heads, &config->kv_heads));
    AK_TRY(read_size(json, "head_dim", config->width / config->heads, &config->head_size));
    return read_size(json, is_gpt2 ? "n_positions" : "max_position_embeddings", 0,
                     &config->context);
}

static anekit_status read_config(const json_t *json, ak_llm_config *config) {
    AK_TRY(ak_llm_family_find(ak_json_text_or(json, "model_type", "(no model_type)"),
                              &config->family));
    AK_TRY(check_kinds(json));
    AK_TRY(check_settings(json));
    bool is_gpt2 = config->family->is_gpt2;
    AK_TRY(read_sizes(json, config));
    config->epsilon = is_gpt2 ? ak_json_number_or(json, "layer_norm_epsilon", 1e-5)
                              : ak_json_number_or(json, "rms_norm_eps", 1e-6);
    AK_TRY(read_stop_tokens(json, config));
    return read_rope(json, config);
}

static anekit_status read_generation_config(const char *path, ak_llm_config *config) {
    json_t *json = NULL;
    if (ak_path_exists(path)) {
        AK_TRY(ak_json_load(path, &json));
    }
    anekit_status status = read_stop_tokens(json, config);
    json_decref(json);
    return ak_with_context(status, "%s", path);
}

anekit_status ak_read_hugging_face(const char *folder, ak_checkpoint *checkpoint) {
    ak_tensor_set *set = &checkpoint->files.set;
    const char *path = ak_path_join(&set->arena, folder, "config.json");
    const char *generation_path = ak_path_join(&set->arena, folder, "generation_config.json");
    if (path == NULL || generation_path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    json_t *json = NULL;
    AK_TRY(ak_json_load(path, &json));
    anekit_status status = read_config(json, &checkpoint->config);
    const json_t *ties = json_object_get(json, "tie_word_embeddings");
    bool is_gpt2 = status == ANEKIT_OK && checkpoint->config.family->is_gpt2;
    bool may_tie_head = ties != NULL ? json_is_true(ties) : is_gpt2;
    json_decref(json);
    AK_TRY(ak_with_context(status == ANEKIT_OK ? ak_checkpoint_start(checkpoint) : status, "%s",
                           path));
    AK_TRY(read_generation_config(generation_path, &checkpoint->config));
    AK_TRY(ak_safetensors_open_folder(set, folder));
    /* A model saved without its head class has no prefix. */
    ak_tensor_names names = *ak_hugging_face_names(checkpoint->config.family);
    if (ak_tensor_set_find(set, is_gpt2 ? "wte.weight" : "embed_tokens.weight") != NULL) {
        names.prefix = "";
    }
    return ak_with_context(ak_checkpoint_find_parts(checkpoint, &names, may_tie_head), "%s",
                           folder);
}
