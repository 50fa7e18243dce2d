#include "passes/quantize_weights.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/fp16.h"
#include "base/memory.h"
#include "ir/call.h"
#include "kernels/copy.h"
#include "kernels/reference/reference.h"

#define FP16_DIGITS 11

double ak_code_scale(double largest, anekit_dtype dtype) {
    double scale = largest > 0 ? largest / AK_LARGEST_CODE : AK_FP16_LEAST_NORMAL;
    if (dtype != ANEKIT_FP16 && (scale < AK_FP16_LEAST_NORMAL || scale > AK_FP16_MAX)) {
        return (float)fmax(scale, FLT_MIN);
    }
    double spacing = fmax(ldexp(1, ilogb(scale) + 1 - FP16_DIGITS), AK_FP16_LEAST);
    double rounded = ceil(scale / spacing) * spacing;
    /* The largest code must not expand to infinity. */
    if (dtype == ANEKIT_FP16 && rounded * AK_LARGEST_CODE > AK_FP16_MAX) {
        return floor(AK_FP16_MAX / AK_LARGEST_CODE);
    }
    return rounded;
}

/* The elements of a fixed value. Those that must be computed go in the arena. */
static anekit_status expand(const ak_value *value, int depth, ak_arena *arena,
                            anekit_array *out_array) {
    if (value->is_constant) {
        *out_array = value->array;
        return value->array.data != NULL || anekit_type_count(&value->array.type) == 0
                   ? ANEKIT_OK
                   : ak_fail_absent_weights(value);
    }
    if (depth == AK_MAX_NESTING) {
        return ak_fail(ANEKIT_LIMIT, "weights are compressed more than %d times over", depth);
    }
    const ak_node *node = value->producer;
    anekit_array *operands =
        ak_arena_alloc(arena, node->input_count + node->result_count, sizeof *operands);
    if (operands == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < node->input_count; i++) {
        AK_TRY(expand(node->inputs[i].value, depth + 1, arena, &operands[i]));
    }
    anekit_array *results = operands + node->input_count;
    for (size_t i = 0; i < node->result_count; i++) {
        const anekit_type *type = &node->results[i]->array.type;
        AK_TRY(ak_check_memory(ak_type_bytes(type), "expanded weights"));
        results[i] = (anekit_array){*type, ak_arena_alloc(arena, (size_t)ak_type_bytes(type), 1)};
        if (results[i].data == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        if (node->results[i] == value) {
            *out_array = results[i];
        }
    }
    return ak_reference_evaluate(&(ak_call){node, operands}, results);
}

typedef struct row_reader {
    anekit_array dense;
    int64_t length;
    int64_t row_stride;
    int64_t step;
    float *row;
} row_reader;

/* Fills `row`, and gives its largest magnitude: infinite if any element is not finite. */
static double read_row(const row_reader *reader, int64_t index) {
    anekit_dtype dtype = reader->dense.type.dtype;
    char *first =
        (char *)reader->dense.data + (size_t)(index * reader->row_stride) * ak_dtype_size(dtype);
    ak_copy_strided(1, &reader->length, (ak_strided){reader->row, ANEKIT_FP32, (int64_t[]){1}},
                    (ak_strided){first, dtype, &reader->step});
    float largest = 0;
    for (int64_t i = 0; i < reader->length; i++) {
        float size = isnan(reader->row[i]) ? INFINITY : fabsf(reader->row[i]);
        largest = size > largest ? size : largest;
    }
    return largest;
}

static void round_rows(const row_reader *reader, ak_int8_weights *weights) {
    const anekit_array *scales = &weights->scales->array;
    int8_t *codes = weights->codes->array.data;
    double error_squares = 0;
    double squares = 0;
    for (int64_t index = 0; index < scales->type.dims[0]; index++) {
        double largest = read_row(reader, index);
        if (isinf(largest)) {
            weights->codes = NULL;
            return;
        }
        double scale = ak_code_scale(largest, scales->type.dtype);
        anekit_array_set(scales, index, scale);
        for (int64_t i = 0; i < reader->length; i++) {
            double value = reader->row[i];
            int code = (int)(value / scale + copysign(0.5, value));
            code = code > AK_LARGEST_CODE ? AK_LARGEST_CODE : code;
            code = code < -AK_LARGEST_CODE ? -AK_LARGEST_CODE : code;
            *codes++ = (int8_t)code;
            error_squares += (code * scale - value) * (code * scale - value);
            squares += value * value;
        }
    }
    weights->error = squares > 0 ? sqrt(error_squares / squares) : 0;
}

static anekit_type codes_type(const ak_value *weight, bool transposes) {
    anekit_type type = weight->array.type;
    type.dtype = ANEKIT_INT8;
    if (transposes) {
        type.dims[0] = weight->array.type.dims[1];
        type.dims[1] = weight->array.type.dims[0];
    }
    return type;
}

static anekit_status quantize_in(ak_arena *arena, anekit_builder *builder, const ak_value *weight,
                                 bool transposes, ak_int8_weights *weights) {
    row_reader reader = {0};
    AK_TRY(expand(weight, 0, arena, &reader.dense));
    anekit_type type = codes_type(weight, transposes);
    int64_t rows = type.dims[0];
    reader.length = anekit_type_count(&type) / rows;
    reader.row_stride = transposes ? 1 : reader.length;
    reader.step = transposes ? rows : 1;
    reader.row = ak_arena_alloc(arena, (size_t)reader.length, sizeof(float));
    if (reader.row == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_type scales = ak_tensor_type(weight->array.type.dtype, 1, &rows);
    weights->codes = ak_builder_blank(builder, &type);
    weights->scales = ak_builder_blank(builder, &scales);
    AK_TRY(anekit_builder_status(builder));
    round_rows(&reader, weights);
    return ANEKIT_OK;
}

typedef struct ak_cached_codes {
    ak_bytes *source; /* retained, so that no other weights come to have its address */
    ak_bytes *owner;  /* of the codes; retained */
    anekit_array codes;
    anekit_array scales;
    double error;
    struct ak_cached_codes *next;
} cached_codes;

static anekit_status remember(ak_code_cache *cache, const char *key, const ak_value *weight,
                              const ak_int8_weights *weights) {
    anekit_array scales = weights->scales->array;
    scales.data = ak_arena_copy(&cache->arena, scales.data, (size_t)ak_type_bytes(&scales.type));
    cached_codes *entry = ak_arena_alloc(&cache->arena, 1, sizeof *entry);
    if (scales.data == NULL || entry == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *entry = (cached_codes){ak_bytes_retain(weight->owner),
                            ak_bytes_retain(weights->codes->owner),
                            weights->codes->array,
                            scales,
                            weights->error,
                            cache->newest};
    cache->newest = entry;
    return ak_name_map_put(&cache->by_source, key, strlen(key), entry);
}

void ak_code_cache_free(ak_code_cache *cache) {
    for (const cached_codes *entry = cache->newest; entry != NULL; entry = entry->next) {
        ak_bytes_release(entry->source);
        ak_bytes_release(entry->owner);
    }
    ak_name_map_free(&cache->by_source);
    ak_arena_free(&cache->arena);
    *cache = (ak_code_cache){0};
}

static anekit_status suppose_codes(anekit_builder *builder, const ak_value *weight, bool transposes,
                                   ak_int8_weights *weights) {
    anekit_type codes = codes_type(weight, transposes);
    anekit_type scales = ak_tensor_type(weight->array.type.dtype, 1, codes.dims);
    weights->codes = ak_builder_shared(builder, &codes, NULL, NULL);
    weights->scales = ak_builder_shared(builder, &scales, NULL, NULL);
    return anekit_builder_status(builder);
}

anekit_status ak_quantize_weights(anekit_builder *builder, const ak_value *weight, bool transposes,
                                  ak_code_cache *cache, ak_int8_weights *out_weights) {
    *out_weights = (ak_int8_weights){0};
    if (cache == NULL) {
        return suppose_codes(builder, weight, transposes, out_weights);
    }
    const char *key = ak_arena_format(&cache->arena, "%p %s %d", weight->array.data,
                                      AK_TYPE_TEXT(&weight->array.type), transposes);
    if (key == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const cached_codes *known = ak_name_map_get(&cache->by_source, key, strlen(key));
    if (known != NULL) {
        out_weights->codes =
            ak_builder_shared(builder, &known->codes.type, known->codes.data, known->owner);
        out_weights->scales =
            anekit_builder_constant(builder, &known->scales.type, known->scales.data);
        out_weights->error = known->error;
        return anekit_builder_status(builder);
    }
    ak_arena arena = {0};
    anekit_status status = quantize_in(&arena, builder, weight, transposes, out_weights);
    ak_arena_free(&arena);
    AK_TRY(status);
    bool can_share =
        weight->owner != NULL && out_weights->codes != NULL && out_weights->codes->owner != NULL;
    return can_share ? remember(cache, key, weight, out_weights) : ANEKIT_OK;
}
