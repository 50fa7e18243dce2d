/* Ops that work along some axes: reductions, softmax and the norms. Each line is gathered, worked
 * on, and then either reduced to one element or put back. */
#include "engines/sim/grid.h"
#include "engines/sim/step.h"
#include "ir/axes.h"
#include "kernels/ane/functions.h"
#include "kernels/ane/reduce.h"

typedef struct lines_plan {
    ak_sim_grid starts; /* of the lines; `second` follows the channel */
    ak_sim_grid line;
    int64_t length;
    int64_t lines_a_task;
    bool is_last_axis;
    double epsilon;
    const anekit_array *gain; /* these two are optional */
    const anekit_array *offset;
} lines_plan;

typedef struct lines_job {
    const ak_sim_step *step;
    const ak_ane_workshop *workshop;
} lines_job;

static void gather(const ak_sim_grid *grid, const uint16_t *start, uint16_t *line) {
    for (int64_t first = 0; first < grid->rows * grid->length; first += grid->length) {
        ak_copy_halves(line + first, 1, start + ak_sim_grid_at(grid, first).first,
                       grid->steps.first, grid->length);
    }
}

static void scatter(const ak_sim_grid *grid, const uint16_t *line, uint16_t *start) {
    for (int64_t first = 0; first < grid->rows * grid->length; first += grid->length) {
        ak_copy_halves(start + ak_sim_grid_at(grid, first).first, grid->steps.first, line + first,
                       1, grid->length);
    }
}

static uint16_t log_sum_exp(const ak_ane_line *line) {
    uint16_t maximum = ak_ane_shifted_exp(line);
    return ak_ane_combine(AK_ANE_ADD, maximum, ak_ane_log(ak_ane_sum(line, AK_ANE_VALUES)));
}

static uint16_t reduce(ak_op_id op, const ak_ane_line *line) {
    switch (op) {
    case AK_OP_reduce_max:
        return ak_ane_extreme(line, AK_ANE_MAXIMUM);
    case AK_OP_reduce_min:
        return ak_ane_extreme(line, AK_ANE_MINIMUM);
    case AK_OP_reduce_mean:
        return ak_ane_mean(line, AK_ANE_VALUES);
    case AK_OP_reduce_l1_norm:
        return ak_ane_round(ak_ane_sum(line, AK_ANE_MAGNITUDES));
    case AK_OP_reduce_sum_square:
        return ak_ane_round(ak_ane_sum(line, AK_ANE_SQUARES));
    case AK_OP_reduce_l2_norm:
        return ak_ane_lookup(AK_ANE_TABLE_SQRT, ak_ane_sum(line, AK_ANE_SQUARES));
    case AK_OP_reduce_log_sum:
        return ak_ane_log(ak_ane_sum(line, AK_ANE_VALUES));
    case AK_OP_reduce_log_sum_exp:
        return log_sum_exp(line);
    default:
        return ak_ane_round(ak_ane_sum(line, AK_ANE_VALUES));
    }
}

/* layer_norm has a parameter for each element of a line, instance_norm one for each channel. */
static void apply_parameter(ak_op_id op, const ak_ane_line *line, ak_ane_operation operation,
                            const anekit_array *parameter, int64_t channel) {
    if (parameter == NULL) {
        return;
    }
    const uint16_t *halves = parameter->data;
    ak_ane_run run =
        op == AK_OP_layer_norm ? (ak_ane_run){halves, 1} : (ak_ane_run){halves + channel, 0};
    line->kernels->combine(operation, (ak_ane_run){line->halves, 1}, run, line->count,
                           line->halves);
}

static void normalize(const ak_sim_step *step, const ak_ane_line *line, int64_t channel) {
    const lines_plan *plan = step->plan;
    if (step->op == AK_OP_softmax) {
        ak_ane_softmax(line, plan->is_last_axis);
    } else if (step->op == AK_OP_l2_norm) {
        double sum = ak_ane_rounded(ak_ane_sum(line, AK_ANE_SQUARES));
        uint16_t gain = ak_ane_lookup(AK_ANE_TABLE_RSQRT, sum + ak_ane_rounded(plan->epsilon));
        ak_ane_combine_line(line, AK_ANE_MULTIPLY, gain);
    } else {
        ak_ane_standardize(line, plan->epsilon);
        apply_parameter(step->op, line, AK_ANE_MULTIPLY, plan->gain, channel);
        apply_parameter(step->op, line, AK_ANE_ADD, plan->offset, channel);
    }
}

static void work_on_lines(void *context, int64_t task, int worker) {
    const lines_job *job = context;
    const ak_sim_step *step = job->step;
    const lines_plan *plan = step->plan;
    const uint16_t *input = step->operands[0].data;
    uint16_t *output = step->results[0].data;
    char *memory = job->workshop->scratch;
    memory += (size_t)worker * ak_sim_bytes(plan->length, sizeof *input);
    ak_ane_line line = {job->workshop->kernels, (uint16_t *)memory, plan->length};
    int64_t end = ak_min((task + 1) * plan->lines_a_task, plan->starts.rows * plan->starts.length);
    for (int64_t index = task * plan->lines_a_task; index < end; index++) {
        ak_sim_offsets start = ak_sim_grid_at(&plan->starts, index);
        gather(&plan->line, input + start.first, line.halves);
        if (step->node->op->category == AK_CATEGORY_REDUCTION) {
            output[index] = reduce(step->op, &line);
        } else {
            normalize(step, &line, start.second);
            scatter(&plan->line, line.halves, output + start.first);
        }
    }
}

static anekit_status run_lines(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const lines_plan *plan = step->plan;
    lines_job job = {step, workshop};
    int64_t tasks = ak_ceil_div(plan->starts.rows * plan->starts.length, plan->lines_a_task);
    ak_pool_run(workshop->pool, tasks, work_on_lines, &job);
    return ANEKIT_OK;
}

static anekit_status find_axes(const ak_sim_step *step, unsigned *out_axes) {
    int rank = step->operands[0].type.rank;
    unsigned all = (1U << rank) - 1;
    int axis = 0;
    switch (step->op) {
    case AK_OP_softmax:
        AK_TRY(ak_axis_resolve(&step->call, "axis", rank, &axis));
        *out_axes = 1U << axis;
        return ANEKIT_OK;
    case AK_OP_instance_norm:
        *out_axes = all & ~3U;
        return ANEKIT_OK;
    case AK_OP_l2_norm:
        *out_axes = all & ~(all >> 3);
        return ANEKIT_OK;
    default:
        return ak_reduce_axes(&step->call, out_axes);
    }
}

anekit_status ak_sim_prepare_lines(ak_sim_compiler *compiler, ak_sim_step *step) {
    const anekit_type *type = &step->operands[0].type;
    unsigned axes = 0;
    AK_TRY(find_axes(step, &axes));
    lines_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_lines);
    if (plan == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    int64_t strides[ANEKIT_MAX_RANK];
    const int64_t channel_strides[ANEKIT_MAX_RANK] = {0, 1};
    ak_dense_strides(type, strides);
    plan->starts = ak_sim_grid_over(type, ~axes, strides, channel_strides);
    plan->line = ak_sim_grid_over(type, axes, strides, strides);
    plan->length = plan->line.rows * plan->line.length;
    plan->lines_a_task = ak_ceil_div(AK_SIM_TASK_SIZE, plan->length);
    plan->is_last_axis = axes << 1 == 1U << type->rank;
    if (step->node->op->category == AK_CATEGORY_NORMALIZATION) {
        plan->epsilon = ak_call_number(&step->call, "epsilon");
    }
    if (step->op == AK_OP_layer_norm || step->op == AK_OP_instance_norm) {
        plan->gain = ak_sim_operand(step, "gamma");
        plan->offset = ak_sim_operand(step, "beta");
    }
    step->scratch = (size_t)compiler->threads * ak_sim_bytes(plan->length, sizeof(uint16_t));
    return ANEKIT_OK;
}
