/* Seeded random graphs keep their results through legalization and partitioning. */
#include <stdlib.h>

#include "support/partitioned.h"
#include "support/random_graph.h"
#include "support/testing.h"

#define STEPS 12

/* Eight units in fp16's last place: constants and ports are rounded, and nothing else is. */
#define TOLERANCE 8e-3

/* ANEKIT_TEST_SEEDS asks for a longer run. */
static uint64_t seed_count(uint64_t usual) {
    const char *asked = getenv("ANEKIT_TEST_SEEDS");
    return asked != NULL ? strtoull(asked, NULL, 10) : usual;
}

static double check_seed(uint64_t seed, const ak_partition_options *options) {
    ak_graph *graph = random_graph(seed, STEPS);
    ak_partition *partition = partition_of(graph, options);
    if (!options->as_written) {
        assert_well_formed(partition, options->chip);
    }
    double error = partition_error(graph, partition, seed);
    if (error > TOLERANCE) {
        fail_msg("seed %llu on %s is off by %g", (unsigned long long)seed, options->chip->label,
                 error);
    }
    double share = ak_partition_ane_share(partition);
    ak_partition_free(partition);
    ak_graph_release(graph);
    return share;
}

static void test_every_chip(void **state) {
    (void)state;
    uint64_t count = seed_count(360);
    double share = 0;
    for (uint64_t seed = 0; seed < count; seed++) {
        share += check_seed(seed, &(ak_partition_options){ak_chip_get(seed / 2 % AK_CHIP_COUNT)});
    }
    /* The results would also be kept by leaving everything on the CPU. */
    assert_true(share / (double)count > 0.9);
}

/* Small limits bring every way of splitting an op within reach of small tensors. */
static void test_small_limits(void **state) {
    (void)state;
    ak_chip chip = *ak_chip_get(AK_CHIP_M1);
    chip.max_extent = 16;
    chip.max_contraction = 16;
    chip.max_channels = 32;
    chip.max_depthwise_channels = 4;
    chip.max_kernel_width = 2;
    chip.max_kernel_height = 3;
    for (uint64_t seed = 0; seed < seed_count(200); seed++) {
        chip.refused_dilations[0] = chip.refused_dilations[1] = seed % 3 == 0 ? 2 : 0;
        check_seed(1000000 + seed, &(ak_partition_options){&chip});
    }
}

static void test_as_written(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed < seed_count(60); seed++) {
        check_seed(2000000 + seed, &(ak_partition_options){ak_chip_get(AK_CHIP_M2), true});
    }
}

static void test_any_ops_can_be_forced_to_the_cpu(void **state) {
    (void)state;
    ak_partition_options options = {ak_chip_get(AK_CHIP_M4)};
    for (uint64_t seed = 0; seed < seed_count(60); seed++) {
        ak_graph *graph = random_graph(3000000 + seed, STEPS);
        options.force_cpu = NULL;
        ak_partition *first = partition_of(graph, &options);
        bool *is_forced = calloc(first->graph->value_count, sizeof(bool));
        assert_non_null(is_forced);
        for (size_t id = seed % 7; id < first->graph->value_count; id += 7) {
            is_forced[id] = true;
        }
        options.force_cpu = is_forced;
        ak_partition *second = NULL;
        assert_ok(ak_partition_create(first->graph, &options, &second));
        assert_well_formed(second, options.chip);
        assert_true(partition_error(graph, second, seed) <= TOLERANCE);
        free(is_forced);
        ak_partition_free(first);
        ak_partition_free(second);
        ak_graph_release(graph);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_chip),
        cmocka_unit_test(test_small_limits),
        cmocka_unit_test(test_as_written),
        cmocka_unit_test(test_any_ops_can_be_forced_to_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
