/* Every program of the corpus legalizes and partitions for every chip, weights or no weights. */
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "anekit/legalize.h"
#include "support/corpus.h"
#include "support/partitioned.h"
#include "support/testing.h"
#include "support/trial.h"

static void check_program(const char *name) {
    corpus_file file = corpus_path("corpus/mil/%s/model.mlpackage", name);
    file = access(file.path, F_OK) == 0 ? file : corpus_path("corpus/mil/%s", name);
    anekit_model *model = NULL;
    assert_ok(
        anekit_model_load(file.path, &(anekit_load_options){ANEKIT_WEIGHTS_OPTIONAL}, &model));
    for (size_t i = 0; i < anekit_model_function_count(model); i++) {
        for (ak_chip_id id = 0; id < AK_CHIP_COUNT; id++) {
            ak_partition_options options = {ak_chip_get(id)};
            ak_partition *partition = partition_of(anekit_model_function(model, i), &options);
            assert_well_formed(partition, options.chip);
            ak_partition_free(partition);
        }
    }
    anekit_model_free(model);
}

static void test_every_program_on_every_chip(void **state) {
    (void)state;
    FILE *manifest = fopen(corpus_path("corpus/mil/MANIFEST.tsv").path, "r");
    assert_non_null(manifest);
    char row[2048];
    int count = 0;
    assert_non_null(fgets(row, sizeof row, manifest));
    for (; fgets(row, sizeof row, manifest) != NULL; count++) {
        row[strcspn(row, "\t")] = '\0';
        check_program(row);
    }
    (void)fclose(manifest);
    assert_true(count >= 60);
}

static void test_bad_arguments(void **state) {
    (void)state;
    anekit_model *model = trial_model("func main<ios18>(fp16 x) { fp16 y = relu(x = x); } -> (y);");
    anekit_model *legal = model;
    assert_fails(anekit_legalize(NULL, NULL, &legal), ANEKIT_INVALID_ARGUMENT, "null");
    assert_null(legal);
    assert_fails(anekit_legalize(model, &(anekit_legalize_options){.chip = "a17"}, &legal),
                 ANEKIT_INVALID_ARGUMENT, "unknown chip 'a17'");
    assert_fails(anekit_legalize(model, &(anekit_legalize_options){.function = "other"}, &legal),
                 ANEKIT_INVALID_ARGUMENT, "other");
    assert_ok(anekit_legalize(model, NULL, &legal));
    anekit_model_free(model);
    assert_string_equal(anekit_function_output(anekit_model_function(legal, 0), 0).name, "y");
    anekit_model_free(legal);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_program_on_every_chip),
        cmocka_unit_test(test_bad_arguments),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
