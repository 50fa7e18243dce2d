/* cast, quantize and dequantize. */
#include "engines/sim/step.h"
#include "ir/axes.h"

typedef struct channel {
    double factor;
    int32_t zero_point;
} channel;

typedef struct quantized_plan {
    channel *channels;
    int64_t channel_count;
    int64_t run_length; /* neighbouring elements that share a channel */
    int32_t low;        /* the range of the integers */
    int32_t high;
} quantized_plan;

static anekit_status cast_to_half(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    (void)workshop;
    uint16_t *halves = step->results[0].data;
    int64_t count = ak_sim_count(&step->results[0]);
    for (int64_t index = 0; index < count; index++) {
        double value = anekit_array_get(&step->operands[0], index);
        halves[index] = isnan(value) ? AK_HALF_INFINITY : ak_ane_round(value);
    }
    return ANEKIT_OK;
}

static anekit_status cast_from_half(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    (void)workshop;
    const uint16_t *halves = step->operands[0].data;
    const anekit_array *result = &step->results[0];
    bool is_integer = ak_dtype_is_integer(result->type.dtype);
    int64_t count = ak_sim_count(result);
    for (int64_t index = 0; index < count; index++) {
        double value = ak_ane_read(halves[index]);
        if (ak_ane_is_overflow(halves[index])) {
            value = copysign(INFINITY, value);
        }
        anekit_array_set(result, index, is_integer ? round(value) : value);
    }
    return ANEKIT_OK;
}

anekit_status ak_sim_prepare_cast(ak_sim_compiler *compiler, ak_sim_step *step) {
    anekit_dtype from = step->operands[0].type.dtype;
    anekit_dtype to = step->results[0].type.dtype;
    if (from == to) {
        step->is_alias = true;
    } else if (to == ANEKIT_FP16) {
        step->run = cast_to_half;
    } else if (from == ANEKIT_FP16 && to != ANEKIT_BOOL) {
        step->run = cast_from_half;
    } else {
        return ak_sim_prepare_plain(compiler, step);
    }
    return ANEKIT_OK;
}

static void convert_run(const ak_sim_step *step, const channel *by, int64_t first, int64_t end) {
    const quantized_plan *plan = step->plan;
    if (step->op == AK_OP_quantize) {
        const uint16_t *halves = step->operands[0].data;
        uint8_t *bytes = step->results[0].data;
        for (int64_t index = first; index < end; index++) {
            double scaled = ak_ane_read(halves[index]) * by->factor;
            bytes[index] =
                (uint8_t)ak_ane_to_integer(scaled, by->zero_point, plan->low, plan->high);
        }
        return;
    }
    const uint8_t *bytes = step->operands[0].data;
    uint16_t *halves = step->results[0].data;
    for (int64_t index = first; index < end; index++) {
        int32_t code = (uint8_t)(bytes[index] - plan->low) + plan->low;
        halves[index] = ak_ane_round((code - by->zero_point) * by->factor);
    }
}

static void convert_piece(void *context, int64_t piece, int worker) {
    (void)worker;
    const ak_sim_step *step = context;
    const quantized_plan *plan = step->plan;
    int64_t end = ak_min((piece + 1) * AK_SIM_TASK_SIZE, ak_sim_count(&step->results[0]));
    for (int64_t first = piece * AK_SIM_TASK_SIZE; first < end;) {
        int64_t run = first / plan->run_length;
        int64_t run_end = ak_min((run + 1) * plan->run_length, end);
        convert_run(step, &plan->channels[run % plan->channel_count], first, run_end);
        first = run_end;
    }
}

static anekit_status run_quantized(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    int64_t pieces = ak_ceil_div(ak_sim_count(&step->results[0]), AK_SIM_TASK_SIZE);
    ak_pool_run(workshop->pool, pieces, convert_piece, (void *)step);
    return ANEKIT_OK;
}

/* A parameter that is one number for all channels, or one for each. */
static double of_channel(const anekit_array *array, int64_t index) {
    return array == NULL ? 0 : anekit_array_get(array, ak_sim_count(array) == 1 ? 0 : index);
}

static anekit_status prepare_channels(ak_sim_compiler *compiler, ak_sim_step *step,
                                      const anekit_type *integers) {
    const anekit_array *scale = ak_sim_operand(step, "scale");
    const anekit_array *zero_point = ak_sim_operand(step, "zero_point");
    int64_t count = ak_max(ak_sim_count(scale), zero_point == NULL ? 1 : ak_sim_count(zero_point));
    quantized_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_quantized);
    channel *channels = ak_arena_alloc(compiler->arena, (size_t)count, sizeof *channels);
    if (plan == NULL || channels == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *plan = (quantized_plan){channels, count, anekit_type_count(integers),
                             (int32_t)ak_dtype_min(integers->dtype),
                             (int32_t)ak_dtype_max(integers->dtype)};
    if (count > 1) {
        int axis = 0;
        int64_t strides[ANEKIT_MAX_RANK];
        AK_TRY(ak_axis_resolve(&step->call, "axis", integers->rank, &axis));
        ak_dense_strides(integers, strides);
        plan->run_length = strides[axis];
    }
    for (int64_t index = 0; index < count; index++) {
        double step_size = of_channel(scale, index);
        channels[index].factor =
            ak_ane_constant(step->op == AK_OP_quantize ? 1 / step_size : step_size);
        channels[index].zero_point = (int32_t)of_channel(zero_point, index);
    }
    return ANEKIT_OK;
}

anekit_status ak_sim_prepare_quantize(ak_sim_compiler *compiler, ak_sim_step *step) {
    return prepare_channels(compiler, step, &step->results[0].type);
}

anekit_status ak_sim_prepare_dequantize(ak_sim_compiler *compiler, ak_sim_step *step) {
    const anekit_type *integers = &step->operands[0].type;
    if (step->results[0].type.dtype != ANEKIT_FP16 || ak_dtype_size(integers->dtype) != 1) {
        return ak_sim_prepare_plain(compiler, step);
    }
    return prepare_channels(compiler, step, integers);
}
