#include "hwx/compile/strided.h"

#include <string.h>

#include "base/fp16.h"

int ak_last_long_axis(const anekit_type *type, int skipped, int skipped_too) {
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        if (type->dims[axis] > 1 && axis != skipped && axis != skipped_too) {
            return axis;
        }
    }
    return AK_NO_AXIS;
}

ak_roles ak_natural_roles(const anekit_type *type, int width) {
    ak_roles roles = {width, AK_NO_AXIS, AK_NO_AXIS};
    for (int axis = 0; axis < type->rank; axis++) {
        if (axis != width && (type->rank <= 4 || type->dims[axis] > 1)) {
            roles.channel = roles.height;
            roles.height = axis;
        }
    }
    return roles;
}

ak_strided ak_strided_new(ak_schedule *schedule, const anekit_type *type, ak_roles roles) {
    ak_strided tensor = {.type = *type, .column = ak_column_for(type, roles.width)};
    ak_store store = {.dtype = type->dtype,
                      .width = ak_extent(type, roles.width),
                      .channels = ak_extent(type, roles.channel),
                      .height = ak_extent(type, roles.height)};
    store.rows = store.channels * store.height;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        if (axis == roles.height) {
            tensor.steps[axis] = 1;
        } else if (axis == roles.channel) {
            tensor.steps[axis] = store.height;
        } else if (axis != roles.width) {
            tensor.steps[axis] = store.rows;
            store.rows *= type->dims[axis];
        }
    }
    tensor.store = ak_schedule_add_store(schedule, store);
    return tensor;
}

ak_strided ak_strided_constant(const anekit_type *type, const void *data) {
    ak_strided tensor = {.type = *type, .data = data, .column = AK_NO_AXIS};
    ak_dense_strides(type, tensor.steps);
    return tensor;
}

ak_strided ak_strided_number(ak_schedule *schedule, double value, int rank) {
    static const uint16_t zero = 0;
    uint16_t *half = ak_schedule_alloc(schedule, 1, sizeof *half);
    if (half != NULL) {
        *half = ak_fp16_from_double(value);
    }
    anekit_type type = ak_tensor_type(ANEKIT_FP16, 0, NULL);
    return ak_strided_lift(ak_strided_constant(&type, half != NULL ? half : &zero), rank);
}

ak_strided ak_strided_lift(ak_strided tensor, int rank) {
    int added = rank - tensor.type.rank;
    if (added <= 0) {
        return tensor;
    }
    for (int axis = rank - 1; axis >= 0; axis--) {
        tensor.type.dims[axis] = axis < added ? 1 : tensor.type.dims[axis - added];
        tensor.steps[axis] = axis < added ? 0 : tensor.steps[axis - added];
    }
    tensor.type.rank = rank;
    tensor.column += tensor.column == AK_NO_AXIS ? 0 : added;
    return tensor;
}

ak_strided ak_strided_permute(ak_strided tensor, const int *perm) {
    ak_strided result = tensor;
    for (int axis = 0; axis < tensor.type.rank; axis++) {
        result.type.dims[axis] = tensor.type.dims[perm[axis]];
        result.steps[axis] = tensor.steps[perm[axis]];
        result.column = perm[axis] == tensor.column ? axis : result.column;
    }
    return result;
}

ak_strided ak_strided_swap(ak_strided tensor, int axis, int other) {
    int perm[ANEKIT_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};
    perm[axis] = other;
    perm[other] = axis;
    return ak_strided_permute(tensor, perm);
}

/* The axis of `to` that a reshape makes of an axis of `from`, if it leaves that axis whole. */
static int kept_axis(const anekit_type *from, int axis, const anekit_type *to) {
    int64_t wanted = 1;
    for (int before = 0; before < axis; before++) {
        wanted *= from->dims[before];
    }
    int64_t outer = 1;
    for (int other = 0; other < to->rank; other++) {
        if (outer == wanted && to->dims[other] == from->dims[axis]) {
            return other;
        }
        outer *= to->dims[other];
    }
    return AK_NO_AXIS;
}

bool ak_strided_view_as(const ak_strided *tensor, const anekit_type *type, ak_strided *out_tensor) {
    ak_strided result = *tensor;
    result.type = ak_tensor_type(tensor->type.dtype, type->rank, type->dims);
    memset(result.steps, 0, sizeof result.steps);
    if (tensor->column != AK_NO_AXIS) {
        result.column = kept_axis(&tensor->type, tensor->column, type);
        if (result.column == AK_NO_AXIS) {
            return false;
        }
    }
    /* From the last axis back, deals out a run of `left` indices that are `step` apart. */
    int source = tensor->type.rank;
    int64_t left = 1;
    int64_t step = 0;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        int64_t size = axis == result.column ? 1 : type->dims[axis];
        while (left % size != 0 && source > 0) {
            source--;
            if (source == tensor->column || tensor->type.dims[source] == 1) {
                continue;
            }
            if (left > 1 && tensor->steps[source] != step * left) {
                return false;
            }
            step = left > 1 ? step : tensor->steps[source];
            left *= tensor->type.dims[source];
        }
        result.steps[axis] = size > 1 ? step : 0;
        step *= size;
        left /= size;
    }
    *out_tensor = result;
    return true;
}

/* Lays a constant out in the constants section. Axes that only repeat it are stored once. */
static ak_strided store_constant(ak_schedule *schedule, const ak_strided *constant, int axis) {
    anekit_type type = constant->type;
    for (int other = 0; other < type.rank; other++) {
        type.dims[other] = other != axis && constant->steps[other] == 0 ? 1 : type.dims[other];
    }
    ak_strided result = ak_strided_new(schedule, &type, ak_natural_roles(&type, axis));
    size_t size = ak_dtype_size(type.dtype);
    int64_t count = anekit_type_count(&type);
    uint8_t *rows = ak_schedule_alloc(schedule, count, size);
    for (int64_t index = 0; rows != NULL && index < count; index++) {
        int64_t from = constant->first_row;
        int64_t to = 0;
        int64_t rest = index;
        for (int other = type.rank - 1; other >= 0; other--) {
            int64_t position = rest % type.dims[other];
            rest /= type.dims[other];
            from += position * constant->steps[other];
            to += position * (other == axis ? 1 : result.steps[other] * result.store->width);
        }
        memcpy(rows + (size_t)to * size, (const uint8_t *)constant->data + (size_t)from * size,
               size);
    }
    result.store->home = AK_HOME_CONSTANTS;
    result.store->data = rows;
    result.type = constant->type;
    for (int other = 0; other < type.rank; other++) {
        result.steps[other] = type.dims[other] == 1 ? 0 : result.steps[other];
    }
    return result;
}

void ak_strided_copy(ak_schedule *schedule, const ak_strided *target, ak_strided source) {
    const anekit_type *type = &target->type;
    if (source.store == NULL) {
        source = store_constant(schedule, &source, target->column);
    }
    ak_roles roles = {source.column, target->column,
                      ak_last_long_axis(type, source.column, target->column)};
    if (source.column == target->column) {
        roles = ak_natural_roles(type, source.column);
    }
    ak_schedule_over(schedule, ak_job_of(AK_HWX_TASK_NE), roles,
                     (const ak_strided *[]){&source, NULL, target, NULL});
}

ak_strided ak_strided_along(ak_schedule *schedule, ak_strided tensor, int axis) {
    int column = ak_column_for(&tensor.type, axis);
    if (tensor.store == NULL) {
        return store_constant(schedule, &tensor, column);
    }
    if (tensor.column == column) {
        return tensor;
    }
    ak_roles roles = {column, tensor.column,
                      ak_last_long_axis(&tensor.type, column, tensor.column)};
    if (tensor.column == AK_NO_AXIS) {
        roles = ak_natural_roles(&tensor.type, column);
    }
    ak_strided result = ak_strided_new(schedule, &tensor.type, roles);
    ak_strided_copy(schedule, &result, tensor);
    return result;
}

/* The best axis for the rows to run along, of those that a reshape leaves whole. */
static int column_through(const ak_strided *tensor, const anekit_type *type) {
    int best = AK_NO_AXIS;
    for (int axis = 0; axis < tensor->type.rank; axis++) {
        if (kept_axis(&tensor->type, axis, type) == AK_NO_AXIS) {
            continue;
        }
        if (axis == tensor->column) {
            return axis;
        }
        best = tensor->type.dims[axis] > ak_extent(&tensor->type, best) ? axis : best;
    }
    return best;
}

ak_strided ak_strided_reshape(ak_schedule *schedule, ak_strided tensor, const anekit_type *type) {
    ak_strided result = tensor;
    if (!ak_strided_view_as(&tensor, type, &result)) {
        ak_roles roles = ak_natural_roles(&tensor.type, column_through(&tensor, type));
        ak_strided in_order = ak_strided_new(schedule, &tensor.type, roles);
        ak_strided_copy(schedule, &in_order, tensor);
        ak_strided_view_as(&in_order, type, &result);
    }
    return result;
}

ak_strided ak_strided_slice(ak_schedule *schedule, ak_strided tensor, int axis, int64_t begin,
                            int64_t step, int64_t count) {
    int64_t first_byte = begin * (int64_t)ak_dtype_size(tensor.type.dtype);
    if (axis == tensor.column && ((step != 1 && count > 1) || first_byte % AK_HWX_ALIGNMENT != 0)) {
        tensor =
            ak_strided_along(schedule, tensor, ak_last_long_axis(&tensor.type, axis, AK_NO_AXIS));
    }
    tensor.type.dims[axis] = count;
    if (axis == tensor.column) {
        tensor.first_column += begin;
        tensor.column = ak_column_for(&tensor.type, axis);
    } else {
        tensor.first_row += begin * tensor.steps[axis];
        tensor.steps[axis] *= step;
    }
    return tensor;
}
