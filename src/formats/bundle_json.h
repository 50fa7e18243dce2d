/* The JSON files of bundles: an .mlpackage's Manifest.json and an .mlmodelc's metadata.json. */
#ifndef AK_FORMATS_BUNDLE_JSON_H
#define AK_FORMATS_BUNDLE_JSON_H

#include "base/arena.h"
#include "base/text.h"

#define AK_MANIFEST_FILE "Manifest.json"
#define AK_METADATA_FILE "metadata.json"
#define AK_TEXT_FILE "model.mil"

/* The path of the protobuf that a package's manifest names as its root. */
anekit_status ak_manifest_root_model(const char *package, ak_arena *arena, const char **out_path);

/* The default function that a metadata.json names; null if it names none, or is not there. */
anekit_status ak_metadata_default_function(const char *path, ak_arena *arena,
                                           const char **out_name);

/* The text of a metadata.json that names this default, and keeps all else that `path` holds. */
anekit_status ak_metadata_with_default(const char *path, const char *function, ak_text *out_text);

#endif
