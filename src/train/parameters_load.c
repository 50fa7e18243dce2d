/* Parameters from a model's files, and adapters for them. */
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/digest.h"
#include "base/memory.h"
#include "base/random.h"
#include "train/parameters.h"

#define LARGEST_RANK 4096

static const ak_stored_tensor *stored_tensor(const ak_parameters *parameters,
                                             const ak_parameter *parameter) {
    const ak_llm_tensors *tensors =
        ak_checkpoint_part(&parameters->source, parameter->layer, parameter->part);
    return parameter->role == AK_ROLE_BIAS ? &tensors->bias : &tensors->weight;
}

/* Where a file that pairs neighbours for rotation has the row that Hugging Face has at `row`. */
static int64_t stored_index(const ak_parameters *parameters, ak_llm_part part, int64_t row) {
    const ak_llm_config *config = &parameters->source.config;
    if (!config->rope.pairs_neighbours || (part != AK_QUERY && part != AK_KEY)) {
        return row;
    }
    int64_t pairs = config->head_size / 2;
    int64_t within = row % config->head_size;
    return row - within + 2 * (within % pairs) + within / pairs;
}

/* A vector's elements, or the rows of a matrix that is stored the other way round. */
static anekit_status read_across(const ak_parameters *parameters, const ak_parameter *parameter,
                                 int64_t first, int64_t count, float *out_rows) {
    int64_t columns = parameter->count / parameter->type.dims[0];
    float *stored_row = ak_alloc((size_t)parameter->type.dims[0], sizeof(float));
    if (stored_row == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int64_t column = 0; column < columns; column++) {
        ak_stored_row(stored_tensor(parameters, parameter), column, stored_row);
        for (int64_t row = 0; row < count; row++) {
            out_rows[row * columns + column] =
                stored_row[stored_index(parameters, parameter->part, first + row)];
        }
    }
    ak_free(stored_row);
    return ANEKIT_OK;
}

static anekit_status read_stored(const ak_parameters *parameters, const ak_parameter *parameter,
                                 int64_t first, int64_t count, float *out_rows) {
    const ak_llm_config *config = &parameters->config;
    bool is_transposed =
        config->family->is_gpt2 && ak_part_is_layer_matrix(config, parameter->part);
    const ak_llm_tensors *tensors =
        ak_checkpoint_part(&parameters->source, parameter->layer, parameter->part);
    if (parameter->type.rank == 1 || is_transposed != tensors->is_transposed) {
        return read_across(parameters, parameter, first, count, out_rows);
    }
    for (int64_t row = 0; row < count; row++) {
        ak_stored_row(&tensors->weight, stored_index(parameters, parameter->part, first + row),
                      out_rows + row * parameter->type.dims[1]);
    }
    return ANEKIT_OK;
}

anekit_status ak_parameter_read_rows(const ak_parameters *parameters, const ak_parameter *parameter,
                                     int64_t first, int64_t count, float *out_rows) {
    if (parameter->values == NULL) {
        return read_stored(parameters, parameter, first, count, out_rows);
    }
    int64_t columns = parameter->count / parameter->type.dims[0];
    memcpy(out_rows, parameter->values + first * columns,
           (size_t)(count * columns) * sizeof(float));
    return ANEKIT_OK;
}

static size_t stored_size(const ak_stored_tensor *tensor) {
    return (size_t)(ak_stored_row_size(tensor) *
                    (tensor->type.rank == 2 ? tensor->type.dims[0] : 1));
}

void ak_parameter_evict(const ak_parameters *parameters, const ak_parameter *parameter) {
    const ak_stored_tensor *stored = stored_tensor(parameters, parameter);
    ak_bytes_evict(stored->owner, stored->data, stored_size(stored));
}

uint64_t ak_parameter_digest_stored(const ak_parameters *parameters, const ak_parameter *parameter,
                                    uint64_t digest) {
    const ak_stored_tensor *stored = stored_tensor(parameters, parameter);
    digest = ak_digest_bulk(digest, stored->data, stored_size(stored));
    ak_parameter_evict(parameters, parameter);
    return digest;
}

/* Some tied models are saved with a copy of the embedding as their head. */
static bool has_tied_head(const ak_checkpoint *source) {
    const ak_stored_tensor *head = &ak_checkpoint_part(source, 0, AK_HEAD)->weight;
    const ak_stored_tensor *embedding = &ak_checkpoint_part(source, 0, AK_EMBEDDING)->weight;
    if (head->data == embedding->data) {
        return true;
    }
    bool is_copy = head->blocks == embedding->blocks && head->type.dtype == embedding->type.dtype &&
                   memcmp(head->data, embedding->data, stored_size(head)) == 0;
    ak_bytes_evict(head->owner, head->data, stored_size(head));
    return is_copy;
}

/* One program serves every layer. */
static anekit_status check_layers_alike(const ak_parameters *parameters) {
    for (int64_t layer = 1; layer < parameters->config.layers; layer++) {
        for (ak_llm_part part = AK_ATTENTION_NORM; part < AK_PART_COUNT; part++) {
            const ak_parameter *first = ak_parameters_at(parameters, 0, part, AK_ROLE_BIAS);
            const ak_parameter *bias = ak_parameters_at(parameters, layer, part, AK_ROLE_BIAS);
            if ((first == NULL) != (bias == NULL)) {
                return ak_fail(ANEKIT_UNSUPPORTED,
                               "the model has '%s', but not the same bias in every layer",
                               (bias != NULL ? bias : first)->name);
            }
        }
    }
    return ANEKIT_OK;
}

static anekit_status choose_adapters(ak_parameters *parameters, const ak_lora *lora) {
    const ak_llm_config *config = &parameters->config;
    if (lora->rank < 1 || lora->rank > LARGEST_RANK) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the LoRA rank is %" PRId64 ", but must be from 1 to %d", lora->rank,
                       LARGEST_RANK);
    }
    if (!(lora->alpha > 0 && isfinite(lora->alpha))) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the LoRA alpha is %g, but must be positive",
                       lora->alpha);
    }
    parameters->lora = (ak_lora){lora->rank, lora->alpha};
    for (ak_llm_part part = AK_ATTENTION_NORM; part < AK_PART_COUNT; part++) {
        bool is_wanted = lora->parts == 0 || (lora->parts & (1U << part)) != 0;
        bool is_joined = config->family->is_gpt2 && (part == AK_KEY || part == AK_VALUE);
        if (is_wanted && ak_has_part(config, 0, part) && ak_part_is_layer_matrix(config, part)) {
            parameters->lora.parts |= 1U << (is_joined ? AK_QUERY : part);
        }
    }
    if (parameters->lora.parts == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a %s model has none of the LoRA targets",
                       config->family->name);
    }
    return ANEKIT_OK;
}

/* As PEFT starts them: A is uniform and B is zero, so the model is unchanged. */
static void initialize_adapter(const ak_parameter *item, uint64_t seed) {
    ak_random random = ak_random_for_name(seed, item->name);
    double bound = 1 / sqrt((double)item->type.dims[1]);
    for (int64_t i = 0; i < item->count; i++) {
        item->values[i] = (float)ak_random_uniform(&random, -bound, bound);
    }
}

static anekit_status fill(const ak_parameters *parameters, uint64_t seed) {
    for (size_t i = 0; i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        if (item->role == AK_ROLE_LORA_A) {
            initialize_adapter(item, seed);
        } else if (parameters->lora.rank == 0) {
            AK_TRY(read_stored(parameters, item, 0, item->type.dims[0], item->values));
            ak_parameter_evict(parameters, item);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_parameters_load(const char *path, const ak_lora *lora, uint64_t seed,
                                 ak_parameters *parameters) {
    AK_TRY(ak_checkpoint_open(path, &parameters->source));
    parameters->config = parameters->source.config;
    parameters->config.rope.pairs_neighbours = false;
    parameters->ties_head = has_tied_head(&parameters->source);
    if (lora != NULL && lora->rank != 0) {
        AK_TRY(choose_adapters(parameters, lora));
    }
    AK_TRY(ak_with_context(ak_parameters_lay_out(parameters), "%s", path));
    AK_TRY(ak_with_context(check_layers_alike(parameters), "%s", path));
    return fill(parameters, seed);
}
