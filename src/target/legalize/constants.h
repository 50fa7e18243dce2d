/* Computing with constants while a graph is being built. Where weights are absent, so are the
 * results. Every value here belongs to `builder`. */
#ifndef AK_TARGET_LEGALIZE_CONSTANTS_H
#define AK_TARGET_LEGALIZE_CONSTANTS_H

#include "ir/builder.h"

/* The plain constant that `value` comes to, if it is one already or is made by one op from
 * constants and compressed weights. */
ak_value *ak_constant_of(anekit_builder *builder, ak_value *value);

/* The elements of a constant under another type of the same size. */
ak_value *ak_constant_retype(anekit_builder *builder, const ak_value *constant,
                             const anekit_type *type);

#endif
