#include "analysis/experiments/bench.h"

#include "base/arguments.h"
#include "base/memory.h"

static anekit_status prepare(anekit_bench *bench, const anekit_bench_options *options) {
    AK_TRY(ak_bench_settle(bench, options));
    bench->trials =
        ak_arena_alloc(&bench->arena, ak_experiment_count() * AK_MOST_POINTS, sizeof(ak_trial));
    if (bench->trials == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t index = 0; index < ak_experiment_count(); index++) {
        for (size_t point = 0; point < anekit_experiment_at(index).point_count; point++) {
            AK_TRY(ak_trial_prepare(bench, ak_experiment_get(index), point,
                                    &bench->trials[index * AK_MOST_POINTS + point]));
        }
    }
    return ANEKIT_OK;
}

anekit_status anekit_bench_create(const anekit_bench_options *options, anekit_bench **out_bench) {
    AK_REQUIRE(out_bench);
    *out_bench = NULL;
    anekit_bench *bench = ak_alloc(1, sizeof *bench);
    anekit_status status = bench != NULL ? prepare(bench, options) : ANEKIT_OUT_OF_MEMORY;
    if (status != ANEKIT_OK) {
        anekit_bench_free(bench);
        return status;
    }
    *out_bench = bench;
    return ANEKIT_OK;
}

void anekit_bench_free(anekit_bench *bench) {
    if (bench != NULL) {
        ak_arena_free(&bench->arena);
    }
    ak_free(bench);
}

anekit_bench_info anekit_bench_describe(const anekit_bench *bench) {
    return bench != NULL ? bench->setup : (anekit_bench_info){0};
}

static ak_trial *find_trial(const anekit_bench *bench, size_t experiment, size_t point) {
    bool exists = bench != NULL && point < anekit_experiment_at(experiment).point_count;
    return exists ? &bench->trials[experiment * AK_MOST_POINTS + point] : NULL;
}

const anekit_measurement *anekit_bench_point(const anekit_bench *bench, size_t experiment,
                                             size_t point) {
    const ak_trial *trial = find_trial(bench, experiment, point);
    return trial != NULL ? &trial->result : NULL;
}

/* A row's latency is that of one blocking call, so the other points have no row. */
static bool makes_row(const ak_trial *trial) {
    return trial->result.latency_us > 0 && trial->call_count == 1 && trial->point->queues == 0 &&
           !trial->point->is_on_cpu;
}

anekit_status anekit_bench_measure(anekit_bench *bench, size_t experiment, size_t point) {
    ak_trial *trial = find_trial(bench, experiment, point);
    if (trial == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "anekit_bench_measure: the bench is null, or has no such point");
    }
    AK_TRY(ak_trial_measure(bench, trial));
    if (makes_row(trial)) {
        AK_TRY(ak_arena_reserve(&bench->arena, (void *)&bench->rows, &bench->row_capacity,
                                bench->row_count + 1, sizeof(anekit_workload)));
        anekit_workload *row = &bench->rows[bench->row_count++];
        *row = trial->calls[0];
        row->latency_us = trial->result.latency_us;
        row->watts = trial->result.watts;
    }
    return ANEKIT_OK;
}

anekit_workload_table anekit_bench_rows(const anekit_bench *bench) {
    return bench != NULL ? (anekit_workload_table){NULL, bench->rows, bench->row_count}
                         : (anekit_workload_table){0};
}

/* Leaves the line null if a workload has no time. */
static anekit_status conclude(anekit_bench *bench, size_t experiment, bool is_measured,
                              const char **out_line) {
    ak_figures figures[AK_MOST_POINTS] = {0};
    const anekit_measurement *point = NULL;
    for (size_t i = 0; (point = anekit_bench_point(bench, experiment, i)) != NULL; i++) {
        figures[i] = (ak_figures){
            .label = point->label,
            .us = is_measured ? point->latency_us : point->predicted_us,
            .flops = point->flops,
            .watts = is_measured ? point->watts : point->predicted_watts,
        };
        if (point->family != NULL && figures[i].us == 0) {
            return ANEKIT_OK;
        }
    }
    ak_text text = {0};
    ak_experiment_get(experiment)->conclude(figures, &text);
    if (text.status == ANEKIT_OK) {
        *out_line = ak_arena_string(&bench->arena, text.data, text.size);
    }
    ak_text_free(&text);
    return *out_line != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

anekit_status anekit_bench_conclude(anekit_bench *bench, size_t experiment,
                                    anekit_conclusion *out_conclusion) {
    if (find_trial(bench, experiment, 0) == NULL || out_conclusion == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "anekit_bench_conclude was given a null pointer, or no such experiment");
    }
    *out_conclusion = (anekit_conclusion){0};
    AK_TRY(conclude(bench, experiment, true, &out_conclusion->measured));
    return conclude(bench, experiment, false, &out_conclusion->predicted);
}
