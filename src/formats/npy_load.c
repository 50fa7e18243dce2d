/* Reads .npy files: a magic string, a header that is a Python dict, and the elements. */
#include <inttypes.h>
#include <string.h>

#include "anekit/npy.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "formats/input_file.h"
#include "formats/npy_format.h"
#include "formats/number.h"

enum {
    MAX_WORD = 32
};

typedef struct npy_header {
    anekit_type type;
    bool big_endian;
    bool fortran_order;
    size_t data_offset;
} npy_header;

typedef struct header_reader {
    const char *file;
    const char *at;
    const char *end;
} header_reader;

static void skip_space(header_reader *reader) {
    while (reader->at < reader->end &&
           (*reader->at == ' ' || (*reader->at >= '\t' && *reader->at <= '\r'))) {
        reader->at++;
    }
}

static bool accept_text(header_reader *reader, const char *text) {
    skip_space(reader);
    size_t length = strlen(text);
    if ((size_t)(reader->end - reader->at) < length || memcmp(reader->at, text, length) != 0) {
        return false;
    }
    reader->at += length;
    return true;
}

static anekit_status expected(const header_reader *reader, const char *what) {
    return ak_fail(ANEKIT_INVALID_DATA, "at byte %td: the .npy header is corrupt: expected %s",
                   reader->at - reader->file, what);
}

static anekit_status read_quoted(header_reader *reader, char word[MAX_WORD]) {
    if (!accept_text(reader, "'") && !accept_text(reader, "\"")) {
        return expected(reader, "a quoted name");
    }
    size_t room = (size_t)ak_min(reader->end - reader->at, MAX_WORD);
    const char *closing = memchr(reader->at, reader->at[-1], room);
    if (closing == NULL) {
        return expected(reader, "a closing quote");
    }
    memcpy(word, reader->at, (size_t)(closing - reader->at));
    word[closing - reader->at] = '\0';
    reader->at = closing + 1;
    return ANEKIT_OK;
}

static const char *describe_refused(char kind) {
    switch (kind) {
    case 'O':
        return "pickled Python objects";
    case 'U':
    case 'S':
        return "strings";
    case 'c':
        return "complex numbers";
    case 'f':
        return "extended floats, whose layout depends on the machine";
    case 'M':
    case 'm':
        return "dates or durations";
    default:
        return "an unknown type";
    }
}

static anekit_status read_descr(header_reader *reader, npy_header *header) {
    if (accept_text(reader, "[")) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the array holds records; save one field of numbers");
    }
    char descr[MAX_WORD] = {0};
    AK_TRY(read_quoted(reader, descr));
    header->big_endian = descr[0] == '>';
    const char *code = descr + (descr[0] != '\0' && strchr("<>|=", descr[0]) != NULL);
    for (int dtype = 0; dtype < AK_DTYPE_COUNT; dtype++) {
        const char *known = ak_npy_code((anekit_dtype)dtype);
        if (known != NULL && strcmp(known, code) == 0) {
            header->type.dtype = (anekit_dtype)dtype;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "the array holds %s (dtype '%s'); save plain numbers, as with "
                   "numpy.save(path, array.astype(numpy.float32))",
                   describe_refused(code[0]), descr);
}

static anekit_status read_order(header_reader *reader, npy_header *header) {
    header->fortran_order = accept_text(reader, "True");
    if (!header->fortran_order && !accept_text(reader, "False")) {
        return expected(reader, "True or False");
    }
    return ANEKIT_OK;
}

static anekit_status read_shape(header_reader *reader, npy_header *header) {
    anekit_type *type = &header->type;
    type->rank = 0;
    if (!accept_text(reader, "(")) {
        return expected(reader, "a shape");
    }
    while (!accept_text(reader, ")")) {
        const char *start = reader->at;
        while (reader->at < reader->end && *reader->at >= '0' && *reader->at <= '9') {
            reader->at++;
        }
        uint64_t dim = 0;
        if (!ak_parse_digits(start, (size_t)(reader->at - start), &dim) || dim > INT64_MAX) {
            return expected(reader, "a dimension");
        }
        if (type->rank == ANEKIT_MAX_RANK) {
            return ak_fail(ANEKIT_LIMIT, "the rank is above the limit of %d", ANEKIT_MAX_RANK);
        }
        type->dims[type->rank++] = (int64_t)dim;
        accept_text(reader, "L"); /* Python 2 */
        if (!accept_text(reader, ",")) {
            return accept_text(reader, ")") ? ANEKIT_OK : expected(reader, "',' or ')'");
        }
    }
    return ANEKIT_OK;
}

static anekit_status read_dict(header_reader *reader, npy_header *header) {
    static const struct {
        const char *key;
        anekit_status (*read)(header_reader *reader, npy_header *header);
    } fields[] = {{"descr", read_descr}, {"fortran_order", read_order}, {"shape", read_shape}};
    static const char keys[] = "'descr', 'fortran_order' and 'shape'";
    if (!accept_text(reader, "{")) {
        return expected(reader, "'{'");
    }
    unsigned seen = 0;
    while (!accept_text(reader, "}")) {
        char key[MAX_WORD] = {0};
        AK_TRY(read_quoted(reader, key));
        size_t index = 0;
        while (index < AK_COUNT_OF(fields) && strcmp(fields[index].key, key) != 0) {
            index++;
        }
        if (index == AK_COUNT_OF(fields) || !accept_text(reader, ":")) {
            return expected(reader, keys);
        }
        AK_TRY(fields[index].read(reader, header));
        seen |= 1U << index;
        accept_text(reader, ",");
    }
    return seen + 1 == 1U << AK_COUNT_OF(fields) ? ANEKIT_OK : expected(reader, keys);
}

static anekit_status truncated_header(const ak_bytes *file) {
    return ak_fail(ANEKIT_INVALID_DATA, "the file is truncated: it ends at byte %zu, in its header",
                   file->size);
}

static anekit_status read_header(const ak_bytes *file, npy_header *header) {
    const char *bytes = file->data;
    if (file->size >= 2 && memcmp(bytes, "PK", 2) == 0) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "this is an .npz or other zip archive, not an .npy file; "
                       "save each array with numpy.save");
    }
    if (memcmp(bytes, AK_NPY_MAGIC, (size_t)ak_min((int64_t)file->size, AK_NPY_MAGIC_SIZE)) != 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "not an .npy file: it does not start with \\x93NUMPY");
    }
    size_t length_offset = AK_NPY_MAGIC_SIZE + 2;
    if (file->size < length_offset + sizeof(uint32_t)) {
        return truncated_header(file);
    }
    int version = (unsigned char)bytes[AK_NPY_MAGIC_SIZE];
    if (version < 1 || version > 3) {
        return ak_fail(ANEKIT_UNSUPPORTED, ".npy version %d is unknown; 1 to 3 exist", version);
    }
    size_t length_size = version == 1 ? sizeof(uint16_t) : sizeof(uint32_t);
    uint32_t length = 0;
    memcpy(&length, bytes + length_offset, length_size);
    header->data_offset = length_offset + length_size + length;
    if (header->data_offset > file->size) {
        return truncated_header(file);
    }
    header_reader reader = {bytes, bytes + length_offset + length_size,
                            bytes + header->data_offset};
    AK_TRY(read_dict(&reader, header));
    return ak_type_validate(&header->type);
}

/* In Fortran order the first axis varies fastest. */
static void copy_transposed(const char *source, const anekit_array *array) {
    const anekit_type *type = &array->type;
    size_t size = ak_dtype_size(type->dtype);
    int64_t strides[ANEKIT_MAX_RANK];
    int64_t position[ANEKIT_MAX_RANK] = {0};
    ak_dense_strides(type, strides);
    int64_t count = anekit_type_count(type);
    int64_t target = 0;
    for (int64_t i = 0; i < count; i++) {
        memcpy((char *)array->data + (size_t)target * size, source + (size_t)i * size, size);
        for (int axis = 0; axis < type->rank; axis++) {
            target += strides[axis];
            if (++position[axis] < type->dims[axis]) {
                break;
            }
            target -= strides[axis] * type->dims[axis];
            position[axis] = 0;
        }
    }
}

static void swap_bytes(uint8_t *data, size_t total, size_t size) {
    for (uint8_t *element = data; element < data + total; element += size) {
        for (size_t i = 0; i < size / 2; i++) {
            uint8_t first = element[i];
            element[i] = element[size - 1 - i];
            element[size - 1 - i] = first;
        }
    }
}

static anekit_status read_layout(const ak_bytes *file, npy_header *header) {
    AK_TRY(read_header(file, header));
    size_t size = (size_t)ak_type_bytes(&header->type);
    if (size > file->size - header->data_offset) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the file is truncated: a %s needs %zu bytes after byte %zu, but %zu follow",
                       AK_TYPE_TEXT(&header->type), size, header->data_offset,
                       file->size - header->data_offset);
    }
    return ANEKIT_OK;
}

anekit_status ak_npy_view(const ak_bytes *file, anekit_array *out_view) {
    npy_header header = {0};
    AK_TRY(read_layout(file, &header));
    bool is_in_order = !header.big_endian && !header.fortran_order;
    *out_view =
        (anekit_array){header.type, is_in_order ? (char *)file->data + header.data_offset : NULL};
    return ANEKIT_OK;
}

static anekit_status read_array(const ak_bytes *file, anekit_array *array) {
    npy_header header = {0};
    AK_TRY(read_layout(file, &header));
    size_t size = (size_t)ak_type_bytes(&header.type);
    AK_TRY(anekit_array_create(&header.type, array));
    const char *source = (const char *)file->data + header.data_offset;
    uint8_t *data = array->data;
    if (header.fortran_order) {
        copy_transposed(source, array);
    } else {
        memcpy(data, source, size);
    }
    if (header.big_endian) {
        swap_bytes(data, size, ak_dtype_size(header.type.dtype));
    }
    for (size_t i = 0; header.type.dtype == ANEKIT_BOOL && i < size; i++) {
        data[i] = data[i] != 0;
    }
    return ANEKIT_OK;
}

anekit_status anekit_npy_load(const char *path, anekit_array *out_array) {
    AK_REQUIRE(out_array);
    *out_array = (anekit_array){0};
    AK_REQUIRE(path);
    ak_bytes *file = NULL;
    AK_TRY(ak_map_real_file(path, &file));
    anekit_status status = read_array(file, out_array);
    ak_bytes_release(file);
    return ak_with_context(status, "%s", path);
}
