/* The options of every command that predicts. */
#ifndef CLI_COSTS_H
#define CLI_COSTS_H

#include "print.h"

extern const cli_option cli_api_option;
extern const cli_option cli_costs_option;

/* The file that --costs names, or null. */
cli_exit cli_load_costs(const cli_args *args, anekit_cost_model **out_costs);
void cli_warn_unless_from_ane(const char *path, const anekit_cost_model *costs);

#endif
