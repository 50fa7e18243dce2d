/* The 3x3 convolution of M5 and M6: Winograd's F(2,3) along the width.
 *
 * A pair of outputs takes four terms, each an ordinary sum over channels and kernel rows of a
 * rounded difference of inputs times a rounded mean of weights. The terms are not rounded to fp16
 * before they are combined. */
#include "base/checked.h"
#include "base/memory.h"
#include "kernels/ane/methods.h"

#define TERMS 4
#define TAPS 3

/* One image of one group. */
typedef struct job {
    ak_ane_conv conv;
    int64_t pairs;     /* in an output row */
    uint16_t *inputs;  /* [term, channel, input row, pair] */
    uint16_t *weights; /* [term, filter, channel, kernel row] */
    uint16_t *biases;  /* [term, filter] */
    double *terms;     /* [term, filter, output row, pair] */
    ak_ane_conv sums;  /* computes the terms, one in each group */
} job;

static bool is_dense_window(const ak_ane_axis *axis, int64_t taps) {
    return axis->taps == taps && axis->stride == 1 && axis->spread == 1 &&
           (taps == 1 || axis->dilation == 1);
}

static bool is_plain_loop(const ak_ane_axis *axis) {
    return is_dense_window(axis, 1) && axis->pad == 0 && axis->inputs == axis->outputs;
}

bool ak_ane_winograd_applies(const ak_ane_conv *conv) {
    return conv->allows_winograd && conv->scales == NULL && conv->channels.count > 1 &&
           is_dense_window(&conv->axes[AK_ANE_WIDTH], TAPS) &&
           is_dense_window(&conv->axes[AK_ANE_HEIGHT], TAPS) &&
           is_plain_loop(&conv->axes[AK_ANE_DEPTH]) && is_plain_loop(&conv->axes[AK_ANE_BATCH]);
}

static ak_ane_conv describe_sums(const ak_ane_conv *conv) {
    int64_t pairs = ak_ceil_div(conv->axes[AK_ANE_WIDTH].outputs, 2);
    ak_ane_conv sums = ak_ane_conv_unit();
    ak_ane_axis *height = &sums.axes[AK_ANE_HEIGHT];
    *height = conv->axes[AK_ANE_HEIGHT];
    height->steps = (ak_ane_steps){.input = pairs, .weight = 1, .output = pairs};
    sums.axes[AK_ANE_WIDTH].inputs = pairs;
    sums.axes[AK_ANE_WIDTH].outputs = pairs;
    sums.axes[AK_ANE_WIDTH].steps = (ak_ane_steps){.input = 1, .output = 1};
    int64_t channels = conv->channels.count;
    int64_t filters = conv->filters.count;
    sums.channels = (ak_ane_loop){channels, {.input = height->inputs * pairs, .weight = TAPS}};
    sums.filters =
        (ak_ane_loop){filters, {.weight = channels * TAPS, .output = height->outputs * pairs}};
    sums.groups = (ak_ane_loop){TERMS,
                                {.input = channels * sums.channels.steps.input,
                                 .weight = filters * sums.filters.steps.weight,
                                 .output = filters * sums.filters.steps.output}};
    return sums;
}

static size_t bytes_of_terms(int64_t count, size_t size) {
    return (size_t)ak_round_up(TERMS * count * (int64_t)size, AK_ALIGNMENT);
}

size_t ak_ane_winograd_scratch(const ak_ane_conv *conv, int threads) {
    ak_ane_steps sizes = describe_sums(conv).groups.steps;
    return ak_ane_direct_scratch(threads) + bytes_of_terms(sizes.output, sizeof(double)) +
           bytes_of_terms(sizes.input + sizes.weight + conv->filters.count, sizeof(uint16_t));
}

static void transform_filter(void *context, int64_t filter, int worker) {
    (void)worker;
    const job *work = context;
    const ak_ane_conv *conv = &work->conv;
    int64_t term_step = work->sums.groups.steps.weight;
    int64_t tap_step = conv->axes[AK_ANE_WIDTH].steps.weight;
    for (int64_t row = 0; row < conv->channels.count * TAPS; row++) {
        const uint16_t *taps = conv->weights + filter * conv->filters.steps.weight +
                               row / TAPS * conv->channels.steps.weight +
                               row % TAPS * conv->axes[AK_ANE_HEIGHT].steps.weight;
        double ends = (double)ak_ane_read(taps[0]) + ak_ane_read(taps[2 * tap_step]);
        double middle = ak_ane_read(taps[tap_step]);
        uint16_t *terms = work->weights + filter * work->sums.filters.steps.weight + row;
        terms[0] = taps[0];
        terms[term_step] = ak_ane_round((ends + middle) / 2);
        terms[2 * term_step] = ak_ane_round((ends - middle) / 2);
        terms[3 * term_step] = taps[2 * tap_step];
    }
    /* The second term is added to both outputs, so it carries the bias. */
    for (int term = 0; term < TERMS; term++) {
        bool has_bias = term == 1 && conv->biases != NULL;
        work->biases[term * conv->filters.count + filter] = has_bias ? conv->biases[filter] : 0;
    }
}

static double padded_input(const ak_ane_axis *width, const uint16_t *row, int64_t column) {
    int64_t position = column - width->pad;
    bool is_inside = position >= 0 && position < width->inputs;
    return is_inside ? ak_ane_read(row[position * width->steps.input]) : 0;
}

static void transform_channel(void *context, int64_t channel, int worker) {
    (void)worker;
    const job *work = context;
    const ak_ane_axis *height = &work->conv.axes[AK_ANE_HEIGHT];
    const ak_ane_axis *width = &work->conv.axes[AK_ANE_WIDTH];
    int64_t term_step = work->sums.groups.steps.input;
    uint16_t *terms = work->inputs + channel * work->sums.channels.steps.input;
    for (int64_t y = 0; y < height->inputs; y++) {
        const uint16_t *row =
            work->conv.input + channel * work->conv.channels.steps.input + y * height->steps.input;
        for (int64_t pair = 0; pair < work->pairs; pair++, terms++) {
            double inputs[TERMS];
            for (int column = 0; column < TERMS; column++) {
                inputs[column] = padded_input(width, row, 2 * pair + column);
            }
            terms[0] = ak_ane_round(inputs[0] - inputs[2]);
            terms[term_step] = ak_ane_round(inputs[1] + inputs[2]);
            terms[2 * term_step] = ak_ane_round(inputs[2] - inputs[1]);
            terms[3 * term_step] = ak_ane_round(inputs[1] - inputs[3]);
        }
    }
}

/* The limit of an ordinary sum is taken to hold here too, and the first overflow to stick. */
static double add_terms(double first, double second, double third) {
    double sum = isinf(first) ? first : first + second;
    sum = isinf(sum) ? sum : sum + third;
    return fabs(sum) * AK_ANE_UNITS > INT32_MAX ? copysign(INFINITY, sum) : sum;
}

static void combine_filter(void *context, int64_t filter, int worker) {
    (void)worker;
    const job *work = context;
    const ak_ane_conv *conv = &work->conv;
    const ak_ane_axis *height = &conv->axes[AK_ANE_HEIGHT];
    const ak_ane_axis *width = &conv->axes[AK_ANE_WIDTH];
    int64_t step = work->sums.groups.steps.output;
    for (int64_t y = 0; y < height->outputs; y++) {
        const double *row = work->terms + (filter * height->outputs + y) * work->pairs;
        for (int64_t x = 0; x < width->outputs; x++) {
            const double *terms = row + x / 2;
            double sum = x % 2 == 0 ? add_terms(terms[0], terms[step], terms[2 * step])
                                    : add_terms(terms[step], -terms[2 * step], -terms[3 * step]);
            int64_t offset = filter * conv->filters.steps.output + y * height->steps.output +
                             x * width->steps.output;
            if (conv->output != NULL) {
                conv->output[offset] = ak_ane_round(sum);
            } else {
                conv->exact_output[offset] = sum;
            }
        }
    }
}

static void run_group(job *work, const ak_ane_conv *group, const ak_ane_workshop *workshop) {
    const ak_ane_axis *batch = &group->axes[AK_ANE_BATCH];
    const ak_ane_axis *depth = &group->axes[AK_ANE_DEPTH];
    work->conv = *group;
    ak_pool_run(workshop->pool, group->filters.count, transform_filter, work);
    for (int64_t image = 0; image < batch->outputs * depth->outputs; image++) {
        int64_t item = image / depth->outputs;
        int64_t plane = image % depth->outputs;
        ak_ane_steps offsets = {.input = item * batch->steps.input + plane * depth->steps.input,
                                .output = item * batch->steps.output + plane * depth->steps.output};
        work->conv = *group;
        ak_ane_conv_advance(&work->conv, &offsets, 1);
        ak_pool_run(workshop->pool, group->channels.count, transform_channel, work);
        ak_ane_direct_run(&work->sums, workshop);
        ak_pool_run(workshop->pool, group->filters.count, combine_filter, work);
    }
}

void ak_ane_winograd_run(const ak_ane_conv *conv, const ak_ane_workshop *workshop) {
    job work = {.sums = describe_sums(conv)};
    ak_ane_steps sizes = work.sums.groups.steps;
    char *memory =
        (char *)workshop->scratch + ak_ane_direct_scratch(ak_pool_threads(workshop->pool));
    work.pairs = work.sums.axes[AK_ANE_WIDTH].outputs;
    work.terms = (double *)memory;
    work.inputs = (uint16_t *)(memory + bytes_of_terms(sizes.output, sizeof(double)));
    work.weights = work.inputs + TERMS * sizes.input;
    work.biases = work.weights + TERMS * sizes.weight;
    work.sums.input = work.inputs;
    work.sums.weights = work.weights;
    work.sums.biases = work.biases;
    work.sums.exact_output = work.terms;
    for (int64_t index = 0; index < conv->groups.count; index++) {
        ak_ane_conv group = ak_ane_conv_of_group(conv, index);
        run_group(&work, &group, workshop);
    }
}
