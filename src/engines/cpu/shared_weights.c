#include "engines/cpu/shared_weights.h"

#include <pthread.h>

#include "base/name_map.h"

/* Its bytes are the name in a map, so it has no padding. A live plan retains the owner of its
 * constants, so the addresses cannot come to mean other data. */
typedef struct weights_key {
    const void *owner;
    const void *data;
    const void *kernels;
    int64_t dtype;
    int64_t dims[ANEKIT_MAX_RANK];
    int64_t strides[ANEKIT_MAX_RANK];
} weights_key;

typedef struct packed_entry {
    weights_key key;
    ak_view packed;
    ak_bytes *borrowed; /* null if the memory is this plan's own */
    struct packed_entry *next;
} packed_entry;

typedef struct ak_packed_weights {
    ak_name_map map;
    packed_entry *entries;
    ak_bytes *own_memory;
    struct ak_packed_weights *next;
} packed_weights;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static packed_weights *published;

static void lock(void) {
    (void)pthread_mutex_lock(&mutex);
}

static void unlock(void) {
    (void)pthread_mutex_unlock(&mutex);
}

/* A child must not inherit the lock from a thread that it does not have. */
__attribute__((constructor)) static void watch_forks(void) {
    (void)pthread_atfork(lock, unlock, unlock);
}

static bool make_key(const ak_plan *plan, const ak_view *weights, weights_key *out_key) {
    if (weights->storage->owner == NULL) {
        return false;
    }
    *out_key = (weights_key){weights->storage->owner, ak_view_at(weights, 0), plan->machine.kernels,
                             weights->type.dtype};
    for (int axis = 0; axis < weights->type.rank; axis++) {
        out_key->dims[axis] = weights->type.dims[axis];
        out_key->strides[axis] = weights->type.dims[axis] > 1 ? weights->strides[axis] : 0;
    }
    return true;
}

/* Takes over the reference to `borrowed`. */
static void add_entry(ak_plan *plan, packed_entry entry) {
    if (plan->packed_weights == NULL) {
        plan->packed_weights = ak_plan_alloc(plan, 1, sizeof(packed_weights));
    }
    packed_weights *own = plan->packed_weights;
    packed_entry *added = own != NULL ? ak_plan_alloc(plan, 1, sizeof entry) : NULL;
    if (added == NULL) {
        ak_bytes_release(entry.borrowed);
        return;
    }
    *added = entry;
    added->next = own->entries;
    own->entries = added;
    ak_plan_note(plan,
                 ak_name_map_put(&own->map, (const char *)&added->key, sizeof added->key, added));
}

bool ak_borrow_packed(ak_plan *plan, const ak_view *weights, ak_view *out_packed) {
    packed_entry entry = {0};
    if (!make_key(plan, weights, &entry.key)) {
        return false;
    }
    anekit_array array = {0};
    lock();
    for (const packed_weights *other = published; other && !entry.borrowed; other = other->next) {
        const packed_entry *found =
            ak_name_map_get(&other->map, (const char *)&entry.key, sizeof entry.key);
        if (found != NULL) {
            entry.borrowed = ak_bytes_retain(found->borrowed ? found->borrowed : other->own_memory);
            array = (anekit_array){found->packed.type, ak_view_at(&found->packed, 0)};
        }
    }
    unlock();
    if (entry.borrowed == NULL) {
        return false;
    }
    entry.packed = ak_plan_constant(plan, &array);
    *out_packed = entry.packed;
    add_entry(plan, entry);
    return true;
}

void ak_offer_packed(ak_plan *plan, const ak_view *weights, const ak_view *packed) {
    packed_entry entry = {.packed = *packed};
    if (make_key(plan, weights, &entry.key)) {
        add_entry(plan, entry);
    }
}

void ak_publish_packed(ak_plan *plan) {
    packed_weights *own = plan->packed_weights;
    if (own != NULL) {
        own->own_memory = plan->prepared_memory;
        lock();
        own->next = published;
        published = own;
        unlock();
    }
}

void ak_withdraw_packed(ak_plan *plan) {
    packed_weights *own = plan->packed_weights;
    if (own == NULL) {
        return;
    }
    lock();
    for (packed_weights **link = &published; *link != NULL; link = &(*link)->next) {
        if (*link == own) {
            *link = own->next;
            break;
        }
    }
    unlock();
    for (const packed_entry *entry = own->entries; entry != NULL; entry = entry->next) {
        ak_bytes_release(entry->borrowed);
    }
    ak_name_map_free(&own->map);
}
