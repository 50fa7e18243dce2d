/* The tensors of a model in training. Whatever file they came from, they are held with the names,
 * shapes and row order that Hugging Face and PEFT give them, so saving them rearranges nothing. */
#ifndef AK_TRAIN_PARAMETERS_H
#define AK_TRAIN_PARAMETERS_H

#include "llm/checkpoint.h"

typedef enum ak_parameter_role {
    AK_ROLE_WEIGHT,
    AK_ROLE_BIAS,
    AK_ROLE_LORA_A, /* [rank, inputs] */
    AK_ROLE_LORA_B, /* [outputs, rank] */
    AK_ROLE_COUNT,
} ak_parameter_role;

/* GPT-2's layers hold their matrices as [inputs, outputs], and AK_QUERY stands for its queries,
 * keys and values together. */
typedef struct ak_parameter {
    const char *name;
    int64_t layer;
    ak_llm_part part;
    ak_parameter_role role;
    anekit_type type; /* fp32, of rank 1 or 2 */
    int64_t count;

    /* All null if it is frozen. It then stays in its file, for ak_parameter_read_rows. */
    float *values;
    float *gradient;
    float *first_moment;
    float *second_moment;
} ak_parameter;

typedef struct ak_lora {
    int64_t rank; /* 0 trains every parameter */
    double alpha;
    unsigned parts; /* bits 1 << part, of a layer's matrices; 0 for all of them */
} ak_lora;

/* A zeroed ak_parameters is empty, and may be released. It must not move once it is filled. */
typedef struct ak_parameters {
    ak_llm_config config; /* its rotary pairs are never neighbours */
    ak_lora lora;         /* with the parts that do have adapters */
    bool ties_head;       /* there is then no AK_HEAD weight */
    ak_parameter *items;
    size_t count;
    int64_t trained_count; /* of elements */
    int64_t total_count;

    /* Each of these is one block of `block_count` elements, into which the items point. The gaps
     * between items stay zero. */
    float *values;
    float *gradients;
    float *first_moments;
    float *second_moments;
    int64_t block_count;

    ak_checkpoint source; /* empty for a preset */
    ak_parameter **slots; /* [layers, AK_PART_COUNT, AK_ROLE_COUNT] */
    ak_arena arena;
} ak_parameters;

/* Fails by name, listing the presets. */
anekit_status ak_preset_find(const char *name, ak_llm_config *out_config);

/* A new model with a tied head and random weights. */
anekit_status ak_parameters_create(const ak_llm_config *config, uint64_t seed,
                                   ak_parameters *parameters);

/* From any model that ak_checkpoint_open reads. `lora` may be null; `seed` is for its adapters. */
anekit_status ak_parameters_load(const char *path, const ak_lora *lora, uint64_t seed,
                                 ak_parameters *parameters);

void ak_parameters_release(ak_parameters *parameters);

/* Null if there is none. */
ak_parameter *ak_parameters_at(const ak_parameters *parameters, int64_t layer, ak_llm_part part,
                               ak_parameter_role role);

/* Rows of the first axis, whether the parameter is frozen or not. A vector's rows are elements. */
anekit_status ak_parameter_read_rows(const ak_parameters *parameters, const ak_parameter *parameter,
                                     int64_t first, int64_t count, float *out_rows);

/* Lets the system drop the pages of its file that reading a weight or a bias has brought in. */
void ak_parameter_evict(const ak_parameters *parameters, const ak_parameter *parameter);

/* Adds a weight or a bias to a digest, as its file holds it. */
uint64_t ak_parameter_digest_stored(const ak_parameters *parameters, const ak_parameter *parameter,
                                    uint64_t digest);

/* For the two that make parameters. Lists the items that the configuration, the source and the
 * adapters call for, and gives those that are trained zeroed storage. */
anekit_status ak_parameters_lay_out(ak_parameters *parameters);

static inline bool ak_part_is_layer_matrix(const ak_llm_config *config, ak_llm_part part) {
    return part >= AK_ATTENTION_NORM && ak_part_shape(config, part).rank == 2;
}

#endif
