#include "costs.h"

static const char *const api_names[] = {"inmem", "e5rt_py", "coreml", "coreai", NULL};

const cli_option cli_api_option = {"api", CLI_TEXT, "NAME",
                                   "the calling path: inmem (the default), e5rt_py, coreml, coreai",
                                   .choices = api_names};
const cli_option cli_costs_option = {"costs", CLI_TEXT, "FILE",
                                     "predict with what `plan --fit` wrote"};

void cli_warn_unless_from_ane(const char *path, const anekit_cost_model *costs) {
    if (!anekit_cost_model_is_from_ane(costs)) {
        cli_warn("%s is marked " ANEKIT_NOT_ANE_FLAG ": it was fitted to times "
                 "that no Neural Engine gave, so its predictions describe no chip",
                 path);
    }
}

cli_exit cli_load_costs(const cli_args *args, anekit_cost_model **out_costs) {
    const char *path = cli_text(args, &cli_costs_option);
    *out_costs = NULL;
    if (path != NULL) {
        CLI_TRY(cli_check(anekit_cost_model_load(path, out_costs)));
        cli_warn_unless_from_ane(path, *out_costs);
    }
    return CLI_DONE;
}
