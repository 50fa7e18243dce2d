/* Writes a model as MIL text and one weight file, to a folder or to memory. */
#include <string.h>
#include <unistd.h>

#include "base/arguments.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/bundle_json.h"
#include "formats/mil_printer.h"

/* In the order of their commits. The text goes last, so a new folder is a model only when whole. */
enum {
    WEIGHTS,
    METADATA,
    TEXT,
    FILE_COUNT
};

static void append_to_file(void *writer, const void *data, size_t size) {
    ak_file_append(writer, data, size);
}

static anekit_status stage_text(const char *path, const ak_text *text, ak_file_writer *writer) {
    AK_TRY(ak_file_begin(path, writer));
    ak_file_append(writer, text->data, text->size);
    return ak_file_finish(writer);
}

static size_t default_function_index(const anekit_model *model) {
    const anekit_function *function = NULL;
    (void)anekit_model_find_function(model, NULL, &function);
    size_t index = 0;
    while (index + 1 < model->function_count && model->functions[index] != function) {
        index++;
    }
    return index;
}

/* The text cannot say which of several functions is the default. */
static anekit_status stage_metadata(const anekit_model *model, ak_mil_program *program,
                                    const char *path, ak_file_writer *writer) {
    if (model->function_count < 2) {
        return ANEKIT_OK;
    }
    const char *recorded = NULL;
    (void)ak_metadata_default_function(path, &program->arena, &recorded);
    if (model->default_function == NULL && recorded == NULL) {
        return ANEKIT_OK;
    }
    const char *wanted = program->function_names[default_function_index(model)];
    if (recorded != NULL && strcmp(recorded, wanted) == 0) {
        return ANEKIT_OK;
    }
    ak_text text = {0};
    anekit_status status = ak_metadata_with_default(path, wanted, &text);
    if (status == ANEKIT_OK) {
        status = stage_text(path, &text, writer);
    }
    ak_text_free(&text);
    return status;
}

/* Two files cannot be renamed at once, and the old text would misread the new weights. So the new
 * weights get a second name, the bridge, and the text is first replaced by one that uses it: the
 * folder then holds a whole model after every step. The bridge stays null where the file system has
 * no hard links. */
static anekit_status switch_to_bridge(const anekit_model *model, const ak_file_writer *writers,
                                      ak_arena *arena, const char **out_bridge) {
    const char *staged = writers[WEIGHTS].temporary_path;
    const char *bridge = ak_arena_format(arena, "%s.bin", staged);
    ak_mil_options options = {
        .weight_path =
            ak_arena_format(arena, "@model_path/" AK_WEIGHT_FOLDER "%s.bin", strrchr(staged, '/'))};
    if (bridge == NULL || options.weight_path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (link(staged, bridge) != 0) {
        return ANEKIT_OK;
    }
    ak_mil_program interim;
    anekit_status status = ak_mil_print_model(model, options, &interim);
    if (status == ANEKIT_OK) {
        status = ak_file_write(writers[TEXT].path, interim.text.data, interim.text.size);
        ak_mil_program_free(&interim);
    }
    if (status != ANEKIT_OK) {
        unlink(bridge);
        return status;
    }
    *out_bridge = bridge;
    return ANEKIT_OK;
}

static anekit_status commit_files(const anekit_model *model, ak_file_writer *writers,
                                  ak_arena *arena) {
    const char *bridge = NULL;
    if (ak_path_exists(writers[TEXT].path) && ak_path_exists(writers[WEIGHTS].path)) {
        AK_TRY(switch_to_bridge(model, writers, arena, &bridge));
    }
    for (int i = 0; i < FILE_COUNT; i++) {
        if (writers[i].path != NULL) {
            AK_TRY(ak_file_commit(&writers[i]));
        }
    }
    if (bridge != NULL) {
        unlink(bridge);
    }
    return ANEKIT_OK;
}

static anekit_status write_files(const anekit_model *model, ak_mil_program *program,
                                 const char *directory, ak_file_writer *writers) {
    ak_arena *arena = &program->arena;
    const char *weight_folder = ak_path_join(arena, directory, AK_WEIGHT_FOLDER);
    const char *weights = ak_path_join(arena, directory, AK_WEIGHT_FILE);
    const char *metadata = ak_path_join(arena, directory, AK_METADATA_FILE);
    const char *text = ak_path_join(arena, directory, AK_TEXT_FILE);
    if (weight_folder == NULL || weights == NULL || metadata == NULL || text == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_blob_layout_check(&program->weights));
    AK_TRY(ak_make_folders(directory));
    AK_TRY(ak_make_folders(weight_folder));
    AK_TRY(stage_text(text, &program->text, &writers[TEXT]));
    AK_TRY(stage_metadata(model, program, metadata, &writers[METADATA]));
    AK_TRY(ak_file_begin(weights, &writers[WEIGHTS]));
    AK_TRY(ak_blob_layout_write(&program->weights, append_to_file, &writers[WEIGHTS]));
    AK_TRY(ak_file_finish(&writers[WEIGHTS]));
    return commit_files(model, writers, arena);
}

anekit_status anekit_model_save(const anekit_model *model, const char *directory) {
    AK_REQUIRE(model);
    AK_REQUIRE(directory);
    ak_mil_program program;
    AK_TRY(ak_mil_print_model(model, (ak_mil_options){0}, &program));
    ak_file_writer writers[FILE_COUNT] = {0};
    anekit_status status = write_files(model, &program, directory, writers);
    for (int i = 0; i < FILE_COUNT; i++) {
        ak_file_discard(&writers[i]);
    }
    ak_mil_program_free(&program);
    return status;
}

static anekit_status copy_weights(const ak_blob_layout *layout, anekit_data *out_weights) {
    size_t size = ak_blob_layout_size(layout);
    AK_TRY(ak_blob_layout_check(layout));
    AK_TRY(ak_check_memory((int64_t)size, "the weight file"));
    void *bytes = ak_alloc_aligned(size);
    if (bytes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *out_weights = (anekit_data){bytes, size};
    return ak_blob_layout_copy(layout, bytes);
}

anekit_status anekit_model_print(const anekit_model *model, anekit_data *out_text,
                                 anekit_data *out_weights) {
    AK_REQUIRE(out_text);
    *out_text = (anekit_data){0};
    AK_REQUIRE(model);
    if (out_weights != NULL) {
        *out_weights = (anekit_data){0};
    }
    ak_mil_program program;
    AK_TRY(ak_mil_print_model(model, (ak_mil_options){0}, &program));
    anekit_status status =
        out_weights == NULL ? ANEKIT_OK : copy_weights(&program.weights, out_weights);
    if (status == ANEKIT_OK) {
        *out_text = (anekit_data){program.text.data, program.text.size};
        program.text = (ak_text){0};
    }
    ak_mil_program_free(&program);
    return status;
}

void anekit_data_free(anekit_data *data) {
    if (data != NULL) {
        ak_free(data->bytes);
        *data = (anekit_data){0};
    }
}
