/* Shapes, folding and pruning: each case is a function, and the ops that must be left of it. */
#include "base/text.h"
#include "ir/graph.h"
#include "passes/specialize.h"
#include "support/testing.h"
#include "support/trial.h"

#define ABSENT "BLOBFILE(path = string(\"@model_path/w.bin\"), offset = uint64(64))"

static anekit_status try_specialize(const char *text, const ak_specialize_options *options,
                                    ak_graph **out_graph) {
    anekit_model *model = trial_model(text);
    anekit_status status = ak_specialize(anekit_model_function(model, 0), options, out_graph);
    anekit_model_free(model);
    return status;
}

static void list_ops(ak_text *text, const ak_block *block) {
    AK_EACH_NODE (node, block) {
        ak_text_format(text, "%s ", node->op->name);
        for (size_t i = 0; i < node->block_count; i++) {
            ak_text_format(text, "{ ");
            list_ops(text, node->blocks[i]);
            ak_text_format(text, "} ");
        }
    }
}

/* Returns the graph, whose ops must be `expected`, each followed by a space. */
static ak_graph *specialized(const char *text, const ak_specialize_options *options,
                             const char *expected) {
    ak_graph *graph = NULL;
    assert_ok(try_specialize(text, options, &graph));
    ak_text ops = {0};
    list_ops(&ops, &graph->body);
    assert_string_equal(ops.data == NULL ? "" : ops.data, expected);
    ak_text_free(&ops);
    return graph;
}

static void expect_ops(const char *text, const char *expected) {
    ak_graph_release(specialized(text, NULL, expected));
}

static const anekit_array *last_operand(const ak_graph *graph, const char *param) {
    const ak_value *operand = ak_node_input(graph->body.last, param);
    assert_true(operand->is_constant);
    return &operand->array;
}

static void computes_constants_and_keeps_only_the_last(void **state) {
    (void)state;
    ak_graph *graph =
        specialized("func main<ios18>(tensor<fp32, [2]> x) {"
                    "  tensor<fp32, [2]> a = const()[val = tensor<fp32, [2]>([3, 4])];"
                    "  tensor<fp32, [2]> b = mul(x = a, y = a);"
                    "  tensor<fp32, [2]> c = sub(x = b, y = a);"
                    "  tensor<fp32, [2]> y = add(x = x, y = c);"
                    "} -> (y);",
                    NULL, "add ");
    assert_true(anekit_array_get(last_operand(graph, "y"), 0) == 6);
    assert_true(anekit_array_get(last_operand(graph, "y"), 1) == 12);
    assert_int_equal(graph->value_count, 3);
    ak_graph_release(graph);
}

static void a_reshaped_constant_shares_its_bytes(void **state) {
    (void)state;
    static const float elements[4096];
    anekit_builder *b = NULL;
    assert_ok(anekit_builder_create("main", NULL, &b));
    anekit_value *x = anekit_builder_input(b, "x", &(anekit_type){ANEKIT_FP32, 2, {64, 64}});
    anekit_value *flat =
        anekit_builder_constant(b, &(anekit_type){ANEKIT_FP32, 1, {4096}}, elements);
    anekit_value *shape = anekit_builder_ints(b, (const int64_t[]){64, 64}, 2);
    anekit_value *square =
        anekit_builder_op(b, "reshape", ANEKIT_ARGS({"x", flat}, {"shape", shape}));
    anekit_builder_output(b, "y",
                          anekit_builder_op(b, "add", ANEKIT_ARGS({"x", x}, {"y", square})));
    anekit_model *model = NULL;
    assert_ok(anekit_builder_finish(b, &model));
    ak_graph *graph = NULL;
    assert_ok(ak_specialize(anekit_model_function(model, 0), NULL, &graph));
    assert_ptr_equal(last_operand(graph, "y")->data, flat->array.data);
    assert_int_equal(last_operand(graph, "y")->type.rank, 2);
    ak_graph_release(graph);
    anekit_model_free(model);
    anekit_builder_free(b);
}

static void does_not_blow_up_a_small_constant(void **state) {
    (void)state;
    expect_ops("func main<ios18>(tensor<fp32, [1]> x) {"
               "  tensor<fp32, [8, 8]> small = fill(shape = tensor<int32, [2]>([8, 8]));"
               "  tensor<fp32, [8, 8]> y = add(x = x, y = small);"
               "  tensor<fp32, [9999, 9999]> huge = fill(shape = tensor<int32, [2]>([9999, 9999]));"
               "  tensor<fp32, [9999, 9999]> z = add(x = x, y = huge);"
               "} -> (y, z);",
               "add fill add ");
}

static void expands_compressed_weights_unless_told_not_to(void **state) {
    (void)state;
    const char *text = "func main<ios18>(tensor<fp16, [2]> x) {"
                       "  tensor<fp16, [2]> w = constexpr_blockwise_shift_scale("
                       "      data = tensor<int8, [2]>([3, -4]), scale = tensor<fp16, [1]>([0.5]));"
                       "  tensor<fp16, [2]> y = mul(x = x, y = w);"
                       "} -> (y);";
    ak_graph *graph = specialized(text, NULL, "mul ");
    assert_true(anekit_array_get(last_operand(graph, "y"), 1) == -2);
    ak_graph_release(graph);
    ak_specialize_options keep = {.keep_constexpr = true};
    ak_graph_release(specialized(text, &keep, "constexpr_blockwise_shift_scale mul "));
}

static void folds_absent_weights_into_absent_weights(void **state) {
    (void)state;
    ak_graph *graph =
        specialized("func main<ios18>(tensor<fp16, [16]> x) {"
                    "  tensor<fp16, [16]> w = exp(x = tensor<fp16, [16]>(" ABSENT "));"
                    "  tensor<fp16, [16]> y = mul(x = x, y = w);"
                    "} -> (y);",
                    NULL, "mul ");
    assert_null(last_operand(graph, "y")->data);
    ak_graph_release(graph);
}

static void drops_ops_that_change_nothing_and_no_others(void **state) {
    (void)state;
    expect_ops("func main<ios18>(tensor<fp16, [2, 2]> x) {"
               "  tensor<fp16, [2, 2]> a = identity(x = x);"
               "  tensor<fp16, [2, 2]> b = cast(x = a, dtype = string(\"fp16\"));"
               "  tensor<fp16, [2, 2]> c = reshape(x = b, shape = tensor<int32, [2]>([2, -1]));"
               "  tensor<fp16, [2, 2]> d = transpose(x = c, perm = tensor<int32, [2]>([0, -1]));"
               "  tensor<fp16, [2, 2]> e = concat(values = d, axis = int32(0));"
               "  tensor<fp16, [2, 2]> f = slice_by_size(x = e, begin = tensor<int32, [2]>([0, 0]),"
               "      size = tensor<int32, [2]>([-1, 2]));"
               "  tensor<fp16, [2, 2]> g = transpose(x = f, perm = tensor<int32, [2]>([1, 0]));"
               "  tensor<fp16, [2, 2]> y = slice_by_index(x = g,"
               "      begin = tensor<int32, [2]>([0, 1]), end = tensor<int32, [2]>([2, -3]),"
               "      stride = tensor<int32, [2]>([1, -1]));"
               "} -> (y);",
               "transpose slice_by_index ");
}

static void a_cond_on_a_constant_becomes_its_branch(void **state) {
    (void)state;
    expect_ops("func main<ios18>(tensor<fp16, [2]> x, bool unknown) {"
               "  bool known = less(x = int32(2), y = int32(1));"
               "  tensor<fp16, [2]> a = cond(pred = known)"
               "      () { tensor<fp16, [2]> t = exp(x = x); } -> (t)"
               "      () { tensor<fp16, [2]> f = abs(x = x); } -> (f);"
               "  fp16 outer = add(x = fp16(1), y = fp16(2));"
               "  tensor<fp16, [2]> y = cond(pred = unknown)"
               "      () { tensor<fp16, [2]> u = mul(x = a, y = outer); } -> (u)"
               "      () { tensor<fp16, [2]> dead = sin(x = a);"
               "           tensor<fp16, [2]> v = add(x = a, y = outer); } -> (v);"
               "} -> (y);",
               "abs cond { mul } { add } ");
}

static void a_write_to_a_state_is_never_dead(void **state) {
    (void)state;
    expect_ops("func main<ios18>(state<tensor<fp16, [2]>> s, tensor<fp16, [2]> x, bool flag) {"
               "  tensor<fp16, [2]> dead = sin(x = x);"
               "  tensor<fp16, [2]> unread = read_state(input = s);"
               "  tensor<fp16, [2]> kept = exp(x = x);"
               "  write_state(input = s, data = kept);"
               "  tensor<fp16, [2]> unused = cond(pred = flag)"
               "      () { write_state(input = s, data = x); } -> (x)"
               "      () { } -> (x);"
               "  tensor<fp16, [2]> y = relu(x = x);"
               "} -> (y);",
               "exp write_state cond { write_state } { } relu ");
}

static const char ranged[] =
    "func main<ios18>(tensor<fp32, [2, ?]> x)"
    "[FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>,"
    "    tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>(("
    "    (\"DefaultShapes\", {{\"x\", [2, 4]}}), (\"RangeDims\", {{\"x\", [[2, 2], [3, 9]]}})))] {"
    "  tensor<int32, [2]> size = shape(x = x);"
    "  tensor<fp32, [2, ?]> ones = fill(shape = size, value = fp32(1));"
    "  tensor<fp32, [2, ?]> zeros = fill_like(ref_tensor = x, value = fp32(0));"
    "  tensor<fp32, [2, ?]> both = add(x = ones, y = zeros);"
    "  tensor<fp32, [2, ?]> y = add(x = x, y = both);"
    "} -> (y);";

static const char enumerated[] =
    "func main<ios18>(tensor<fp32, [?]> a, tensor<fp32, [?]> b)"
    "[FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>,"
    "    tuple<string, dict<string, dict<string, tensor<int32, [?]>>>>>(("
    "    (\"DefaultShapes\", {{\"a\", [2]}, {\"b\", [3]}}),"
    "    (\"EnumeratedShapes\", {{\"k\", {{\"a\", [2]}, {\"b\", [3]}}},"
    "                           {\"l\", {{\"a\", [4]}, {\"b\", [6]}}}})))] {"
    "  tensor<fp32, [?]> y = concat(values = (a, b), axis = int32(0));"
    "} -> (y);";

#define SHAPE(name, rank, ...)                                                                     \
    (&(ak_specialize_options){&(anekit_port){name, {ANEKIT_FP32, rank, {__VA_ARGS__}}}, 1})

static void expect_output(ak_graph *graph, const char *type) {
    assert_string_equal(AK_TYPE_TEXT(&graph->body.outputs[0]->array.type), type);
    ak_graph_release(graph);
}

static void static_inputs_make_shapes_constant(void **state) {
    (void)state;
    expect_output(specialized(ranged, NULL, "add "), "tensor<fp32, [2, 4]>");
    expect_output(specialized(ranged, SHAPE("x", 2, 2, 9), "add "), "tensor<fp32, [2, 9]>");
    expect_output(specialized(enumerated, NULL, "concat "), "tensor<fp32, [5]>");
    expect_output(specialized(enumerated, SHAPE("b", 1, 6), "concat "), "tensor<fp32, [10]>");
}

static void expect_refusal(const char *text, const ak_specialize_options *options,
                           const char *message) {
    ak_graph *graph = NULL;
    assert_fails(try_specialize(text, options, &graph), ANEKIT_INVALID_ARGUMENT, message);
    assert_null(graph);
}

static void refuses_shapes_that_the_model_does_not_allow(void **state) {
    (void)state;
    expect_refusal(ranged, SHAPE("x", 2, 2, 10), "input 'x': axis 1 has size 10");
    expect_refusal(ranged, SHAPE("x", 2, 2, 2), "at least 3");
    expect_refusal(ranged, SHAPE("x", 2, 3, 4), "its type is tensor<fp32, [2, ?]>");
    expect_refusal(ranged, SHAPE("x", 1, 2), "its type is");
    expect_refusal(ranged, SHAPE("x", 9, 2), "rank 9");
    expect_refusal(ranged, SHAPE("x", 2, 2, -1), "cannot have size -1");
    expect_refusal(ranged, SHAPE("z", 2, 2, 4), "no input 'z'; its inputs are x");
    expect_refusal(enumerated, SHAPE("a", 1, 3), "not one of the model's enumerated shapes: 2 4");
    expect_refusal("func main<ios18>(tensor<fp32, [?]> x) {} -> (x);", NULL, "no default shape");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(computes_constants_and_keeps_only_the_last),
        cmocka_unit_test(a_reshaped_constant_shares_its_bytes),
        cmocka_unit_test(does_not_blow_up_a_small_constant),
        cmocka_unit_test(expands_compressed_weights_unless_told_not_to),
        cmocka_unit_test(folds_absent_weights_into_absent_weights),
        cmocka_unit_test(drops_ops_that_change_nothing_and_no_others),
        cmocka_unit_test(a_cond_on_a_constant_becomes_its_branch),
        cmocka_unit_test(a_write_to_a_state_is_never_dead),
        cmocka_unit_test(static_inputs_make_shapes_constant),
        cmocka_unit_test(refuses_shapes_that_the_model_does_not_allow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
