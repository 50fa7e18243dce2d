/* anekit check: what the Neural Engine will refuse or miscompute, and how to mend it. */
#include "check.h"

#include <stdlib.h>
#include <string.h>

#include "chips.h"
#include "common.h"

#define FINDINGS_SHOWN 3
#define SEVERITY_COUNT (ANEKIT_SEVERITY_ERROR + 1)
#define EVERY_CHIP UINT32_MAX

static const cli_option macos_option = {"macos",   CLI_INTEGER,
                                        "N",       "the major version of macOS that must run it",
                                        .low = 11, .high = 99};
static const cli_option verbose_option = {
    "verbose", CLI_FLAG, NULL, "list every finding, not only the first few of each rule", 'v'};

typedef struct tally {
    size_t of[SEVERITY_COUNT];
} tally;

/* A null `rule` counts the findings of every rule. */
static tally count_findings(const anekit_check_report *report, const char *rule,
                            anekit_chip_set chips) {
    tally counts = {{0}};
    for (size_t i = 0; i < report->finding_count; i++) {
        const anekit_finding *finding = &report->findings[i];
        if ((finding->chips & chips) != 0 &&
            (rule == NULL || strcmp(rule, finding->rule.id) == 0)) {
            counts.of[finding->severity]++;
        }
    }
    return counts;
}

static anekit_chip_set chip_of(const anekit_chip_outlook *outlook) {
    return 1U << outlook->chip;
}

json_t *cli_json_finding(const anekit_finding *finding) {
    return json_pack("{ss ss ss si si so so so so ss}", "rule", finding->rule.id, "severity",
                     anekit_severity_name(finding->severity), "verdict", finding->rule.verdict,
                     "line", finding->line, "column", finding->column, "op",
                     cli_json_text(finding->op), "name", cli_json_text(finding->name), "chips",
                     cli_json_chips(finding->chips), "message", cli_json_text(finding->message),
                     "remedy", finding->rule.remedy);
}

static json_t *outlook_json(const anekit_check_report *report, const anekit_chip_outlook *outlook) {
    tally counts = count_findings(report, NULL, chip_of(outlook));
    json_t *object = json_pack("{ss sI sI}", "chip", anekit_chip_name(outlook->chip), "errors",
                               (json_int_t)counts.of[ANEKIT_SEVERITY_ERROR], "warnings",
                               (json_int_t)counts.of[ANEKIT_SEVERITY_WARNING]);
    json_t *placement = NULL;
    if (outlook->unplaced != NULL) {
        placement = json_pack("{sn sn sn sn so}", "ane_flop_share", "segments", "ane_ops",
                              "cpu_ops", "unplaced", cli_json_text(outlook->unplaced));
    } else {
        placement =
            json_pack("{so sI sI sI}", "ane_flop_share", cli_json_number(outlook->ane_flop_share),
                      "segments", (json_int_t)outlook->segments, "ane_ops",
                      (json_int_t)outlook->ane_ops, "cpu_ops", (json_int_t)outlook->cpu_ops);
    }
    json_object_update(object, placement);
    json_decref(placement);
    return object;
}

static cli_exit print_json(const anekit_check_report *report, const cli_model *model) {
    json_t *findings = json_array();
    for (size_t i = 0; i < report->finding_count; i++) {
        json_array_append_new(findings, cli_json_finding(&report->findings[i]));
    }
    json_t *chips = json_array();
    for (size_t i = 0; i < report->outlook_count; i++) {
        json_array_append_new(chips, outlook_json(report, &report->outlooks[i]));
    }
    json_t *document = outlook_json(report, &report->outlooks[report->main_outlook]);
    cli_json_set_text(document, "function", anekit_function_name(model->function));
    json_object_set_new(document, "evidence", json_string("predicted"));
    json_object_set_new(document, "chips", chips);
    json_object_set_new(document, "findings", findings);
    return cli_print_json(document);
}

static void print_finding(const anekit_finding *finding) {
    cli_print("  ");
    if (finding->line > 0) {
        cli_print("line %d: ", finding->line);
    }
    if (finding->op != NULL) {
        cli_print("%s%s", finding->op, finding->name != NULL ? " " : ": ");
    }
    if (finding->name != NULL) {
        cli_print("'%s': ", finding->name);
    }
    cli_print("%s (%s)\n", finding->message, cli_format_chips(finding->chips).text);
}

/* One fp32 model breaks one rule a thousand times, so findings are grouped by rule. */
static void print_group(const anekit_check_report *report, const anekit_rule *rule,
                        anekit_severity severity, size_t most) {
    size_t count = 0;
    for (size_t i = 0; i < report->finding_count; i++) {
        const anekit_finding *finding = &report->findings[i];
        if (finding->severity != severity || strcmp(finding->rule.id, rule->id) != 0) {
            continue;
        }
        if (count == 0) {
            cli_print("%s %s: %s\n", anekit_severity_name(severity), rule->id, rule->statement);
        }
        if (count++ < most) {
            print_finding(finding);
        }
    }
    if (count > most) {
        cli_print("  and %zu more (see --verbose)\n", count - most);
    }
    if (count > 0) {
        cli_print("  remedy: %s\n\n", rule->remedy);
    }
}

static void print_cell(tally counts) {
    for (int severity = ANEKIT_SEVERITY_ERROR; severity >= 0; severity--) {
        if (counts.of[severity] > 0) {
            cli_print(" %10s", anekit_severity_name((anekit_severity)severity));
            return;
        }
    }
    cli_print(" %10s", "-");
}

static void print_placement_rows(const anekit_check_report *report) {
    cli_print("\n%-10s", "segments");
    for (size_t i = 0; i < report->outlook_count; i++) {
        if (report->outlooks[i].unplaced != NULL) {
            cli_print(" %10s", "?");
        } else {
            cli_print(" %10zu", report->outlooks[i].segments);
        }
    }
    cli_print("\n%-10s", "ANE FLOPs");
    for (size_t i = 0; i < report->outlook_count; i++) {
        if (report->outlooks[i].unplaced != NULL) {
            cli_print(" %10s", "?");
        } else {
            cli_print(" %9.1f%%", 100 * report->outlooks[i].ane_flop_share);
        }
    }
    cli_print("\n\n");
}

static void print_matrix(const anekit_check_report *report) {
    cli_print("%-10s", "rule");
    for (size_t i = 0; i < report->outlook_count; i++) {
        cli_print(" %10s", cli_format_chips(chip_of(&report->outlooks[i])).text);
    }
    for (size_t index = 0; anekit_rule_at(index).id != NULL; index++) {
        const char *rule = anekit_rule_at(index).id;
        tally counts = count_findings(report, rule, EVERY_CHIP);
        if (memcmp(&counts, &(tally){{0}}, sizeof counts) == 0) {
            continue;
        }
        cli_print("\n%-10s", rule);
        for (size_t i = 0; i < report->outlook_count; i++) {
            print_cell(count_findings(report, rule, chip_of(&report->outlooks[i])));
        }
    }
    print_placement_rows(report);
}

static void print_summary(const anekit_check_report *report, bool as_written) {
    const anekit_chip_outlook *outlook = &report->outlooks[report->main_outlook];
    tally counts = count_findings(report, NULL, EVERY_CHIP);
    size_t errors = counts.of[ANEKIT_SEVERITY_ERROR];
    size_t warnings = counts.of[ANEKIT_SEVERITY_WARNING];
    cli_chips_text chip = cli_format_chips(chip_of(outlook));
    cli_print("%zu error%s and %zu warning%s on %s, predicted from other people's measurements.\n",
              errors, cli_plural(errors), warnings, cli_plural(warnings),
              report->outlook_count > 1 ? "any chip" : chip.text);
    if (outlook->unplaced != NULL) {
        cli_print("Where its ops would run is not known: %s\n", outlook->unplaced);
        return;
    }
    cli_print("%s, %s runs %.1f%% of the FLOPs in %zu ANE segment%s; %zu op%s left to the CPU.\n",
              as_written ? "As written" : "Legalized (`anekit convert --legalize`)", chip.text,
              100 * outlook->ane_flop_share, outlook->segments, cli_plural(outlook->segments),
              outlook->cpu_ops, outlook->cpu_ops == 1 ? " is" : "s are");
}

static void print_text(const anekit_check_report *report, const cli_args *args) {
    size_t most = cli_given(args, &verbose_option) ? SIZE_MAX : FINDINGS_SHOWN;
    for (int severity = ANEKIT_SEVERITY_ERROR; severity >= 0; severity--) {
        for (size_t index = 0; anekit_rule_at(index).id != NULL; index++) {
            anekit_rule rule = anekit_rule_at(index);
            print_group(report, &rule, (anekit_severity)severity, most);
        }
    }
    if (report->outlook_count > 1) {
        print_matrix(report);
    }
    print_summary(report, cli_given(args, &cli_as_written_option));
}

static cli_exit check_model(const cli_args *args, const cli_model *model) {
    anekit_check_options options = {
        .chip = cli_text(args, &cli_chip_option),
        .function = model->options.function,
        .shapes = model->options.shapes,
        .shape_count = model->options.shape_count,
        .macos = (int)cli_integer(args, &macos_option, 0),
        .as_written = cli_given(args, &cli_as_written_option),
    };
    anekit_check_report *report = NULL;
    CLI_TRY(cli_check(anekit_check(model->model, &options, &report)));
    cli_exit result = CLI_DONE;
    if (cli_given(args, &cli_json_option)) {
        result = print_json(report, model);
    } else {
        print_text(report, args);
    }
    bool has_errors = count_findings(report, NULL, EVERY_CHIP).of[ANEKIT_SEVERITY_ERROR] > 0;
    anekit_check_report_free(report);
    return has_errors ? CLI_FAILED : result;
}

static cli_exit check(const cli_args *args) {
    cli_model model;
    cli_exit result = cli_model_open(args, ANEKIT_WEIGHTS_OPTIONAL, &model);
    if (result == CLI_DONE) {
        result = check_model(args, &model);
    }
    cli_model_close(&model);
    return result;
}

static const cli_option *const options[] = {
    &cli_chip_option,       &macos_option,   &cli_function_option, &cli_shape_option,
    &cli_as_written_option, &verbose_option, &cli_json_option,     NULL,
};

const cli_command cli_check_command = {
    .name = "check",
    .operands = "MODEL",
    .min_operands = 1,
    .max_operands = 1,
    .summary = "Say what the Neural Engine will refuse or miscompute, and how to mend it",
    .details = "It needs no weights. `--chip all` adds a table of rules against chips. The exit "
               "status is 1\nif there are errors. `anekit rules` explains each rule.",
    .options = options,
    .run = check,
};
