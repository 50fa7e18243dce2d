/* The ops that only move data. Most become a new view and no step at all. */
#include <string.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "ir/axes.h"
#include "ir/slice.h"

static bool bind_reshaped(ak_plan *plan, const ak_value *result, const ak_view *view) {
    const anekit_type *type = &result->array.type;
    ak_view reshaped = ak_arrange_reshaped(plan, view, type->rank, type->dims);
    ak_plan_bind(plan, result, &reshaped);
    return true;
}

bool ak_lower_reshape(ak_plan *plan, const ak_node *node) {
    ak_view x = ak_plan_input(plan, node, "x");
    return bind_reshaped(plan, node->results[0], &x);
}

bool ak_lower_transpose(ak_plan *plan, const ak_node *node) {
    ak_order order = ak_natural_order();
    if (ak_perm_resolve(&(ak_call){node}, order.axes) != ANEKIT_OK) {
        return false;
    }
    ak_view x = ak_plan_input(plan, node, "x");
    ak_view permuted = ak_view_permute(&x, &order);
    ak_plan_bind(plan, node->results[0], &permuted);
    return true;
}

bool ak_lower_slice(ak_plan *plan, const ak_node *node) {
    ak_slice slice;
    if (ak_slice_resolve(&(ak_call){node}, &slice) != ANEKIT_OK || !slice.is_resolved) {
        return false;
    }
    ak_view view = ak_plan_input(plan, node, "x");
    for (int axis = 0; axis < slice.rank; axis++) {
        view = ak_view_slice(&view, axis, slice.begin[axis], slice.count[axis]);
        view.strides[axis] *= slice.step[axis];
    }
    return bind_reshaped(plan, node->results[0], &view);
}

bool ak_lower_split(ak_plan *plan, const ak_node *node) {
    ak_view x = ak_plan_input(plan, node, "x");
    int axis = 0;
    if (ak_axis_resolve(&(ak_call){node}, "axis", x.type.rank, &axis) != ANEKIT_OK) {
        return false;
    }
    int64_t begin = 0;
    for (size_t i = 0; i < node->result_count; i++) {
        ak_view part = ak_view_slice(&x, axis, begin, node->results[i]->array.type.dims[axis]);
        ak_plan_bind(plan, node->results[i], &part);
        begin += part.type.dims[axis];
    }
    return true;
}

static ak_view reversed(const ak_view *view, int axis) {
    int64_t size = view->type.dims[axis];
    ak_view result = ak_view_slice(view, axis, size - 1, size);
    result.strides[axis] = -result.strides[axis];
    return result;
}

bool ak_lower_reverse(ak_plan *plan, const ak_node *node) {
    ak_view view = ak_plan_input(plan, node, "x");
    unsigned axes = 0;
    if (ak_axes_resolve(&(ak_call){node}, "axes", view.type.rank, &axes) != ANEKIT_OK) {
        return false;
    }
    for (int axis = 0; axis < view.type.rank; axis++) {
        view = (axes >> axis & 1) != 0 ? reversed(&view, axis) : view;
    }
    ak_plan_bind(plan, node->results[0], &view);
    return true;
}

/* A result whose axes lie in memory as those of `model` do. Where the model has one element along
 * an axis that the result has more of, its order says little, and row-major is the safer guess. */
static ak_view result_like(ak_plan *plan, const ak_value *result, const ak_view *model) {
    anekit_type type = ak_stored_type(result);
    ak_order order = ak_order_of(model);
    for (int axis = 0; axis < type.rank; axis++) {
        if (model->type.dims[axis] == 1 && type.dims[axis] > 1) {
            order = ak_natural_order();
        }
    }
    ak_view view = ak_plan_tensor(plan, &type, &order);
    ak_plan_bind(plan, result, &view);
    return view;
}

bool ak_lower_concat(ak_plan *plan, const ak_node *node) {
    ak_call call = {node};
    ak_slots values = ak_call_slots(&call, "values");
    ak_view first = ak_plan_input(plan, node, "values");
    int axis = 0;
    if (first.type.rank == 0 ||
        ak_axis_resolve(&call, "axis", first.type.rank, &axis) != ANEKIT_OK) {
        return false;
    }
    bool interleaves = ak_call_bool(&call, "interleave");
    ak_view out = result_like(plan, node->results[0], &first);
    int64_t begin = 0;
    for (size_t i = 0; i < values.count; i++) {
        ak_view value = ak_plan_view(plan, node->inputs[values.first + i].value);
        ak_view part = ak_view_slice(&out, axis, begin, value.type.dims[axis]);
        part.strides[axis] *= interleaves ? (int64_t)values.count : 1;
        ak_plan_copy(plan, &part, &value);
        begin += interleaves ? 1 : value.type.dims[axis];
    }
    return true;
}

/* Fills `count` places of `axis` from `begin`, beside the data whose outermost place is `edge`. */
static void fill_margin(ak_plan *plan, const ak_node *node, const ak_view *filled, int axis,
                        ak_range margin, int64_t edge) {
    static int64_t zero;
    int64_t count = margin.end - margin.begin;
    const char *mode = ak_call_string(&(ak_call){node}, "mode");
    ak_view to = ak_view_slice(filled, axis, margin.begin, count);
    ak_view from = ak_view_slice(filled, axis, edge, 1);
    if (strcmp(mode, "reflect") == 0) {
        from = ak_view_slice(filled, axis, 2 * edge - (margin.end - 1), count);
        from = reversed(&from, axis);
    } else if (strcmp(mode, "constant") == 0) {
        from = ak_plan_input(plan, node, "constant_val");
        if (from.storage == NULL) {
            from = ak_plan_constant(plan, &(anekit_array){{to.type.dtype}, &zero});
        }
        from = ak_arrange_reshaped(plan, &from, 0, NULL);
        from = ak_arrange_dense(plan, &from, to.type.dtype);
    }
    from = ak_view_broadcast(&from, &to.type);
    ak_plan_copy(plan, &to, &from);
}

bool ak_lower_pad(ak_plan *plan, const ak_node *node) {
    ak_padding padding;
    ak_view x = ak_plan_input(plan, node, "x");
    if (ak_pad_resolve(&(ak_call){node}, &padding) != ANEKIT_OK) {
        return false;
    }
    bool reflects = strcmp(ak_call_string(&(ak_call){node}, "mode"), "reflect") == 0;
    for (int axis = 0; reflects && axis < x.type.rank; axis++) {
        if (ak_max(padding.before[axis], padding.after[axis]) >= x.type.dims[axis]) {
            return false;
        }
    }
    ak_view filled = result_like(plan, node->results[0], &x);
    for (int axis = 0; axis < x.type.rank; axis++) {
        filled = ak_view_slice(&filled, axis, padding.before[axis], x.type.dims[axis]);
    }
    ak_plan_copy(plan, &filled, &x);
    /* Each axis grows what is filled so far, which takes care of the corners. */
    for (int axis = 0; axis < x.type.rank; axis++) {
        int64_t before = padding.before[axis];
        int64_t end = before + x.type.dims[axis];
        filled = ak_view_slice(&filled, axis, -before, end + padding.after[axis]);
        if (before > 0) {
            fill_margin(plan, node, &filled, axis, (ak_range){0, before}, before);
        }
        if (padding.after[axis] > 0) {
            fill_margin(plan, node, &filled, axis, (ak_range){end, filled.type.dims[axis]},
                        end - 1);
        }
    }
    return true;
}

/* Only where it is a broadcast. */
bool ak_lower_tile(ak_plan *plan, const ak_node *node) {
    ak_view x = ak_plan_input(plan, node, "x");
    const anekit_type *type = &node->results[0]->array.type;
    anekit_type broadcast;
    if (x.type.rank != type->rank || !ak_broadcast(&x.type, type, &broadcast)) {
        return false;
    }
    ak_view repeated = ak_view_broadcast(&x, type);
    ak_plan_bind(plan, node->results[0], &repeated);
    return true;
}
