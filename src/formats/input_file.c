#include "formats/input_file.h"

#include <string.h>

#define MAX_TEXT_SIZE ((size_t)1 << 30)

size_t ak_byte_order_mark_size(const char *text, size_t size) {
    return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

bool ak_is_utf16(const char *text, size_t size) {
    return size >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0);
}

anekit_status ak_check_text_size(size_t size) {
    if (size > MAX_TEXT_SIZE) {
        return ak_fail(ANEKIT_LIMIT, "the text has %zu bytes, above the limit of 1 GiB", size);
    }
    return ANEKIT_OK;
}

anekit_status ak_refuse_lfs_pointer(const ak_bytes *bytes, const char *path) {
    static const char opening[] = "version https://git-lfs";
    size_t length = sizeof opening - 1;
    if (bytes->size >= length && memcmp(bytes->data, opening, length) == 0) {
        return ak_fail(ANEKIT_NOT_FOUND,
                       "%s is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`",
                       path);
    }
    return ANEKIT_OK;
}

anekit_status ak_map_real_file(const char *path, ak_bytes **out_bytes) {
    AK_TRY(ak_bytes_map(path, out_bytes));
    anekit_status status = ak_refuse_lfs_pointer(*out_bytes, path);
    if (status != ANEKIT_OK) {
        ak_bytes_release(*out_bytes);
        *out_bytes = NULL;
    }
    return status;
}
