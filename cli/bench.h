/* The reports of `anekit bench`. */
#ifndef CLI_BENCH_H
#define CLI_BENCH_H

#include "json.h"

void cli_bench_print_list(void);
json_t *cli_bench_list_json(void);

/* What is measured, and what that does not show. */
void cli_bench_print_setup(const anekit_bench_info *setup);
json_t *cli_bench_setup_json(const anekit_bench_info *setup);

void cli_bench_print_result(const anekit_bench *bench, size_t experiment,
                            const anekit_conclusion *conclusion);
json_t *cli_bench_result_json(const anekit_bench *bench, size_t experiment,
                              const anekit_conclusion *conclusion);

#endif
