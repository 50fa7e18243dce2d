#include "formats/json.h"

#include "formats/bundle.h"

anekit_status ak_json_load(const char *path, json_t **out_root) {
    ak_bytes *bytes = NULL;
    AK_TRY(ak_map_real_file(path, &bytes));
    size_t skipped = ak_byte_order_mark_size(bytes->data, bytes->size);
    json_error_t error;
    *out_root = json_loadb((const char *)bytes->data + skipped, bytes->size - skipped,
                           JSON_ALLOW_NUL, &error);
    ak_bytes_release(bytes);
    if (*out_root == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s:%d:%d: not valid JSON: %s", path, error.line,
                       error.column, error.text);
    }
    return ANEKIT_OK;
}
