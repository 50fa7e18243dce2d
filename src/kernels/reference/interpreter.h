/* Runs any node, allocating as it goes: control flow, lists, state and data-dependent shapes. */
#ifndef AK_KERNELS_INTERPRETER_H
#define AK_KERNELS_INTERPRETER_H

#include "ir/graph.h"

/* A while_loop that has not ended after this many iterations, counting those of the loops inside
 * it, is taken to be endless. */
#ifndef AK_MAX_ITERATIONS
#define AK_MAX_ITERATIONS 1000000
#endif
#define AK_MAX_LIST_LENGTH 1000000

typedef struct ak_interpreter ak_interpreter;

/* With `widen`, results declared fp16 are kept in fp32. The graph must outlive the interpreter. */
anekit_status ak_interpreter_create(const ak_graph *graph, bool widen,
                                    ak_interpreter **out_interpreter);
void ak_interpreter_free(ak_interpreter *interpreter);

/* Lends dense data for a value computed elsewhere. write_state writes through to a state's data. */
void ak_interpreter_bind(ak_interpreter *interpreter, const ak_value *value,
                         const anekit_array *array);

/* Runs a node whose operands, and the outer values that its blocks use, are constant, bound or
 * already computed. A result that conflicts with its declared type is an error. The
 * message of a failure names the node. */
anekit_status ak_interpreter_run(ak_interpreter *interpreter, const ak_node *node);

/* A tensor result; valid until its node runs again or it is dropped. */
const anekit_array *ak_interpreter_get(const ak_interpreter *interpreter, const ak_value *value);

/* Releases a value after its last use. */
void ak_interpreter_drop(ak_interpreter *interpreter, const ak_value *value);

#endif
