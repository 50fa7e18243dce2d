/* A tensor as the cpu engine sees it: strides into a storage. Transposes, slices and most reshapes
 * only change the view, and each kernel writes the layout that suits it, so data moves only when a
 * kernel cannot read what it is given. */
#ifndef AK_ENGINES_CPU_VIEW_H
#define AK_ENGINES_CPU_VIEW_H

#include "base/bytes.h"
#include "ir/type.h"
#include "kernels/copy.h"

typedef enum ak_home {
    AK_HOME_ARENA,    /* shares memory with storages that are not alive at the same time */
    AK_HOME_PREPARED, /* computed from constants once, while compiling */
    AK_HOME_CONSTANT, /* the graph's own data */
    AK_HOME_PORT,     /* a caller's buffer, bound at each run */
} ak_home;

typedef struct ak_cpu_storage {
    ak_home home;
    char *data;
    int64_t size;
    bool is_used;
    size_t first_step;
    size_t last_step;
    const ak_bytes *owner;           /* of a constant */
    struct ak_derived_view *derived; /* copies already made of it */
    struct ak_row_ends *row_ends;    /* may be null */
    struct ak_cpu_storage *next;
} ak_cpu_storage;

typedef struct ak_view {
    ak_cpu_storage *storage; /* null for an operand that is absent */
    int64_t offset;          /* in elements, as the strides are */
    anekit_type type;        /* with the dtype that is stored, which may be wider than declared */
    int64_t strides[ANEKIT_MAX_RANK];
} ak_view;

/* Axes from the outermost in memory to the innermost. */
typedef struct ak_order {
    int axes[ANEKIT_MAX_RANK];
} ak_order;

ak_order ak_natural_order(void);
ak_order ak_order_of(const ak_view *view);
ak_order ak_inverse_order(const ak_order *order, int rank);

/* `order`, with the axes whose bits are set moved inside the others and put in ascending order. */
ak_order ak_order_with_inner(const ak_order *order, int rank, unsigned inner_axes);

/* The address of the element `offset` past the view's first. Null for an absent view. */
static inline void *ak_view_at(const ak_view *view, int64_t offset) {
    if (view->storage == NULL) {
        return NULL;
    }
    return view->storage->data + (view->offset + offset) * (int64_t)ak_dtype_size(view->type.dtype);
}

static inline float *ak_view_floats(const ak_view *view, int64_t offset) {
    return view->storage != NULL ? (float *)view->storage->data + (view->offset + offset) : NULL;
}

ak_strided ak_view_strided(const ak_view *view, int64_t offset);

bool ak_view_is_dense(const ak_view *view);
bool ak_view_is_fixed(const ak_view *view); /* known while compiling */
bool ak_view_equal(const ak_view *a, const ak_view *b);

/* Axis i of the result is axis order->axes[i] of `view`. */
ak_view ak_view_permute(const ak_view *view, const ak_order *order);
ak_view ak_view_swap(const ak_view *view, int axis, int other_axis);
ak_view ak_view_slice(const ak_view *view, int axis, int64_t begin, int64_t count);

/* Takes the shape of `shape`, with stride 0 along the repeated axes. */
ak_view ak_view_broadcast(const ak_view *view, const anekit_type *shape);

/* The inverse: each repeated axis gets size 1. */
ak_view ak_view_distinct(const ak_view *view);

/* False if the elements would have to move. */
bool ak_view_reshape(const ak_view *view, int rank, const int64_t *dims, ak_view *out_view);

#endif
