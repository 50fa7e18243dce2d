/* Builds a model from C, with no MIL text.
 *
 * Each op is checked as it is added. The first failure sticks: later calls do nothing and return
 * null, and anekit_builder_finish reports it, so one check at the end is enough. */
#ifndef ANEKIT_BUILDER_H
#define ANEKIT_BUILDER_H

#include "anekit/model.h"

typedef struct anekit_builder anekit_builder;
typedef struct anekit_value anekit_value; /* belongs to its builder */

/* One argument, by its MIL name. Repeat the name to give a variadic parameter several values. */
typedef struct anekit_arg {
    const char *name;
    anekit_value *value;
} anekit_arg;

/* Expands {"x", a}, {"y", b} to the `args, arg_count` pair of the calls below (C only). */
#define ANEKIT_ARGS(...)                                                                           \
    (const anekit_arg[]){__VA_ARGS__},                                                             \
        sizeof((const anekit_arg[]){__VA_ARGS__}) / sizeof(anekit_arg)

/* `opset` is "ios15" to "ios18"; null means the newest. */
ANEKIT_API anekit_status anekit_builder_create(const char *function_name, const char *opset,
                                               anekit_builder **out_builder);
ANEKIT_API void anekit_builder_free(anekit_builder *builder);

/* The first failure so far, whose message becomes anekit_error_message() again. */
ANEKIT_API anekit_status anekit_builder_status(const anekit_builder *builder);

ANEKIT_API anekit_value *anekit_builder_input(anekit_builder *builder, const char *name,
                                              const anekit_type *type);

/* Constants. The data is copied. */
ANEKIT_API anekit_value *anekit_builder_constant(anekit_builder *builder, const anekit_type *type,
                                                 const void *data);
ANEKIT_API anekit_value *anekit_builder_scalar(anekit_builder *builder, anekit_dtype dtype,
                                               double value);
ANEKIT_API anekit_value *anekit_builder_int(anekit_builder *builder, int64_t value);
ANEKIT_API anekit_value *anekit_builder_ints(anekit_builder *builder, const int64_t *values,
                                             int count);
ANEKIT_API anekit_value *anekit_builder_bool(anekit_builder *builder, bool value);
ANEKIT_API anekit_value *anekit_builder_string(anekit_builder *builder, const char *value);

/* Adds the MIL op of that name and returns its first result (null if it has none). */
ANEKIT_API anekit_value *anekit_builder_op(anekit_builder *builder, const char *op,
                                           const anekit_arg *args, size_t arg_count);

/* Another result of the op that made `value`, or null if there is no such result. */
ANEKIT_API anekit_value *anekit_value_sibling(const anekit_value *value, size_t index);
ANEKIT_API const anekit_type *anekit_value_type(const anekit_value *value);

ANEKIT_API void anekit_builder_output(anekit_builder *builder, const char *name,
                                      anekit_value *value);

/* Makes a model of one function. The builder is spent, and must still be freed. */
ANEKIT_API anekit_status anekit_builder_finish(anekit_builder *builder, anekit_model **out_model);

#endif
