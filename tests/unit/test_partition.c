/* How graphs are cut into segments. */
#include <stdio.h>
#include <stdlib.h>

#include "ir/emit.h"
#include "support/partitioned.h"
#include "support/testing.h"
#include "support/trial.h"
#include "target/rules.h"

#define ROW "tensor<fp16, [1, 1, 1, 8]>"

static ak_partition_options on_m4(void) {
    return (ak_partition_options){.chip = ak_chip_get(AK_CHIP_M4)};
}

/* `expected` has a letter for each segment: a for the ANE, c for the CPU. */
static void assert_placements(const ak_partition *partition, const char *expected) {
    char actual[32] = {0};
    assert_true(partition->segment_count < sizeof actual);
    for (size_t i = 0; i < partition->segment_count; i++) {
        actual[i] = partition->segments[i].placement == AK_PLACE_ANE ? 'a' : 'c';
    }
    assert_string_equal(actual, expected);
}

static ak_partition *cut_text(const char *function, const char *placements) {
    anekit_model *model = trial_model(function);
    ak_partition_options options = on_m4();
    ak_partition *partition = partition_of(anekit_model_function(model, 0), &options);
    assert_well_formed(partition, options.chip);
    assert_placements(partition, placements);
    assert_true(partition_error(anekit_model_function(model, 0), partition, 1) < 2e-3);
    anekit_model_free(model);
    return partition;
}

static anekit_builder *start(void) {
    anekit_builder *builder = NULL;
    assert_ok(ak_builder_create("main", AK_IOS18, &builder));
    return builder;
}

static ak_value *add_input(anekit_builder *builder, int number, int rank, const int64_t *dims) {
    char name[32];
    (void)snprintf(name, sizeof name, "x%d", number);
    anekit_type type = ak_tensor_type(ANEKIT_FP16, rank, dims);
    return anekit_builder_input(builder, name, &type);
}

static ak_value *pointwise(anekit_builder *builder, ak_value *x, int64_t outputs) {
    anekit_type type = ak_tensor_type(ANEKIT_FP16, AK_DIMS(outputs, x->array.type.dims[1], 1, 1));
    const ak_window window = {.rank = 2, .groups = 1, .stride = {1, 1}, .dilation = {1, 1}};
    return ak_emit_conv(builder, x, ak_builder_shared(builder, &type, NULL, NULL), NULL, &window);
}

static ak_partition *cut_built(anekit_builder *builder, ak_value *output,
                               ak_partition_options options, const char *placements) {
    ak_graph *graph = NULL;
    anekit_builder_output(builder, "y", output);
    assert_ok(ak_builder_finish(builder, &graph));
    anekit_builder_free(builder);
    ak_partition *partition = partition_of(graph, &options);
    ak_graph_release(graph);
    assert_well_formed(partition, options.chip);
    assert_placements(partition, placements);
    return partition;
}

static void test_independent_cpu_work_does_not_cut(void **state) {
    (void)state;
    ak_partition_free(cut_text("func main<ios18>(" ROW " x) {" ROW " a = relu(x = x);" ROW
                               " early = sinh(x = x);" ROW " b = add(x = a, y = early);" ROW
                               " late = sinh(x = a);" ROW " c = tanh(x = b); } -> (c, late);",
                               "cac"));
}

static void test_dependent_cpu_work_cuts(void **state) {
    (void)state;
    ak_partition *partition = cut_text(
        "func main<ios18>(" ROW " x, " ROW " w) {" ROW " prepared = tanh(x = w);" ROW
        " a = relu(x = x);" ROW " b = sinh(x = a);" ROW " c = add(x = b, y = prepared); } -> (c);",
        "aca");
    /* What only the second segment needs waits for it. */
    assert_int_equal(partition->segments[0].op_count, 1);
    assert_float_equal(ak_partition_ane_share(partition), 0.75, 1e-9);
    ak_partition_free(partition);
}

static void test_ports_stand_for_casts_and_rank(void **state) {
    (void)state;
    ak_partition *partition = cut_text("func main<ios18>(tensor<fp32, [2, 8]> x) { tensor<fp32, "
                                       "[2, 8]> y = relu(x = x); } -> (y);",
                                       "a");
    assert_int_equal(partition->segments[0].op_count, 1);
    assert_int_equal(partition->tensor_count, 2);
    assert_string_equal(partition->segments[0].graph->body.params[0]->name, "in_000");
    ak_partition_free(partition);
}

/* 1 + 2^-11 lies halfway between two fp16 numbers. The op after the cast runs on the CPU. */
static void test_boundary_casts_round_ties_away_everywhere(void **state) {
    (void)state;
    trial subject = trial_of_text(
        "func main<ios18>(tensor<fp32, [2]> x) {"
        "  tensor<fp16, [2]> half = cast(x = x, dtype = string(\"fp16\"));"
        "  tensor<fp16, [2]> on_ane = abs(x = half);"
        "  tensor<fp16, [2]> on_cpu = cumsum(x = half, axis = int32(0), exclusive = bool(true));"
        "} -> (half, on_ane, on_cpu);",
        "sim");
    trial_fill(subject.inputs[0], VALUES(1 + 0x1p-11, -1 - 0x1p-11));
    trial_run(&subject);
    trial_expect(subject.outputs[0], VALUES(1 + 0x1p-10, -1 - 0x1p-10));
    trial_expect(subject.outputs[1], VALUES(1 + 0x1p-10, 1 + 0x1p-10));
    trial_expect(subject.outputs[2], VALUES(0, 1 + 0x1p-10));
    trial_close(&subject);
}

static void test_outputs_that_are_not_computed_once(void **state) {
    (void)state;
    ak_partition_free(cut_text("func main<ios18>(" ROW " x) {" ROW " a = relu(x = x);" ROW
                               " again = identity(x = a);"
                               "fp16 k = const()[val = fp16(2)]; } -> (a, again, x, k);",
                               "cac"));
}

static void test_state_keeps_its_order(void **state) {
    (void)state;
    /* The second read depends on no value, only on the write before it. */
    ak_partition_free(cut_text(
        "func main<ios18>(state<" ROW "> s, " ROW " x) {" ROW " before = read_state(input = s);" ROW
        " sum = add(x = before, y = x); write_state(input = s, data = sum);" ROW
        " after = read_state(input = s);" ROW " y = mul(x = after, y = x); } -> (y);",
        "caca"));
}

static void test_unknown_shapes_stay_in_one_segment(void **state) {
    (void)state;
    ak_partition *partition =
        cut_text("func main<ios18>(" ROW " x) {" ROW " a = relu(x = x);"
                 "  tensor<int32, [?, 4]> where = non_zero(x = a);"
                 "  tensor<fp16, [?, 4]> places = cast(x = where, dtype = string(\"fp16\"));"
                 "  fp16 mean = reduce_mean(x = places);"
                 "  fp16 between = tanh(x = mean);"
                 "  tensor<fp16, [?, 4]> shifted = sub(x = places, y = between);"
                 "  fp16 top = reduce_max(x = shifted);" ROW " y = mul(x = x, y = top); } -> (y);",
                 "aca");
    assert_int_equal(count_placed(partition, AK_PLACE_CPU, AK_OP_tanh), 1);
    ak_partition_free(partition);
}

static void test_long_chains_are_cut(void **state) {
    (void)state;
    anekit_builder *builder = start();
    ak_value *x = add_input(builder, 0, AK_DIMS(1, 8, 1, 8));
    for (int i = 0; i < 2500; i++) {
        x = ak_emit_unary(builder, AK_OP_tanh, x);
    }
    ak_partition *partition = cut_built(builder, x, on_m4(), "aaa");
    assert_int_equal(partition->segments[0].op_count, AK_ANE_SAFE_CHAIN_OPS - 1);
    ak_partition_free(partition);

    builder = start();
    x = add_input(builder, 0, AK_DIMS(1, 8, 1, 8));
    for (int i = 0; i < 400; i++) {
        x = pointwise(builder, x, i == 240 ? 2 : 8);
    }
    partition = cut_built(builder, x, on_m4(), "aa");
    /* The cut falls where the least data crosses it. */
    assert_int_equal(partition->segments[0].op_count, 241);
    ak_partition_free(partition);
}

static void test_heavy_weights_are_cut(void **state) {
    (void)state;
    anekit_builder *builder = start();
    ak_value *x = add_input(builder, 0, AK_DIMS(1, 12000, 1, 8));
    for (int i = 0; i < 4; i++) {
        x = pointwise(builder, x, 12000);
    }
    ak_partition_free(cut_built(builder, x, on_m4(), "aa"));

    builder = start();
    x = pointwise(builder, add_input(builder, 0, AK_DIMS(1, 16384, 1, 8)), 40000);
    ak_partition_free(cut_built(builder, x, on_m4(), "aa"));
}

static void test_many_ports_are_cut(void **state) {
    (void)state;
    anekit_builder *builder = start();
    ak_value *sum = add_input(builder, 0, AK_DIMS(4));
    for (int i = 1; i < 300; i++) {
        sum = ak_emit_binary(builder, AK_OP_add, sum, add_input(builder, i, AK_DIMS(4)));
    }
    ak_partition_free(cut_built(builder, sum, on_m4(), "aa"));

    builder = start();
    ak_value *x = add_input(builder, 0, AK_DIMS(4));
    for (int i = 0; i < 300; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "y%d", i);
        anekit_builder_output(builder, name, ak_emit_with_number(builder, AK_OP_add, x, i + 1));
    }
    ak_partition_free(cut_built(builder, ak_emit_unary(builder, AK_OP_exp, x), on_m4(), "aa"));
}

static ak_value *tiny_then_large(anekit_builder *builder) {
    ak_value *gain = ak_emit_unary(builder, AK_OP_tanh, add_input(builder, 0, AK_DIMS(256, 1, 1)));
    gain = ak_emit_unary(builder, AK_OP_sinh, gain);
    ak_value *x = pointwise(builder, add_input(builder, 1, AK_DIMS(1, 256, 32, 32)), 256);
    return ak_emit_binary(builder, AK_OP_mul, x, gain);
}

static void test_tiny_islands_are_skipped_only_when_asked(void **state) {
    (void)state;
    ak_partition_options options = on_m4();
    anekit_builder *builder = start();
    ak_partition_free(cut_built(builder, tiny_then_large(builder), options, "aca"));
    options.skip_tiny = true;
    builder = start();
    ak_partition *partition = cut_built(builder, tiny_then_large(builder), options, "ca");
    assert_int_equal(count_placed(partition, AK_PLACE_ANE, AK_OP_mul), 1);
    ak_partition_free(partition);
}

static void test_an_op_of_a_segment_can_be_forced_off(void **state) {
    (void)state;
    ak_partition *first = cut_text("func main<ios18>(" ROW " x) {\n" ROW " a = relu(x = x);\n" ROW
                                   " b = erf(x = a);\n" ROW " c = exp(x = b); } -> (c);",
                                   "a");
    const ak_node *relu = first->segments[0].graph->body.first;
    const ak_value *origin = first->segments[0].origins[relu->next->results[0]->id];
    assert_string_equal(origin->name, "b");
    assert_int_equal(relu->next->location.line, relu->location.line + 1);

    bool *is_forced = calloc(first->graph->value_count, sizeof(bool));
    assert_non_null(is_forced);
    is_forced[origin->id] = true;
    ak_partition_options options = on_m4();
    options.force_cpu = is_forced;
    ak_partition *second = NULL;
    assert_ok(ak_partition_create(first->graph, &options, &second));
    assert_placements(second, "aca");
    assert_int_equal(count_placed(second, AK_PLACE_CPU, AK_OP_erf), 1);
    free(is_forced);
    ak_partition_free(first);
    ak_partition_free(second);
}

static void test_flops(void **state) {
    (void)state;
    ak_partition_options options = on_m4();
    options.as_written = true;
    ak_partition *partition = partition_of_text(
        "func main<ios18>(tensor<fp16, [2, 5, 3]> a, tensor<fp16, [5, 7]> b,"
        "                 tensor<fp16, [1, 4, 9, 9]> image, tensor<fp16, [6, 4, 3, 2]> w) {"
        "  tensor<fp16, [2, 3, 7]> p = matmul(x = a, y = b, transpose_x = bool(true));"
        "  tensor<fp16, [1, 6, 7, 8]> c = conv(x = image, weight = w);"
        "  tensor<fp16, [2, 3, 7]> s = sinh(x = p); } -> (s, c);",
        &options);
    assert_int_equal(partition->ane_flops, 2 * (2 * 3 * 7 * 5) + 2 * (6 * 7 * 8 * 4 * 3 * 2));
    assert_int_equal(partition->flops - partition->ane_flops, 2 * 3 * 7);
    ak_partition_free(partition);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_independent_cpu_work_does_not_cut),
        cmocka_unit_test(test_dependent_cpu_work_cuts),
        cmocka_unit_test(test_ports_stand_for_casts_and_rank),
        cmocka_unit_test(test_boundary_casts_round_ties_away_everywhere),
        cmocka_unit_test(test_outputs_that_are_not_computed_once),
        cmocka_unit_test(test_state_keeps_its_order),
        cmocka_unit_test(test_unknown_shapes_stay_in_one_segment),
        cmocka_unit_test(test_long_chains_are_cut),
        cmocka_unit_test(test_heavy_weights_are_cut),
        cmocka_unit_test(test_many_ports_are_cut),
        cmocka_unit_test(test_tiny_islands_are_skipped_only_when_asked),
        cmocka_unit_test(test_an_op_of_a_segment_can_be_forced_off),
        cmocka_unit_test(test_flops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
