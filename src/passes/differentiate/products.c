/* Gradients of matrix products and of attention. */
#include <math.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "ir/dims.h"
#include "passes/differentiate/rule.h"

/* A batch of matrices, as matmul reads it. */
typedef struct factor {
    ak_value *value;
    bool is_transposed;
} factor;

static factor flipped(factor matrix) {
    return (factor){matrix.value, !matrix.is_transposed};
}

/* Merges the batch axes in `merged` into the axis that the product sums over. */
static ak_value *merge_batch(anekit_builder *builder, ak_value *matrices, int rank, unsigned merged,
                             bool sums_rows) {
    anekit_type shape = ak_type_with_rank(ak_type_of(matrices), rank);
    matrices = ak_emit_reshape_to(builder, matrices, &shape);
    int summed = sums_rows ? rank - 2 : rank - 1;
    int perm[ANEKIT_MAX_RANK] = {0};
    int count = 0;
    for (int axis = 0; axis < summed; axis++) {
        if (!(merged & (1U << axis))) {
            perm[count++] = axis;
        }
    }
    for (int axis = 0; axis < rank; axis++) {
        if (merged & (1U << axis)) {
            shape.dims[summed] *= shape.dims[axis];
            shape.dims[axis] = 1;
        }
        if ((merged & (1U << axis)) || axis >= summed) {
            perm[count++] = axis;
        }
    }
    return ak_emit_reshape_to(builder, ak_emit_permuted(builder, matrices, perm), &shape);
}

/* left * right as the gradient of `operand`. The batch axes along which that was repeated join the
 * product's own sum, so no gradient is made for each repeat. */
static ak_value *product_for(const ak_backward *self, factor operand, factor left, factor right) {
    anekit_builder *builder = self->builder;
    if (operand.is_transposed) {
        factor first = flipped(right);
        right = flipped(left);
        left = first;
    }
    int rank = (int)ak_max(ak_type_of(left.value)->rank, ak_type_of(right.value)->rank);
    anekit_type left_shape = ak_type_with_rank(ak_type_of(left.value), rank);
    anekit_type right_shape = ak_type_with_rank(ak_type_of(right.value), rank);
    anekit_type wanted = ak_type_with_rank(ak_type_of(operand.value), rank);
    unsigned merged = 0;
    for (int axis = 0; axis < rank - 2; axis++) {
        bool is_repeated = wanted.dims[axis] == 1 && left_shape.dims[axis] != 1;
        merged |= is_repeated && right_shape.dims[axis] != 1 ? 1U << axis : 0;
    }
    if (merged != 0) {
        left.value = merge_batch(builder, left.value, rank, merged, left.is_transposed);
        right.value = merge_batch(builder, right.value, rank, merged, !right.is_transposed);
    }
    anekit_dtype dtype = ak_type_of(self->dy)->dtype;
    ak_value *product =
        ak_emit_matmul(builder, ak_emit_cast(builder, left.value, dtype), left.is_transposed,
                       ak_emit_cast(builder, right.value, dtype), right.is_transposed);
    return ak_unbroadcast(self, product, ak_type_of(product), ak_type_of(operand.value));
}

static ak_value *left_gradient(const ak_backward *self, factor left, factor right, ak_value *dy) {
    return product_for(self, left, (factor){dy}, flipped(right));
}

static ak_value *right_gradient(const ak_backward *self, factor left, factor right, ak_value *dy) {
    return product_for(self, right, flipped(left), (factor){dy});
}

ak_value *ak_gradient_of_matmul(const ak_backward *self) {
    anekit_builder *builder = self->builder;
    ak_product product;
    if (!ak_builder_note(builder, ak_matmul_resolve(self->call, &product))) {
        return NULL;
    }
    ak_value *y = ak_operand_of(self, "y");
    factor left = {self->x, product.transpose_x};
    factor right = {y, product.transpose_y};
    if (ak_type_of(self->x)->rank == 1) {
        left.value = ak_emit_reshape(builder, self->x, AK_DIMS(1, product.depth));
    }
    if (ak_type_of(y)->rank == 1) {
        right.value = ak_emit_reshape(builder, y, AK_DIMS(product.depth, 1));
    }
    anekit_type shape = product.batch;
    shape.dims[shape.rank++] = product.rows;
    shape.dims[shape.rank++] = product.columns;
    ak_value *dy = ak_emit_reshape_to(builder, self->dy, &shape);
    if (ak_wants_gradient(self, y)) {
        ak_value *gradient = right_gradient(self, left, right, dy);
        ak_give(self, y, ak_emit_reshape_to(builder, gradient, ak_type_of(y)));
    }
    return ak_emit_reshape_to(builder, left_gradient(self, left, right, dy), ak_type_of(self->x));
}

ak_value *ak_gradient_of_linear(const ak_backward *self) {
    ak_value *weight =
        ak_emit_cast(self->builder, ak_operand_of(self, "weight"), ak_type_of(self->dy)->dtype);
    return ak_emit_matmul(self->builder, self->dy, false, weight, false);
}

/* The equation is chw,whu->chu, and swapping the outer axes of an operand transposes it. */
ak_value *ak_gradient_of_einsum(const ak_backward *self) {
    int rank = ak_type_of(self->y)->rank;
    ak_value *equation = ak_operand_of(self, "equation");
    for (int side = 0; side < 2; side++) {
        ak_value *own = self->node->inputs[side].value;
        ak_value *operands[2];
        operands[side] = self->dy;
        operands[!side] =
            ak_emit_swap_axes(self->builder, self->node->inputs[!side].value, rank - 3, rank - 1);
        ak_value *product = ak_emit(
            self->builder, AK_OP_einsum,
            ANEKIT_ARGS({"values", operands[0]}, {"values", operands[1]}, {"equation", equation}));
        ak_give(self, own, ak_unbroadcast(self, product, ak_type_of(product), ak_type_of(own)));
    }
    return NULL;
}

static ak_value *masked(const ak_backward *self, ak_value *scores, ak_value *mask) {
    anekit_dtype dtype = ak_type_of(scores)->dtype;
    if (ak_type_of(mask)->dtype != ANEKIT_BOOL) {
        return ak_add(self, scores, ak_emit_cast(self->builder, mask, dtype));
    }
    ak_value *hidden = anekit_builder_scalar(self->builder, dtype, AK_FP16_MASKED);
    return ak_emit(self->builder, AK_OP_select,
                   ANEKIT_ARGS({"cond", mask}, {"a", scores}, {"b", hidden}));
}

ak_value *ak_gradient_of_attention(const ak_backward *self) {
    anekit_builder *builder = self->builder;
    factor query = {self->x};
    factor key = {ak_operand_of(self, "key"), true};
    factor value = {ak_operand_of(self, "value")};
    ak_value *mask = ak_operand_of(self, "attn_mask");
    int last = ak_type_of(self->x)->rank - 1;
    double scale = 1 / sqrt((double)ak_type_of(self->x)->dims[last]);

    ak_value *scores = ak_emit_matmul(builder, query.value, false, key.value, true);
    scores = ak_scale(self, scores, scale);
    scores = mask != NULL ? masked(self, scores, mask) : scores;
    factor shares = {ak_emit_softmax(builder, scores, last)};
    ak_give(self, value.value, right_gradient(self, shares, value, self->dy));

    /* A row of shares times its gradient sums to what the shorter row y * dy does. */
    ak_value *level =
        ak_emit_reduce(builder, AK_OP_reduce_sum, ak_mul(self, self->y, self->dy), 1U << last);
    ak_value *gradient = ak_sub(self, left_gradient(self, shares, value, self->dy), level);
    gradient = ak_mul(self, shares.value, gradient);
    if (ak_wants_gradient(self, mask)) {
        ak_give(self, mask, ak_unbroadcast(self, gradient, ak_type_of(scores), ak_type_of(mask)));
    }
    ak_give(self, key.value, ak_scale(self, right_gradient(self, query, key, gradient), scale));
    return ak_scale(self, left_gradient(self, query, key, gradient), scale);
}
