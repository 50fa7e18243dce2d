#include "formats/bundle_json.h"

#include <string.h>

#include "base/file.h"
#include "formats/bundle.h"
#include "formats/json_write.h"

static const char default_function_key[] = "defaultFunctionName";

static anekit_status find_root_model(const json_t *manifest, ak_arena *arena,
                                     const char **out_path) {
    const char *identifier = json_string_value(json_object_get(manifest, "rootModelIdentifier"));
    if (identifier == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "there is no \"rootModelIdentifier\"");
    }
    const json_t *item = json_object_get(json_object_get(manifest, "itemInfoEntries"), identifier);
    const char *written = json_string_value(json_object_get(item, "path"));
    if (written == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "\"itemInfoEntries\" has no path for the root model, %s", identifier);
    }
    return ak_confine_path(arena, written, 0, out_path);
}

anekit_status ak_manifest_root_model(const char *package, ak_arena *arena, const char **out_path) {
    const char *manifest_path = ak_path_join(arena, package, AK_MANIFEST_FILE);
    const char *data_folder = ak_path_join(arena, package, "Data");
    if (manifest_path == NULL || data_folder == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    json_t *manifest = NULL;
    AK_TRY(ak_json_load(manifest_path, &manifest));
    const char *relative = NULL;
    anekit_status status = find_root_model(manifest, arena, &relative);
    json_decref(manifest);
    if (status != ANEKIT_OK) {
        return ak_with_context(status, "%s", manifest_path);
    }
    *out_path = ak_path_join(arena, data_folder, relative);
    return *out_path == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

/* Apple's compiler writes an array of one object. */
static json_t *summary_of(json_t *metadata) {
    return json_is_array(metadata) ? json_array_get(metadata, 0) : metadata;
}

anekit_status ak_metadata_default_function(const char *path, ak_arena *arena,
                                           const char **out_name) {
    *out_name = NULL;
    if (!ak_path_exists(path)) {
        return ANEKIT_OK;
    }
    json_t *metadata = NULL;
    AK_TRY(ak_json_load(path, &metadata));
    const char *name =
        json_string_value(json_object_get(summary_of(metadata), default_function_key));
    bool is_named = name != NULL && name[0] != '\0';
    if (is_named) {
        *out_name = ak_arena_string(arena, name, strlen(name));
    }
    json_decref(metadata);
    return is_named && *out_name == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

anekit_status ak_metadata_with_default(const char *path, const char *function, ak_text *out_text) {
    json_t *metadata = NULL;
    if (ak_path_exists(path)) {
        AK_TRY(ak_json_load(path, &metadata));
    } else {
        metadata = json_pack("[{}]");
    }
    json_t *summary = summary_of(metadata);
    anekit_status status = ANEKIT_OK;
    if (metadata != NULL && !json_is_object(summary)) {
        status = ak_fail(ANEKIT_INVALID_DATA, "%s: cannot record the default function in it", path);
    } else if (json_object_set_new(summary, default_function_key, json_string(function)) != 0) {
        status = ak_out_of_memory();
    } else {
        status = ak_json_append_line(out_text, metadata, JSON_INDENT(2));
    }
    json_decref(metadata);
    return status;
}
