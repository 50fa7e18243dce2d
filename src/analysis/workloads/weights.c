#include "analysis/workloads/weights.h"

#include <math.h>

#include "base/memory.h"
#include "ir/emit.h"
#include "passes/quantize_weights.h"

static double random_sign(ak_random *random) {
    return (ak_random_next(random) & 1U) != 0 ? 1 : -1;
}

/* The fourth discrete cosine transform, with random signs on its rows and its columns. */
static anekit_status draw(const anekit_array *array, double amplitude, double zeros,
                          ak_random *random) {
    int64_t channels = array->type.dims[1];
    int64_t terms = anekit_type_count(&array->type) / array->type.dims[0];
    int64_t taps = terms / channels;
    int64_t period = 8 * channels;
    double *cosines = ak_alloc((size_t)(period + terms), sizeof(double));
    if (cosines == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    double *signs = cosines + period;
    for (int64_t i = 0; i < period; i++) {
        cosines[i] = amplitude * cos(2 * M_PI * (double)i / (double)period);
    }
    for (int64_t term = 0; term < terms; term++) {
        signs[term] = random_sign(random);
    }
    for (int64_t filter = 0; filter < array->type.dims[0]; filter++) {
        double sign = random_sign(random);
        for (int64_t term = 0; term < terms; term++) {
            int64_t phase = (2 * filter + 1) * (2 * (term / taps) + 1) % period;
            double value = sign * signs[term] * cosines[phase];
            if (zeros == 0 || ak_random_uniform(random, 0, 1) >= zeros) {
                anekit_array_set(array, filter * terms + term,
                                 array->type.dtype == ANEKIT_INT8 ? round(value) : value);
            }
        }
    }
    ak_free(cosines);
    return ANEKIT_OK;
}

ak_value *ak_workload_weights(anekit_builder *builder, const ak_recipe *recipe,
                              const anekit_type *type, ak_random *random) {
    if (!ak_builder_note(builder, ak_type_validate(type))) {
        return NULL;
    }
    double terms = (double)anekit_type_count(type) / (double)type->dims[0];
    double kept = fmax((1 - recipe->zeros) * terms, 1);
    double amplitude = sqrt((recipe->has_relu ? 4 : 2) / kept);
    anekit_type stored = *type;
    stored.dtype = recipe->prec == AK_PREC_FP16 ? ANEKIT_FP16 : ANEKIT_INT8;
    ak_value *weights = random != NULL ? ak_builder_blank(builder, &stored)
                                       : ak_builder_shared(builder, &stored, NULL, NULL);
    if (weights != NULL && random != NULL) {
        double largest = stored.dtype == ANEKIT_INT8 ? AK_LARGEST_CODE : amplitude;
        ak_builder_note(builder, draw(&weights->array, largest, recipe->zeros, random));
    }
    if (stored.dtype == ANEKIT_FP16) {
        return weights;
    }
    ak_value *scales = ak_builder_blank(builder, &(anekit_type){ANEKIT_FP16, 1, {type->dims[0]}});
    for (int64_t filter = 0; scales != NULL && filter < type->dims[0]; filter++) {
        anekit_array_set(&scales->array, filter, amplitude / AK_LARGEST_CODE);
    }
    return ak_emit(builder, AK_OP_constexpr_affine_dequantize,
                   ANEKIT_ARGS({"quantized_data", weights}, {"scale", scales},
                               {"zero_point", anekit_builder_scalar(builder, ANEKIT_INT8, 0)},
                               {"axis", anekit_builder_int(builder, 0)}));
}
