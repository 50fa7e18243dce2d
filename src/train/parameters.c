/* Which parameters a model has, and their storage. */
#include "train/parameters.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/emit.h"

#define BLOCKS 4 /* values, gradients and two moments */
#define ITEM_ALIGNMENT (AK_ALIGNMENT / (int64_t)sizeof(float))

static const char *const role_names[AK_ROLE_COUNT] = {
    [AK_ROLE_WEIGHT] = "weight",
    [AK_ROLE_BIAS] = "bias",
    [AK_ROLE_LORA_A] = "lora_A.weight",
    [AK_ROLE_LORA_B] = "lora_B.weight",
};

static size_t slot_of(int64_t layer, ak_llm_part part, ak_parameter_role role) {
    return ((size_t)layer * AK_PART_COUNT + part) * AK_ROLE_COUNT + role;
}

ak_parameter *ak_parameters_at(const ak_parameters *parameters, int64_t layer, ak_llm_part part,
                               ak_parameter_role role) {
    return parameters->slots[slot_of(layer, part, role)];
}

static bool is_adapter(ak_parameter_role role) {
    return role == AK_ROLE_LORA_A || role == AK_ROLE_LORA_B;
}

static bool is_trained(const ak_parameters *parameters, const ak_parameter *item) {
    return parameters->lora.rank == 0 || is_adapter(item->role);
}

static bool exists(const ak_parameters *parameters, int64_t layer, ak_llm_part part,
                   ak_parameter_role role) {
    const ak_llm_config *config = &parameters->config;
    if (!ak_has_part(config, layer, part) ||
        (config->family->is_gpt2 && (part == AK_KEY || part == AK_VALUE))) {
        return false;
    }
    if (is_adapter(role)) {
        return (parameters->lora.parts & (1U << part)) != 0;
    }
    if (role == AK_ROLE_WEIGHT) {
        return part != AK_HEAD || !parameters->ties_head;
    }
    if (parameters->source.parts == NULL) {
        return config->family->is_gpt2 && part >= AK_FINAL_NORM && part != AK_HEAD;
    }
    return part >= AK_FINAL_NORM &&
           ak_checkpoint_part(&parameters->source, layer, part)->bias.data != NULL;
}

static anekit_type type_of(const ak_parameters *parameters, ak_llm_part part,
                           ak_parameter_role role) {
    const ak_llm_config *config = &parameters->config;
    anekit_type shape = ak_part_shape(config, part);
    if (config->family->is_gpt2 && part == AK_QUERY) {
        shape.dims[0] += 2 * ak_part_shape(config, AK_KEY).dims[0];
    }
    int64_t outputs = shape.dims[0];
    int64_t inputs = shape.dims[1];
    switch (role) {
    case AK_ROLE_BIAS:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(outputs));
    case AK_ROLE_LORA_A:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(parameters->lora.rank, inputs));
    case AK_ROLE_LORA_B:
        return ak_tensor_type(ANEKIT_FP32, AK_DIMS(outputs, parameters->lora.rank));
    default:
        return config->family->is_gpt2 && ak_part_is_layer_matrix(config, part)
                   ? ak_tensor_type(ANEKIT_FP32, AK_DIMS(inputs, outputs))
                   : shape;
    }
}

static const char *name_of(ak_parameters *parameters, const ak_parameter *item) {
    const ak_tensor_names *names = ak_hugging_face_names(parameters->config.family);
    const char *part = names->parts[item->part];
    const char *role = role_names[item->role];
    if (item->part < AK_ATTENTION_NORM) {
        const char *prefix = item->part == AK_HEAD ? "" : names->prefix;
        return ak_arena_format(&parameters->arena, "%s%s.%s", prefix, part, role);
    }
    return ak_arena_format(&parameters->arena, "%s%s%s%d.%s.%s",
                           is_adapter(item->role) ? "base_model.model." : "", names->prefix,
                           names->layer_prefix, (int)item->layer, part, role);
}

static anekit_status add_item(ak_parameters *parameters, int64_t layer, ak_llm_part part,
                              ak_parameter_role role) {
    ak_parameter *item = &parameters->items[parameters->count++];
    *item = (ak_parameter){NULL, layer, part, role, type_of(parameters, part, role)};
    item->name = name_of(parameters, item);
    item->count = anekit_type_count(&item->type);
    if (item->name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (item->count < 0 || item->count > AK_MAX_ELEMENTS - parameters->total_count) {
        return ak_fail(ANEKIT_LIMIT, "the model has too many parameters to train");
    }
    parameters->slots[slot_of(layer, part, role)] = item;
    parameters->total_count += item->count;
    if (is_trained(parameters, item)) {
        parameters->trained_count += item->count;
        parameters->block_count += ak_round_up(item->count, ITEM_ALIGNMENT);
    }
    return ANEKIT_OK;
}

static anekit_status list_items(ak_parameters *parameters) {
    size_t slot_count = slot_of(parameters->config.layers, 0, 0);
    parameters->items = ak_arena_alloc(&parameters->arena, slot_count, sizeof(ak_parameter));
    parameters->slots =
        (ak_parameter **)ak_arena_alloc(&parameters->arena, slot_count, sizeof(ak_parameter *));
    if (parameters->items == NULL || parameters->slots == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int64_t layer = 0; layer < parameters->config.layers; layer++) {
        for (ak_llm_part part = 0; part < AK_PART_COUNT; part++) {
            for (ak_parameter_role role = 0; role < AK_ROLE_COUNT; role++) {
                if (exists(parameters, layer, part, role)) {
                    AK_TRY(add_item(parameters, layer, part, role));
                }
            }
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_parameters_lay_out(ak_parameters *parameters) {
    AK_TRY(list_items(parameters));
    int64_t bytes = parameters->block_count * (int64_t)sizeof(float);
    AK_TRY(ak_check_memory(BLOCKS * bytes, parameters->lora.rank > 0
                                               ? "training adapters of this rank"
                                               : "training the whole model, rather than LoRA,"));
    float **blocks[BLOCKS] = {&parameters->values, &parameters->gradients,
                              &parameters->first_moments, &parameters->second_moments};
    for (size_t i = 0; i < BLOCKS; i++) {
        *blocks[i] = ak_alloc_aligned((size_t)bytes);
        if (*blocks[i] == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        memset(*blocks[i], 0, (size_t)bytes);
    }
    int64_t offset = 0;
    for (size_t i = 0; i < parameters->count; i++) {
        ak_parameter *item = &parameters->items[i];
        if (is_trained(parameters, item)) {
            item->values = parameters->values + offset;
            item->gradient = parameters->gradients + offset;
            item->first_moment = parameters->first_moments + offset;
            item->second_moment = parameters->second_moments + offset;
            offset += ak_round_up(item->count, ITEM_ALIGNMENT);
        }
    }
    return ANEKIT_OK;
}

void ak_parameters_release(ak_parameters *parameters) {
    ak_free(parameters->values);
    ak_free(parameters->gradients);
    ak_free(parameters->first_moments);
    ak_free(parameters->second_moments);
    ak_checkpoint_close(&parameters->source);
    ak_arena_free(&parameters->arena);
    *parameters = (ak_parameters){0};
}
