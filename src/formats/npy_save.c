/* Writes .npy files: version 1.0, little-endian, in C order. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#include "anekit/npy.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/npy_format.h"

enum {
    PREAMBLE_SIZE = AK_NPY_MAGIC_SIZE + 4,
    DATA_ALIGNMENT = 64,
    LONGEST_CHARACTER = 4,
    REPLACEMENT_CHARACTER = 0xFFFD
};

static anekit_status write_header(ak_file_writer *writer, const char *code,
                                  const anekit_type *type) {
    ak_text header = {0};
    bool has_byte_order = code[0] == 'U' || code[1] != '1';
    ak_text_format(&header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   has_byte_order ? '<' : '|', code);
    for (int axis = 0; axis < type->rank; axis++) {
        ak_text_format(&header, "%s%" PRId64, axis > 0 ? ", " : "", type->dims[axis]);
    }
    ak_text_format(&header, "%s), }", type->rank == 1 ? "," : "");
    int64_t unpadded = PREAMBLE_SIZE + (int64_t)header.size + 1;
    ak_text_format(&header, "%*s\n", (int)(ak_round_up(unpadded, DATA_ALIGNMENT) - unpadded), "");
    uint16_t length = (uint16_t)header.size;
    ak_file_append(writer, AK_NPY_MAGIC "\1\0", AK_NPY_MAGIC_SIZE + 2);
    ak_file_append(writer, &length, sizeof length);
    ak_file_append(writer, header.data, header.size);
    anekit_status status = header.status;
    ak_text_free(&header);
    return status;
}

/* Decodes one UTF-8 character. Each byte that is not UTF-8 becomes the replacement character. */
static uint32_t next_code_point(const char **text) {
    utf8proc_int32_t point = 0;
    utf8proc_ssize_t room = (utf8proc_ssize_t)strnlen(*text, LONGEST_CHARACTER);
    utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)*text, room, &point);
    *text += length > 0 ? length : 1;
    return length > 0 ? (uint32_t)point : REPLACEMENT_CHARACTER;
}

static const char *string_at(const anekit_array *array, int64_t index) {
    const char *text = ((const char *const *)array->data)[index];
    return text == NULL ? "" : text;
}

/* NumPy holds strings as UTF-32, each padded with zeros to the longest. */
static anekit_status write_strings(ak_file_writer *writer, const anekit_array *array) {
    int64_t count = anekit_type_count(&array->type);
    int64_t width = 1;
    for (int64_t i = 0; i < count; i++) {
        int64_t length = 0;
        for (const char *text = string_at(array, i); *text != '\0'; length++) {
            next_code_point(&text);
        }
        width = ak_max(width, length);
    }
    char code[32];
    (void)snprintf(code, sizeof code, "U%" PRId64, width);
    AK_TRY(write_header(writer, code, &array->type));
    for (int64_t i = 0; i < count; i++) {
        const char *text = string_at(array, i);
        for (int64_t column = 0; column < width; column++) {
            uint32_t point = *text == '\0' ? 0 : next_code_point(&text);
            ak_file_append(writer, &point, sizeof point);
        }
    }
    return ANEKIT_OK;
}

/* Widens a type that NumPy lacks to the nearest that holds all its values. */
static anekit_status write_widened(ak_file_writer *writer, const anekit_array *array) {
    anekit_dtype dtype = array->type.dtype;
    anekit_dtype integer = ak_dtype_is_signed(dtype) ? ANEKIT_INT8 : ANEKIT_UINT8;
    anekit_dtype wide = ak_dtype_is_float(dtype) ? ANEKIT_FP32 : integer;
    AK_TRY(write_header(writer, ak_npy_code(wide), &array->type));
    float storage = 0;
    anekit_array element = {{.dtype = wide}, &storage};
    int64_t count = anekit_type_count(&array->type);
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(&element, 0, anekit_array_get(array, i));
        ak_file_append(writer, &storage, ak_dtype_size(wide));
    }
    return ANEKIT_OK;
}

static anekit_status write_array(ak_file_writer *writer, const anekit_array *array) {
    const char *code = ak_npy_code(array->type.dtype);
    if (array->type.dtype == ANEKIT_STRING) {
        return write_strings(writer, array);
    }
    if (code == NULL) {
        return write_widened(writer, array);
    }
    AK_TRY(write_header(writer, code, &array->type));
    ak_file_append(writer, array->data, (size_t)ak_type_bytes(&array->type));
    return ANEKIT_OK;
}

anekit_status anekit_npy_save(const char *path, const anekit_array *array) {
    AK_REQUIRE(path);
    AK_REQUIRE(array);
    AK_TRY(ak_with_context(ak_type_validate(&array->type), "%s", path));
    int64_t count = anekit_type_count(&array->type);
    if (count < 0 || array->type.kind == ANEKIT_LIST || (count > 0 && array->data == NULL)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "%s: only a tensor of known shape, with data, can be saved; this is a %s",
                       path, AK_TYPE_TEXT(&array->type));
    }
    ak_file_writer writer;
    AK_TRY(ak_file_begin_named(path, &writer));
    anekit_status status = write_array(&writer, array);
    if (status != ANEKIT_OK) {
        ak_file_discard(&writer);
        return status;
    }
    return ak_file_commit(&writer);
}
