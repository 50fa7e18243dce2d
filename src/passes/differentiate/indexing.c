/* Gradients of slices, padding and gathers. */
#include <string.h>

#include "base/checked.h"
#include "ir/slice.h"
#include "passes/differentiate/rule.h"
#include "passes/differentiate/taps.h"

static bool resolve_slice(const ak_backward *self, ak_slice *out_slice) {
    if (!ak_builder_note(self->builder, ak_slice_resolve(self->call, out_slice))) {
        return false;
    }
    if (!out_slice->is_resolved) {
        ak_refuse(self, "bounds that are computed in the run");
    }
    return out_slice->is_resolved;
}

ak_value *ak_gradient_of_slice(const ak_backward *self) {
    ak_slice slice;
    if (!resolve_slice(self, &slice) || anekit_type_count(ak_type_of(self->y)) == 0) {
        return NULL;
    }
    ak_value *gradient = ak_emit_reshape(self->builder, self->dy, slice.rank, slice.count);
    gradient = ak_emit_reverse(self->builder, gradient, ak_slice_turn_forward(&slice));
    for (int axis = 0; axis < slice.rank; axis++) {
        ak_taps tap = {axis, ak_type_of(self->x)->dims[axis], slice.begin[axis], slice.step[axis],
                       1};
        gradient = ak_emit_tap_sum(self->builder, gradient, &tap, true);
    }
    return gradient;
}

ak_value *ak_gradient_of_slice_update(const ak_backward *self) {
    ak_value *update = ak_operand_of(self, "update");
    ak_args args = ak_args_of(self->node);
    ak_args_set(&args, "x", self->dy);
    ak_args_set(&args, "update", NULL);
    ak_give(self, update, ak_emit_args(self->builder, AK_OP_slice_by_index, &args));
    ak_args_set(&args, "update", ak_emit_zeros(self->builder, ak_type_of(update)));
    return ak_emit_args(self->builder, AK_OP_slice_update, &args);
}

ak_value *ak_gradient_of_crop(const ak_backward *self) {
    const char *const params[] = {"crop_height", "crop_width"};
    ak_value *gradient = self->dy;
    for (int i = 0; i < 2; i++) {
        const anekit_array *cut = ak_call_operand(self->call, params[i]);
        gradient = ak_emit_pad(self->builder, gradient, ak_type_of(self->x)->rank - 2 + i,
                               ak_array_get_int(cut, 0), ak_array_get_int(cut, 1), 0);
    }
    return gradient;
}

static bool reflects(const ak_backward *self) {
    return strcmp(ak_call_string(self->call, "mode"), "reflect") == 0;
}

/* The gradient of a margin, moved to the elements that it copies. */
static ak_value *margin_gradient(const ak_backward *self, ak_value *margin, int axis,
                                 bool is_after) {
    ak_taps tap = {axis, ak_type_of(self->x)->dims[axis], .step = 1, .count = 1};
    if (reflects(self)) {
        tap.first = is_after ? tap.size - 1 - ak_type_of(margin)->dims[axis] : 1;
        margin = ak_emit_reverse(self->builder, margin, 1U << axis);
    } else {
        tap.first = is_after ? tap.size - 1 : 0;
        margin = ak_emit_reduce(self->builder, AK_OP_reduce_sum, margin, 1U << axis);
    }
    return ak_emit_tap_sum(self->builder, margin, &tap, true);
}

ak_value *ak_gradient_of_pad(const ak_backward *self) {
    ak_padding padding;
    if (!ak_builder_note(self->builder, ak_pad_resolve(self->call, &padding))) {
        return NULL;
    }
    const anekit_type *type = ak_type_of(self->x);
    if (strcmp(ak_call_string(self->call, "mode"), "constant") == 0) {
        return ak_emit_box(self->builder, self->dy, padding.before, type->dims);
    }
    ak_value *gradient = self->dy;
    for (int axis = 0; axis < type->rank; axis++) {
        ak_value *padded = gradient;
        const int64_t sizes[] = {padding.before[axis], padding.after[axis]};
        if (reflects(self) && ak_max(sizes[0], sizes[1]) >= ak_max(type->dims[axis], 1)) {
            return ak_refuse(self, "a reflection that is as long as its axis, or longer");
        }
        gradient = ak_emit_slice(self->builder, padded, axis, sizes[0], type->dims[axis]);
        for (int side = 0; side < 2; side++) {
            if (sizes[side] > 0) {
                int64_t begin = side * (sizes[0] + type->dims[axis]);
                ak_value *margin = ak_emit_slice(self->builder, padded, axis, begin, sizes[side]);
                gradient = ak_add(self, gradient, margin_gradient(self, margin, axis, side == 1));
            }
        }
    }
    return gradient;
}

static ak_value *scatter(const ak_backward *self, ak_op_id op, ak_value *indices,
                         ak_value *updates) {
    ak_args args = {0};
    ak_args_set(&args, "data", ak_emit_zeros(self->builder, ak_type_of(self->x)));
    ak_args_set(&args, "indices", indices);
    ak_args_set(&args, "updates", updates);
    ak_args_set(&args, "axis", ak_operand_of(self, "axis"));
    ak_args_set(&args, "mode", anekit_builder_string(self->builder, "add"));
    return ak_emit_args(self->builder, op, &args);
}

ak_value *ak_gradient_of_gather(const ak_backward *self) {
    ak_value *indices = ak_operand_of(self, "indices");
    anekit_type rows = *ak_type_of(self->x);
    int axis = 0;
    ak_builder_note(self->builder, ak_axis_resolve(self->call, "axis", rows.rank, &axis));
    rows.dims[axis] = anekit_type_count(ak_type_of(indices));
    if (ak_call_int(self->call, "batch_dims") != 0) {
        return ak_refuse(self, "'batch_dims' above 0");
    }
    return scatter(self, AK_OP_scatter,
                   ak_emit_reshape(self->builder, indices, AK_DIMS(rows.dims[axis])),
                   ak_emit_reshape_to(self->builder, self->dy, &rows));
}

ak_value *ak_gradient_of_gather_elements(const ak_backward *self) {
    bool is_nd = self->node->op->id == AK_OP_gather_nd;
    if (is_nd && ak_call_int(self->call, "batch_dims") != 0) {
        return ak_refuse(self, "'batch_dims' above 0");
    }
    return scatter(self, is_nd ? AK_OP_scatter_nd : AK_OP_scatter_along_axis,
                   ak_operand_of(self, "indices"), self->dy);
}
