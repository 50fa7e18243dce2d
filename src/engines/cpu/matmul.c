/* linear, matmul and einsum as products. */
#include "engines/cpu/matmul.h"

#include "engines/cpu/arrange.h"
#include "engines/cpu/codes.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/product.h"
#include "ir/emit.h"

ak_grid ak_matrix_grid(const anekit_type *type) {
    int rank = type->rank;
    ak_grid grid = {ak_natural_order(), {1, type->dims[rank - 2], 1, type->dims[rank - 1]}};
    if (rank >= AK_GRID_RANK) {
        grid.order.axes[rank - 3] = rank - 2;
        grid.order.axes[rank - 2] = rank - 3;
        grid.dims[AK_GROUP] = type->dims[rank - 3];
    }
    for (int axis = 0; axis < rank - (rank >= AK_GRID_RANK ? 3 : 2); axis++) {
        grid.dims[AK_OUTER] *= type->dims[axis];
    }
    return grid;
}

ak_view ak_arrange_matrices(ak_plan *plan, const ak_view *view, const anekit_type *shape) {
    anekit_type type = *shape;
    type.dims[type.rank - 2] = view->type.dims[view->type.rank - 2];
    type.dims[type.rank - 1] = view->type.dims[view->type.rank - 1];
    ak_view repeated = ak_view_broadcast(view, &type);
    ak_grid grid = ak_matrix_grid(&type);
    return ak_arrange_grid(plan, &repeated, &grid);
}

ak_view ak_matmul_operand(ak_plan *plan, const ak_node *node, bool is_y) {
    ak_view view = ak_plan_input(plan, node, is_y ? "y" : "x");
    if (view.type.rank == 1) {
        int64_t size = view.type.dims[0];
        return ak_arrange_reshaped(plan, &view, AK_DIMS(is_y ? size : 1, is_y ? 1 : size));
    }
    bool is_transposed = ak_call_bool(&(ak_call){node}, is_y ? "transpose_y" : "transpose_x");
    return is_transposed ? ak_transposed(view) : view;
}

/* Beside a `b` that arrives at run time, the product takes `a` as it lies. */
static ak_view arrange_depth(ak_plan *plan, const ak_view *a, const ak_view *b) {
    bool is_loaded = !ak_view_is_fixed(a) && !ak_view_is_fixed(b);
    return is_loaded ? *a : ak_arrange_along(plan, a, a->type.rank - 1);
}

/* One matrix `b` of [depth, columns] serves all of `a`, so the batch axes of `a` become rows. */
static bool plan_shared(ak_plan *plan, const ak_node *node, const ak_layer *layer) {
    const ak_view *a = &layer->x;
    const ak_view *b = &layer->weight;
    int64_t depth = a->type.dims[a->type.rank - 1];
    int64_t rows = anekit_type_count(&a->type) / depth;
    int64_t columns = anekit_type_count(&b->type) / depth;
    ak_product_operands operands = {.bias = ak_plan_input(plan, node, "bias"),
                                    .scales = layer->scales,
                                    .is_quads = layer->is_quads};
    operands.a = arrange_depth(plan, a, b);
    operands.a = ak_arrange_reshaped(plan, &operands.a, AK_DIMS(1, rows, 1, depth));
    operands.b = ak_arrange_reshaped(plan, b, AK_DIMS(1, 1, depth, columns));
    if (layer->block_scales.storage != NULL) {
        ak_view scales = ak_view_swap(&layer->block_scales, 0, 1);
        operands.block_scales =
            ak_arrange_reshaped(plan, &scales, AK_DIMS(1, 1, depth / AK_WEIGHT_BLOCK, columns));
    }
    ak_grid grid = {ak_natural_order(), {1, rows, 1, columns}};
    ak_plan_product(plan, &operands, node->results[0], &grid);
    return true;
}

/* Both operands are grids, and the rows of `b` are the depth. */
static bool plan_batched(ak_plan *plan, const ak_node *node, const ak_view *a, const ak_view *b,
                         const ak_grid *grid) {
    ak_product_operands operands = {.a = *a, .b = ak_view_swap(b, AK_ROW, AK_GROUP)};
    ak_plan_product(plan, &operands, node->results[0], grid);
    return true;
}

static bool has_float_operands(const ak_node *node) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (ak_dtype_is_integer(node->inputs[i].value->array.type.dtype)) {
            return false;
        }
    }
    return true;
}

bool ak_lower_linear(ak_plan *plan, const ak_node *node) {
    if (!has_float_operands(node)) {
        return false;
    }
    ak_layer layer = ak_plan_layer(plan, node, ak_node_input(node, "weight")->array.type.dims[1]);
    if (layer.is_quads) {
        layer.x = ak_arrange_quads(plan, &layer.x, layer.x.type.rank - 1);
        layer.weight = ak_arrange_quads(plan, &layer.weight, 1);
    }
    layer.weight = ak_view_swap(&layer.weight, 0, 1);
    return plan_shared(plan, node, &layer);
}

bool ak_lower_matmul(ak_plan *plan, const ak_node *node) {
    if (ak_lower_attention(plan, node)) {
        return true;
    }
    if (!has_float_operands(node)) {
        return false;
    }
    ak_view a = ak_matmul_operand(plan, node, false);
    ak_view b = ak_matmul_operand(plan, node, true);
    const int64_t *b_end = &b.type.dims[b.type.rank];
    if (anekit_type_count(&b.type) == b_end[-2] * b_end[-1]) {
        return plan_shared(plan, node, &(ak_layer){a, b});
    }
    anekit_type shape = node->results[0]->array.type;
    bool is_vector = ak_node_input(node, "x")->array.type.rank == 1;
    if (is_vector) {
        shape.dims[shape.rank] = shape.dims[shape.rank - 1];
        shape.dims[shape.rank++ - 1] = 1;
    }
    ak_grid grid = ak_matrix_grid(&shape);
    grid.order = is_vector ? ak_natural_order() : grid.order;
    a = arrange_depth(plan, &a, &b);
    a = ak_arrange_matrices(plan, &a, &shape);
    b = ak_arrange_matrices(plan, &b, &shape);
    return plan_batched(plan, node, &a, &b, &grid);
}

/* nchw,nwhu->nchu: its operands are grids as they stand. */
bool ak_lower_einsum(ak_plan *plan, const ak_node *node) {
    const anekit_type *result = &node->results[0]->array.type;
    const int64_t *end = &result->dims[result->rank];
    ak_grid grid = {
        ak_natural_order(),
        {result->rank == AK_GRID_RANK ? result->dims[0] : 1, end[-3], end[-2], end[-1]}};
    ak_view a = ak_plan_view(plan, node->inputs[0].value);
    ak_view b = ak_plan_view(plan, node->inputs[1].value);
    int64_t depth = a.type.dims[a.type.rank - 1];
    anekit_type shape = ak_tensor_type(ANEKIT_FP32, AK_GRID_RANK, grid.dims);
    shape.dims[AK_COLUMN] = depth;
    a = arrange_depth(plan, &a, &b);
    a = ak_view_broadcast(&a, &shape);
    shape.dims[AK_ROW] = depth;
    shape.dims[AK_COLUMN] = grid.dims[AK_COLUMN];
    b = ak_view_broadcast(&b, &shape);
    return plan_batched(plan, node, &a, &b, &grid);
}
