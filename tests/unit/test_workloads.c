/* Tables of workloads: reading, writing, building and fitting. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "anekit/workloads.h"
#include "support/scratch.h"
#include "support/testing.h"
#include "support/trial.h"

#define HEADER "id\tchip\tos\tfamily\tparams\tlatency_us\twatts\tapi\tsource\tflags\n"
#define ROW "a\tM4 Pro\t-\tconv\tc=64 h=8 w=8\t101.5\t-\tinmem\t\"A title\", 2026\t-\n"

static void check_row(const char *path, int line) {
    anekit_workload_table *table = NULL;
    assert_ok(anekit_workloads_load(path, &table));
    assert_int_equal(table->row_count, 1);
    const anekit_workload *row = table->rows;
    assert_string_equal(row->params, "c=64 h=8 w=8");
    assert_string_equal(row->source, "\"A title\", 2026");
    assert_true(row->latency_us == 101.5 && row->watts == 0 && row->flags == NULL);
    assert_int_equal(row->line, line);
    anekit_workloads_free(table);
}

static void test_tables_as_people_save_them(void **state) {
    (void)state;
    check_row(scratch_write_text("plain.tsv", HEADER ROW), 2);
    check_row(scratch_write_text("joined.tsv", "# notes\n" HEADER "\n" HEADER ROW), 5);
    check_row(
        scratch_write_text(
            "sheet.csv",
            "\xef\xbb\xbfMy Mac,,\r\nAPI,Source,Chip,Family,Params,Latency (us),\r\n"
            "inmem,\"\"\"A title\"\", 2026\",m4-pro, conv ,c=64 h=8 w=8,1.015E+02,\r\n,,,,,,\r\n"),
        3);
    static const char text[] = HEADER ROW;
    uint8_t wide[2 * sizeof text] = {0xff, 0xfe};
    for (size_t i = 0; text[i] != '\0'; i++) {
        wide[2 + 2 * i] = (uint8_t)text[i];
    }
    check_row(scratch_write("unicode.txt", wide, sizeof wide), 2);
}

static void test_what_is_read_is_written_again(void **state) {
    (void)state;
    anekit_workload_table *table = NULL;
    anekit_data text;
    assert_ok(anekit_workloads_load(scratch_write_text("a.tsv", HEADER ROW), &table));
    assert_ok(anekit_workloads_print(table, &text));
    assert_string_equal(text.bytes, HEADER ROW);
    anekit_data_free(&text);
    anekit_workloads_free(table);
}

static void test_a_malformed_row_is_named_by_line(void **state) {
    (void)state;
    static const char *const cases[][5] = {
        {"M9", "conv", "c=8 h=8 w=8", "1", "unknown chip 'M9'"},
        {"M4", "lstm", "c=8 h=8 w=8", "1", "unknown family 'lstm'"},
        {"M4", "conv", "c=8 w=8", "1", "params lacks h="},
        {"M4", "conv", "c=8 h=8 w=-8", "1", "w is '-8'"},
        {"M4", "conv", "c=8 c=9 h=8 w=8", "1", "c is given twice"},
        {"M4", "conv", "c=8 h=8 w=8 rows=2", "1", "family conv has no parameter 'rows'"},
        {"M4", "conv", "c=8 h=8 w=8 prec=fp8", "1", "prec is 'fp8'"},
        {"M4", "conv", "c=8 h=8 w=8 depth=99999", "1", "inputs, and depth"},
        {"M4", "conv", "c=9999999 h=9999999 w=9999999", "1", ""},
        {"M4", "fused", "graph=matmul_magic m=8 k=8 n=8", "1", "'matmul_magic' is not"},
        {"M4", "conv", "c=8 h=8 w=8", "1,5", "latency_us is '1,5'"},
        {"M4", "conv", "c=8 h=8 w=8", "nan", "latency_us is 'nan'"},
        {"M4", "conv", "c=8 h=8 w=8", "1\t2", "the row has 11 columns"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char text[512];
        char expected[128];
        const char *const *given = cases[i];
        (void)snprintf(text, sizeof text, HEADER ROW "b\t%s\t-\t%s\t%s\t%s\t-\tinmem\t-\t-\n",
                       given[0], given[1], given[2], given[3]);
        (void)snprintf(expected, sizeof expected, "bad.tsv:3: %s", given[4]);
        anekit_workload_table *table = NULL;
        assert_fails(anekit_workloads_load(scratch_write_text("bad.tsv", text), &table),
                     ANEKIT_INVALID_DATA, expected);
        assert_null(table);
    }
}

static double root_mean_square(const char *family, const char *params) {
    anekit_model *model = NULL;
    assert_ok(
        anekit_workload_build(&(anekit_workload){.family = family, .params = params}, 7, &model));
    trial run = trial_open(model, &(anekit_compile_options){.engine = "cpu", .threads = 1});
    trial_randomize(&run, 1);
    trial_run(&run);
    anekit_array result = trial_read(run.outputs[0]);
    int64_t count = anekit_type_count(&result.type);
    double squares = 0;
    for (int64_t i = 0; i < count; i++) {
        squares += pow(anekit_array_get(&result, i), 2);
    }
    anekit_array_free(&result);
    trial_close(&run);
    anekit_model_free(model);
    return sqrt(squares / (double)count);
}

static void test_deep_chains_keep_their_size(void **state) {
    (void)state;
    double input = sqrt(1.0 / 3);
    assert_float_equal(root_mean_square("conv_chain", "c=64 h=1 w=32 depth=256 weights=shared"),
                       input, 0.05);
    assert_float_equal(root_mean_square("w8a8_chain", "c=64 h=1 w=32 depth=64"), input, 0.05);
}

static void test_drawn_weights_plan_as_absent_ones_do(void **state) {
    (void)state;
    anekit_workload row = {
        .chip = "m5", .family = "conv_chain", .params = "c=256 h=32 w=32 depth=4 zeros=0.7"};
    anekit_model *model = NULL;
    anekit_plan *drawn = NULL;
    anekit_plan *absent = NULL;
    assert_ok(anekit_workload_build(&row, 3, &model));
    assert_ok(anekit_plan_create(model, &(anekit_plan_options){.chip = "m5"}, &drawn));
    assert_ok(anekit_workload_plan(&row, NULL, &absent));
    assert_float_equal(drawn->layers[2].zero_share, 0.7, 0.02);
    assert_float_equal(drawn->latency_us / absent->latency_us, 1, 0.01);
    anekit_plan_free(drawn);
    anekit_plan_free(absent);
    anekit_model_free(model);
}

static double predicted_us(const char *chip, const char *params, const anekit_cost_model *costs) {
    anekit_plan *plan = NULL;
    assert_ok(anekit_workload_plan(
        &(anekit_workload){.chip = chip, .family = "conv_chain", .params = params}, costs, &plan));
    double us = plan->latency_us;
    anekit_plan_free(plan);
    return us;
}

static void test_a_few_rows_refit_one_chip_and_no_other(void **state) {
    (void)state;
    static const char *const measured[] = {
        "c=64 h=1 w=32",   "c=512 h=64 w=64 depth=32", "c=256 h=32 w=32 depth=64",
        "c=3072 h=1 w=32", "c=512 h=128 w=128",        "c=256 h=1 w=64"};
    static const char *const unseen[] = {"c=384 h=64 w=64 depth=16", "c=5120 h=1 w=64",
                                         "c=128 h=8 w=8"};
    enum {
        COUNT = sizeof measured / sizeof *measured
    };
    anekit_workload rows[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        rows[i] = (anekit_workload){.chip = "m3",
                                    .family = "conv_chain",
                                    .params = measured[i],
                                    .latency_us = 2 * predicted_us("m3", measured[i], NULL)};
    }
    anekit_cost_model *fitted = NULL;
    anekit_cost_model *loaded = NULL;
    assert_ok(anekit_cost_model_fit(&(anekit_workload_table){NULL, rows, COUNT}, NULL, &fitted));
    assert_ok(anekit_cost_model_save(fitted, scratch_path("slow.json")));
    assert_ok(anekit_cost_model_load(scratch_path("slow.json"), &loaded));
    for (size_t i = 0; i < sizeof unseen / sizeof *unseen; i++) {
        assert_true(predicted_us("m3", unseen[i], loaded) == predicted_us("m3", unseen[i], fitted));
        assert_float_equal(
            predicted_us("m3", unseen[i], loaded) / predicted_us("m3", unseen[i], NULL), 2, 0.2);
        assert_true(predicted_us("m4", unseen[i], loaded) == predicted_us("m4", unseen[i], NULL));
    }
    anekit_cost_model_free(fitted);
    anekit_cost_model_free(loaded);
    assert_fails(anekit_cost_model_fit(&(anekit_workload_table){NULL, rows, COUNT},
                                       &(anekit_fit_options){.chip = "m1"}, &fitted),
                 ANEKIT_INVALID_DATA, "no row of m1");
}

/* Were repeats dealt to different folds, each would be predicted from the others. */
static void test_repeats_of_a_workload_are_held_out_together(void **state) {
    (void)state;
    static const char *const spellings[] = {"c=64 h=1 w=32", "w=32 h=1 c=64 k=1",
                                            "n=1 c=64 h=1 w=32"};
    anekit_workload rows[3];
    for (size_t i = 0; i < 3; i++) {
        rows[i] = (anekit_workload){.chip = "m4",
                                    .family = "conv",
                                    .params = spellings[i],
                                    .source = spellings[i],
                                    .latency_us = 2 * predicted_us("m4", spellings[0], NULL)};
    }
    anekit_workload_table table = {NULL, rows, 3};
    anekit_accuracy accuracy;
    assert_fails(anekit_workloads_cross_validate(&table, NULL, ANEKIT_FOLDS_BY_WORKLOAD, &accuracy),
                 ANEKIT_INVALID_DATA, "all of one workload");
    assert_ok(anekit_workloads_cross_validate(&table, NULL, ANEKIT_FOLDS_BY_SOURCE, &accuracy));
    assert_true(accuracy.latency_median < 0.1);
}

#define COSTS(version, parameters)                                                                 \
    "{\"format\": \"anekit-costs\", \"version\": " version ", \"parameters\": " parameters "}"

static void test_bad_cost_files_are_refused(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {"{}", "not a cost model"},
        {COSTS("1", "{\"speed\": {}}"), "unknown parameter 'speed'"},
        {COSTS("1", "{\"dispatch_us\": {\"M4\": 0}}"), "must be a number"},
        {COSTS("1", "{\"dispatch_us\": {\"M9\": 90}}"), "no scope 'M9'"},
    };
    anekit_cost_model *costs = NULL;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_fails(anekit_cost_model_load(scratch_write_text("c.json", cases[i][0]), &costs),
                     ANEKIT_INVALID_DATA, cases[i][1]);
    }
    assert_fails(anekit_cost_model_load(scratch_write_text("c.json", COSTS("2", "{}")), &costs),
                 ANEKIT_UNSUPPORTED, "version 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(test_tables_as_people_save_them),
        scratch_test(test_what_is_read_is_written_again),
        scratch_test(test_a_malformed_row_is_named_by_line),
        cmocka_unit_test(test_deep_chains_keep_their_size),
        cmocka_unit_test(test_drawn_weights_plan_as_absent_ones_do),
        scratch_test(test_a_few_rows_refit_one_chip_and_no_other),
        cmocka_unit_test(test_repeats_of_a_workload_are_held_out_together),
        scratch_test(test_bad_cost_files_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
