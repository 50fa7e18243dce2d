/* add, sub, mul, maximum and minimum, and division as a product with a reciprocal. */
#include "engines/sim/grid.h"
#include "engines/sim/step.h"
#include "kernels/ane/functions.h"

typedef struct binary_plan {
    ak_ane_operation operation;
    ak_sim_grid grid;
} binary_plan;

typedef struct binary_job {
    const binary_plan *plan;
    const ak_ane_kernels *kernels;
    const uint16_t *x;
    const uint16_t *y;
    uint16_t *results;
} binary_job;

static void combine_piece(void *context, int64_t piece, int worker) {
    (void)worker;
    const binary_job *job = context;
    const ak_sim_grid *grid = &job->plan->grid;
    int64_t end = ak_min((piece + 1) * AK_SIM_TASK_SIZE, grid->rows * grid->length);
    for (int64_t position = piece * AK_SIM_TASK_SIZE; position < end;) {
        ak_sim_offsets offsets = ak_sim_grid_at(grid, position);
        int64_t count = ak_min(end - position, grid->length - position % grid->length);
        ak_ane_run x = {job->x + offsets.first, grid->steps.first};
        ak_ane_run y = {job->y + offsets.second, grid->steps.second};
        job->kernels->combine(job->plan->operation, x, y, count, job->results + position);
        position += count;
    }
}

static void combine_with(const ak_sim_step *step, const uint16_t *y,
                         const ak_ane_workshop *workshop) {
    binary_job job = {step->plan, workshop->kernels, step->operands[0].data, y,
                      step->results[0].data};
    int64_t pieces = ak_ceil_div(ak_sim_count(&step->results[0]), AK_SIM_TASK_SIZE);
    ak_pool_run(workshop->pool, pieces, combine_piece, &job);
}

static anekit_status run_binary(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    combine_with(step, step->operands[1].data, workshop);
    return ANEKIT_OK;
}

static anekit_status run_divide(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const ak_ane_table *table = ak_ane_table_get(AK_ANE_TABLE_RECIPROCAL);
    const uint16_t *divisors = step->operands[1].data;
    uint16_t *reciprocals = workshop->scratch;
    int64_t count = ak_sim_count(&step->operands[1]);
    for (int64_t index = 0; index < count; index++) {
        reciprocals[index] = ak_ane_table_apply(table, divisors[index]);
    }
    combine_with(step, reciprocals, workshop);
    return ANEKIT_OK;
}

static ak_ane_operation operation_of(ak_op_id op) {
    switch (op) {
    case AK_OP_add:
        return AK_ANE_ADD;
    case AK_OP_sub:
        return AK_ANE_SUBTRACT;
    case AK_OP_maximum:
        return AK_ANE_MAXIMUM;
    case AK_OP_minimum:
        return AK_ANE_MINIMUM;
    default:
        return AK_ANE_MULTIPLY;
    }
}

anekit_status ak_sim_prepare_binary(ak_sim_compiler *compiler, ak_sim_step *step) {
    binary_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_binary);
    if (plan == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    plan->operation = operation_of(step->op);
    plan->grid = ak_sim_grid_broadcast(&step->results[0].type, &step->operands[0].type,
                                       &step->operands[1].type);
    return ANEKIT_OK;
}

/* The compiler inverts a constant divisor itself. Any other goes through the table. */
anekit_status ak_sim_prepare_divide(ak_sim_compiler *compiler, ak_sim_step *step) {
    AK_TRY(ak_sim_prepare_binary(compiler, step));
    const uint16_t *divisors = step->operands[1].data;
    int64_t count = ak_sim_count(&step->operands[1]);
    if (divisors == NULL) {
        step->run = run_divide;
        step->scratch = ak_sim_bytes(count, sizeof *divisors);
        return ANEKIT_OK;
    }
    uint16_t *reciprocals = ak_sim_replace_operand(compiler, &step->operands[1]);
    if (reciprocals == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int64_t index = 0; index < count; index++) {
        reciprocals[index] = ak_ane_round(1 / (double)ak_ane_read(divisors[index]));
    }
    return ANEKIT_OK;
}
