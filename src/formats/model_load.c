/* Finds out what kind of model a path holds, and hands it to its reader. */
#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/file.h"
#include "formats/bundle_json.h"
#include "formats/input_file.h"
#include "formats/mil_parser.h"
#include "formats/proto_model.h"
#include "formats/random_weights.h"

static anekit_status begin_load(const anekit_load_options *options, ak_weight_store *store) {
    anekit_weights_mode mode = options == NULL ? ANEKIT_WEIGHTS_REQUIRED : options->weights;
    if ((unsigned)mode > ANEKIT_WEIGHTS_RANDOM) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "unknown weights mode %d", (int)mode);
    }
    store->may_be_absent = mode != ANEKIT_WEIGHTS_REQUIRED;
    return ak_model_create(&store->model);
}

static anekit_status check_default_function(anekit_model *model) {
    const char *name = model->default_function;
    const anekit_function *function = NULL;
    if (name == NULL || anekit_model_find_function(model, name, &function) == ANEKIT_OK) {
        return ANEKIT_OK;
    }
    model->default_function = NULL;
    return ak_model_warn(model, "%s: the default function, '%s', is not in the program",
                         model->source_name, name);
}

static anekit_status finish_load(anekit_status status, const anekit_load_options *options,
                                 ak_weight_store *store, anekit_model **out_model) {
    anekit_model *model = store->model;
    ak_weight_store_free(store);
    if (status == ANEKIT_OK) {
        status = check_default_function(model);
    }
    if (status == ANEKIT_OK && options != NULL && options->weights == ANEKIT_WEIGHTS_RANDOM) {
        status =
            ak_with_context(ak_draw_absent_weights(model, options->seed), "%s", model->source_name);
    }
    if (status != ANEKIT_OK) {
        anekit_model_free(model);
        return status;
    }
    *out_model = model;
    return ANEKIT_OK;
}

/* The stages of a pipeline, `x.mlmodelc/model0` and so on, share the weights of their bundle. */
static bool is_pipeline_stage(const char *folder) {
    static const char marker[] = ".mlmodelc/model";
    char *real = realpath(folder, NULL);
    if (real == NULL) {
        return false;
    }
    size_t length = strlen(real);
    size_t end = length;
    while (end > 0 && real[end - 1] >= '0' && real[end - 1] <= '9') {
        end--;
    }
    real[end] = '\0';
    bool is_stage = end < length && ak_path_has_suffix(real, marker);
    free(real);
    return is_stage;
}

/* The metadata is only a summary, so one that is unreadable costs the default and no more. */
static anekit_status read_default_function(ak_weight_store *store) {
    anekit_model *model = store->model;
    if (model->function_count < 2) {
        return ANEKIT_OK;
    }
    const char *path = ak_path_join(&store->arena, store->folder, AK_METADATA_FILE);
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status =
        ak_metadata_default_function(path, &model->arena, &model->default_function);
    if (status == ANEKIT_OK || status == ANEKIT_OUT_OF_MEMORY) {
        return status;
    }
    return ak_model_warn(model, "%s", anekit_error_message());
}

static anekit_status parse_file(const char *path, const ak_bytes *bytes, bool is_protobuf,
                                ak_weight_store *store) {
    if (bytes->size >= 4 && memcmp(bytes->data, "PK\3\4", 4) == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: this is a zip archive; unpack it first", path);
    }
    if (is_protobuf) {
        return ak_proto_parse_model(bytes->data, bytes->size, store);
    }
    store->levels_up = is_pipeline_stage(store->folder) ? 1 : 0;
    AK_TRY(ak_mil_parse(bytes->data, bytes->size, store));
    return read_default_function(store);
}

static anekit_status load_file(const char *path, bool is_protobuf, ak_weight_store *store) {
    AK_TRY(ak_model_name_source(store->model, path));
    store->folder = ak_path_parent(&store->arena, path);
    if (store->folder == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_bytes *bytes = NULL;
    AK_TRY(ak_map_real_file(path, &bytes));
    anekit_status status = parse_file(path, bytes, is_protobuf, store);
    ak_bytes_release(bytes);
    return status;
}

static bool holds(const char *folder, const char *name, ak_arena *arena) {
    const char *path = ak_path_join(arena, folder, name);
    return path != NULL && ak_path_exists(path);
}

static anekit_status refuse_folder(const char *folder, ak_arena *arena) {
    if (holds(folder, "model.espresso.net", arena)) {
        return ak_fail(ANEKIT_UNSUPPORTED, "%s: " AK_NEURAL_NETWORK_MESSAGE, folder);
    }
    if (holds(folder, "model0", arena)) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "%s: this is a pipeline of models; load one stage, such as its model0",
                       folder);
    }
    return ak_fail(ANEKIT_NOT_FOUND,
                   "%s: the folder holds neither " AK_TEXT_FILE " nor the " AK_MANIFEST_FILE
                   " of an .mlpackage",
                   folder);
}

static anekit_status load_package(const char *package, ak_weight_store *store) {
    const char *root = NULL;
    AK_TRY(ak_manifest_root_model(package, &store->arena, &root));
    return load_file(root, true, store);
}

static anekit_status load_path(const char *path, ak_weight_store *store) {
    if (!ak_path_is_folder(path)) {
        return load_file(path, ak_path_has_suffix(path, ".mlmodel"), store);
    }
    const char *text = ak_path_join(&store->arena, path, AK_TEXT_FILE);
    const char *package = ak_path_join(&store->arena, path, "model.mlpackage");
    if (text == NULL || package == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (ak_path_exists(text)) {
        return load_file(text, false, store);
    }
    if (holds(path, AK_MANIFEST_FILE, &store->arena)) {
        return load_package(path, store);
    }
    if (ak_path_is_folder(package)) {
        return load_package(package, store);
    }
    return refuse_folder(path, &store->arena);
}

anekit_status anekit_model_load(const char *path, const anekit_load_options *options,
                                anekit_model **out_model) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(path);
    ak_weight_store store = {0};
    AK_TRY(begin_load(options, &store));
    return finish_load(load_path(path, &store), options, &store, out_model);
}

static bool are_complete(const anekit_weight_file *files, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (files == NULL || files[i].path == NULL ||
            (files[i].data == NULL && files[i].size > 0)) {
            return false;
        }
    }
    return true;
}

anekit_status anekit_model_parse(const char *text, size_t size, const anekit_weight_file *files,
                                 size_t file_count, const anekit_load_options *options,
                                 anekit_model **out_model) {
    if (out_model != NULL) {
        *out_model = NULL;
    }
    if (text == NULL || out_model == NULL || !are_complete(files, file_count)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_model_parse was given a null pointer");
    }
    ak_weight_store store = {0};
    AK_TRY(begin_load(options, &store));
    store.model->source_name = "<memory>";
    anekit_status status = ak_weight_store_give(&store, files, file_count);
    if (status == ANEKIT_OK) {
        status = ak_mil_parse(text, size, &store);
    }
    return finish_load(status, options, &store, out_model);
}
