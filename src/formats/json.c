#include "formats/json.h"

#include <errno.h>

#include "formats/bundle.h"

anekit_status ak_json_parse(const void *text, size_t size, size_t flags, json_t **out_root,
                            json_error_t *out_error) {
    errno = 0;
    *out_root = json_loadb(text, size, flags, out_error);
    if (*out_root != NULL) {
        return ANEKIT_OK;
    }
    /* Jansson reports most failed allocations as faults of the text. */
    return errno == ENOMEM ? ak_out_of_memory() : ak_fail(ANEKIT_INVALID_DATA, "not valid JSON");
}

anekit_status ak_json_load(const char *path, json_t **out_root) {
    ak_bytes *bytes = NULL;
    AK_TRY(ak_map_real_file(path, &bytes));
    size_t skipped = ak_byte_order_mark_size(bytes->data, bytes->size);
    json_error_t error;
    anekit_status status = ak_json_parse((const char *)bytes->data + skipped, bytes->size - skipped,
                                         JSON_ALLOW_NUL, out_root, &error);
    ak_bytes_release(bytes);
    if (status == ANEKIT_INVALID_DATA) {
        return ak_fail(status, "%s:%d:%d: not valid JSON: %s", path, error.line,
                       error.column, error.text);
    }
    return ak_with_context(status, "%s", path);
}
