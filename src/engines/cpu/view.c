#include "engines/cpu/view.h"

#include <stdlib.h>

ak_order ak_natural_order(void) {
    ak_order order;
    for (int axis = 0; axis < ANEKIT_MAX_RANK; axis++) {
        order.axes[axis] = axis;
    }
    return order;
}

/* Axes of size 1 and repeated axes say nothing about memory, and count as the outermost. */
static int64_t distance_along(const ak_view *view, int axis) {
    bool is_free = view->type.dims[axis] == 1 || view->strides[axis] == 0;
    return is_free ? INT64_MAX : llabs(view->strides[axis]);
}

ak_order ak_order_of(const ak_view *view) {
    ak_order order = ak_natural_order();
    for (int axis = 1; axis < view->type.rank; axis++) {
        int place = axis;
        while (place > 0 &&
               distance_along(view, order.axes[place - 1]) < distance_along(view, axis)) {
            order.axes[place] = order.axes[place - 1];
            place--;
        }
        order.axes[place] = axis;
    }
    return order;
}

ak_order ak_inverse_order(const ak_order *order, int rank) {
    ak_order inverse = ak_natural_order();
    for (int place = 0; place < rank; place++) {
        inverse.axes[order->axes[place]] = place;
    }
    return inverse;
}

ak_order ak_order_with_inner(const ak_order *order, int rank, unsigned inner_axes) {
    ak_order result = ak_natural_order();
    int count = 0;
    for (int place = 0; place < rank; place++) {
        if ((inner_axes >> order->axes[place] & 1) == 0) {
            result.axes[count++] = order->axes[place];
        }
    }
    for (int axis = 0; axis < rank; axis++) {
        if ((inner_axes >> axis & 1) != 0) {
            result.axes[count++] = axis;
        }
    }
    return result;
}

ak_strided ak_view_strided(const ak_view *view, int64_t offset) {
    return (ak_strided){ak_view_at(view, offset), view->type.dtype, view->strides};
}

bool ak_view_is_dense(const ak_view *view) {
    int64_t expected = 1;
    for (int axis = view->type.rank - 1; axis >= 0; axis--) {
        if (view->type.dims[axis] != 1 && view->strides[axis] != expected) {
            return anekit_type_count(&view->type) == 0;
        }
        expected *= view->type.dims[axis];
    }
    return true;
}

bool ak_view_is_fixed(const ak_view *view) {
    return view->storage->home == AK_HOME_CONSTANT || view->storage->home == AK_HOME_PREPARED;
}

bool ak_view_equal(const ak_view *a, const ak_view *b) {
    bool is_equal =
        a->storage == b->storage && a->offset == b->offset && ak_type_equal(&a->type, &b->type);
    for (int axis = 0; is_equal && axis < a->type.rank; axis++) {
        is_equal = a->type.dims[axis] == 1 || a->strides[axis] == b->strides[axis];
    }
    return is_equal;
}

ak_view ak_view_permute(const ak_view *view, const ak_order *order) {
    ak_view result = *view;
    for (int axis = 0; axis < view->type.rank; axis++) {
        result.type.dims[axis] = view->type.dims[order->axes[axis]];
        result.strides[axis] = view->strides[order->axes[axis]];
    }
    return result;
}

ak_view ak_view_swap(const ak_view *view, int axis, int other_axis) {
    ak_order order = ak_natural_order();
    order.axes[axis] = other_axis;
    order.axes[other_axis] = axis;
    return ak_view_permute(view, &order);
}

ak_view ak_view_slice(const ak_view *view, int axis, int64_t begin, int64_t count) {
    ak_view result = *view;
    result.offset += begin * view->strides[axis];
    result.type.dims[axis] = count;
    return result;
}

ak_view ak_view_broadcast(const ak_view *view, const anekit_type *shape) {
    ak_view result = *view;
    result.type = ak_tensor_type(view->type.dtype, shape->rank, shape->dims);
    for (int axis = 0; axis < shape->rank; axis++) {
        int source = axis - (shape->rank - view->type.rank);
        bool is_repeated = source < 0 || view->type.dims[source] == 1;
        result.strides[axis] = is_repeated ? 0 : view->strides[source];
    }
    return result;
}

ak_view ak_view_distinct(const ak_view *view) {
    ak_view result = *view;
    for (int axis = 0; axis < view->type.rank; axis++) {
        if (view->strides[axis] == 0) {
            result.type.dims[axis] = 1;
        }
    }
    return result;
}

/* From the innermost axis out, each new axis takes its size from a run of old axes that are evenly
 * spaced in memory. */
bool ak_view_reshape(const ak_view *view, int rank, const int64_t *dims, ak_view *out_view) {
    ak_view result = *view;
    result.type = ak_tensor_type(view->type.dtype, rank, dims);
    int source = view->type.rank - 1;
    int64_t run = 1;
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        for (; run % dims[axis] != 0 && source >= 0; source--) {
            if (view->type.dims[source] == 1) {
                continue;
            }
            if (run == 1) {
                stride = view->strides[source];
            } else if (view->strides[source] != stride * run) {
                return false;
            }
            run *= view->type.dims[source];
        }
        result.strides[axis] = stride;
        stride *= dims[axis];
        run /= dims[axis];
    }
    *out_view = result;
    return true;
}
