#include "target/legalize/layout.h"

#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "ir/dims.h"

/* Older moves of a value are forgotten, so that looking for one takes constant time. */
#define MOVES_REMEMBERED 16

typedef struct ak_move {
    ak_op_id op;
    anekit_type argument; /* its dims are the new shape, or the permutation */
    ak_value *result;
    struct ak_move *next;
} ak_move;

/* The runs of a layout, cut so that each lies within one axis. */
typedef struct axis_runs {
    ak_run runs[AK_MAX_RUNS + ANEKIT_MAX_RANK];
    int first[ANEKIT_MAX_RANK + 1];
} axis_runs;

void ak_mover_free(ak_mover *mover) {
    ak_free(mover->moves);
    ak_arena_free(&mover->arena);
}

anekit_type ak_as_rank_4(const anekit_type *type) {
    return ak_type_with_rank(type, 4);
}

int64_t ak_axis_limit(const ak_chip *chip, int axis) {
    return axis < 2 ? chip->max_channels : chip->max_extent;
}

bool ak_fits_chip(const ak_chip *chip, const anekit_type *type) {
    bool fits = type->rank == 4;
    for (int axis = 0; fits && axis < 4; axis++) {
        fits = type->dims[axis] <= ak_axis_limit(chip, axis);
    }
    return fits;
}

int64_t ak_folded_width(const ak_chip *chip, int64_t count) {
    for (int64_t height = ak_ceil_div(count, chip->max_extent);
         height <= chip->max_extent && height * height <= count; height++) {
        if (count % height == 0) {
            return count / height;
        }
    }
    return count;
}

bool ak_layout_append(ak_layout *layout, ak_run run) {
    if (run.size == 1) {
        return true;
    }
    if (layout->count > 0 && layout->runs[layout->count - 1].stride == run.size * run.stride) {
        run.size *= layout->runs[--layout->count].size;
    }
    if (layout->count == AK_MAX_RUNS) {
        return false;
    }
    layout->runs[layout->count++] = run;
    return true;
}

ak_layout ak_layout_of(ak_value *base) {
    ak_layout layout = {.base = base};
    ak_layout_append(&layout, (ak_run){anekit_type_count(ak_type_of(base)), 1});
    return layout;
}

static bool cut_at_axes(const ak_layout *layout, const anekit_type *type, axis_runs *out) {
    int count = 0;
    int next = 0;
    ak_run rest = {.size = 1};
    for (int axis = 0; axis < type->rank; axis++) {
        out->first[axis] = count;
        for (int64_t needed = type->dims[axis]; needed > 1;) {
            if (rest.size == 1 && next < layout->count) {
                rest = layout->runs[next++];
            }
            int64_t taken = ak_min(needed, rest.size);
            if (taken == 1 || ak_max(needed, rest.size) % taken != 0) {
                return false;
            }
            rest.size /= taken;
            needed /= taken;
            out->runs[count++] = (ak_run){taken, rest.stride * rest.size};
        }
    }
    out->first[type->rank] = count;
    return true;
}

bool ak_layout_strides(const ak_layout *layout, const anekit_type *type, int64_t *out_strides) {
    axis_runs cut;
    if (!cut_at_axes(layout, type, &cut)) {
        return false;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        out_strides[axis] = type->dims[axis] > 1 ? cut.runs[cut.first[axis]].stride : 0;
    }
    return true;
}

static bool permute(const ak_layout *layout, const anekit_type *type, const int *perm,
                    ak_layout *out) {
    axis_runs cut;
    *out = (ak_layout){.base = layout->base, .is_fixed = layout->is_fixed};
    bool is_possible = cut_at_axes(layout, type, &cut);
    for (int axis = 0; is_possible && axis < type->rank; axis++) {
        for (int i = cut.first[perm[axis]]; is_possible && i < cut.first[perm[axis] + 1]; i++) {
            is_possible = ak_layout_append(out, cut.runs[i]);
        }
    }
    return is_possible;
}

ak_layout ak_layout_transpose(ak_mover *mover, const ak_layout *layout, const anekit_type *type,
                              const int *perm) {
    ak_layout result;
    if (!permute(layout, type, perm, &result)) {
        anekit_type shape = ak_as_rank_4(type);
        ak_layout dense = ak_layout_of(ak_layout_emit(mover, layout, &shape));
        dense.is_fixed = layout->is_fixed;
        permute(&dense, type, perm, &result);
    }
    return result;
}

static ak_value *emit_move(anekit_builder *builder, ak_value *x, const ak_move *move) {
    if (move->op == AK_OP_reshape) {
        return ak_emit_reshape_to(builder, x, &move->argument);
    }
    int perm[4];
    for (int axis = 0; axis < 4; axis++) {
        perm[axis] = (int)move->argument.dims[axis];
    }
    return ak_emit_transpose(builder, x, perm);
}

static ak_value *move_once(ak_mover *mover, ak_value *x, ak_op_id op, const anekit_type *argument) {
    if (x == NULL || !ak_builder_note(mover->builder, ak_reserve(&mover->moves, &mover->capacity,
                                                                 x->id + 1, sizeof(ak_move *)))) {
        return NULL;
    }
    const ak_move *known = mover->moves[x->id];
    for (int age = 0; known != NULL && age < MOVES_REMEMBERED; age++, known = known->next) {
        if (known->op == op && ak_same_shape(&known->argument, argument)) {
            return known->result;
        }
    }
    ak_move *move = ak_arena_alloc(&mover->arena, 1, sizeof *move);
    if (move == NULL) {
        ak_builder_note(mover->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    *move = (ak_move){.op = op, .argument = *argument, .next = mover->moves[x->id]};
    move->result = emit_move(mover->builder, x, move);
    mover->moves[x->id] = move;
    return move->result;
}

/* A change of rank is a step by itself, which costs nothing at the edge of a segment. */
static ak_value *reshape(ak_mover *mover, const ak_layout *layout, const anekit_type *shape) {
    ak_value *x = layout->base;
    if (ak_same_shape(ak_type_of(x), shape)) {
        return x;
    }
    if (!layout->is_fixed) {
        anekit_type from = ak_as_rank_4(ak_type_of(x));
        anekit_type to = ak_as_rank_4(shape);
        x = move_once(mover, x, AK_OP_reshape, &from);
        x = move_once(mover, x, AK_OP_reshape, &to);
    }
    return move_once(mover, x, AK_OP_reshape, shape);
}

/* The axes of `shape`, the base's, in the order of the layout. False if one spans two runs. */
static bool order_axes(const ak_layout *layout, const anekit_type *shape, int *out_order,
                       int *out_count) {
    int64_t strides[ANEKIT_MAX_RANK];
    ak_dense_strides(shape, strides);
    int64_t covered = 1;
    *out_count = 0;
    for (int i = 0; i < layout->count; i++) {
        const ak_run *run = &layout->runs[i];
        for (int axis = 0; axis < 4; axis++) {
            if (shape->dims[axis] > 1 && strides[axis] >= run->stride &&
                strides[axis] * shape->dims[axis] <= run->stride * run->size &&
                strides[axis] % run->stride == 0 &&
                run->stride * run->size % (strides[axis] * shape->dims[axis]) == 0) {
                out_order[(*out_count)++] = axis;
                covered *= shape->dims[axis];
            }
        }
    }
    return covered == anekit_type_count(shape);
}

/* Places the axes of size 1 where `target` has them, as far as there are some. */
static anekit_type complete_order(const anekit_type *shape, const int *order, int count,
                                  const anekit_type *target) {
    anekit_type perm = {.rank = 4};
    int taken = 0;
    int spare = 0;
    for (int axis = 0; axis < 4; axis++) {
        bool is_spare = count - taken < 4 - axis && (taken == count || target->dims[axis] == 1);
        while (is_spare && shape->dims[spare] != 1) {
            spare++;
        }
        perm.dims[axis] = is_spare ? spare++ : order[taken++];
    }
    return perm;
}

/* The indices of the runs, outermost in the base first. */
static void sort_runs(const ak_layout *layout, int *out_order) {
    for (int i = 0; i < layout->count; i++) {
        int position = 0;
        for (int other = 0; other < layout->count; other++) {
            position += layout->runs[other].stride > layout->runs[i].stride;
        }
        out_order[position] = i;
    }
}

/* The base with an axis for each of at most four runs, and two for a long one if there is room. */
static anekit_type shape_of_runs(const ak_chip *chip, const ak_layout *layout) {
    int order[AK_MAX_RUNS];
    sort_runs(layout, order);
    anekit_type shape = {0};
    for (int i = 0; i < layout->count; i++) {
        int64_t size = layout->runs[order[i]].size;
        int64_t width = ak_folded_width(chip, size);
        if (width < size && shape.rank + layout->count - i < 4) {
            shape.dims[shape.rank++] = size / width;
            size = width;
        }
        shape.dims[shape.rank++] = size;
    }
    return ak_as_rank_4(&shape);
}

/* Brings the first run that is out of place to its place, with one rank-4 transpose. */
static ak_layout advance_one_run(ak_mover *mover, const ak_layout *layout) {
    int order[AK_MAX_RUNS] = {0};
    sort_runs(layout, order);
    int first = 0;
    int64_t outer = 1;
    while (order[first] == first) {
        outer *= layout->runs[first++].size;
    }
    ak_run moved = layout->runs[first];
    int64_t inside = anekit_type_count(ak_type_of(layout->base)) / outer;
    int64_t passed = inside / ak_max(moved.size * moved.stride, 1);
    anekit_type shape = {.rank = 4, .dims = {outer, passed, moved.size, moved.stride}};
    anekit_type perm = {.rank = 4, .dims = {0, 2, 1, 3}};
    ak_layout result = {.is_fixed = layout->is_fixed};
    result.base = move_once(mover, reshape(mover, layout, &shape), AK_OP_transpose, &perm);
    for (int i = 0; i < layout->count; i++) {
        ak_run run = layout->runs[i];
        if (i == first) {
            run.stride *= passed;
        } else if (i > first && run.stride > moved.stride) {
            run.stride /= moved.size;
        }
        ak_layout_append(&result, run);
    }
    return result;
}

static anekit_type permuted(const anekit_type *shape, const anekit_type *perm) {
    anekit_type result = *shape;
    for (int axis = 0; axis < 4; axis++) {
        result.dims[axis] = shape->dims[perm->dims[axis]];
    }
    return result;
}

/* Whether one transpose of the base, in the shape of `shape`, gives the layout within the limits.
 */
static bool find_transpose(const ak_chip *chip, const ak_layout *layout, const anekit_type *shape,
                           const anekit_type *target, anekit_type *out_perm) {
    int order[4];
    int count = 0;
    if (!order_axes(layout, shape, order, &count)) {
        return false;
    }
    *out_perm = complete_order(shape, order, count, target);
    anekit_type result = permuted(shape, out_perm);
    return ak_same_shape(&result, target) ||
           (ak_fits_chip(chip, shape) && ak_fits_chip(chip, &result));
}

ak_value *ak_layout_emit(ak_mover *mover, const ak_layout *layout, const anekit_type *type) {
    ak_layout rest = *layout;
    while (rest.count > 4 && rest.base != NULL) {
        rest = advance_one_run(mover, &rest);
    }
    if (rest.count > 1 && rest.base != NULL) {
        anekit_type target = ak_as_rank_4(type);
        anekit_type shape = ak_as_rank_4(ak_type_of(rest.base));
        anekit_type perm = {0};
        if (!find_transpose(mover->chip, &rest, &shape, &target, &perm)) {
            shape = shape_of_runs(mover->chip, &rest);
            find_transpose(mover->chip, &rest, &shape, &target, &perm);
        }
        rest.base = move_once(mover, reshape(mover, &rest, &shape), AK_OP_transpose, &perm);
    }
    return reshape(mover, &rest, type);
}
