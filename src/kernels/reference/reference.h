/* The meaning of every op as plain scalar code on dense arrays. It folds constants, runs what has
 * no tuned kernel, and is what the tuned kernels are tested against. */
#ifndef AK_KERNELS_REFERENCE_H
#define AK_KERNELS_REFERENCE_H

#include "ir/call.h"

/* False for the ops that act on blocks, lists or state, which an interpreter runs. */
bool ak_reference_exists(ak_op_id op);

/* Bytes of working memory for a call. Reads only types and constant parameters. */
size_t ak_reference_scratch(const ak_call *call, const anekit_array *results);

/* Computes into `results`, whose types are static and whose data is allocated. It never allocates.
 * Each float operand and result may have any float dtype, whatever the node declares, so that an
 * engine can keep fp16 values in fp32. `cast` still rounds to the type that it names. */
anekit_status ak_reference_run(const ak_call *call, const anekit_array *results, void *scratch);

/* ak_reference_run with working memory of its own, for an op that is computed only once. */
anekit_status ak_reference_evaluate(const ak_call *call, const anekit_array *results);

#endif
