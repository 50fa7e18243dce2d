/* The checks that type rules share. */
#include "ir/rules/rules.h"
#include "ir/shape_values.h"

const anekit_type *ak_operand_type(const ak_call *call, const char *param) {
    const anekit_array *operand = ak_call_operand(call, param);
    return operand == NULL ? NULL : &operand->type;
}

int64_t ak_operand_length(const ak_call *call, const char *param) {
    const anekit_type *type = ak_operand_type(call, param);
    return type == NULL ? 0 : anekit_type_count(type);
}

bool ak_dtypes_agree(const ak_call *call, anekit_dtype a, anekit_dtype b) {
    return a == b || (call->operands != NULL && ak_dtype_is_float(a) && ak_dtype_is_float(b));
}

anekit_dtype ak_named_dtype(const ak_call *call, const char *param) {
    anekit_dtype dtype = ANEKIT_FP32;
    (void)anekit_dtype_from_name(ak_call_string(call, param), &dtype); /* the table vetted it */
    return dtype;
}

anekit_status ak_expect_rank(const ak_call *call, const char *param, int least, int most) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type == NULL || (type->rank >= least && type->rank <= most)) {
        return ANEKIT_OK;
    }
    if (least == most) {
        return ak_invalid("'%s' is %s, but must have rank %d", param, AK_TYPE_TEXT(type), least);
    }
    return ak_invalid("'%s' is %s, but must have rank %d to %d", param, AK_TYPE_TEXT(type), least,
                      most);
}

anekit_status ak_expect_shape(const ak_call *call, const char *param, int rank,
                              const int64_t *dims) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type == NULL) {
        return ANEKIT_OK;
    }
    bool fits = type->rank == rank;
    for (int axis = 0; fits && axis < rank; axis++) {
        fits = ak_dims_agree(type->dims[axis], dims[axis]);
    }
    if (!fits) {
        anekit_type expected = ak_tensor_type(type->dtype, rank, dims);
        return ak_invalid("'%s' is %s, but must be %s", param, AK_TYPE_TEXT(type),
                          AK_TYPE_TEXT(&expected));
    }
    return ANEKIT_OK;
}

anekit_status ak_expect_vector(const ak_call *call, const char *param, int64_t length) {
    return ak_expect_shape(call, param, 1, &length);
}

anekit_status ak_expect_length(const ak_call *call, const char *param, int64_t length) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type != NULL && anekit_type_count(type) != length) {
        return ak_invalid("'%s' is %s, but must have %" PRId64 " element%s", param,
                          AK_TYPE_TEXT(type), length, length == 1 ? "" : "s");
    }
    return ANEKIT_OK;
}

anekit_status ak_expect_dtype_of(const ak_call *call, const char *param, const char *other) {
    const anekit_type *type = ak_operand_type(call, param);
    const anekit_type *other_type = ak_operand_type(call, other);
    if (type == NULL || other_type == NULL ||
        ak_dtypes_agree(call, type->dtype, other_type->dtype)) {
        return ANEKIT_OK;
    }
    return ak_invalid("'%s' is %s, but '%s' is %s; cast one of them", param,
                      anekit_dtype_name(type->dtype), other, anekit_dtype_name(other_type->dtype));
}

anekit_status ak_expect_weight_dtype(const ak_call *call, const char *param, const char *other) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type != NULL && call->node->opset >= AK_IOS17 && ak_dtype_is_float(type->dtype) &&
        ak_dtype_is_float(ak_operand_type(call, other)->dtype)) {
        return ANEKIT_OK;
    }
    return ak_expect_dtype_of(call, param, other);
}

anekit_status ak_expect_filled(const ak_call *call, const char *param, int axis) {
    const anekit_type *type = ak_operand_type(call, param);
    if (type->dims[axis] == 0) {
        return ak_invalid("'%s' is %s, but axis %d must not be empty", param, AK_TYPE_TEXT(type),
                          axis);
    }
    return ANEKIT_OK;
}

anekit_status ak_read_positive(const ak_call *call, const char *param, int64_t *out_value) {
    *out_value = ak_call_int(call, param);
    if (*out_value < 1) {
        return ak_invalid("'%s' is %" PRId64 ", but must be at least 1", param, *out_value);
    }
    return ANEKIT_OK;
}

anekit_status ak_read_sizes(const ak_call *call, const char *param, int count, int64_t least,
                            int64_t *out_sizes) {
    AK_TRY(ak_expect_length(call, param, count));
    bool is_omitted = ak_call_operand(call, param) == NULL;
    for (int i = 0; i < count; i++) {
        if (!ak_call_element(call, param, i, &out_sizes[i])) {
            out_sizes[i] = is_omitted ? least : ANEKIT_UNKNOWN_DIM;
        } else if (out_sizes[i] < least) {
            return ak_invalid("'%s' holds %" PRId64 ", but each element must be at least %" PRId64,
                              param, out_sizes[i], least);
        }
    }
    return ANEKIT_OK;
}

static anekit_status refuse_rank(int64_t rank) {
    return ak_fail(ANEKIT_LIMIT, "the result would have rank %" PRId64 ", and the limit is %d",
                   rank, ANEKIT_MAX_RANK);
}

anekit_status ak_read_shape(const ak_call *call, const char *param, anekit_dtype dtype,
                            anekit_type *out_type) {
    int64_t rank = ak_operand_length(call, param);
    if (rank > ANEKIT_MAX_RANK) {
        return refuse_rank(rank);
    }
    *out_type = (anekit_type){.dtype = dtype, .rank = (int)rank};
    return ak_read_sizes(call, param, out_type->rank, 0, out_type->dims);
}

anekit_status ak_insert_dim(anekit_type *type, int axis, int64_t dim) {
    if (type->rank >= ANEKIT_MAX_RANK) {
        return refuse_rank(type->rank + 1);
    }
    for (int later = type->rank; later > axis; later--) {
        type->dims[later] = type->dims[later - 1];
    }
    type->dims[axis] = dim;
    type->rank++;
    return ANEKIT_OK;
}

anekit_status ak_append_dims(anekit_type *type, const anekit_type *source, int first, int end) {
    if (type->rank + end - first > ANEKIT_MAX_RANK) {
        return refuse_rank(type->rank + end - first);
    }
    for (int axis = first; axis < end; axis++) {
        type->dims[type->rank++] = source->dims[axis];
    }
    return ANEKIT_OK;
}

anekit_status ak_divide_dim(anekit_type *type, int axis, int64_t divisor, const char *what) {
    int64_t dim = type->dims[axis];
    if (!ak_dim_is_known(dim)) {
        return ANEKIT_OK;
    }
    if (dim % divisor != 0) {
        return ak_invalid("axis %d has size %" PRId64 ", but '%s' needs a multiple of %" PRId64,
                          axis, dim, what, divisor);
    }
    type->dims[axis] = dim / divisor;
    return ANEKIT_OK;
}

anekit_status ak_crop_dim(anekit_type *type, int axis, const int64_t amounts[2], const char *what) {
    int64_t dim = type->dims[axis];
    int64_t cut = amounts[0] + amounts[1];
    if (!ak_dim_is_known(dim)) {
        return ANEKIT_OK;
    }
    if (cut > dim) {
        return ak_invalid("'%s' cuts %" PRId64 " from axis %d, which has size %" PRId64, what, cut,
                          axis, dim);
    }
    type->dims[axis] = dim < AK_HUGE_DIM ? dim - cut : dim;
    return ANEKIT_OK;
}
