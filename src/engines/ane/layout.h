/* Where a loaded program expects its inputs and outputs, as the program itself reports it. */
#ifndef AK_ENGINES_ANE_LAYOUT_H
#define AK_ENGINES_ANE_LAYOUT_H

#include "engines/ane/objc.h"
#include "ir/type.h"

/* Of each side, in one request. */
#define AK_ANE_MAX_PORTS 255

typedef struct ak_ane_port {
    const char *name; /* as the MIL text has it */
    anekit_type type;
    int symbol;
    int64_t strides[ANEKIT_MAX_RANK]; /* in elements */
    int64_t size;                     /* of its surface, in bytes */
} ak_ane_port;

typedef struct ak_ane_layout {
    ak_ane_port *ports; /* the inputs, then the outputs */
    size_t input_count;
    size_t port_count;
    int procedure;
} ak_ane_layout;

/* Completes a layout whose ports have their names and types. Needs an autorelease pool. */
anekit_status ak_ane_layout_read(ak_id attributes, ak_ane_layout *layout);

/* Makes each input as large as the largest, and each output likewise, as some implementations say
 * they must be. Returns whether that changed any. */
bool ak_ane_layout_equalize(ak_ane_layout *layout);

#endif
