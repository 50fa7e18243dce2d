/* The public API for training: single steps, and a run that stops and goes on. */
#include <math.h>

#include "anekit/train.h"
#include "support/scratch.h"
#include "support/testing.h"

#define GAIN "model.norm.weight"

static const anekit_trainer_options SMALL = {
    .preset = "tiny", .sequence = 4, .batch = 1, .engine = "cpu", .threads = 1};
static const int32_t TOKENS[] = {1, 2, 3, 4};
static const int32_t TARGETS[] = {2, 3, ANEKIT_NO_TARGET, 5};

static double loss_with_gain(double first_gain) {
    anekit_trainer *trainer = NULL;
    anekit_array gain;
    double loss = 0;
    assert_ok(anekit_trainer_create(&SMALL, &trainer));
    assert_ok(anekit_trainer_read(trainer, GAIN, &gain));
    anekit_array_set(&gain, 0, first_gain);
    assert_ok(anekit_trainer_write(trainer, GAIN, &gain));
    assert_ok(anekit_trainer_evaluate(trainer, TOKENS, TARGETS, &loss));
    assert_fails(anekit_trainer_write(trainer, GAIN, &gain), ANEKIT_INVALID_ARGUMENT, "before");
    anekit_array_free(&gain);
    anekit_trainer_free(trainer);
    return loss;
}

static void a_gradient_is_the_slope_of_the_mean_loss(void **state) {
    (void)state;
    anekit_trainer *trainer = NULL;
    anekit_array gradient;
    assert_ok(anekit_trainer_create(&SMALL, &trainer));
    assert_ok(anekit_trainer_accumulate(trainer, TOKENS, TARGETS));
    assert_ok(anekit_trainer_accumulate(trainer, TOKENS, TARGETS));
    assert_ok(anekit_trainer_gradient(trainer, GAIN, &gradient));
    double slope = (loss_with_gain(1.25) - loss_with_gain(0.75)) / 0.5;
    assert_true(fabs(anekit_array_get(&gradient, 0) - slope) < 0.01 * fabs(slope));

    anekit_update update;
    double after = 0;
    assert_ok(anekit_trainer_update(trainer, 1e-3, &update));
    assert_ok(anekit_trainer_evaluate(trainer, TOKENS, TARGETS, &after));
    assert_null(update.skipped);
    assert_int_equal(update.targets, 6);
    assert_true(after < update.loss);
    anekit_array_free(&gradient);
    assert_fails(anekit_trainer_read(trainer, "norm", &gradient), ANEKIT_INVALID_ARGUMENT,
                 "'norm'");
    anekit_trainer_free(trainer);
}

static bool stop_after_two(void *user, const anekit_progress *progress) {
    (void)user;
    return progress->step != 2;
}

static void a_stopped_run_goes_on_as_if_it_had_not(void **state) {
    (void)state;
    anekit_training_options options = {
        SMALL, scratch_path("unbroken"), .steps = 5,
        .data = scratch_write_text("data.txt", "a text that is just long enough to learn from")};
    anekit_training *training = NULL;
    assert_ok(anekit_training_open(&options, &training));
    assert_ok(anekit_training_run(training, NULL, NULL));
    double expected = anekit_training_progress(training).validation_loss;
    anekit_training_free(training);

    options.folder = scratch_path("stopped");
    assert_ok(anekit_training_open(&options, &training));
    assert_ok(anekit_training_run(training, stop_after_two, NULL));
    assert_int_equal(anekit_training_progress(training).saved_step, 2);
    anekit_training_free(training);

    anekit_training_options bare = {
        {"tiny", .engine = "cpu"}, options.folder, ANEKIT_FOLDER_RESUME, options.data};
    assert_ok(anekit_training_open(&bare, &training));
    assert_null(anekit_training_note(training, 0));
    assert_ok(anekit_training_run(training, NULL, NULL));
    assert_true(anekit_training_progress(training).validation_loss == expected);
    anekit_training_free(training);
}

static void mistakes_are_errors(void **state) {
    (void)state;
    anekit_trainer *trainer = NULL;
    anekit_training *training = NULL;
    anekit_trainer_options options = SMALL;
    assert_fails(anekit_trainer_create(NULL, &trainer), ANEKIT_INVALID_ARGUMENT, "null");
    assert_fails(anekit_training_run(NULL, NULL, NULL), ANEKIT_INVALID_ARGUMENT, "null");
    assert_fails(anekit_training_open(&(anekit_training_options){SMALL}, &training),
                 ANEKIT_INVALID_ARGUMENT, "data and a folder");
    options.clip = NAN;
    assert_fails(anekit_trainer_create(&options, &trainer), ANEKIT_INVALID_ARGUMENT, "clip");
    options = SMALL;
    options.group = &(anekit_train_group){.rank = 2, .size = 2};
    assert_fails(anekit_trainer_create(&options, &trainer), ANEKIT_INVALID_ARGUMENT, "rank");
    assert_null(trainer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_gradient_is_the_slope_of_the_mean_loss),
        scratch_test(a_stopped_run_goes_on_as_if_it_had_not),
        cmocka_unit_test(mistakes_are_errors),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
