/* anekit doctor: the machine, its engines and their self-tests, as one block for a bug report. */
#include <inttypes.h>
#include <string.h>

#include "common.h"
#include "json.h"

static const cli_option forget_option = {
    "forget", CLI_FLAG, NULL, "discard what was learnt about Apple's compiler on this machine"};

static json_t *known_text(const char *text) {
    return cli_json_text(text == NULL || text[0] == '\0' ? NULL : text);
}

static json_t *machine_json(const anekit_machine *machine) {
    json_t *object = json_object();
    json_object_set_new(object, "processor", known_text(machine->processor));
    json_object_set_new(object, "processors", json_integer(machine->processor_count));
    json_object_set_new(object, "system", known_text(machine->system));
    json_object_set_new(object, "system_version", known_text(machine->system_version));
    json_object_set_new(object, "system_build", known_text(machine->system_build));
    cli_json_set_flag(object, "virtual", machine->is_virtual);
    json_object_set_new(object, "chip", known_text(machine->chip));
    json_object_set_new(object, "ane_architecture", known_text(machine->ane_architecture));
    json_object_set_new(object, "ane_count", json_integer(machine->ane_count));
    json_object_set_new(object, "ane_cores", json_integer(machine->ane_cores));
    return object;
}

static json_t *availability_json(const char *name, const char *problem) {
    return json_pack("{s:s, s:b, s:o}", "name", name, "available", problem == NULL, "problem",
                     cli_json_text(problem));
}

static json_t *method_json(const anekit_method *method) {
    return json_pack("{s:s, s:s, s:b, s:b, s:b, s:o}", "class", method->class_name, "selector",
                     method->selector, "class_method", method->is_class_method, "private",
                     method->is_private, "required", method->is_required, "encoding",
                     cli_json_text(method->encoding));
}

static json_t *test_json(const anekit_self_test *test) {
    json_t *object = json_pack("{s:s, s:s, s:s, s:s}", "name", test->name, "claim", test->claim,
                               "engine", test->engine, "oracle", test->oracle);
    cli_json_set_flag(object, "essential", test->is_essential);
    json_object_set_new(object, "outcome", json_string(anekit_outcome_name(test->outcome)));
    json_object_set_new(object, "elements", json_integer(test->element_count));
    json_object_set_new(object, "differing", json_integer(test->differing_count));
    cli_json_set_number(object, "error", test->error);
    cli_json_set_text(object, "message", test->message);
    return object;
}

static cli_exit print_json(const anekit_diagnosis *found) {
    json_t *methods = json_array();
    for (size_t i = 0; i < found->method_count; i++) {
        json_array_append_new(methods, method_json(&found->methods[i]));
    }
    json_t *tests = json_array();
    for (size_t i = 0; i < found->test_count; i++) {
        json_array_append_new(tests, test_json(&found->tests[i]));
    }
    json_t *report = json_object();
    json_object_set_new(report, "version", json_string(anekit_version()));
    cli_json_set_flag(report, "healthy", found->is_healthy);
    json_object_set_new(report, "machine", machine_json(&found->machine));
    json_object_set_new(report, "engines",
                        json_pack("[o, o, o]",
                                  availability_json(found->ane_engine, found->ane_problem),
                                  availability_json("sim", NULL), availability_json("cpu", NULL)));
    json_object_set_new(report, "auto",
                        json_pack("{s:s, s:o}", "engine", found->auto_engine, "problem",
                                  cli_json_text(found->auto_problem)));
    json_object_set_new(report, "power", availability_json("IOReport", found->power_problem));
    json_object_set_new(report, "cache",
                        json_pack("{s:o, s:I}", "path", cli_json_text(found->cache_path),
                                  "refusals", (json_int_t)found->refusal_count));
    json_object_set_new(report, "methods", methods);
    json_object_set_new(report, "tests", tests);
    return cli_print_json(report);
}

static void print_machine(const anekit_machine *machine) {
    cli_print("anekit     %s\n", anekit_version());
    cli_print("system     %s %s", machine->system, machine->system_version);
    if (machine->system_build[0] != '\0') {
        cli_print(" (%s)", machine->system_build);
    }
    cli_print("%s\n", machine->is_virtual ? ", in a virtual machine" : "");
    cli_print("processor  %s, %d cores\n", machine->processor, machine->processor_count);
    cli_print("chip       compiling for %s by default", machine->chip);
    if (machine->ane_architecture[0] != '\0') {
        cli_print("; the framework reports %s, %d engine%s, %d cores", machine->ane_architecture,
                  machine->ane_count, cli_plural((size_t)machine->ane_count), machine->ane_cores);
    }
    cli_print("\n");
}

static void print_engines(const anekit_diagnosis *found) {
    if (found->ane_problem == NULL) {
        cli_print("engines    %s, sim and cpu\n", found->ane_engine);
    } else {
        cli_print("engines    sim and cpu; %s\n", found->ane_problem);
    }
    cli_print("auto       uses %s\n", found->auto_engine);
    if (found->auto_problem != NULL) {
        cli_print("           because of the test %s\n", found->auto_problem);
    }
    cli_print("power      %s\n", found->power_problem != NULL
                                     ? found->power_problem
                                     : "the counters exist; `anekit run --power 10` reads them");
    if (found->cache_path != NULL) {
        cli_print("learnt     %zu refused op%s, in %s\n", found->refusal_count,
                  cli_plural(found->refusal_count), found->cache_path);
    }
}

/* Foundation's methods are public, and of interest only when they are absent. */
static void print_methods(const anekit_diagnosis *found) {
    cli_print("%s", found->method_count > 0 ? "\nPrivate methods and their type encodings\n" : "");
    for (size_t i = 0; i < found->method_count; i++) {
        const anekit_method *method = &found->methods[i];
        const char *absence = method->is_required ? "ABSENT, and required" : "absent, not required";
        if (method->is_private || method->encoding == NULL) {
            cli_print("  %c[%s %s]  %s\n", method->is_class_method ? '+' : '-', method->class_name,
                      method->selector, method->encoding != NULL ? method->encoding : absence);
        }
    }
}

static void print_test(const anekit_self_test *test) {
    cli_print("  %-8s %-18s %s", anekit_outcome_name(test->outcome), test->name, test->claim);
    if (test->differing_count > 0) {
        cli_print(" (%" PRId64 " of %" PRId64 " differ, by up to %.2g%%)", test->differing_count,
                  test->element_count, 100 * test->error);
    }
    cli_print("\n");
    if (test->message != NULL) {
        cli_print("           %s\n", test->message);
    }
}

/* The Neural Engine's results are news even when they pass; the others' are not. */
static void print_tests(const anekit_diagnosis *found) {
    size_t passed = 0;
    size_t first = 0;
    for (size_t i = 0; i < found->test_count; i++) {
        const anekit_self_test *test = &found->tests[i];
        bool has_passed = test->outcome <= ANEKIT_OUTCOME_CLOSE;
        if (i == first) {
            cli_print("\nKnown answers: %s against %s\n", test->engine, test->oracle);
        }
        if (!has_passed || strcmp(test->engine, found->ane_engine) == 0) {
            print_test(test);
        }
        passed += has_passed;
        if (i + 1 == found->test_count || strcmp(test[1].engine, test->engine) != 0) {
            cli_print("  %zu of %zu passed\n", passed, i + 1 - first);
            passed = 0;
            first = i + 1;
        }
    }
}

static void print_text(const anekit_diagnosis *found) {
    cli_print("```text\n");
    print_machine(&found->machine);
    print_engines(found);
    print_methods(found);
    print_tests(found);
    cli_print("\n%s\n```\n",
              found->is_healthy ? "No problem was found."
                                : "Something is wrong. Please paste this block into a bug report.");
}

static cli_exit doctor(const cli_args *args) {
    anekit_doctor_options chosen = {.forget = cli_given(args, &forget_option)};
    anekit_diagnosis *found = NULL;
    CLI_TRY(cli_check(anekit_diagnose(&chosen, &found)));
    cli_exit result = CLI_DONE;
    if (cli_given(args, &cli_json_option)) {
        result = print_json(found);
    } else {
        print_text(found);
    }
    result = found->is_healthy ? result : CLI_FAILED;
    anekit_diagnosis_free(found);
    return result;
}

static const cli_option *const options[] = {&forget_option, &cli_json_option, NULL};

const cli_command cli_doctor_command = {
    .name = "doctor",
    .summary = "Describe this machine and test its engines, for a bug report",
    .details =
        "It runs small programs on ane against sim, and on sim against cpu. The exit status\n"
        "is 1 if one goes wrong. Each that Apple's compiler rejects costs a pause of 15 s.",
    .options = options,
    .run = doctor,
};
