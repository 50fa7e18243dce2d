#include "formats/weight_store.h"

#include <inttypes.h>
#include <string.h>

#include "base/file.h"
#include "formats/blob.h"
#include "formats/bundle.h"
#include "formats/input_file.h"
#include "ir/quirk.h"

typedef struct ak_stored_file {
    const char *name; /* for messages */
    ak_bytes *bytes;  /* null when the file is absent */
    bool warned;
    struct ak_stored_file *next;
} stored_file;

anekit_status ak_weight_store_give(ak_weight_store *store, const anekit_weight_file *files,
                                   size_t count) {
    for (size_t i = 0; i < count; i++) {
        const char *path = NULL;
        AK_TRY(ak_confine_path(&store->arena, files[i].path, 0, &path));
        AK_TRY(ak_name_map_put(&store->given, path, strlen(path), (void *)&files[i]));
    }
    return ANEKIT_OK;
}

static anekit_status open_given(const ak_weight_store *store, const char *path, stored_file *file) {
    const anekit_weight_file *given = ak_name_map_get(&store->given, path, strlen(path));
    if (given != NULL) {
        return ak_bytes_borrow(given->data, given->size, &file->bytes);
    }
    if (store->may_be_absent) {
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_NOT_FOUND, "the weight file %s is not among the %zu that were given",
                   path, store->given.count);
}

static anekit_status open_on_disk(const ak_weight_store *store, stored_file *file) {
    if (ak_path_exists(file->name)) {
        return ak_bytes_map(file->name, &file->bytes);
    }
    if (store->may_be_absent) {
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_NOT_FOUND,
                   "the weight file %s is missing; restore it, or ask for random weights",
                   file->name);
}

static anekit_status open_file(ak_weight_store *store, const char *path, stored_file *file) {
    AK_TRY(store->folder == NULL ? open_given(store, path, file) : open_on_disk(store, file));
    if (file->bytes == NULL) {
        return ANEKIT_OK;
    }
    anekit_status status = ak_refuse_lfs_pointer(file->bytes, file->name);
    if (status == ANEKIT_OK || !store->may_be_absent) {
        return status;
    }
    ak_bytes_release(file->bytes);
    file->bytes = NULL;
    return ak_model_warn(store->model, "%s", anekit_error_message());
}

static anekit_status find_file(ak_weight_store *store, const char *written,
                               stored_file **out_file) {
    const char *path = NULL;
    AK_TRY(ak_confine_path(&store->arena, written, store->levels_up, &path));
    *out_file = ak_name_map_get(&store->by_path, path, strlen(path));
    if (*out_file != NULL) {
        return ANEKIT_OK;
    }
    stored_file *file = ak_arena_alloc(&store->arena, 1, sizeof *file);
    const char *name =
        store->folder == NULL ? path : ak_path_join(&store->arena, store->folder, path);
    if (file == NULL || name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *file = (stored_file){.name = name, .next = store->files};
    store->files = file;
    *out_file = file;
    AK_TRY(open_file(store, path, file));
    return ak_name_map_put(&store->by_path, path, strlen(path), file);
}

static anekit_status note_guessed_offset(const ak_weight_store *store, stored_file *file,
                                         const ak_value *constant) {
    AK_TRY(ak_model_add_quirk(store->model, AK_QUIRK_NO_DATA_OFFSET, constant->location));
    if (file->warned) {
        return ANEKIT_OK;
    }
    file->warned = true;
    return ak_model_warn(store->model,
                         "%s: the record at offset %" PRIu64 " gives a data offset of 0, so the "
                         "bytes after it are used; Apple's reader would misread this file, and "
                         "converting the model mends it",
                         file->name, constant->blob.offset);
}

anekit_status ak_weight_store_constant(ak_weight_store *store, anekit_builder *builder,
                                       const anekit_type *type, ak_blob_ref where,
                                       ak_value **out_constant) {
    if (type->kind != ANEKIT_TENSOR || !ak_type_is_static(type) || !ak_blob_holds(type->dtype)) {
        return ak_fail(ANEKIT_INVALID_DATA, "a weight file cannot hold a %s", AK_TYPE_TEXT(type));
    }
    stored_file *file = NULL;
    AK_TRY(find_file(store, where.path, &file));
    const void *data = NULL;
    bool guessed = false;
    if (file->bytes != NULL) {
        anekit_status status = ak_blob_find(file->bytes, where.offset, type, &data, &guessed);
        AK_TRY(ak_with_context(status, "%s", file->name));
    }
    size_t alignment = ak_dtype_size(type->dtype);
    bool misaligned = alignment > 1 && (uintptr_t)data % alignment != 0;
    ak_value *constant = misaligned ? anekit_builder_constant(builder, type, data)
                                    : ak_builder_shared(builder, type, data, file->bytes);
    if (constant == NULL) {
        return anekit_builder_status(builder);
    }
    ak_arena *arena = &ak_builder_graph(builder)->arena;
    constant->blob.path = ak_arena_string(arena, where.path, strlen(where.path));
    constant->blob.offset = where.offset;
    *out_constant = constant;
    if (constant->blob.path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return guessed ? note_guessed_offset(store, file, constant) : ANEKIT_OK;
}

void ak_weight_store_free(ak_weight_store *store) {
    for (stored_file *file = store->files; file != NULL; file = file->next) {
        ak_bytes_release(file->bytes);
    }
    store->files = NULL;
    ak_name_map_free(&store->given);
    ak_name_map_free(&store->by_path);
    ak_arena_free(&store->arena);
}
