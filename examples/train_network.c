/* Trains a network of your own: here, one that tells three spirals apart.
 *
 * The network is built with constant weights, as a loaded model would have them. They become
 * inputs, the loss is differentiated, and one program then serves every step.
 *
 * Usage: train_network [ENGINE [OUTPUT_FOLDER]] */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "anekit/anekit.h"

enum {
    BATCH = 96,
    HIDDEN = 48,
    CLASSES = 3,
    WEIGHTS = 6,
    STEPS = 400,
};

/* The inputs of the step are the network's, its weights, and the gradient of the loss. */
enum {
    POINTS,
    LABELS,
    FIRST_WEIGHT,
    LOSS_GRADIENT = FIRST_WEIGHT + WEIGHTS,
    INPUTS
};

/* Its outputs are the network's, and the gradients of the weights. */
enum {
    LOSS,
    SCORES,
    FIRST_GRADIENT,
    OUTPUTS = FIRST_GRADIENT + WEIGHTS
};

#define RATE 0.1
#define MOMENTUM 0.9
#define LOSS_SCALE 256.0 /* keeps small gradients from vanishing on the ANE */

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fprintf(stderr, "train_network: %s\n", anekit_error_message());
        exit(EXIT_FAILURE);
    }
}

/* In [-1, 1), and the same on every machine. */
static float random_number(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (float)(state >> 40) * 0x1p-23F - 1;
}

static anekit_value *random_weight(anekit_builder *builder, anekit_type type, float size) {
    float values[HIDDEN * HIDDEN];
    for (int64_t i = 0; i < anekit_type_count(&type); i++) {
        values[i] = random_number() * size;
    }
    return anekit_builder_constant(builder, &type, values);
}

static anekit_value *dense(anekit_builder *builder, anekit_value *x, int inputs, int outputs) {
    float size = sqrtf(6.0F / (float)inputs);
    anekit_value *w =
        random_weight(builder, (anekit_type){ANEKIT_FP32, 2, {outputs, inputs}}, size);
    anekit_value *b = random_weight(builder, (anekit_type){ANEKIT_FP32, 1, {outputs}}, size / 2);
    return anekit_builder_op(builder, "linear", ANEKIT_ARGS({"x", x}, {"weight", w}, {"bias", b}));
}

/* The mean of -log(softmax(scores)) at the labels, which are one-hot. */
static anekit_value *cross_entropy(anekit_builder *builder, anekit_value *scores,
                                   anekit_value *labels) {
    anekit_value *classes = anekit_builder_ints(builder, (int64_t[]){1}, 1);
    anekit_value *all = anekit_builder_op(builder, "reduce_log_sum_exp",
                                          ANEKIT_ARGS({"x", scores}, {"axes", classes}));
    anekit_value *own =
        anekit_builder_op(builder, "mul", ANEKIT_ARGS({"x", scores}, {"y", labels}));
    own = anekit_builder_op(builder, "reduce_sum", ANEKIT_ARGS({"x", own}, {"axes", classes}));
    anekit_value *losses = anekit_builder_op(builder, "sub", ANEKIT_ARGS({"x", all}, {"y", own}));
    return anekit_builder_op(builder, "reduce_mean", ANEKIT_ARGS({"x", losses}));
}

static const anekit_type point_type = {ANEKIT_FP32, 2, {BATCH, 2}};
static const anekit_type class_type = {ANEKIT_FP32, 2, {BATCH, CLASSES}};

static anekit_model *build_network(void) {
    anekit_builder *builder = NULL;
    check(anekit_builder_create("main", NULL, &builder));
    anekit_value *x = anekit_builder_input(builder, "points", &point_type);
    anekit_value *labels = anekit_builder_input(builder, "labels", &class_type);
    x = anekit_builder_op(builder, "relu", ANEKIT_ARGS({"x", dense(builder, x, 2, HIDDEN)}));
    x = anekit_builder_op(builder, "relu", ANEKIT_ARGS({"x", dense(builder, x, HIDDEN, HIDDEN)}));
    x = dense(builder, x, HIDDEN, CLASSES);
    anekit_builder_output(builder, "loss", cross_entropy(builder, x, labels));
    anekit_builder_output(builder, "scores", x);
    anekit_model *network = NULL;
    check(anekit_builder_finish(builder, &network));
    anekit_builder_free(builder);
    return network;
}

static anekit_program *compile_step(const anekit_model *network, const char *engine,
                                    anekit_weights *out_weights) {
    anekit_model *exposed = NULL;
    check(anekit_expose_weights(network, NULL, &exposed, out_weights));
    const char *names[WEIGHTS];
    for (int i = 0; i < WEIGHTS; i++) {
        names[i] = out_weights->items[i].name;
    }
    anekit_gradient_options options = {.inputs = names,
                                       .input_count = WEIGHTS,
                                       .outputs = (const char *[]){"loss"},
                                       .output_count = 1,
                                       .keep_outputs = true};
    anekit_model *step = NULL;
    check(anekit_differentiate(exposed, &options, &step));
    anekit_program *program = NULL;
    check(anekit_compile(step, &(anekit_compile_options){engine}, &program));
    anekit_model_free(step);
    anekit_model_free(exposed);
    return program;
}

/* New points each time. Point i lies on spiral i % CLASSES. */
static void write_batch(anekit_buffer *const *inputs) {
    float points[BATCH][2];
    float labels[BATCH][CLASSES] = {{0}};
    for (int i = 0; i < BATCH; i++) {
        int spiral = i % CLASSES;
        float radius = 1.1F + 0.9F * random_number();
        float angle = 2.5F * radius + 6.2832F * (float)spiral / CLASSES + 0.3F * random_number();
        points[i][0] = radius * cosf(angle);
        points[i][1] = radius * sinf(angle);
        labels[i][spiral] = 1;
    }
    check(anekit_buffer_write(inputs[POINTS], &(anekit_array){point_type, points}));
    check(anekit_buffer_write(inputs[LABELS], &(anekit_array){class_type, labels}));
}

static void update(const anekit_array *weight, float *velocity, anekit_buffer *buffer) {
    float gradient[HIDDEN * HIDDEN];
    check(anekit_buffer_read(buffer, &(anekit_array){weight->type, gradient}));
    float *values = weight->data;
    for (int64_t i = 0; i < anekit_type_count(&weight->type); i++) {
        velocity[i] = (float)(MOMENTUM * velocity[i] + gradient[i] / LOSS_SCALE);
        values[i] -= (float)(RATE * velocity[i]);
    }
}

static void report(int step, anekit_buffer *const *outputs) {
    float loss = 0;
    float scores[BATCH][CLASSES];
    check(anekit_buffer_read(outputs[LOSS], &(anekit_array){{ANEKIT_FP32}, &loss}));
    check(anekit_buffer_read(outputs[SCORES], &(anekit_array){class_type, scores}));
    int right = 0;
    for (int i = 0; i < BATCH; i++) {
        int best = 0;
        for (int spiral = 1; spiral < CLASSES; spiral++) {
            best = scores[i][spiral] > scores[i][best] ? spiral : best;
        }
        right += best == i % CLASSES;
    }
    printf("step %3d: loss %.4f, %d of %d new points right\n", step, loss, right, BATCH);
}

static void train(anekit_program *program, const anekit_weights *weights) {
    anekit_buffer *inputs[INPUTS];
    anekit_buffer *outputs[OUTPUTS];
    for (size_t i = 0; i < INPUTS; i++) {
        check(anekit_buffer_create(program, anekit_program_input(program, i).name, &inputs[i]));
    }
    for (size_t i = 0; i < OUTPUTS; i++) {
        check(anekit_buffer_create(program, anekit_program_output(program, i).name, &outputs[i]));
    }
    double scale = LOSS_SCALE;
    check(anekit_buffer_write(inputs[LOSS_GRADIENT], &(anekit_array){{ANEKIT_FP64}, &scale}));

    static float velocities[WEIGHTS][HIDDEN * HIDDEN];
    for (int step = 0; step <= STEPS; step++) {
        write_batch(inputs);
        for (int i = 0; i < WEIGHTS; i++) {
            check(anekit_buffer_write(inputs[FIRST_WEIGHT + i], &weights->items[i].array));
        }
        check(anekit_run(program, inputs, outputs));
        for (int i = 0; i < WEIGHTS; i++) {
            update(&weights->items[i].array, velocities[i], outputs[FIRST_GRADIENT + i]);
        }
        if (step % (STEPS / 4) == 0) {
            report(step, outputs);
        }
    }

    for (int i = 0; i < INPUTS; i++) {
        anekit_buffer_free(inputs[i]);
    }
    for (int i = 0; i < OUTPUTS; i++) {
        anekit_buffer_free(outputs[i]);
    }
}

int main(int argc, char **argv) {
    anekit_model *network = build_network();
    anekit_weights weights;
    anekit_program *program = compile_step(network, argc > 1 ? argv[1] : NULL, &weights);
    printf("training on %s\n", anekit_program_engine(program));
    train(program, &weights);

    if (argc > 2) {
        anekit_model *trained = NULL;
        check(anekit_replace_weights(network, NULL, &weights, &trained));
        check(anekit_model_save(trained, argv[2]));
        anekit_model_free(trained);
    }
    anekit_weights_free(&weights);
    anekit_program_free(program);
    anekit_model_free(network);
    return EXIT_SUCCESS;
}
