/* Finds W8A8 products: those that the hardware sums in integers and scales afterwards. */
#include "engines/sim/step.h"
#include "target/integer_layer.h"

/* With an fp16 input, a code of 1 stands for this many units of the sum. */
#define UNITS_OF_A_CODE 256

/* scale * (codes - zero_point), with one scale in all or one for each index of axis 0. */
typedef struct affine {
    const ak_value *codes;
    const anekit_array *scale;
    const anekit_array *zero_point; /* or null */
} affine;

static bool find_affine(const ak_sim_compiler *compiler, const ak_value *value, affine *found) {
    ak_affine form;
    if (!ak_affine_of(value, &form)) {
        return false;
    }
    found->codes = form.codes;
    found->scale = &compiler->arrays[form.scale->id];
    found->zero_point = form.zero_point == NULL ? NULL : &compiler->arrays[form.zero_point->id];
    return true;
}

static double of_filter(const anekit_array *array, int64_t filter) {
    return array == NULL ? 0 : anekit_array_get(array, filter % ak_sim_count(array));
}

static uint16_t code_of_byte(const affine *tensor, uint8_t byte, int32_t zero_point) {
    bool is_signed = tensor->codes->array.type.dtype == ANEKIT_INT8;
    return ak_ane_code((is_signed ? (int8_t)byte : byte) - zero_point);
}

static anekit_status encode_weights(ak_sim_compiler *compiler, const affine *weights,
                                    anekit_array *operand) {
    const uint8_t *bytes = compiler->arrays[weights->codes->id].data;
    uint16_t *halves = ak_sim_replace_operand(compiler, operand);
    if (halves == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    int64_t filters = operand->type.dims[0];
    int64_t length = ak_sim_count(operand) / filters;
    for (int64_t filter = 0; filter < filters; filter++) {
        int32_t zero_point = (int32_t)of_filter(weights->zero_point, filter);
        for (int64_t index = filter * length; index < (filter + 1) * length; index++) {
            halves[index] = code_of_byte(weights, bytes[index], zero_point);
        }
    }
    return ANEKIT_OK;
}

static void take_codes(ak_sim_compiler *compiler, ak_sim_step *step, const affine *inputs,
                       ak_sim_integers *integers) {
    int32_t zero_point = (int32_t)of_filter(inputs->zero_point, 0);
    for (size_t byte = 0; byte < AK_COUNT_OF(integers->codes); byte++) {
        integers->codes[byte] = code_of_byte(inputs, (uint8_t)byte, zero_point);
    }
    integers->has_codes = true;
    step->sources[0] = inputs->codes;
    step->operands[0] = compiler->arrays[inputs->codes->id];
}

/* The layers for which Apple's task is known: it has one 11-bit scale, and rounds once. */
static anekit_status take_layer(ak_sim_compiler *compiler, ak_sim_step *step,
                                ak_integer_layer *layer, ak_sim_integers *integers) {
    anekit_array *bias = ak_sim_operand(step, "bias");
    anekit_array *weight = ak_sim_operand(step, "weight");
    AK_TRY(ak_integer_layer_scale(layer, bias == NULL ? NULL : bias->data, compiler->arena));
    if (bias != NULL) {
        bias->data = layer->biases;
    }
    affine form;
    if (layer->codes != NULL && find_affine(compiler, step->sources[0], &form)) {
        take_codes(compiler, step, &form, integers);
    }
    for (int64_t filter = 0; layer->codes == NULL && filter < weight->type.dims[0]; filter++) {
        layer->scales[filter] /= UNITS_OF_A_CODE;
    }
    integers->scales = layer->scales;
    integers->output_scale = layer->quantize != NULL ? layer->output_scale : 0;
    return encode_weights(compiler, &(affine){.codes = layer->weights.codes}, weight);
}

anekit_status ak_sim_find_integers(ak_sim_compiler *compiler, ak_sim_step *step,
                                   ak_sim_integers *out_integers) {
    *out_integers = (ak_sim_integers){0};
    ak_integer_layer layer;
    if (ak_integer_layer_of(step->node, compiler->consumers, &layer)) {
        return take_layer(compiler, step, &layer, out_integers);
    }
    affine inputs;
    affine weights;
    if (!find_affine(compiler, step->sources[0], &inputs) ||
        !find_affine(compiler, ak_node_input(step->node, "weight"), &weights) ||
        compiler->arrays[weights.codes->id].data == NULL || ak_sim_count(inputs.scale) != 1 ||
        (inputs.zero_point != NULL && ak_sim_count(inputs.zero_point) != 1)) {
        return ANEKIT_OK;
    }
    anekit_array *weight = ak_sim_operand(step, "weight");
    int64_t filters = weight->type.dims[0];
    double *scales = ak_arena_alloc(compiler->arena, (size_t)filters, sizeof *scales);
    if (scales == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int64_t filter = 0; filter < filters; filter++) {
        scales[filter] = of_filter(inputs.scale, 0) * of_filter(weights.scale, filter);
    }
    take_codes(compiler, step, &inputs, out_integers);
    out_integers->scales = scales;
    return encode_weights(compiler, &weights, weight);
}
