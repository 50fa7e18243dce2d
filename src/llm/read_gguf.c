/* A model in GGUF, as llama.cpp names its keys and tensors. */
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "llm/checkpoint.h"

#define SHARD_ENDING "-00001-of-00002.gguf"

static const ak_tensor_names gguf_names = {
    "",
    "blk.",
    {
        [AK_EMBEDDING] = "token_embd",
        [AK_POSITIONS] = "position_embd",
        [AK_FINAL_NORM] = "output_norm",
        [AK_HEAD] = "output",
        [AK_ATTENTION_NORM] = "attn_norm",
        [AK_QUERY] = "attn_q",
        [AK_KEY] = "attn_k",
        [AK_VALUE] = "attn_v",
        [AK_QUERY_NORM] = "attn_q_norm",
        [AK_KEY_NORM] = "attn_k_norm",
        [AK_ATTENTION_OUT] = "attn_output",
        [AK_FFN_NORM] = "ffn_norm",
        [AK_GATE] = "ffn_gate",
        [AK_UP] = "ffn_up",
        [AK_DOWN] = "ffn_down",
    },
};

typedef struct key {
    char text[96];
} key;

static key key_of(const ak_checkpoint *checkpoint, const char *name) {
    key result;
    (void)snprintf(result.text, sizeof result.text, "%s.%s", checkpoint->config.family->name, name);
    return result;
}

static double number_or(const ak_checkpoint *checkpoint, const char *name, double fallback) {
    return ak_gguf_number(&checkpoint->files, key_of(checkpoint, name).text, fallback);
}

/* A fallback of 0 makes the key required. */
static anekit_status read_size(const ak_checkpoint *checkpoint, const char *name, int64_t fallback,
                               int64_t *out_size) {
    return ak_size_from(key_of(checkpoint, name).text,
                        number_or(checkpoint, name, (double)fallback), out_size);
}

static anekit_status read_sizes(ak_checkpoint *checkpoint) {
    ak_llm_config *config = &checkpoint->config;
    AK_TRY(read_size(checkpoint, "embedding_length", 0, &config->width));
    AK_TRY(read_size(checkpoint, "feed_forward_length", 0, &config->hidden));
    AK_TRY(read_size(checkpoint, "block_count", 0, &config->layers));
    AK_TRY(read_size(checkpoint, "attention.head_count", 0, &config->heads));
    AK_TRY(read_size(checkpoint, "attention.head_count_kv", config->heads, &config->kv_heads));
    AK_TRY(read_size(checkpoint, "attention.key_length", config->width / config->heads,
                     &config->head_size));
    return read_size(checkpoint, "context_length", 0, &config->context);
}

static anekit_status read_rope(ak_checkpoint *checkpoint) {
    ak_llm_config *config = &checkpoint->config;
    ak_rope *rope = &config->rope;
    const char *kind =
        ak_gguf_text(&checkpoint->files, key_of(checkpoint, "rope.scaling.type").text, "linear");
    /* The converter reorders a Llama's query and key rows, and no other family's. */
    rope->pairs_neighbours = strcmp(config->family->name, "llama") == 0;
    rope->base = number_or(checkpoint, "rope.freq_base", 10000);
    rope->factor =
        number_or(checkpoint, "rope.scaling.factor", number_or(checkpoint, "rope.scale_linear", 1));
    /* llama.cpp reads a factor of 0 as no scaling. */
    rope->factor = rope->factor != 0 ? rope->factor : 1;
    rope->original_context =
        number_or(checkpoint, "rope.scaling.original_context_length", (double)config->context);
    rope->low_turns = number_or(checkpoint, "rope.scaling.yarn_beta_slow", 1);
    rope->high_turns = number_or(checkpoint, "rope.scaling.yarn_beta_fast", 32);
    if (strcmp(kind, "linear") == 0 || strcmp(kind, "yarn") == 0) {
        rope->kind = strcmp(kind, "yarn") == 0 ? AK_ROPE_YARN : AK_ROPE_LINEAR;
    } else if (strcmp(kind, "none") != 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "'%s' rope scaling is not supported", kind);
    }
    double head_size = (double)config->head_size;
    if (number_or(checkpoint, "rope.dimension_count", head_size) != head_size) {
        return ak_fail(ANEKIT_UNSUPPORTED, "rotating only part of each head is not supported");
    }
    rope->divisors = ak_tensor_set_find(&checkpoint->files.set, "rope_freqs.weight");
    if (rope->divisors != NULL &&
        (rope->divisors->type.rank != 1 || rope->divisors->type.dims[0] != config->head_size / 2)) {
        return ak_fail(ANEKIT_INVALID_DATA, "the tensor 'rope_freqs.weight' has the wrong shape");
    }
    return ANEKIT_OK;
}

static anekit_status read_model(ak_checkpoint *checkpoint) {
    const ak_gguf *gguf = &checkpoint->files;
    ak_llm_config *config = &checkpoint->config;
    AK_TRY(
        ak_llm_family_find(ak_gguf_text(gguf, "general.architecture", "(none)"), &config->family));
    if (number_or(checkpoint, "expert_count", 0) != 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a mixture of experts is not supported");
    }
    const ak_stored_tensor *embedding = ak_tensor_set_find(&gguf->set, "token_embd.weight");
    if (embedding == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "the tensor 'token_embd.weight' is missing");
    }
    config->vocabulary = embedding->type.dims[0];
    AK_TRY(read_sizes(checkpoint));
    config->epsilon = number_or(checkpoint, "attention.layer_norm_rms_epsilon",
                                number_or(checkpoint, "attention.layer_norm_epsilon", 1e-5));
    ak_add_stop_token(config, ak_gguf_number(gguf, "tokenizer.ggml.eos_token_id", -1));
    ak_add_stop_token(config, ak_gguf_number(gguf, "tokenizer.ggml.eot_token_id", -1));
    AK_TRY(read_rope(checkpoint));
    AK_TRY(ak_checkpoint_start(checkpoint));
    ak_tensor_names names = gguf_names;
    names.joins_qkv = config->family->is_gpt2;
    for (ak_llm_part part = AK_QUERY; names.joins_qkv && part <= AK_VALUE; part++) {
        names.parts[part] = "attn_qkv";
    }
    return ak_checkpoint_find_parts(checkpoint, &names, true);
}

static anekit_status open_other_shards(ak_gguf *gguf, const char *path) {
    /* A file that was merged from shards keeps the key, as 0. */
    double stated = ak_gguf_number(gguf, "split.count", 1);
    if (stated <= 1) {
        return ANEKIT_OK;
    }
    int64_t count = 0;
    AK_TRY(ak_with_context(ak_size_from("split.count", stated, &count), "%s", path));
    size_t length = strlen(path);
    const char *ending = length >= strlen(SHARD_ENDING) ? path + length - strlen(SHARD_ENDING) : "";
    if (strncmp(ending, SHARD_ENDING, strlen("-00001-of-")) != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s is one shard of %d; give the first, whose name ends like " SHARD_ENDING,
                       path, (int)count);
    }
    for (int shard = 2; shard <= count; shard++) {
        const char *other = ak_arena_format(&gguf->set.arena, "%.*s-%05d-of-%05d.gguf",
                                            (int)(ending - path), path, shard, (int)count);
        AK_TRY(other != NULL ? ak_with_context(ak_gguf_open(gguf, other), "shard %d", shard)
                             : ANEKIT_OUT_OF_MEMORY);
    }
    return ANEKIT_OK;
}

anekit_status ak_read_gguf_model(const char *path, ak_checkpoint *checkpoint) {
    AK_TRY(ak_gguf_open(&checkpoint->files, path));
    AK_TRY(open_other_shards(&checkpoint->files, path));
    return ak_with_context(read_model(checkpoint), "%s", path);
}
