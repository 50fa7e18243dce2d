/* Runs the corpus: every stored case against its expected outputs, and every program but the
 * largest on random data. tests/python/test_run_corpus.py takes the largest. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "support/corpus.h"
#include "support/testing.h"
#include "support/trial.h"

#define MAX_COLUMNS 16
#define MOST_WEIGHT_BYTES (12 << 20)

enum case_column {
    CASE_PROGRAM = 0,
    CASE_NAME = 1,
    CASE_OUTPUT = 3,
    CASE_TOLERANCE = 8,
};

typedef struct table_row {
    char text[1024];
    const char *columns[MAX_COLUMNS];
} table_row;

static bool read_row(FILE *table, table_row *row) {
    if (fgets(row->text, sizeof row->text, table) == NULL) {
        return false;
    }
    row->text[strcspn(row->text, "\r\n")] = '\0';
    char *rest = row->text;
    for (int i = 0; i < MAX_COLUMNS; i++) {
        row->columns[i] = rest == NULL ? "" : strsep(&rest, "\t");
    }
    return true;
}

static FILE *open_table(const char *name, table_row *out_header) {
    FILE *table = fopen(corpus_path("corpus/mil/%s", name).path, "r");
    assert_non_null(table);
    assert_true(read_row(table, out_header));
    return table;
}

static bool exists(corpus_file file) {
    return access(file.path, F_OK) == 0;
}

static corpus_file package_of(const char *prefix, const char *name) {
    return corpus_path("corpus/mil/%s%s/model.mlpackage", prefix, name);
}

static corpus_file program_path(const char *name) {
    return exists(package_of("", name)) ? package_of("", name) : corpus_path("corpus/mil/%s", name);
}

static anekit_array load_case_array(const table_row *row, const char *folder, const char *name) {
    corpus_file file = corpus_path("corpus/mil/%s/cases/%s/%s/%s.npy", row->columns[CASE_PROGRAM],
                                   row->columns[CASE_NAME], folder, name);
    anekit_array array;
    assert_ok(anekit_npy_load(file.path, &array));
    return array;
}

/* The cases use the names of the program's text form. A package that renames its ports keeps them
 * in the same order. */
static anekit_model *load_text_form(const table_row *row) {
    anekit_model *model = NULL;
    assert_ok(anekit_model_load(program_path(row->columns[CASE_PROGRAM]).path, NULL, &model));
    return model;
}

static trial run_case(corpus_file path, const table_row *row) {
    anekit_model *model = NULL;
    assert_ok(anekit_model_load(path.path, NULL, &model));
    trial subject = trial_open(model, &(anekit_compile_options){.engine = "cpu"});
    anekit_model_free(model);
    model = load_text_form(row);
    const anekit_function *text = anekit_model_function(model, 0);
    for (size_t i = 0; i < anekit_program_input_count(subject.program); i++) {
        const char *name = anekit_program_input(subject.program, i).name;
        size_t index = 0;
        if (anekit_function_find_input(text, name, &index) != ANEKIT_OK) {
            name = anekit_function_input(text, i).name;
        }
        anekit_array array = load_case_array(row, "input", name);
        assert_ok(anekit_buffer_write(subject.inputs[i], &array));
        anekit_array_free(&array);
    }
    anekit_model_free(model);
    uint64_t allocations = ak_allocation_count();
    trial_run(&subject);
    assert_int_equal(ak_allocation_count(), allocations);
    return subject;
}

static size_t output_index(const table_row *row) {
    anekit_model *model = load_text_form(row);
    const anekit_function *text = anekit_model_function(model, 0);
    size_t index = 0;
    while (strcmp(anekit_function_output(text, index).name, row->columns[CASE_OUTPUT]) != 0) {
        index++;
        assert_true(index < anekit_function_output_count(text));
    }
    anekit_model_free(model);
    return index;
}

static bool agrees(const trial *subject, const table_row *row) {
    const char *name = row->columns[CASE_OUTPUT];
    anekit_array expected = load_case_array(row, "numpy", name);
    anekit_buffer *output = subject->outputs[output_index(row)];
    assert_string_equal(anekit_type_format(anekit_buffer_type(output)).text,
                        anekit_type_format(&expected.type).text);
    anekit_array actual = trial_read(output);
    double worst = 0;
    for (int64_t i = 0; i < anekit_type_count(&expected.type); i++) {
        double error = fabs(anekit_array_get(&actual, i) - anekit_array_get(&expected, i));
        worst = isnan(error) ? INFINITY : fmax(worst, error);
    }
    anekit_array_free(&expected);
    anekit_array_free(&actual);
    double tolerance = strtod(row->columns[CASE_TOLERANCE], NULL);
    if (worst > tolerance) {
        print_error("%s, case %s, output %s: off by %g, where %g is allowed\n",
                    row->columns[CASE_PROGRAM], row->columns[CASE_NAME], name, worst, tolerance);
    }
    return worst <= tolerance;
}

static void check_cases(bool as_packages) {
    table_row row;
    FILE *table = open_table("CASES.tsv", &row);
    assert_string_equal(row.columns[CASE_OUTPUT], "output");
    assert_string_equal(row.columns[CASE_TOLERANCE], "tolerance");
    trial subject = {0};
    corpus_file last_case = {""};
    int checked = 0;
    int wrong = 0;
    while (read_row(table, &row)) {
        const char *name = row.columns[CASE_PROGRAM];
        corpus_file path = as_packages ? package_of("pkg-", name) : program_path(name);
        if (as_packages && !exists(path)) {
            continue;
        }
        corpus_file this_case = corpus_path("%s/%s", name, row.columns[CASE_NAME]);
        if (strcmp(this_case.path, last_case.path) != 0) {
            trial_close(&subject);
            subject = run_case(path, &row);
            last_case = this_case;
        }
        wrong += !agrees(&subject, &row);
        checked++;
    }
    trial_close(&subject);
    fclose(table);
    print_message("%d rows checked\n", checked);
    assert_true(checked > 0);
    assert_int_equal(wrong, 0);
}

static void every_case_agrees(void **state) {
    (void)state;
    check_cases(false);
}

static void every_case_agrees_for_the_packages(void **state) {
    (void)state;
    check_cases(true);
}

static bool is_large(corpus_file path) {
    anekit_model *model = NULL;
    assert_ok(
        anekit_model_load(path.path, &(anekit_load_options){ANEKIT_WEIGHTS_OPTIONAL}, &model));
    int64_t bytes = anekit_function_summarize(anekit_model_function(model, 0)).constant_bytes;
    anekit_model_free(model);
    return bytes > MOST_WEIGHT_BYTES;
}

static void run_every_function(corpus_file path) {
    anekit_model *model = NULL;
    assert_ok(anekit_model_load(path.path, &(anekit_load_options){ANEKIT_WEIGHTS_RANDOM}, &model));
    for (size_t i = 0; i < anekit_model_function_count(model); i++) {
        const char *function = anekit_function_name(anekit_model_function(model, i));
        trial subject = trial_open(model, &(anekit_compile_options){"cpu", function});
        trial_randomize(&subject, 1);
        trial_run(&subject);
        trial_close(&subject);
    }
    anekit_model_free(model);
}

static void every_program_loads_and_the_smaller_ones_run(void **state) {
    (void)state;
    table_row row;
    FILE *table = open_table("MANIFEST.tsv", &row);
    int loaded = 0;
    int ran = 0;
    for (; read_row(table, &row); loaded++) {
        corpus_file path = program_path(row.columns[0]);
        if (!is_large(path)) {
            run_every_function(path);
            ran++;
        }
    }
    fclose(table);
    print_message("%d programs loaded, %d run\n", loaded, ran);
    assert_true(ran > loaded / 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_case_agrees),
        cmocka_unit_test(every_case_agrees_for_the_packages),
        cmocka_unit_test(every_program_loads_and_the_smaller_ones_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
