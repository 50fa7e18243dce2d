#include "engines/cpu/codes.h"

#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "ir/affine.h"
#include "ir/emit.h"

/* 128 * 128 times this many stays within int32. */
#define MOST_EXACT_DEPTH ((int64_t)1 << 16)

/* The kernel multiplies by its reciprocal. */
static bool is_ordinary_scale(double scale) {
    return scale >= 0x1p-100 && scale <= 0x1p100;
}

static bool has_one_scale(const ak_node *node) {
    const ak_value *zero_point = ak_node_input(node, "zero_point");
    const ak_value *codes =
        node->op->id == AK_OP_quantize ? node->results[0] : ak_node_input(node, "input");
    return anekit_dtype_bits(codes->array.type.dtype) == 8 &&
           anekit_type_count(&codes->array.type) > 0 &&
           ak_is_known_number(ak_node_input(node, "scale")) &&
           is_ordinary_scale(ak_call_number(&(ak_call){node}, "scale")) &&
           (zero_point == NULL || ak_is_known_number(zero_point));
}

ak_code_move ak_code_rule(const ak_node *node) {
    ak_call call = {node};
    const ak_value *codes =
        node->op->id == AK_OP_quantize ? node->results[0] : ak_node_input(node, "input");
    return (ak_code_move){.scale = (float)ak_call_number(&call, "scale"),
                          .zero_point = (int)ak_call_int(&call, "zero_point"),
                          .is_unsigned = codes->array.type.dtype == ANEKIT_UINT8};
}

const ak_node *ak_sole_quantizer(const ak_plan *plan, const ak_value *value) {
    const ak_value_plan *planned = &plan->values[value->id];
    const ak_node *user = planned->use_count == 1 && planned->users ? planned->users->node : NULL;
    return user != NULL && user->op->id == AK_OP_quantize && has_one_scale(user) ? user : NULL;
}

typedef struct codes_job {
    ak_code_move rule;
    bool quantizes;
    ak_view reals;
    ak_view codes;
} codes_job;

static void run_codes(const void *context, const ak_task_context *task) {
    const codes_job *job = context;
    ak_range part = ak_share(anekit_type_count(&job->codes.type), 64, task->index, task->count);
    ak_code_move move = job->rule;
    if (job->reals.type.dtype == ANEKIT_FP16) {
        move.halves = ak_view_at(&job->reals, part.begin);
    } else {
        move.reals = ak_view_floats(&job->reals, part.begin);
    }
    move.codes = ak_view_at(&job->codes, part.begin);
    move.rows = 1;
    move.columns = part.end - part.begin;
    (job->quantizes ? task->kernels->quantize : task->kernels->dequantize)(&move);
}

/* Converts to `dtype`, and keeps the order of the axes in memory. */
static ak_view plan_conversion(ak_plan *plan, const ak_view *source, ak_code_move rule,
                               anekit_dtype dtype) {
    bool quantizes = dtype != ANEKIT_FP32;
    ak_order order = ak_order_of(source);
    ak_view from = ak_view_permute(source, &order);
    from = ak_arrange_dense(
        plan, &from, quantizes && from.type.dtype != ANEKIT_FP16 ? ANEKIT_FP32 : from.type.dtype);
    anekit_type type = ak_tensor_type(dtype, source->type.rank, source->type.dims);
    ak_view to = ak_plan_tensor(plan, &type, &order);
    codes_job job = {rule, quantizes, quantizes ? from : to, quantizes ? to : from};
    int64_t count = anekit_type_count(&type);
    ak_plan_use(plan, &from);
    ak_plan_add(plan, &to,
                &(ak_step){run_codes, ak_plan_task_count(plan, count, count / 64), .job = &job,
                           .job_size = sizeof job});
    return to;
}

bool ak_lower_codes(ak_plan *plan, const ak_node *node) {
    if (!has_one_scale(node)) {
        return false;
    }
    ak_view input = ak_plan_input(plan, node, "input");
    anekit_dtype dtype = ak_stored_type(node->results[0]).dtype;
    if (dtype == ANEKIT_FP64) {
        return false;
    }
    ak_view result = plan_conversion(plan, &input, ak_code_rule(node), dtype);
    ak_plan_bind(plan, node->results[0], &result);
    return true;
}

static bool is_w8a8(const ak_node *node) {
    if ((node->op->id != AK_OP_conv && node->op->id != AK_OP_linear) || !ak_is_plain_float(node)) {
        return false;
    }
    ak_affine weights;
    const ak_node *source = ak_made_by(ak_node_input(node, "x"), AK_OP_dequantize);
    return source != NULL && has_one_scale(source) &&
           ak_symmetric_weights_of(ak_node_input(node, "weight"), &weights);
}

void ak_claim_dequantize(ak_plan *plan, const ak_node *node) {
    if (node->op->id != AK_OP_dequantize) {
        return;
    }
    ak_value_plan *planned = &plan->values[node->results[0]->id];
    size_t takers = 0;
    for (const ak_use *use = planned->users; use != NULL; use = use->next) {
        takers += is_w8a8(use->node) && ak_node_input(use->node, "x") == node->results[0] &&
                  ak_node_input(use->node, "weight") != node->results[0];
    }
    planned->is_fused = takers == planned->use_count;
}

static ak_view plan_scales(ak_plan *plan, const ak_affine *weights, double factor) {
    const anekit_array *given = &weights->scale->array;
    int64_t count = weights->codes->array.type.dims[0];
    int64_t given_count = anekit_type_count(&given->type);
    float *scales = ak_plan_alloc(plan, (size_t)count, sizeof *scales);
    for (int64_t i = 0; scales != NULL && i < count; i++) {
        scales[i] = (float)(anekit_array_get(given, i % given_count) * factor);
    }
    return ak_plan_constant(plan, &(anekit_array){ak_tensor_type(ANEKIT_FP32, 1, &count), scales});
}

static bool suits_quads(const ak_plan *plan, const ak_node *source, const ak_view *weight,
                        int64_t depth_unit) {
    const ak_kernels *kernels = plan->machine.kernels;
    ak_code_move rule = ak_code_rule(source);
    return kernels->code_product != NULL && !rule.is_unsigned && rule.zero_point == 0 &&
           depth_unit % 4 == 0 &&
           anekit_type_count(&weight->type) / weight->type.dims[0] <= MOST_EXACT_DEPTH;
}

ak_layer ak_plan_layer(ak_plan *plan, const ak_node *node, int64_t depth_unit) {
    static const char whole_numbers = 0;
    ak_affine weights;
    if (!is_w8a8(node) &&
        ak_block_weights_of(ak_node_input(node, "weight"), AK_WEIGHT_BLOCK, &weights)) {
        return (ak_layer){ak_plan_input(plan, node, "x"), ak_plan_view(plan, weights.codes),
                          .block_scales = ak_plan_view(plan, weights.scale)};
    }
    if (node->op->id == AK_OP_conv_transpose ||
        !ak_symmetric_weights_of(ak_node_input(node, "weight"), &weights)) {
        return (ak_layer){ak_plan_input(plan, node, "x"), ak_plan_input(plan, node, "weight")};
    }
    ak_layer layer = {.weight = ak_plan_view(plan, weights.codes), .is_integral = is_w8a8(node)};
    if (!layer.is_integral) {
        layer.x = ak_plan_input(plan, node, "x");
        layer.scales = plan_scales(plan, &weights, 1);
        return layer;
    }
    const ak_node *source = ak_node_input(node, "x")->producer;
    ak_code_move rule = ak_code_rule(source);
    layer.scales = plan_scales(plan, &weights, rule.scale);
    layer.x = ak_plan_input(plan, source, "input");
    layer.is_quads = suits_quads(plan, source, &layer.weight, depth_unit);
    if (!layer.is_quads) {
        /* fp32 holds the codes, their products and each block's sum exactly. Changing the layout
         * costs least while the elements are still bytes. */
        int axis = node->op->id == AK_OP_conv ? 1 : layer.x.type.rank - 1;
        ak_view codes = ak_arrange_innermost(plan, &layer.x, axis, layer.x.type.dtype);
        const ak_view *found =
            rule.zero_point == 0 ? ak_find_derived(&codes, &whole_numbers) : NULL;
        rule.scale = 1;
        layer.x = found != NULL ? *found : plan_conversion(plan, &codes, rule, ANEKIT_FP32);
        if (found == NULL && rule.zero_point == 0) {
            ak_note_derived(plan, &codes, &whole_numbers, &layer.x);
        }
    }
    return layer;
}

ak_view ak_arrange_quads(ak_plan *plan, const ak_view *codes, int axis) {
    ak_view view = ak_arrange_innermost(plan, codes, axis, ANEKIT_INT8);
    if (view.offset % 4 != 0 || (uintptr_t)view.storage->data % 4 != 0) {
        ak_view unaligned = view;
        view.storage = ak_plan_derived_storage(plan, &unaligned, &unaligned.type).storage;
        view.offset = 0;
        ak_plan_copy(plan, &view, &unaligned);
    }
    view.type.dtype = ANEKIT_FP32;
    view.type.dims[axis] /= 4;
    view.offset /= 4;
    for (int other = 0; other < view.type.rank; other++) {
        view.strides[other] /= other == axis ? 1 : 4;
    }
    return view;
}
