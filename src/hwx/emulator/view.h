/* A tensor as a task sees it: in a slot, in L2, or on its way from one task to the next. */
#ifndef AK_HWX_EMULATOR_VIEW_H
#define AK_HWX_EMULATOR_VIEW_H

#include "anekit/type.h"
#include "hwx/fields.h"

/* Spaces of memory: the slots, and then these. */
enum {
    AK_HWX_L2_SPACE = AK_HWX_SLOTS,
    AK_HWX_STREAM_SPACE,
    AK_HWX_SPACES
};

enum {
    AK_HWX_G,
    AK_HWX_C,
    AK_HWX_H,
    AK_HWX_W,
    AK_HWX_AXES
};

/* Stored element (g, c, y, x) is at base + g * strides[G] + c / interleave * strides[C] +
 * y * strides[H] + (x * interleave + c % interleave) * its size. */
typedef struct ak_hwx_view {
    int space;
    anekit_dtype dtype;
    int64_t base;
    int64_t dims[AK_HWX_AXES]; /* as stored; all zero for an operand that is not used */
    int64_t strides[AK_HWX_W];
    int64_t interleave;
    bool is_transposed; /* the task sees C and W swapped */
} ak_hwx_view;

static inline int64_t ak_hwx_view_count(const ak_hwx_view *view) {
    return view->dims[AK_HWX_G] * view->dims[AK_HWX_C] * view->dims[AK_HWX_H] *
           view->dims[AK_HWX_W];
}

static inline int64_t ak_hwx_element_size(const ak_hwx_view *view) {
    return anekit_dtype_bits(view->dtype) / 8;
}

/* The size of an axis as the task sees it. */
static inline int64_t ak_hwx_view_dim(const ak_hwx_view *view, int axis) {
    bool is_swapped = view->is_transposed && (axis == AK_HWX_C || axis == AK_HWX_W);
    return view->dims[is_swapped ? AK_HWX_C + AK_HWX_W - axis : axis];
}

/* The bytes from the base to the end of the last element. */
int64_t ak_hwx_view_span(const ak_hwx_view *view);

/* A row of a view, and the place of its first element in the task's dense array. */
typedef struct ak_hwx_row {
    int64_t offset;
    int64_t index;
} ak_hwx_row;

static inline int64_t ak_hwx_row_count(const ak_hwx_view *view) {
    return view->dims[AK_HWX_G] * view->dims[AK_HWX_C] * view->dims[AK_HWX_H];
}

ak_hwx_row ak_hwx_view_row(const ak_hwx_view *view, int64_t number);

/* A dense array holds [G][C][H][W] as the task sees them, each element as fp16 bits or a byte. */
void ak_hwx_gather(const ak_hwx_view *view, const uint8_t *space, uint16_t *dense);
void ak_hwx_scatter(const ak_hwx_view *view, const uint16_t *dense, uint8_t *space);

typedef struct ak_hwx_label {
    char text[128];
} ak_hwx_label;

/* Such as "slot 6", and "fp16 1x64x8x8 in slot 6 at 0x0". */
ak_hwx_label ak_hwx_space_label(int space);
ak_hwx_label ak_hwx_view_label(const ak_hwx_view *view);

#endif
