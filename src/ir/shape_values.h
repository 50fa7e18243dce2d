/* Follows small integer vectors from `shape` to the ops that take sizes, so that a reshape by
 * [batch, 4, 64] has two known dimensions even while the batch is unknown. */
#ifndef AK_IR_SHAPE_VALUES_H
#define AK_IR_SHAPE_VALUES_H

#include "ir/call.h"

/* Records what is known of the elements of a new node's results. Their types must be final. */
anekit_status ak_propagate_shape_values(ak_arena *arena, ak_node *node);

/* One element of an integer or boolean operand, from its data or else from what was propagated.
 * False when it is not known yet, or the parameter was omitted. */
bool ak_call_element(const ak_call *call, const char *param, int64_t index, int64_t *out_element);

#endif
