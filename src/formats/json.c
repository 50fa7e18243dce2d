#include "formats/json.h"

#include <errno.h>

#include "formats/input_file.h"
#include "formats/json_limits.h"

anekit_status ak_json_parse(const void *text, size_t size, size_t flags, json_t **out_root,
                            json_error_t *out_error) {
    *out_root = NULL;
    AK_TRY(ak_json_check_limits(text, size));
    errno = 0;
    *out_root = json_loadb(text, size, flags, out_error);
    if (*out_root == NULL && errno != ENOMEM &&
        json_error_code(out_error) == json_error_numeric_overflow) {
        *out_root = json_loadb(text, size, flags | JSON_DECODE_INT_AS_REAL, out_error);
    }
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
    json_error_t error = {0};
    anekit_status status = ak_json_parse((const char *)bytes->data + skipped, bytes->size - skipped,
                                         JSON_ALLOW_NUL, out_root, &error);
    ak_bytes_release(bytes);
    if (status == ANEKIT_INVALID_DATA) {
        return ak_fail(status, "%s:%d:%d: not valid JSON: %s", path, error.line, error.column,
                       error.text);
    }
    return ak_with_context(status, "%s", path);
}

bool ak_json_flag_or(const json_t *object, const char *key, bool fallback) {
    const json_t *value = json_object_get(object, key);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

double ak_json_number_or(const json_t *object, const char *key, double fallback) {
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

const char *ak_json_text_or(const json_t *object, const char *key, const char *fallback) {
    const char *text = json_string_value(json_object_get(object, key));
    return text != NULL ? text : fallback;
}

static bool is_of_kind(const json_t *value, ak_json_kind kind) {
    if (kind == AK_JSON_FLAG) {
        return json_is_boolean(value);
    }
    if (kind == AK_JSON_TEXT) {
        return json_is_string(value);
    }
    for (size_t i = 0; i < json_array_size(value); i++) {
        if (!json_is_number(json_array_get(value, i))) {
            return false;
        }
    }
    return json_is_number(value) || (kind == AK_JSON_NUMBERS && json_is_array(value));
}

anekit_status ak_json_check_members(const json_t *object, ak_json_kind kind,
                                    const char *const *keys) {
    static const char *const expected[] = {
        [AK_JSON_FLAG] = "true or false, without quotes",
        [AK_JSON_NUMBER] = "a number, without quotes",
        [AK_JSON_NUMBERS] = "a number or a list of numbers, without quotes",
        [AK_JSON_TEXT] = "a string",
    };
    for (; *keys != NULL; keys++) {
        const json_t *value = json_object_get(object, *keys);
        if (value != NULL && !json_is_null(value) && !is_of_kind(value, kind)) {
            return ak_fail(ANEKIT_INVALID_DATA, "\"%s\" must be %s", *keys, expected[kind]);
        }
    }
    return ANEKIT_OK;
}
