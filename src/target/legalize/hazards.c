/* Rank-4 ops in forms that the ANE is reported to refuse or get wrong, put in forms that it does
 * not.
 */
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/axes.h"
#include "ir/slice.h"
#include "target/legalize/layout.h"
#include "target/legalize/pass.h"
#include "target/rules.h"

enum {
    HEIGHT = 2,
    WIDTH = 3,
};

static bool breaks(const ak_pass *pass, const ak_node *node, ak_rule_id rule) {
    return ak_node_breaks(node, pass->chip, rule) != AK_CLEAR;
}

static void swap_height_and_width(int64_t *values) {
    int64_t height = values[HEIGHT];
    values[HEIGHT] = values[WIDTH];
    values[WIDTH] = height;
}

/* Slices the width while it is the height (rule N3). Slices of one tensor share its transpose. */
static ak_value *slice_exactly(ak_pass *pass, const ak_value *source, ak_slice slice) {
    anekit_builder *builder = pass->builder;
    ak_value **turned = &pass->notes[source->id];
    if (*turned == NULL) {
        *turned =
            ak_emit_swap_axes(builder, ak_rewrite_value(pass->rewriter, source), HEIGHT, WIDTH);
    }
    ak_slice columns = slice;
    columns.begin[HEIGHT] = 0;
    columns.step[HEIGHT] = 1;
    columns.count[HEIGHT] = source->array.type.dims[HEIGHT];
    swap_height_and_width(columns.begin);
    swap_height_and_width(columns.step);
    swap_height_and_width(columns.count);
    ak_value *x = ak_emit_strided(builder, *turned, columns.begin, columns.step, columns.count);
    x = ak_emit_swap_axes(builder, x, HEIGHT, WIDTH);
    return ak_emit_strided(builder, x, (const int64_t[]){0, 0, slice.begin[HEIGHT], 0},
                           (const int64_t[]){1, 1, slice.step[HEIGHT], 1}, slice.count);
}

/* Reports differ on which offsets are safe, so on such a chip none but 0 is trusted. */
static ak_value *mend_slice(ak_pass *pass, const ak_node *node) {
    ak_slice slice;
    if (!(pass->chip->has_lossy_slices || breaks(pass, node, AK_RULE_N3)) ||
        ak_slice_resolve(&(ak_call){node}, &slice) != ANEKIT_OK || !slice.is_resolved ||
        slice.begin[WIDTH] == 0 || !ak_value_is_real(node->results[0])) {
        return NULL;
    }
    for (int axis = 0; axis < 4; axis++) {
        if (slice.step[axis] < 0) {
            return NULL;
        }
    }
    return slice_exactly(pass, ak_node_input(node, "x"), slice);
}

static ak_value *mend_reverse(ak_pass *pass, const ak_node *node) {
    anekit_builder *builder = pass->builder;
    unsigned axes = 0;
    if (!breaks(pass, node, AK_RULE_N3) ||
        ak_axes_resolve(&(ak_call){node}, "axes", 4, &axes) != ANEKIT_OK) {
        return NULL;
    }
    ak_value *x = ak_emit_reverse(builder, ak_pass_input(pass, node, "x"), axes & ~(1U << WIDTH));
    x = ak_emit_reverse(builder, ak_emit_swap_axes(builder, x, HEIGHT, WIDTH), 1U << HEIGHT);
    return ak_emit_swap_axes(builder, x, HEIGHT, WIDTH);
}

/* Rule O12. */
static ak_value *mend_same_operand(ak_pass *pass, const ak_node *node) {
    if (!breaks(pass, node, AK_RULE_O12)) {
        return NULL;
    }
    ak_args args = ak_rewrite_args(pass->rewriter, node);
    ak_args_set(&args, "y",
                ak_emit_with_number(pass->builder, AK_OP_mul, ak_args_get(&args, "y"), -1));
    ak_value *negated = ak_emit_args(pass->builder, AK_OP_matmul, &args);
    return ak_emit_with_number(pass->builder, AK_OP_mul, negated, -1);
}

/* Rule O18: `pow` stands in for a `sqrt` that is divided by or broadcast. */
static ak_value *root_as_power(ak_pass *pass, const ak_node *node, const ak_input *input) {
    (void)node;
    const ak_node *root = ak_made_by(input->value, AK_OP_sqrt);
    if (root == NULL) {
        return ak_rewrite_value(pass->rewriter, input->value);
    }
    return ak_emit_with_number(pass->builder, AK_OP_pow, ak_pass_input(pass, root, "x"), 0.5);
}

static const ak_value *sliced_box(const ak_value *value, ak_slice *out_slice) {
    const ak_node *node = ak_made_by(value, AK_OP_slice_by_size);
    bool is_box = node != NULL && ak_slice_resolve(&(ak_call){node}, out_slice) == ANEKIT_OK &&
                  out_slice->is_resolved;
    return is_box ? node->inputs[0].value : NULL;
}

/* Rule O11: of two slices that begin alike, the shorter is cut from the longer. */
static void separate_twins(anekit_builder *builder, ak_value **parts, size_t count, int axis) {
    for (size_t i = 0; i < count; i++) {
        for (size_t other = 0; other < count; other++) {
            ak_slice slice;
            ak_slice longer;
            const ak_value *whole = sliced_box(parts[i], &slice);
            if (whole != NULL && parts[other] != parts[i] &&
                sliced_box(parts[other], &longer) == whole &&
                memcmp(slice.begin, longer.begin, 4 * sizeof(int64_t)) == 0 &&
                slice.count[axis] <= longer.count[axis]) {
                parts[i] = ak_emit_slice(builder, parts[other], axis, 0, slice.count[axis]);
            }
        }
    }
}

/* Rule S9: many branches are joined a few at a time. */
static ak_value *mend_concat(ak_pass *pass, const ak_node *node) {
    const ak_call call = {node};
    int axis = 0;
    if (!(breaks(pass, node, AK_RULE_S9) || breaks(pass, node, AK_RULE_O11)) ||
        ak_call_bool(&call, "interleave") ||
        ak_axis_resolve(&call, "axis", 4, &axis) != ANEKIT_OK) {
        return NULL;
    }
    size_t count = ak_call_slots(&call, "values").count;
    ak_value **parts = ak_alloc(count, sizeof(ak_value *));
    if (parts == NULL) {
        ak_builder_note(pass->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    for (size_t i = 0; i < count; i++) {
        parts[i] = ak_rewrite_value(pass->rewriter, node->inputs[i].value);
    }
    while (count > 1) {
        size_t joined = 0;
        for (size_t first = 0; first < count; first += AK_ANE_SAFE_JOIN) {
            size_t size = (size_t)ak_min(AK_ANE_SAFE_JOIN, (int64_t)(count - first));
            separate_twins(pass->builder, parts + first, size, axis);
            parts[joined++] = ak_emit_concat(pass->builder, parts + first, size, axis);
        }
        count = joined;
    }
    ak_value *result = parts[0];
    ak_free(parts);
    return result;
}

ak_value *ak_avoid_hazard(ak_pass *pass, const ak_node *node) {
    if (!ak_node_is_lowered(node) || breaks(pass, node, AK_RULE_S2)) {
        return NULL;
    }
    switch (node->op->id) {
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        return mend_slice(pass, node);
    case AK_OP_reverse:
        return mend_reverse(pass, node);
    case AK_OP_matmul:
        return mend_same_operand(pass, node);
    case AK_OP_concat:
        return mend_concat(pass, node);
    default:
        return breaks(pass, node, AK_RULE_O18) ? ak_pass_replace_operands(pass, node, root_as_power)
                                               : NULL;
    }
}
