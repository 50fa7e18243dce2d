/* A compiled program together with a buffer for each of its ports. Any failure fails the test. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "anekit/anekit.h"

#define TRIAL_MAX_PORTS 16

/* Expands to the `values, count` pair of the calls below. */
#define VALUES(...)                                                                                \
    (const double[]){__VA_ARGS__}, sizeof((const double[]){__VA_ARGS__}) / sizeof(double)

typedef struct trial {
    anekit_program *program;
    anekit_buffer *inputs[TRIAL_MAX_PORTS];
    anekit_buffer *outputs[TRIAL_MAX_PORTS];
} trial;

/* Parses MIL text without its "program(1.3) { }". Weights may be absent. */
anekit_model *trial_model(const char *functions);

trial trial_open(const anekit_model *model, const anekit_compile_options *options);
trial trial_of_text(const char *functions, const char *engine);
void trial_close(trial *subject);

void trial_run(trial *subject);
void trial_randomize(trial *subject, uint64_t seed);

/* A dense fp64 copy; release it with anekit_array_free. */
anekit_array trial_read(anekit_buffer *buffer);

/* `count` must be the number of elements. The comparison is exact. */
void trial_fill(anekit_buffer *buffer, const double *values, size_t count);
void trial_expect(anekit_buffer *buffer, const double *values, size_t count);

#endif
