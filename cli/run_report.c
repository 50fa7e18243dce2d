/* Timing runs, and showing and saving their outputs. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "files.h"
#include "run.h"

#define MAX_REPEAT 100000000
#define VALUES_SHOWN 6

const cli_option cli_outputs_option = {"output", CLI_TEXT, "DIR",
                                       "write each output to DIR/NAME.npy", 'o'};
const cli_option cli_repeat_option = {"repeat", CLI_INTEGER,       "N", "run N times (default: 1)",
                                      .low = 1, .high = MAX_REPEAT};

static int compare_times(const void *a, const void *b) {
    double first = *(const double *)a;
    double second = *(const double *)b;
    return (first > second) - (first < second);
}

cli_exit cli_time_runs(const cli_args *args, anekit_status (*run_once)(void *context),
                       void *context, cli_times *times) {
    times->runs = cli_integer(args, &cli_repeat_option, 1);
    size_t count = (size_t)times->runs;
    double *each = cli_alloc(count, sizeof(double));
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; i < count && status == ANEKIT_OK; i++) {
        double start = cli_now_ms();
        status = run_once(context);
        each[i] = cli_now_ms() - start;
    }
    if (status == ANEKIT_OK) {
        times->first_ms = each[0];
        qsort(each, count, sizeof(double), compare_times);
        times->min_ms = each[0];
        times->median_ms = (each[(count - 1) / 2] + each[count / 2]) / 2;
    }
    free(each);
    return cli_check(status);
}

void cli_json_add_times(json_t *report, const cli_times *times) {
    json_object_set_new(report, "runs", json_integer(times->runs));
    cli_json_set_number(report, "load_ms", times->load_ms);
    cli_json_set_number(report, "first_ms", times->first_ms);
    cli_json_set_number(report, "min_ms", times->min_ms);
    cli_json_set_number(report, "median_ms", times->median_ms);
}

void cli_print_times(const cli_times *times) {
    cli_print("time: load %.3f ms, first run %.3f ms", times->load_ms, times->first_ms);
    if (times->runs > 1) {
        cli_print("; of %" PRId64 " runs, min %.3f ms, median %.3f ms", times->runs, times->min_ms,
                  times->median_ms);
    }
    cli_print("\n");
}

static void print_values(const anekit_array *array) {
    int64_t count = anekit_type_count(&array->type);
    bool is_text = array->type.dtype == ANEKIT_STRING;
    for (int64_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        if (is_text) {
            cli_print(" \"%s\"", ((const char *const *)array->data)[i]);
        } else {
            double value = anekit_array_get(array, i);
            cli_print(" %.*g", value == floor(value) ? 10 : 5, value);
        }
    }
    cli_print("%s", count > VALUES_SHOWN ? " ..." : "");
    int64_t not_finite = 0;
    for (int64_t i = 0; i < count && !is_text; i++) {
        not_finite += !isfinite(anekit_array_get(array, i));
    }
    if (not_finite > 0) {
        cli_print(" (%" PRId64 " of %" PRId64 " are infinite or NaN)", not_finite, count);
    }
}

void cli_print_output(const anekit_port *port, const anekit_array *array) {
    cli_print("%s: %s =", port->name, anekit_type_format(&port->type).text);
    print_values(array);
    cli_print("\n");
}

cli_exit cli_save_output(const cli_args *args, const char *name, const anekit_array *array) {
    const char *directory = cli_text(args, &cli_outputs_option);
    if (directory == NULL) {
        return CLI_DONE;
    }
    CLI_TRY(cli_make_directory(directory));
    char *path = cli_npy_path(directory, name);
    anekit_status status = anekit_npy_save(path, array);
    free(path);
    return cli_check(status);
}
