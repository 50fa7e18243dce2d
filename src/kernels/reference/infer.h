/* Type rules applied while a graph runs, when every size is known. */
#ifndef AK_KERNELS_REFERENCE_INFER_H
#define AK_KERNELS_REFERENCE_INFER_H

#include "ir/call.h"

/* ak_infer_types for operands whose floats may be held in another dtype than the declared one.
 * The results have the declared dtypes. `operands` and `scalars` are working memory, with an
 * element for each input of the node. */
anekit_status ak_infer_running(const ak_call *call, anekit_array *operands, double *scalars,
                               anekit_type *out_results);

/* The failure for a result that turned out otherwise than the program declares. */
anekit_status ak_fail_on_shape(const anekit_type *actual, const anekit_type *declared);

#endif
