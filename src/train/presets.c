/* Models that are trained from scratch. */
#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/random.h"
#include "train/parameters.h"

#define WEIGHT_DEVIATION 0.02

typedef struct preset {
    const char *name;
    int64_t vocabulary;
    int64_t width;
    int64_t hidden;
    int64_t layers;
    int64_t heads;
    int64_t context;
} preset;

static const preset presets[] = {
    {"tiny", 256, 96, 256, 3, 3, 256},
    {"stories15m", 32000, 288, 768, 6, 6, 256},
    {"stories110m", 32000, 768, 2048, 12, 12, 1024},
};

anekit_status ak_preset_find(const char *name, ak_llm_config *out_config) {
    for (size_t i = 0; i < AK_COUNT_OF(presets); i++) {
        const preset *found = &presets[i];
        if (strcmp(found->name, name) == 0) {
            *out_config = (ak_llm_config){.vocabulary = found->vocabulary,
                                          .width = found->width,
                                          .hidden = found->hidden,
                                          .layers = found->layers,
                                          .heads = found->heads,
                                          .kv_heads = found->heads,
                                          .head_size = found->width / found->heads,
                                          .context = found->context,
                                          .epsilon = 1e-5,
                                          .rope = {.base = 10000}};
            return ak_llm_family_find("llama", &out_config->family);
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT,
                   "there is no preset '%s'; use tiny, stories15m or stories110m", name);
}

/* Nearly normal, with a deviation of 1: the sum of four uniform numbers. It needs no logarithm,
 * whose last bit would depend on the C library. */
static double draw_bell(ak_random *random) {
    uint64_t bits = ak_random_next(random);
    uint64_t sum = (bits & 0xffff) + (bits >> 16 & 0xffff) + (bits >> 32 & 0xffff) + (bits >> 48);
    return ((double)sum / 0xffff - 2) * sqrt(3);
}

static void initialize(const ak_llm_config *config, const ak_parameter *item, uint64_t seed) {
    ak_random random = ak_random_for_name(seed, item->name);
    /* So that the residual stream starts out as large at any depth. */
    bool feeds_stream = item->part == AK_ATTENTION_OUT || item->part == AK_DOWN;
    double deviation = WEIGHT_DEVIATION / (feeds_stream ? sqrt(2.0 * (double)config->layers) : 1);
    for (int64_t i = 0; i < item->count; i++) {
        item->values[i] = item->type.rank == 2 ? (float)(deviation * draw_bell(&random)) : 1;
    }
}

anekit_status ak_parameters_create(const ak_llm_config *config, uint64_t seed,
                                   ak_parameters *parameters) {
    parameters->config = *config;
    parameters->config.rope.pairs_neighbours = false;
    parameters->ties_head = true;
    AK_TRY(ak_parameters_lay_out(parameters));
    for (size_t i = 0; i < parameters->count; i++) {
        if (parameters->items[i].role == AK_ROLE_WEIGHT) {
            initialize(config, &parameters->items[i], seed);
        }
    }
    return ANEKIT_OK;
}
