/* The convolution engine:
 *
 *     activation((sum * channel scale + channel bias + bias) * scale)
 *
 * The sum is the sim engine's. In fp16 a channel's bias is where its sum starts, unless the channel
 * has a scale too. An 8-bit weight that meets an fp16 input counts as its code / 256 in the sum. */
#include "hwx/emulator/step.h"
#include "kernels/ane/table.h"

#define CODE_SCALE ((double)ak_ane_read(ak_ane_code(1)))

/* One group of a task. */
typedef struct job {
    const ak_hwx_step *step;
    const ak_hwx_bench *bench;
    const ak_hwx_weight_layout *layout;
    anekit_dtype weight_dtype;
    bool is_integer;   /* both operands of a product are 8-bit */
    bool holds_biases; /* the sums start at the channels' biases */
    double bias;
    double scale;
    uint64_t activation;
    ak_ane_table table;
    const uint16_t *lookups; /* or null */
    uint16_t *input;
    uint16_t *output;
} job;

static bool is_byte(anekit_dtype dtype) {
    return dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8;
}

static anekit_dtype input_dtype(const job *work) {
    return work->step->operands[AK_HWX_SRC1].view.dtype;
}

static anekit_status load_table(job *work) {
    const ak_hwx_parameters *parameters = &work->step->parameters;
    const uint8_t *slot = work->bench->spaces[parameters->table_slot];
    memcpy(&work->table, slot + parameters->table_offsets[0], sizeof work->table);
    if (!ak_ane_table_is_known(&work->table)) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "its table has spacing 0x%x and mode 0x%x (function %d), which is not "
                       "modelled",
                       work->table.density, work->table.mode,
                       work->table.mode & AK_ANE_FUNCTION_MASK);
    }
    for (int copy = 1; copy < parameters->table_count; copy++) {
        if (memcmp(&work->table, slot + parameters->table_offsets[copy], sizeof work->table) != 0) {
            return ak_fail(ANEKIT_UNSUPPORTED,
                           "its cores have different tables, which is not modelled");
        }
    }
    if (ak_hwx_view_count(&work->step->operands[AK_HWX_DST].view) > AK_HALF_PATTERNS) {
        for (int pattern = 0; pattern < AK_HALF_PATTERNS; pattern++) {
            work->bench->lookups[pattern] = ak_ane_table_apply(&work->table, (uint16_t)pattern);
        }
        work->lookups = work->bench->lookups;
    }
    return ANEKIT_OK;
}

static inline double activate(const job *work, double value) {
    if (work->activation == AK_HWX_ACTIVATION_TABLE) {
        uint16_t half = ak_ane_round(value);
        return ak_ane_read(work->lookups != NULL ? work->lookups[half]
                                                 : ak_ane_table_apply(&work->table, half));
    }
    return work->activation == AK_HWX_ACTIVATION_RELU && value < 0 ? 0 : value;
}

static double channel_scale(const job *work, int64_t filter) {
    return work->layout->has_scales ? ak_ane_read(work->bench->filters.scales[filter]) : 1;
}

/* From the sums of a group to its results. */
static void finish(const job *work) {
    const ak_hwx_step *step = work->step;
    int64_t pixels = step->out[AK_HWX_H] * step->out[AK_HWX_W];
    double unit = is_byte(work->weight_dtype) && !work->is_integer ? 1 / CODE_SCALE : 1;
    for (int64_t filter = 0; filter < step->out[AK_HWX_C]; filter++) {
        double gain = unit * channel_scale(work, filter) * work->scale;
        double offset = work->bias;
        if (work->layout->has_biases && !work->holds_biases) {
            offset += ak_ane_read(work->bench->filters.biases[filter]);
        }
        offset *= work->scale;
        for (int64_t index = filter * pixels; index < (filter + 1) * pixels; index++) {
            double value = activate(work, work->bench->sums[index] * gain + offset);
            work->output[index] = ak_hwx_element_of(&step->operands[AK_HWX_DST], value);
        }
    }
}

/* Without weights, a sum is an input, or the greatest of its channel's own inputs. */
static void take_inputs(const job *work) {
    const ak_hwx_step *step = work->step;
    int64_t pixels = step->out[AK_HWX_H] * step->out[AK_HWX_W];
    int64_t each = step->in[AK_HWX_C] / step->out[AK_HWX_C];
    anekit_dtype dtype = input_dtype(work);
    for (int64_t channel = 0; channel < step->in[AK_HWX_C]; channel++) {
        double *sums = work->bench->sums + channel / each * pixels;
        bool is_first = channel % each == 0;
        for (int64_t pixel = 0; pixel < pixels; pixel++) {
            double value = ak_hwx_value_of(dtype, 0, work->input[channel * pixels + pixel]);
            sums[pixel] = is_first || value > sums[pixel] ? value : sums[pixel];
        }
    }
}

/* Turns bytes into the fp16 operands that stand for them. */
static void widen(uint16_t *elements, int64_t count, anekit_dtype dtype, double scale) {
    uint16_t halves[UINT8_MAX + 1];
    for (size_t byte = 0; byte < AK_COUNT_OF(halves); byte++) {
        halves[byte] = ak_ane_round(ak_hwx_value_of(dtype, 0, (uint16_t)byte) * scale);
    }
    for (int64_t index = 0; index < count; index++) {
        elements[index] = halves[elements[index]];
    }
}

static void load_filters(const job *work, int64_t group) {
    const ak_hwx_parameters *parameters = &work->step->parameters;
    const ak_hwx_filters *filters = &work->bench->filters;
    ak_hwx_unpack_filters(parameters, work->bench->spaces[parameters->slot], group, filters);
    if (is_byte(work->weight_dtype)) {
        widen(filters->weights, work->layout->filters * work->layout->terms, work->weight_dtype,
              CODE_SCALE);
    }
}

static ak_ane_axis make_axis(const ak_hwx_step *step, int axis, ak_ane_steps steps) {
    int is_height = axis == AK_HWX_H;
    return (ak_ane_axis){
        .inputs = step->in[axis],
        .outputs = step->out[axis],
        .taps = (int64_t)ak_hwx_get(step->task, AK_HWX_KERNEL_WIDTH + is_height),
        .stride = (int64_t)ak_hwx_get(step->task, AK_HWX_STRIDE_X + is_height),
        .dilation = 1,
        .pad = (int64_t)ak_hwx_get(step->task, AK_HWX_PAD_LEFT + is_height),
        .spread = 1,
        .steps = steps,
    };
}

static ak_ane_conv make_conv(const job *work) {
    const ak_hwx_step *step = work->step;
    ak_ane_conv conv = ak_ane_conv_unit();
    conv.axes[AK_ANE_WIDTH] = make_axis(step, AK_HWX_W, (ak_ane_steps){1, 1, 1});
    int64_t row_taps = conv.axes[AK_ANE_WIDTH].taps;
    conv.axes[AK_ANE_HEIGHT] = make_axis(
        step, AK_HWX_H, (ak_ane_steps){step->in[AK_HWX_W], row_taps, step->out[AK_HWX_W]});
    int64_t taps = row_taps * conv.axes[AK_ANE_HEIGHT].taps;
    int64_t in_pixels = step->in[AK_HWX_H] * step->in[AK_HWX_W];
    int64_t out_pixels = step->out[AK_HWX_H] * step->out[AK_HWX_W];
    int64_t terms = work->layout->terms;
    conv.channels = (ak_ane_loop){terms / taps, {in_pixels, taps, 0}};
    if (ak_hwx_get(step->task, AK_HWX_UNICAST)) {
        conv.groups =
            (ak_ane_loop){work->layout->filters, {terms / taps * in_pixels, terms, out_pixels}};
    } else {
        conv.filters = (ak_ane_loop){work->layout->filters, {0, terms, out_pixels}};
    }
    conv.weights = work->bench->filters.weights;
    conv.biases = work->holds_biases ? work->bench->filters.biases : NULL;
    conv.scales = work->is_integer ? work->bench->ones : NULL;
    conv.exact_output = work->bench->sums;
    return conv;
}

static job make_job(const ak_hwx_step *step, const ak_hwx_bench *bench) {
    const ak_hwx_task *task = step->task;
    uint64_t weight_type = ak_hwx_get(task, AK_HWX_WEIGHT_TYPE);
    job work = {
        .step = step,
        .bench = bench,
        .layout = &step->parameters.layout,
        .weight_dtype = weight_type == AK_HWX_INT8 ? ANEKIT_INT8 : ANEKIT_UINT8,
        .bias = ak_hwx_get_real(task, AK_HWX_NE_BIAS),
        .scale = ldexp(ak_hwx_get_real(task, AK_HWX_NE_SCALE),
                       -(int)ak_hwx_get(task, AK_HWX_NE_SCALE_SHIFT)),
        .activation = ak_hwx_get(task, AK_HWX_NE_ACTIVATION),
    };
    bool convolves = work.layout->terms > 0;
    if (weight_type == AK_HWX_FP16 || !convolves) {
        work.weight_dtype = ANEKIT_FP16;
    }
    work.is_integer = is_byte(work.weight_dtype) && is_byte(input_dtype(&work));
    work.holds_biases = convolves && work.layout->has_biases && !work.layout->has_scales &&
                        !is_byte(work.weight_dtype);
    return work;
}

/* Such a task keeps every bit, even those of -0 and of NaN. */
static bool is_plain_copy(const job *work) {
    const ak_hwx_step *step = work->step;
    const ak_hwx_operand *result = &step->operands[AK_HWX_DST];
    return ak_hwx_filter_bytes(work->layout) == 0 && step->in[AK_HWX_C] == step->out[AK_HWX_C] &&
           work->bias == 0 && work->scale == 1 && work->activation == AK_HWX_ACTIVATION_NONE &&
           result->view.dtype == input_dtype(work) && result->zero_point == 0;
}

anekit_status ak_hwx_run_ne(const ak_hwx_step *step, const ak_hwx_bench *bench) {
    job work = make_job(step, bench);
    int64_t groups = step->in[AK_HWX_G];
    int64_t inputs = ak_hwx_view_count(&step->operands[AK_HWX_SRC1].view);
    int64_t outputs = ak_hwx_view_count(&step->operands[AK_HWX_DST].view);
    if (is_plain_copy(&work)) {
        memcpy(bench->dense[AK_HWX_DST], bench->dense[AK_HWX_SRC1], 2 * (size_t)outputs);
        return ANEKIT_OK;
    }
    if (work.activation == AK_HWX_ACTIVATION_TABLE) {
        AK_TRY(load_table(&work));
    }
    bool convolves = work.layout->terms > 0;
    ak_ane_conv conv = convolves ? make_conv(&work) : ak_ane_conv_unit();
    if (convolves && is_byte(input_dtype(&work))) {
        widen(bench->dense[AK_HWX_SRC1], inputs, input_dtype(&work),
              work.is_integer ? CODE_SCALE : 1);
    }
    for (int64_t group = 0; group < groups; group++) {
        work.input = bench->dense[AK_HWX_SRC1] + group * (inputs / groups);
        work.output = bench->dense[AK_HWX_DST] + group * (outputs / groups);
        if (group < work.layout->groups && ak_hwx_filter_bytes(work.layout) > 0) {
            load_filters(&work, group);
        }
        if (convolves) {
            conv.input = work.input;
            ak_ane_conv_run(&conv, &bench->workshop);
        } else {
            take_inputs(&work);
        }
        finish(&work);
    }
    return ANEKIT_OK;
}
