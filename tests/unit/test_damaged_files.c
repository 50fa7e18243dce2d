/* Cuts and corrupts a sample of each format at every place. Each copy is on the heap at its exact
 * size, so that the sanitizers see a read past its end. */
#include <stdlib.h>
#include <string.h>

#include "anekit/npy.h"
#include "base/random.h"
#include "formats/proto_model.h"
#include "support/corpus.h"
#include "support/models.h"
#include "support/scratch.h"
#include "support/testing.h"

typedef anekit_status reader(const char *data, size_t size);

/* What is accepted must also be printed, and be accepted again. */
static void check_and_free(anekit_model *model) {
    anekit_data text;
    assert_ok(anekit_model_print(model, &text, NULL));
    anekit_model_free(model_of_text(text.bytes));
    anekit_data_free(&text);
    anekit_model_free(model);
}

static anekit_status read_text(const char *data, size_t size) {
    anekit_model *model = NULL;
    anekit_status status = anekit_model_parse(data, size, NULL, 0, NULL, &model);
    if (status == ANEKIT_OK) {
        check_and_free(model);
    } else {
        const char *message = anekit_error_message();
        assert_memory_equal(message, "<memory>:", strlen("<memory>:"));
        assert_int_equal(message[strlen(message) - 1], '^');
    }
    return status;
}

static anekit_status read_protobuf(const char *data, size_t size) {
    ak_weight_store store = {.may_be_absent = true};
    assert_ok(ak_model_create(&store.model));
    store.model->source_name = "sample";
    anekit_status status = ak_proto_parse_model(data, size, &store);
    ak_weight_store_free(&store);
    if (status == ANEKIT_OK) {
        check_and_free(store.model);
    } else {
        assert_memory_equal(anekit_error_message(), "sample: ", strlen("sample: "));
        anekit_model_free(store.model);
    }
    return status;
}

static anekit_status read_npy(const char *data, size_t size) {
    anekit_array array;
    anekit_status status = anekit_npy_load(scratch_write("damaged.npy", data, size), &array);
    if (status != ANEKIT_OK) {
        assert_non_null(strstr(anekit_error_message(), "damaged.npy: "));
    }
    anekit_array_free(&array);
    return status;
}

/* `changed` is the place of the one byte that becomes `byte`, or `size` for none. */
static anekit_status read_copy(reader *read, const char *data, size_t size, size_t changed,
                               char byte) {
    char *copy = malloc(size + (size == 0));
    assert_non_null(copy);
    memcpy(copy, data, size);
    if (changed < size) {
        copy[changed] = byte;
    }
    anekit_status status = read(copy, size);
    free(copy);
    assert_true(status == ANEKIT_OK || status == ANEKIT_INVALID_DATA ||
                status == ANEKIT_UNSUPPORTED || status == ANEKIT_LIMIT);
    return status;
}

static void damage(reader *read, const char *data, size_t size, size_t stride) {
    static const char bytes[] = "\0\1\x7F\x80\xFF \n\"\\(),-09<>?[]{}x";
    ak_random random = {size};
    assert_ok(read_copy(read, data, size, size, 0));
    for (size_t place = 0; place < size; place += stride) {
        assert_int_not_equal(read_copy(read, data, place, place, 0), ANEKIT_OK);
        read_copy(read, data, size, place, (char)(data[place] ^ 1));
        read_copy(read, data, size, place, bytes[ak_random_below(&random, sizeof bytes - 1)]);
    }
}

static void damaged_text(void **state) {
    (void)state;
    damage(read_text, every_form_of_mil, strlen(every_form_of_mil), 1);
}

static void damage_package(const char *name, size_t places) {
    corpus_file file =
        corpus_path("corpus/mil/%s/model.mlpackage/Data/com.apple.CoreML/model.mlmodel", name);
    ak_bytes *bytes = NULL;
    assert_ok(ak_bytes_map(file.path, &bytes));
    damage(read_protobuf, bytes->data, bytes->size, bytes->size / places + 1);
    ak_bytes_release(bytes);
}

static void damaged_protobuf(void **state) {
    (void)state;
    damage_package("pkg-text-classifier", 1000);
    damage_package("pkg-dtln-aec-1", 150);
    damage_package("pkg-silero-vad-lut6", 150);
}

static void damaged_npy(void **state) {
    (void)state;
    int16_t values[6] = {1, 2, 3, 4, 5, 6};
    const char *path = scratch_path("sample.npy");
    assert_ok(anekit_npy_save(path, &(anekit_array){{ANEKIT_INT16, 2, {2, 3}}, values}));
    ak_bytes *bytes = NULL;
    assert_ok(ak_bytes_map(path, &bytes));
    damage(read_npy, bytes->data, bytes->size, 1);
    ak_bytes_release(bytes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(damaged_text),
        cmocka_unit_test(damaged_protobuf),
        scratch_test(damaged_npy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
