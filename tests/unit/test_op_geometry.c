/* What the resolvers tell kernels beyond a result's type, and the types that need several ops. */
#include "ir/axes.h"
#include "ir/slice.h"
#include "ir/window.h"
#include "support/op_case.h"
#include "support/testing.h"

#define assert_sizes(actual, ...)                                                                  \
    assert_memory_equal(actual, ((const int64_t[]){__VA_ARGS__}),                                  \
                        sizeof((const int64_t[]){__VA_ARGS__}))

static ak_window window_of(const char *line) {
    anekit_builder *builder = NULL;
    ak_window window;
    assert_ok(ak_window_resolve(&(ak_call){op_case_node(line, &builder)}, &window));
    anekit_builder_free(builder);
    return window;
}

static ak_slice slice_of(const char *line) {
    anekit_builder *builder = NULL;
    ak_slice slice;
    assert_ok(ak_slice_resolve(&(ak_call){op_case_node(line, &builder)}, &slice));
    anekit_builder_free(builder);
    return slice;
}

static void same_padding_puts_the_odd_unit_at_the_named_end(void **state) {
    (void)state;
    ak_window window =
        window_of("ios16 conv x=fp16[1,1,8,7] weight=fp16[1,1,3,4] strides=[2,1] pad_type='same'");
    assert_sizes(window.before, 0, 1);
    assert_sizes(window.after, 1, 2);
    window = window_of("ios16 max_pool x=fp16[1,1,8] kernel_sizes=[4] pad_type='same_lower'");
    window = ak_window_expand(&window, 3);
    assert_sizes(window.before, 0, 0, 2);
    assert_sizes(window.after, 0, 0, 1);
    assert_sizes(window.kernel, 1, 1, 4);
    assert_sizes(window.out, 1, 1, 8);
}

static void transposed_output_may_pass_the_last_tap(void **state) {
    (void)state;
    ak_window window = window_of("ios15 conv_transpose x=fp16[1,2,4] weight=fp16[2,1,3] "
                                 "strides=[2] pad_type='custom' pad=[1,0] output_shape=[1,1,9]");
    assert_sizes(window.before, 1);
    assert_sizes(window.after, -1);
}

static void slices_follow_python(void **state) {
    (void)state;
    /* x[::-2, -99:99:2, -1, 3:1], with wrong numbers under the masks */
    ak_slice slice =
        slice_of("ios15 slice_by_index x=fp16[5,5,5,5] begin=[1,-99,-1,3] end=[1,99,0,1] "
                 "stride=[-2,2,1,1] begin_mask=bool[4]{1} end_mask=bool[4]{1} "
                 "squeeze_mask=bool[4]{0,0,1}");
    assert_true(slice.is_resolved);
    assert_sizes(slice.begin, 4, 0, 4, 0);
    assert_sizes(slice.step, -2, 2, 1, 1);
    assert_sizes(slice.count, 3, 3, 1, 0);
    slice = slice_of("ios15 slice_by_size x=fp16[5] begin=[-2] size=[-1]");
    assert_sizes(slice.begin, 3);
    assert_sizes(slice.count, 2);
    assert_false(slice_of("ios15 slice_by_size x=fp16[5] begin=int32[1] size=[2]").is_resolved);
}

static void repeated_axes_have_no_stride(void **state) {
    (void)state;
    int64_t strides[ANEKIT_MAX_RANK];
    ak_broadcast_strides(&(anekit_type){ANEKIT_FP32, 3, {3, 1, 5}},
                         &(anekit_type){ANEKIT_FP32, 4, {2, 3, 4, 5}}, strides);
    assert_sizes(strides, 0, 5, 0, 1);
}

static ak_value *input(anekit_builder *builder, const char *name, int64_t rows, int64_t columns) {
    return anekit_builder_input(builder, name, &(anekit_type){ANEKIT_FP32, 2, {rows, columns}});
}

/* The shape that `fill` gets from [rows, columns / 2], once the sizes have been through `dtype`. */
static anekit_type follow_sizes(int64_t rows, int64_t columns, const char *dtype) {
    anekit_builder *b = NULL;
    assert_ok(ak_builder_create("main", AK_IOS17, &b));
    ak_value *zero = anekit_builder_int(b, 0);
    ak_value *one = anekit_builder_int(b, 1);
    ak_value *sizes = ak_emit(b, AK_OP_shape, ANEKIT_ARGS({"x", input(b, "x", rows, columns)}));
    sizes = ak_emit(b, AK_OP_cast,
                    ANEKIT_ARGS({"x", sizes}, {"dtype", anekit_builder_string(b, dtype)}));
    sizes = ak_emit(b, AK_OP_cast,
                    ANEKIT_ARGS({"x", sizes}, {"dtype", anekit_builder_string(b, "int32")}));
    ak_value *first = ak_emit(b, AK_OP_gather, ANEKIT_ARGS({"x", sizes}, {"indices", zero}));
    first = ak_emit(b, AK_OP_expand_dims, ANEKIT_ARGS({"x", first}, {"axes", zero}));
    ak_value *last =
        ak_emit(b, AK_OP_slice_by_size, ANEKIT_ARGS({"x", sizes}, {"begin", one}, {"size", one}));
    last = ak_emit(b, AK_OP_floor_div, ANEKIT_ARGS({"x", last}, {"y", anekit_builder_int(b, 2)}));
    sizes =
        ak_emit(b, AK_OP_concat, ANEKIT_ARGS({"values", first}, {"values", last}, {"axis", zero}));
    const ak_value *filled = ak_emit(b, AK_OP_fill, ANEKIT_ARGS({"shape", sizes}));
    assert_ok(anekit_builder_status(b));
    anekit_type type = *anekit_value_type(filled);
    anekit_builder_free(b);
    return type;
}

static void known_sizes_pass_through_shape_arithmetic(void **state) {
    (void)state;
    anekit_type type = follow_sizes(ANEKIT_UNKNOWN_DIM, 9, "int16");
    assert_sizes(type.dims, ANEKIT_UNKNOWN_DIM, 4);
    type = follow_sizes(7, 300, "int8"); /* 300 does not survive the cast */
    assert_sizes(type.dims, 7, ANEKIT_UNKNOWN_DIM);
}

static ak_block *block_giving(anekit_builder *builder, ak_value *output) {
    ak_builder_open_block(builder);
    return ak_builder_close_block(builder, &output, 1);
}

static const ak_node *add_control(anekit_builder *builder, ak_op_id op, ak_value *operand,
                                  ak_block *const blocks[2]) {
    const anekit_arg arg = {ak_op_get(op)->params[0].name, operand};
    return ak_builder_node(
        builder, &(ak_node_spec){ak_op_get(op), &arg, 1, .blocks = blocks, .block_count = 2});
}

static void cond_keeps_what_its_branches_share(void **state) {
    (void)state;
    anekit_builder *b = NULL;
    assert_ok(ak_builder_create("main", AK_IOS17, &b));
    ak_value *narrow = input(b, "narrow", 2, 3);
    ak_value *wide = input(b, "wide", 2, 4);
    ak_value *flag = anekit_builder_bool(b, true);
    const ak_node *node = add_control(
        b, AK_OP_cond, flag, (ak_block *[]){block_giving(b, narrow), block_giving(b, wide)});
    assert_ok(anekit_builder_status(b));
    assert_sizes(node->results[0]->array.type.dims, 2, ANEKIT_UNKNOWN_DIM);
    add_control(b, AK_OP_cond, flag, (ak_block *[]){block_giving(b, wide), block_giving(b, flag)});
    assert_fails(anekit_builder_status(b), ANEKIT_INVALID_DATA, "[]> in the second");
    anekit_builder_free(b);
}

/* A loop that doubles the rows of a [2, 3] tensor, which its blocks take as [rows, 3]. */
static anekit_status build_growing_loop(int64_t rows, anekit_type *out_type) {
    anekit_builder *b = NULL;
    assert_ok(ak_builder_create("main", AK_IOS17, &b));
    ak_value *initial = input(b, "initial", 2, 3);
    ak_value *flag = anekit_builder_bool(b, false);
    ak_block *blocks[2];
    ak_builder_open_block(b);
    input(b, "tested", rows, 3);
    blocks[0] = ak_builder_close_block(b, &flag, 1);
    ak_builder_open_block(b);
    ak_value *x = input(b, "x", rows, 3);
    x = ak_emit(b, AK_OP_concat,
                ANEKIT_ARGS({"values", x}, {"values", x}, {"axis", anekit_builder_int(b, 0)}));
    blocks[1] = ak_builder_close_block(b, &x, 1);
    const ak_node *node = add_control(b, AK_OP_while_loop, initial, blocks);
    if (node != NULL) {
        *out_type = node->results[0]->array.type;
    }
    anekit_status status = anekit_builder_status(b);
    anekit_builder_free(b);
    return status;
}

static void a_loop_variable_grows_only_where_its_type_allows(void **state) {
    (void)state;
    anekit_type type = {0};
    assert_ok(build_growing_loop(ANEKIT_UNKNOWN_DIM, &type));
    assert_sizes(type.dims, ANEKIT_UNKNOWN_DIM, 3);
    assert_fails(build_growing_loop(2, &type), ANEKIT_INVALID_DATA,
                 "loop variable 0 is tensor<fp32, [4, 3]>");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(same_padding_puts_the_odd_unit_at_the_named_end),
        cmocka_unit_test(transposed_output_may_pass_the_last_tap),
        cmocka_unit_test(slices_follow_python),
        cmocka_unit_test(repeated_axes_have_no_stride),
        cmocka_unit_test(known_sizes_pass_through_shape_arithmetic),
        cmocka_unit_test(cond_keeps_what_its_branches_share),
        cmocka_unit_test(a_loop_variable_grows_only_where_its_type_allows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
