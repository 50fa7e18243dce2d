/* What the interpreter holds for a value: a tensor or a list, shared by counting references. */
#ifndef AK_KERNELS_REFERENCE_HELD_H
#define AK_KERNELS_REFERENCE_HELD_H

#include "ir/call.h"

typedef struct ak_list ak_list;

/* A zeroed ak_held holds nothing. */
typedef struct ak_held {
    anekit_array array;
    ak_bytes *owner; /* null for data that is lent */
    ak_list *list;
    bool is_set;
} ak_held;

struct ak_list {
    size_t references;
    bool can_grow;
    size_t length;
    size_t capacity;
    ak_held *items; /* one that was never written is not set */
};

void ak_held_release(ak_held *held);

/* Gives `held` dense memory of its own for a static type, reusing what it has if it can. */
anekit_status ak_held_allocate(ak_held *held, const anekit_type *type);

/* Makes `to` hold the value of `from` in `dtype`. It is shared where it can be, but lent data is
 * copied, since its lender may reuse it. */
anekit_status ak_held_assign(ak_held *to, const ak_held *from, anekit_dtype dtype);

/* Hands a value over, leaving `from` empty. */
void ak_held_move(ak_held *to, ak_held *from);

/* One application of a list op. */
typedef struct ak_list_job {
    const ak_call *call;
    ak_held *source;      /* `ls` */
    bool is_last_use;     /* of `source`, which may then be changed in place */
    const ak_held *value; /* what is written */
    ak_held *result;
    anekit_dtype dtype; /* that the result's elements are held in */
} ak_list_job;

anekit_status ak_run_list_op(const ak_list_job *job);

#endif
