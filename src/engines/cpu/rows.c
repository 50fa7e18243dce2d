/* Reductions, softmax and normalisations, with the axes that they work over put innermost. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/chain.h"
#include "engines/cpu/lower.h"
#include "ir/axes.h"

typedef struct rows_job {
    ak_rows rows;
    int64_t out_columns;
    ak_view x;
    ak_view gamma;
    ak_view beta;
    ak_view out;
} rows_job;

static void run_rows(const void *context, const ak_task_context *task) {
    const rows_job *job = context;
    ak_range part = ak_share(job->rows.rows, 1, task->index, task->count);
    ak_rows rows = job->rows;
    rows.rows = part.end - part.begin;
    rows.x = ak_view_floats(&job->x, part.begin * rows.columns);
    rows.out = ak_view_floats(&job->out, part.begin * job->out_columns);
    rows.gamma = ak_view_floats(&job->gamma, 0);
    rows.beta = ak_view_floats(&job->beta, 0);
    task->kernels->rows(&rows);
}

static ak_row_op row_op_of(ak_op_id op) {
    switch (op) {
    case AK_OP_softmax:
        return AK_ROW_SOFTMAX;
    case AK_OP_layer_norm:
    case AK_OP_instance_norm:
        return AK_ROW_NORMALIZE;
    case AK_OP_reduce_sum_square:
        return AK_ROW_SUM_SQUARE;
    case AK_OP_reduce_max:
        return AK_ROW_MAX;
    case AK_OP_reduce_min:
        return AK_ROW_MIN;
    default:
        return AK_ROW_SUM;
    }
}

static bool find_axes(const ak_node *node, int rank, unsigned *out_axes) {
    ak_call call = {node};
    if (node->op->id == AK_OP_instance_norm) {
        *out_axes = (1U << rank) - 4;
        return true;
    }
    if (node->op->id == AK_OP_softmax) {
        int axis = 0;
        bool is_found = ak_axis_resolve(&call, "axis", rank, &axis) == ANEKIT_OK;
        *out_axes = 1U << axis;
        return is_found;
    }
    return ak_reduce_axes(&call, out_axes) == ANEKIT_OK;
}

/* An instance norm's gain and offset vary from row to row, so a chain applies them. */
static void finish_instance_norm(ak_plan *plan, const ak_node *node, const ak_view *normal) {
    ak_chain chain = {0};
    int leaf = ak_chain_add_leaf(&chain, normal);
    if (ak_chain_add_node(plan, &chain, node, leaf, leaf) && chain.link_count > 0) {
        ak_plan_chain(plan, &chain, node->results[0]);
    } else {
        ak_plan_bind(plan, node->results[0], normal);
    }
}

static ak_view dense_input(ak_plan *plan, const ak_node *node, const char *param) {
    ak_view view = ak_plan_input(plan, node, param);
    return ak_arrange_dense(plan, &view, ANEKIT_FP32);
}

static bool has_constant(const ak_node *node, const char *param) {
    const ak_value *value = ak_node_input(node, param);
    return value == NULL || value->array.data != NULL;
}

bool ak_lower_rows(ak_plan *plan, const ak_node *node) {
    ak_op_id op = node->op->id;
    ak_view x = ak_plan_input(plan, node, "x");
    unsigned axes = 0;
    if (!find_axes(node, x.type.rank, &axes) || !has_constant(node, "epsilon") ||
        (op == AK_OP_instance_norm &&
         !(has_constant(node, "gamma") && has_constant(node, "beta")))) {
        return false;
    }
    rows_job job = {{row_op_of(op), .rows = 1, .columns = 1}};
    bool reduces = job.rows.op < AK_ROW_SOFTMAX;
    anekit_type type = ak_tensor_type(ANEKIT_FP32, x.type.rank, x.type.dims);
    for (int axis = 0; axis < type.rank; axis++) {
        bool is_inner = (axes >> axis & 1) != 0;
        *(is_inner ? &job.rows.columns : &job.rows.rows) *= type.dims[axis];
        type.dims[axis] = is_inner && reduces ? 1 : type.dims[axis];
    }
    job.out_columns = reduces ? 1 : job.rows.columns;
    job.rows.scale = op == AK_OP_reduce_mean ? 1 / (float)job.rows.columns : 1;
    job.rows.epsilon = (float)ak_call_number(&(ak_call){node}, "epsilon");
    ak_order order = ak_order_of(&x);
    order = ak_order_with_inner(&order, type.rank, axes);
    job.x = ak_arrange_in_order(plan, &x, &order);
    job.out = ak_plan_tensor(plan, &type, &order);
    if (op == AK_OP_layer_norm) {
        job.gamma = dense_input(plan, node, "gamma");
        job.beta = dense_input(plan, node, "beta");
    }
    ak_plan_use(plan, &job.x);
    ak_plan_use(plan, &job.gamma);
    ak_plan_use(plan, &job.beta);
    int64_t tasks = ak_plan_task_count(plan, 2 * anekit_type_count(&x.type), job.rows.rows);
    ak_plan_add(plan, &job.out, &(ak_step){run_rows, tasks, .job = &job, .job_size = sizeof job});
    if (op == AK_OP_instance_norm) {
        finish_instance_norm(plan, node, &job.out);
    } else {
        const anekit_type *result = &node->results[0]->array.type;
        ak_view out = ak_arrange_reshaped(plan, &job.out, result->rank, result->dims);
        ak_plan_bind(plan, node->results[0], &out);
    }
    return true;
}
