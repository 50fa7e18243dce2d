/* Handles, reference counts and autorelease pools. */
#include "standin/core/object.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* A handle is the tag, a serial number, and the index of a slot. */
#define HANDLE_TAG 0x5AULL
#define TAG_SHIFT 56
#define SLOT_BITS 20
#define SLOT_COUNT (1U << SLOT_BITS)

static struct {
    _Atomic(standin_object *) slots[SLOT_COUNT];
    uint32_t vacant[SLOT_COUNT];
    uint32_t vacant_count;
    uint32_t used_count;
    uint64_t serial;
} table;
static pthread_mutex_t table_mutex = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool was_used;
static bool is_forked;

/* A null entry marks the start of a pool. */
static _Thread_local struct {
    standin_object **entries;
    size_t count;
    size_t capacity;
} pools;

static void note_fork(void) {
    is_forked = was_used;
}

__attribute__((constructor)) static void watch_for_forks(void) {
    pthread_atfork(NULL, NULL, note_fork);
}

static void note_use(void) {
    if (is_forked) {
        standin_violation("the runtime was used after fork() without exec");
    }
    atomic_store_explicit(&was_used, true, memory_order_relaxed);
}

static void enter(standin_object *object) {
    pthread_mutex_lock(&table_mutex);
    if (table.vacant_count == 0 && table.used_count == SLOT_COUNT) {
        standin_violation("%u objects are alive; is a pool never drained?", SLOT_COUNT);
    }
    uint32_t slot =
        table.vacant_count > 0 ? table.vacant[--table.vacant_count] : table.used_count++;
    object->id = HANDLE_TAG << TAG_SHIFT | ++table.serial << SLOT_BITS | slot;
    table.slots[slot] = object;
    pthread_mutex_unlock(&table_mutex);
}

static void leave(const standin_object *object) {
    uint32_t slot = object->id % SLOT_COUNT;
    pthread_mutex_lock(&table_mutex);
    table.slots[slot] = NULL;
    table.vacant[table.vacant_count++] = slot;
    pthread_mutex_unlock(&table_mutex);
}

void standin_enter_class(standin_class *class) {
    class->object.isa = class;
    enter(&class->object);
}

void *standin_new(const standin_class *class, size_t size) {
    note_use();
    standin_object *object = standin_alloc(1, size);
    object->isa = class;
    object->references = 1;
    enter(object);
    STANDIN_ADD(objects, 1);
    return object;
}

void *standin_retain(void *object) {
    if (object != NULL && !standin_is_class(object)) {
        atomic_fetch_add_explicit(&((standin_object *)object)->references, 1, memory_order_relaxed);
    }
    return object;
}

void standin_release(void *object) {
    standin_object *self = object;
    if (self == NULL || standin_is_class(self) || --self->references > 0) {
        return;
    }
    leave(self);
    if (self->isa->dealloc != NULL) {
        self->isa->dealloc(self);
    }
    free(self);
    STANDIN_ADD(objects, -1);
}

standin_id standin_borrowed(const void *object) {
    return object == NULL ? 0 : ((const standin_object *)object)->id;
}

standin_id standin_owned(void *object) {
    if (object != NULL) {
        standin_object *self = object;
        atomic_fetch_add_explicit(&self->caller_references, 1, memory_order_relaxed);
    }
    return standin_borrowed(object);
}

void standin_release_for_caller(standin_id id, const char *where) {
    standin_object *object = standin_resolve(id, "@", where);
    if (atomic_fetch_sub_explicit(&object->caller_references, 1, memory_order_relaxed) <= 0) {
        standin_violation("%s: over-release of a %s", where, object->isa->name);
    }
    standin_release(object);
}

void *standin_resolve(standin_id id, const char *type, const char *where) {
    note_use();
    size_t length = strcspn(type, "?");
    if (id == 0) {
        if (type[length] != '?') {
            standin_violation("%s: nil in place of %s", where, type);
        }
        return NULL;
    }
    if (id >> TAG_SHIFT != HANDLE_TAG) {
        standin_violation("%s: 0x%" PRIx64 " is not an object", where, id);
    }
    standin_object *object = table.slots[id % SLOT_COUNT];
    if (object == NULL || object->id != id) {
        standin_violation("%s: the object was freed, by a release or with its pool", where);
    }
    char name[64] = {0};
    memcpy(name, type, length);
    if (*type != '@' && !standin_is_kind(object, name)) {
        standin_violation("%s: a %s in place of a %s", where, object->isa->name, name);
    }
    return object;
}

static void add_to_pool(standin_object *object) {
    if (pools.count == pools.capacity) {
        pools.capacity = 2 * pools.capacity + 16;
        pools.entries = standin_realloc(pools.entries, pools.capacity, sizeof *pools.entries);
    }
    pools.entries[pools.count++] = object;
}

void standin_require_pool(const char *where) {
    if (pools.count == 0) {
        standin_violation("%s: autorelease with no pool on this thread", where);
    }
}

standin_word standin_autoreleased(void *object) {
    if (object != NULL) {
        standin_require_pool(((standin_object *)object)->isa->name);
        add_to_pool(object);
    }
    return standin_pointer(object);
}

/* A token holds the address of the thread's state, so that no other thread can pop it. */
uint64_t standin_push_pool(void) {
    note_use();
    add_to_pool(NULL);
    STANDIN_ADD(pools, 1);
    return (uintptr_t)&pools + pools.count;
}

void standin_pop_pool(uint64_t token) {
    uint64_t start = token - (uintptr_t)&pools - 1;
    if (start >= pools.count || pools.entries[start] != NULL) {
        standin_violation("objc_autoreleasePoolPop: not an open pool of this thread");
    }
    while (pools.count > start) {
        standin_object *object = pools.entries[--pools.count];
        STANDIN_ADD(pools, object == NULL ? -1 : 0);
        standin_release(object);
    }
    if (pools.count == 0) {
        free(pools.entries);
        pools.entries = NULL;
        pools.capacity = 0;
    }
}
