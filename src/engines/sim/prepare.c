/* Which model each op gets. docs/numerics.md says how well each is established. */
#include "engines/sim/step.h"
#include "ir/axes.h"
#include "ir/patterns.h"
#include "ir/slice.h"
#include "kernels/reference/reference.h"

/* A slice that begins on a 64-byte boundary is a plain copy on every chip. */
#define SAFE_SLICE_MULTIPLE 32

void *ak_sim_plan(ak_sim_compiler *compiler, ak_sim_step *step, size_t size, ak_sim_runner *run) {
    step->run = run;
    step->plan = ak_arena_alloc(compiler->arena, 1, size);
    return step->plan;
}

anekit_array *ak_sim_operand(const ak_sim_step *step, const char *param) {
    ak_slots slots = ak_call_slots(&step->call, param);
    return slots.count == 0 ? NULL : &step->operands[slots.first];
}

uint16_t *ak_sim_replace_operand(ak_sim_compiler *compiler, anekit_array *operand) {
    operand->type.dtype = ANEKIT_FP16;
    operand->data =
        ak_arena_alloc(compiler->arena, (size_t)ak_sim_count(operand), sizeof(uint16_t));
    return operand->data;
}

static anekit_status run_plain(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    return ak_reference_run(&step->call, step->results, workshop->scratch);
}

anekit_status ak_sim_prepare_plain(ak_sim_compiler *compiler, ak_sim_step *step) {
    (void)compiler;
    step->run = run_plain;
    step->scratch = ak_reference_scratch(&step->call, step->results);
    return ANEKIT_OK;
}

/* Whether a result of a slicing op passes through the fixed-point copy. */
static bool is_lossy(const ak_sim_step *step, size_t result) {
    int last = step->operands[0].type.rank - 1;
    int64_t begin = 0;
    int axis = 0;
    unsigned axes = 0;
    ak_slice slice;
    if (step->op == AK_OP_reverse) {
        return ak_axes_resolve(&step->call, "axes", last + 1, &axes) == ANEKIT_OK &&
               (axes >> last & 1) != 0 && step->operands[0].type.dims[last] > 1;
    }
    if (step->op == AK_OP_crop) {
        begin = ak_array_get_int(ak_sim_operand(step, "crop_width"), 0);
    } else if (step->op != AK_OP_split) {
        begin = ak_slice_resolve(&step->call, &slice) == ANEKIT_OK ? slice.begin[last] : 0;
    } else if (ak_axis_resolve(&step->call, "axis", last + 1, &axis) == ANEKIT_OK && axis == last) {
        for (size_t earlier = 0; earlier < result; earlier++) {
            begin += step->results[earlier].type.dims[last];
        }
    }
    return begin % SAFE_SLICE_MULTIPLE != 0;
}

static anekit_status run_lossy_slice(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    AK_TRY(run_plain(step, workshop));
    for (size_t result = 0; result < step->node->result_count; result++) {
        uint16_t *halves = step->results[result].data;
        int64_t count = is_lossy(step, result) ? ak_sim_count(&step->results[result]) : 0;
        for (int64_t index = 0; index < count; index++) {
            halves[index] = ak_ane_lossy_copy(halves[index]);
        }
    }
    return ANEKIT_OK;
}

static anekit_status prepare_slice(ak_sim_compiler *compiler, ak_sim_step *step) {
    AK_TRY(ak_sim_prepare_plain(compiler, step));
    if (compiler->chip->has_lossy_slices && step->operands[0].type.rank > 0) {
        step->run = run_lossy_slice;
    }
    return ANEKIT_OK;
}

static ak_sim_preparer *preparer_of_op(ak_op_id op) {
    switch (op) {
    case AK_OP_add:
    case AK_OP_sub:
    case AK_OP_mul:
    case AK_OP_maximum:
    case AK_OP_minimum:
        return ak_sim_prepare_binary;
    case AK_OP_real_div:
        return ak_sim_prepare_divide;
    case AK_OP_pow:
        return ak_sim_prepare_power;
    case AK_OP_conv:
    case AK_OP_conv_transpose:
        return ak_sim_prepare_conv;
    case AK_OP_linear:
        return ak_sim_prepare_linear;
    case AK_OP_matmul:
        return ak_sim_prepare_matmul;
    case AK_OP_einsum:
        return ak_sim_prepare_einsum;
    case AK_OP_scaled_dot_product_attention:
        return ak_sim_prepare_attention;
    case AK_OP_softmax:
    case AK_OP_layer_norm:
    case AK_OP_instance_norm:
    case AK_OP_l2_norm:
        return ak_sim_prepare_lines;
    case AK_OP_quantize:
        return ak_sim_prepare_quantize;
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
    case AK_OP_split:
    case AK_OP_crop:
    case AK_OP_reverse:
        return prepare_slice;
    case AK_OP_prelu:
    case AK_OP_softplus_parametric:
    case AK_OP_reduce_argmax:
    case AK_OP_reduce_argmin:
    case AK_OP_reduce_prod:
    case AK_OP_cumsum:
        return ak_sim_prepare_rounded;
    default:
        return NULL;
    }
}

static ak_sim_preparer *preparer_of_category(ak_op_category category) {
    switch (category) {
    case AK_CATEGORY_UNARY:
    case AK_CATEGORY_ACTIVATION:
        return ak_sim_prepare_unary;
    case AK_CATEGORY_REDUCTION:
        return ak_sim_prepare_lines;
    case AK_CATEGORY_REARRANGE:
    case AK_CATEGORY_INDEXING:
    case AK_CATEGORY_TENSOR:
        return ak_sim_prepare_plain;
    default:
        return ak_sim_prepare_rounded;
    }
}

/* From ios17 weights may be fp32 beside fp16 data. The compiler rounds them as IEEE does. */
static anekit_status narrow_weights(ak_sim_compiler *compiler, ak_sim_step *step) {
    for (size_t slot = 1; slot < step->node->input_count; slot++) {
        anekit_array *operand = &step->operands[slot];
        anekit_array wide = *operand;
        unsigned flags = step->node->op->params[step->node->inputs[slot].param].flags;
        if (wide.type.dtype == ANEKIT_FP16 || !ak_dtype_is_float(wide.type.dtype) ||
            wide.data == NULL || (flags & (AK_SCALAR | AK_KNOWN)) != 0) {
            continue;
        }
        if (ak_sim_replace_operand(compiler, operand) == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
        int64_t count = ak_sim_count(operand);
        for (int64_t index = 0; index < count; index++) {
            anekit_array_set(operand, index, anekit_array_get(&wide, index));
        }
    }
    return ANEKIT_OK;
}

/* The hardware's kernels take fp16 tensors that have elements, as the hardware does. */
static bool suits_hardware(const ak_sim_step *step) {
    for (size_t slot = 0; slot < step->node->input_count; slot++) {
        const anekit_array *operand = &step->operands[slot];
        bool is_float = ak_dtype_is_float(operand->type.dtype);
        bool is_other_float = is_float && operand->type.dtype != ANEKIT_FP16;
        if ((is_other_float && operand->data == NULL) || (is_float && ak_sim_count(operand) == 0)) {
            return false;
        }
    }
    return step->node->input_count > 0 && step->operands[0].type.dtype == ANEKIT_FP16 &&
           ak_sim_count(&step->results[0]) > 0;
}

anekit_status ak_sim_prepare(ak_sim_compiler *compiler, ak_sim_step *step) {
    if (ak_op_only_reshapes(step->op)) {
        step->is_alias = true;
        return ANEKIT_OK;
    }
    if (step->op == AK_OP_cast) {
        return ak_sim_prepare_cast(compiler, step);
    }
    if (step->op == AK_OP_dequantize) {
        return ak_sim_prepare_dequantize(compiler, step);
    }
    if (!suits_hardware(step)) {
        return ak_sim_prepare_plain(compiler, step);
    }
    if (step->op != AK_OP_quantize) {
        AK_TRY(narrow_weights(compiler, step));
    }
    ak_sim_preparer *prepare = preparer_of_op(step->op);
    if (prepare == NULL) {
        prepare = preparer_of_category(step->node->op->category);
    }
    return prepare(compiler, step);
}
