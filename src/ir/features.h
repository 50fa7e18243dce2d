/* What a model's file says of its ports, apart from the program. */
#ifndef AK_IR_FEATURES_H
#define AK_IR_FEATURES_H

#include "anekit/features.h"

/* The names must last as long as the model. A graph states its own classes, so those of `feature`
 * are not read. */
anekit_status ak_model_add_feature(anekit_model *model, const char *function, const char *name,
                                   const anekit_feature *feature);

#endif
