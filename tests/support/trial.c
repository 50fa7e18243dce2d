#include "support/trial.h"

#include "base/text.h"
#include "support/testing.h"

anekit_model *trial_model(const char *functions) {
    ak_text text = {0};
    ak_text_format(&text, "program(1.3) {\n%s\n}", functions);
    assert_ok(text.status);
    anekit_model *model = NULL;
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_OPTIONAL};
    assert_ok(anekit_model_parse(text.data, text.size, NULL, 0, &options, &model));
    ak_text_free(&text);
    return model;
}

trial trial_open(const anekit_model *model, const anekit_compile_options *options) {
    trial subject = {0};
    assert_ok(anekit_compile(model, options, &subject.program));
    const anekit_program *program = subject.program;
    assert_in_range(anekit_program_input_count(program), 0, TRIAL_MAX_PORTS);
    assert_in_range(anekit_program_output_count(program), 0, TRIAL_MAX_PORTS);
    for (size_t i = 0; i < anekit_program_input_count(program); i++) {
        const char *name = anekit_program_input(program, i).name;
        assert_ok(anekit_buffer_create(program, name, &subject.inputs[i]));
    }
    for (size_t i = 0; i < anekit_program_output_count(program); i++) {
        const char *name = anekit_program_output(program, i).name;
        assert_ok(anekit_buffer_create(program, name, &subject.outputs[i]));
    }
    return subject;
}

trial trial_of_text(const char *functions, const char *engine) {
    anekit_model *model = trial_model(functions);
    trial subject = trial_open(model, &(anekit_compile_options){.engine = engine});
    anekit_model_free(model);
    return subject;
}

void trial_close(trial *subject) {
    anekit_program_free(subject->program);
    for (size_t i = 0; i < TRIAL_MAX_PORTS; i++) {
        anekit_buffer_free(subject->inputs[i]);
        anekit_buffer_free(subject->outputs[i]);
    }
    *subject = (trial){0};
}

void trial_run(trial *subject) {
    assert_ok(anekit_run(subject->program, subject->inputs, subject->outputs));
}

void trial_randomize(trial *subject, uint64_t seed) {
    for (size_t i = 0; i < anekit_program_input_count(subject->program); i++) {
        anekit_array array;
        assert_ok(anekit_program_random_input(subject->program, i, seed, &array));
        assert_ok(anekit_buffer_write(subject->inputs[i], &array));
        anekit_array_free(&array);
    }
}

static anekit_type as_doubles(const anekit_buffer *buffer) {
    anekit_type type = *anekit_buffer_type(buffer);
    type.dtype = ANEKIT_FP64;
    type.kind = ANEKIT_TENSOR;
    return type;
}

anekit_array trial_read(anekit_buffer *buffer) {
    anekit_type type = as_doubles(buffer);
    anekit_array array;
    assert_ok(anekit_array_create(&type, &array));
    assert_ok(anekit_buffer_read(buffer, &array));
    return array;
}

void trial_fill(anekit_buffer *buffer, const double *values, size_t count) {
    anekit_array array = {as_doubles(buffer), (void *)values};
    assert_int_equal(anekit_type_count(&array.type), count);
    assert_ok(anekit_buffer_write(buffer, &array));
}

void trial_expect(anekit_buffer *buffer, const double *values, size_t count) {
    anekit_array array = trial_read(buffer);
    assert_int_equal(anekit_type_count(&array.type), count);
    for (size_t i = 0; i < count; i++) {
        double actual = anekit_array_get(&array, (int64_t)i);
        if (actual != values[i]) {
            fail_msg("element %zu is %.9g, not %.9g", i, actual, values[i]);
        }
    }
    anekit_array_free(&array);
}
