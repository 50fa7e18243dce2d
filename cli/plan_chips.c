/* plan --chip all: one model on every chip. */
#include <stdlib.h>

#include "plan.h"

static const char *const forms[] = {"", " pro", " max", " ultra"};

static void print_row(const anekit_plan *plan, bool is_first) {
    if (is_first) {
        cli_print("Predicted, called through %s. Nothing here was measured.\n\n", plan->api);
        cli_print("%-9s %9s %9s %9s %8s %9s %5s %7s  %s\n", "chip", "latency", "from", "to",
                  "power", "energy", "calls", "engines", "bound");
    }
    cli_print("%-9s %9s %9s %9s %6.2f W %9s %5zu %7d  %s\n", plan->chip,
              cli_time(plan->latency_us).text, cli_time(plan->latency_low_us).text,
              cli_time(plan->latency_high_us).text, plan->watts, cli_energy(plan->energy_mj).text,
              plan->calls, plan->engines, anekit_bound_name(plan->bound));
}

/* Prints a row for each, unless there is a `list` to add it to. */
static cli_exit plan_each(const cli_model *model, anekit_plan_options options, json_t *list) {
    for (size_t chip = 0; anekit_chip_name(chip) != NULL; chip++) {
        for (size_t form = 0; form < sizeof forms / sizeof *forms; form++) {
            char *name = cli_format("%s%s", anekit_chip_name(chip), forms[form]);
            options.chip = name;
            anekit_plan *plan = NULL;
            anekit_status status = anekit_plan_create(model->model, &options, &plan);
            free(name);
            CLI_TRY(cli_check(status));
            if (list != NULL) {
                json_array_append_new(list, cli_plan_summary_json(plan));
            } else {
                print_row(plan, chip == 0 && form == 0);
            }
            anekit_plan_free(plan);
        }
    }
    return CLI_DONE;
}

/* As in `check`, the keys at the top are those of the default chip. */
cli_exit cli_plan_chips(const cli_model *model, anekit_plan_options options, bool is_json) {
    if (!is_json) {
        return plan_each(model, options, NULL);
    }
    options.chip = NULL;
    anekit_plan *plan = NULL;
    CLI_TRY(cli_check(anekit_plan_create(model->model, &options, &plan)));
    json_t *document = cli_plan_summary_json(plan);
    anekit_plan_free(plan);
    json_t *list = json_array();
    json_object_set_new(document, "chips", list);
    cli_exit result = plan_each(model, options, list);
    if (result != CLI_DONE) {
        json_decref(document);
        return result;
    }
    return cli_print_json(document);
}
