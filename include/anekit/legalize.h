/* Rewriting a model into the subset of MIL that the Neural Engine runs safely. */
#ifndef ANEKIT_LEGALIZE_H
#define ANEKIT_LEGALIZE_H

#include "anekit/model.h"

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_legalize_options {
    const char *chip;          /* "m1" to "m6"; by default this Mac's, or else "m4" */
    const char *function;      /* by default all, or the default one if there are shapes */
    const anekit_port *shapes; /* for flexible inputs, as in anekit_compile_options */
    size_t shape_count;
    bool add_segments; /* also gives each ANE segment as a function, NAME_segment_000 and so on */
} anekit_legalize_options;

/* Each function of the new model has the inputs and outputs of the old one, at static shapes. Ops
 * that the Neural Engine cannot run stay as they were. Weights may be absent. */
ANEKIT_API anekit_status anekit_legalize(const anekit_model *model,
                                         const anekit_legalize_options *options,
                                         anekit_model **out_model);

#endif
