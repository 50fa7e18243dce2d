/* What the steps of a survey share. */
#ifndef AK_TARGET_COST_SURVEY_H
#define AK_TARGET_COST_SURVEY_H

#include "target/cost/work.h"

/* Rows are padded to this many bytes: in a port, and in what only the engine sees. */
#define AK_PORT_ROW_BYTES 64
#define AK_INNER_ROW_BYTES 16

/* As the engine holds it, with elements of at most two bytes. An unknown size counts as 1. */
double ak_padded_bytes(const anekit_type *type, int row_bytes);

/* Fills in a layer's span and arithmetic from its `node`. */
void ak_describe_layer(const ak_surveyor *surveyor, ak_fused_layer *layer);

/* The same for a conv or a matrix product. False, and no change, if the node is neither. */
bool ak_describe_product(const ak_surveyor *surveyor, ak_fused_layer *layer);

/* Groups the layers into chains, and works out their tiles and what passes through DRAM. */
anekit_status ak_find_chains(const ak_surveyor *surveyor, ak_work *work);

#endif
