/* Affine quantization: real = scale * (stored - offset), for a tensor, a channel or a block.
 * The product is taken in fp32, where it is exact for fp16 scales and 8-bit data. */
#include "kernels/reference/blocks.h"

typedef struct affine {
    const anekit_array *scale;
    const anekit_array *offset; /* may be null */
    ak_blocks blocks;
} affine;

/* A piece, with the scale and offset of each element and room for its values. */
typedef struct affine_piece {
    int64_t count;
    ak_floats scales;
    ak_floats offsets;
    ak_floats values;
} affine_piece;

static void read_piece(const affine *rule, int64_t first, int64_t end, affine_piece *out_part) {
    ak_piece piece = ak_piece_at(&rule->blocks, first, end);
    out_part->count = piece.count;
    ak_piece_values(&piece, rule->scale, out_part->scales);
    ak_piece_values(&piece, rule->offset, out_part->offsets);
}

static float real_value(const affine_piece *part, int64_t i, float stored) {
    return part->scales[i] * (stored - part->offsets[i]);
}

/* The scale and the zero point are each a scalar, or a vector along `axis`. */
static affine per_channel(const ak_job *job) {
    const anekit_type *type = &job->results->type;
    affine rule = {ak_operand(job, "scale"), ak_operand(job, "zero_point")};
    int64_t grid[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    if (ak_count(rule.scale) != 1 || (rule.offset != NULL && ak_count(rule.offset) != 1)) {
        int axis = ak_job_axis(job, "axis", type->rank);
        grid[axis] = type->dims[axis];
    }
    rule.blocks = ak_blocks_of(type, grid);
    return rule;
}

static affine per_block(const ak_job *job, const anekit_type *type) {
    const anekit_array *scale = ak_operand(job, "scale");
    return (affine){scale, ak_operand(job, "offset"), ak_blocks_of(type, scale->type.dims)};
}

static void dequantize(const anekit_array *result, const anekit_array *data, const affine *rule) {
    int64_t total = ak_count(result);
    affine_piece part = {0};
    for (int64_t first = 0; first < total; first += part.count) {
        read_piece(rule, first, total, &part);
        ak_decode(data, first, part.count, part.values);
        AK_EACH_LANE (i, part.count) {
            part.values[i] = real_value(&part, i, part.values[i]);
        }
        ak_encode(result, first, part.count, part.values);
    }
}

anekit_status ak_run_dequantize(const ak_job *job) {
    affine rule = per_channel(job);
    const char *data = job->op == AK_OP_dequantize ? "input" : "quantized_data";
    dequantize(job->results, ak_operand(job, data), &rule);
    return ANEKIT_OK;
}

anekit_status ak_run_blockwise(const ak_job *job) {
    affine rule = per_block(job, &job->results->type);
    dequantize(job->results, ak_operand(job, "data"), &rule);
    return ANEKIT_OK;
}

/* The result is int8 or uint8. A NaN becomes 0. */
anekit_status ak_run_quantize(const ak_job *job) {
    const anekit_array *input = ak_operand(job, "input");
    affine rule = per_channel(job);
    uint8_t *bytes = job->results->data;
    double low = (double)ak_dtype_min(job->results->type.dtype);
    double high = (double)ak_dtype_max(job->results->type.dtype);
    int64_t total = ak_count(input);
    affine_piece part = {0};
    for (int64_t first = 0; first < total; first += part.count) {
        read_piece(&rule, first, total, &part);
        ak_decode(input, first, part.count, part.values);
        for (int64_t i = 0; i < part.count; i++) {
            double steps = rint((double)part.values[i] / part.scales[i]) + part.offsets[i];
            bytes[first + i] = isnan(steps) ? 0 : (uint8_t)(int)ak_confine(steps, low, high);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_sparse_blockwise(const ak_job *job) {
    const anekit_array *mask = ak_operand(job, "data_mask");
    const anekit_array *stored = ak_operand(job, "nonzero_data");
    int64_t total = ak_count(mask);
    if (total == 0) {
        return ak_check_all_taken(stored, 0);
    }
    memcpy(job->results[0].data, mask->data, (size_t)ak_type_bytes(&mask->type));
    affine rule = per_block(job, &mask->type);
    affine_piece part = {0};
    ak_fields room;
    ak_floats reals;
    int64_t taken = 0;
    for (int64_t first = 0; first < total; first += part.count) {
        read_piece(&rule, first, total, &part);
        const uint8_t *flags = ak_unpack(mask->data, 1, first, part.count, room);
        int64_t start = taken;
        AK_TRY(ak_take_masked(flags, part.count, stored, &taken));
        ak_decode(stored, start, taken - start, part.values);
        for (int64_t i = 0, next = 0; next < taken - start; next += flags[i], i++) {
            reals[next] =
                real_value(&part, i, part.values[next]); /* the last write is the set one */
        }
        ak_encode(&job->results[1], start, taken - start, reals);
    }
    return ak_check_all_taken(stored, taken);
}
