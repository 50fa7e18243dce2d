/* Every static op of tests/data/op_types.txt on sim, against cpu. Many are forms that partitioning
 * keeps from the Neural Engine today, which no test of the tool can reach. */
#include <math.h>

#include "base/random.h"
#include "engines/sim/sim.h"
#include "kernels/reference/reference.h"
#include "support/op_case.h"
#include "support/testing.h"

#define MOST_ELEMENTS 20000
#define TOLERANCE 0.01

static bool is_small_tensor(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return type->kind == ANEKIT_TENSOR && ak_type_is_static(type) &&
           ak_dtype_size(type->dtype) > 0 && anekit_type_count(type) <= MOST_ELEMENTS;
}

static bool suits_a_segment(const ak_node *node) {
    bool suits = ak_reference_exists(node->op->id) && !ak_op_is_constexpr(node->op);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *value = node->inputs[slot].value;
        bool is_float = ak_dtype_is_float(value->array.type.dtype);
        suits = suits && (value->is_constant || (is_small_tensor(value) && is_float));
    }
    for (size_t index = 0; index < node->result_count; index++) {
        suits = suits && is_small_tensor(node->results[index]) &&
                node->results[index]->array.type.dtype != ANEKIT_STRING;
    }
    return suits;
}

static anekit_array array_of(const anekit_buffer *buffer) {
    return (anekit_array){buffer->type, buffer->data};
}

/* The inputs are odd multiples of 1/64 from 0.5 to 1.5, so that no engine meets a tie. */
static void run_on(const ak_engine *engine, const ak_graph *graph, anekit_buffer **outputs) {
    ak_random random = {1};
    anekit_buffer *inputs[OP_CASE_MAX];
    for (size_t index = 0; index < graph->body.param_count; index++) {
        assert_ok(ak_buffer_create_host(&graph->body.params[index]->array.type, &inputs[index]));
        anekit_array array = array_of(inputs[index]);
        for (int64_t element = 0; element < anekit_type_count(&array.type); element++) {
            anekit_array_set(&array, element, (double)(33 + 2 * ak_random_below(&random, 32)) / 64);
        }
    }
    for (size_t index = 0; index < graph->body.output_count; index++) {
        assert_ok(ak_buffer_create_host(&graph->body.outputs[index]->array.type, &outputs[index]));
    }
    void *executable = NULL;
    assert_ok(engine->compile(graph, &(ak_engine_options){.chip = ak_chip_default()}, &executable));
    assert_ok(engine->run(executable, inputs, outputs));
    engine->free(executable);
    for (size_t index = 0; index < graph->body.param_count; index++) {
        anekit_buffer_free(inputs[index]);
    }
}

static void compare(const op_case *item, anekit_array simulated, anekit_array computed) {
    for (int64_t element = 0; element < anekit_type_count(&computed.type); element++) {
        double actual = anekit_array_get(&simulated, element);
        double expected = anekit_array_get(&computed, element);
        if (isfinite(expected) && !(fabs(actual - expected) <= TOLERANCE * (1 + fabs(expected)))) {
            fail_msg("%s: element %lld is %g, not %g", item->line, (long long)element, actual,
                     expected);
        }
    }
}

static void check_case(const op_case *item, void *context) {
    if (item->refusal != NULL) {
        return;
    }
    anekit_builder *builder = NULL;
    const ak_node *node = op_case_build(item, &builder);
    assert_non_null(node);
    /* A cast to an integer rounds on the Neural Engine, where MIL truncates. */
    if (suits_a_segment(node) && node->op->id != AK_OP_cast) {
        for (size_t index = 0; index < node->result_count; index++) {
            const char name[] = {'_', (char)('a' + index), '\0'};
            anekit_builder_output(builder, name, node->results[index]);
        }
        ak_graph *graph = NULL;
        anekit_buffer *simulated[OP_CASE_MAX];
        anekit_buffer *computed[OP_CASE_MAX];
        assert_ok(ak_builder_finish(builder, &graph));
        run_on(&ak_sim_engine, graph, simulated);
        run_on(&ak_cpu_engine, graph, computed);
        for (size_t index = 0; index < graph->body.output_count; index++) {
            compare(item, array_of(simulated[index]), array_of(computed[index]));
            anekit_buffer_free(simulated[index]);
            anekit_buffer_free(computed[index]);
        }
        ak_graph_release(graph);
        ++*(int *)context;
    }
    anekit_builder_free(builder);
}

static void every_op_agrees_with_the_cpu(void **state) {
    (void)state;
    int count = 0;
    op_case_each(check_case, &count);
    assert_in_range(count, 80, INT32_MAX);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_agrees_with_the_cpu),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
