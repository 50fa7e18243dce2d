/* From the fields of a task to the shapes and addresses of its operands. */
#include <inttypes.h>

#include "hwx/emulator/step.h"

#define MAX_ELEMENTS ((int64_t)1 << 32)

/* How many times over a source may be read, through strides of zero. */
#define MAX_REPEATS 64

static const char *const operand_names[] = {"source 1", "source 2", "the result"};

/* One operand of a task. */
typedef struct subject {
    const anekit_hwx *hwx;
    const ak_hwx_task *task;
    ak_hwx_operand_id id;
} subject;

static uint64_t get(subject of, ak_hwx_field_id field) {
    return ak_hwx_get(of.task, ak_hwx_operand_field(of.id, field));
}

static const char *name_of(subject of, ak_hwx_field_id field) {
    return ak_hwx_field_get(ak_hwx_operand_field(of.id, field))->name;
}

static anekit_status place_in_l2(subject of, ak_hwx_view *view) {
    view->space = AK_HWX_L2_SPACE;
    view->base = (int64_t)get(of, AK_HWX_SRC1_L2_BASE);
    view->strides[AK_HWX_G] = (int64_t)get(of, AK_HWX_SRC1_L2_GROUP);
    view->strides[AK_HWX_C] = (int64_t)get(of, AK_HWX_SRC1_L2_CHANNEL);
    view->strides[AK_HWX_H] = (int64_t)get(of, AK_HWX_SRC1_L2_ROW);
    if (view->base + ak_hwx_view_span(view) > AK_HWX_L2_BYTES) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: %" PRId64 " bytes at 0x%" PRIx64 " run outside the 2 MiB of L2",
                       operand_names[of.id], ak_hwx_view_span(view), view->base);
    }
    return ANEKIT_OK;
}

static anekit_status read_memory_format(subject of, ak_hwx_view *view) {
    AK_TRY(ak_hwx_check_choice(of.task, ak_hwx_operand_field(of.id, AK_HWX_SRC1_FORMAT)));
    uint64_t format = get(of, AK_HWX_SRC1_FORMAT);
    anekit_dtype dtype = ANEKIT_FP16;
    if (format == AK_HWX_FORMAT_INT8 || format == AK_HWX_FORMAT_UINT8) {
        dtype = format == AK_HWX_FORMAT_INT8 ? ANEKIT_INT8 : ANEKIT_UINT8;
    }
    if (dtype != view->dtype) {
        return ak_fail(ANEKIT_UNSUPPORTED, "%s is %s but %s is %s, which is not modelled",
                       name_of(of, AK_HWX_SRC1_FORMAT), anekit_dtype_name(dtype),
                       name_of(of, AK_HWX_SRC1_TYPE), anekit_dtype_name(view->dtype));
    }
    view->dtype = format == AK_HWX_FORMAT_FP32 ? ANEKIT_FP32 : dtype;
    view->interleave = (int64_t)get(of, AK_HWX_SRC1_INTERLEAVE);
    if (view->interleave == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s is 0", name_of(of, AK_HWX_SRC1_INTERLEAVE));
    }
    return ANEKIT_OK;
}

static anekit_status place_in_slot(subject of, ak_hwx_view *view) {
    ak_hwx_field_id enable = ak_hwx_operand_field(of.id, AK_HWX_SRC1_DMA_ENABLE);
    bool has_switch = ak_hwx_place_of(of.task->generation, enable).space != AK_HWX_NOWHERE;
    if (has_switch && !ak_hwx_get(of.task, enable)) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s moves by DMA, but %s is 0", operand_names[of.id],
                       name_of(of, AK_HWX_SRC1_DMA_ENABLE));
    }
    AK_TRY(read_memory_format(of, view));
    view->strides[AK_HWX_G] = (int64_t)get(of, AK_HWX_SRC1_GROUP);
    view->strides[AK_HWX_C] = (int64_t)get(of, AK_HWX_SRC1_CHANNEL);
    view->strides[AK_HWX_H] = (int64_t)get(of, AK_HWX_SRC1_ROW);
    uint64_t slot = get(of, AK_HWX_SRC1_HAS_SLOT) ? get(of, AK_HWX_SRC1_SLOT) : AK_HWX_NO_SLOT;
    uint64_t base = get(of, AK_HWX_SRC1_BASE);
    AK_TRY(ak_hwx_check_range(of.hwx, operand_names[of.id], slot, base, ak_hwx_view_span(view)));
    view->space = (int)slot;
    view->base = (int64_t)base;
    anekit_hwx_slot found = anekit_hwx_get_slot(of.hwx, view->space);
    if (of.id == AK_HWX_DST && found.role != ANEKIT_HWX_OUTPUT &&
        found.role != ANEKIT_HWX_SCRATCH) {
        return ak_fail(ANEKIT_INVALID_DATA, "the result goes to slot %d (%s), which is read-only",
                       view->space, found.role_name);
    }
    return ANEKIT_OK;
}

static void place_in_stream(ak_hwx_view *view) {
    view->space = AK_HWX_STREAM_SPACE;
    int64_t stride = ak_hwx_element_size(view);
    for (int axis = AK_HWX_W; axis > AK_HWX_G; axis--) {
        stride *= view->dims[axis];
        view->strides[axis - 1] = stride;
    }
}

/* A source holds a tile's rows in L2 at once. Of a result only one row is certain. */
static void find_staging(subject of, ak_hwx_operand *operand) {
    int64_t tile = (int64_t)ak_hwx_get(of.task, AK_HWX_TILE_HEIGHT);
    int64_t rows = of.id == AK_HWX_DST ? 1 : ak_min(tile, operand->view.dims[AK_HWX_H]);
    operand->staging_base = (int64_t)get(of, AK_HWX_SRC1_L2_BASE);
    operand->staging_bytes = ak_max(rows * (int64_t)get(of, AK_HWX_SRC1_L2_ROW), 16);
}

static anekit_status set_shape(const int64_t dims[AK_HWX_AXES], bool is_transposed,
                               ak_hwx_view *view) {
    view->is_transposed = is_transposed;
    int64_t count = 1;
    for (int axis = 0; axis < AK_HWX_AXES; axis++) {
        bool is_swapped = is_transposed && (axis == AK_HWX_C || axis == AK_HWX_W);
        view->dims[axis] = dims[is_swapped ? AK_HWX_C + AK_HWX_W - axis : axis];
        count *= dims[axis];
        if (count == 0 || count > MAX_ELEMENTS) {
            return ak_fail(ANEKIT_INVALID_DATA, "an operand cannot be %dx%dx%dx%d", (int)dims[0],
                           (int)dims[1], (int)dims[2], (int)dims[3]);
        }
    }
    return ANEKIT_OK;
}

static anekit_status plan_operand(subject of, const int64_t dims[AK_HWX_AXES], bool is_transposed,
                                  ak_hwx_operand *operand) {
    static const anekit_dtype dtypes[] = {
        [AK_HWX_UINT8] = ANEKIT_UINT8, [AK_HWX_INT8] = ANEKIT_INT8, [AK_HWX_FP16] = ANEKIT_FP16};
    AK_TRY(ak_hwx_check_choice(of.task, ak_hwx_operand_field(of.id, AK_HWX_SRC1_TYPE)));
    ak_hwx_view *view = &operand->view;
    *view = (ak_hwx_view){.dtype = dtypes[get(of, AK_HWX_SRC1_TYPE)], .interleave = 1};
    AK_TRY(set_shape(dims, is_transposed, view));
    uint64_t kind = get(of, AK_HWX_SRC1_KIND);
    if (of.id == AK_HWX_SRC2 && ak_hwx_get(of.task, AK_HWX_SRC2_BY_DMA)) {
        kind = AK_HWX_BY_DMA;
    }
    switch (kind) {
    case AK_HWX_IN_L2:
        return place_in_l2(of, view);
    case AK_HWX_STREAMED:
        place_in_stream(view);
        return ANEKIT_OK;
    case AK_HWX_BY_DMA_KEPT:
        operand->kept = *view;
        AK_TRY(place_in_l2(of, &operand->kept));
        return place_in_slot(of, view);
    default:
        find_staging(of, operand);
        return place_in_slot(of, view);
    }
}

static anekit_status plan_source(subject of, ak_hwx_step *step) {
    uint64_t broadcast = ak_hwx_get(of.task, AK_HWX_SRC1_BROADCAST + of.id);
    int64_t dims[AK_HWX_AXES] = {
        step->in[AK_HWX_G],
        broadcast & AK_HWX_ALONG_CHANNELS ? 1 : step->in[AK_HWX_C],
        broadcast & AK_HWX_ALONG_HEIGHT ? 1 : step->in[AK_HWX_H],
        broadcast & AK_HWX_ALONG_WIDTH ? 1 : step->in[AK_HWX_W],
    };
    if (of.id == AK_HWX_SRC2 && step->type == AK_HWX_TASK_GAIN_OFFSET) {
        dims[AK_HWX_H] = 2;
        dims[AK_HWX_W] = 1;
    }
    bool is_transposed = ak_hwx_get(of.task, AK_HWX_SRC1_TRANSPOSE + of.id);
    return plan_operand(of, dims, is_transposed, &step->operands[of.id]);
}

static anekit_status plan_result(subject of, ak_hwx_step *step) {
    bool reduces = step->type == AK_HWX_TASK_REDUCE;
    int64_t dims[AK_HWX_AXES] = {step->out[AK_HWX_G], step->out[AK_HWX_C],
                                 reduces ? 1 : step->out[AK_HWX_H],
                                 reduces ? 1 : step->out[AK_HWX_W]};
    bool is_transposed = ak_hwx_get(of.task, step->type == AK_HWX_TASK_NE ? AK_HWX_NE_TRANSPOSE
                                                                          : AK_HWX_PE_TRANSPOSE);
    return plan_operand(of, dims, is_transposed, &step->operands[AK_HWX_DST]);
}

/* Keeps the work of a task in proportion to the memory that it touches. */
static anekit_status check_extents(const ak_hwx_step *step) {
    const ak_hwx_view *result = &step->operands[AK_HWX_DST].view;
    if (ak_hwx_view_count(result) * ak_hwx_element_size(result) > ak_hwx_view_span(result)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the strides of the result, %s, make it overwrite itself",
                       ak_hwx_view_label(result).text);
    }
    int64_t touched = 0;
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        const ak_hwx_view *view = &step->operands[id].view;
        if (ak_hwx_is_used(view)) {
            touched += ak_min(ak_hwx_view_span(view), ak_hwx_view_count(view));
        }
    }
    double elements = 1;
    for (int axis = 0; axis < AK_HWX_AXES; axis++) {
        elements *= (double)step->in[axis];
    }
    if (elements > MAX_REPEATS * (double)touched) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "it reads %.0f elements from operands that hold %" PRId64
                       "; a size or a stride is wrong",
                       elements, touched);
    }
    return ANEKIT_OK;
}

static anekit_status check_stream(const ak_hwx_step *step, const ak_hwx_step *previous) {
    const ak_hwx_view *sent = previous == NULL ? NULL : &previous->operands[AK_HWX_DST].view;
    bool is_sent = sent != NULL && sent->space == AK_HWX_STREAM_SPACE;
    bool is_taken = false;
    for (int id = AK_HWX_SRC1; id <= AK_HWX_SRC2; id++) {
        const ak_hwx_view *view = &step->operands[id].view;
        if (view->space != AK_HWX_STREAM_SPACE) {
            continue;
        }
        if (!is_sent || sent->dtype != view->dtype ||
            memcmp(sent->dims, view->dims, sizeof view->dims) != 0) {
            return ak_fail(ANEKIT_INVALID_DATA, "%s is %s, but the task before sends %s",
                           operand_names[id], ak_hwx_view_label(view).text,
                           is_sent ? ak_hwx_view_label(sent).text : "nothing");
        }
        is_taken = true;
    }
    if (is_sent && !is_taken) {
        return ak_fail(ANEKIT_INVALID_DATA, "it does not take what the task before streams to it");
    }
    return ANEKIT_OK;
}

static void set_zero_point(const ak_hwx_task *task, ak_hwx_field_id id, ak_hwx_operand *operand) {
    uint8_t code = (uint8_t)ak_hwx_get(task, id);
    operand->zero_point = operand->view.dtype == ANEKIT_INT8 ? (int8_t)code : code;
}

static void read_geometry(ak_hwx_step *step) {
    static const ak_hwx_field_id in[] = {AK_HWX_GROUPS, AK_HWX_IN_CHANNELS, AK_HWX_IN_HEIGHT,
                                         AK_HWX_IN_WIDTH};
    static const ak_hwx_field_id out[] = {AK_HWX_GROUPS, AK_HWX_OUT_CHANNELS, AK_HWX_OUT_HEIGHT,
                                          AK_HWX_OUT_WIDTH};
    for (int axis = 0; axis < AK_HWX_AXES; axis++) {
        step->in[axis] = (int64_t)ak_hwx_get(step->task, in[axis]);
        step->out[axis] = (int64_t)ak_hwx_get(step->task, out[axis]);
    }
}

anekit_status ak_hwx_plan_step(const anekit_hwx *hwx, const ak_hwx_task *task,
                               const ak_hwx_step *previous, ak_hwx_step *out_step) {
    ak_hwx_step *step = out_step;
    *step = (ak_hwx_step){
        .task = task,
        .type = (ak_hwx_task_type)ak_hwx_get(task, AK_HWX_TASK_TYPE),
        .parameters = {.slot = AK_HWX_NO_SLOT, .table_slot = AK_HWX_NO_SLOT},
    };
    read_geometry(step);
    AK_TRY(ak_hwx_check_bits(task));
    AK_TRY(ak_hwx_check_engine(step));
    AK_TRY(plan_source((subject){hwx, task, AK_HWX_SRC1}, step));
    AK_TRY(plan_result((subject){hwx, task, AK_HWX_DST}, step));
    if (step->type == AK_HWX_TASK_NE) {
        AK_TRY(ak_hwx_locate_parameters(hwx, task, &step->parameters));
        set_zero_point(task, AK_HWX_NE_ZERO_POINT, &step->operands[AK_HWX_DST]);
    } else {
        if (ak_hwx_get(task, AK_HWX_PE_SECOND) != AK_HWX_SECOND_NONE) {
            AK_TRY(plan_source((subject){hwx, task, AK_HWX_SRC2}, step));
        }
        for (int id = 0; id < AK_HWX_OPERANDS; id++) {
            set_zero_point(task, AK_HWX_PE_SRC1_ZERO_POINT + id, &step->operands[id]);
        }
    }
    AK_TRY(check_extents(step));
    return check_stream(step, previous);
}
