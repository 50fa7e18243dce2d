#include "engines/ane/requests.h"

#include <string.h>

#include "base/memory.h"
#include "engines/ane/foundation.h"

/* Enough for a full request queue, or for one program that serves every layer of a model. */
#define MAX_REQUESTS 256

typedef struct ak_ane_request {
    uint64_t digest; /* of `surfaces` */
    uint64_t last_use;
    ak_id object;
    ak_surface **surfaces;
    size_t surface_count;
} request;

static uint64_t digest_of(ak_surface *const *surfaces, size_t count) {
    uint64_t digest = 0;
    for (size_t i = 0; i < count; i++) {
        digest = digest * 0x9e3779b97f4a7c15U + (uintptr_t)surfaces[i];
    }
    return digest;
}

static void drop(ak_ane_requests *requests, size_t index) {
    request *item = &requests->items[index];
    if (!ak_objc_is_forked()) {
        void *pool = ak_objc.push_pool();
        ak_ns_release(&item->object);
        ak_objc.pop_pool(pool);
    }
    for (size_t i = 0; i < item->surface_count; i++) {
        ak_surface_release(item->surfaces[i]);
    }
    ak_free((void *)item->surfaces);
    *item = requests->items[--requests->count];
}

static bool is_obsolete(const request *item) {
    for (size_t i = 0; i < item->surface_count; i++) {
        if (atomic_load(&item->surfaces[i]->is_abandoned)) {
            return true;
        }
    }
    return false;
}

/* A request keeps the memory of its surfaces alive, so those of freed buffers go first. */
static void make_room(ak_ane_requests *requests) {
    for (size_t i = requests->count; i-- > 0;) {
        if (is_obsolete(&requests->items[i])) {
            drop(requests, i);
        }
    }
    if (requests->count < MAX_REQUESTS) {
        return;
    }
    size_t oldest = 0;
    for (size_t i = 1; i < requests->count; i++) {
        oldest = requests->items[i].last_use < requests->items[oldest].last_use ? i : oldest;
    }
    drop(requests, oldest);
}

typedef struct bound_side {
    ak_id wrappers;
    ak_id indices;
} bound_side;

/* Any order should do, but ascending symbols are the one that is known to work. */
static bound_side bind_side(const ak_ane_port *ports, ak_surface *const *surfaces, size_t count) {
    ak_id wrappers[AK_ANE_MAX_PORTS] = {0};
    ak_id indices[AK_ANE_MAX_PORTS] = {0};
    for (size_t i = 0; i < count; i++) {
        size_t place = 0;
        for (size_t other = 0; other < count; other++) {
            place += ports[other].symbol < ports[i].symbol;
        }
        wrappers[place] = surfaces[i]->wrapper;
        indices[place] = ak_ns_number(ports[i].symbol);
    }
    return (bound_side){ak_ns_array(wrappers, count), ak_ns_array(indices, count)};
}

static ak_id create_object(const ak_ane_layout *layout, ak_surface *const *surfaces) {
    size_t first_output = layout->input_count;
    bound_side inputs = bind_side(layout->ports, surfaces, first_output);
    bound_side outputs = bind_side(layout->ports + first_output, surfaces + first_output,
                                   layout->port_count - first_output);
    ak_id procedure = ak_ns_number(layout->procedure);
    if (inputs.wrappers == NULL || inputs.indices == NULL || outputs.wrappers == NULL ||
        outputs.indices == NULL || procedure == NULL) {
        return NULL;
    }
    return AK_SEND(new_request, AK_CLASS_OF(_ANERequest), inputs.wrappers, inputs.indices,
                   outputs.wrappers, outputs.indices, NULL, NULL, procedure);
}

static anekit_status add(ak_ane_requests *requests, const ak_ane_layout *layout,
                         ak_surface *const *surfaces, ak_id *out_request) {
    make_room(requests);
    AK_TRY(ak_reserve((void *)&requests->items, &requests->capacity, requests->count + 1,
                      sizeof(request)));
    ak_id object = create_object(layout, surfaces);
    if (object == NULL) {
        return ak_ns_fail("an _ANERequest");
    }
    size_t count = layout->port_count;
    ak_surface **held = (ak_surface **)ak_alloc(count, sizeof(ak_surface *));
    if (held == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        held[i] = surfaces[i];
        ak_surface_retain(held[i]);
    }
    requests->items[requests->count++] =
        (request){digest_of(held, count), ++requests->clock, ak_ns_retain(object), held, count};
    *out_request = object;
    return ANEKIT_OK;
}

anekit_status ak_ane_requests_get(ak_ane_requests *requests, const ak_ane_layout *layout,
                                  ak_surface *const *surfaces, ak_id *out_request) {
    size_t count = layout->port_count;
    uint64_t digest = digest_of(surfaces, count);
    for (size_t i = 0; i < requests->count; i++) {
        request *item = &requests->items[i];
        if (item->digest == digest && memcmp((const void *)item->surfaces, (const void *)surfaces,
                                             count * sizeof(ak_surface *)) == 0) {
            item->last_use = ++requests->clock;
            *out_request = item->object;
            return ANEKIT_OK;
        }
    }
    return add(requests, layout, surfaces, out_request);
}

void ak_ane_requests_clear(ak_ane_requests *requests) {
    while (requests->count > 0) {
        drop(requests, requests->count - 1);
    }
    ak_free(requests->items);
    *requests = (ak_ane_requests){0};
}
