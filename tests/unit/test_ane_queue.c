/* The request queue, on every engine. The stand-in can hold a request, so that what is in flight
 * does not depend on timing. */
#include <math.h>
#include <pthread.h>
#include <sched.h>

#include "base/checked.h"
#include "base/memory.h"
#include "standin_host/host.h"
#include "support/standin_leaks.h"
#include "support/trial.h"

#define THREADS 4
#define REQUESTS_A_THREAD 96
#define SHORT_LIMIT 0.02

static const char *engine;

#define UNARY(op)                                                                                  \
    "func main<ios18>(tensor<fp16, [1, 2]> x) {"                                                   \
    "  tensor<fp16, [1, 2]> y = " op ";"                                                           \
    "} -> (y);"

static const char add_one[] = UNARY("add(x = x, y = fp16(1))");
static const char negate[] = UNARY("mul(x = x, y = fp16(-1))");

static const char running_total[] =
    "func main<ios18>(state<tensor<fp16, [1, 2]>> total, tensor<fp16, [1, 2]> x) {"
    "  tensor<fp16, [1, 2]> before = read_state(input = total);"
    "  tensor<fp16, [1, 2]> y = add(x = before, y = x);"
    "  write_state(input = total, data = y);"
    "} -> (y);";

static const char look_up[] = "func main<ios18>(tensor<fp16, [3]> x, tensor<int32, [1]> at) {"
                              "  tensor<fp16, [1]> y = gather(x = x, indices = at, axis = int32(0),"
                              "                               validate_indices = bool(true));"
                              "} -> (y);";

static anekit_queue *open_queue(int depth, double time_limit) {
    anekit_queue *queue = NULL;
    assert_ok(anekit_queue_create(&(anekit_queue_options){depth, time_limit}, &queue));
    return queue;
}

static anekit_request submit(anekit_queue *queue, const trial *subject) {
    anekit_request request = 0;
    assert_ok(
        anekit_queue_submit(queue, subject->program, subject->inputs, subject->outputs, &request));
    return request;
}

static void chains_buffers_between_programs_in_order(void **state) {
    (void)state;
    trial first = trial_of_text(add_one, engine);
    trial second = trial_of_text(negate, engine);
    anekit_queue *queue = open_queue(3, INFINITY);
    trial_fill(first.inputs[0], VALUES(1, 7));
    for (int step = 0; step < 301; step++) {
        submit(queue, &first);
        assert_ok(anekit_queue_submit(queue, second.program, first.outputs, first.inputs, NULL));
        assert_in_range(anekit_queue_in_flight(queue), 0, 3);
    }
    assert_ok(anekit_queue_finish(queue));
    trial_expect(first.inputs[0], VALUES(-2, -8));
    anekit_queue_free(queue);
    trial_close(&first);
    trial_close(&second);
}

static void polls_and_waits(void **state) {
    (void)state;
    trial subject = trial_of_text(running_total, engine);
    anekit_queue *queue = NULL;
    assert_ok(anekit_queue_create(NULL, &queue));
    trial_fill(subject.inputs[0], VALUES(1, 2));
    anekit_request first = submit(queue, &subject);
    anekit_request second = submit(queue, &subject);
    for (bool has_ended = false; !has_ended; sched_yield()) {
        assert_ok(anekit_queue_poll(queue, second, &has_ended));
    }
    trial_expect(subject.outputs[0], VALUES(2, 4));
    assert_ok(anekit_queue_wait(queue, first));
    assert_ok(anekit_queue_wait(queue, submit(queue, &subject)));
    trial_expect(subject.outputs[0], VALUES(3, 6));
    anekit_queue_free(queue);
    trial_close(&subject);
}

static void allocates_nothing_after_the_first_request(void **state) {
    (void)state;
    trial subject = trial_of_text(add_one, engine);
    anekit_queue *queue = open_queue(0, 0);
    assert_ok(anekit_queue_wait(queue, submit(queue, &subject)));
    uint64_t allocations = ak_allocation_count();
    for (int i = 0; i < 3 * ANEKIT_MAX_IN_FLIGHT; i++) {
        submit(queue, &subject);
    }
    assert_ok(anekit_queue_finish(queue));
    assert_int_equal(ak_allocation_count(), allocations);
    anekit_queue_free(queue);
    trial_close(&subject);
}

static void carries_a_failure_to_its_waiter(void **state) {
    (void)state;
    trial subject = trial_of_text(look_up, engine);
    anekit_queue *queue = open_queue(0, 0);
    trial_fill(subject.inputs[0], VALUES(5, 6, 7));
    anekit_request good = submit(queue, &subject);
    assert_ok(anekit_queue_finish(queue));

    trial_fill(subject.inputs[1], VALUES(9));
    anekit_status expected = anekit_run(subject.program, subject.inputs, subject.outputs);
    assert_int_not_equal(expected, ANEKIT_OK);
    ak_saved_message message = ak_save_message();
    anekit_request bad = submit(queue, &subject);
    assert_fails(anekit_queue_wait(queue, bad), expected, message.text);
    assert_fails(anekit_queue_submit(queue, subject.program, subject.inputs, subject.outputs, NULL),
                 expected, "stopped until anekit_queue_finish");
    assert_fails(anekit_queue_finish(queue), expected, "request 2 failed");

    trial_fill(subject.inputs[1], VALUES(2));
    assert_ok(anekit_queue_wait(queue, submit(queue, &subject)));
    trial_expect(subject.outputs[0], VALUES(7));
    assert_ok(anekit_queue_finish(queue));
    assert_ok(anekit_queue_wait(queue, good));
    assert_fails(anekit_queue_wait(queue, bad), expected, message.text);

    /* An old failure is never mistaken for a success. */
    trial_fill(subject.inputs[1], VALUES(9));
    for (int i = 0; i < 20; i++) {
        submit(queue, &subject);
        assert_fails(anekit_queue_finish(queue), expected, message.text);
    }
    assert_fails(anekit_queue_wait(queue, bad), ANEKIT_INVALID_ARGUMENT, "no longer known");
    anekit_queue_free(queue);
    trial_close(&subject);
}

typedef struct client {
    anekit_queue *queue;
    anekit_program *program;
    anekit_buffer *inputs[REQUESTS_A_THREAD];
    anekit_buffer *outputs[REQUESTS_A_THREAD];
    anekit_status status;
} client;

static void *submit_and_wait(void *context) {
    client *self = context;
    anekit_request requests[REQUESTS_A_THREAD];
    for (int i = 0; i < REQUESTS_A_THREAD && self->status == ANEKIT_OK; i++) {
        self->status = anekit_queue_submit(self->queue, self->program, &self->inputs[i],
                                           &self->outputs[i], &requests[i]);
    }
    for (int i = 0; i < REQUESTS_A_THREAD && self->status == ANEKIT_OK; i++) {
        self->status = anekit_queue_wait(self->queue, requests[i]);
    }
    return NULL;
}

/* Two threads share each program. A held request lets the queue fill up behind it. */
static void four_threads_keep_127_in_flight(void **state) {
    (void)state;
    trial blocker = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    trial subjects[] = {trial_of_text(add_one, engine), trial_of_text(negate, engine)};
    anekit_queue *queue = open_queue(0, INFINITY);
    client clients[THREADS];
    for (int t = 0; t < THREADS; t++) {
        clients[t] = (client){queue, subjects[t % 2].program};
        for (int i = 0; i < REQUESTS_A_THREAD; i++) {
            assert_ok(anekit_buffer_create(clients[t].program, "x", &clients[t].inputs[i]));
            assert_ok(anekit_buffer_create(clients[t].program, "y", &clients[t].outputs[i]));
            trial_fill(clients[t].inputs[i], VALUES(t, i));
        }
    }
    standin_hold_evaluations(true);
    submit(queue, &blocker);
    pthread_t threads[THREADS];
    for (int t = 0; t < THREADS; t++) {
        assert_int_equal(pthread_create(&threads[t], NULL, submit_and_wait, &clients[t]), 0);
    }
    while (anekit_queue_in_flight(queue) < ANEKIT_MAX_IN_FLIGHT) {
        sched_yield();
    }
    assert_int_equal(anekit_queue_in_flight(queue), ANEKIT_MAX_IN_FLIGHT);
    standin_hold_evaluations(false);

    for (int t = 0; t < THREADS; t++) {
        assert_int_equal(pthread_join(threads[t], NULL), 0);
        assert_ok(clients[t].status);
        for (int i = 0; i < REQUESTS_A_THREAD; i++) {
            trial_expect(clients[t].outputs[i], VALUES(t % 2 ? -t : t + 1, t % 2 ? -i : i + 1));
            anekit_buffer_free(clients[t].inputs[i]);
            anekit_buffer_free(clients[t].outputs[i]);
        }
    }
    anekit_queue_free(queue);
    trial_close(&blocker);
    trial_close(&subjects[0]);
    trial_close(&subjects[1]);
}

static void what_is_in_flight_cannot_be_touched_but_can_be_freed(void **state) {
    (void)state;
    trial blocker = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    trial subject = trial_of_text(running_total, engine);
    trial other = trial_of_text(negate, engine);
    anekit_queue *queue = open_queue(0, INFINITY);
    trial_fill(subject.inputs[0], VALUES(1, 2));
    standin_hold_evaluations(true);
    submit(queue, &blocker);
    submit(queue, &subject);
    anekit_request last = submit(queue, &subject);

    bool has_ended = true;
    void *data = NULL;
    double values[2];
    anekit_array array = {{ANEKIT_FP64, 2, {1, 2}}, values};
    const char *busy = "a queued request is using";
    assert_ok(anekit_queue_poll(queue, last, &has_ended));
    assert_false(has_ended);
    assert_fails(anekit_buffer_map(subject.inputs[0], &data), ANEKIT_INVALID_ARGUMENT, busy);
    assert_fails(anekit_buffer_read(subject.outputs[0], &array), ANEKIT_INVALID_ARGUMENT, busy);
    assert_fails(anekit_program_reset_state(subject.program), ANEKIT_INVALID_ARGUMENT, busy);
    assert_fails(anekit_run(subject.program, other.inputs, other.outputs), ANEKIT_INVALID_ARGUMENT,
                 busy);
    assert_fails(anekit_run(other.program, subject.outputs, other.outputs), ANEKIT_INVALID_ARGUMENT,
                 busy);

    anekit_buffer *output = subject.outputs[0];
    subject.outputs[0] = NULL;
    trial_close(&subject);
    trial_close(&blocker);
    standin_hold_evaluations(false);
    anekit_queue_free(queue);
    trial_expect(output, VALUES(2, 4));
    anekit_buffer_free(output);
    trial_close(&other);
}

static void a_failure_keeps_the_requests_behind_it_from_running(void **state) {
    (void)state;
    trial blocker = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    trial subject = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    trial later = trial_of_text(add_one, "cpu");
    anekit_queue *queue = open_queue(0, INFINITY);
    standin_hold_evaluations(true);
    standin_inject(STANDIN_FAULT_TIMEOUT, 1, 1);
    anekit_request before = submit(queue, &blocker);
    anekit_request failed = submit(queue, &subject);
    anekit_request behind = submit(queue, &later);
    standin_hold_evaluations(false);

    assert_fails(anekit_queue_wait(queue, behind), ANEKIT_FAILED,
                 "not run, because request 2 failed");
    assert_fails(anekit_queue_wait(queue, failed), ANEKIT_FAILED, "status=0xf");
    assert_ok(anekit_queue_wait(queue, before));
    trial_expect(later.outputs[0], VALUES(0, 0));
    anekit_queue_free(queue);
    trial_close(&blocker);
    trial_close(&subject);
    trial_close(&later);
}

static void a_request_that_is_late_may_still_end(void **state) {
    (void)state;
    trial subject = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    anekit_queue *queue = open_queue(1, SHORT_LIMIT);
    standin_hold_evaluations(true);
    anekit_request request = submit(queue, &subject);
    bool has_ended = true;
    assert_fails(anekit_queue_wait(queue, request), ANEKIT_TIMEOUT, "more than 0.02 s");
    assert_fails(anekit_queue_poll(queue, request, &has_ended), ANEKIT_TIMEOUT, "request 1");
    assert_false(has_ended);
    assert_fails(anekit_queue_submit(queue, subject.program, subject.inputs, subject.outputs, NULL),
                 ANEKIT_TIMEOUT, "request 1");
    assert_fails(anekit_queue_finish(queue), ANEKIT_TIMEOUT, "request 1");

    standin_hold_evaluations(false);
    while (anekit_queue_in_flight(queue) > 0) {
        sched_yield();
    }
    assert_ok(anekit_queue_wait(queue, request));
    trial_expect(subject.outputs[0], VALUES(1, 1));
    anekit_queue_free(queue);
    trial_close(&subject);
}

static void shuts_down_around_a_call_that_does_not_return(void **state) {
    (void)state;
    trial subject = trial_of_text(add_one, STANDIN_ENGINE_NAME);
    anekit_queue *queue = open_queue(0, SHORT_LIMIT);
    standin_hold_evaluations(true);
    submit(queue, &subject);
    submit(queue, &subject);
    while (standin_count().evaluating == 0) {
        sched_yield();
    }
    trial_close(&subject);
    anekit_queue_free(queue);
    assert_int_equal(standin_count().surfaces, 2);
    assert_int_equal(standin_count().programs, 1);

    standin_hold_evaluations(false);
    while (standin_count().objects > 0 || standin_count().pools > 0) {
        sched_yield();
    }
    assert_int_equal(standin_count().evaluations, 1);
}

static void refuses_bad_arguments(void **state) {
    (void)state;
    const anekit_status invalid = ANEKIT_INVALID_ARGUMENT;
    anekit_queue *queue = NULL;
    assert_fails(anekit_queue_create(&(anekit_queue_options){128}, &queue), invalid, "0 to 127");
    assert_fails(anekit_queue_create(&(anekit_queue_options){0, NAN}, &queue), invalid,
                 "time_limit");
    assert_fails(anekit_queue_create(NULL, NULL), invalid, "null");
    assert_fails(anekit_queue_finish(NULL), invalid, "null");
    anekit_queue_free(NULL);

    trial subject = trial_of_text(add_one, "cpu");
    queue = open_queue(0, 0);
    anekit_request request = 1;
    void *data = NULL;
    assert_fails(anekit_queue_submit(queue, subject.program, subject.inputs, NULL, &request),
                 invalid, "output 'y': the buffer is null");
    assert_int_equal(request, 0);
    assert_ok(anekit_buffer_map(subject.inputs[0], &data));
    assert_fails(anekit_queue_submit(queue, subject.program, subject.inputs, subject.outputs, NULL),
                 invalid, "input 'x': the buffer is mapped");
    anekit_buffer_unmap(subject.inputs[0]);
    assert_fails(anekit_queue_wait(queue, 0), invalid, "no request 0");
    assert_fails(anekit_queue_wait(queue, 1), invalid, "no request 1");
    assert_ok(anekit_queue_submit(queue, subject.program, subject.inputs, subject.inputs, NULL));
    assert_fails(anekit_queue_finish(queue), invalid, "also that of an output");
    anekit_queue_free(queue);
    trial_close(&subject);
}

int main(void) {
    const struct CMUnitTest on_each_engine[] = {
        leak_test(chains_buffers_between_programs_in_order),
        leak_test(polls_and_waits),
        leak_test(allocates_nothing_after_the_first_request),
        leak_test(carries_a_failure_to_its_waiter),
        leak_test(four_threads_keep_127_in_flight),
        leak_test(what_is_in_flight_cannot_be_touched_but_can_be_freed),
    };
    const struct CMUnitTest once[] = {
        leak_test(a_failure_keeps_the_requests_behind_it_from_running),
        leak_test(a_request_that_is_late_may_still_end),
        leak_test(shuts_down_around_a_call_that_does_not_return),
        leak_test(refuses_bad_arguments),
    };
    const char *const engines[] = {"cpu", "sim", STANDIN_ENGINE_NAME};
    int failures = cmocka_run_group_tests(once, NULL, NULL);
    for (size_t i = 0; i < AK_COUNT_OF(engines); i++) {
        engine = engines[i];
        print_message("engine %s\n", engine);
        failures += cmocka_run_group_tests_name(engine, on_each_engine, NULL, NULL);
    }
    return failures;
}
