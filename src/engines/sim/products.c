/* conv, conv_transpose, linear, matmul and einsum, each described as one ak_ane_conv. */
#include "engines/sim/products.h"

#include "ir/window.h"

typedef struct product_plan {
    ak_ane_conv conv;
    size_t input_slot;
    size_t weight_slot;
    int64_t first_weight;     /* the last tap, when a kernel is walked backwards */
    ak_sim_grid batch;        /* of a matmul: follows the weights, then the input */
    const anekit_array *bias; /* or null */
    ak_sim_integers integers;
    size_t exact_offset; /* in scratch memory, of results that are not yet rounded */
} product_plan;

ak_ane_conv ak_sim_matrix_product(const ak_product *product) {
    int64_t rows = product->rows;
    int64_t depth = product->depth;
    int64_t columns = product->columns;
    ak_ane_conv conv = ak_ane_conv_unit();
    conv.filters =
        (ak_ane_loop){rows, {.weight = product->transpose_x ? 1 : depth, .output = columns}};
    conv.channels = (ak_ane_loop){
        depth,
        {.input = product->transpose_y ? 1 : columns, .weight = product->transpose_x ? rows : 1}};
    ak_ane_axis *width = &conv.axes[AK_ANE_WIDTH];
    width->inputs = columns;
    width->outputs = columns;
    width->steps = (ak_ane_steps){.input = product->transpose_y ? depth : 1, .output = 1};
    return conv;
}

static const uint16_t *decode_input(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const product_plan *plan = step->plan;
    const uint8_t *bytes = step->operands[plan->input_slot].data;
    size_t used = ak_ane_conv_scratch(&plan->conv, ak_pool_threads(workshop->pool));
    uint16_t *halves = (uint16_t *)((char *)workshop->scratch + used);
    int64_t count = ak_sim_count(&step->operands[plan->input_slot]);
    for (int64_t index = 0; index < count; index++) {
        halves[index] = plan->integers.codes[bytes[index]];
    }
    return halves;
}

/* A layer that ends in a `quantize` rounds once, to that op's integers. Its result here is the
 * number that the integer stands for, from which `quantize` gets the same integer back. */
static void run_to_integers(const ak_sim_step *step, ak_ane_conv *conv,
                            const ak_ane_workshop *workshop) {
    const product_plan *plan = step->plan;
    uint16_t *output = conv->output;
    conv->output = NULL;
    conv->exact_output = (double *)((char *)workshop->scratch + plan->exact_offset);
    ak_ane_conv_run(conv, workshop);
    int64_t count = ak_sim_count(&step->results[0]);
    for (int64_t index = 0; index < count; index++) {
        int32_t code = ak_ane_to_integer(conv->exact_output[index], 0, INT8_MIN, INT8_MAX);
        output[index] = ak_ane_round(code * plan->integers.output_scale);
    }
}

static anekit_status run_product(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    const product_plan *plan = step->plan;
    ak_ane_conv conv = plan->conv;
    const uint16_t *weights = step->operands[plan->weight_slot].data;
    const uint16_t *input = plan->integers.has_codes ? decode_input(step, workshop)
                                                     : step->operands[plan->input_slot].data;
    uint16_t *output = step->results[0].data;
    int64_t row_size = ak_sim_count(&step->results[0]) / plan->batch.rows;
    conv.biases = plan->bias == NULL ? NULL : plan->bias->data;
    for (int64_t row = 0; row < plan->batch.rows; row++) {
        ak_sim_offsets offsets = ak_sim_grid_at(&plan->batch, row * plan->batch.length);
        conv.weights = weights + plan->first_weight + offsets.first;
        conv.input = input + offsets.second;
        conv.output = output + row * row_size;
        if (plan->integers.output_scale != 0) {
            run_to_integers(step, &conv, workshop);
        } else {
            ak_ane_conv_run(&conv, workshop);
        }
    }
    return ANEKIT_OK;
}

static anekit_status finish(ak_sim_compiler *compiler, ak_sim_step *step, product_plan *wanted) {
    product_plan *plan = ak_sim_plan(compiler, step, sizeof *plan, run_product);
    if (plan == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *plan = *wanted;
    if (plan->batch.rows == 0) {
        plan->batch = (ak_sim_grid){.rows = 1, .length = 1};
    }
    if (step->op == AK_OP_conv || step->op == AK_OP_linear) {
        AK_TRY(ak_sim_find_integers(compiler, step, &plan->integers));
        plan->conv.scales = plan->integers.scales;
    }
    step->scratch = ak_ane_conv_scratch(&plan->conv, compiler->threads);
    if (plan->integers.has_codes) {
        step->scratch += ak_sim_bytes(ak_sim_count(&step->operands[0]), sizeof(uint16_t));
    }
    if (plan->integers.output_scale != 0) {
        plan->exact_offset = step->scratch;
        step->scratch += ak_sim_bytes(ak_sim_count(&step->results[0]), sizeof(double));
    }
    return ANEKIT_OK;
}

static product_plan plan_layer(const ak_sim_step *step, ak_ane_conv conv) {
    return (product_plan){.conv = conv,
                          .weight_slot = ak_call_slots(&step->call, "weight").first,
                          .bias = ak_sim_operand(step, "bias")};
}

/* Returns the size of one channel of each operand. */
static ak_ane_steps describe_space(const ak_window *window, ak_ane_conv *conv) {
    ak_ane_steps steps = {1, 1, 1};
    for (int axis = AK_MAX_SPATIAL - 1; axis >= 0; axis--) {
        conv->axes[AK_ANE_DEPTH + axis] = (ak_ane_axis){.inputs = window->in[axis],
                                                        .outputs = window->out[axis],
                                                        .taps = window->kernel[axis],
                                                        .stride = window->stride[axis],
                                                        .dilation = window->dilation[axis],
                                                        .pad = window->before[axis],
                                                        .spread = 1,
                                                        .steps = steps};
        steps.input *= window->in[axis];
        steps.weight *= window->kernel[axis];
        steps.output *= window->out[axis];
    }
    return steps;
}

/* A transposed convolution is an ordinary one over a spread input, with the kernel reversed. */
static void transpose_layer(product_plan *plan, int64_t taps) {
    ak_ane_conv *conv = &plan->conv;
    for (int index = AK_ANE_DEPTH; index < AK_ANE_AXES; index++) {
        ak_ane_axis *axis = &conv->axes[index];
        axis->spread = axis->stride;
        axis->stride = 1;
        axis->pad = (axis->taps - 1) * axis->dilation - axis->pad;
        axis->steps.weight = -axis->steps.weight;
    }
    conv->filters.steps.weight = taps;
    conv->channels.steps.weight = conv->filters.count * taps;
    plan->first_weight = taps - 1;
}

/* The one input that a position of the output reads through a single tap, or 0 in the padding. */
static double tapped_input(const ak_window *window, const uint16_t *image, int64_t position) {
    int64_t offset = 0;
    int64_t step = 1;
    for (int axis = AK_MAX_SPATIAL - 1; axis >= 0; axis--) {
        int64_t index = position % window->out[axis] * window->stride[axis] - window->before[axis];
        if (index < 0 || index >= window->in[axis]) {
            return 0;
        }
        position /= window->out[axis];
        offset += index * step;
        step *= window->in[axis];
    }
    return ak_ane_read(image[offset]);
}

/* x * weight + bias, rounded once. */
static anekit_status run_scaling(const ak_sim_step *step, const ak_ane_workshop *workshop) {
    (void)workshop;
    const ak_window *window = step->plan;
    const uint16_t *weights = ak_sim_halves(step, "weight");
    const uint16_t *biases = ak_sim_halves(step, "bias");
    int64_t inputs = window->in[0] * window->in[1] * window->in[2];
    int64_t outputs = window->out[0] * window->out[1] * window->out[2];
    for (int64_t item = 0; item < window->batch; item++) {
        const uint16_t *image = (const uint16_t *)step->operands[0].data + item * inputs;
        uint16_t *results =
            (uint16_t *)step->results[0].data + item * window->out_channels * outputs;
        for (int64_t position = 0; position < outputs; position++) {
            double x = tapped_input(window, image, position);
            for (int64_t filter = 0; filter < window->out_channels; filter++) {
                double bias = biases == NULL ? 0 : ak_ane_read(biases[filter]);
                results[filter * outputs + position] =
                    ak_ane_round(x * ak_ane_read(weights[filter]) + bias);
            }
        }
    }
    return ANEKIT_OK;
}

static anekit_status prepare_scaling(ak_sim_compiler *compiler, ak_sim_step *step,
                                     const ak_window *window) {
    if (step->op != AK_OP_conv) {
        return ak_sim_prepare_rounded(compiler, step);
    }
    ak_window *plan = ak_sim_plan(compiler, step, sizeof *plan, run_scaling);
    if (plan == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *plan = *window;
    return ANEKIT_OK;
}

anekit_status ak_sim_prepare_conv(ak_sim_compiler *compiler, ak_sim_step *step) {
    ak_window window;
    AK_TRY(ak_window_resolve(&step->call, &window));
    window = ak_window_expand(&window, AK_MAX_SPATIAL);
    ak_ane_conv conv = ak_ane_conv_unit();
    ak_ane_steps plane = describe_space(&window, &conv);
    if (window.in_channels == 1 && plane.weight == 1) {
        /* The hardware passes 60000 through such a layer, so it is a scale and not a sum. */
        return prepare_scaling(compiler, step, &window);
    }
    int64_t channels = window.in_channels / window.groups;
    int64_t filters = window.out_channels / window.groups;
    conv.channels = (ak_ane_loop){channels, {.input = plane.input, .weight = plane.weight}};
    conv.filters =
        (ak_ane_loop){filters, {.weight = channels * plane.weight, .output = plane.output}};
    conv.groups = (ak_ane_loop){window.groups,
                                {.input = channels * plane.input,
                                 .weight = filters * channels * plane.weight,
                                 .output = filters * plane.output}};
    ak_ane_axis *batch = &conv.axes[AK_ANE_BATCH];
    batch->inputs = window.batch;
    batch->outputs = window.batch;
    batch->steps = (ak_ane_steps){.input = window.in_channels * plane.input,
                                  .output = window.out_channels * plane.output};
    conv.allows_winograd = compiler->chip->uses_winograd && step->op == AK_OP_conv;
    product_plan plan = plan_layer(step, conv);
    if (step->op == AK_OP_conv_transpose) {
        transpose_layer(&plan, plane.weight);
    }
    return finish(compiler, step, &plan);
}

/* The weights times the transposed input, stored transposed. */
anekit_status ak_sim_prepare_linear(ak_sim_compiler *compiler, ak_sim_step *step) {
    const anekit_type *weight = &ak_sim_operand(step, "weight")->type;
    ak_product product = {.rows = weight->dims[0],
                          .depth = weight->dims[1],
                          .columns = ak_sim_count(&step->operands[0]) / weight->dims[1],
                          .transpose_y = true};
    ak_ane_conv conv = ak_sim_matrix_product(&product);
    conv.filters.steps.output = 1;
    conv.axes[AK_ANE_WIDTH].steps.output = product.rows;
    product_plan plan = plan_layer(step, conv);
    return finish(compiler, step, &plan);
}

/* Over a batch, following two operands whose items have these sizes. */
static ak_sim_grid batch_grid(const anekit_type *batch, const anekit_type *first,
                              int64_t first_size, const anekit_type *second, int64_t second_size) {
    int64_t first_strides[ANEKIT_MAX_RANK];
    int64_t second_strides[ANEKIT_MAX_RANK];
    ak_broadcast_strides(first, batch, first_strides);
    ak_broadcast_strides(second, batch, second_strides);
    for (int axis = 0; axis < batch->rank; axis++) {
        first_strides[axis] *= first_size;
        second_strides[axis] *= second_size;
    }
    return ak_sim_grid_over(batch, ~0U, first_strides, second_strides);
}

anekit_status ak_sim_prepare_matmul(ak_sim_compiler *compiler, ak_sim_step *step) {
    ak_product product;
    AK_TRY(ak_matmul_resolve(&step->call, &product));
    product_plan plan = {.conv = ak_sim_matrix_product(&product), .input_slot = 1};
    plan.batch = batch_grid(&product.batch, &product.x_batch, product.rows * product.depth,
                            &product.y_batch, product.depth * product.columns);
    plan.conv.groups = (ak_ane_loop){plan.batch.length,
                                     {.input = plan.batch.steps.second,
                                      .weight = plan.batch.steps.first,
                                      .output = product.rows * product.columns}};
    return finish(compiler, step, &plan);
}

/* nchw,nwhu->nchu is a product of [c, w] by [w, u] for each n and h. Rank 3 has no n. */
anekit_status ak_sim_prepare_einsum(ak_sim_compiler *compiler, ak_sim_step *step) {
    const anekit_type *x = &step->operands[0].type;
    const anekit_type *y = &step->operands[1].type;
    const anekit_type *result = &step->results[0].type;
    int last = result->rank - 1;
    int64_t x_strides[ANEKIT_MAX_RANK];
    int64_t y_strides[ANEKIT_MAX_RANK];
    int64_t strides[ANEKIT_MAX_RANK];
    /* Broadcasting a type to itself gives its axes of size 1 a stride of 0. */
    ak_broadcast_strides(x, x, x_strides);
    ak_broadcast_strides(y, y, y_strides);
    ak_dense_strides(result, strides);

    product_plan plan = {.conv = ak_ane_conv_unit(), .input_slot = 1};
    plan.batch = ak_sim_grid_over(result, result->rank == 4 ? 1U : 0, x_strides, y_strides);
    /* The groups are taken, so each item is a row of its own. */
    plan.batch.rows = plan.batch.length;
    plan.batch.length = 1;
    ak_ane_conv *conv = &plan.conv;
    conv->groups = (ak_ane_loop){result->dims[last - 1],
                                 {y_strides[last - 1], x_strides[last - 1], strides[last - 1]}};
    conv->filters = (ak_ane_loop){result->dims[last - 2],
                                  {.weight = x_strides[last - 2], .output = strides[last - 2]}};
    conv->channels = (ak_ane_loop){ak_max(x->dims[last], y->dims[last - 2]),
                                   {.input = y_strides[last - 2], .weight = x_strides[last]}};
    conv->axes[AK_ANE_WIDTH].inputs = result->dims[last];
    conv->axes[AK_ANE_WIDTH].outputs = result->dims[last];
    conv->axes[AK_ANE_WIDTH].steps = (ak_ane_steps){.input = 1, .output = 1};
    return finish(compiler, step, &plan);
}
