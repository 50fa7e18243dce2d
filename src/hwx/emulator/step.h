/* A task after checking: all that the emulator needs to run it. */
#ifndef AK_HWX_EMULATOR_STEP_H
#define AK_HWX_EMULATOR_STEP_H

#include "anekit/emulator.h"
#include "hwx/emulator/view.h"
#include "hwx/parameters.h"
#include "kernels/ane/conv.h"

typedef struct ak_hwx_operand {
    ak_hwx_view view;
    ak_hwx_view kept;     /* the copy that a transfer leaves in L2, if any */
    int64_t staging_base; /* the least part of L2 that a transfer passes through */
    int64_t staging_bytes;
    int32_t zero_point;
} ak_hwx_operand;

typedef struct ak_hwx_step {
    const ak_hwx_task *task;
    ak_hwx_task_type type;
    ak_hwx_operand operands[AK_HWX_OPERANDS];
    int64_t in[AK_HWX_AXES];
    int64_t out[AK_HWX_AXES];     /* before a reduction */
    ak_hwx_parameters parameters; /* of the convolution engine */
} ak_hwx_step;

static inline bool ak_hwx_is_used(const ak_hwx_view *view) {
    return view->dims[AK_HWX_G] != 0;
}

/* `previous` is null for the first task. */
anekit_status ak_hwx_plan_step(const anekit_hwx *hwx, const ak_hwx_task *task,
                               const ak_hwx_step *previous, ak_hwx_step *out_step);

/* Fails for a bit that has no field, or a field that has no model and is not at its default. */
anekit_status ak_hwx_check_bits(const ak_hwx_task *task);

/* Fails for a combination of fields that the task's engine is not known to take. */
anekit_status ak_hwx_check_engine(const ak_hwx_step *step);

/* Fails unless the field's value has a name. */
anekit_status ak_hwx_check_choice(const ak_hwx_task *task, ak_hwx_field_id id);

/* Memory for one step, sized for the largest. */
typedef struct ak_hwx_bench {
    uint8_t *spaces[AK_HWX_SPACES];
    uint16_t *dense[AK_HWX_OPERANDS];
    ak_hwx_filters filters;
    double *sums;      /* of one group */
    double *ones;      /* one for each filter */
    uint16_t *lookups; /* a table's result for every fp16 */
    ak_ane_workshop workshop;
} ak_hwx_bench;

/* Both turn the dense sources into the dense result. The first may change its source. */
anekit_status ak_hwx_run_ne(const ak_hwx_step *step, const ak_hwx_bench *bench);
void ak_hwx_run_pe(const ak_hwx_step *step, const ak_hwx_bench *bench);

/* The number that a dense element stands for. */
static inline double ak_hwx_value_of(anekit_dtype dtype, int32_t zero_point, uint16_t element) {
    if (dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8) {
        return (dtype == ANEKIT_INT8 ? (int8_t)element : element) - zero_point;
    }
    return ak_ane_read(element);
}

static inline uint16_t ak_hwx_element_of(const ak_hwx_operand *result, double value) {
    if (result->view.dtype == ANEKIT_INT8) {
        return (uint8_t)ak_ane_to_integer(value, result->zero_point, INT8_MIN, INT8_MAX);
    }
    if (result->view.dtype == ANEKIT_UINT8) {
        return (uint8_t)ak_ane_to_integer(value, result->zero_point, 0, UINT8_MAX);
    }
    return ak_ane_round(value);
}

typedef struct ak_hwx_hazards {
    ak_arena arena;
    anekit_hazard *items;
    size_t count;
    size_t capacity;
} ak_hwx_hazards;

/* The memory that finding them takes, for each byte of L2, scratch and outputs. */
#define AK_HWX_SHADOW_BYTES 4

/* Follows every byte of L2, scratch and the outputs through the steps. */
anekit_status ak_hwx_find_hazards(const anekit_hwx *hwx, const ak_hwx_step *steps,
                                  ak_hwx_hazards *hazards);

/* A tensor of the program, whose elements are packed within a row. */
ak_hwx_view ak_hwx_tensor_view(const anekit_hwx_tensor *tensor);

void ak_hwx_trace_step(const ak_hwx_step *step, size_t number, const ak_hwx_bench *bench,
                       const anekit_emulator_options *options);

#endif
