#include "ir/type.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/checked.h"

typedef enum dtype_family {
    FLOAT,
    SIGNED,
    UNSIGNED,
    OTHER
} dtype_family;

typedef struct dtype_facts {
    const char *name;
    int bits;
    dtype_family family;
} dtype_facts;

static const dtype_facts dtypes[AK_DTYPE_COUNT + 1] = {
    [ANEKIT_FP32] = {"fp32", 32, FLOAT},
    [ANEKIT_FP16] = {"fp16", 16, FLOAT},
    [ANEKIT_BF16] = {"bf16", 16, FLOAT},
    [ANEKIT_FP64] = {"fp64", 64, FLOAT},
    [ANEKIT_INT4] = {"int4", 4, SIGNED},
    [ANEKIT_INT8] = {"int8", 8, SIGNED},
    [ANEKIT_INT16] = {"int16", 16, SIGNED},
    [ANEKIT_INT32] = {"int32", 32, SIGNED},
    [ANEKIT_INT64] = {"int64", 64, SIGNED},
    [ANEKIT_UINT1] = {"uint1", 1, UNSIGNED},
    [ANEKIT_UINT2] = {"uint2", 2, UNSIGNED},
    [ANEKIT_UINT3] = {"uint3", 3, UNSIGNED},
    [ANEKIT_UINT4] = {"uint4", 4, UNSIGNED},
    [ANEKIT_UINT6] = {"uint6", 6, UNSIGNED},
    [ANEKIT_UINT8] = {"uint8", 8, UNSIGNED},
    [ANEKIT_UINT16] = {"uint16", 16, UNSIGNED},
    [ANEKIT_UINT32] = {"uint32", 32, UNSIGNED},
    [ANEKIT_UINT64] = {"uint64", 64, UNSIGNED},
    [ANEKIT_BOOL] = {"bool", 8, OTHER},
    [ANEKIT_STRING] = {"string", 8 * sizeof(const char *), OTHER},
    [AK_DTYPE_COUNT] = {"invalid", 0, OTHER},
};

static const dtype_facts *facts(anekit_dtype dtype) {
    return &dtypes[(unsigned)dtype < AK_DTYPE_COUNT ? dtype : AK_DTYPE_COUNT];
}

const char *anekit_dtype_name(anekit_dtype dtype) {
    return facts(dtype)->name;
}

bool anekit_dtype_from_name(const char *name, anekit_dtype *out_dtype) {
    for (int i = 0; name != NULL && i < AK_DTYPE_COUNT; i++) {
        if (strcmp(dtypes[i].name, name) == 0) {
            *out_dtype = (anekit_dtype)i;
            return true;
        }
    }
    return false;
}

int anekit_dtype_bits(anekit_dtype dtype) {
    return facts(dtype)->bits;
}

bool ak_dtype_is_float(anekit_dtype dtype) {
    return facts(dtype)->family == FLOAT;
}

bool ak_dtype_is_integer(anekit_dtype dtype) {
    return facts(dtype)->family == SIGNED || facts(dtype)->family == UNSIGNED;
}

bool ak_dtype_is_signed(anekit_dtype dtype) {
    return facts(dtype)->family == FLOAT || facts(dtype)->family == SIGNED;
}

size_t ak_dtype_size(anekit_dtype dtype) {
    return (size_t)facts(dtype)->bits / 8;
}

int64_t ak_dtype_min(anekit_dtype dtype) {
    return facts(dtype)->family == SIGNED ? -ak_dtype_max(dtype) - 1 : 0;
}

int64_t ak_dtype_max(anekit_dtype dtype) {
    if (dtype == ANEKIT_BOOL) {
        return 1;
    }
    int bits = facts(dtype)->bits - (facts(dtype)->family == SIGNED);
    return bits >= 63 ? INT64_MAX : ((int64_t)1 << bits) - 1;
}

anekit_type ak_tensor_type(anekit_dtype dtype, int rank, const int64_t *dims) {
    anekit_type type = {.dtype = dtype, .rank = rank};
    for (int axis = 0; axis < rank && axis < ANEKIT_MAX_RANK; axis++) {
        type.dims[axis] = dims[axis];
    }
    return type;
}

static bool has_valid_rank(const anekit_type *type) {
    return type->rank >= 0 && type->rank <= ANEKIT_MAX_RANK;
}

/* Empty and unknown axes count as 1, so that no product of some of the axes can overflow either. */
static bool is_absurd(const anekit_type *type) {
    int64_t product = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        if (!ak_checked_mul(product, ak_max(type->dims[axis], 1), &product)) {
            return true;
        }
    }
    return product > AK_MAX_ELEMENTS;
}

anekit_status ak_type_validate(const anekit_type *type) {
    if ((unsigned)type->dtype >= AK_DTYPE_COUNT || (unsigned)type->kind > ANEKIT_DICT) {
        return ak_fail(ANEKIT_INVALID_DATA, "the type has an invalid kind or element type");
    }
    if (!has_valid_rank(type)) {
        return ak_fail(ANEKIT_LIMIT, "rank %d is not supported; the limit is %d", type->rank,
                       ANEKIT_MAX_RANK);
    }
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] < ANEKIT_UNKNOWN_DIM) {
            return ak_fail(ANEKIT_INVALID_DATA, "axis %d has the negative size %" PRId64, axis,
                           type->dims[axis]);
        }
    }
    if (is_absurd(type)) {
        return ak_fail(ANEKIT_LIMIT, "%s is too large: the limit is 2^48 elements",
                       AK_TYPE_TEXT(type));
    }
    return ANEKIT_OK;
}

bool ak_type_is_static(const anekit_type *type) {
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] < 0) {
            return false;
        }
    }
    return true;
}

int64_t anekit_type_count(const anekit_type *type) {
    if (!has_valid_rank(type) || !ak_type_is_static(type) || is_absurd(type)) {
        return -1;
    }
    int64_t count = 1;
    for (int axis = 0; axis < type->rank; axis++) {
        count *= type->dims[axis];
    }
    return count;
}

int64_t ak_type_bytes(const anekit_type *type) {
    int64_t count = anekit_type_count(type);
    return count < 0 ? -1 : ak_ceil_div(count * anekit_dtype_bits(type->dtype), 8);
}

bool ak_same_shape(const anekit_type *a, const anekit_type *b) {
    return a->rank == b->rank && memcmp(a->dims, b->dims, (size_t)a->rank * sizeof(int64_t)) == 0;
}

static bool same_elements(const anekit_type *a, const anekit_type *b) {
    return a->kind == b->kind && a->dtype == b->dtype &&
           (a->kind != ANEKIT_DICT || a->key_dtype == b->key_dtype);
}

bool ak_type_equal(const anekit_type *a, const anekit_type *b) {
    return same_elements(a, b) && (a->kind == ANEKIT_DICT || ak_same_shape(a, b)) &&
           (a->kind != ANEKIT_LIST || a->length == b->length);
}

static bool refine_size(int64_t *size, int64_t other) {
    if (*size == ANEKIT_UNKNOWN_DIM) {
        *size = other;
    }
    return other == ANEKIT_UNKNOWN_DIM || *size == other;
}

bool ak_type_refine(anekit_type *type, const anekit_type *other) {
    if (!same_elements(type, other)) {
        return false;
    }
    if (type->kind == ANEKIT_DICT) {
        return true; /* a written dict type does not say how many entries there are */
    }
    anekit_type refined = *type;
    bool agrees = type->rank == other->rank;
    for (int axis = 0; agrees && axis < type->rank; axis++) {
        agrees = refine_size(&refined.dims[axis], other->dims[axis]);
    }
    if (agrees && type->kind == ANEKIT_LIST) {
        agrees = refine_size(&refined.length, other->length);
    }
    if (agrees) {
        *type = refined;
    }
    return agrees;
}

void ak_dense_strides(const anekit_type *type, int64_t *out_strides) {
    int64_t stride = 1;
    for (int axis = type->rank - 1; axis >= 0; axis--) {
        out_strides[axis] = stride;
        stride *= ak_max(type->dims[axis], 1);
    }
}

static void append(anekit_type_text *out, const char *text) {
    size_t used = strlen(out->text);
    (void)snprintf(out->text + used, sizeof out->text - used, "%s", text);
}

static void append_size(anekit_type_text *out, int64_t size) {
    char digits[24];
    (void)snprintf(digits, sizeof digits, "%" PRId64, size);
    append(out, size == ANEKIT_UNKNOWN_DIM ? "?" : digits);
}

static void append_tensor(anekit_type_text *out, const anekit_type *type) {
    append(out, "tensor<");
    append(out, anekit_dtype_name(type->dtype));
    append(out, ", [");
    for (int axis = 0; axis < type->rank && axis < ANEKIT_MAX_RANK; axis++) {
        append(out, axis > 0 ? ", " : "");
        append_size(out, type->dims[axis]);
    }
    append(out, "]>");
}

anekit_type_text anekit_type_format(const anekit_type *type) {
    anekit_type_text out = {""};
    if (type->kind == ANEKIT_DICT) {
        (void)snprintf(out.text, sizeof out.text, "dict<%s, %s>",
                       anekit_dtype_name(type->key_dtype), anekit_dtype_name(type->dtype));
    } else if (type->kind == ANEKIT_STATE) {
        append(&out, "state<");
        append_tensor(&out, type);
        append(&out, ">");
    } else if (type->kind == ANEKIT_LIST) {
        append(&out, "list<");
        append_tensor(&out, type);
        append(&out, ", ");
        append_size(&out, type->length);
        append(&out, ">");
    } else {
        append_tensor(&out, type);
    }
    return out;
}
