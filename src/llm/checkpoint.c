#include "llm/checkpoint.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "ir/emit.h"

#define LARGEST_SIZE (1 << 24)
#define MOST_LAYERS 1024
#define LONGEST_NAME 128

static const ak_llm_family families[] = {
    {"llama", "LlamaForCausalLM"},
    {"qwen2", "Qwen2ForCausalLM", .needs_qkv_biases = true},
    {"qwen3", "Qwen3ForCausalLM", .has_head_norms = true},
    {"gpt2", "GPT2LMHeadModel", .is_gpt2 = true},
};

anekit_status ak_llm_family_find(const char *name, const ak_llm_family **out_family) {
    for (size_t i = 0; i < AK_COUNT_OF(families); i++) {
        if (strcmp(families[i].name, name) == 0) {
            *out_family = &families[i];
            return ANEKIT_OK;
        }
    }
    return ak_fail(
        ANEKIT_UNSUPPORTED,
        "the architecture '%s' is not supported; anekit runs llama, qwen2, qwen3 and gpt2", name);
}

anekit_type ak_part_shape(const ak_llm_config *config, ak_llm_part part) {
    int64_t width = config->width;
    switch (part) {
    case AK_EMBEDDING:
    case AK_HEAD:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->vocabulary, width));
    case AK_POSITIONS:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->context, width));
    case AK_QUERY:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->heads * config->head_size, width));
    case AK_KEY:
    case AK_VALUE:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->kv_heads * config->head_size, width));
    case AK_ATTENTION_OUT:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(width, config->heads * config->head_size));
    case AK_GATE:
    case AK_UP:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->hidden, width));
    case AK_DOWN:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(width, config->hidden));
    case AK_QUERY_NORM:
    case AK_KEY_NORM:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(config->head_size));
    default:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(width));
    }
}

bool ak_has_part(const ak_llm_config *config, int64_t layer, ak_llm_part part) {
    if (part == AK_QUERY_NORM || part == AK_KEY_NORM) {
        return config->family->has_head_norms;
    }
    if (part == AK_GATE) {
        return !config->family->is_gpt2;
    }
    return part >= AK_ATTENTION_NORM ||
           (layer == 0 && (part != AK_POSITIONS || config->family->is_gpt2));
}

anekit_status ak_size_from(const char *key, double number, int64_t *out_size) {
    if (!(number >= 1 && number <= LARGEST_SIZE && number == floor(number))) {
        return ak_fail(ANEKIT_INVALID_DATA, "\"%s\" is missing, or is not an integer from 1 to %d",
                       key, LARGEST_SIZE);
    }
    *out_size = (int64_t)number;
    return ANEKIT_OK;
}

static anekit_status check_config(const ak_llm_config *config) {
    const struct {
        const char *name;
        int64_t value;
    } sizes[] = {
        {"vocabulary size", config->vocabulary}, {"width", config->width},
        {"feed-forward size", config->hidden},   {"number of layers", config->layers},
        {"number of heads", config->heads},      {"number of key heads", config->kv_heads},
        {"head size", config->head_size},        {"context length", config->context},
    };
    for (size_t i = 0; i < AK_COUNT_OF(sizes); i++) {
        if (sizes[i].value < 1 || sizes[i].value > LARGEST_SIZE) {
            return ak_fail(ANEKIT_INVALID_DATA, "the %s is not from 1 to %d", sizes[i].name,
                           LARGEST_SIZE);
        }
    }
    if (config->layers > MOST_LAYERS) {
        return ak_fail(ANEKIT_LIMIT, "%" PRId64 " layers are beyond the limit of %d",
                       config->layers, MOST_LAYERS);
    }
    if (config->heads % config->kv_heads != 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%" PRId64 " heads cannot share %" PRId64 " key heads",
                       config->heads, config->kv_heads);
    }
    const ak_rope *rope = &config->rope;
    if (!config->family->is_gpt2 &&
        (config->head_size % 2 != 0 || !(rope->base > 1) ||
         (rope->kind != AK_ROPE_PLAIN && !(rope->factor > 0 && rope->original_context > 0)))) {
        return ak_fail(ANEKIT_INVALID_DATA, "rotary positions need an even head size, a base above "
                                            "1 and a positive scaling factor");
    }
    if (!(config->epsilon >= 0 && config->epsilon < 1)) {
        return ak_fail(ANEKIT_INVALID_DATA, "the norms' epsilon is %g", config->epsilon);
    }
    return ANEKIT_OK;
}

/* Qwen's users turn YaRN on and leave the stated context as it was. */
static void extend_context(ak_llm_config *config) {
    double extended = fmin(config->rope.original_context * config->rope.factor, LARGEST_SIZE);
    if (!config->family->is_gpt2 && config->rope.kind == AK_ROPE_YARN) {
        config->context = ak_max(config->context, (int64_t)extended);
    }
}

anekit_status ak_checkpoint_start(ak_checkpoint *checkpoint) {
    AK_TRY(check_config(&checkpoint->config));
    extend_context(&checkpoint->config);
    size_t count = (size_t)checkpoint->config.layers * AK_PART_COUNT;
    checkpoint->parts = ak_arena_alloc(&checkpoint->files.set.arena, count, sizeof(ak_llm_tensors));
    return checkpoint->parts != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

void ak_add_stop_token(ak_llm_config *config, double token) {
    if (token >= 0 && token <= LARGEST_SIZE && config->stop_token_count < AK_MAX_STOP_TOKENS) {
        config->stop_tokens[config->stop_token_count++] = (int32_t)token;
    }
}

static anekit_status find_tensor(const ak_checkpoint *checkpoint, const char *stem,
                                 const char *suffix, const anekit_type *shape, bool is_required,
                                 ak_stored_tensor *out_tensor) {
    char name[LONGEST_NAME + 8];
    (void)snprintf(name, sizeof name, "%s.%s", stem, suffix);
    const ak_stored_tensor *found = ak_tensor_set_find(&checkpoint->files.set, name);
    if (found == NULL) {
        return is_required ? ak_fail(ANEKIT_INVALID_DATA, "the tensor '%s' is missing", name)
                           : ANEKIT_OK;
    }
    if (found->data == NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the tensor '%s' is not F32, F16 or BF16", name);
    }
    if (!ak_same_shape(&found->type, shape)) {
        anekit_type wanted = ak_tensor_type(found->type.dtype, shape->rank, shape->dims);
        return ak_fail(ANEKIT_INVALID_DATA, "the tensor '%s' is %s, but the configuration needs %s",
                       name, AK_TYPE_TEXT(&found->type), AK_TYPE_TEXT(&wanted));
    }
    *out_tensor = *found;
    return ANEKIT_OK;
}

static anekit_status find_part(ak_checkpoint *checkpoint, const ak_tensor_names *names,
                               int64_t layer, ak_llm_part part, bool is_required) {
    const ak_llm_config *config = &checkpoint->config;
    ak_llm_tensors *tensors = ak_checkpoint_part(checkpoint, layer, part);
    char stem[LONGEST_NAME];
    if (part >= AK_ATTENTION_NORM) {
        (void)snprintf(stem, sizeof stem, "%s%s%d.%s", names->prefix, names->layer_prefix,
                       (int)layer, names->parts[part]);
    } else {
        (void)snprintf(stem, sizeof stem, "%s%s", part == AK_HEAD ? "" : names->prefix,
                       names->parts[part]);
    }
    anekit_type shape = ak_part_shape(config, part);
    if (names->joins_qkv && part >= AK_QUERY && part <= AK_VALUE) {
        int64_t queries = config->heads * config->head_size;
        int64_t keys = config->kv_heads * config->head_size;
        tensors->first = part == AK_QUERY ? 0 : queries + (part - AK_KEY) * keys;
        shape.dims[0] = queries + 2 * keys;
    }
    anekit_type bias_shape = ak_tensor_type(ANEKIT_FP32, 1, shape.dims);
    tensors->is_transposed = names->transposes_layers && part > AK_HEAD && shape.rank == 2;
    if (tensors->is_transposed) {
        shape = ak_tensor_type(ANEKIT_FP32, AK_DIMS(shape.dims[1], shape.dims[0]));
    }
    bool needs_bias = (config->family->is_gpt2 && part >= AK_FINAL_NORM && part != AK_HEAD) ||
                      (config->family->needs_qkv_biases && part >= AK_QUERY && part <= AK_VALUE);
    AK_TRY(find_tensor(checkpoint, stem, "weight", &shape, is_required, &tensors->weight));
    return find_tensor(checkpoint, stem, "bias", &bias_shape, needs_bias, &tensors->bias);
}

anekit_status ak_checkpoint_find_parts(ak_checkpoint *checkpoint, const ak_tensor_names *names,
                                       bool may_tie_head) {
    for (int64_t layer = 0; layer < checkpoint->config.layers; layer++) {
        for (ak_llm_part part = 0; part < AK_PART_COUNT; part++) {
            if (ak_has_part(&checkpoint->config, layer, part)) {
                AK_TRY(find_part(checkpoint, names, layer, part, part != AK_HEAD || !may_tie_head));
            }
        }
    }
    ak_llm_tensors *head = ak_checkpoint_part(checkpoint, 0, AK_HEAD);
    if (head->weight.data == NULL) {
        head->weight = ak_checkpoint_part(checkpoint, 0, AK_EMBEDDING)->weight;
    }
    return ANEKIT_OK;
}

anekit_status ak_checkpoint_open(const char *path, ak_checkpoint *checkpoint) {
    if (ak_path_is_folder(path)) {
        return ak_read_hugging_face(path, checkpoint);
    }
    ak_bytes *file = NULL;
    AK_TRY(ak_tensor_set_map(&checkpoint->files.set, path, &file));
    if (ak_is_gguf(file) || ak_path_has_suffix(path, ".gguf")) {
        return ak_read_gguf_model(path, checkpoint);
    }
    if (ak_path_has_suffix(path, ".safetensors") || ak_path_has_suffix(path, ".json")) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s: give the folder that holds it", path);
    }
    return ak_with_context(ak_read_llama2c(file, checkpoint), "%s", path);
}

void ak_checkpoint_close(ak_checkpoint *checkpoint) {
    ak_gguf_close(&checkpoint->files);
}
