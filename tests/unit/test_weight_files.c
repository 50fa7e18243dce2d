#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/checked.h"
#include "base/file.h"
#include "ir/quirk.h"
#include "support/models.h"
#include "support/scratch.h"
#include "support/testing.h"

enum {
    FILE_SIZE = 136,
    RECORD = 64,
    DATA = 128
};

typedef struct weight_file {
    _Alignas(8) uint8_t bytes[FILE_SIZE + 8];
} weight_file;

typedef struct program_text {
    char text[512];
} program_text;

static const float values[] = {1.5F, -2};

static void set_field(weight_file *file, size_t offset, uint64_t value, size_t size) {
    memcpy(file->bytes + offset, &value, size);
}

static weight_file correct_file(void) {
    weight_file file = {0};
    set_field(&file, 0, 1, 4);
    set_field(&file, 4, 2, 4);
    set_field(&file, RECORD, 0xDEADBEEF, 4);
    set_field(&file, RECORD + 4, 2, 4);
    set_field(&file, RECORD + 8, sizeof values, 8);
    set_field(&file, RECORD + 16, DATA, 8);
    memcpy(file.bytes + DATA, values, sizeof values);
    return file;
}

static program_text program(const char *path, const char *offset) {
    program_text out;
    snprintf(out.text, sizeof out.text,
             MIL_MAIN("",
                      "tensor<fp32, [2]> w = const()[val = tensor<fp32, [2]>(BLOBFILE(path = "
                      "string(\"%s\"), offset = uint64(%s)))];",
                      "w"),
             path, offset);
    return out;
}

static anekit_status parse_with(const void *data, size_t size, const char *offset,
                                anekit_model **out_model) {
    program_text source = program("@model_path/w.bin", offset);
    anekit_weight_file file = {"w.bin", data, size};
    return anekit_model_parse(source.text, strlen(source.text), &file, 1, NULL, out_model);
}

/* Frees the model. */
static void assert_has_values(anekit_model *model, size_t warnings) {
    assert_memory_equal(value_named(model, "w")->array.data, values, sizeof values);
    assert_int_equal(anekit_model_warning_count(model), warnings);
    anekit_model_free(model);
}

static void weights_are_copied_only_if_misaligned(void **state) {
    (void)state;
    weight_file file = correct_file();
    anekit_model *model = NULL;
    assert_ok(parse_with(file.bytes, FILE_SIZE, "64", &model));
    assert_ptr_equal(value_named(model, "w")->array.data, file.bytes + DATA);
    assert_has_values(model, 0);

    memmove(file.bytes + 1, file.bytes, FILE_SIZE);
    assert_ok(parse_with(file.bytes + 1, FILE_SIZE, "64", &model));
    assert_int_equal((uintptr_t)value_named(model, "w")->array.data % sizeof(float), 0);
    assert_has_values(model, 0);
}

static void what_is_written_is_correct_to_the_byte(void **state) {
    (void)state;
    weight_file file = correct_file();
    set_field(&file, RECORD + 16, 0, 8);
    anekit_model *model = NULL;
    assert_ok(parse_with(file.bytes, FILE_SIZE, "64", &model));
    anekit_data text;
    anekit_data written;
    assert_ok(anekit_model_print(model, &text, &written));
    assert_int_equal(written.size, FILE_SIZE);
    assert_memory_equal(written.bytes, correct_file().bytes, FILE_SIZE);
    anekit_data_free(&text);
    anekit_data_free(&written);
    anekit_model_free(model);
}

static void the_quirks_of_other_writers_are_accepted(void **state) {
    (void)state;
    weight_file file = correct_file();
    anekit_model *model = NULL;
    set_field(&file, 0, 77, 4);
    memset(file.bytes + RECORD + 24, 0xA5, 40);
    assert_ok(parse_with(file.bytes, FILE_SIZE, "64", &model));
    assert_has_values(model, 0);

    set_field(&file, RECORD + 4, 1, 4);
    set_field(&file, RECORD + 8, 0x80000, 8);
    set_field(&file, RECORD + 16, 0, 8);
    assert_ok(parse_with(file.bytes, FILE_SIZE, "64", &model));
    assert_int_equal(model->quirks->kind, AK_QUIRK_NO_DATA_OFFSET);
    assert_has_values(model, 1);

    assert_ok(parse_with(file.bytes + RECORD, FILE_SIZE - RECORD, "0", &model));
    assert_has_values(model, 1);
}

static void wrong_records_are_refused(void **state) {
    (void)state;
    static const struct {
        size_t offset;
        size_t size;
        uint64_t value;
        const char *message;
    } cases[] = {
        {4, 4, 3, "w.bin: not a Core ML weight file"},
        {RECORD, 4, 0, "no weight record at offset 64"},
        {RECORD + 4, 4, 1, "holds 8 bytes of fp16"},
        {RECORD + 8, 8, 4, "holds 4 bytes of fp32"},
        {RECORD + 16, 8, DATA + 1, "runs past the end"},
        {RECORD + 16, 8, UINT64_MAX - 3, "runs past the end"},
    };
    anekit_model *model = NULL;
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        weight_file file = correct_file();
        set_field(&file, cases[i].offset, cases[i].value, cases[i].size);
        assert_fails(parse_with(file.bytes, FILE_SIZE, "64", &model), ANEKIT_INVALID_DATA,
                     cases[i].message);
    }
    weight_file file = correct_file();
    assert_fails(parse_with(file.bytes, FILE_SIZE, "18446744073709551615", &model),
                 ANEKIT_INVALID_DATA, "runs past the end");
    for (size_t size = 0; size < FILE_SIZE; size++) {
        assert_fails(parse_with(file.bytes, size, "64", &model), ANEKIT_INVALID_DATA, "truncated");
    }
}

static anekit_status load_naming(const char *text_file, const char *path, anekit_weights_mode mode,
                                 anekit_model **out_model) {
    return anekit_model_load(scratch_write_text(text_file, program(path, "64").text),
                             &(anekit_load_options){mode}, out_model);
}

static void paths_stay_inside_the_bundle(void **state) {
    (void)state;
    const char *outside = scratch_write("w.bin", correct_file().bytes, FILE_SIZE);
    const char *const leaving[] = {outside, "@model_path/../w.bin", "../w.bin",
                                   "@model_path/a/../../w.bin", "@model_path/../m/w.bin"};
    anekit_model *model = NULL;
    for (size_t i = 0; i < AK_COUNT_OF(leaving); i++) {
        assert_fails(load_naming("m/model.mil", leaving[i], ANEKIT_WEIGHTS_OPTIONAL, &model),
                     ANEKIT_INVALID_DATA, "outside the model's bundle");
    }
    assert_ok(ak_make_folders(scratch_path("elsewhere")));
    assert_int_equal(symlink(scratch_path("elsewhere"), scratch_path("m/link")), 0);
    assert_fails(load_naming("m/model.mil", "link/../w.bin", ANEKIT_WEIGHTS_REQUIRED, &model),
                 ANEKIT_NOT_FOUND, "m/w.bin is missing");

    assert_int_equal(symlink(outside, scratch_path("m/w.bin")), 0);
    assert_ok(
        load_naming("m/model.mil", "@model_path/./a/..//w.bin", ANEKIT_WEIGHTS_REQUIRED, &model));
    assert_int_equal(value_named(model, "w")->owner->origin, AK_BYTES_MAPPED);
    assert_has_values(model, 0);
}

static void a_pipeline_stage_reaches_the_weights_of_its_bundle(void **state) {
    (void)state;
    static const char stage[] = "p.mlmodelc/model1/model.mil";
    scratch_write("p.mlmodelc/weights/w.bin", correct_file().bytes, FILE_SIZE);
    anekit_model *model = NULL;
    assert_ok(load_naming(stage, "@model_path/../weights/w.bin", ANEKIT_WEIGHTS_REQUIRED, &model));
    assert_has_values(model, 0);
    assert_fails(load_naming(stage, "@model_path/../../w.bin", ANEKIT_WEIGHTS_REQUIRED, &model),
                 ANEKIT_INVALID_DATA, "outside the model's bundle");
}

static void a_git_lfs_pointer_is_named(void **state) {
    (void)state;
    const char *pointer = scratch_write_text(
        "w.bin", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 136\n");
    anekit_model *model = NULL;
    assert_fails(anekit_model_load(pointer, NULL, &model), ANEKIT_NOT_FOUND, "Git LFS pointer");
    assert_fails(load_naming("model.mil", "w.bin", ANEKIT_WEIGHTS_REQUIRED, &model),
                 ANEKIT_NOT_FOUND, "w.bin is a Git LFS pointer");
    assert_ok(load_naming("model.mil", "w.bin", ANEKIT_WEIGHTS_OPTIONAL, &model));
    assert_null(value_named(model, "w")->array.data);
    assert_non_null(strstr(anekit_model_warning(model, 0), "git lfs pull"));
    anekit_model_free(model);
}

static void other_folders_are_named(void **state) {
    (void)state;
    anekit_model *model = NULL;
    assert_fails(anekit_model_load(scratch_path("."), NULL, &model), ANEKIT_NOT_FOUND, "neither");
    scratch_write_text("old.mlmodelc/model.espresso.net", "{}");
    assert_fails(anekit_model_load(scratch_path("old.mlmodelc"), NULL, &model), ANEKIT_UNSUPPORTED,
                 "old neural-network kind");
    scratch_write_text("p/Manifest.json", "{\"rootModelIdentifier\": \"a\", "
                                          "\"itemInfoEntries\": {\"a\": {\"path\": \"../../x\"}}}");
    assert_fails(anekit_model_load(scratch_path("p"), NULL, &model), ANEKIT_INVALID_DATA,
                 "outside the model's bundle");
    scratch_write_text("p/Manifest.json", "{\n\"root");
    assert_fails(anekit_model_load(scratch_path("p"), NULL, &model), ANEKIT_INVALID_DATA,
                 "Manifest.json:2:5: not valid JSON");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_copied_only_if_misaligned),
        cmocka_unit_test(what_is_written_is_correct_to_the_byte),
        cmocka_unit_test(the_quirks_of_other_writers_are_accepted),
        cmocka_unit_test(wrong_records_are_refused),
        scratch_test(paths_stay_inside_the_bundle),
        scratch_test(a_pipeline_stage_reaches_the_weights_of_its_bundle),
        scratch_test(a_git_lfs_pointer_is_named),
        scratch_test(other_folders_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
