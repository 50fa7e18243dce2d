/* The experiments as tables for people. */
#include <stdio.h>
#include <string.h>

#include "bench.h"
#include "figures.h"

#define ROW_FORMAT "  %-20s %9s %12s %10s %12s  %-7s  %s\n"

void cli_bench_print_list(void) {
    for (size_t i = 0; anekit_experiment_at(i).name != NULL; i++) {
        cli_print("%-10s %s\n", anekit_experiment_at(i).name, anekit_experiment_at(i).title);
    }
}

static bool is_scaled(const anekit_bench_info *setup) {
    return strcmp(setup->size, "full") != 0;
}

void cli_bench_print_setup(const anekit_bench_info *setup) {
    if (setup->is_ane) {
        cli_print("Measured on the Neural Engine of this %s.\n", setup->chip);
    } else {
        cli_print("Measured on %s, which is NOT a Neural Engine. Predicted for that of an %s.\n",
                  setup->engine, setup->chip);
    }
    if (is_scaled(setup)) {
        cli_print("Sizes are scaled down (%s); --size full runs the published ones.\n",
                  setup->size);
    }
    cli_print("A time is the median over %g s, straight after %g s of warm-up.\n", setup->seconds,
              setup->warm_up_seconds);
}

static cli_figure time_of(double us) {
    return us > 0 ? cli_time(us) : (cli_figure){"-"};
}

static cli_figure rate_of(double flops, double us) {
    return us > 0 && flops > 0 ? cli_amount(1e6 * flops / us, "FLOPS") : (cli_figure){"-"};
}

static void print_power(const anekit_measurement *point) {
    cli_figure measured = {"unavailable"};
    if (point->watts > 0) {
        snprintf(measured.text, sizeof measured.text, "%.2f W", point->watts);
    }
    cli_print("  %-18s %11s %21.2f W\n", point->family != NULL ? "" : point->label, measured.text,
              point->predicted_watts);
}

static void print_point(const anekit_measurement *point) {
    bool has_power = point->watts > 0 || point->power_problem != NULL;
    if (point->family != NULL) {
        cli_print(ROW_FORMAT, point->label, time_of(point->latency_us).text,
                  rate_of(point->flops, point->latency_us).text, time_of(point->predicted_us).text,
                  rate_of(point->flops, point->predicted_us).text,
                  anekit_outcome_name(point->outcome), point->params);
    }
    if (has_power) {
        print_power(point);
    }
}

/* A remark that the one before it has made is left out. */
static void print_remarks(const anekit_bench *bench, size_t experiment) {
    const char *latest = "";
    const anekit_measurement *point = NULL;
    for (size_t i = 0; (point = anekit_bench_point(bench, experiment, i)) != NULL; i++) {
        const char *remark = point->message != NULL ? point->message : point->power_problem;
        if (remark != NULL && strcmp(remark, latest) != 0) {
            cli_print("  %s: %s\n", point->label, remark);
            latest = remark;
        }
    }
}

void cli_bench_print_result(const anekit_bench *bench, size_t experiment,
                            const anekit_conclusion *conclusion) {
    anekit_bench_info setup = anekit_bench_describe(bench);
    anekit_experiment facts = anekit_experiment_at(experiment);
    cli_print("\n%s: %s\n", facts.name, facts.title);
    cli_print(ROW_FORMAT, "", "measured", "", "predicted", "", "check", "workload");
    for (size_t i = 0; i < facts.point_count; i++) {
        print_point(anekit_bench_point(bench, experiment, i));
    }
    print_remarks(bench, experiment);
    cli_print("  Measured on %s: %s.\n", setup.engine,
              conclusion->measured != NULL ? conclusion->measured
                                           : "no conclusion, because a time is missing");
    if (conclusion->predicted != NULL) {
        cli_print("  Predicted for %s: %s.\n", setup.chip, conclusion->predicted);
    }
    cli_print("  Published%s: %s.\n", is_scaled(&setup) ? ", at full size" : "", facts.published);
    (void)fflush(stdout);
}
