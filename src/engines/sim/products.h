/* What matmul and attention share. Private to this folder. */
#ifndef AK_ENGINES_SIM_PRODUCTS_H
#define AK_ENGINES_SIM_PRODUCTS_H

#include "engines/sim/grid.h"
#include "engines/sim/step.h"
#include "ir/axes.h"

/* One product of dense matrices, with `x` as the weights and `y` as the input. */
ak_ane_conv ak_sim_matrix_product(const ak_product *product);

#endif
