#include "kernels/loops.h"

int ak_loops_add(ak_loops *loops, const int64_t *strides) {
    for (int axis = 0; axis < loops->rank; axis++) {
        loops->strides[loops->operand_count][axis] = strides[axis];
    }
    return loops->operand_count++;
}

static void swap(int64_t *values, int a, int b) {
    int64_t held = values[a];
    values[a] = values[b];
    values[b] = held;
}

void ak_loops_swap(ak_loops *loops, int axis, int other_axis) {
    swap(loops->dims, axis, other_axis);
    for (int i = 0; i < loops->operand_count; i++) {
        swap(loops->strides[i], axis, other_axis);
    }
}

static bool can_join(const ak_loops *loops, int outer, int inner) {
    for (int i = 0; i < loops->operand_count; i++) {
        if (loops->strides[i][outer] != loops->strides[i][inner] * loops->dims[inner]) {
            return false;
        }
    }
    return true;
}

static void add_leading_axis(ak_loops *loops) {
    loops->dims[loops->rank] = 1;
    for (int i = 0; i < loops->operand_count; i++) {
        loops->strides[i][loops->rank] = 0;
    }
    for (int axis = loops->rank++; axis > 0; axis--) {
        ak_loops_swap(loops, axis, axis - 1);
    }
}

void ak_loops_simplify(ak_loops *loops, int least_rank) {
    const int64_t *order = loops->strides[0];
    for (int sorted = 1; sorted < loops->rank; sorted++) {
        for (int axis = sorted; axis > 0 && order[axis - 1] < order[axis]; axis--) {
            ak_loops_swap(loops, axis, axis - 1);
        }
    }
    int kept = 0;
    for (int axis = 0; axis < loops->rank; axis++) {
        if (loops->dims[axis] == 1) {
            continue;
        }
        if (kept > 0 && can_join(loops, kept - 1, axis)) {
            loops->dims[axis] *= loops->dims[--kept];
        }
        ak_loops_swap(loops, kept++, axis);
    }
    loops->rank = kept;
    while (loops->rank < least_rank) {
        add_leading_axis(loops);
    }
}

int64_t ak_loops_count(const ak_loops *loops, int rank) {
    int64_t count = 1;
    for (int axis = 0; axis < rank; axis++) {
        count *= loops->dims[axis];
    }
    return count;
}

void ak_loops_offsets(const ak_loops *loops, int rank, int64_t index, int64_t *out_offsets) {
    for (int i = 0; i < loops->operand_count; i++) {
        out_offsets[i] = 0;
    }
    for (int axis = rank - 1; axis >= 0 && index > 0; axis--) {
        int64_t position = axis > 0 ? index % loops->dims[axis] : index;
        index = axis > 0 ? index / loops->dims[axis] : 0;
        for (int i = 0; i < loops->operand_count; i++) {
            out_offsets[i] += position * loops->strides[i][axis];
        }
    }
}
