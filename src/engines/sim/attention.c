/* scaled_dot_product_attention as the compiler writes it out: a product, a scale, the mask, softmax
 * and a second product. */
#include "engines/sim/products.h"
#include "kernels/ane/reduce.h"

typedef struct attention_plan {
    ak_ane_conv scores;
    ak_ane_conv mixture;
    ak_sim_grid operands[3]; /* over the batch; `first` follows the query, key or value */
    ak_sim_grid mask_rows;   /* over every row of scores */
    const anekit_array *mask;
    int64_t mask_step;
    int64_t batch;
    uint16_t scale;
} attention_plan;

typedef struct attention_job {
    const attention_plan *plan;
    const ak_ane_kernels *kernels;
    uint16_t *scores;
    int64_t item;
} attention_job;

static void apply_mask(const attention_plan *plan, int64_t row, const ak_ane_line *line) {
    int64_t first = ak_sim_grid_at(&plan->mask_rows, row).first;
    if (plan->mask->type.dtype == ANEKIT_FP16) {
        ak_ane_run mask = {(const uint16_t *)plan->mask->data + first, plan->mask_step};
        line->kernels->combine(AK_ANE_ADD, (ak_ane_run){line->halves, 1}, mask, line->count,
                               line->halves);
        return;
    }
    const uint8_t *is_kept = (const uint8_t *)plan->mask->data + first;
    for (int64_t index = 0; index < line->count; index++) {
        if (is_kept[index * plan->mask_step] == 0) {
            line->halves[index] = AK_HALF_SIGN | AK_HALF_INFINITY;
        }
    }
}

static void weigh_row(void *context, int64_t row, int worker) {
    (void)worker;
    const attention_job *job = context;
    const attention_plan *plan = job->plan;
    int64_t keys = plan->mixture.channels.count;
    ak_ane_line line = {job->kernels, job->scores + row * keys, keys};
    ak_ane_combine_line(&line, AK_ANE_MULTIPLY, plan->scale);
    if (plan->mask != NULL) {
        apply_mask(plan, job->item * plan->scores.filters.count + row, &line);
    }
    ak_ane_softmax(&line, true);
}

static const uint16_t *matrix_of(const ak_sim_step *step, size_t slot, int64_t item) {
    const attention_plan *plan = step->plan;
    const uint16_t *halves = step->operands[slot].data;
    return halves + ak_sim_grid_at(&plan->operands[slot], item).first;
}

static anekit_status run_attention(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const attention_plan *plan = step->plan;
    size_t used = ak_ane_conv_scratch(&plan->scores, ak_pool_threads(workshop->pool));
    attention_job job = {plan, workshop->kernels, (uint16_t *)((char *)workshop->scratch + used)};
    int64_t item_size = ak_sim_count(&step->results[0]) / plan->batch;
    for (; job.item < plan->batch; job.item++) {
        ak_ane_conv scores = plan->scores;
        scores.weights = matrix_of(step, 0, job.item);
        scores.input = matrix_of(step, 1, job.item);
        scores.output = job.scores;
        ak_ane_conv_run(&scores, workshop);
        ak_pool_run(workshop->pool, scores.filters.count, weigh_row, &job);
        ak_ane_conv mixture = plan->mixture;
        mixture.weights = job.scores;
        mixture.input = matrix_of(step, 2, job.item);
        mixture.output = (uint16_t *)step->results[0].data + job.item * item_size;
        ak_ane_conv_run(&mixture, workshop);
    }
    return ANEKIT_OK;
}

/* Over the leading `rank` axes of `whole`, following an operand that has as many axes after them.
 */
static ak_sim_grid follow(const anekit_type *whole, int rank, const anekit_type *operand) {
    anekit_type shape = *whole;
    for (int back = 1; back <= whole->rank - rank && back <= operand->rank; back++) {
        shape.dims[shape.rank - back] = operand->dims[operand->rank - back];
    }
    int64_t strides[ANEKIT_MAX_RANK];
    ak_broadcast_strides(operand, &shape, strides);
    return ak_sim_grid_over(&shape, (1U << rank) - 1, strides, strides);
}

anekit_status ak_sim_prepare_attention(ak_sim_compiler *compiler, ak_sim_step *step) {
    attention_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_attention);
    if (plan == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    const anekit_type *result = &step->results[0].type;
    const anekit_type *key = &step->operands[1].type;
    int64_t queries = result->dims[result->rank - 2];
    int64_t width = result->dims[result->rank - 1];
    int64_t keys = key->dims[key->rank - 2];
    int64_t depth = key->dims[key->rank - 1];
    plan->scores = ak_sim_matrix_product(&(ak_product){queries, depth, keys, .transpose_y = true});
    plan->mixture = ak_sim_matrix_product(&(ak_product){queries, keys, width});
    plan->batch = anekit_type_count(result) / (queries * width);
    plan->scale = ak_ane_round(1 / sqrt((double)depth));
    for (size_t slot = 0; slot < AK_COUNT_OF(plan->operands); slot++) {
        plan->operands[slot] = follow(result, result->rank - 2, &step->operands[slot].type);
    }
    /* The hardware ignores a mask that is a constant (rule O4). */
    const anekit_array *mask = ak_sim_operand(step, "attn_mask");
    if (mask != NULL && mask->data == NULL) {
        plan->mask = mask;
        plan->mask_rows = follow(result, result->rank - 1, &mask->type);
        plan->mask_step = mask->type.rank > 0 && mask->type.dims[mask->type.rank - 1] > 1;
    }
    int64_t score_count = 0;
    if (!ak_checked_mul(queries, keys, &score_count) || score_count > AK_MAX_ELEMENTS) {
        return ak_fail(ANEKIT_LIMIT, "the attention scores have too many elements");
    }
    step->scratch = ak_ane_conv_scratch(&plan->scores, compiler->threads) +
                    ak_sim_bytes(score_count, sizeof(uint16_t));
    return ANEKIT_OK;
}
