/* Elementwise ops fused into one pass over memory, a cache-sized block at a time. */
#ifndef AK_ENGINES_CPU_CHAIN_H
#define AK_ENGINES_CPU_CHAIN_H

#include "engines/cpu/plan.h"

#define AK_MAX_LINKS 12
#define AK_MAX_LEAVES 6

/* An operand is a leaf below AK_MAX_LEAVES, or else the result of link `operand - AK_MAX_LEAVES`.
 */
#define AK_LINK_RESULT(index) (AK_MAX_LEAVES + (index))

typedef struct ak_link {
    ak_map_op op;
    float alpha;
    float beta;
    int x;
    int y; /* equal to x for an op with one operand */
} ak_link;

/* Its value is that of the last link. */
typedef struct ak_chain {
    int link_count;
    ak_link links[AK_MAX_LINKS];
    int leaf_count;
    ak_view leaves[AK_MAX_LEAVES];
} ak_chain;

/* Adds the links that compute `node`, given the operands that stand for its `x` and `y`. Returns
 * false if the op is not elementwise or the chain is full, and the chain is then to be dropped. */
bool ak_chain_add_node(ak_plan *plan, ak_chain *chain, const ak_node *node, int x, int y);

/* Whether the node's alpha, beta and epsilon are known while compiling. */
bool ak_has_known_settings(const ak_node *node);

/* An omitted epsilon is rounded to the declared type, as a written one would have been. */
double ak_epsilon_of(const ak_node *node);

/* These return the new operand, or -1 if the chain is full or an operand is -1. */
int ak_chain_add_leaf(ak_chain *chain, const ak_view *view);
int ak_chain_add_link(ak_chain *chain, ak_link link);

/* Fuses as many of the nodes that follow from `value` as can be, marks them, and returns the last
 * one's result. `value` is operand `operand` of the chain, and is never stored on its own.
 * `accepts` may be null; otherwise it must hold for the longer chain. */
const ak_value *ak_chain_grow(ak_plan *plan, ak_chain *chain, const ak_value *value, int operand,
                              bool (*accepts)(const ak_chain *chain));

/* Broadcasts a leaf to the shape of `out`, in a form that can be read along out's `inner_axis`. */
ak_view ak_chain_conform(ak_plan *plan, const ak_view *leaf, const ak_view *out, int inner_axis);

/* Runs the chain on `rows` by `columns` elements. There is one source for each leaf. */
void ak_chain_run(const ak_chain *chain, const ak_kernels *kernels, const ak_map_source *sources,
                  int64_t rows, int64_t columns, float *out, int64_t out_stride);

/* Storage for an elementwise result of `shape`. Along an axis that every leaf repeats it has size
 * 1, to be computed once and repeated too. The leaves get its rank, and lose their repeats. */
ak_view ak_plan_distinct_result(ak_plan *plan, ak_view *leaves, int count,
                                const anekit_type *shape);

/* Grows a chain that ends in `value`, adds the step that computes it, and binds the result. */
void ak_plan_chain(ak_plan *plan, ak_chain *chain, const ak_value *value);

#endif
