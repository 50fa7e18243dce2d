/* Every op, in each form that the type rules are tested on, legalizes and keeps its result. */
#include <stdio.h>

#include "support/op_case.h"
#include "support/partitioned.h"
#include "support/testing.h"

static bool has_static_inputs(const op_case *item) {
    bool is_static = true;
    for (size_t i = 0; i < item->arg_count; i++) {
        const anekit_type *type = &item->args[i].type;
        is_static = is_static && type->kind == ANEKIT_TENSOR && ak_type_is_static(type);
    }
    return is_static;
}

static ak_graph *graph_of(const op_case *item) {
    anekit_builder *builder = NULL;
    const ak_node *node = op_case_build(item, &builder);
    assert_non_null(node);
    for (size_t i = 0; i < node->result_count; i++) {
        char name[32];
        (void)snprintf(name, sizeof name, "result%zu", i);
        anekit_builder_output(builder, name, node->results[i]);
    }
    ak_graph *graph = NULL;
    assert_ok(ak_builder_finish(builder, &graph));
    anekit_builder_free(builder);
    return graph;
}

static void check_case(const op_case *item, void *taken) {
    if (item->refusal != NULL || !has_static_inputs(item)) {
        return;
    }
    ak_graph *graph = graph_of(item);
    for (ak_chip_id id = AK_CHIP_M1; id <= AK_CHIP_M4; id += AK_CHIP_M4) {
        ak_partition_options options = {ak_chip_get(id)};
        ak_partition *partition = partition_of(graph, &options);
        assert_well_formed(partition, options.chip);
        if (partition->ane_segment_count > 0) {
            ++*(int *)taken;
            double error = partition_error(graph, partition, 0);
            if (error > 2e-3) {
                fail_msg("%s is off by %g on %s", item->line, error, options.chip->label);
            }
        }
        ak_partition_free(partition);
    }
    ak_graph_release(graph);
}

static void test_every_case(void **state) {
    (void)state;
    int taken = 0;
    op_case_each(check_case, &taken);
    assert_true(taken > 100);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_every_case)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
