/* Stand-ins for weights that are absent. */
#ifndef AK_FORMATS_RANDOM_WEIGHTS_H
#define AK_FORMATS_RANDOM_WEIGHTS_H

#include "ir/model.h"

/* Gives data to each constant that has none, drawn to suit the op that uses it, so that the model
 * runs with finite results. It changes the graphs, so no one else may have seen them yet. */
anekit_status ak_draw_absent_weights(anekit_model *model, uint64_t seed);

#endif
