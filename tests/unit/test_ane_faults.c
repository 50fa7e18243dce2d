/* The ane engine under every fault that the stand-in has, at every call that the fault can strike.
 * It must give the right numbers or name the cause, and leave nothing behind. */
#include <string.h>

#include "base/checked.h"
#include "base/error.h"
#include "support/standin_leaks.h"
#include "support/trial.h"

#define ELEMENTS 48

/* Two segments with weights, around an op that stays on the CPU, behind an fp32 input. */
static const char text[] =
    "program(1.3) { func main<ios18>(tensor<fp32, [1, 8, 2, 3]> x, tensor<fp16, [1, 8, 2, 3]> b) {"
    "  tensor<fp16, [8, 8, 1, 1]> w = const()[val = tensor<fp16, [8, 8, 1, 1]>("
    "      BLOBFILE(path = string(\"@model_path/weights/weight.bin\"), offset = uint64(64)))];"
    "  tensor<fp16, [1, 8, 2, 3]> half = cast(x = x, dtype = string(\"fp16\"));"
    "  tensor<fp16, [1, 8, 2, 3]> mixed = conv(x = half, weight = w);"
    "  tensor<fp16, [1, 8, 2, 3]> bent = tan(x = mixed);"
    "  tensor<fp16, [1, 8, 2, 3]> shifted = sub(x = bent, y = b);"
    "  tensor<fp16, [1, 8, 2, 3]> y = conv(x = shifted, weight = w);"
    "} -> (y); }";

typedef enum outcome {
    ANY,      /* the run may fail */
    OUTLASTS, /* it succeeds if the fault strikes just once */
    IGNORES,  /* it succeeds however often the fault strikes */
} outcome;

static const struct {
    const char *cause; /* what a failure must say */
    outcome outcome;
} expectations[STANDIN_FAULT_COUNT] = {
    [STANDIN_FAULT_NO_OBJECT] = {"macOS could not create"},
    [STANDIN_FAULT_NO_LOCK] = {"could not lock an IOSurface"},
    [STANDIN_FAULT_NO_PATH] = {"", IGNORES},
    [STANDIN_FAULT_SILENT] = {"the framework gave no error"},
    [STANDIN_FAULT_CACHE_EVICTED] = {"", IGNORES},
    [STANDIN_FAULT_STAGING_REMOVED] = {"Apple's error"},
    [STANDIN_FAULT_NO_ATTRIBUTES] = {"no NetworkStatusList"},
    [STANDIN_FAULT_NO_SYMBOL_KEY] = {"", IGNORES},
    [STANDIN_FAULT_TEXT_FOR_NUMBER] = {"a stride is absent or absurd"},
    [STANDIN_FAULT_INTERLEAVED] = {"Interleave is 4"},
    [STANDIN_FAULT_INVALID_MIL] = {"rejected it as invalid MIL"},
    [STANDIN_FAULT_COMPILATION_FAILURE] = {"this chip cannot run"},
    [STANDIN_FAULT_COMPILER_CRASH] = {"compiler service crashed", OUTLASTS},
    [STANDIN_FAULT_INVALID_BUNDLE] = {"missing, moved or altered"},
    [STANDIN_FAULT_NOT_CREATED] = {"could not create the program", OUTLASTS},
    [STANDIN_FAULT_TOO_LARGE] = {"too large for this Neural Engine"},
    [STANDIN_FAULT_NO_RESOURCES] = {"no room for another program", OUTLASTS},
    [STANDIN_FAULT_SHORT_SURFACE] = {"smaller than the program expects"},
    [STANDIN_FAULT_WRONG_SYMBOL] = {"bound to the wrong symbol"},
    [STANDIN_FAULT_TIMEOUT] = {"Neural Engine timed out"},
    [STANDIN_FAULT_PROGRAM_LOST] = {"no longer has the program", OUTLASTS},
    [STANDIN_FAULT_OVERFLOW] = {"reported an overflow"},
    [STANDIN_FAULT_NOT_MAPPED] = {"could not map a surface"},
    [STANDIN_FAULT_NO_ENTITLEMENT] = {"wants an entitlement"},
    [STANDIN_FAULT_REAL_TIME_REFUSED] = {"refused real-time priority"},
    [STANDIN_FAULT_NO_IDENTITY] = {"no code-signing identity"},
    [STANDIN_FAULT_FILE_ACCESS] = {"could not access the staged files"},
    [STANDIN_FAULT_FILE_NOT_FOUND] = {"did not find the program's files"},
    [STANDIN_FAULT_NO_ENGINE] = {"virtual machine has no Neural Engine"},
};

static anekit_model *model;
static trial reference; /* on sim; its buffers are plain memory */
static anekit_array inputs[2];
static anekit_array expected;

static int prepare(void **state) {
    (void)state;
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_RANDOM};
    assert_ok(anekit_model_parse(text, strlen(text), NULL, 0, &options, &model));
    reference = trial_open(model, &(anekit_compile_options){.engine = "sim", .threads = 1});
    assert_int_equal(anekit_program_segment_count(reference.program), 3);
    trial_randomize(&reference, 1);
    trial_run(&reference);
    inputs[0] = trial_read(reference.inputs[0]);
    inputs[1] = trial_read(reference.inputs[1]);
    expected = trial_read(reference.outputs[0]);
    return 0;
}

static int clean_up(void **state) {
    (void)state;
    anekit_array_free(&inputs[0]);
    anekit_array_free(&inputs[1]);
    anekit_array_free(&expected);
    trial_close(&reference);
    anekit_model_free(model);
    return 0;
}

static anekit_status run_and_check(anekit_program *program, const trial *buffers) {
    double values[ELEMENTS] = {0};
    anekit_array result = {expected.type, values};
    AK_TRY(anekit_buffer_write(buffers->outputs[0], &result));
    AK_TRY(anekit_run(program, buffers->inputs, buffers->outputs));
    AK_TRY(anekit_buffer_read(buffers->outputs[0], &result));
    assert_memory_equal(values, expected.data, sizeof values);
    return ANEKIT_OK;
}

/* Compiles and runs on surfaces; then loads from the cache and runs on plain memory. */
static anekit_status exercise(trial *cold, trial *warm) {
    anekit_compile_options options = {.engine = "ane", .threads = 1};
    AK_TRY(anekit_compile(model, &options, &cold->program));
    for (size_t i = 0; i < 2; i++) {
        const char *name = anekit_program_input(cold->program, i).name;
        AK_TRY(anekit_buffer_create(cold->program, name, &cold->inputs[i]));
        AK_TRY(anekit_buffer_write(cold->inputs[i], &inputs[i]));
    }
    AK_TRY(anekit_buffer_create(cold->program, "y", &cold->outputs[0]));
    AK_TRY(run_and_check(cold->program, cold));
    AK_TRY(anekit_compile(model, &options, &warm->program));
    return run_and_check(warm->program, &reference);
}

static void judge(standin_fault fault, int64_t skip, int64_t count, anekit_status status) {
    const char *name = standin_fault_name(fault);
    outcome needed = expectations[fault].outcome;
    bool may_fail = standin_count().strikes > 0 && needed < (count == 1 ? OUTLASTS : IGNORES);
    const char *message = anekit_error_message();
    if (status != ANEKIT_OK && (!may_fail || strstr(message, expectations[fault].cause) == NULL)) {
        fail_msg("%s after %d calls, %s: %s", name, (int)skip, count == 1 ? "once" : "for good",
                 message);
    }
}

/* Returns whether the fault struck, and adds to `failures` if the work failed. */
static bool try_fault(standin_fault fault, int64_t skip, int64_t count, int *failures) {
    standin_reset();
    standin_inject(fault, skip, count);
    ak_set_message("no message");
    trial cold = {0};
    trial warm = {0};
    anekit_status status = exercise(&cold, &warm);
    trial_close(&warm);
    trial_close(&cold);
    judge(fault, skip, count, status);
    const char *leak = standin_leak();
    if (leak != NULL) {
        fail_msg("%s after %d calls leaks %s", standin_fault_name(fault), (int)skip, leak);
    }
    *failures += status != ANEKIT_OK;
    return standin_count().strikes > 0;
}

static void sweep(const char *system) {
    standin_set(STANDIN_SYSTEM_VERSION, system);
    int injections = 0;
    for (standin_fault fault = STANDIN_FAULT_NONE + 1; fault < STANDIN_FAULT_COUNT; fault++) {
        assert_non_null(expectations[fault].cause);
        int failures = 0;
        int64_t skip = 0;
        for (; try_fault(fault, skip, 1, &failures); skip++) {
            assert_true(try_fault(fault, skip, STANDIN_FOREVER, &failures));
            injections += 2;
        }
        if (skip == 0 || (failures == 0 && expectations[fault].outcome != IGNORES)) {
            fail_msg("%s had no effect", standin_fault_name(fault));
        }
    }
    print_message("%d injections\n", injections);
}

static void every_fault_at_every_call_on_macos_26(void **state) {
    (void)state;
    sweep("26.0");
}

static void every_fault_at_every_call_on_macos_27(void **state) {
    (void)state;
    sweep("27.0");
}

/* The cached copy is good, so it must be neither purged nor compiled again. */
static void a_full_pool_costs_no_compile(void **state) {
    (void)state;
    const char *const systems[] = {"26.0", "27.0"};
    for (size_t i = 0; i < AK_COUNT_OF(systems); i++) {
        int failures = 0;
        standin_set(STANDIN_SYSTEM_VERSION, systems[i]);
        assert_true(try_fault(STANDIN_FAULT_NO_RESOURCES, 2, 3, &failures));
        assert_int_equal(failures, 0);
        assert_int_equal(standin_count().compiles, 2);
    }
}

static void works_on_unusual_machines(void **state) {
    (void)state;
    const struct {
        standin_setting setting;
        const char *value;
    } machines[] = {
        {STANDIN_OFFSET_FIRST, "1"},
        {STANDIN_POOL, "1"},
        {STANDIN_SYSTEM_VERSION, "15.0"},
        {STANDIN_WIDEN, "2"},
    };
    for (size_t i = 0; i < AK_COUNT_OF(machines); i++) {
        int failures = 0;
        standin_set(machines[i].setting, machines[i].value);
        try_fault(STANDIN_FAULT_NONE, 0, 0, &failures);
        standin_set(machines[i].setting, NULL);
    }
}

static void says_that_a_virtual_machine_has_no_engine(void **state) {
    (void)state;
    const char *const kinds[] = {"1", "2"};
    for (size_t i = 0; i < AK_COUNT_OF(kinds); i++) {
        standin_set(STANDIN_VIRTUAL_MACHINE, kinds[i]);
        trial cold = {0};
        trial warm = {0};
        assert_fails(exercise(&cold, &warm), ANEKIT_UNAVAILABLE, "virtual machine");
        trial_close(&cold);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        leak_test(every_fault_at_every_call_on_macos_26),
        leak_test(every_fault_at_every_call_on_macos_27),
        leak_test(a_full_pool_costs_no_compile),
        leak_test(works_on_unusual_machines),
        leak_test(says_that_a_virtual_machine_has_no_engine),
    };
    return cmocka_run_group_tests(tests, prepare, clean_up);
}
