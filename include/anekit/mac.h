/* What only a Mac has: surfaces to share with Metal, and the Neural Engine's power.
 * These calls exist on every system, and say so where the thing itself does not. */
#ifndef ANEKIT_MAC_H
#define ANEKIT_MAC_H

#include "anekit/runtime.h"

/* The IOSurfaceRef behind a buffer, or null if it is plain memory. The buffer owns it. Its first
 * element is at the base address, and anekit_buffer_strides gives the layout. */
ANEKIT_API void *anekit_buffer_iosurface(const anekit_buffer *buffer);

/* The bytes of storage, padding included. For an IOSurface it is a whole number of pages. */
ANEKIT_API size_t anekit_buffer_size(const anekit_buffer *buffer);

typedef struct anekit_power_meter anekit_power_meter;

/* The system's own estimate, for all that uses the Neural Engine on this machine. */
typedef struct anekit_power {
    double seconds;
    double joules;
    double watts;
} anekit_power;

/* Starts measuring; it needs no root. ANEKIT_UNAVAILABLE where there are no such counters. */
ANEKIT_API anekit_status anekit_power_meter_create(anekit_power_meter **out_meter);

/* Since the meter was created. The counters may move only every 2 s, so measure for 10 s or more.
 * If they have not moved at all the answer is ANEKIT_UNAVAILABLE, never 0 W. */
ANEKIT_API anekit_status anekit_power_meter_read(anekit_power_meter *meter,
                                                 anekit_power *out_power);
ANEKIT_API void anekit_power_meter_free(anekit_power_meter *meter);

#endif
