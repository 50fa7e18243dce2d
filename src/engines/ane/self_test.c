#include "engines/ane/self_test.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

#include "engines/ane/ane.h"
#include "engines/ane/known_answers.h"
#include "engines/ane/learnt.h"
#include "engines/sim/sim.h"
#include "passes/specialize.h"

/* The engine's tables are off by up to 1.4%. A wrong binding, stride or weight is off by far more.
 */
#define TOLERANCE 0.02
#define MAX_PORTS 16
#define RUNS 2
#define VERDICT_KEY "self-test"
#define PASSED "passed"

/* One program on one engine. */
typedef struct subject {
    const ak_engine *engine;
    void *executable;
    size_t input_count;
    size_t port_count;
    anekit_buffer *buffers[MAX_PORTS];
} subject;

static anekit_status compile_subject(subject *self, const ak_graph *graph,
                                     const ak_engine_options *options) {
    if (self->engine->takes_constexpr) {
        return self->engine->compile(graph, options, &self->executable);
    }
    ak_graph *expanded = NULL;
    AK_TRY(ak_specialize(graph, NULL, &expanded));
    anekit_status status = self->engine->compile(expanded, options, &self->executable);
    ak_graph_release(expanded);
    return status;
}

static anekit_status open_subject(subject *self, const ak_graph *graph,
                                  const ak_engine_options *options) {
    AK_TRY(compile_subject(self, graph, options));
    const ak_block *body = &graph->body;
    self->input_count = body->param_count;
    self->port_count = body->param_count + body->output_count;
    for (size_t port = 0; port < self->port_count; port++) {
        bool is_input = port < self->input_count;
        size_t index = is_input ? port : port - self->input_count;
        const ak_value *value = is_input ? body->params[index] : body->outputs[index];
        AK_TRY(self->engine->create_buffer == NULL
                   ? ak_buffer_create_host(&value->array.type, &self->buffers[port])
                   : self->engine->create_buffer(self->executable, is_input ? AK_INPUT : AK_OUTPUT,
                                                 index, &self->buffers[port]));
    }
    return ANEKIT_OK;
}

static void close_subject(subject *self) {
    if (self->executable != NULL) {
        self->engine->free(self->executable);
    }
    for (size_t port = 0; port < self->port_count; port++) {
        anekit_buffer_free(self->buffers[port]);
    }
}

static anekit_status fill(anekit_buffer *buffer, uint64_t seed) {
    anekit_array array;
    AK_TRY(anekit_array_create(&buffer->type, &array));
    ak_known_answer_fill(&array, seed);
    anekit_status status = anekit_buffer_write(buffer, &array);
    anekit_array_free(&array);
    return status;
}

static anekit_status run_subject(subject *self, unsigned flags, int run) {
    if (run > 0 && (flags & AK_FEEDS_BACK) != 0) {
        anekit_buffer *written = self->buffers[self->input_count];
        self->buffers[self->input_count] = self->buffers[0];
        self->buffers[0] = written;
    } else {
        for (size_t port = 0; port < self->input_count; port++) {
            AK_TRY(fill(self->buffers[port], (uint64_t)(run + 1) << 32 | port));
        }
    }
    return self->engine->run(self->executable, self->buffers, self->buffers + self->input_count);
}

static void compare_arrays(const anekit_array *actual, const anekit_array *expected,
                           ak_test_result *result) {
    int64_t count = anekit_type_count(&expected->type);
    double peak = 0;
    double worst = 0;
    for (int64_t i = 0; i < count; i++) {
        double wanted = anekit_array_get(expected, i);
        double difference = fabs(anekit_array_get(actual, i) - wanted);
        peak = fmax(peak, fabs(wanted));
        worst = isnan(difference) ? INFINITY : fmax(worst, difference);
        result->differing += difference != 0;
    }
    result->count += count;
    result->error = fmax(result->error, worst / peak);
    result->is_wrong = result->is_wrong || !(worst <= TOLERANCE * peak);
}

static anekit_status compare_buffers(anekit_buffer *const *buffers, ak_test_result *result) {
    anekit_array arrays[2] = {0};
    anekit_status status = ANEKIT_OK;
    for (int i = 0; i < 2 && status == ANEKIT_OK; i++) {
        status = anekit_array_create(&buffers[i]->type, &arrays[i]);
        if (status == ANEKIT_OK) {
            status = anekit_buffer_read(buffers[i], &arrays[i]);
        }
    }
    if (status == ANEKIT_OK) {
        compare_arrays(&arrays[0], &arrays[1], result);
    }
    anekit_array_free(&arrays[0]);
    anekit_array_free(&arrays[1]);
    return status;
}

/* The second run reuses the first one's request, with new data in its surfaces. */
static anekit_status compare_runs(subject *tested, subject *oracle, unsigned flags,
                                  ak_test_result *result) {
    for (int run = 0; run < RUNS; run++) {
        AK_TRY(run_subject(tested, flags, run));
        AK_TRY(run_subject(oracle, flags, run));
        for (size_t port = tested->input_count; port < tested->port_count; port++) {
            anekit_buffer *pair[] = {tested->buffers[port], oracle->buffers[port]};
            AK_TRY(compare_buffers(pair, result));
        }
    }
    return ANEKIT_OK;
}

static anekit_status compare_engines(size_t index, uint64_t seed, const ak_engine *const *engines,
                                     const ak_engine_options *options, ak_test_result *result) {
    ak_graph *graph = NULL;
    AK_TRY(ak_known_answer_build(index, seed, &graph));
    subject tested = {engines[0]};
    subject oracle = {engines[1]};
    anekit_status status = open_subject(&tested, graph, options);
    if (status == ANEKIT_OK) {
        status = open_subject(&oracle, graph, options);
    }
    if (status == ANEKIT_OK) {
        status = compare_runs(&tested, &oracle, ak_known_answer_get(index)->flags, result);
    }
    if (status == ANEKIT_OK && tested.engine->warning != NULL) {
        result->warning = tested.engine->warning(tested.executable);
    }
    close_subject(&tested);
    close_subject(&oracle);
    ak_graph_release(graph);
    return status;
}

anekit_status ak_self_test_run(size_t index, const ak_engine *engine, const ak_engine *oracle,
                               ak_test_result *out_result) {
    static const uint64_t seeds[] = {100, 200, 100};
    *out_result = (ak_test_result){0};
    ak_engine_options options = {.chip = ak_chip_default(), .skips_blame = true};
    AK_TRY(ak_pool_acquire(1, &options.pool));
    const ak_engine *engines[] = {engine, oracle};
    size_t rounds = (ak_known_answer_get(index)->flags & AK_HAS_TWIN) != 0 ? 3 : 1;
    anekit_status status = ANEKIT_OK;
    for (size_t round = 0; round < rounds && status == ANEKIT_OK; round++) {
        status = compare_engines(index, seeds[round], engines, &options, out_result);
    }
    ak_pool_release(options.pool);
    return status;
}

static anekit_status run_essentials(bool *out_is_wrong) {
    for (size_t index = 0; (ak_known_answer_get(index)->flags & AK_ESSENTIAL) != 0; index++) {
        ak_test_result result;
        anekit_status status = ak_self_test_run(index, &ak_ane_engine, &ak_sim_engine, &result);
        if (status == ANEKIT_OK && result.is_wrong) {
            *out_is_wrong = true;
            status = ak_fail(ANEKIT_FAILED, "the answers are off by %.3g%%", 100 * result.error);
        }
        AK_TRY(ak_with_context(status, "'%s'", ak_known_answer_get(index)->name));
    }
    return ANEKIT_OK;
}

anekit_status ak_ane_retest(void) {
    bool is_wrong = false;
    anekit_status status = run_essentials(&is_wrong);
    /* A full engine or a full disk says nothing about the next process's chances. */
    bool will_recur = status == ANEKIT_OK || status == ANEKIT_UNSUPPORTED || is_wrong;
    ak_saved_message message = ak_save_message();
    ak_learnt_store(VERDICT_KEY, status == ANEKIT_OK ? PASSED : message.text, will_recur);
    return status;
}

static anekit_status recall_or_test(void) {
    json_t *table = ak_learnt_read();
    const char *verdict = json_string_value(json_object_get(table, VERDICT_KEY));
    anekit_status status = ANEKIT_OK;
    if (verdict == NULL) {
        status = ak_ane_retest();
    } else if (strcmp(verdict, PASSED) != 0) {
        status = ak_fail(ANEKIT_FAILED, "%s", verdict);
    }
    json_decref(table);
    return status;
}

anekit_status ak_ane_check_trust(void) {
    static pthread_mutex_t testing = PTHREAD_MUTEX_INITIALIZER;
    AK_TRY(ak_ane_probe());
    pthread_mutex_lock(&testing);
    anekit_status status = recall_or_test();
    pthread_mutex_unlock(&testing);
    return ak_with_context(status,
                           "the ane engine failed its self-test, which `anekit doctor` runs again");
}
