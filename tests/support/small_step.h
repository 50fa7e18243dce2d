/* A small transformer with its training step, and seeded tokens to give it. */
#ifndef TESTS_SUPPORT_SMALL_STEP_H
#define TESTS_SUPPORT_SMALL_STEP_H

#include "train/step.h"

#define SMALL_SEQUENCE 12
#define MOST_SMALL_TOKENS (4 * SMALL_SEQUENCE)

typedef struct small_step {
    ak_parameters parameters;
    ak_step *step;
} small_step;

typedef struct small_batch {
    int32_t tokens[MOST_SMALL_TOKENS];
    int32_t targets[MOST_SMALL_TOKENS];
} small_batch;

extern const ak_update_options small_update;

/* Two layers with shared key heads, in sizes that the Neural Engine has to pad. */
ak_llm_config small_config(const char *family);

/* Sequences are of SMALL_SEQUENCE. The batch is 2 and the threads are 1, unless they are given. */
void small_step_open(small_step *model, const ak_llm_config *config, ak_step_options options);

/* The two halves of that, for a test that changes the parameters in between. */
void small_step_draw(small_step *model, const ak_llm_config *config);
anekit_status small_step_compile(small_step *model, ak_step_options options);

void small_step_close(small_step *model);

small_batch small_step_batch(const small_step *model, uint64_t seed);
void small_step_accumulate(small_step *model, uint64_t seed);

/* One micro-batch and an update. */
ak_update_report small_step_train(small_step *model, uint64_t seed);

/* The largest distance between the two gradients of a parameter, relative to the second's length.
 */
double small_step_gradient_error(const small_step *model, const small_step *expected);

bool small_step_has_same_weights(small_step *model, small_step *other);

#endif
