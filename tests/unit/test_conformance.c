/* What every engine must do. The numbers are exact in fp16, so all engines agree on each bit. */
#include <pthread.h>
#include <string.h>

#include "base/checked.h"
#include "base/memory.h"
#include "engines/buffer.h"
#include "support/testing.h"
#include "support/trial.h"

#define THREADS 4
#define THREAD_RUNS 200
#define ROW_STRIDE 32
#define GUARD 0x5a5a

/* An engine joins the suite with its name here. The build that links the stand-in names its own. */
#ifdef STANDIN_ENGINE
static const char *const engines[] = {"cpu", "sim", STANDIN_ENGINE};
#define FIRST_ENGINE 2
#else
static const char *const engines[] = {"cpu", "sim"};
#define FIRST_ENGINE 0
#endif

static const char *engine;

/* y = relu(W x), for W = [[1, 2], [-1, 1]] and three columns of x. */
static const char layer[] =
    "func main<ios18>(tensor<fp16, [1, 2, 1, 3]> x) {"
    "  tensor<fp16, [1, 2, 1, 3]> sum = conv(x = x,"
    "      weight = tensor<fp16, [2, 2, 1, 1]>([[[[1]], [[2]]], [[[-1]], [[1]]]]));"
    "  tensor<fp16, [1, 2, 1, 3]> y = relu(x = sum);"
    "} -> (y);";

static const char running_total[] =
    "func main<ios18>(state<tensor<fp16, [1, 2]>> total, tensor<fp16, [1, 2]> x) {"
    "  tensor<fp16, [1, 2]> before = read_state(input = total);"
    "  tensor<fp16, [1, 2]> after = add(x = before, y = x);"
    "  write_state(input = total, data = after);"
    "} -> (before);";

/* The gather stays on the CPU, so on the ANE's engines this is several segments. */
static const char mixed[] =
    "func main<ios18>(tensor<fp32, [2, 3]> x, tensor<int32, [2]> rows) {"
    "  tensor<fp32, [2, 3]> doubled = add(x = x, y = x);"
    "  tensor<fp32, [2, 3]> sums = cumsum(x = doubled, axis = int32(1));"
    "  tensor<fp32, [2, 3]> picked = gather(x = sums, indices = rows, axis = int32(0));"
    "  tensor<fp32, [2, 3]> y = mul(x = picked, y = doubled);"
    "} -> (y, doubled);";

static void computes_and_reports_placement(void **state) {
    (void)state;
    trial subject = trial_of_text(layer, engine);
    trial_fill(subject.inputs[0], VALUES(1, 2, 3, 4, 0.5, -6));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(9, 3, 0, 3, 0, 0));
    trial_expect(subject.inputs[0], VALUES(1, 2, 3, 4, 0.5, -6));

    assert_string_equal(anekit_program_engine(subject.program), engine);
    assert_int_equal(anekit_program_segment_count(subject.program), 1);
    assert_string_equal(anekit_program_segment(subject.program, 0).engine, engine);
    assert_int_equal(anekit_program_segment(subject.program, 0).op_count, 2);
    trial_close(&subject);
}

static void buffers_start_at_zero_and_are_filled_in_place(void **state) {
    (void)state;
    trial subject = trial_of_text(layer, engine);
    trial_expect(subject.inputs[0], VALUES(0, 0, 0, 0, 0, 0));
    const int64_t *strides = anekit_buffer_strides(subject.inputs[0]);
    void *data = NULL;
    assert_ok(anekit_buffer_map(subject.inputs[0], &data));
    ((uint16_t *)data)[strides[1] + 2 * strides[3]] = 0x3c00; /* 1 */
    anekit_buffer_unmap(subject.inputs[0]);
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(0, 0, 2, 0, 0, 1));
    trial_close(&subject);
}

static void an_output_feeds_a_program_on_any_engine(void **state) {
    (void)state;
    for (size_t i = 0; i < AK_COUNT_OF(engines); i++) {
        trial first = trial_of_text(layer, engine);
        trial second = trial_of_text(layer, engines[i]);
        trial_fill(first.inputs[0], VALUES(1, 2, 3, 4, 5, 6));
        trial_run(&first);
        anekit_program_free(first.program); /* its buffers outlive it */
        first.program = NULL;
        assert_ok(anekit_run(second.program, first.outputs, first.inputs));
        trial_expect(first.inputs[0], VALUES(15, 18, 21, 0, 0, 0));
        trial_close(&first);
        trial_close(&second);
    }
}

static void passes_tensors_between_segments(void **state) {
    (void)state;
    trial subject = trial_of_text(mixed, engine);
    trial_fill(subject.inputs[0], VALUES(1, 2, 3, 4, 5, 6));
    trial_fill(subject.inputs[1], VALUES(1, 0));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(16, 72, 180, 16, 60, 144));
    trial_expect(subject.outputs[1], VALUES(2, 4, 6, 8, 10, 12));
    trial_close(&subject);
}

static void keeps_ports_in_their_declared_order(void **state) {
    (void)state;
    trial subject = trial_of_text("func main<ios18>(tensor<fp16, [2]> z, tensor<fp16, [2]> unused,"
                                  "                 tensor<fp16, [2]> a) {"
                                  "  tensor<fp16, [2]> y = sub(x = z, y = a);"
                                  "  tensor<fp16, [2]> b = mul(x = z, y = a);"
                                  "} -> (y, b);",
                                  engine);
    assert_string_equal(anekit_program_input(subject.program, 0).name, "z");
    assert_string_equal(anekit_program_output(subject.program, 1).name, "b");
    trial_fill(subject.inputs[0], VALUES(5, 7));
    trial_fill(subject.inputs[2], VALUES(2, 3));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(3, 4));
    trial_expect(subject.outputs[1], VALUES(10, 21));
    trial_close(&subject);
}

static void returns_inputs_constants_and_one_value_twice(void **state) {
    (void)state;
    trial subject = trial_of_text("func main<ios18>(tensor<fp16, [2]> x) {"
                                  "  tensor<fp16, [2]> same = identity(x = x);"
                                  "  tensor<fp16, []> three = add(x = fp16(1), y = fp16(2));"
                                  "  tensor<fp16, [2]> y = relu(x = x);"
                                  "  tensor<fp16, [2]> again = identity(x = y);"
                                  "} -> (x, same, three, y, again, y);",
                                  engine);
    trial_fill(subject.inputs[0], VALUES(-1, 2));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(-1, 2));
    trial_expect(subject.outputs[1], VALUES(-1, 2));
    trial_expect(subject.outputs[2], VALUES(3));
    for (size_t i = 3; i < 6; i++) {
        trial_expect(subject.outputs[i], VALUES(0, 2));
    }
    trial_close(&subject);
}

static void state_persists_until_it_is_reset(void **state) {
    (void)state;
    trial subject = trial_of_text(running_total, engine);
    trial other = trial_of_text(running_total, engine);
    assert_int_equal(anekit_program_input_count(subject.program), 1);
    trial_fill(subject.inputs[0], VALUES(1, 10));
    for (int run = 0; run < 3; run++) {
        trial_run(&subject);
        trial_expect(subject.outputs[0], VALUES(run, 10 * run));
    }
    trial_run(&other);
    trial_expect(other.outputs[0], VALUES(0, 0));

    anekit_buffer *total = NULL;
    assert_ok(anekit_program_state(subject.program, "total", &total));
    trial_expect(total, VALUES(3, 30));
    trial_fill(total, VALUES(7, 8));
    trial_run(&subject);
    trial_expect(total, VALUES(8, 18));
    assert_ok(anekit_program_reset_state(subject.program));
    trial_run(&subject);
    trial_expect(total, VALUES(1, 10));
    trial_close(&subject);
    trial_close(&other);
}

static void an_output_takes_the_shape_that_the_data_gives(void **state) {
    (void)state;
    trial subject = trial_of_text("func main<ios18>(tensor<fp16, [4]> x) {"
                                  "  tensor<fp16, [4]> positive = relu(x = x);"
                                  "  tensor<int32, [?, 1]> where = non_zero(x = positive);"
                                  "} -> (where);",
                                  engine);
    trial_fill(subject.inputs[0], VALUES(-1, 2, 0, 0));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(1));
    trial_fill(subject.inputs[0], VALUES(1, -2, 3, 4));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(0, 2, 3));
    trial_fill(subject.inputs[0], VALUES(0, 0, 0, 0));
    trial_run(&subject);
    trial_expect(subject.outputs[0], NULL, 0);
    trial_close(&subject);
}

static void runs_on_empty_tensors(void **state) {
    (void)state;
    trial subject = trial_of_text("func main<ios18>(tensor<fp16, [2, 0]> x) {"
                                  "  tensor<fp16, [2, 0]> y = relu(x = x);"
                                  "} -> (y);",
                                  engine);
    trial_run(&subject);
    trial_expect(subject.outputs[0], NULL, 0);
    trial_close(&subject);
}

/* Storage as the ANE has it: rows padded to 64 bytes, and reachable only while it is locked. */
typedef struct surface {
    uint16_t rows[2][ROW_STRIDE];
    int locks;
} surface;

static anekit_status lock_surface(anekit_buffer *buffer, ak_access access) {
    (void)access;
    surface *storage = buffer->handle;
    storage->locks++;
    buffer->data = storage->rows;
    return ANEKIT_OK;
}

static void unlock_surface(anekit_buffer *buffer, ak_access access) {
    (void)access;
    surface *storage = buffer->handle;
    storage->locks--;
    buffer->data = NULL;
}

static anekit_buffer padded_buffer(surface *storage) {
    static const ak_storage methods = {lock_surface, unlock_surface, NULL};
    memset(storage->rows, GUARD & 0xff, sizeof storage->rows);
    storage->locks = 0;
    return (anekit_buffer){
        .type = {ANEKIT_FP16, 4, {1, 2, 1, 3}},
        .strides = {2L * ROW_STRIDE, ROW_STRIDE, ROW_STRIDE, 1},
        .capacity = sizeof storage->rows,
        .storage = &methods,
        .handle = storage,
    };
}

static void takes_buffers_with_padded_rows(void **state) {
    (void)state;
    trial subject = trial_of_text(layer, engine);
    surface surfaces[2];
    anekit_buffer input = padded_buffer(&surfaces[0]);
    anekit_buffer output = padded_buffer(&surfaces[1]);
    anekit_buffer *buffers[] = {&input, &output};
    trial_fill(&input, VALUES(1, 2, 3, 4, 5, 6));
    assert_ok(anekit_run(subject.program, &buffers[0], &buffers[1]));
    trial_expect(&output, VALUES(9, 12, 15, 3, 3, 3));
    for (int i = 0; i < 2; i++) {
        assert_int_equal(surfaces[i].locks, 0);
        assert_int_equal(surfaces[i].rows[0][3], GUARD);
        assert_int_equal(surfaces[i].rows[1][ROW_STRIDE - 1], GUARD);
    }
    trial_close(&subject);
}

static void a_static_graph_runs_without_allocating(void **state) {
    (void)state;
    const char *const programs[] = {layer, running_total, mixed};
    for (size_t i = 0; i < AK_COUNT_OF(programs); i++) {
        uint64_t before_compiling = ak_allocation_count();
        trial subject = trial_of_text(programs[i], engine);
#ifdef STANDIN_ENGINE
        trial_run(&subject); /* the first run on these buffers makes their _ANERequest */
#endif
        uint64_t before_running = ak_allocation_count();
        trial_run(&subject);
        trial_run(&subject);
        assert_true(before_running > before_compiling);
        assert_int_equal(ak_allocation_count(), before_running);
        trial_close(&subject);
    }
}

typedef struct worker {
    const anekit_model *model;
    anekit_buffer *input; /* shared by all */
    anekit_program *program;
    anekit_buffer *output;
    anekit_status status;
} worker;

static void *compile_and_run(void *context) {
    worker *self = context;
    anekit_compile_options options = {.engine = engine};
    self->status = anekit_compile(self->model, &options, &self->program);
    if (self->status == ANEKIT_OK) {
        self->status = anekit_buffer_create(self->program, "before", &self->output);
    }
    for (int run = 0; run <= THREAD_RUNS && self->status == ANEKIT_OK; run++) {
        self->status = anekit_run(self->program, &self->input, &self->output);
    }
    return NULL;
}

static void programs_of_one_model_run_from_different_threads(void **state) {
    (void)state;
    anekit_model *model = trial_model(running_total);
    trial source = trial_open(model, &(anekit_compile_options){.engine = engine});
    trial_fill(source.inputs[0], VALUES(1, 2));
    pthread_t threads[THREADS];
    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i] = (worker){model, source.inputs[0]};
        assert_int_equal(pthread_create(&threads[i], NULL, compile_and_run, &workers[i]), 0);
    }
    for (int i = 0; i < THREADS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_ok(workers[i].status);
        trial_expect(workers[i].output, VALUES(THREAD_RUNS, 2 * THREAD_RUNS));
        anekit_buffer_free(workers[i].output);
        anekit_program_free(workers[i].program);
    }
    trial_close(&source);
    anekit_model_free(model);
}

static void the_thread_count_does_not_change_the_result(void **state) {
    (void)state;
    anekit_model *model =
        trial_model("func main<ios18>(tensor<fp16, [97, 131]> a, tensor<fp16, [131, 75]> b) {"
                    "  tensor<fp16, [97, 75]> product = matmul(x = a, y = b);"
                    "  tensor<fp16, [97, 75]> y = softmax(x = product);"
                    "} -> (y);");
    anekit_array results[2];
    for (int i = 0; i < 2; i++) {
        anekit_compile_options options = {.engine = engine, .threads = 1 + 2 * i};
        trial subject = trial_open(model, &options);
        trial_randomize(&subject, 1);
        trial_run(&subject);
        results[i] = trial_read(subject.outputs[0]);
        trial_close(&subject);
    }
    assert_memory_equal(results[0].data, results[1].data, sizeof(double) * 97 * 75);
    anekit_array_free(&results[0]);
    anekit_array_free(&results[1]);
    anekit_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(computes_and_reports_placement),
        cmocka_unit_test(buffers_start_at_zero_and_are_filled_in_place),
        cmocka_unit_test(an_output_feeds_a_program_on_any_engine),
        cmocka_unit_test(passes_tensors_between_segments),
        cmocka_unit_test(keeps_ports_in_their_declared_order),
        cmocka_unit_test(returns_inputs_constants_and_one_value_twice),
        cmocka_unit_test(state_persists_until_it_is_reset),
        cmocka_unit_test(an_output_takes_the_shape_that_the_data_gives),
        cmocka_unit_test(runs_on_empty_tensors),
        cmocka_unit_test(takes_buffers_with_padded_rows),
        cmocka_unit_test(a_static_graph_runs_without_allocating),
        cmocka_unit_test(programs_of_one_model_run_from_different_threads),
        cmocka_unit_test(the_thread_count_does_not_change_the_result),
    };
    int failures = 0;
    for (size_t i = FIRST_ENGINE; i < AK_COUNT_OF(engines); i++) {
        engine = engines[i];
        print_message("engine %s\n", engine);
        failures += cmocka_run_group_tests_name(engine, tests, NULL, NULL);
    }
    return failures;
}
