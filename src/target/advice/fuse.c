/* Joins ANE segments, by taking the ops between them off the CPU. */
#include "ir/axes.h"
#include "target/advice/edit.h"

/* Its matrix grows with the square of the length. */
#define LONGEST_RUNNING_SUM 2048

/* A product with a triangle of ones. */
static ak_value *emit_running_sum(anekit_builder *builder, const ak_call *call, ak_value *x) {
    const anekit_type *type = ak_type_of(x);
    int axis = 0;
    if (ak_axis_resolve(call, "axis", type->rank, &axis) != ANEKIT_OK ||
        type->dims[axis] > LONGEST_RUNNING_SUM) {
        return NULL;
    }
    int64_t length = type->dims[axis];
    anekit_type square = ak_tensor_type(type->dtype, AK_DIMS(length, length));
    ak_value *ones = ak_builder_blank(builder, &square);
    bool is_reversed = ak_call_bool(call, "reverse");
    int64_t gap = ak_call_bool(call, "exclusive") ? 1 : 0;
    for (int64_t late = 0; ones != NULL && late < length; late++) {
        for (int64_t early = 0; early + gap <= late; early++) {
            int64_t index = is_reversed ? early * length + late : late * length + early;
            anekit_array_set(&ones->array, index, 1);
        }
    }
    int last = type->rank - 1;
    ak_value *rows = ak_emit_swap_axes(builder, x, axis, last);
    ak_value *sums = ak_emit(builder, AK_OP_linear, ANEKIT_ARGS({"x", rows}, {"weight", ones}));
    return ak_emit_swap_axes(builder, sums, axis, last);
}

/* exp(sign * x) / 2, from the square root, so that it overflows no sooner than cosh does. */
static ak_value *emit_half_exp(anekit_builder *builder, ak_value *x, double sign) {
    ak_value *root =
        ak_emit_unary(builder, AK_OP_exp, ak_emit_with_number(builder, AK_OP_mul, x, sign / 2));
    return ak_emit_binary(builder, AK_OP_mul, ak_emit_with_number(builder, AK_OP_mul, root, 0.5),
                          root);
}

static ak_value *emit_cosh(anekit_builder *builder, ak_value *x) {
    ak_value *rising = emit_half_exp(builder, x, 1);
    return ak_emit_binary(builder, AK_OP_add, rising, emit_half_exp(builder, x, -1));
}

static ak_value *emit_equivalent(ak_editor *editor, const ak_node *node, int variant) {
    (void)variant;
    anekit_builder *builder = editor->builder;
    ak_value *x = ak_rewrite_input(editor->rewriter, node, "x");
    switch (node->op->id) {
    case AK_OP_cumsum:
        return emit_running_sum(builder, &(ak_call){node}, x);
    case AK_OP_cosh:
        return emit_cosh(builder, x);
    case AK_OP_sinh: {
        /* A difference of exponentials would cancel near zero. */
        ak_value *tanh_x = ak_emit_unary(builder, AK_OP_tanh, x);
        return ak_emit_binary(builder, AK_OP_mul, tanh_x, emit_cosh(builder, x));
    }
    default: {
        ak_value *sine = ak_emit_unary(builder, AK_OP_sin, x);
        return ak_emit_binary(builder, AK_OP_real_div, sine, ak_emit_unary(builder, AK_OP_cos, x));
    }
    }
}

static void find_equivalent(ak_sites *sites, const ak_node *node) {
    ak_op_id op = node->op->id;
    bool has_one = op == AK_OP_cumsum || op == AK_OP_cosh || op == AK_OP_sinh || op == AK_OP_tan;
    if (has_one && ak_facts_of(sites, node)->is_between_calls &&
        ak_holds_floats(node->results[0])) {
        ak_facts_of(sites, node)->site = sites->count = 1;
    }
}

/* A segment goes only when all its ops do, so both of these make one site of them all. */
const ak_edit ak_equivalents_edit = {1, find_equivalent, emit_equivalent};

/* Null if there are several: a stand-in that ignored one would lose the work that makes it. */
static const ak_value *sole_variable(const ak_node *node) {
    const ak_value *found = NULL;
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        if (!ak_value_is_fixed(operand) && found != NULL && found != operand) {
            return NULL;
        }
        found = ak_value_is_fixed(operand) ? found : operand;
    }
    return found;
}

static void find_stand_in(ak_sites *sites, const ak_node *node) {
    ak_op_category category = node->op->category;
    bool is_light = category != AK_CATEGORY_CONVOLUTION && category != AK_CATEGORY_LINEAR &&
                    category != AK_CATEGORY_RECURRENT && category != AK_CATEGORY_CONTROL;
    const ak_value *x = sole_variable(node);
    if (is_light && ak_facts_of(sites, node)->is_between_calls && node->result_count == 1 &&
        x != NULL && ak_holds_floats(x) && ak_holds_floats(node->results[0])) {
        ak_facts_of(sites, node)->site = sites->count = 1;
    }
}

/* Reads all of the operand and writes all of the result, as any replacement must. */
static ak_value *emit_stand_in(ak_editor *editor, const ak_node *node, int variant) {
    (void)variant;
    anekit_builder *builder = editor->builder;
    const anekit_type *type = &node->results[0]->array.type;
    ak_value *x = ak_rewrite_value(editor->rewriter, sole_variable(node));
    x = ak_emit_cast(builder, x, type->dtype);
    if (ak_same_shape(ak_type_of(x), type)) {
        return ak_emit_binary(builder, AK_OP_mul, x, x);
    }
    unsigned every_axis = (1U << ak_type_of(x)->rank) - 1;
    ak_value *largest = ak_emit_reduce(builder, AK_OP_reduce_max, x, every_axis);
    return ak_emit_binary(builder, AK_OP_add, ak_builder_shared(builder, type, NULL, NULL),
                          ak_emit_reshape_to(builder, largest, &(anekit_type){0}));
}

const ak_edit ak_stand_ins_edit = {1, find_stand_in, emit_stand_in};
