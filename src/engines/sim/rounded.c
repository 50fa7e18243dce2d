/* Ops whose inner steps on the hardware are unknown: computed in fp32, and rounded once. */
#include "engines/sim/step.h"
#include "kernels/reference/reference.h"

typedef struct rounded_plan {
    anekit_array *operands; /* rewritten at each run */
    anekit_array *results;
    size_t reference_scratch;
} rounded_plan;

static size_t wide_bytes(const anekit_array *arrays, size_t count) {
    size_t bytes = 0;
    for (size_t index = 0; index < count; index++) {
        if (arrays[index].type.dtype == ANEKIT_FP16) {
            bytes += ak_sim_bytes(ak_sim_count(&arrays[index]), sizeof(float));
        }
    }
    return bytes;
}

/* Copies the arrays, giving each fp16 one room for fp32. Returns the memory that is left. */
static char *widen(const anekit_array *arrays, size_t count, char *memory, anekit_array *wide) {
    for (size_t index = 0; index < count; index++) {
        wide[index] = arrays[index];
        if (arrays[index].type.dtype == ANEKIT_FP16) {
            wide[index].type.dtype = ANEKIT_FP32;
            wide[index].data = memory;
            memory += wide_bytes(&arrays[index], 1);
        }
    }
    return memory;
}

static anekit_status run_rounded(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const rounded_plan *plan = step->plan;
    const ak_node *node = step->node;
    char *memory = (char *)workshop->scratch + plan->reference_scratch;
    memory = widen(step->operands, node->input_count, memory, plan->operands);
    widen(step->results, node->result_count, memory, plan->results);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const anekit_array *operand = &step->operands[slot];
        if (operand->type.dtype == ANEKIT_FP16) {
            workshop->kernels->read(operand->data, ak_sim_count(operand),
                                    plan->operands[slot].data);
        }
    }
    ak_call call = {node, plan->operands};
    AK_TRY(ak_reference_run(&call, plan->results, workshop->scratch));
    for (size_t index = 0; index < node->result_count; index++) {
        const anekit_array *result = &step->results[index];
        if (result->type.dtype == ANEKIT_FP16) {
            workshop->kernels->round(plan->results[index].data, ak_sim_count(result), result->data);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_sim_prepare_rounded(ak_sim_compiler *compiler, ak_sim_step *step) {
    const ak_node *node = step->node;
    rounded_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_rounded);
    anekit_array *arrays =
        ak_arena_alloc(compiler->arena, node->input_count + node->result_count, sizeof *arrays);
    if (plan == NULL || arrays == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    plan->operands = arrays;
    plan->results = arrays + node->input_count;
    plan->reference_scratch =
        ak_sim_bytes((int64_t)ak_reference_scratch(&step->call, step->results), 1);
    step->scratch = plan->reference_scratch + wide_bytes(step->operands, node->input_count) +
                    wide_bytes(step->results, node->result_count);
    return ANEKIT_OK;
}
