/* The weights of a workload's layers. */
#ifndef AK_ANALYSIS_WORKLOADS_WEIGHTS_H
#define AK_ANALYSIS_WORKLOADS_WEIGHTS_H

#include "analysis/workloads/recipe.h"
#include "base/random.h"
#include "ir/builder.h"

/* An fp16 tensor [filters, channels, taps...], stored as the recipe's `prec` says. It is absent if
 * `random` is null. Otherwise it is dense but for the recipe's zeros, and each tap is an orthogonal
 * matrix, so that activations neither vanish nor overflow in hundreds of layers. */
ak_value *ak_workload_weights(anekit_builder *builder, const ak_recipe *recipe,
                              const anekit_type *type, ak_random *random);

#endif
