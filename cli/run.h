/* What running a model and running an HWX program share. */
#ifndef CLI_RUN_H
#define CLI_RUN_H

#include "common.h"
#include "json.h"

extern const cli_option cli_outputs_option;
extern const cli_option cli_repeat_option;
extern const cli_option cli_trace_option;
extern const cli_option cli_install_option;

typedef struct cli_times {
    int64_t runs;
    double load_ms;
    double first_ms;
    double min_ms;
    double median_ms;
} cli_times;

/* Runs as often as --repeat says, and fills in all but `load_ms`. */
cli_exit cli_time_runs(const cli_args *args, anekit_status (*run_once)(void *context),
                       void *context, cli_times *times);
void cli_json_add_times(json_t *report, const cli_times *times);
void cli_print_times(const cli_times *times);

void cli_print_output(const anekit_port *port, const anekit_array *array);

/* Does nothing unless -o was given. */
cli_exit cli_save_output(const cli_args *args, const char *name, const anekit_array *array);

cli_exit cli_run_hwx(const cli_args *args);

#endif
