#include "analysis/trace.h"

#include "analysis/calibration.h"
#include "base/memory.h"
#include "base/pool.h"
#include "ir/emit.h"
#include "kernels/copy.h"
#include "kernels/reference/interpreter.h"
#include "target/flops.h"

/* Below this, the reference kernel is done before the cpu engine would have compiled the node. */
#define LEAST_FLOPS_TO_COMPILE 2e4

struct ak_trace {
    const ak_graph *graph;
    ak_trace_mode mode;
    anekit_compile_options options;
    ak_interpreter *interpreter;
    anekit_array *owned; /* by value id: results that the interpreter only borrows */
    size_t *uses;        /* by value id: how many are still to come */
    ak_pool *pool;       /* held so that its threads outlast each piece */
};

static anekit_status start(ak_trace *trace, const anekit_array *inputs) {
    const ak_graph *graph = trace->graph;
    trace->owned = ak_alloc(graph->value_count + 1, sizeof(anekit_array));
    trace->uses = ak_alloc(graph->value_count + 1, sizeof(size_t));
    if (trace->owned == NULL || trace->uses == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph_count_uses(graph, trace->uses);
    AK_TRY(ak_pool_acquire(trace->options.threads, &trace->pool));
    AK_TRY(ak_interpreter_create(graph, trace->mode != AK_TRACE_ENGINE, &trace->interpreter));
    for (size_t i = 0; i < graph->body.param_count; i++) {
        ak_interpreter_bind(trace->interpreter, graph->body.params[i], &inputs[i]);
    }
    return ANEKIT_OK;
}

anekit_status ak_trace_create(const ak_graph *graph, const anekit_array *inputs, ak_trace_mode mode,
                              const anekit_compile_options *options, ak_trace **out_trace) {
    *out_trace = NULL;
    ak_trace *trace = ak_alloc(1, sizeof *trace);
    if (trace == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *trace = (ak_trace){graph, mode, options != NULL ? *options : (anekit_compile_options){0}};
    anekit_status status = start(trace, inputs);
    if (status != ANEKIT_OK) {
        ak_trace_free(trace);
        return status;
    }
    *out_trace = trace;
    return ANEKIT_OK;
}

void ak_trace_free(ak_trace *trace) {
    if (trace == NULL) {
        return;
    }
    ak_interpreter_free(trace->interpreter);
    ak_arrays_free(trace->owned, trace->graph->value_count);
    ak_free(trace->uses);
    ak_pool_release(trace->pool);
    ak_free(trace);
}

const anekit_array *ak_trace_get(const ak_trace *trace, const ak_value *value) {
    return value->is_constant ? &value->array : ak_interpreter_get(trace->interpreter, value);
}

static const anekit_array *fetch(const void *context, const ak_value *value) {
    return ak_trace_get(context, value);
}

ak_piece_options ak_trace_wide_options(const ak_trace *trace) {
    anekit_compile_options on_cpu = {.engine = "cpu", .threads = trace->options.threads};
    return (ak_piece_options){on_cpu, .widen = true, .fetch = fetch, .context = trace};
}

static void adopt(ak_trace *trace, const ak_value *value, anekit_array array) {
    trace->owned[value->id] = array;
    ak_interpreter_bind(trace->interpreter, value, &trace->owned[value->id]);
}

static anekit_status step_as_piece(ak_trace *trace, const ak_node *node, ak_piece_facts *facts) {
    ak_piece_options options = ak_trace_wide_options(trace);
    if (trace->mode == AK_TRACE_ENGINE) {
        options.compile = trace->options;
        options.widen = false;
    }
    anekit_array *results = ak_alloc(node->result_count, sizeof *results);
    if (results == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = ak_run_piece(node, &options, results, facts);
    for (size_t i = 0; i < node->result_count; i++) {
        adopt(trace, node->results[i], results[i]);
    }
    ak_free(results);
    return status;
}

static anekit_status copy_unrounded(ak_trace *trace, const ak_node *cast) {
    const anekit_array *x = ak_trace_get(trace, ak_node_input(cast, "x"));
    anekit_type type = ak_tensor_type(ANEKIT_FP32, x->type.rank, x->type.dims);
    anekit_array copy;
    AK_TRY(anekit_array_create(&type, &copy));
    ak_convert(copy.data, type.dtype, x->data, x->type.dtype, anekit_type_count(&type));
    adopt(trace, cast->results[0], copy);
    return ANEKIT_OK;
}

anekit_status ak_trace_step(ak_trace *trace, const ak_node *node, ak_piece_facts *out_facts) {
    ak_piece_facts unused;
    ak_piece_facts *facts = out_facts != NULL ? out_facts : &unused;
    *facts = (ak_piece_facts){.engine = "cpu"};
    if (!ak_can_be_piece(node)) {
        return ak_interpreter_run(trace->interpreter, node);
    }
    if (trace->mode == AK_TRACE_UNROUNDED && node->op->id == AK_OP_cast &&
        node->results[0]->array.type.dtype == ANEKIT_FP16) {
        return copy_unrounded(trace, node);
    }
    if (trace->mode == AK_TRACE_ENGINE || ak_node_flops(node) >= LEAST_FLOPS_TO_COMPILE) {
        return step_as_piece(trace, node, facts);
    }
    return ak_interpreter_run(trace->interpreter, node);
}

static void count_use(void *context, const ak_value *value);

static void drop_if_unused(ak_trace *trace, const ak_value *value) {
    if (trace->uses[value->id] > 0 || value->producer == NULL ||
        value->block != &trace->graph->body) {
        return;
    }
    ak_interpreter_drop(trace->interpreter, value);
    anekit_array_free(&trace->owned[value->id]);
    if (ak_made_by(value, AK_OP_dequantize) != NULL) {
        ak_node_visit_uses(value->producer, count_use, trace);
    }
}

static void count_use(void *context, const ak_value *value) {
    ak_trace *trace = context;
    trace->uses[value->id]--;
    drop_if_unused(trace, value);
}

void ak_trace_retire(ak_trace *trace, const ak_node *node) {
    /* A piece dequantizes its operands anew, so the codes last as long as what they stand for. */
    if (node->op->id != AK_OP_dequantize) {
        ak_node_visit_uses(node, count_use, trace);
    }
    for (size_t i = 0; i < node->result_count; i++) {
        drop_if_unused(trace, node->results[i]);
    }
}
