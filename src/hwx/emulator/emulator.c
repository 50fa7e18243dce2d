/* The emulator's memory, and the loop over the tasks. */
#include "hwx/emulator/emulator.h"

#include <inttypes.h>

#include "base/arguments.h"
#include "base/memory.h"
#include "hwx/emulator/step.h"

struct anekit_emulator {
    const anekit_hwx *hwx;
    anekit_emulator_options options;
    ak_hwx_step *steps;
    ak_hwx_bench bench;
    ak_hwx_hazards hazards;
    void *blocks[AK_HWX_SPACES + 16]; /* what the bench has allocated */
    size_t block_count;
};

/* The most that any step needs, in elements. */
typedef struct needs {
    int64_t dense[AK_HWX_OPERANDS];
    int64_t stream_bytes;
    int64_t weights;
    int64_t filters;
    int64_t sums;
} needs;

static needs find_needs(const anekit_emulator *emulator) {
    needs most = {0};
    for (size_t index = 0; index < emulator->hwx->task_count; index++) {
        const ak_hwx_step *step = &emulator->steps[index];
        for (int id = 0; id < AK_HWX_OPERANDS; id++) {
            most.dense[id] = ak_max(most.dense[id], ak_hwx_view_count(&step->operands[id].view));
        }
        const ak_hwx_view *result = &step->operands[AK_HWX_DST].view;
        if (result->space == AK_HWX_STREAM_SPACE) {
            most.stream_bytes = ak_max(most.stream_bytes, ak_hwx_view_span(result));
        }
        if (step->type == AK_HWX_TASK_NE) {
            const ak_hwx_weight_layout *layout = &step->parameters.layout;
            most.weights = ak_max(most.weights, layout->filters * layout->terms);
            most.filters = ak_max(most.filters, layout->filters);
            most.sums = ak_max(most.sums, ak_hwx_view_count(result) / step->out[AK_HWX_G]);
        }
    }
    return most;
}

static anekit_status check_memory(const anekit_emulator *emulator, const needs *most) {
    int64_t bytes = most->stream_bytes + 2 * most->weights + 8 * most->sums;
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        bytes += 2 * most->dense[id];
    }
    for (int index = 0; index < AK_HWX_SLOTS; index++) {
        const ak_hwx_slot *slot = &emulator->hwx->slots[index];
        bool has_shadow = slot->role == ANEKIT_HWX_SCRATCH || slot->role == ANEKIT_HWX_OUTPUT;
        bytes += slot->data != NULL ? 0 : slot->size * (has_shadow ? 1 + AK_HWX_SHADOW_BYTES : 1);
    }
    int64_t limit = emulator->options.memory_limit;
    if (limit > 0 && bytes > limit) {
        return ak_fail(ANEKIT_LIMIT,
                       "emulation needs %" PRId64 " bytes, above the limit of %" PRId64, bytes,
                       limit);
    }
    return ak_check_memory(bytes, "emulating this program");
}

/* Zeroed. A failure sticks in `status`. */
static void *allocate(anekit_emulator *emulator, int64_t count, size_t size,
                      anekit_status *status) {
    void *block = *status == ANEKIT_OK ? ak_alloc((size_t)count + 1, size) : NULL;
    emulator->blocks[emulator->block_count++] = block;
    *status = block == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
    return block;
}

static anekit_status create_workshop(anekit_emulator *emulator) {
    ak_ane_workshop *workshop = &emulator->bench.workshop;
    workshop->kernels = ak_ane_kernels_for(ak_isa_current());
    AK_TRY(ak_pool_acquire(emulator->options.threads, &workshop->pool));
    /* Neither generation uses Winograd's method, so one size serves every shape. */
    ak_ane_conv unit = ak_ane_conv_unit();
    workshop->scratch =
        ak_alloc_aligned(ak_ane_conv_scratch(&unit, ak_pool_threads(workshop->pool)));
    emulator->blocks[emulator->block_count++] = workshop->scratch;
    return workshop->scratch == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

static anekit_status create_bench(anekit_emulator *emulator) {
    needs most = find_needs(emulator);
    AK_TRY(check_memory(emulator, &most));
    ak_hwx_bench *bench = &emulator->bench;
    anekit_status status = ANEKIT_OK;
    for (int index = 0; index < AK_HWX_SLOTS; index++) {
        const ak_hwx_slot *slot = &emulator->hwx->slots[index];
        bench->spaces[index] = slot->data;
        if (slot->data == NULL && slot->role != ANEKIT_HWX_EMPTY) {
            bench->spaces[index] = allocate(emulator, slot->size, 1, &status);
        }
    }
    bench->spaces[AK_HWX_L2_SPACE] = allocate(emulator, AK_HWX_L2_BYTES, 1, &status);
    bench->spaces[AK_HWX_STREAM_SPACE] = allocate(emulator, most.stream_bytes, 1, &status);
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        bench->dense[id] = allocate(emulator, most.dense[id], sizeof(uint16_t), &status);
    }
    bench->filters.weights = allocate(emulator, most.weights, sizeof(uint16_t), &status);
    bench->filters.biases = allocate(emulator, most.filters, sizeof(uint16_t), &status);
    bench->filters.scales = allocate(emulator, most.filters, sizeof(uint16_t), &status);
    bench->sums = allocate(emulator, most.sums, sizeof(double), &status);
    bench->ones = allocate(emulator, most.filters, sizeof(double), &status);
    bench->lookups = allocate(emulator, AK_HALF_PATTERNS, sizeof(uint16_t), &status);
    AK_TRY(status);
    for (int64_t filter = 0; filter < most.filters; filter++) {
        bench->ones[filter] = 1;
    }
    return create_workshop(emulator);
}

static anekit_status check_program(const anekit_hwx *hwx) {
    if (hwx->generation->column < 0) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "the fields of %s (%s) are not known; only h13 and h16g can be emulated",
                       hwx->generation->name, hwx->generation->chips);
    }
    if (hwx->is_bare || hwx->task_count == 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a bare stream of tasks does not say what its tensors "
                                           "are; only a whole HWX file can be run");
    }
    for (size_t index = 0; index < hwx->tensor_count; index++) {
        const anekit_hwx_tensor *tensor = &hwx->tensors[index];
        if (tensor->type.dims[3] > 1 &&
            8 * tensor->strides[3] != anekit_dtype_bits(tensor->type.dtype)) {
            return ak_fail(ANEKIT_UNSUPPORTED,
                           "'%s' has gaps between the elements of a row, which is not modelled",
                           tensor->name);
        }
    }
    return ANEKIT_OK;
}

static anekit_status prepare(anekit_emulator *emulator) {
    const anekit_hwx *hwx = emulator->hwx;
    emulator->steps = ak_alloc(hwx->task_count, sizeof *emulator->steps);
    if (emulator->steps == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t index = 0; index < hwx->task_count; index++) {
        ak_hwx_step *step = &emulator->steps[index];
        anekit_status status =
            ak_hwx_plan_step(hwx, &hwx->tasks[index], index == 0 ? NULL : step - 1, step);
        AK_TRY(ak_with_context(status, "task %zu", index));
    }
    if (emulator->steps[hwx->task_count - 1].operands[AK_HWX_DST].view.space ==
        AK_HWX_STREAM_SPACE) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the last task streams its result, but no task follows");
    }
    AK_TRY(create_bench(emulator));
    return ak_hwx_find_hazards(hwx, emulator->steps, &emulator->hazards);
}

anekit_status anekit_emulator_create(const anekit_hwx *hwx, const anekit_emulator_options *options,
                                     anekit_emulator **out_emulator) {
    AK_REQUIRE(out_emulator);
    *out_emulator = NULL;
    AK_REQUIRE(hwx);
    AK_TRY(check_program(hwx));
    anekit_emulator *emulator = ak_alloc(1, sizeof *emulator);
    if (emulator == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    emulator->hwx = hwx;
    if (options != NULL) {
        emulator->options = *options;
    }
    anekit_status status = prepare(emulator);
    if (status != ANEKIT_OK) {
        anekit_emulator_free(emulator);
        return status;
    }
    *out_emulator = emulator;
    return ANEKIT_OK;
}

void anekit_emulator_free(anekit_emulator *emulator) {
    if (emulator == NULL) {
        return;
    }
    for (size_t index = 0; index < emulator->block_count; index++) {
        ak_free(emulator->blocks[index]);
    }
    ak_pool_release(emulator->bench.workshop.pool);
    ak_arena_free(&emulator->hazards.arena);
    ak_free(emulator->steps);
    ak_free(emulator);
}

const anekit_hazard *anekit_emulator_hazards(const anekit_emulator *emulator, size_t *out_count) {
    if (out_count != NULL) {
        *out_count = emulator != NULL ? emulator->hazards.count : 0;
    }
    return emulator != NULL ? emulator->hazards.items : NULL;
}

const anekit_hwx *ak_emulator_program(const anekit_emulator *emulator) {
    return emulator->hwx;
}

uint8_t *ak_emulator_tensor_bytes(const anekit_emulator *emulator,
                                  const anekit_hwx_tensor *tensor) {
    return emulator->bench.spaces[tensor->slot];
}

static anekit_status run_step(const ak_hwx_step *step, const ak_hwx_bench *bench) {
    uint8_t *l2 = bench->spaces[AK_HWX_L2_SPACE];
    for (int id = AK_HWX_SRC1; id <= AK_HWX_SRC2; id++) {
        const ak_hwx_operand *source = &step->operands[id];
        ak_hwx_gather(&source->view, bench->spaces[source->view.space], bench->dense[id]);
        ak_hwx_scatter(&source->kept, bench->dense[id], l2);
    }
    if (step->type == AK_HWX_TASK_NE) {
        AK_TRY(ak_hwx_run_ne(step, bench));
    } else {
        ak_hwx_run_pe(step, bench);
    }
    const ak_hwx_operand *result = &step->operands[AK_HWX_DST];
    ak_hwx_scatter(&result->view, bench->dense[AK_HWX_DST], bench->spaces[result->view.space]);
    ak_hwx_scatter(&result->kept, bench->dense[AK_HWX_DST], l2);
    return ANEKIT_OK;
}

anekit_status anekit_emulator_run(anekit_emulator *emulator) {
    AK_REQUIRE(emulator);
    for (size_t index = 0; index < emulator->hwx->task_count; index++) {
        const ak_hwx_step *step = &emulator->steps[index];
        AK_TRY(ak_with_context(run_step(step, &emulator->bench), "task %zu", index));
        if (emulator->options.trace != NULL) {
            ak_hwx_trace_step(step, index, &emulator->bench, &emulator->options);
        }
    }
    return ANEKIT_OK;
}
