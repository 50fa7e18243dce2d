/* The type rules that ops.def names, and the checks that they share.
 *
 * A rule runs once the operands have passed the parameter table, so it may rely on their presence,
 * kind, class of dtype and flags. What it accepts, a kernel may index without further checks; only
 * the contents of index tensors and masks are left to the kernel. */
#ifndef AK_IR_RULES_RULES_H
#define AK_IR_RULES_RULES_H

#include <inttypes.h>

#include "ir/call.h"
#include "ir/dims.h"

#define AK_OP(name, since, category, rule, ...) ak_type_rule ak_infer_##rule;
#include "ir/ops.def"
#undef AK_OP

#define ak_invalid(...) ak_fail(ANEKIT_INVALID_DATA, __VA_ARGS__)

/* Null if the parameter was omitted. */
const anekit_type *ak_operand_type(const ak_call *call, const char *param);

/* The number of elements of a scalar or vector parameter; 0 if it was omitted. */
int64_t ak_operand_length(const ak_call *call, const char *param);

/* Whether two operands have one dtype. At run time any float may stand for any other. */
bool ak_dtypes_agree(const ak_call *call, anekit_dtype a, anekit_dtype b);

/* The dtype that a string parameter names. */
anekit_dtype ak_named_dtype(const ak_call *call, const char *param);

/* These pass an omitted parameter, and take an unknown dimension to fit. */
anekit_status ak_expect_rank(const ak_call *call, const char *param, int least, int most);
anekit_status ak_expect_shape(const ak_call *call, const char *param, int rank,
                              const int64_t *dims);
anekit_status ak_expect_vector(const ak_call *call, const char *param, int64_t length);
anekit_status ak_expect_length(const ak_call *call, const char *param, int64_t length);
anekit_status ak_expect_dtype_of(const ak_call *call, const char *param, const char *other);

/* As ak_expect_dtype_of, but from ios17 a weight may be a float of another width. */
anekit_status ak_expect_weight_dtype(const ak_call *call, const char *param, const char *other);

/* Refuses an axis of length 0, for an op that must pick an element from it. */
anekit_status ak_expect_filled(const ak_call *call, const char *param, int axis);

/* A scalar setting that must be at least 1. */
anekit_status ak_read_positive(const ak_call *call, const char *param, int64_t *out_value);

/* `count` integers, each at least `least`, or ANEKIT_UNKNOWN_DIM where not known yet. An omitted
 * parameter reads as `least` throughout. */
anekit_status ak_read_sizes(const ak_call *call, const char *param, int count, int64_t least,
                            int64_t *out_sizes);

/* A tensor type whose dimensions are the elements of a vector parameter. */
anekit_status ak_read_shape(const ak_call *call, const char *param, anekit_dtype dtype,
                            anekit_type *out_type);

/* These refuse a rank above the limit. The range of axes stops before `end`. */
anekit_status ak_insert_dim(anekit_type *type, int axis, int64_t dim);
anekit_status ak_append_dims(anekit_type *type, const anekit_type *source, int first, int end);

/* Refuses a remainder. `what` names the divisor. */
anekit_status ak_divide_dim(anekit_type *type, int axis, int64_t divisor, const char *what);

/* Cuts amounts[0] from the start of an axis and amounts[1] from its end. */
anekit_status ak_crop_dim(anekit_type *type, int axis, const int64_t amounts[2], const char *what);

#endif
