/* anekit rules: what is known about the Neural Engine's limits and faults. */
#include <string.h>
#include <strings.h>

#include "chips.h"
#include "common.h"

static const cli_option markdown_option = {"markdown", CLI_FLAG, NULL, "print docs/rules.md"};

static const char introduction[] =
    "# Rules of the Neural Engine\n\n"
    "<!-- Made from src/target/rules.def by `anekit rules --markdown`. -->\n\n"
    "What Apple's compiler refuses, and what the hardware miscomputes, when MIL reaches them\n"
    "without Core ML. [`anekit check`](check.md) applies these rules. Each comes from results "
    "that\n"
    "other people recorded on hardware; this project has tested none of them on a Mac.\n\n"
    "| Verdict | Evidence | What `check` does |\n|---|---|---|\n"
    "| firm | independent reports agree | an error; a warning or a note where the outcome depends "
    "on the data, the system or the caller |\n"
    "| single | one report, not contradicted | a warning |\n"
    "| disputed | careful reports disagree | a warning |\n"
    "| misdiagnosis | working programs contradict it | nothing |\n\n"
    "A rule is applied to every chip unless a report shows that chips differ, or the fault is in\n"
    "the hardware of some. On a chip where it was not seen, it is a prediction.\n";

static const struct {
    char letter;
    const char *title;
} groups[] = {
    {'T', "Text and files"}, {'B', "Inputs and outputs"},      {'S', "Sizes"}, {'O', "Operations"},
    {'N', "Numbers"},        {'X', "Claims that do not hold"},
};

static bool is_misdiagnosis(const anekit_rule *rule) {
    return strcmp(rule->verdict, "misdiagnosis") == 0;
}

static void print_heading(const anekit_rule *rule) {
    for (size_t i = 0; i < sizeof groups / sizeof groups[0]; i++) {
        if (groups[i].letter == rule->id[0]) {
            cli_print("\n## %s\n\n", groups[i].title);
        }
    }
    if (is_misdiagnosis(rule)) {
        cli_print("| Id | Claim | What was probably at fault |\n|---|---|---|\n");
    } else {
        cli_print("| Id | Rule | Symptom | Remedy | Verdict | Seen on | Checked on |\n"
                  "|---|---|---|---|---|---|---|\n");
    }
}

static void print_row(const anekit_rule *rule) {
    if (is_misdiagnosis(rule)) {
        cli_print("| %s | %s | %s |\n", rule->id, rule->statement, rule->remedy);
        return;
    }
    cli_print("| %s | %s | %s | %s | %s | %s | ", rule->id, rule->statement, rule->symptom,
              rule->remedy, rule->verdict, rule->seen_on);
    if (rule->unchecked_because != NULL) {
        cli_print("none: %s |\n", rule->unchecked_because);
    } else {
        cli_print("%s |\n", cli_format_chips(rule->chips).text);
    }
}

static void print_markdown(void) {
    cli_print("%s", introduction);
    for (size_t i = 0; anekit_rule_at(i).id != NULL; i++) {
        anekit_rule rule = anekit_rule_at(i);
        if (i == 0 || anekit_rule_at(i - 1).id[0] != rule.id[0]) {
            print_heading(&rule);
        }
        print_row(&rule);
    }
}

static void print_rule(const anekit_rule *rule) {
    cli_print("%s (%s): %s\n", rule->id, rule->verdict, rule->statement);
    if (is_misdiagnosis(rule)) {
        cli_print("    in fact  %s\n", rule->remedy);
        return;
    }
    cli_print("    symptom  %s\n    remedy   %s\n    seen on  %s\n", rule->symptom, rule->remedy,
              rule->seen_on);
    if (rule->unchecked_because != NULL) {
        cli_print("    not checked: %s\n", rule->unchecked_because);
    }
}

static json_t *rule_json(const anekit_rule *rule) {
    return json_pack("{ss ss so ss ss ss ss sb}", "rule", rule->id, "verdict", rule->verdict,
                     "chips", cli_json_chips(rule->chips), "seen_on", rule->seen_on, "statement",
                     rule->statement, "symptom", rule->symptom, "remedy", rule->remedy, "checked",
                     rule->unchecked_because == NULL);
}

static cli_exit rules(const cli_args *args) {
    const char *wanted = args->operand_count > 0 ? args->operands[0] : NULL;
    bool is_json = cli_given(args, &cli_json_option);
    if (cli_given(args, &markdown_option)) {
        if (wanted != NULL || is_json) {
            return cli_bad_input("--markdown prints every rule, and takes no ID and no --json");
        }
        print_markdown();
        return CLI_DONE;
    }
    json_t *list = json_array();
    for (size_t i = 0; anekit_rule_at(i).id != NULL; i++) {
        anekit_rule rule = anekit_rule_at(i);
        if (wanted == NULL || strcasecmp(wanted, rule.id) == 0) {
            json_array_append_new(list, rule_json(&rule));
            if (!is_json) {
                print_rule(&rule);
            }
        }
    }
    bool is_known = json_array_size(list) > 0;
    if (is_known && is_json) {
        return cli_print_json(json_pack("{so}", "rules", list));
    }
    json_decref(list);
    return is_known ? CLI_DONE
                    : cli_bad_input("there is no rule '%s'; `anekit rules` lists them", wanted);
}

static const cli_option *const options[] = {&markdown_option, &cli_json_option, NULL};

const cli_command cli_rules_command = {
    .name = "rules",
    .operands = "[ID]",
    .max_operands = 1,
    .summary = "Explain the rules that `check` applies",
    .options = options,
    .run = rules,
};
