#include "ir/shape_values.h"

#include "ir/dims.h"
#include "ir/slice.h"

/* Room for the longest vector that an op reads sizes from: a pair of pads for every axis. */
#define MAX_LENGTH (2 * ANEKIT_MAX_RANK)

typedef struct element {
    bool is_known;
    int64_t value;
} element;

struct ak_shape_value {
    element elements[MAX_LENGTH];
};

static const element unknown = {0};

static element known(int64_t value) {
    return (element){true, value};
}

static element slot_element(const ak_call *call, size_t slot, int64_t index) {
    const anekit_array *array = ak_call_slot(call, slot);
    bool is_exact = ak_dtype_is_integer(array->type.dtype) || array->type.dtype == ANEKIT_BOOL;
    if (!is_exact || index < 0 || index >= anekit_type_count(&array->type)) {
        return unknown;
    }
    if (array->data != NULL) {
        int64_t value = ak_array_get_int(array, index);
        bool has_wrapped = value < 0 && !ak_dtype_is_signed(array->type.dtype);
        return known(has_wrapped ? AK_HUGE_DIM : ak_clamp(value, -AK_HUGE_DIM, AK_HUGE_DIM));
    }
    const struct ak_shape_value *partial = call->node->inputs[slot].value->shape_value;
    return partial == NULL || index >= MAX_LENGTH ? unknown : partial->elements[index];
}

bool ak_call_element(const ak_call *call, const char *param, int64_t index, int64_t *out_element) {
    ak_slots slots = ak_call_slots(call, param);
    element found = slots.count == 0 ? unknown : slot_element(call, slots.first, index);
    if (found.is_known) {
        *out_element = found.value;
    }
    return found.is_known;
}

/* Whether an element is small enough to have escaped the clamp above, and to multiply safely. */
static bool is_modest(element item) {
    return item.is_known && item.value >= INT32_MIN && item.value <= INT32_MAX;
}

static element joined_element(const ak_call *call, int64_t index) {
    ak_slots values = ak_call_slots(call, "values");
    if (call->node->op->id == AK_OP_concat && ak_call_bool(call, "interleave")) {
        return unknown;
    }
    for (size_t slot = values.first; slot < values.first + values.count; slot++) {
        int64_t length = anekit_type_count(&ak_call_slot(call, slot)->type);
        if (length < 0 || index < length) {
            return slot_element(call, slot, index);
        }
        index -= length;
    }
    return unknown;
}

static element gathered_element(const ak_call *call, int64_t index) {
    int64_t position = 0;
    if (ak_call_slot(call, 0)->type.rank != 1 ||
        !ak_call_element(call, "indices", index, &position)) {
        return unknown;
    }
    return slot_element(call, 0, position);
}

static element sliced_element(const ak_call *call, int64_t index) {
    ak_slice slice;
    if (ak_slice_resolve(call, &slice) != ANEKIT_OK || slice.rank != 1 || !slice.is_resolved) {
        return unknown;
    }
    return slot_element(call, 0, slice.begin[0] + index * slice.step[0]);
}

static element broadcast_element(const ak_call *call, size_t slot, int64_t index) {
    bool is_repeated = anekit_type_count(&ak_call_slot(call, slot)->type) == 1;
    return slot_element(call, slot, is_repeated ? 0 : index);
}

static element selected_element(const ak_call *call, int64_t index) {
    element condition = broadcast_element(call, 0, index);
    if (!condition.is_known) {
        return unknown;
    }
    return broadcast_element(call, condition.value != 0 ? 1 : 2, index);
}

static element computed_element(const ak_call *call, int64_t index) {
    element left = broadcast_element(call, 0, index);
    element right = broadcast_element(call, 1, index);
    if (!is_modest(left) || !is_modest(right)) {
        return unknown;
    }
    int64_t x = left.value;
    int64_t y = right.value;
    bool divides_sizes = x >= 0 && y > 0; /* rounding is left to the kernels */
    switch (call->node->op->id) {
    case AK_OP_add:
        return known(x + y);
    case AK_OP_sub:
        return known(x - y);
    case AK_OP_mul:
        return known(x * y);
    case AK_OP_floor_div:
        return divides_sizes ? known(x / y) : unknown;
    case AK_OP_mod:
        return divides_sizes ? known(x % y) : unknown;
    case AK_OP_maximum:
        return known(ak_max(x, y));
    case AK_OP_minimum:
        return known(ak_min(x, y));
    case AK_OP_equal:
        return known(x == y);
    case AK_OP_greater_equal:
        return known(x >= y);
    default:
        return unknown;
    }
}

static element result_element(const ak_call *call, int64_t index) {
    switch (call->node->op->id) {
    case AK_OP_shape: {
        int64_t dim = ak_call_slot(call, 0)->type.dims[index];
        return ak_dim_is_known(dim) ? known(dim) : unknown;
    }
    case AK_OP_cast:
    case AK_OP_expand_dims:
    case AK_OP_identity:
    case AK_OP_reshape:
    case AK_OP_squeeze:
        return slot_element(call, 0, index);
    case AK_OP_concat:
    case AK_OP_stack:
        return joined_element(call, index);
    case AK_OP_gather:
        return gathered_element(call, index);
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        return sliced_element(call, index);
    case AK_OP_select:
        return selected_element(call, index);
    default:
        return call->node->op->category == AK_CATEGORY_BINARY ? computed_element(call, index)
                                                              : unknown;
    }
}

static bool is_followed(const anekit_type *type) {
    int64_t length = anekit_type_count(type);
    return type->kind == ANEKIT_TENSOR && type->rank <= 1 && length > 0 && length <= MAX_LENGTH &&
           (ak_dtype_is_integer(type->dtype) || type->dtype == ANEKIT_BOOL);
}

anekit_status ak_propagate_shape_values(ak_arena *arena, ak_node *node) {
    if (node->result_count != 1 || !is_followed(&node->results[0]->array.type)) {
        return ANEKIT_OK;
    }
    const ak_call call = {.node = node};
    const anekit_type *type = &node->results[0]->array.type;
    struct ak_shape_value partial = {0};
    bool any_known = false;
    for (int64_t i = 0; i < anekit_type_count(type); i++) {
        element item = result_element(&call, i);
        /* What becomes of a value that its type cannot hold is for the kernel to say. */
        if (is_modest(item) && item.value >= ak_dtype_min(type->dtype) &&
            item.value <= ak_dtype_max(type->dtype)) {
            partial.elements[i] = item;
            any_known = true;
        }
    }
    if (!any_known) {
        return ANEKIT_OK;
    }
    node->results[0]->shape_value = ak_arena_copy(arena, &partial, sizeof partial);
    return node->results[0]->shape_value == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}
