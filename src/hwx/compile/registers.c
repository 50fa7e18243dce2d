/* From a placed job to the fields of its task. As in Apple's programs, a register at its default is
 * left out, and so is the stride of an axis of extent 1. */
#include "hwx/compile/passes.h"

/* Events to log. */
#define EVENTS_AT_START 0x68
#define EVENT_AT_END 0x04000000
#define DEBUG_ALWAYS 0x20
#define DEBUG_AT_END 0x60
#define DEBUG_OF_ARITHMETIC 0xfff800

/* How the system cache is to treat what the DMA engines move. */
#define HINT_READ 0x2
#define HINT_READ_BACK 0x4
#define HINT_WRITE 0x3
#define HINT_WRITE_SCRATCH 0xf
#define REUSE_HINTS 0xce
#define REUSE_HINTS_READ_BACK 0x4e
#define AFTER_EARLIER_WRITE 0x10

#define ORDER_FOLLOWS_CLOSELY 1
#define ORDER_LEAVES_AT_ONCE 2
#define PADS_ROWS_WITH_ZEROS 3
#define CONV_TRACE_ID 0x100000
#define FP16_BINARY_POINT 0x3c
#define POWER_OF_INT8_CHAIN 3
#define TAG_MASK 0xff

typedef struct writer {
    const ak_job *job;
    ak_hwx_task *task;
    uint64_t number;
    bool is_last;
    int weights_slot;
} writer;

static void set_real(ak_hwx_task *task, ak_hwx_field_id id, double value) {
    ak_hwx_update(task, id, ak_hwx_real_bits(task->generation, id, value + 0.0));
}

static void write_header(const writer *to) {
    const ak_job *job = to->job;
    bool is_conv = job->type == AK_HWX_TASK_NE;
    bool only_copies =
        is_conv && job->mode == AK_HWX_MODE_PASS && job->activation == AK_HWX_ACTIVATION_NONE;
    uint64_t start = to->number == 0 ? EVENTS_AT_START : 0;
    ak_hwx_set(to->task, AK_HWX_TASK_NUMBER, to->number);
    ak_hwx_set(to->task, AK_HWX_TASK_TIME, (uint64_t)job->steering.time);
    ak_hwx_set(to->task, AK_HWX_TASK_EVENTS, start | (to->is_last ? EVENT_AT_END : 0));
    ak_hwx_set(to->task, AK_HWX_TASK_DEBUG_EVENTS,
               start | (to->is_last ? DEBUG_AT_END : DEBUG_ALWAYS) |
                   (only_copies ? 0 : DEBUG_OF_ARITHMETIC));
    ak_hwx_set(to->task, AK_HWX_TASK_LIVE_L2, job->steering.live_l2);
    ak_hwx_set(to->task, AK_HWX_TASK_START, 1);
    ak_hwx_set(to->task, AK_HWX_TASK_IS_LAST, to->is_last);
    int engines = 1 + ak_ceil_log2(job->cores) + job->steering.stacking + job->steering.is_fat;
    ak_hwx_set(to->task, AK_HWX_TASK_ENGINES, is_conv ? (uint64_t)engines : 0);
}

static void write_geometry(const writer *to) {
    static const ak_hwx_field_id inputs[] = {AK_HWX_GROUPS, AK_HWX_IN_CHANNELS, AK_HWX_IN_HEIGHT,
                                             AK_HWX_IN_WIDTH};
    static const ak_hwx_field_id outputs[] = {AK_HWX_GROUPS, AK_HWX_OUT_CHANNELS, AK_HWX_OUT_HEIGHT,
                                              AK_HWX_OUT_WIDTH};
    const ak_job *job = to->job;
    for (int axis = 0; axis < AK_JOB_AXES; axis++) {
        int64_t in = job->in[axis];
        int64_t out = job->out[axis];
        if (job->steering.folded_width > 0 && axis >= AK_ROW) {
            int64_t width = job->steering.folded_width;
            in = axis == AK_ROW ? job->in[AK_COLUMN] / width : width;
            out = in;
        }
        ak_hwx_update(to->task, inputs[axis], (uint64_t)in);
        ak_hwx_update(to->task, outputs[axis], (uint64_t)out);
    }
    ak_hwx_update(to->task, AK_HWX_TASK_TYPE, job->type);
    ak_hwx_set(to->task, AK_HWX_TILE_HEIGHT, (uint64_t)job->steering.tile_height);
    ak_hwx_set(to->task, AK_HWX_TRACE_ID, job->type == AK_HWX_TASK_NE ? CONV_TRACE_ID : 0);
    ak_hwx_update(to->task, AK_HWX_L2_PADDING,
                  job->reduction == AK_HWX_REDUCE_MAX || job->mode == AK_HWX_MODE_MAX);
}

static void set_operand(const writer *to, int operand, ak_hwx_field_id id, int64_t value) {
    ak_hwx_set(to->task, ak_hwx_operand_field((ak_hwx_operand_id)operand, id), (uint64_t)value);
}

static void update_operand(const writer *to, int operand, ak_hwx_field_id id, int64_t value) {
    ak_hwx_update(to->task, ak_hwx_operand_field((ak_hwx_operand_id)operand, id), (uint64_t)value);
}

static void write_resident(const writer *to, int operand) {
    static const ak_hwx_field_id strides[] = {AK_HWX_SRC1_L2_GROUP, AK_HWX_SRC1_L2_CHANNEL,
                                              AK_HWX_SRC1_L2_ROW};
    const ak_job *job = to->job;
    const ak_view *view = &job->views[operand];
    const ak_store *store = view->store;
    int64_t size = ak_store_element_size(store);
    ak_extents extents = ak_job_extents(job, operand);
    update_operand(to, operand, AK_HWX_SRC1_L2_BASE,
                   store->area.base + ak_store_l2_bytes(store, view->first_row) +
                       view->first_column * size);
    for (int axis = 0; axis < AK_COLUMN; axis++) {
        if (extents.of[axis] > 1) {
            update_operand(to, operand, strides[axis], ak_store_l2_bytes(store, view->steps[axis]));
        }
    }
    if (operand == AK_HWX_SRC1 && job->steering.folded_width > 0) {
        set_operand(to, operand, AK_HWX_SRC1_L2_ROW, job->steering.folded_width * size);
    }
    if (operand == AK_HWX_SRC1 && job->steering.follows_closely) {
        set_operand(to, operand, AK_HWX_SRC1_ORDER, ORDER_FOLLOWS_CLOSELY);
    }
    if (operand == AK_HWX_DST && ak_view_uses_dma(&job->views[AK_HWX_SRC1])) {
        update_operand(to, operand, AK_HWX_SRC1_L2_WIDTH, size - 1);
    }
}

static void write_staging(const writer *to, int operand) {
    const ak_view *view = &to->job->views[operand];
    const ak_area *area = &to->job->steering.areas[operand];
    set_operand(to, operand, AK_HWX_SRC1_KIND, AK_HWX_BY_DMA);
    set_operand(to, operand, AK_HWX_SRC1_L2_WIDTH, ak_store_element_size(view->store) - 1);
    set_operand(to, operand, AK_HWX_SRC1_L2_INTERLEAVE, ak_max(view->interleave, 1));
    update_operand(to, operand, AK_HWX_SRC1_L2_BASE, area->base);
    update_operand(to, operand, AK_HWX_SRC1_L2_CHANNEL, area->channel);
    update_operand(to, operand, AK_HWX_SRC1_L2_ROW, area->row);
    update_operand(to, operand, AK_HWX_SRC1_L2_DEPTH, area->group);
    update_operand(to, operand, AK_HWX_SRC1_L2_GROUP, area->group);
}

static void write_hints(const writer *to, int operand) {
    bool is_scratch = to->job->views[operand].store->home == AK_HOME_SCRATCH;
    if (operand == AK_HWX_DST) {
        bool leaves_at_once = to->job->steering.gather_stride == 0;
        set_operand(to, operand, AK_HWX_SRC1_DMA_HINT,
                    is_scratch ? HINT_WRITE_SCRATCH : HINT_WRITE);
        set_operand(to, operand, AK_HWX_SRC1_ORDER, leaves_at_once ? ORDER_LEAVES_AT_ONCE : 0);
        ak_hwx_set(to->task, AK_HWX_DST_BUFFERED, leaves_at_once);
        ak_hwx_set(to->task, AK_HWX_DST_ZERO_PADDING, PADS_ROWS_WITH_ZEROS);
        return;
    }
    bool is_first = operand == AK_HWX_SRC1;
    set_operand(to, operand, AK_HWX_SRC1_DMA_HINT, is_scratch ? HINT_READ_BACK : HINT_READ);
    ak_hwx_set(to->task, is_first ? AK_HWX_SRC1_REUSE_HINTS : AK_HWX_SRC2_REUSE_HINTS,
               is_scratch ? REUSE_HINTS_READ_BACK : REUSE_HINTS);
    ak_hwx_set(to->task, is_first ? AK_HWX_SRC1_DEPENDENCY : AK_HWX_SRC2_DEPENDENCY,
               is_scratch ? AFTER_EARLIER_WRITE : 0);
}

static void write_dma(const writer *to, int operand) {
    static const ak_hwx_field_id strides[] = {AK_HWX_SRC1_GROUP, AK_HWX_SRC1_CHANNEL,
                                              AK_HWX_SRC1_ROW};
    const ak_view *view = &to->job->views[operand];
    const ak_store *store = view->store;
    int64_t pitch = ak_store_pitch(store);
    ak_extents extents = ak_job_extents(to->job, operand);
    set_operand(to, operand, AK_HWX_SRC1_DMA_ENABLE, 1);
    set_operand(to, operand, AK_HWX_SRC1_DMA_TAG, (int64_t)(to->number & TAG_MASK));
    set_operand(to, operand, AK_HWX_SRC1_DMA_SET_SLOT, AK_HWX_DATA_SET_SLOT);
    set_operand(to, operand, AK_HWX_SRC1_BASE,
                store->offset + view->first_row * pitch +
                    view->first_column * ak_store_element_size(store));
    set_operand(to, operand, AK_HWX_SRC1_SLOT, store->slot);
    for (int axis = 0; axis < AK_COLUMN; axis++) {
        if (extents.of[axis] > 1) {
            update_operand(to, operand, strides[axis], view->steps[axis] * pitch);
        }
    }
    ak_hwx_memory_format format =
        store->dtype == ANEKIT_INT8 ? AK_HWX_FORMAT_INT8 : AK_HWX_FORMAT_UINT8;
    set_operand(to, operand, AK_HWX_SRC1_FORMAT,
                store->dtype == ANEKIT_FP16 ? AK_HWX_FORMAT_FP16 : format);
    set_operand(to, operand, AK_HWX_SRC1_INTERLEAVE, ak_max(view->interleave, 1));
    write_hints(to, operand);
}

static void write_operand(const writer *to, int operand) {
    const ak_view *view = &to->job->views[operand];
    const ak_steering *steering = &to->job->steering;
    update_operand(to, operand, AK_HWX_SRC1_CONV_HAZARDS, steering->conv_hazards[operand]);
    update_operand(to, operand, AK_HWX_SRC1_PLANAR_HAZARDS, steering->planar_hazards[operand]);
    if (view->store == NULL) {
        return;
    }
    if (view->store->dtype != ANEKIT_FP16) {
        set_operand(to, operand, AK_HWX_SRC1_TYPE,
                    view->store->dtype == ANEKIT_INT8 ? AK_HWX_INT8 : AK_HWX_UINT8);
    }
    if (ak_view_is_on_chip(view)) {
        write_resident(to, operand);
    } else {
        write_staging(to, operand);
        write_dma(to, operand);
    }
}

static void write_planar(const writer *to) {
    const ak_job *job = to->job;
    ak_hwx_task *task = to->task;
    ak_hwx_set(task, AK_HWX_LOG2_PATCH_WIDTH, (uint64_t)job->steering.patch_width);
    ak_hwx_set(task, AK_HWX_LOG2_PATCH_HEIGHT, (uint64_t)job->steering.patch_height);
    ak_hwx_update(task, AK_HWX_SRC1_BROADCAST, job->views[AK_HWX_SRC1].broadcast);
    ak_hwx_update(task, AK_HWX_SRC2_BROADCAST, job->views[AK_HWX_SRC2].broadcast);
    ak_hwx_update(task, AK_HWX_SRC2_TRANSPOSE, job->type == AK_HWX_TASK_GAIN_OFFSET);
    ak_hwx_update(task, AK_HWX_PE_TRANSPOSE, job->transposes);
    if (job->views[AK_HWX_SRC2].store != NULL) {
        ak_hwx_set(task, AK_HWX_PE_SECOND,
                   job->negates_second ? AK_HWX_SECOND_NEGATED : AK_HWX_SECOND_SOURCE);
    }
    ak_hwx_update(task, AK_HWX_PE_OPERATION, (uint64_t)job->operation);
    ak_hwx_update(task, AK_HWX_PE_REDUCTION, (uint64_t)job->reduction);
    ak_hwx_update(task, AK_HWX_PE_CONDITION, (uint64_t)job->condition);
    ak_hwx_update(task, AK_HWX_PE_FINISH, (uint64_t)job->finish);
    set_real(task, AK_HWX_PE_BIAS, job->bias);
    set_real(task, AK_HWX_PE_SCALE, job->scale);
    set_real(task, AK_HWX_PE_FINAL_SCALE, job->final_scale);
    bool reads_integers = job->views[AK_HWX_SRC1].store->dtype != ANEKIT_FP16;
    ak_hwx_update(task, reads_integers ? AK_HWX_PE_SRC1_ZERO_POINT : AK_HWX_PE_ZERO_POINT,
                  (uint8_t)job->zero_point);
}

static void write_cores(const writer *to) {
    const ak_job *job = to->job;
    const ak_steering *steering = &job->steering;
    ak_hwx_task *task = to->task;
    ak_hwx_update(task, AK_HWX_UNICAST, job->unicast > 0);
    ak_hwx_update(task, AK_HWX_UNICAST_CHANNELS, (uint64_t)job->unicast);
    ak_hwx_update(task, AK_HWX_LOG2_CORES, (uint64_t)ak_ceil_log2(job->cores));
    ak_hwx_update(task, AK_HWX_LOG2_LANES, (uint64_t)ak_ceil_log2(job->lanes));
    ak_hwx_update(task, AK_HWX_FILL_LOW_CORES, job->fills_low_cores);
    ak_hwx_update(task, AK_HWX_NE_TRANSPOSE, job->transposes);
    ak_hwx_update(task, AK_HWX_SMALL_SOURCE,
                  ak_job_is_conv(job) && job->in[AK_ROW] * job->in[AK_COLUMN] == 1);
    ak_hwx_update(task, AK_HWX_SHAPE_PREFERRED, (uint64_t)steering->shape_hint);
    ak_hwx_update(task, AK_HWX_SHAPE_MIN, (uint64_t)steering->shape_hint);
    ak_hwx_update(task, AK_HWX_SHAPE_MAX, (uint64_t)steering->shape);
    ak_hwx_update(task, AK_HWX_FAT_TILE, steering->is_fat);
    ak_hwx_update(task, AK_HWX_LOG2_STACKING, (uint64_t)steering->stacking);
}

static void write_conv(const writer *to) {
    const ak_job *job = to->job;
    ak_hwx_task *task = to->task;
    ak_hwx_update(task, AK_HWX_KERNEL_HEIGHT, (uint64_t)job->taps[0]);
    ak_hwx_update(task, AK_HWX_KERNEL_WIDTH, (uint64_t)job->taps[1]);
    ak_hwx_update(task, AK_HWX_STRIDE_Y, (uint64_t)job->strides[0]);
    ak_hwx_update(task, AK_HWX_STRIDE_X, (uint64_t)job->strides[1]);
    ak_hwx_update(task, AK_HWX_PAD_TOP, (uint64_t)job->pads[0]);
    ak_hwx_update(task, AK_HWX_PAD_LEFT, (uint64_t)job->pads[1]);

    const ak_hwx_weight_layout none = {.element_size = sizeof(uint16_t)};
    const ak_hwx_weight_layout *layout = job->kernel != NULL ? &job->kernel->layout : &none;
    bool has_int8_weights = layout->element_size == 1;
    bool is_doubled = has_int8_weights && job->views[AK_HWX_SRC1].store->dtype == ANEKIT_INT8;
    bool stays_int8 = is_doubled && job->views[AK_HWX_DST].store->dtype == ANEKIT_INT8;
    ak_hwx_update(task, AK_HWX_WEIGHT_TYPE, has_int8_weights ? AK_HWX_INT8 : AK_HWX_FP16);
    ak_hwx_update(task, AK_HWX_WEIGHT_REUSE, job->kernel != NULL && job->in[AK_GROUP] > 1);
    ak_hwx_update(task, AK_HWX_WEIGHT_ALIGNED,
                  job->table != NULL || job->views[AK_JOB_WEIGHTS].store != NULL);
    ak_hwx_update(task, AK_HWX_NE_MODE, job->is_unity ? AK_HWX_MODE_CONVOLVE : (uint64_t)job->mode);
    ak_hwx_update(task, AK_HWX_NE_UNITY, !ak_job_is_conv(job));
    ak_hwx_update(task, AK_HWX_NE_HAS_BIASES, layout->has_biases);
    ak_hwx_update(task, AK_HWX_NE_HAS_SCALES, layout->has_scales);
    ak_hwx_update(task, AK_HWX_NE_BINARY_POINT, has_int8_weights ? 0 : FP16_BINARY_POINT);
    ak_hwx_update(task, AK_HWX_NE_ACTIVATION, (uint64_t)job->activation);
    ak_hwx_update(task, AK_HWX_NE_DOUBLE_INT8, is_doubled);
    ak_hwx_update(task, AK_HWX_POWER_CLASS, stays_int8 ? POWER_OF_INT8_CHAIN : job->is_unity);
    set_real(task, AK_HWX_NE_BIAS, job->bias);
    set_real(task, AK_HWX_NE_SCALE, job->scale);
    ak_hwx_set(task, AK_HWX_NE_SCALE_SHIFT, (uint64_t)job->scale_shift);
}

static void write_core(const writer *to, int core, uint64_t hint, int64_t offset, int64_t size) {
    ak_hwx_set(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_ENABLE), 1);
    ak_hwx_set(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_HINT), hint);
    ak_hwx_set(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_TAG), to->number & TAG_MASK);
    ak_hwx_update(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_OFFSET), (uint64_t)offset);
    ak_hwx_set(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_SIZE), (uint64_t)size);
}

static void write_constant_weights(const writer *to) {
    const ak_kernel *kernel = to->job->kernel;
    ak_hwx_set(to->task, AK_HWX_WEIGHTS_BASE, (uint64_t)kernel->offset);
    ak_hwx_set(to->task, AK_HWX_WEIGHTS_SLOT, (uint64_t)to->weights_slot);
    int64_t offset = 0;
    for (int core = 0; core < kernel->layout.cores; core++) {
        int64_t size = ak_round_up(ak_hwx_core_bytes(&kernel->layout, core), AK_HWX_ALIGNMENT);
        if (size > 0) {
            write_core(to, core, HINT_READ, offset, size);
        }
        offset += size;
    }
}

/* Each row of the store is one core's weights for one pass. */
static void write_computed_weights(const writer *to) {
    const ak_job *job = to->job;
    const ak_view *view = &job->views[AK_JOB_WEIGHTS];
    int64_t pitch = ak_store_pitch(view->store);
    ak_hwx_set(to->task, AK_HWX_TASK_PRODUCER, view->store->writer);
    ak_hwx_set(to->task, AK_HWX_WEIGHTS_BASE,
               (uint64_t)(view->store->offset + view->first_row * pitch));
    ak_hwx_set(to->task, AK_HWX_WEIGHTS_SLOT, (uint64_t)view->store->slot);
    ak_hwx_set(to->task, AK_HWX_WEIGHTS_PASS_STRIDE, (uint64_t)(job->cores * pitch));
    if (job->in[AK_GROUP] > 1) {
        ak_hwx_set(to->task, AK_HWX_WEIGHTS_GROUP_STRIDE,
                   (uint64_t)(view->steps[AK_GROUP] * pitch));
    }
    if (job->table != NULL) {
        ak_hwx_set(to->task, AK_HWX_WEIGHTS_CORE_BYTES, (uint64_t)pitch);
    }
    for (int core = 0; core < ak_min(job->cores, job->out[AK_CHANNEL] / job->lanes); core++) {
        write_core(to, core, HINT_READ_BACK, core * pitch, pitch);
        ak_hwx_set(to->task, ak_hwx_core_field(core, AK_HWX_CORE0_SET_SLOT), AK_HWX_DATA_SET_SLOT);
    }
}

static void write_weights(const writer *to) {
    const ak_job *job = to->job;
    bool is_computed = job->views[AK_JOB_WEIGHTS].store != NULL;
    if (job->kernel != NULL) {
        write_constant_weights(to);
    } else if (is_computed) {
        write_computed_weights(to);
    }
    if (job->table != NULL) {
        ak_hwx_set(to->task, AK_HWX_TABLE_ENABLE, 1);
        ak_hwx_set(to->task, AK_HWX_TABLE_HINT, HINT_READ);
        ak_hwx_set(to->task, AK_HWX_TABLE_TAG, to->number & TAG_MASK);
        ak_hwx_set(to->task, AK_HWX_TABLE_SIZE, AK_HWX_TABLE_BYTES);
        ak_hwx_set(to->task, AK_HWX_TABLE_BASE, (uint64_t)job->table->offset);
        ak_hwx_set(to->task, AK_HWX_TABLE_SLOT, (uint64_t)to->weights_slot);
    }
    if (job->kernel != NULL || is_computed || job->table != NULL) {
        ak_hwx_set(to->task, AK_HWX_WEIGHTS_ENABLE, 1);
        ak_hwx_set(to->task, AK_HWX_WEIGHTS_PREFETCH, 1);
        ak_hwx_set(to->task, AK_HWX_WEIGHTS_TAG, to->number + 1);
    }
}

/* Apple ends every program with these settings of the cache. */
static void write_ending(const writer *to) {
    static const struct {
        ak_hwx_field_id id;
        uint64_t value;
    } settings[] = {{AK_HWX_WEIGHTS_IS_LAST, 1},     {AK_HWX_CACHE_CONTROL, 0x12},
                    {AK_HWX_CACHE_LIMITS, 0xa000a0}, {AK_HWX_CACHE_SIZE, 0},
                    {AK_HWX_CACHE_STOP, 0x7f0000},   {AK_HWX_CACHE_BACKOFF, 0x20010701}};
    for (size_t index = 0; index < AK_COUNT_OF(settings); index++) {
        ak_hwx_set(to->task, settings[index].id, settings[index].value);
    }
    ak_hwx_update(to->task, AK_HWX_CACHE_TAG, to->number & TAG_MASK);
}

static void write_task(const writer *to) {
    write_header(to);
    write_geometry(to);
    for (int operand = 0; operand < AK_HWX_OPERANDS; operand++) {
        write_operand(to, operand);
    }
    if (to->job->type == AK_HWX_TASK_NE) {
        write_cores(to);
        write_conv(to);
        write_weights(to);
    } else {
        write_planar(to);
    }
    if (to->is_last) {
        write_ending(to);
    }
}

anekit_status ak_hwx_write_tasks(ak_schedule *schedule, int weights_slot, anekit_hwx *hwx) {
    for (size_t index = 0; index < schedule->job_count; index++) {
        writer to = {&schedule->jobs[index], NULL, index, index + 1 == schedule->job_count,
                     weights_slot};
        AK_TRY(ak_hwx_add_task(hwx, &to.task));
        write_task(&to);
        const ak_node *node = to.job->node;
        AK_TRY(node != NULL ? ak_with_node(to.task->status, node) : to.task->status);
    }
    return ANEKIT_OK;
}
