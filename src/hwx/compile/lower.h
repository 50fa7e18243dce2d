/* From a graph to jobs. */
#ifndef AK_HWX_COMPILE_LOWER_H
#define AK_HWX_COMPILE_LOWER_H

#include "anekit/hwx_compile.h"
#include "hwx/compile/strided.h"
#include "ir/call.h"
#include "kernels/ane/table.h"

/* `graph` has static shapes, and no compressed weights but symmetric int8 ones. */
anekit_status ak_hwx_lower(const ak_graph *graph, const anekit_hwx_options *options,
                           ak_schedule *schedule);

/* The rest is shared by the lower_*.c files. */

typedef struct ak_lowered {
    ak_strided tensor;
    ak_strided turned; /* a copy with another column axis, if one has been made */
    ak_strided *port;  /* the output that it may be computed straight into */
    bool is_ready;
} ak_lowered;

typedef struct ak_lowering {
    ak_schedule *schedule;
    const anekit_hwx_options *options;
    ak_lowered *values; /* these two are by value id */
    const ak_node **consumers;
} ak_lowering;

/* A value's tensor. Constants of any float type come as fp16. */
ak_strided ak_lowered_tensor(ak_lowering *lowering, const ak_value *value);
ak_strided ak_lowered_input(ak_lowering *lowering, const ak_node *node, const char *param);

/* The same, in a store whose rows run along `axis`. */
ak_strided ak_lowered_along(ak_lowering *lowering, const ak_value *value, int axis);

/* Says that `tensor`, in any shape, holds the value. */
void ak_lowered_bind(ak_lowering *lowering, const ak_value *value, ak_strided tensor);

/* Where to compute `goal`, which may be null: its output port if a job with these roles can write
 * that, else a new intermediate. */
ak_strided ak_lowered_target(ak_lowering *lowering, const ak_value *goal, const anekit_type *type,
                             ak_roles roles, bool may_transpose);

/* Each lowers the node and returns true, if the op is one of its kind. */
typedef bool ak_op_lowering(ak_lowering *lowering, const ak_node *node);

ak_op_lowering ak_hwx_lower_activation, ak_hwx_lower_arithmetic, ak_hwx_lower_reduction,
    ak_hwx_lower_layer, ak_hwx_lower_product, ak_hwx_lower_layout, ak_hwx_lower_join;

/* The steps that larger ops are made of. `goal` is the value that the result is, or null. */

typedef enum ak_pair_op {
    AK_PAIR_ADD,
    AK_PAIR_SUBTRACT,
    AK_PAIR_MULTIPLY,
    AK_PAIR_MAXIMUM,
    AK_PAIR_MINIMUM,
} ak_pair_op;

ak_strided ak_hwx_pair(ak_lowering *lowering, ak_pair_op op, ak_strided x, ak_strided y,
                       const ak_value *goal);

/* A job of one source, on each element of `x`. The result is fp16 unless `goal` holds integers. */
ak_strided ak_hwx_each(ak_lowering *lowering, ak_job job, ak_strided x, const ak_value *goal);

/* x * scale + bias, with one rounding. */
ak_strided ak_hwx_affine(ak_lowering *lowering, ak_strided x, double scale, double bias,
                         const ak_value *goal);

/* The same with an fp16 gain and offset for each index of `axis`; `x` may have just one there. */
ak_strided ak_hwx_gain_offset(ak_lowering *lowering, ak_strided x, int axis, int64_t count,
                              const uint16_t *gains, const uint16_t *offsets, const ak_value *goal);

/* table((x + bias) * scale) */
ak_strided ak_hwx_lookup(ak_lowering *lowering, ak_ane_table_id table, ak_strided x, double bias,
                         double scale, const ak_value *goal);

/* Gives `job` the activation that alone uses `value`, if there is one that costs it nothing.
 * Returns the value that the job then computes. */
const ak_value *ak_hwx_fuse_activation(ak_lowering *lowering, const ak_value *value,
                                       bool allows_table, ak_job *job);

/* Fails unless every custom activation names something that a table can stand for. */
anekit_status ak_hwx_check_activations(const ak_graph *graph, const anekit_hwx_options *options);

ak_strided ak_hwx_softmax(ak_lowering *lowering, ak_strided x, int axis, const ak_value *goal);

/* Grows one axis by `before` and `after` copies of a constant of one element. */
ak_strided ak_hwx_pad(ak_lowering *lowering, ak_strided x, int axis, int64_t before, int64_t after,
                      ak_strided filler);

/* A constant matrix, [outputs, inputs], applied along one axis of `x`. Binds the node's result. */
void ak_hwx_apply_matrix(ak_lowering *lowering, const ak_node *node, const ak_value *x, int axis,
                         const ak_strided *matrix);

/* space_to_depth and depth_to_space, of rank 4. */
ak_strided ak_hwx_to_depth(ak_lowering *lowering, ak_strided x, const ak_value *goal);
ak_strided ak_hwx_to_space(ak_lowering *lowering, ak_strided x, const ak_value *goal);

#endif
