/* A bench's options: the engine, the chip, the size and the times. */
#include <string.h>

#include "analysis/experiments/bench.h"
#include "analysis/experiments/timing.h"
#include "base/arguments.h"
#include "engines/ane/ane.h"
#include "engines/ane/host.h"
#include "runtime/engines.h"
#include "target/chip.h"

#define LONGEST_SECONDS 3600
#define TIMING_SECONDS 0.25
#define QUICK_TIMING_SECONDS 0.02
#define WARM_UP_SECONDS 0.5
#define POWER_SECONDS 10 /* the energy counters may move only every 2 s */

static const char *const size_names[AK_SIZE_COUNT] = {"full", "small", "tiny"};

static anekit_status settle_engine(anekit_bench *bench) {
    ak_engine_choice choice;
    AK_TRY(ak_engine_choose(bench->options.engine, &choice));
    bench->options.engine = choice.engine->name;
    bench->is_on_ane_engine = choice.engine == &ak_ane_engine;
    bench->setup.is_ane = strcmp(choice.engine->name, "ane") == 0;
    if (choice.has_excuse) {
        bench->setup.note = ak_arena_format(&bench->arena, "the experiments run on cpu, because %s",
                                            anekit_error_message());
        return bench->setup.note != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    }
    return ANEKIT_OK;
}

/* A Mac's rows must name the chip that ran them, in its very form. */
static anekit_status settle_chip(anekit_bench *bench, const ak_host_info *host) {
    ak_variant variant;
    AK_TRY(ak_variant_find(bench->options.chip, &variant));
    ak_variant own = ak_variant_from_brand(host->processor);
    if (bench->is_on_ane_engine && own.chip != NULL) {
        if (bench->options.chip != NULL && variant.chip != own.chip) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "the chip is %s, so its Neural Engine cannot be measured as %s",
                           ak_variant_label(own), ak_variant_label(variant));
        }
        variant = own;
    }
    bench->options.chip = ak_variant_label(variant);
    return ANEKIT_OK;
}

static anekit_status settle_size(anekit_bench *bench) {
    const char *name = bench->options.size;
    if (name == NULL) {
        name = size_names[!bench->setup.is_ane + bench->options.quick];
    }
    for (bench->size = 0; bench->size < AK_SIZE_COUNT; bench->size++) {
        if (strcmp(name, size_names[bench->size]) == 0) {
            bench->options.size = size_names[bench->size];
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no size '%s'; use full, small or tiny", name);
}

static anekit_status settle_seconds(const char *what, double fallback, double *seconds) {
    if (!(*seconds >= 0 && *seconds <= LONGEST_SECONDS)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s is %g s, but must be above 0 and at most %d",
                       what, *seconds, LONGEST_SECONDS);
    }
    *seconds = *seconds > 0 ? *seconds : fallback;
    return ANEKIT_OK;
}

static anekit_status settle_times(anekit_bench *bench) {
    anekit_bench_options *options = &bench->options;
    double timing = options->quick ? QUICK_TIMING_SECONDS : TIMING_SECONDS;
    AK_TRY(settle_seconds("the time for a point", timing, &options->seconds));
    /* Only a Neural Engine has the slow ramp, and no haste may cut that short. */
    AK_TRY(settle_seconds("the warm-up", bench->is_on_ane_engine ? WARM_UP_SECONDS : timing,
                          &options->warm_up_seconds));
    return settle_seconds("the time for power", POWER_SECONDS, &options->power_seconds);
}

static anekit_status describe_rows(anekit_bench *bench, const ak_host_info *host) {
    const char *engine = bench->options.engine;
    anekit_workload *row = &bench->row_template;
    *row = (anekit_workload){
        .chip = bench->options.chip,
        .os = ak_arena_format(&bench->arena, "%s", host->is_apple_silicon ? host->version : ""),
        .api = anekit_api_name(0),
        .source =
            ak_arena_format(&bench->arena, "anekit %s bench, engine %s%s%s", ANEKIT_VERSION, engine,
                            host->processor[0] != '\0' ? " on " : "", host->processor),
    };
    if (!bench->setup.is_ane) {
        row->flags = ak_arena_format(&bench->arena, "%s=%s", ANEKIT_NOT_ANE_FLAG, engine);
        AK_TRY(row->flags != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    } else if (bench->options.warm_up_seconds < AK_CLOCK_RAMP_SECONDS) {
        row->flags = "short_warm_up";
    }
    return row->os != NULL && row->source != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

anekit_status ak_bench_settle(anekit_bench *bench, const anekit_bench_options *given) {
    const anekit_bench_options *options = &bench->options;
    bench->options = given != NULL ? *given : (anekit_bench_options){0};
    AK_TRY(ak_check_threads(options->threads));
    ak_host_info host = ak_host_describe();
    AK_TRY(settle_engine(bench));
    AK_TRY(settle_chip(bench, &host));
    AK_TRY(settle_size(bench));
    AK_TRY(settle_times(bench));
    bench->setup.engine = options->engine;
    bench->setup.chip = options->chip;
    bench->setup.size = options->size;
    bench->setup.seconds = options->seconds;
    bench->setup.warm_up_seconds = options->warm_up_seconds;
    bench->setup.power_seconds = options->power_seconds;
    return describe_rows(bench, &host);
}
