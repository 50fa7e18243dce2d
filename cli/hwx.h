/* What the hwx commands share. */
#ifndef CLI_HWX_H
#define CLI_HWX_H

#include "common.h"
#include "json.h"

extern const cli_option cli_generation_option;
extern const cli_option cli_task_option;

cli_exit cli_hwx_open(const cli_args *args, int operand, anekit_hwx **out_hwx);

/* Everything but the tasks. */
json_t *cli_hwx_json(const anekit_hwx *hwx);
json_t *cli_hwx_json_task(const anekit_hwx *hwx, size_t index, const anekit_hwx_task *task);

json_t *cli_json_fit(const anekit_activation_error *error);
void cli_print_fit(const anekit_activation_error *error);

#endif
