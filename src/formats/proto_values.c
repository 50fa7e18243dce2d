#include "formats/proto_values.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"

/* Field numbers of Core ML's MIL.proto, as MESSAGE_FIELD. */
enum {
    TYPE_TENSOR = 1,
    TYPE_LIST = 2,
    TYPE_DICTIONARY = 4,
    TYPE_STATE = 5,
    TENSOR_TYPE_DATA_TYPE = 1,
    TENSOR_TYPE_RANK = 2,
    TENSOR_TYPE_DIMENSIONS = 3,
    CONTAINER_FIRST = 1,  /* a state's tensor, a list's element, a dictionary's key */
    CONTAINER_SECOND = 2, /* a list's length, a dictionary's value */
    DIMENSION_CONSTANT = 1,
    CONSTANT_SIZE = 1,
    VALUE_TYPE = 2,
    VALUE_IMMEDIATE = 3,
    VALUE_BLOB = 5,
    IMMEDIATE_TENSOR = 1,
    IMMEDIATE_LIST = 3,
    IMMEDIATE_DICTIONARY = 4,
    BLOB_FILE_NAME = 1,
    BLOB_OFFSET = 2,
    TENSOR_FLOATS = 1,
    TENSOR_INTS = 2,
    TENSOR_BOOLS = 3,
    TENSOR_STRINGS = 4,
    TENSOR_LONG_INTS = 5,
    TENSOR_DOUBLES = 6,
    TENSOR_BYTES = 7,
    REPEATED_VALUES = 1,
};

static const uint64_t data_type_numbers[AK_DTYPE_COUNT] = {
    [ANEKIT_BOOL] = 1,    [ANEKIT_STRING] = 2,  [ANEKIT_FP16] = 10,   [ANEKIT_FP32] = 11,
    [ANEKIT_FP64] = 12,   [ANEKIT_BF16] = 13,   [ANEKIT_INT8] = 21,   [ANEKIT_INT16] = 22,
    [ANEKIT_INT32] = 23,  [ANEKIT_INT64] = 24,  [ANEKIT_INT4] = 25,   [ANEKIT_UINT8] = 31,
    [ANEKIT_UINT16] = 32, [ANEKIT_UINT32] = 33, [ANEKIT_UINT64] = 34, [ANEKIT_UINT4] = 35,
    [ANEKIT_UINT2] = 36,  [ANEKIT_UINT1] = 37,  [ANEKIT_UINT6] = 38,  [ANEKIT_UINT3] = 39,
};

static anekit_status read_dtype(uint64_t number, anekit_dtype *out_dtype) {
    for (int dtype = 0; dtype < AK_DTYPE_COUNT; dtype++) {
        if (data_type_numbers[dtype] == number) {
            *out_dtype = (anekit_dtype)dtype;
            return ANEKIT_OK;
        }
    }
    bool is_fp8 = number == 40 || number == 41;
    return ak_fail(ANEKIT_UNSUPPORTED, "element type %" PRIu64 "%s is not supported", number,
                   is_fp8 ? " (fp8)" : "");
}

static int64_t read_dimension(ak_proto dimension) {
    ak_proto constant = ak_proto_get(dimension, DIMENSION_CONSTANT);
    if (!constant.present) {
        return ANEKIT_UNKNOWN_DIM;
    }
    uint64_t size = ak_proto_integer(constant, CONSTANT_SIZE);
    return size > INT64_MAX ? INT64_MAX : (int64_t)size;
}

static anekit_status read_tensor_type(ak_proto value_type, anekit_type *out_type) {
    ak_proto tensor = ak_proto_get(value_type, TYPE_TENSOR);
    if (!tensor.present) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "a type is missing, or is a tuple or a nested container");
    }
    anekit_dtype dtype = ANEKIT_FP32;
    AK_TRY(read_dtype(ak_proto_integer(tensor, TENSOR_TYPE_DATA_TYPE), &dtype));
    int64_t rank = (int64_t)ak_proto_integer(tensor, TENSOR_TYPE_RANK);
    ak_shape shape = {0};
    ak_proto dimension;
    while (ak_proto_next(&tensor, TENSOR_TYPE_DIMENSIONS, &dimension)) {
        AK_TRY(ak_shape_append(&shape, read_dimension(dimension)));
    }
    if (rank < 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "a tensor of unknown rank is not supported");
    }
    if (rank != shape.rank) {
        return ak_fail(ANEKIT_INVALID_DATA, "a tensor of rank %" PRId64 " has %d dimensions", rank,
                       shape.rank);
    }
    *out_type = ak_tensor_type(dtype, shape.rank, shape.dims);
    return ANEKIT_OK;
}

anekit_status ak_proto_read_type(ak_proto value_type, anekit_type *out_type) {
    ak_proto state = ak_proto_get(value_type, TYPE_STATE);
    ak_proto list = ak_proto_get(value_type, TYPE_LIST);
    ak_proto dictionary = ak_proto_get(value_type, TYPE_DICTIONARY);
    if (state.present) {
        AK_TRY(read_tensor_type(ak_proto_get(state, CONTAINER_FIRST), out_type));
        out_type->kind = ANEKIT_STATE;
    } else if (list.present) {
        AK_TRY(read_tensor_type(ak_proto_get(list, CONTAINER_FIRST), out_type));
        out_type->kind = ANEKIT_LIST;
        out_type->length = read_dimension(ak_proto_get(list, CONTAINER_SECOND));
    } else if (dictionary.present) {
        anekit_type key = {0};
        AK_TRY(read_tensor_type(ak_proto_get(dictionary, CONTAINER_FIRST), &key));
        AK_TRY(read_tensor_type(ak_proto_get(dictionary, CONTAINER_SECOND), out_type));
        *out_type = ak_declared_dict(key.dtype, out_type->dtype);
    } else {
        AK_TRY(read_tensor_type(value_type, out_type));
    }
    return ak_type_validate(out_type);
}

/* A constant being filled, from one TensorValue or from one for each item of a list. */
typedef struct filler {
    const anekit_array *array;
    ak_arena *strings;
    int64_t count;
    int64_t filled;
} filler;

static anekit_status wrong_elements(const filler *target) {
    return ak_fail(ANEKIT_INVALID_DATA, "the data of a constant does not fit its type, %s",
                   AK_TYPE_TEXT(&target->array->type));
}

static anekit_status fill_from_bytes(filler *target, ak_proto bytes) {
    const anekit_array *array = target->array;
    size_t element_size = ak_dtype_size(array->type.dtype);
    size_t offset = (size_t)target->filled * element_size;
    size_t room = (size_t)ak_type_bytes(&array->type) - offset;
    bool fits = element_size == 0 ? bytes.size == room
                                  : bytes.size <= room && bytes.size % element_size == 0;
    if (!fits || array->type.dtype == ANEKIT_BOOL) {
        return wrong_elements(target);
    }
    memcpy((char *)array->data + offset, bytes.data, bytes.size);
    target->filled += element_size == 0 ? target->count : (int64_t)(bytes.size / element_size);
    return ANEKIT_OK;
}

static anekit_status fill_from_strings(filler *target, ak_proto strings) {
    ak_proto string;
    while (ak_proto_next(&strings, REPEATED_VALUES, &string)) {
        if (target->filled == target->count) {
            return wrong_elements(target);
        }
        const char **slot = (const char **)target->array->data + target->filled++;
        AK_TRY(ak_proto_string(string, target->strings, slot));
    }
    return ANEKIT_OK;
}

/* False if an integer does not fit. */
static bool store_number(const anekit_array *array, int64_t index, ak_wire_type wire_type,
                         uint64_t bits) {
    if (wire_type == AK_WIRE_VARINT) {
        anekit_dtype dtype = array->type.dtype;
        int64_t value = (int64_t)bits;
        ak_array_set_int(array, index, value);
        /* The format has only signed fields, so the widest unsigned types arrive wrapped. */
        return dtype == ANEKIT_UINT32 || dtype == ANEKIT_UINT64 ||
               (value >= ak_dtype_min(dtype) && value <= ak_dtype_max(dtype));
    }
    union {
        uint64_t bits;
        float single;
        double wide;
    } number = {bits};
    anekit_array_set(array, index, wire_type == AK_WIRE_FIXED32 ? number.single : number.wide);
    return true;
}

static anekit_status fill_from_numbers(filler *target, ak_proto tensor) {
    static const struct {
        int field;
        ak_wire_type wire_type;
    } encodings[] = {
        {TENSOR_FLOATS, AK_WIRE_FIXED32}, {TENSOR_DOUBLES, AK_WIRE_FIXED64},
        {TENSOR_INTS, AK_WIRE_VARINT},    {TENSOR_LONG_INTS, AK_WIRE_VARINT},
        {TENSOR_BOOLS, AK_WIRE_VARINT},
    };
    bool is_float = ak_dtype_is_float(target->array->type.dtype);
    for (size_t i = 0; i < AK_COUNT_OF(encodings); i++) {
        ak_wire_type wire_type = encodings[i].wire_type;
        ak_proto_numbers numbers = {ak_proto_get(tensor, encodings[i].field), REPEATED_VALUES,
                                    wire_type};
        uint64_t bits = 0;
        while (ak_proto_next_number(&numbers, &bits)) {
            if (target->filled >= target->count || is_float == (wire_type == AK_WIRE_VARINT) ||
                !store_number(target->array, target->filled++, wire_type, bits)) {
                return wrong_elements(target);
            }
        }
    }
    return ANEKIT_OK;
}

static ak_proto tensor_of(ak_proto value) {
    return ak_proto_get(ak_proto_get(value, VALUE_IMMEDIATE), IMMEDIATE_TENSOR);
}

static anekit_status fill_from_tensor(filler *target, ak_proto tensor) {
    if (target->array->type.dtype == ANEKIT_STRING) {
        return fill_from_strings(target, ak_proto_get(tensor, TENSOR_STRINGS));
    }
    ak_proto bytes = ak_proto_get(tensor, TENSOR_BYTES);
    if (bytes.present) {
        return fill_from_bytes(target, ak_proto_get(bytes, REPEATED_VALUES));
    }
    return fill_from_numbers(target, tensor);
}

static anekit_status read_immediate(ak_proto value, const anekit_type *type,
                                    ak_assembler *assembler, ak_value **out_constant) {
    AK_TRY(ak_assembler_literal(assembler, type, value.size * 8, out_constant));
    const anekit_array *array = &(*out_constant)->array;
    filler target = {array, &ak_builder_graph(assembler->builder)->arena,
                     anekit_type_count(&array->type), 0};
    if (type->kind == ANEKIT_LIST) {
        ak_proto items = ak_proto_get(ak_proto_get(value, VALUE_IMMEDIATE), IMMEDIATE_LIST);
        ak_proto item;
        while (ak_proto_next(&items, REPEATED_VALUES, &item)) {
            AK_TRY(fill_from_tensor(&target, tensor_of(item)));
        }
    } else {
        AK_TRY(fill_from_tensor(&target, tensor_of(value)));
    }
    return target.filled == target.count ? ANEKIT_OK : wrong_elements(&target);
}

anekit_status ak_proto_read_value(ak_proto value, ak_assembler *assembler,
                                  ak_value **out_constant) {
    anekit_type type = {0};
    AK_TRY(ak_proto_read_type(ak_proto_get(value, VALUE_TYPE), &type));
    ak_proto blob = ak_proto_get(value, VALUE_BLOB);
    if (!blob.present) {
        return read_immediate(value, &type, assembler, out_constant);
    }
    ak_blob_ref where = {.offset = ak_proto_integer(blob, BLOB_OFFSET)};
    AK_TRY(ak_proto_string(ak_proto_get(blob, BLOB_FILE_NAME), &assembler->arena, &where.path));
    return ak_weight_store_constant(assembler->weights, assembler->builder, &type, where,
                                    out_constant);
}

ak_proto ak_proto_string_value(ak_proto value) {
    return ak_proto_get(ak_proto_get(tensor_of(value), TENSOR_STRINGS), REPEATED_VALUES);
}

anekit_status ak_proto_read_build_info(ak_proto value, anekit_model *model) {
    ak_proto pairs = ak_proto_get(ak_proto_get(value, VALUE_IMMEDIATE), IMMEDIATE_DICTIONARY);
    ak_proto pair;
    size_t capacity = 0;
    while (ak_proto_next(&pairs, REPEATED_VALUES, &pair)) {
        ak_build_entry entry = {0};
        AK_TRY(ak_proto_string(ak_proto_string_value(ak_proto_get(pair, AK_PROTO_KEY)),
                               &model->arena, &entry.key));
        AK_TRY(ak_proto_string(ak_proto_string_value(ak_proto_get(pair, AK_PROTO_VALUE)),
                               &model->arena, &entry.value));
        AK_TRY(ak_add_build_entry(model, &capacity, entry.key, entry.value));
    }
    return ANEKIT_OK;
}
