#include "target/legalize/frame.h"

#include "base/checked.h"

/* Neighbouring axes that will share a slot. */
typedef struct group {
    int role;
    int64_t size;
    unsigned axes;
} group;

typedef struct grouping {
    int count;
    group groups[ANEKIT_MAX_RANK];
} grouping;

/* Largest key first; equal keys keep their order. */
static void sort_axes(ak_frame *frame, const int64_t *keys) {
    for (int i = 1; i < frame->rank; i++) {
        int axis = frame->order[i];
        int position = i;
        for (; position > 0 && keys[frame->order[position - 1]] < keys[axis]; position--) {
            frame->order[position] = frame->order[position - 1];
        }
        frame->order[position] = axis;
    }
}

static void follow_memory(ak_frame *frame, const ak_layout *lead, const anekit_type *type) {
    int64_t strides[ANEKIT_MAX_RANK];
    for (int axis = 0; axis < frame->rank; axis++) {
        frame->order[axis] = axis;
    }
    if (!ak_layout_strides(lead, type, strides)) {
        return;
    }
    /* An axis of size 1 stays behind the one before it. */
    for (int axis = 0; axis < frame->rank; axis++) {
        if (strides[axis] == 0) {
            strides[axis] = axis > 0 ? strides[axis - 1] : INT64_MAX;
        }
    }
    sort_axes(frame, strides);
}

/* Lays the axes onto those of the lead's base, so that it needs not even a reshape. */
static bool match_base(ak_frame *frame, const anekit_type *base, const anekit_type *type,
                       const int *roles) {
    int slot = 4;
    int role = AK_NO_ROLE;
    int64_t missing = 1; /* the factor by which the slot is not yet full */
    for (int i = frame->rank; i-- > 0;) {
        int axis = frame->order[i];
        int64_t size = type->dims[axis];
        if (roles[axis] == AK_NO_ROLE) {
            continue;
        }
        if (missing == 1) {
            do {
                slot--;
            } while (slot >= 0 && size > 1 && base->dims[slot] == 1);
            if (slot < 0) {
                return false;
            }
            missing = base->dims[slot];
            role = roles[axis];
        }
        if (roles[axis] != role || missing % size != 0) {
            return false;
        }
        missing /= size;
        frame->slot[axis] = slot;
    }
    return missing == 1;
}

/* Merges the smallest pair of neighbours that have one role. False if there is none. */
static bool merge_smallest(grouping *all) {
    int best = -1;
    group *groups = all->groups;
    for (int i = 0; i + 1 < all->count; i++) {
        if (groups[i].role == groups[i + 1].role &&
            (best < 0 ||
             groups[i].size * groups[i + 1].size < groups[best].size * groups[best + 1].size)) {
            best = i;
        }
    }
    if (best < 0) {
        return false;
    }
    groups[best].size *= groups[best + 1].size;
    groups[best].axes |= groups[best + 1].axes;
    all->count--;
    for (int i = best + 1; i < all->count; i++) {
        groups[i] = groups[i + 1];
    }
    return true;
}

static bool group_axes(const ak_chip *chip, ak_frame *frame, const anekit_type *type,
                       const int *roles) {
    grouping all = {0};
    for (int i = 0; i < frame->rank; i++) {
        int axis = frame->order[i];
        if (roles[axis] != AK_NO_ROLE) {
            all.groups[all.count++] = (group){roles[axis], type->dims[axis], 1U << axis};
        }
    }
    while (all.count > 4) {
        if (!merge_smallest(&all)) {
            return false;
        }
    }
    for (int i = 0; i < all.count; i++) {
        int slot = 4 - all.count + i;
        /* The channel axis can be longer than the height. */
        slot -= slot == 2 && i == 0 && all.groups[i].size > chip->max_extent;
        for (int axis = 0; axis < frame->rank; axis++) {
            frame->slot[axis] = all.groups[i].axes & (1U << axis) ? slot : frame->slot[axis];
        }
    }
    return true;
}

bool ak_frame_choose(const ak_chip *chip, const ak_layout *lead, const anekit_type *type,
                     const int *roles, ak_frame *out_frame) {
    *out_frame = (ak_frame){.rank = type->rank};
    follow_memory(out_frame, lead, type);
    anekit_type base = ak_as_rank_4(ak_type_of(lead->base));
    if ((ak_fits_chip(chip, &base) && match_base(out_frame, &base, type, roles)) ||
        group_axes(chip, out_frame, type, roles)) {
        return true;
    }
    int64_t keys[ANEKIT_MAX_RANK];
    for (int axis = 0; axis < type->rank; axis++) {
        keys[axis] = -roles[axis];
    }
    sort_axes(out_frame, keys);
    return group_axes(chip, out_frame, type, roles);
}

anekit_type ak_frame_shape(const ak_frame *frame, const anekit_type *type) {
    anekit_type shape = {.dtype = type->dtype, .rank = 4, .dims = {1, 1, 1, 1}};
    for (int axis = 0; axis < frame->rank; axis++) {
        shape.dims[frame->slot[axis]] *= type->dims[axis];
    }
    return shape;
}

ak_value *ak_frame_enter(ak_mover *mover, const ak_frame *frame, const ak_layout *layout,
                         const anekit_type *type) {
    ak_layout ordered = ak_layout_transpose(mover, layout, type, frame->order);
    anekit_type shape = ak_frame_shape(frame, type);
    return ak_layout_emit(mover, &ordered, &shape);
}

ak_layout ak_frame_leave(const ak_frame *frame, ak_value *result, const anekit_type *type) {
    int64_t strides[ANEKIT_MAX_RANK] = {0};
    int64_t stride = 1;
    for (int i = frame->rank; i-- > 0;) {
        strides[frame->order[i]] = stride;
        stride *= type->dims[frame->order[i]];
    }
    ak_layout layout = {.base = result};
    for (int axis = 0; axis < frame->rank; axis++) {
        ak_layout_append(&layout, (ak_run){type->dims[axis], strides[axis]});
    }
    return layout;
}
