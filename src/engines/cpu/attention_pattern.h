/* What the two matchers of written-out attention share. */
#ifndef AK_ENGINES_CPU_ATTENTION_PATTERN_H
#define AK_ENGINES_CPU_ATTENTION_PATTERN_H

#include "engines/cpu/attention.h"

/* softmax(scale * scores + mask) */
typedef struct ak_weights_pattern {
    const ak_node *scores;
    const ak_node *scaling; /* these two may be null */
    const ak_node *masking;
    const ak_node *softmax;
    const ak_value *mask;
    double scale;
} ak_weights_pattern;

/* The node that makes `value`, if nothing else needs the value. */
const ak_node *ak_private_producer(const ak_plan *plan, const ak_value *value);

bool ak_is_matrix_product(const ak_node *node);

/* The operand that `node` multiplies by a finite constant, or null. The node may be null. */
const ak_value *ak_match_scaling(const ak_node *node, double *out_scale);

/* `softmax` may be null. */
bool ak_match_weights(const ak_plan *plan, const ak_node *softmax, ak_weights_pattern *out_pattern);

bool ak_ends_attention(const ak_plan *plan, const ak_node *node);

/* Any of the nodes may be null. */
void ak_mark_fused(ak_plan *plan, const ak_node *const *nodes, size_t count);

/* Turns the operands that are present from batches of matrices into grids. */
void ak_arrange_attention(ak_plan *plan, ak_attention *attention, const anekit_type *shape);

#endif
