#include "support/partitioned.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "kernels/reference/interpreter.h"
#include "passes/specialize.h"
#include "support/testing.h"
#include "support/trial.h"
#include "target/rules.h"

ak_partition *partition_of(const ak_graph *graph, const ak_partition_options *options) {
    ak_graph *specialized = NULL;
    assert_ok(ak_specialize(graph, &(ak_specialize_options){.keep_constexpr = true}, &specialized));
    ak_partition *partition = NULL;
    assert_ok(ak_legalize_and_partition(specialized, options, &partition));
    ak_graph_release(specialized);
    return partition;
}

ak_partition *partition_of_text(const char *function, const ak_partition_options *options) {
    anekit_model *model = trial_model(function);
    ak_partition *partition = partition_of(anekit_model_function(model, 0), options);
    anekit_model_free(model);
    return partition;
}

static void assert_engine_ports(ak_value *const *ports, size_t count) {
    assert_in_range(count, 1, AK_ANE_MAX_PORTS);
    for (size_t i = 0; i < count; i++) {
        anekit_dtype dtype = ports[i]->array.type.dtype;
        assert_true(dtype == ANEKIT_FP16 || dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8);
        assert_int_equal(ports[i]->array.type.rank, 4);
        assert_true(i == 0 || strcmp(ports[i - 1]->name, ports[i]->name) < 0);
    }
}

static void assert_safe_subset(const ak_graph *graph, const ak_chip *chip) {
    assert_ok(ak_check_graph(graph, chip));
    assert_engine_ports(graph->body.params, graph->body.param_count);
    assert_engine_ports(graph->body.outputs, graph->body.output_count);
    AK_EACH_NODE (node, &graph->body) {
        assert_int_equal(node->results[0]->array.type.rank, 4);
        assert_int_not_equal(node->results[0]->array.type.dtype, ANEKIT_FP32);
        assert_false(ak_op_is_constexpr(node->op) && ak_node_is_packed(node));
    }
}

static void assert_fits(const ak_value *port, const anekit_type *tensor) {
    const anekit_type *type = &port->array.type;
    assert_int_equal(anekit_type_count(type), anekit_type_count(tensor));
    for (int back = 1; back <= type->rank && back <= tensor->rank; back++) {
        assert_int_equal(type->dims[type->rank - back], tensor->dims[tensor->rank - back]);
    }
}

void assert_well_formed(const ak_partition *partition, const ak_chip *chip) {
    bool *is_written = calloc(partition->tensor_count + 1, sizeof(bool));
    assert_non_null(is_written);
    memset(is_written, true, partition->graph->body.param_count);
    for (size_t index = 0; index < partition->segment_count; index++) {
        const ak_segment *segment = &partition->segments[index];
        const ak_block *body = &segment->graph->body;
        if (segment->placement == AK_PLACE_ANE) {
            assert_safe_subset(segment->graph, chip);
        }
        for (size_t i = 0; i < body->param_count; i++) {
            assert_true(is_written[segment->inputs[i]]);
            assert_true(ak_type_is_static(&body->params[i]->array.type));
            assert_fits(body->params[i], &partition->tensors[segment->inputs[i]]);
        }
        for (size_t i = 0; i < body->output_count; i++) {
            assert_false(is_written[segment->outputs[i]]);
            is_written[segment->outputs[i]] = true;
            assert_fits(body->outputs[i], &partition->tensors[segment->outputs[i]]);
        }
    }
    assert_null(memchr(is_written, false, partition->tensor_count));
    free(is_written);
}

static anekit_array converted(const anekit_array *array, const anekit_type *type) {
    anekit_array result = {0};
    anekit_type tensor = ak_tensor_type(type->dtype, type->rank, type->dims);
    assert_ok(anekit_array_create(&tensor, &result));
    for (int64_t i = 0; i < anekit_type_count(type); i++) {
        anekit_array_set(&result, i, anekit_array_get(array, i));
    }
    return result;
}

/* Outputs are left as wide as they were computed. */
static void run_segment(const ak_segment *segment, anekit_array *tensors) {
    const ak_block *body = &segment->graph->body;
    ak_interpreter *interpreter = NULL;
    assert_ok(ak_interpreter_create(segment->graph, true, &interpreter));
    anekit_array *ports = calloc(body->param_count + 1, sizeof *ports);
    assert_non_null(ports);
    for (size_t i = 0; i < body->param_count; i++) {
        const anekit_type *type = &body->params[i]->array.type;
        const anekit_array *tensor = &tensors[segment->inputs[i]];
        bool is_state = type->kind == ANEKIT_STATE;
        ports[i] = is_state ? (anekit_array){0} : converted(tensor, type);
        ak_interpreter_bind(interpreter, body->params[i], is_state ? tensor : &ports[i]);
    }
    AK_EACH_NODE (node, body) {
        assert_ok(ak_interpreter_run(interpreter, node));
    }
    for (size_t i = 0; i < body->output_count; i++) {
        const anekit_array *result = ak_interpreter_get(interpreter, body->outputs[i]);
        tensors[segment->outputs[i]] = converted(result, &result->type);
    }
    for (size_t i = 0; i < body->param_count; i++) {
        anekit_array_free(&ports[i]);
    }
    free(ports);
    ak_interpreter_free(interpreter);
}

static anekit_array *run_segments(const ak_graph *graph, const ak_segment *segments, size_t count,
                                  size_t tensor_count, uint64_t seed) {
    anekit_array *tensors = calloc(tensor_count, sizeof *tensors);
    assert_non_null(tensors);
    ak_random random = {seed};
    for (size_t i = 0; i < graph->body.param_count; i++) {
        anekit_type type = graph->body.params[i]->array.type;
        type.kind = ANEKIT_TENSOR;
        assert_ok(anekit_array_create(&type, &tensors[i]));
        for (int64_t element = 0; element < anekit_type_count(&type); element++) {
            anekit_array_set(&tensors[i], element, (double)ak_random_below(&random, 513) / 256 - 1);
        }
    }
    for (size_t i = 0; i < count; i++) {
        run_segment(&segments[i], tensors);
    }
    return tensors;
}

static double difference(const anekit_array *expected, const anekit_array *actual) {
    assert_int_equal(anekit_type_count(&expected->type), anekit_type_count(&actual->type));
    double largest = 1;
    double worst = 0;
    for (int64_t i = 0; i < anekit_type_count(&expected->type); i++) {
        double want = anekit_array_get(expected, i);
        double got = anekit_array_get(actual, i);
        largest = isfinite(want) ? fmax(largest, fabs(want)) : largest;
        if (got != want && !(isnan(got) && isnan(want))) {
            worst = isnan(got - want) ? INFINITY : fmax(worst, fabs(got - want));
        }
    }
    return isinf(worst) ? worst : worst / largest;
}

static void free_tensors(anekit_array *tensors, size_t count) {
    for (size_t i = 0; i < count; i++) {
        anekit_array_free(&tensors[i]);
    }
    free(tensors);
}

double partition_error(const ak_graph *graph, const ak_partition *partition, uint64_t seed) {
    size_t port_count = graph->body.param_count + graph->body.output_count;
    size_t *indices = calloc(port_count, sizeof *indices);
    assert_non_null(indices);
    for (size_t i = 0; i < port_count; i++) {
        indices[i] = i;
    }
    ak_segment whole = {.graph = (ak_graph *)graph,
                        .inputs = indices,
                        .outputs = indices + graph->body.param_count};
    anekit_array *expected = run_segments(graph, &whole, 1, port_count, seed);
    anekit_array *actual = run_segments(graph, partition->segments, partition->segment_count,
                                        partition->tensor_count, seed);
    double worst = 0;
    for (size_t i = 0; i < port_count; i++) { /* inputs too, for the states among them */
        worst = fmax(worst, difference(&expected[i], &actual[i]));
    }
    free_tensors(expected, port_count);
    free_tensors(actual, partition->tensor_count);
    free(indices);
    return worst;
}

size_t count_placed(const ak_partition *partition, ak_placement placement, ak_op_id op) {
    size_t count = 0;
    for (size_t i = 0; i < partition->segment_count; i++) {
        AK_EACH_NODE (node, &partition->segments[i].graph->body) {
            count += partition->segments[i].placement == placement && node->op->id == op;
        }
    }
    return count;
}
