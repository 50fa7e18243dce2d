/* Whether this machine has a Neural Engine that anekit can reach, and which one. */
#ifndef AK_ENGINES_ANE_DEVICE_H
#define AK_ENGINES_ANE_DEVICE_H

#include <stdbool.h>

#include "base/error.h"

/* What the framework does not say is empty or zero. */
typedef struct ak_ane_device {
    char architecture[32]; /* such as "h16g" */
    int engines;
    int cores; /* from a table of Apple's that lags behind its chips: for display only */
    bool lacks_engine;
    bool is_virtual;
} ak_ane_device;

/* Loads the frameworks, and checks every class and method that the engine needs. */
anekit_status ak_ane_probe(void);

ak_ane_device ak_ane_describe_device(void);

#endif
