#include "analysis/difference.h"

#include <math.h>

#include "base/checked.h"
#include "kernels/copy.h"

#define CHUNK 1024

bool ak_is_measurable(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->kind == ANEKIT_TENSOR && type->dtype != ANEKIT_STRING &&
           ak_dtype_size(type->dtype) > 0;
}

static void load_chunk(float *values, const anekit_array *array, int64_t first, int64_t count) {
    const char *data = (const char *)array->data + (size_t)first * ak_dtype_size(array->type.dtype);
    ak_convert(values, ANEKIT_FP32, data, array->type.dtype, count);
}

static void add_element(ak_difference_sums *sums, double value, double reference) {
    anekit_difference *found = &sums->found;
    if (!isfinite(reference)) {
        found->unmeasured++;
        found->unmatched += isnan(reference) ? !isnan(value) : value != reference;
        return;
    }
    double error = isfinite(value) ? fabs(value - reference) : INFINITY;
    double size = fabs(reference);
    found->overflows += !isfinite(value);
    found->max_abs_error = error > found->max_abs_error ? error : found->max_abs_error;
    found->max_abs_reference = size > found->max_abs_reference ? size : found->max_abs_reference;
    sums->error_squares += error * error;
    sums->reference_squares += size * size;
    sums->value_squares += value * value;
    sums->products += value * reference;
}

void ak_difference_add(ak_difference_sums *sums, const anekit_array *array,
                       const anekit_array *reference) {
    /* A size that depends on the data can come out differently. */
    if (!ak_same_shape(&array->type, &reference->type)) {
        sums->error_squares = INFINITY;
        sums->found.max_abs_error = INFINITY;
        return;
    }
    int64_t count = anekit_type_count(&array->type);
    for (int64_t first = 0; first < count; first += CHUNK) {
        float values[CHUNK];
        float references[CHUNK];
        int64_t length = ak_min(CHUNK, count - first);
        load_chunk(values, array, first, length);
        load_chunk(references, reference, first, length);
        for (int64_t i = 0; i < length; i++) {
            add_element(sums, values[i], references[i]);
        }
    }
}

anekit_difference ak_difference_of(ak_difference_sums sums) {
    /* Against a reference of zeros, any error counts as total. */
    double scale = sums.reference_squares > 0 ? sums.reference_squares : sums.error_squares;
    if (isinf(sums.error_squares)) {
        sums.found.relative_error = INFINITY;
    } else if (scale > 0) {
        sums.found.relative_error = sqrt(sums.error_squares / scale);
    }
    return sums.found;
}

double ak_difference_cosine(const ak_difference_sums *sums) {
    if (sums->error_squares == 0) {
        return 1;
    }
    double lengths = sqrt(sums->value_squares * sums->reference_squares);
    return isfinite(sums->error_squares) && lengths > 0 ? sums->products / lengths : 0;
}
