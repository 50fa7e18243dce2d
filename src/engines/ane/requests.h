/* The _ANERequest objects of one program, kept by the surfaces that they name, so that a run on
 * buffers seen before creates nothing. */
#ifndef AK_ENGINES_ANE_REQUESTS_H
#define AK_ENGINES_ANE_REQUESTS_H

#include "engines/ane/layout.h"
#include "engines/ane/surface.h"

/* A zeroed one is empty and ready. */
typedef struct ak_ane_requests {
    struct ak_ane_request *items;
    size_t count;
    size_t capacity;
    uint64_t clock;
} ak_ane_requests;

/* `surfaces` has one for each port. The request is borrowed. Needs an autorelease pool. */
anekit_status ak_ane_requests_get(ak_ane_requests *requests, const ak_ane_layout *layout,
                                  ak_surface *const *surfaces, ak_id *out_request);

void ak_ane_requests_clear(ak_ane_requests *requests);

#endif
