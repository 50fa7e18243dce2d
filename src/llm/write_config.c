#include "llm/write_config.h"

#include <math.h>

#include "base/memory.h"
#include "formats/json_write.h"
#include "llm/rope.h"

#define FREQUENCY_TOLERANCE 1e-4F

static bool are_close(const float *first, const float *second, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (!(fabsf(first[i] - second[i]) <= FREQUENCY_TOLERANCE * first[i])) {
            return false;
        }
    }
    return true;
}

/* GGUF keeps only the outcome of Llama 3's scaling. This finds the settings that give it. */
static anekit_status recover_llama3(const ak_llm_config *config, ak_rope *out_rope) {
    size_t pairs = (size_t)config->head_size / 2;
    float *wanted = ak_alloc(2 * pairs, sizeof(float));
    if (wanted == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    float *found = wanted + pairs;
    ak_stored_row(config->rope.divisors, 0, found);
    ak_llm_config trial = *config;
    trial.rope = (ak_rope){AK_ROPE_LLAMA3, .base = config->rope.base, .factor = found[pairs - 1],
                           .low_turns = 1, .high_turns = 4};
    ak_rope_frequencies(config, wanted);
    bool matches = false;
    for (int64_t context = 1; context <= config->context && !matches; context *= 2) {
        trial.rope.original_context = (double)context;
        ak_rope_frequencies(&trial, found);
        matches = are_close(wanted, found, pairs);
    }
    ak_free(wanted);
    *out_rope = trial.rope;
    return matches ? ANEKIT_OK
                   : ak_fail(ANEKIT_UNSUPPORTED, "config.json has no form for this model's "
                                                 "'rope_freqs'; use its Hugging Face folder");
}

static json_t *scaling_json(const ak_rope *rope) {
    json_int_t context = llround(rope->original_context);
    switch (rope->kind) {
    case AK_ROPE_LLAMA3:
        return json_pack("{ss sf sI sf sf}", "rope_type", "llama3", "factor", rope->factor,
                         "original_max_position_embeddings", context, "low_freq_factor",
                         rope->low_turns, "high_freq_factor", rope->high_turns);
    case AK_ROPE_YARN:
        return json_pack("{ss sf sI sf sf}", "rope_type", "yarn", "factor", rope->factor,
                         "original_max_position_embeddings", context, "beta_slow", rope->low_turns,
                         "beta_fast", rope->high_turns);
    default:
        return rope->kind == AK_ROPE_LINEAR && rope->factor != 1
                   ? json_pack("{ss sf}", "rope_type", "linear", "factor", rope->factor)
                   : json_null();
    }
}

static void set_size(json_t **json, const char *key, int64_t size) {
    ak_json_set(json, key, json_integer(size));
}

static void describe_gpt2(const ak_llm_config *config, json_t **json) {
    set_size(json, "n_embd", config->width);
    set_size(json, "n_inner", config->hidden);
    set_size(json, "n_layer", config->layers);
    set_size(json, "n_head", config->heads);
    set_size(json, "n_positions", config->context);
    ak_json_set(json, "layer_norm_epsilon", json_real(config->epsilon));
    ak_json_set(json, "activation_function", json_string("gelu_new"));
}

static void describe_llama(const ak_llm_config *config, const ak_rope *rope, json_t **json) {
    set_size(json, "hidden_size", config->width);
    set_size(json, "intermediate_size", config->hidden);
    set_size(json, "num_hidden_layers", config->layers);
    set_size(json, "num_attention_heads", config->heads);
    set_size(json, "num_key_value_heads", config->kv_heads);
    set_size(json, "head_dim", config->head_size);
    set_size(json, "max_position_embeddings", config->context);
    ak_json_set(json, "rms_norm_eps", json_real(config->epsilon));
    ak_json_set(json, "hidden_act", json_string("silu"));
    ak_json_set(json, "rope_theta", json_real(rope->base));
    ak_json_set(json, "rope_scaling", scaling_json(rope));
}

anekit_status ak_hugging_face_config(const ak_llm_config *config, json_t **out_config) {
    ak_rope rope = config->rope;
    if (rope.divisors != NULL) {
        AK_TRY(recover_llama3(config, &rope));
    }
    *out_config = json_pack("{ss}", "model_type", config->family->name);
    set_size(out_config, "vocab_size", config->vocabulary);
    if (config->family->is_gpt2) {
        describe_gpt2(config, out_config);
    } else {
        describe_llama(config, &rope, out_config);
    }
    return *out_config != NULL ? ANEKIT_OK : ak_out_of_memory();
}
