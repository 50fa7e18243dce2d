#include "llm/matrices.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "base/spill.h"
#include "ir/emit.h"
#include "kernels/copy.h"
#include "kernels/fp32/kernels.h"

/* How many elements are converted at a time. */
#define STRIP_ELEMENTS (1 << 20)

typedef struct ak_matrix {
    anekit_type type;
    int64_t block;    /* int8 codes have one fp16 scale for this many inputs */
    const void *data; /* null if it was converted */
    ak_bytes *owner;
    uint64_t offset;
    uint64_t scales_offset;
} matrix;

typedef struct converter {
    const ak_llm_tensors *source;
    matrix *result;
    ak_spill *spill;
    float *reals;  /* one strip */
    void *encoded; /* the same strip in the result's type */
    float *stored_row;
    uint16_t *scales; /* of the whole matrix */
} converter;

static bool is_q8_0(const ak_stored_tensor *tensor) {
    return tensor->blocks != NULL && tensor->blocks->id == AK_GGUF_Q8_0;
}

static const uint8_t *stored_row_at(const ak_llm_tensors *source, int64_t row) {
    return (const uint8_t *)source->weight.data +
           (source->first + row) * ak_stored_row_size(&source->weight);
}

static void read_strip(const converter *work, int64_t first, int64_t rows) {
    const ak_llm_tensors *source = work->source;
    int64_t columns = work->result->type.dims[1];
    if (!source->is_transposed) {
        for (int64_t row = 0; row < rows; row++) {
            ak_stored_row(&source->weight, source->first + first + row,
                          work->reals + row * columns);
        }
        return;
    }
    for (int64_t column = 0; column < columns; column++) {
        ak_stored_row(&source->weight, column, work->stored_row);
        for (int64_t row = 0; row < rows; row++) {
            work->reals[row * columns + column] = work->stored_row[source->first + first + row];
        }
    }
}

static void quantize_strip(const converter *work, int64_t first, int64_t rows) {
    int64_t block = work->result->block;
    int64_t per_row = work->result->type.dims[1] / block;
    for (int64_t index = 0; index < rows * per_row; index++) {
        float *reals = work->reals + index * block;
        float largest = 0;
        for (int64_t i = 0; i < block; i++) {
            largest = fabsf(reals[i]) > largest ? fabsf(reals[i]) : largest;
        }
        work->scales[first * per_row + index] = ak_fp16_from_double(largest / 127);
        ak_kernels_current()->quantize(
            &(ak_code_move){.scale = largest > 0x1p-90F ? largest / 127 : 1,
                            .rows = 1,
                            .columns = block,
                            .reals = reals,
                            .codes = (int8_t *)work->encoded + index * block});
    }
}

/* A Q8_0 block is its scale and then its codes. */
static void split_strip(const converter *work, int64_t first, int64_t rows) {
    int64_t per_row = work->result->type.dims[1] / AK_WEIGHT_BLOCK;
    const uint8_t *block = stored_row_at(work->source, first);
    for (int64_t index = 0; index < rows * per_row; index++) {
        memcpy(&work->scales[first * per_row + index], block, sizeof(uint16_t));
        memcpy((int8_t *)work->encoded + index * AK_WEIGHT_BLOCK, block + sizeof(uint16_t),
               AK_WEIGHT_BLOCK);
        block += sizeof(uint16_t) + AK_WEIGHT_BLOCK;
    }
}

static void convert_strips(const converter *work, int64_t strip_rows) {
    const ak_stored_tensor *stored = &work->source->weight;
    anekit_type strip = work->result->type;
    int64_t rows = strip.dims[0];
    for (int64_t first = 0; first < rows; first += strip_rows) {
        strip.dims[0] = ak_min(strip_rows, rows - first);
        if (strip.dtype == ANEKIT_INT8 && is_q8_0(stored)) {
            split_strip(work, first, strip.dims[0]);
        } else if (strip.dtype == ANEKIT_INT8) {
            read_strip(work, first, strip.dims[0]);
            quantize_strip(work, first, strip.dims[0]);
        } else {
            read_strip(work, first, strip.dims[0]);
            ak_convert(work->encoded, strip.dtype, work->reals, ANEKIT_FP32,
                       anekit_type_count(&strip));
        }
        ak_spill_append(work->spill, work->encoded, (size_t)ak_type_bytes(&strip));
        ak_bytes_evict(stored->owner, stored->data,
                       (size_t)(stored->type.dims[0] * ak_stored_row_size(stored)));
    }
}

static anekit_status convert(const ak_llm_tensors *source, matrix *result, ak_spill *spill) {
    int64_t rows = result->type.dims[0];
    int64_t columns = result->type.dims[1];
    int64_t strip_rows = ak_clamp(STRIP_ELEMENTS / columns, 1, rows);
    size_t scale_count = result->block > 0 ? (size_t)(rows * columns / result->block) : 0;
    size_t strip_size = (size_t)(strip_rows * columns) * sizeof(float);
    converter work = {source,
                      result,
                      spill,
                      ak_alloc_aligned(strip_size),
                      ak_alloc_aligned(strip_size),
                      ak_alloc((size_t)source->weight.type.dims[1], sizeof(float)),
                      ak_alloc(scale_count, sizeof(uint16_t))};
    anekit_status status = ANEKIT_OUT_OF_MEMORY;
    if (work.reals != NULL && work.encoded != NULL && work.stored_row != NULL &&
        work.scales != NULL) {
        result->offset = ak_spill_align(spill);
        convert_strips(&work, strip_rows);
        result->scales_offset = ak_spill_align(spill);
        ak_spill_append(spill, work.scales, scale_count * sizeof(uint16_t));
        status = spill->status;
    }
    ak_free(work.reals);
    ak_free(work.encoded);
    ak_free(work.stored_row);
    ak_free(work.scales);
    return status;
}

static anekit_status prepare(const ak_llm_tensors *source, ak_matrix_form form, matrix *result,
                             ak_spill *spill) {
    const ak_stored_tensor *stored = &source->weight;
    anekit_type *type = &result->type;
    type->dtype =
        form == AK_MATRICES_FP16 || stored->blocks != NULL ? ANEKIT_FP16 : stored->type.dtype;
    if (form == AK_MATRICES_INT8 || (form == AK_MATRICES_STORED && is_q8_0(stored))) {
        type->dtype = ANEKIT_INT8;
        result->block = type->dims[1] % AK_WEIGHT_BLOCK == 0 ? AK_WEIGHT_BLOCK : type->dims[1];
    }
    if (type->dtype != stored->type.dtype || source->is_transposed ||
        (uintptr_t)stored->data % ak_dtype_size(type->dtype) != 0) {
        return convert(source, result, spill);
    }
    result->data = stored_row_at(source, 0);
    result->owner = stored->owner;
    return ANEKIT_OK;
}

static anekit_status prepare_all(ak_matrices *matrices, ak_matrix_form form, ak_spill *spill) {
    const ak_llm_config *config = &matrices->checkpoint->config;
    /* The host reads embeddings itself, and only cpu runs the head. */
    ak_llm_part first = form == AK_MATRICES_FP16 ? AK_ATTENTION_NORM : AK_HEAD;
    for (int64_t layer = 0; layer < config->layers; layer++) {
        for (ak_llm_part part = first; part < AK_PART_COUNT; part++) {
            matrix *result = &matrices->items[layer * AK_PART_COUNT + part];
            result->type = ak_part_shape(config, part);
            if (result->type.rank == 2 && ak_has_part(config, layer, part)) {
                AK_TRY(prepare(ak_checkpoint_part(matrices->checkpoint, layer, part), form, result,
                               spill));
            }
        }
    }
    return ak_spill_map(spill, &matrices->converted);
}

anekit_status ak_matrices_prepare(const ak_checkpoint *checkpoint, ak_matrix_form form,
                                  ak_matrices *matrices) {
    matrices->checkpoint = checkpoint;
    matrices->items = ak_alloc((size_t)checkpoint->config.layers * AK_PART_COUNT, sizeof(matrix));
    if (matrices->items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_spill spill = {0};
    anekit_status status = prepare_all(matrices, form, &spill);
    ak_spill_close(&spill);
    if (status != ANEKIT_OK) {
        ak_matrices_release(matrices);
    }
    return ak_with_context(status, "converting the weights");
}

void ak_matrices_release(ak_matrices *matrices) {
    ak_free(matrices->items);
    ak_bytes_release(matrices->converted);
    *matrices = (ak_matrices){0};
}

static ak_value *emit_vector(anekit_builder *builder, const ak_stored_tensor *stored, int64_t first,
                             int64_t size, anekit_dtype dtype) {
    anekit_type type = ak_tensor_type(dtype, 1, &size);
    ak_value *value = ak_builder_blank(builder, &type);
    float *whole = ak_alloc((size_t)stored->type.dims[0], sizeof(float));
    if (ak_builder_note(builder, whole != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY) &&
        whole != NULL) {
        ak_stored_row(stored, 0, whole);
        ak_bytes_evict(stored->owner, stored->data, (size_t)ak_stored_row_size(stored));
        ak_convert(value->array.data, dtype, whole + first, ANEKIT_FP32, size);
    }
    ak_free(whole);
    return value;
}

ak_value *ak_emit_part(anekit_builder *builder, const ak_matrices *matrices, int64_t layer,
                       ak_llm_part part, bool is_bias, anekit_dtype dtype) {
    const ak_llm_tensors *source = ak_checkpoint_part(matrices->checkpoint, layer, part);
    anekit_type shape = ak_part_shape(&matrices->checkpoint->config, part);
    if (is_bias || shape.rank == 1) {
        const ak_stored_tensor *stored = is_bias ? &source->bias : &source->weight;
        return stored->data != NULL
                   ? emit_vector(builder, stored, source->first, shape.dims[0], dtype)
                   : NULL;
    }
    const matrix *found = &matrices->items[layer * AK_PART_COUNT + part];
    if (found->data != NULL) {
        return ak_builder_shared(builder, &found->type, found->data, found->owner);
    }
    const char *converted = matrices->converted->data;
    ak_value *values =
        ak_builder_shared(builder, &found->type, converted + found->offset, matrices->converted);
    if (found->block == 0) {
        return values;
    }
    shape = ak_tensor_type(ANEKIT_FP16, AK_DIMS(shape.dims[0], shape.dims[1] / found->block));
    ak_value *scales =
        ak_builder_shared(builder, &shape, converted + found->scales_offset, matrices->converted);
    return ak_emit(builder, AK_OP_constexpr_blockwise_shift_scale,
                   ANEKIT_ARGS({"data", values}, {"scale", scales}));
}
