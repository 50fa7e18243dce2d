/* A node seen together with its operands. Type rules, geometry and kernels read parameters through
 * it, so that the same code serves a graph being built and a graph being run. */
#ifndef AK_IR_CALL_H
#define AK_IR_CALL_H

#include "ir/graph.h"

struct ak_call {
    const ak_node *node;
    const anekit_array *operands; /* one for each of the node's inputs; null for their own arrays */
};

/* Null if the parameter was omitted. Its data is null when it is not known yet. */
const anekit_array *ak_call_operand(const ak_call *call, const char *param);

/* The values of a variadic parameter are slots `first` to `first + count - 1`. */
typedef struct ak_slots {
    size_t first;
    size_t count;
} ak_slots;

ak_slots ak_call_slots(const ak_call *call, const char *param);
const anekit_array *ak_call_slot(const ak_call *call, size_t slot);

/* Scalar parameters. One that is omitted, empty or not known yet reads as the table's default. */
double ak_call_number(const ak_call *call, const char *param);
int64_t ak_call_int(const ak_call *call, const char *param);
bool ak_call_bool(const ak_call *call, const char *param);
const char *ak_call_string(const ak_call *call, const char *param);

#endif
