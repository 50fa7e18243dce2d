/* Every variant of every edit keeps the results of seeded networks, whether it would pay or not. */
#include <math.h>
#include <stdlib.h>

#include "anekit/advice.h"
#include "base/random.h"
#include "support/partitioned.h"
#include "support/testing.h"
#include "target/advice/edit.h"

#define SEEDS 40
#define STEPS 7

/* The networks are fp32, and only the order of their sums changes. */
#define TOLERANCE 1e-5

static ak_value *draw(anekit_builder *builder, ak_random *random, int rank, const int64_t *dims) {
    anekit_type type = ak_tensor_type(ANEKIT_FP32, rank, dims);
    ak_value *constant = ak_builder_blank(builder, &type);
    assert_non_null(constant);
    int64_t count = anekit_type_count(&type);
    double size = sqrt((double)dims[0] / (double)count);
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(&constant->array, i, ak_random_uniform(random, -size, size));
    }
    return constant;
}

/* Half are 1x1; the others have any small kernel, dilation and split of the padding. */
static ak_value *add_layer(anekit_builder *builder, ak_random *random, ak_value *x,
                           int64_t filters) {
    ak_window window = {.rank = 2, .groups = 1, .stride = {1, 1}};
    int64_t widest = ak_random_below(random, 2) == 0 ? 1 : 3;
    for (int axis = 0; axis < 2; axis++) {
        window.kernel[axis] = 1 + ak_random_below(random, widest);
        window.dilation[axis] = 1 + ak_random_below(random, 3);
        int64_t padding = (window.kernel[axis] - 1) * window.dilation[axis];
        window.before[axis] = ak_random_below(random, padding + 1);
        window.after[axis] = padding - window.before[axis];
    }
    int64_t channels = ak_type_of(x)->dims[1];
    ak_value *weight =
        draw(builder, random, AK_DIMS(filters, channels, window.kernel[0], window.kernel[1]));
    ak_value *bias = ak_random_below(random, 2) ? draw(builder, random, AK_DIMS(filters)) : NULL;
    return ak_emit_conv(builder, x, weight, bias, &window);
}

static ak_value *add_step(anekit_builder *builder, ak_random *random, ak_value *x, ak_value *older,
                          int64_t most_channels) {
    switch (ak_random_below(random, 8)) {
    case 0:
        return ak_emit_unary(builder, AK_OP_sigmoid, x);
    case 1:
        return ak_emit_with_number(builder, AK_OP_add, x, 0.25);
    case 2:
        return ak_emit_softmax(builder, x, 1);
    case 3:
        x = add_layer(builder, random, x, ak_type_of(older)->dims[1]);
        return ak_emit_binary(builder, AK_OP_sub, older, x);
    default:
        return add_layer(builder, random, x, 1 + ak_random_below(random, most_channels));
    }
}

static ak_graph *random_network(uint64_t seed, int64_t most_channels) {
    ak_random random = ak_random_for_name(seed, "network");
    anekit_builder *builder = NULL;
    assert_ok(ak_builder_create("main", AK_IOS18, &builder));
    /* Blocks of 8 do not divide every height. */
    anekit_type image = ak_tensor_type(ANEKIT_FP32, AK_DIMS(1 + seed % 2, 3, seed % 5 ? 16 : 4, 8));
    ak_value *values[STEPS + 1] = {anekit_builder_input(builder, "x", &image)};
    for (int step = 0; step < STEPS; step++) {
        ak_value *older = values[ak_random_below(&random, step + 1)];
        values[step + 1] = add_step(builder, &random, values[step], older, most_channels);
    }
    anekit_builder_output(builder, "last", values[STEPS]);
    anekit_builder_output(builder, "inner", values[1 + ak_random_below(&random, STEPS - 1)]);
    ak_graph *graph = NULL;
    assert_ok(ak_builder_finish(builder, &graph));
    anekit_builder_free(builder);
    return graph;
}

/* Neighbouring sites get different variants, and some none. Returns the number of sites. */
static size_t check_seed(const ak_edit *edit, uint64_t seed, int64_t most_channels) {
    ak_graph *graph = random_network(seed, most_channels);
    ak_numbered numbered;
    assert_ok(ak_number_ops(graph, &numbered));
    ak_sites sites = {calloc(numbered.end, sizeof(ak_op_facts))};
    assert_non_null(sites.ops);
    AK_EACH_NODE (node, &numbered.graph->body) {
        ak_facts_of(&sites, node)->is_in_notch = true;
        edit->visit(&sites, node);
    }
    int variants[2 * STEPS + 1];
    for (size_t site = 0; site <= sites.count; site++) {
        variants[site] = (int)((seed / 2 + site) % (size_t)(edit->variant_count + 1)) - 1;
    }
    ak_graph *edited = NULL;
    assert_ok(ak_edit_apply(edit, numbered.graph, &sites, variants, &edited));
    ak_partition *partition =
        partition_of(edited, &(ak_partition_options){ak_chip_get(AK_CHIP_M4), .as_written = true});
    double error = partition_error(graph, partition, seed);
    if (!(error <= TOLERANCE)) {
        fail_msg("seed %llu is off by %g", (unsigned long long)seed, error);
    }
    ak_partition_free(partition);
    ak_graph_release(edited);
    free(sites.ops);
    ak_numbered_free(&numbered);
    ak_graph_release(graph);
    return sites.count;
}

static void check_edit(const ak_edit *edit, int64_t most_channels) {
    size_t sites = 0;
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        sites += check_seed(edit, seed, most_channels);
    }
    /* The results would also be kept by finding nothing. */
    assert_true(sites >= SEEDS);
}

static void test_space_to_depth(void **state) {
    (void)state;
    check_edit(&ak_space_to_depth_edit, 4);
}

static void test_pad_channels(void **state) {
    (void)state;
    check_edit(&ak_pad_channels_edit, 17);
}

static void test_notch(void **state) {
    (void)state;
    check_edit(&ak_notch_edit, 48);
}

static void test_null_arguments_are_refused(void **state) {
    (void)state;
    anekit_advice_report *report = NULL;
    anekit_model *model = NULL;
    assert_int_equal(anekit_advise(NULL, NULL, &report), ANEKIT_INVALID_ARGUMENT);
    assert_int_equal(anekit_apply_advice(NULL, NULL, &model, NULL), ANEKIT_INVALID_ARGUMENT);
    assert_string_equal(anekit_advice_name(ANEKIT_ADVICE_KIND_COUNT), "unknown");
    anekit_advice_report_free(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_space_to_depth),
        cmocka_unit_test(test_pad_channels),
        cmocka_unit_test(test_notch),
        cmocka_unit_test(test_null_arguments_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
