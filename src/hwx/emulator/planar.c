/* The planar engine. Each result is worked out exactly and rounded once. */
#include "hwx/emulator/step.h"

typedef struct settings {
    uint64_t operation;
    uint64_t reduction;
    double pre_scale;
    double second_sign; /* 0 without a second operand */
    double scale;
    double bias;
    double final_scale;
    bool takes_magnitude;
    bool takes_reciprocal;
} settings;

/* One row of a source, which repeats along the axes where its extent is 1. */
typedef struct source_row {
    const uint16_t *elements;
    int64_t step;
    anekit_dtype dtype;
    int32_t zero_point;
} source_row;

static settings read_settings(const ak_hwx_task *task) {
    uint64_t second = ak_hwx_get(task, AK_HWX_PE_SECOND);
    return (settings){
        .operation = ak_hwx_get(task, AK_HWX_PE_OPERATION),
        .reduction = ak_hwx_get(task, AK_HWX_PE_REDUCTION),
        .pre_scale = ak_hwx_get_real(task, AK_HWX_PE_PRE_SCALE),
        .second_sign = (second == AK_HWX_SECOND_SOURCE) - (second == AK_HWX_SECOND_NEGATED),
        .scale = ak_hwx_get_real(task, AK_HWX_PE_SCALE),
        .bias = ak_hwx_get_real(task, AK_HWX_PE_BIAS),
        .final_scale = ak_hwx_get_real(task, AK_HWX_PE_FINAL_SCALE),
        .takes_magnitude = ak_hwx_get(task, AK_HWX_PE_CONDITION) == AK_HWX_CONDITION_ABS,
        .takes_reciprocal = ak_hwx_get(task, AK_HWX_PE_FINISH) == AK_HWX_FINISH_RECIPROCAL,
    };
}

static source_row row_of(const ak_hwx_step *step, const ak_hwx_bench *bench, int id, int64_t plane,
                         int64_t y) {
    const ak_hwx_operand *source = &step->operands[id];
    int64_t channels = ak_hwx_view_dim(&source->view, AK_HWX_C);
    int64_t height = ak_hwx_view_dim(&source->view, AK_HWX_H);
    int64_t width = ak_hwx_view_dim(&source->view, AK_HWX_W);
    int64_t own_plane = channels == 1 ? plane / step->in[AK_HWX_C] : plane;
    return (source_row){bench->dense[id] + (own_plane * height + y % height) * width, width > 1,
                        source->view.dtype, source->zero_point};
}

static inline double value_at(const source_row *row, int64_t x) {
    return ak_hwx_value_of(row->dtype, row->zero_point, row->elements[x * row->step]);
}

static inline double combine(uint64_t operation, double first, double second) {
    switch (operation) {
    case AK_HWX_PE_ADD:
        return first + second;
    case AK_HWX_PE_MULTIPLY:
        return first * second;
    case AK_HWX_PE_MAX:
        return first > second ? first : second;
    default:
        return first < second ? first : second;
    }
}

/* Source 1, source 2, and the gains of a task that has them. */
static inline double evaluate(const settings *how, const source_row rows[3], int64_t x) {
    double value = value_at(&rows[0], x) * how->pre_scale;
    if (rows[2].elements != NULL) {
        value *= value_at(&rows[2], x);
    }
    if (rows[1].elements != NULL) {
        value = combine(how->operation, value, how->second_sign * value_at(&rows[1], x));
    }
    value = value * how->scale + how->bias;
    return how->takes_magnitude ? fabs(value) : value;
}

static void find_rows(const ak_hwx_step *step, const ak_hwx_bench *bench, int64_t plane, int64_t y,
                      source_row rows[3]) {
    bool has_gains = step->type == AK_HWX_TASK_GAIN_OFFSET;
    bool has_second = ak_hwx_is_used(&step->operands[AK_HWX_SRC2].view);
    rows[0] = row_of(step, bench, AK_HWX_SRC1, plane, y);
    rows[1] =
        has_second ? row_of(step, bench, AK_HWX_SRC2, plane, has_gains ? 0 : y) : (source_row){0};
    rows[2] = has_gains ? row_of(step, bench, AK_HWX_SRC2, plane, 1) : (source_row){0};
}

static double reduce_plane(const ak_hwx_step *step, const ak_hwx_bench *bench, const settings *how,
                           int64_t plane) {
    uint64_t operation = AK_HWX_PE_ADD;
    double total = 0;
    if (how->reduction != AK_HWX_REDUCE_SUM) {
        operation = how->reduction == AK_HWX_REDUCE_MAX ? AK_HWX_PE_MAX : AK_HWX_PE_MIN;
        total = how->reduction == AK_HWX_REDUCE_MAX ? -INFINITY : INFINITY;
    }
    for (int64_t y = 0; y < step->in[AK_HWX_H]; y++) {
        source_row rows[3];
        find_rows(step, bench, plane, y, rows);
        for (int64_t x = 0; x < step->in[AK_HWX_W]; x++) {
            total = combine(operation, total, evaluate(how, rows, x));
        }
    }
    total *= how->final_scale;
    return how->takes_reciprocal ? 1 / total : total;
}

void ak_hwx_run_pe(const ak_hwx_step *step, const ak_hwx_bench *bench) {
    settings how = read_settings(step->task);
    const ak_hwx_operand *result = &step->operands[AK_HWX_DST];
    uint16_t *next = bench->dense[AK_HWX_DST];
    for (int64_t plane = 0; plane < step->in[AK_HWX_G] * step->in[AK_HWX_C]; plane++) {
        if (step->type == AK_HWX_TASK_REDUCE) {
            *next++ = ak_hwx_element_of(result, reduce_plane(step, bench, &how, plane));
            continue;
        }
        for (int64_t y = 0; y < step->in[AK_HWX_H]; y++) {
            source_row rows[3];
            find_rows(step, bench, plane, y, rows);
            for (int64_t x = 0; x < step->in[AK_HWX_W]; x++) {
                *next++ = ak_hwx_element_of(result, evaluate(&how, rows, x));
            }
        }
    }
}
