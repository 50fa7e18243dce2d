#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

#include "formats/mil_printer.h"
#include "ir/builder.h"
#include "ir/quirk.h"
#include "support/corpus.h"
#include "support/models.h"
#include "support/scratch.h"
#include "support/testing.h"

static const anekit_load_options optional_weights = {ANEKIT_WEIGHTS_OPTIONAL};

static const char weighted[] = MIL_MAIN(
    "tensor<fp32, [2000]> x",
    "tensor<fp32, [2000]> y = add(x = x, y = " MIL_BLOB(
        "tensor<fp32, [2000]>", "w", 64) ");"
                                         "tensor<fp32, [2000]> z = mul(x = y, y = " MIL_BLOB(
                                             "tensor<fp32, [2000]>", "w", 64) ");",
    "z");

static anekit_model *weighted_model(uint64_t seed) {
    anekit_model *model = NULL;
    anekit_load_options options = {ANEKIT_WEIGHTS_RANDOM, seed};
    assert_ok(anekit_model_parse(weighted, sizeof weighted, NULL, 0, &options, &model));
    return model;
}

/* Returns whether the model has its weights. */
static bool assert_survives_printing(const anekit_model *model) {
    anekit_data text;
    anekit_data weights = {0};
    bool has_weights = anekit_model_print(model, &text, &weights) == ANEKIT_OK;
    if (!has_weights) {
        assert_ok(anekit_model_print(model, &text, NULL));
    }
    anekit_weight_file file = {"@model_path/weights/weight.bin", weights.bytes, weights.size};
    anekit_model *again = NULL;
    assert_ok(
        anekit_model_parse(text.bytes, text.size, &file, has_weights, &optional_weights, &again));
    assert_same_model(model, again);
    assert_int_equal(anekit_model_warning_count(again), 0);
    assert_null(again->quirks);
    anekit_data second;
    assert_ok(anekit_model_print(again, &second, NULL));
    assert_string_equal(text.bytes, second.bytes);
    anekit_model_free(again);
    anekit_data_free(&second);
    anekit_data_free(&text);
    anekit_data_free(&weights);
    return has_weights;
}

static void every_corpus_program_survives_printing(void **state) {
    (void)state;
    FILE *manifest = fopen(corpus_path("corpus/mil/MANIFEST.tsv").path, "r");
    assert_non_null(manifest);
    char line[4096];
    int count = 0;
    int complete = 0;
    assert_non_null(fgets(line, sizeof line, manifest));
    while (fgets(line, sizeof line, manifest) != NULL) {
        line[strcspn(line, "\t")] = '\0';
        anekit_model *model = NULL;
        assert_ok(
            anekit_model_load(corpus_path("corpus/mil/%s", line).path, &optional_weights, &model));
        complete += assert_survives_printing(model);
        count++;
        anekit_model_free(model);
    }
    fclose(manifest);
    assert_int_equal(count, 60);
    assert_int_equal(complete, 37);
}

static void every_form_survives_in_both_dialects(void **state) {
    (void)state;
    anekit_model *model = model_of_text(every_form_of_mil);
    assert_true(assert_survives_printing(model));
    ak_mil_program program;
    assert_ok(ak_mil_print_model(model, (ak_mil_options){AK_DIALECT_1_0}, &program));
    anekit_model *again = model_of_text(program.text.data);
    assert_same_model(model, again);
    assert_string_equal(again->version, "1.0");
    assert_null(again->quirks);
    ak_mil_program_free(&program);
    anekit_model_free(again);
    anekit_model_free(model);
}

static void arguments_become_named_constants(void **state) {
    (void)state;
    anekit_model *model = model_of_text(MIL_MAIN(
        "fp16 state",
        "fp16 unused = const()[val = fp16(1)]; fp16 y = mul(x = state, y = fp16(0.75));", "y"));
    ak_mil_program program;
    ak_mil_options options = {.rename_reserved_ports = true};
    assert_ok(ak_mil_print_graph(model->functions[0], options, &program));
    assert_string_equal(
        program.text.data,
        "program(1.3)\n"
        "[buildInfo = dict<string, string>({{\"coremlc-version\", \"3505.4.1\"}})]\n"
        "{\n"
        "    func main<ios18>(fp16 state_) {\n"
        "        fp16 value_2 = const()[name = string(\"value_2\"), val = fp16(0x1.8p-1)];\n"
        "        fp16 y = mul(x = state_, y = value_2)[name = string(\"y\")];\n"
        "    } -> (y);\n"
        "}\n");
    assert_string_equal(program.input_names[0], "state_");
    ak_mil_program_free(&program);
    anekit_model_free(model);
}

static void any_name_becomes_an_identifier(void **state) {
    (void)state;
    static const char *const given[] = {"a.b", "a_b", "a/b", "1", "é\n"};
    static const char *const written[] = {"a_b_1", "a_b", "a_b_2", "var_1", "var____"};
    anekit_builder *builder = NULL;
    assert_ok(anekit_builder_create("my model", NULL, &builder));
    for (int i = 0; i < 5; i++) {
        anekit_value *input = anekit_builder_input(builder, given[i], &(anekit_type){ANEKIT_FP32});
        anekit_builder_output(builder, given[i], input);
    }
    anekit_model *model = NULL;
    assert_ok(anekit_builder_finish(builder, &model));
    anekit_data text;
    assert_ok(anekit_model_print(model, &text, NULL));
    anekit_model *again = model_of_text(text.bytes);
    assert_string_equal(again->functions[0]->name, "my_model");
    for (size_t i = 0; i < 5; i++) {
        assert_string_equal(anekit_function_input(again->functions[0], i).name, written[i]);
    }
    anekit_data_free(&text);
    anekit_model_free(again);
    anekit_model_free(model);
    anekit_builder_free(builder);
}

static void shared_weights_are_written_once(void **state) {
    (void)state;
    anekit_model *model = weighted_model(1);
    anekit_data text;
    anekit_data weights;
    assert_ok(anekit_model_print(model, &text, &weights));
    assert_int_equal(weights.size, 128 + 8000);
    anekit_data_free(&text);
    anekit_data_free(&weights);
    anekit_model_free(model);
}

static void assert_folder_holds(const char *folder, const anekit_model *expected) {
    anekit_model *loaded = NULL;
    assert_ok(anekit_model_load(scratch_path(folder), NULL, &loaded));
    assert_same_model(expected, loaded);
    anekit_model_free(loaded);
}

static void saves_over_its_own_folder(void **state) {
    (void)state;
    anekit_model *model = weighted_model(1);
    anekit_model *mapped = NULL;
    assert_ok(anekit_model_save(model, scratch_path("a/b/")));
    assert_ok(anekit_model_load(scratch_path("a/b/model.mil"), NULL, &mapped));
    assert_ok(anekit_model_save(mapped, scratch_path("a/b")));
    assert_same_model(model, mapped);
    assert_folder_holds("a/b", model);
    assert_int_equal(scratch_count("a/b/weights"), 1);
    anekit_model_free(mapped);
    anekit_model_free(model);
}

static void a_failed_save_loses_nothing(void **state) {
    (void)state;
    anekit_model *old = model_of_text(every_form_of_mil);
    anekit_model *replacement = weighted_model(2);
    anekit_model *weightless = model_of_text(weighted);
    assert_ok(anekit_model_save(old, scratch_path("m")));

    /* The text fits under this limit, and the weights do not. */
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4000, usual.rlim_max}), 0);
    anekit_status status = anekit_model_save(replacement, scratch_path("m"));
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_fails(status, ANEKIT_IO_ERROR, "weight.bin: cannot write");
    assert_fails(anekit_model_save(weightless, scratch_path("m")), ANEKIT_NOT_FOUND, "absent");

    assert_folder_holds("m", old);
    assert_int_equal(scratch_count("m"), 2);
    assert_int_equal(scratch_count("m/weights"), 1);
    anekit_model_free(old);
    anekit_model_free(replacement);
    anekit_model_free(weightless);
}

static int renames_until_failure = -1;

/* Takes the place of the C library's, to stop a save between any two of its steps. */
int rename(const char *old, const char *new) {
    if (renames_until_failure >= 0 && renames_until_failure-- == 0) {
        errno = EIO;
        return -1;
    }
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

static void an_interrupted_save_leaves_one_whole_model(void **state) {
    (void)state;
    anekit_model *old = weighted_model(1);
    anekit_model *replacement = model_of_text(every_form_of_mil);
    for (int renames = 0; renames < 3; renames++) {
        assert_ok(anekit_model_save(old, scratch_path("m")));
        renames_until_failure = renames;
        assert_fails(anekit_model_save(replacement, scratch_path("m")), ANEKIT_IO_ERROR, "");
        assert_folder_holds("m", renames == 0 ? old : replacement);

        assert_ok(anekit_model_save(replacement, scratch_path("m")));
        renames_until_failure = renames;
        assert_fails(anekit_model_save(old, scratch_path("m")), ANEKIT_IO_ERROR, "");
        assert_folder_holds("m", renames == 0 ? replacement : old);
    }
    anekit_model_free(old);
    anekit_model_free(replacement);
}

static void assert_default_function(const char *folder, const char *name, size_t warnings) {
    anekit_model *model = NULL;
    const anekit_function *function = NULL;
    assert_ok(anekit_model_load(scratch_path(folder), NULL, &model));
    assert_ok(anekit_model_find_function(model, NULL, &function));
    assert_string_equal(anekit_function_name(function), name);
    assert_int_equal(anekit_model_warning_count(model), warnings);
    anekit_model_free(model);
}

static void the_default_function_is_kept_in_the_metadata(void **state) {
    (void)state;
    scratch_write_text("m/model.mil", every_form_of_mil);
    assert_default_function("m", "main", 0);
    scratch_write_text("m/metadata.json", "[{");
    assert_default_function("m", "main", 1);
    scratch_write_text("m/metadata.json", "[{\"defaultFunctionName\": \"gone\"}]");
    assert_default_function("m", "main", 1);
    scratch_write_text("m/metadata.json", "\xEF\xBB\xBF[{\"defaultFunctionName\": \"labels\"}]");
    assert_default_function("m", "labels", 0);

    anekit_model *model = NULL;
    assert_ok(anekit_model_load(scratch_path("m"), NULL, &model));
    assert_ok(anekit_model_save(model, scratch_path("copy")));
    assert_default_function("copy", "labels", 0);
    anekit_model_free(model);

    model = model_of_text(every_form_of_mil);
    assert_ok(anekit_model_save(model, scratch_path("copy")));
    assert_default_function("copy", "main", 0);
    anekit_model_free(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_corpus_program_survives_printing),
        cmocka_unit_test(every_form_survives_in_both_dialects),
        cmocka_unit_test(arguments_become_named_constants),
        cmocka_unit_test(any_name_becomes_an_identifier),
        cmocka_unit_test(shared_weights_are_written_once),
        scratch_test(saves_over_its_own_folder),
        scratch_test(a_failed_save_loses_nothing),
        scratch_test(an_interrupted_save_leaves_one_whole_model),
        scratch_test(the_default_function_is_kept_in_the_metadata),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
