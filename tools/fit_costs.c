/* Prints src/target/cost/fitted.def: the cost model as fitted, from its priors, to a table. */
#include <stdio.h>
#include <string.h>

#include "anekit/workloads.h"

#define VALUES_A_LINE 8

static void print_values(const anekit_cost_model *costs) {
    (void)printf(
        "/* The built-in values of the cost model, for each member of a parameter's scope.\n"
        " * Written by `fit_costs measurements.tsv`; do not edit. */\n\n"
        "/* clang-format off */\n");
    anekit_cost_parameter item;
    int member = 0;
    for (size_t i = 0; (item = anekit_cost_parameter_at(costs, i)).name != NULL; i++) {
        if (member == 0) {
            (void)printf("AK_FITTED(%s", item.name);
        }
        (void)printf(member > 0 && member % VALUES_A_LINE == 0 ? ",\n          %.4g" : ", %.4g",
                     item.value);
        const char *next = anekit_cost_parameter_at(costs, i + 1).name;
        member = next != NULL && strcmp(next, item.name) == 0 ? member + 1 : 0;
        if (member == 0) {
            (void)printf(")\n");
        }
    }
    (void)printf("/* clang-format on */\n");
}

int main(int argc, char **argv) {
    if (argc != 2) {
        (void)fprintf(stderr, "usage: fit_costs TABLE.tsv > src/target/cost/fitted.def\n");
        return 2;
    }
    anekit_workload_table *table = NULL;
    anekit_cost_model *costs = NULL;
    anekit_status status = anekit_workloads_load(argv[1], &table);
    if (status == ANEKIT_OK) {
        status = anekit_cost_model_fit(table, &(anekit_fit_options){.from_priors = true}, &costs);
    }
    if (status == ANEKIT_OK) {
        print_values(costs);
    } else {
        (void)fprintf(stderr, "%s\n", anekit_error_message());
    }
    anekit_cost_model_free(costs);
    anekit_workloads_free(table);
    return status == ANEKIT_OK ? 0 : 1;
}
