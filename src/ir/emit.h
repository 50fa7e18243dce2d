/* Shorthands for the ops that passes emit most. Each writes every argument out, takes static
 * shapes, and returns its operand where the op would change nothing. Failures stick in the builder,
 * after which values are null; all of these accept null. */
#ifndef AK_IR_EMIT_H
#define AK_IR_EMIT_H

#include "ir/builder.h"
#include "ir/window.h"

/* For null, fp16 [1, 1, 1, 1], so that a pass needs no test between one op and the next. */
const anekit_type *ak_type_of(const ak_value *value);

/* The op that made a value, if it is `op`; otherwise null. */
const ak_node *ak_made_by(const ak_value *value, ak_op_id op);

/* The arguments of an op that has no variadic parameter. A zeroed ak_args is empty and ready. */
#define AK_MAX_ARGS 24
typedef struct ak_args {
    anekit_arg items[AK_MAX_ARGS];
    size_t count;
} ak_args;

ak_args ak_args_of(const ak_node *node);
ak_value *ak_args_get(const ak_args *args, const char *name);

/* Adds or replaces an argument; a null value removes it. */
void ak_args_set(ak_args *args, const char *name, ak_value *value);

ak_value *ak_emit_args(anekit_builder *builder, ak_op_id op, const ak_args *args);

ak_value *ak_emit_unary(anekit_builder *builder, ak_op_id op, ak_value *x);
ak_value *ak_emit_binary(anekit_builder *builder, ak_op_id op, ak_value *x, ak_value *y);

/* A binary op whose `y` is a number, in the type of `x`. */
ak_value *ak_emit_with_number(anekit_builder *builder, ak_op_id op, ak_value *x, double y);

/* `log`, `rsqrt` or `inverse` with an epsilon of zero. */
ak_value *ak_emit_without_epsilon(anekit_builder *builder, ak_op_id op, ak_value *x);

ak_value *ak_emit_cast(anekit_builder *builder, ak_value *x, anekit_dtype dtype);

/* Reduces the axes whose bits are set in `axes`, and keeps them with size 1. */
ak_value *ak_emit_reduce(anekit_builder *builder, ak_op_id op, ak_value *x, unsigned axes);
ak_value *ak_emit_softmax(anekit_builder *builder, ak_value *x, int axis);

ak_value *ak_emit_matmul(anekit_builder *builder, ak_value *x, bool transpose_x, ak_value *y,
                         bool transpose_y);

/* Reads the window's rank, groups, strides, dilations and padding. `bias` may be null. */
ak_value *ak_emit_conv(anekit_builder *builder, ak_value *x, ak_value *weight, ak_value *bias,
                       const ak_window *window);

/* Sets `pad_type` and `pad` from the window. */
void ak_args_set_padding(anekit_builder *builder, ak_args *args, const ak_window *window);

ak_value *ak_emit_reshape(anekit_builder *builder, ak_value *x, int rank, const int64_t *dims);

/* Expands to the `rank, dims` pair of ak_emit_reshape and ak_tensor_type. */
#define AK_DIMS(...)                                                                               \
    (int)(sizeof((const int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (const int64_t[]) {           \
        __VA_ARGS__                                                                                \
    }

/* Takes the shape of `type`. */
ak_value *ak_emit_reshape_to(anekit_builder *builder, ak_value *x, const anekit_type *type);

/* A gain or an offset that runs along `axes` of `x`, in the rank and the dtype of `x`. */
ak_value *ak_emit_along(anekit_builder *builder, ak_value *term, const ak_value *x, unsigned axes);

ak_value *ak_emit_transpose(anekit_builder *builder, ak_value *x, const int *perm);
ak_value *ak_emit_swap_axes(anekit_builder *builder, ak_value *x, int first, int second);

/* One `begin` and `size` for each axis. */
ak_value *ak_emit_box(anekit_builder *builder, ak_value *x, const int64_t *begin,
                      const int64_t *size);
ak_value *ak_emit_slice(anekit_builder *builder, ak_value *x, int axis, int64_t begin,
                        int64_t size);

/* Takes `count` elements on each axis, `step` apart. Steps are positive. */
ak_value *ak_emit_strided(anekit_builder *builder, ak_value *x, const int64_t *begin,
                          const int64_t *step, const int64_t *count);

ak_value *ak_emit_reverse(anekit_builder *builder, ak_value *x, unsigned axes);
ak_value *ak_emit_concat(anekit_builder *builder, ak_value *const *values, size_t count, int axis);

/* Pads one axis by `concat` with constants. A negative `after` crops. */
ak_value *ak_emit_pad(anekit_builder *builder, ak_value *x, int axis, int64_t before, int64_t after,
                      double fill);

#endif
