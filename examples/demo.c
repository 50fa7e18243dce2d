/* A pitch detector, built as a graph: a bank of Fourier filters (one convolution), a harmonic
 * sieve, and an argmax. It listens to a synthesized tune in noise, and names the notes.
 *
 * usage: demo [ENGINE] */
#include <anekit/anekit.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define SAMPLE_RATE 8000
#define WINDOW 1024 /* samples that a filter sees */
#define HOP 128
#define HOPS_A_NOTE 24
#define LOWEST_PITCH 48 /* C3, as a MIDI number */
#define PITCHES 48
#define NOTES 15
#define SAMPLES ((int64_t)NOTES * HOPS_A_NOTE * HOP)
#define FRAMES ((SAMPLES - WINDOW) / HOP + 1)
#define RUNS 50
#define TURN 6.283185307179586

/* The opening of Beethoven's Ode to Joy. */
static const int tune[NOTES] = {64, 64, 65, 67, 67, 65, 64, 62, 60, 60, 62, 64, 64, 62, 62};

static void check(anekit_status status) {
    if (status != ANEKIT_OK) {
        fprintf(stderr, "demo: %s\n", anekit_error_message());
        exit(EXIT_FAILURE);
    }
}

static double phase(int pitch, int64_t sample) {
    return TURN * 440 * pow(2, (pitch - 69) / 12.0) * (double)sample / SAMPLE_RATE;
}

/* The octave is louder than the note itself, so the loudest frequency is the wrong answer. */
static void synthesize(const anekit_array *audio) {
    uint32_t noise = 1;
    for (int64_t i = 0; i < SAMPLES; i++) {
        double angle = phase(tune[i * NOTES / SAMPLES], i);
        noise = noise * 1664525U + 1013904223U;
        double hiss = noise * 0x1p-32 - 0.5;
        anekit_array_set(audio, i,
                         0.2 * sin(angle) + 0.3 * sin(2 * angle) + 0.15 * sin(3 * angle) + hiss);
    }
}

/* [2 * PITCHES, 1, WINDOW]: a windowed cosine for each pitch, then a sine for each. */
static double filter_weight(int64_t index) {
    int64_t filter = index / WINDOW;
    int64_t sample = index % WINDOW;
    double angle = phase(LOWEST_PITCH + (int)(filter % PITCHES), sample);
    double hann = 0.5 - 0.5 * cos(TURN * (double)sample / WINDOW);
    return hann * (filter < PITCHES ? cos(angle) : sin(angle)) / 16;
}

/* [PITCHES, 2 * PITCHES, 1]: sums the power at a pitch, its octave and its twelfth. */
static double sieve_weight(int64_t index) {
    int64_t interval = index % PITCHES - index / PITCHES / 2;
    return interval == 0 || interval == 12 || interval == 19;
}

static anekit_value *weights(anekit_builder *builder, anekit_type type, double (*at)(int64_t)) {
    anekit_array array;
    check(anekit_array_create(&type, &array));
    for (int64_t i = 0; i < anekit_type_count(&type); i++) {
        anekit_array_set(&array, i, at(i));
    }
    anekit_value *constant = anekit_builder_constant(builder, &type, array.data);
    anekit_array_free(&array);
    return constant;
}

static anekit_model *build_detector(const anekit_type *audio_type) {
    anekit_builder *b = NULL;
    check(anekit_builder_create("main", NULL, &b));
    const int64_t channels = 2L * PITCHES;
    anekit_value *audio = anekit_builder_input(b, "audio", audio_type);
    anekit_value *filters =
        weights(b, (anekit_type){ANEKIT_FP16, 3, {channels, 1, WINDOW}}, filter_weight);
    anekit_value *sieve =
        weights(b, (anekit_type){ANEKIT_FP16, 3, {PITCHES, channels, 1}}, sieve_weight);
    anekit_value *hop = anekit_builder_ints(b, (const int64_t[]){HOP}, 1);

    anekit_value *spectrum = anekit_builder_op(
        b, "conv", ANEKIT_ARGS({"x", audio}, {"weight", filters}, {"strides", hop}));
    anekit_value *power =
        anekit_builder_op(b, "mul", ANEKIT_ARGS({"x", spectrum}, {"y", spectrum}));
    anekit_value *salience =
        anekit_builder_op(b, "conv", ANEKIT_ARGS({"x", power}, {"weight", sieve}));
    anekit_value *pitch = anekit_builder_op(
        b, "reduce_argmax", ANEKIT_ARGS({"x", salience}, {"axis", anekit_builder_int(b, 1)}));
    anekit_builder_output(b, "pitch", pitch);

    anekit_model *model = NULL;
    check(anekit_builder_finish(b, &model));
    anekit_builder_free(b);
    return model;
}

static double now_ms(void) {
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static double fastest_run_ms(anekit_program *program, anekit_buffer *input, anekit_buffer *output) {
    double fastest = INFINITY;
    for (int run = 0; run < RUNS; run++) {
        double start = now_ms();
        check(anekit_run(program, &input, &output));
        fastest = fmin(fastest, now_ms() - start);
    }
    return fastest;
}

static void print_notes(const char *label, const int *pitches) {
    static const char *const names[] = {"C",  "C#", "D",  "D#", "E",  "F",
                                        "F#", "G",  "G#", "A",  "A#", "B"};
    printf("%s", label);
    for (int note = 0; note < NOTES; note++) {
        printf(" %s%d", names[pitches[note] % 12], pitches[note] / 12 - 1);
    }
    printf("\n");
}

/* Prints what was heard in the middle of each note, and returns how many are right. */
static int transcribe(anekit_buffer *output) {
    int32_t frames[FRAMES];
    check(anekit_buffer_read(output, &(anekit_array){{ANEKIT_INT32, 2, {1, FRAMES}}, frames}));
    int heard[NOTES];
    int right = 0;
    for (int note = 0; note < NOTES; note++) {
        heard[note] = LOWEST_PITCH + frames[note * HOPS_A_NOTE + (HOPS_A_NOTE - WINDOW / HOP) / 2];
        right += heard[note] == tune[note];
    }
    print_notes("played:", tune);
    print_notes("heard: ", heard);
    return right;
}

int main(int argc, char **argv) {
    anekit_array audio;
    check(anekit_array_create(&(anekit_type){ANEKIT_FP16, 3, {1, 1, SAMPLES}}, &audio));
    synthesize(&audio);

    anekit_model *model = build_detector(&audio.type);
    anekit_compile_options options = {.engine = argc > 1 ? argv[1] : NULL};
    anekit_program *program = NULL;
    anekit_buffer *input = NULL;
    anekit_buffer *output = NULL;
    check(anekit_compile(model, &options, &program));
    check(anekit_buffer_create(program, "audio", &input));
    check(anekit_buffer_create(program, "pitch", &output));
    check(anekit_buffer_write(input, &audio));

    double milliseconds = fastest_run_ms(program, input, output);
    double seconds = (double)SAMPLES / SAMPLE_RATE;
    printf("A pitch detector listens to %.1f s of a tune in noise.\n", seconds);
    int right = transcribe(output);
    printf("%d of %d notes right, in %.3f ms on the %s engine: %.0f times real time\n", right,
           NOTES, milliseconds, anekit_program_engine(program), seconds * 1e3 / milliseconds);

    anekit_buffer_free(input);
    anekit_buffer_free(output);
    anekit_program_free(program);
    anekit_model_free(model);
    anekit_array_free(&audio);
    return right == NOTES ? EXIT_SUCCESS : EXIT_FAILURE;
}
