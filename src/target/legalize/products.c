/* Brings every `matmul` to one of three forms: rows times the transpose of a constant matrix, which
 * becomes a conv; a `mul`, if nothing is summed; or else a product of matrices. */
#include "ir/axes.h"
#include "target/legalize/constants.h"
#include "target/legalize/pass.h"

/* An operand as a batch of matrices, and whether those are still to be transposed. */
typedef struct factor {
    const ak_value *source;
    ak_value *value;
    bool is_transposed;
    bool is_one_matrix;
} factor;

static factor read_factor(ak_pass *pass, const ak_node *node, const ak_product *product,
                          bool is_left) {
    factor result = {.source = ak_node_input(node, is_left ? "x" : "y")};
    result.value = ak_rewrite_value(pass->rewriter, result.source);
    result.is_transposed = is_left ? product->transpose_x : product->transpose_y;
    result.is_one_matrix = anekit_type_count(is_left ? &product->x_batch : &product->y_batch) == 1;
    if (result.source->array.type.rank == 1) {
        result.value = ak_emit_reshape(pass->builder, result.value, AK_DIMS(1, product->depth));
        result.is_transposed = !is_left;
    }
    return result;
}

static ak_value *transposed_if(anekit_builder *builder, ak_value *value, bool condition) {
    int rank = ak_type_of(value)->rank;
    return condition ? ak_emit_swap_axes(builder, value, rank - 2, rank - 1) : value;
}

/* Drops leading axes, or merges them into the rows. */
static ak_value *as_matrix(anekit_builder *builder, ak_value *value) {
    const anekit_type *type = ak_type_of(value);
    int64_t columns = type->dims[type->rank - 1];
    return ak_emit_reshape(builder, value, AK_DIMS(anekit_type_count(type) / columns, columns));
}

/* Products that share a constant share its transpose. */
static ak_value *as_weight(ak_pass *pass, const factor *constant, bool must_transpose) {
    ak_value *matrix = as_matrix(pass->builder, constant->value);
    if (!must_transpose) {
        return matrix;
    }
    ak_value **transposed = &pass->notes[constant->source->id];
    if (*transposed == NULL) {
        *transposed = transposed_if(pass->builder, matrix, true);
    }
    return *transposed;
}

/* Not a `linear`, which takes only a weight that has already been computed. */
static ak_value *apply_weight(anekit_builder *builder, ak_value *x, ak_value *weight) {
    return ak_emit_matmul(builder, x, false, weight, true);
}

static ak_value *multiply(ak_pass *pass, const ak_product *product, const factor *x,
                          const factor *y) {
    anekit_builder *builder = pass->builder;
    if (y->is_one_matrix && ak_value_is_fixed(y->source)) {
        ak_value *rows = transposed_if(builder, x->value, x->is_transposed);
        return apply_weight(builder, rows, as_weight(pass, y, !y->is_transposed));
    }
    if (x->is_one_matrix && ak_value_is_fixed(x->source)) {
        ak_value *columns = transposed_if(builder, y->value, !y->is_transposed);
        ak_value *weight = as_weight(pass, x, x->is_transposed);
        return transposed_if(builder, apply_weight(builder, columns, weight), true);
    }
    if (product->depth == 1) {
        /* The engine gets an outer product wrong (rule O13). */
        ak_value *column = transposed_if(builder, x->value, x->is_transposed);
        ak_value *row = transposed_if(builder, y->value, y->is_transposed);
        return ak_emit_binary(builder, AK_OP_mul, column, row);
    }
    if (y->is_one_matrix && !x->is_one_matrix && !x->is_transposed) {
        return ak_emit_matmul(builder, as_matrix(builder, x->value), false,
                              as_matrix(builder, y->value), y->is_transposed);
    }
    return ak_emit_matmul(builder, x->value, x->is_transposed, y->value, y->is_transposed);
}

/* A conv of one channel and one tap does not go through the multiply-accumulate path, as `linear`
 * does. A channel of zeros keeps the layer's arithmetic. */
static ak_value *widen_linear(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    const ak_value *weight = ak_node_input(node, "weight");
    if (weight->array.type.dims[1] > 1 || !weight->is_constant) {
        return NULL;
    }
    ak_args args = ak_rewrite_args(pass->rewriter, node);
    ak_value *x = ak_args_get(&args, "x");
    ak_args_set(&args, "x", ak_emit_pad(builder, x, ak_type_of(x)->rank - 1, 0, 1, 0));
    ak_value *padded = ak_emit_pad(builder, ak_args_get(&args, "weight"), 1, 0, 1, 0);
    ak_args_set(&args, "weight", ak_constant_of(builder, padded));
    return ak_emit_args(builder, AK_OP_linear, &args);
}

ak_value *ak_simplify_product(ak_pass *pass, const ak_node *node) {
    if (node->op->id == AK_OP_linear) {
        return widen_linear(pass, node);
    }
    ak_product product;
    if (node->op->id != AK_OP_matmul || !ak_value_is_real(ak_node_input(node, "y")) ||
        !ak_value_is_real(ak_node_input(node, "x")) ||
        !ak_builder_note(pass->builder, ak_matmul_resolve(&(ak_call){node}, &product))) {
        return NULL;
    }
    const anekit_type *type = ak_type_of(node->results[0]);
    factor x = read_factor(pass, node, &product, true);
    factor y = read_factor(pass, node, &product, false);
    x.value = ak_emit_cast(pass->builder, x.value, type->dtype);
    y.value = ak_emit_cast(pass->builder, y.value, type->dtype);
    return ak_emit_reshape_to(pass->builder, multiply(pass, &product, &x, &y), type);
}
