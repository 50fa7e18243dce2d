#include "train/run/snapshot.h"

#include <inttypes.h>

#include "base/digest.h"
#include "formats/safetensors_write.h"

#define VERSION "1"
#define VERSION_KEY "anekit_checkpoint"
#define RECORD_KEY "anekit_record"
#define DIGEST_KEY "anekit_digest"
#define KINDS 3
#define LONGEST_NAME 256

static const char *const PREFIXES[KINDS] = {"", "first_moment.", "second_moment."};

/* Null for a parameter that is frozen. */
static float *elements_of(const ak_parameter *item, int kind) {
    return (float *[KINDS]){item->values, item->first_moment, item->second_moment}[kind];
}

static size_t size_of(const ak_parameter *item) {
    return item->values != NULL ? (size_t)item->count * sizeof(float) : 0;
}

static json_t *digest_json(const ak_parameters *parameters, const char *record) {
    uint64_t digest = ak_digest_text(AK_DIGEST_START, record);
    for (size_t i = 0; i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        for (int kind = 0; item->values != NULL && kind < KINDS; kind++) {
            digest = ak_digest_bulk(digest, elements_of(item, kind), size_of(item));
        }
    }
    return json_sprintf("%016" PRIx64, digest);
}

anekit_status ak_snapshot_save(const char *path, const ak_parameters *parameters,
                               const ak_text *record) {
    ak_safetensors_header header = ak_safetensors_header_start(
        json_pack("{ss ss so}", VERSION_KEY, VERSION, RECORD_KEY, record->data, DIGEST_KEY,
                  digest_json(parameters, record->data)));
    for (size_t i = 0; i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        for (int kind = 0; item->values != NULL && kind < KINDS; kind++) {
            ak_safetensors_header_add(&header, PREFIXES[kind], item->name, &item->type);
        }
    }
    ak_file_writer writer;
    AK_TRY(ak_safetensors_begin(path, &header, &writer));
    for (size_t i = 0; i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        for (int kind = 0; kind < KINDS; kind++) {
            ak_file_append(&writer, elements_of(item, kind), size_of(item));
        }
    }
    return ak_file_commit(&writer);
}

static const char *text_of(const ak_snapshot *snapshot, const char *key) {
    return json_string_value(json_object_get(snapshot->metadata, key));
}

anekit_status ak_snapshot_open(const char *path, ak_snapshot *snapshot, ak_text *record) {
    AK_TRY(ak_safetensors_open_with_metadata(&snapshot->tensors, path, &snapshot->metadata));
    const char *version = text_of(snapshot, VERSION_KEY);
    if (version != NULL && strcmp(version, VERSION) != 0) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "%s: the checkpoint is of version %.20s, and this anekit reads " VERSION
                       "; use the anekit that wrote it",
                       path, version);
    }
    const char *text = text_of(snapshot, RECORD_KEY);
    if (version == NULL || text == NULL || text[0] == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: this is not a checkpoint of anekit's", path);
    }
    ak_text_append(record, text, strlen(text));
    return record->status;
}

void ak_snapshot_close(ak_snapshot *snapshot) {
    ak_tensor_set_free(&snapshot->tensors);
    json_decref(snapshot->metadata);
    snapshot->metadata = NULL;
}

static anekit_status restore_tensor(const ak_snapshot *snapshot, const ak_parameter *item,
                                    int kind) {
    char name[LONGEST_NAME];
    (void)snprintf(name, sizeof name, "%s%s", PREFIXES[kind], item->name);
    const ak_stored_tensor *stored = ak_tensor_set_find(&snapshot->tensors, name);
    if (stored == NULL || stored->data == NULL || !ak_type_equal(&stored->type, &item->type)) {
        return ak_fail(ANEKIT_INVALID_DATA, "the tensor '%s' is missing, or is not %s", name,
                       AK_TYPE_TEXT(&item->type));
    }
    memcpy(elements_of(item, kind), stored->data, size_of(item));
    ak_bytes_evict(stored->owner, stored->data, size_of(item));
    return ANEKIT_OK;
}

anekit_status ak_snapshot_restore(const ak_snapshot *snapshot, const ak_parameters *parameters) {
    for (size_t i = 0; i < parameters->count; i++) {
        for (int kind = 0; parameters->items[i].values != NULL && kind < KINDS; kind++) {
            AK_TRY(restore_tensor(snapshot, &parameters->items[i], kind));
        }
    }
    json_t *digest = digest_json(parameters, text_of(snapshot, RECORD_KEY));
    if (digest == NULL) {
        return ak_out_of_memory();
    }
    bool is_intact = json_equal(digest, json_object_get(snapshot->metadata, DIGEST_KEY));
    json_decref(digest);
    return is_intact ? ANEKIT_OK
                     : ak_fail(ANEKIT_INVALID_DATA,
                               "the checkpoint is damaged: it does not match its own checksum");
}
