/* The ane engine over many programs, and among threads and processes that want the same one. */
#include <pthread.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>

#ifdef __APPLE__
#include <malloc/malloc.h>
#else
#include <malloc.h>
#endif

#include "base/error.h"
#include "support/scratch.h"
#include "support/standin_leaks.h"
#include "support/trial.h"

#define CYCLES 1000
#define PROGRAM_LIMIT 64
#define KEPT (PROGRAM_LIMIT + 16)
#define RIVALS 2
#define ROUNDS 100

#ifndef __APPLE__
/* The sanitizers replace the allocator, and offer this in place of its statistics. */
size_t __sanitizer_get_current_allocated_bytes(void) __attribute__((weak));
#endif

extern char **environ;
static char *own_path;

static size_t heap_in_use(void) {
#ifdef __APPLE__
    return mstats().bytes_used;
#else
    if (__sanitizer_get_current_allocated_bytes != NULL) {
        return __sanitizer_get_current_allocated_bytes();
    }
    /* Glibc counts the small blocks that it has cached as in use, so fill that cache. */
    for (size_t size = 8; size <= 1040; size += 16) {
        void *volatile blocks[16];
        for (size_t i = 0; i < 16; i++) {
            blocks[i] = malloc(size);
        }
        for (size_t i = 0; i < 16; i++) {
            free(blocks[i]);
        }
    }
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
#endif
}

/* Each number gives another program. */
static anekit_model *adder(int number) {
    char text[256];
    (void)snprintf(text, sizeof text,
                   "func main<ios18>(tensor<fp16, [1, 2]> x) {"
                   "  tensor<fp16, [1, 2]> y = add(x = x, y = fp16(%d));"
                   "} -> (y);",
                   number);
    return trial_model(text);
}

static trial open_adder(int number) {
    anekit_model *model = adder(number);
    trial subject = trial_open(model, &(anekit_compile_options){.engine = "ane", .threads = 1});
    anekit_model_free(model);
    return subject;
}

static void run_adder(trial *subject, int number) {
    trial_fill(subject->inputs[0], VALUES(1, -1));
    trial_run(subject);
    trial_expect(subject->outputs[0], VALUES(number + 1, number - 1));
}

static void a_thousand_cycles_hold_memory_flat(void **state) {
    (void)state;
    size_t early = 0;
    for (int cycle = 1; cycle <= CYCLES; cycle++) {
        trial subject = open_adder(cycle);
        run_adder(&subject, cycle);
        trial_close(&subject);
        early = cycle == CYCLES / 2 ? heap_in_use() : early;
    }
    /* Half of what the smallest block would take if one were lost in each cycle. */
    print_message("the heap went from %zu to %zu bytes\n", early, heap_in_use());
    assert_in_range(heap_in_use(), 1, early + 8 * CYCLES / 2);
    assert_int_equal(standin_count().compiles, CYCLES);
    assert_int_equal(standin_count().peak_programs, 1);
}

static void more_programs_than_the_limit_take_turns(void **state) {
    (void)state;
    static trial subjects[KEPT];
    for (int i = 0; i < KEPT; i++) {
        subjects[i] = open_adder(i + 1);
    }
    for (int i = 0; i < KEPT; i++) {
        run_adder(&subjects[i], i + 1);
    }
    assert_int_equal(standin_count().compiles, KEPT);
    standin_clear_cache();
    for (int i = 0; i < KEPT; i++) {
        run_adder(&subjects[i], i + 1);
        trial_close(&subjects[i]);
    }
    assert_int_equal(standin_count().peak_programs, PROGRAM_LIMIT);
}

/* Each round stages a program that a rival is staging, loading or deleting too. A compile that
 * found the folder half written or gone would fail, and the engine does not retry that. */
static void *compete(void *out_status) {
    anekit_status *status = out_status;
    anekit_model *model = adder(1);
    anekit_compile_options options = {.engine = "ane", .threads = 1};
    for (int round = 0; round < ROUNDS && *status == ANEKIT_OK; round++) {
        anekit_program *program = NULL;
        *status = anekit_compile(model, &options, &program);
        anekit_program_free(program);
    }
    if (*status != ANEKIT_OK) {
        print_error("%s\n", anekit_error_message());
    }
    anekit_model_free(model);
    return NULL;
}

/* Without the cache, every round compiles. */
static void forget_every_program(void) {
    standin_inject(STANDIN_FAULT_CACHE_EVICTED, 0, STANDIN_FOREVER);
}

static int be_a_rival(void) {
    forget_every_program();
    anekit_status status = ANEKIT_OK;
    compete(&status);
    trial subject = open_adder(1);
    run_adder(&subject, 1);
    trial_close(&subject);
    return status != ANEKIT_OK || standin_count().compiles < ROUNDS;
}

static void threads_stage_the_same_program(void **state) {
    (void)state;
    forget_every_program();
    pthread_t threads[RIVALS];
    anekit_status statuses[RIVALS] = {ANEKIT_OK};
    for (int i = 0; i < RIVALS; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, compete, &statuses[i]), 0);
    }
    for (int i = 0; i < RIVALS; i++) {
        assert_int_equal(pthread_join(threads[i], NULL), 0);
        assert_ok(statuses[i]);
    }
}

static void processes_stage_the_same_program(void **state) {
    (void)state;
    char *arguments[] = {own_path, "rival", NULL};
    pid_t rivals[RIVALS];
    standin_set(STANDIN_HOME, scratch_path("mac"));
    for (int i = 0; i < RIVALS; i++) {
        assert_int_equal(posix_spawn(&rivals[i], own_path, NULL, NULL, arguments, environ), 0);
    }
    standin_set(STANDIN_HOME, NULL);
    for (int i = 0; i < RIVALS; i++) {
        int status = 0;
        assert_int_equal(waitpid(rivals[i], &status, 0), rivals[i]);
        assert_int_equal(status, 0);
    }
    assert_int_equal(scratch_count("mac/T"), 0);
    assert_int_equal(scratch_count("mac/cache"), 1);
}

int main(int argument_count, char **arguments) {
    if (argument_count > 1) {
        return be_a_rival();
    }
    own_path = arguments[0];
    const struct CMUnitTest tests[] = {
        leak_test(a_thousand_cycles_hold_memory_flat),
        leak_test(more_programs_than_the_limit_take_turns),
        leak_test(threads_stage_the_same_program),
        scratch_test(processes_stage_the_same_program),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
