#include "kernels/reference/interpreter.h"

#include "base/memory.h"
#include "kernels/reference/held.h"
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"
#include "kernels/reference/reference.h"

/* Working memory for one node that has no blocks, sized for the widest node so far. */
typedef struct workspace {
    size_t capacity;
    anekit_array *operands;
    anekit_type *types;
    anekit_array *results;
    ak_arena arena;
} workspace;

struct ak_interpreter {
    const ak_graph *graph;
    bool widen;
    ak_held *values;          /* by id */
    const ak_node **last_use; /* by id, for values of nested blocks that are not their outputs */
    int64_t iterations;
    workspace work;
    ak_held scratch;
};

typedef struct use_marker {
    ak_interpreter *interpreter;
    const ak_block *block;
    const ak_node *user;
} use_marker;

static void mark_use(void *context, const ak_value *value) {
    const use_marker *marker = context;
    if (value->block == marker->block) {
        marker->interpreter->last_use[value->id] = marker->user;
    }
}

static void find_last_uses(ak_interpreter *interpreter, const ak_block *block) {
    use_marker marker = {interpreter, block};
    AK_EACH_NODE (node, block) {
        if (block != &interpreter->graph->body) {
            marker.user = node;
            ak_node_visit_uses(node, mark_use, &marker);
        }
        for (size_t i = 0; i < node->block_count; i++) {
            find_last_uses(interpreter, node->blocks[i]);
        }
    }
    marker.user = NULL;
    for (size_t i = 0; i < block->output_count; i++) {
        mark_use(&marker, block->outputs[i]);
    }
}

anekit_status ak_interpreter_create(const ak_graph *graph, bool widen,
                                    ak_interpreter **out_interpreter) {
    *out_interpreter = NULL;
    ak_interpreter *interpreter = ak_alloc(1, sizeof(ak_interpreter));
    if (interpreter == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    interpreter->graph = graph;
    interpreter->widen = widen;
    interpreter->values = ak_alloc(graph->value_count, sizeof(ak_held));
    interpreter->last_use = (const ak_node **)ak_alloc(graph->value_count, sizeof(ak_node *));
    if (interpreter->values == NULL || interpreter->last_use == NULL) {
        ak_interpreter_free(interpreter);
        return ANEKIT_OUT_OF_MEMORY;
    }
    find_last_uses(interpreter, &graph->body);
    *out_interpreter = interpreter;
    return ANEKIT_OK;
}

void ak_interpreter_free(ak_interpreter *interpreter) {
    if (interpreter == NULL) {
        return;
    }
    for (size_t id = 0; interpreter->values != NULL && id < interpreter->graph->value_count; id++) {
        ak_held_release(&interpreter->values[id]);
    }
    ak_held_release(&interpreter->scratch);
    ak_arena_free(&interpreter->work.arena);
    ak_free(interpreter->values);
    ak_free((void *)interpreter->last_use);
    ak_free(interpreter);
}

static ak_held *held_for(const ak_interpreter *interpreter, const ak_value *value) {
    return value != NULL ? &interpreter->values[value->id] : NULL;
}

void ak_interpreter_bind(ak_interpreter *interpreter, const ak_value *value,
                         const anekit_array *array) {
    ak_held lent = {.array = *array, .is_set = true};
    lent.array.type.kind = value->array.type.kind;
    ak_held_move(held_for(interpreter, value), &lent);
}

const anekit_array *ak_interpreter_get(const ak_interpreter *interpreter, const ak_value *value) {
    const ak_held *held = held_for(interpreter, value);
    return held->is_set ? &held->array : &value->array;
}

void ak_interpreter_drop(ak_interpreter *interpreter, const ak_value *value) {
    ak_held_release(held_for(interpreter, value));
}

/* Makes sure that a value is held, which a constant is from its first use. */
static anekit_status require(ak_interpreter *interpreter, const ak_value *value) {
    if (held_for(interpreter, value)->is_set) {
        return ANEKIT_OK;
    }
    if (!value->is_constant) {
        return ak_fail(ANEKIT_FAILED, "'%s' has not been computed", value->name);
    }
    if (value->array.data == NULL && anekit_type_count(&value->array.type) != 0) {
        return ak_fail_absent_weights(value);
    }
    ak_interpreter_bind(interpreter, value, &value->array);
    return ANEKIT_OK;
}

static anekit_dtype held_dtype(const ak_interpreter *interpreter, const ak_value *value) {
    anekit_dtype dtype = value->array.type.dtype;
    return interpreter->widen && dtype == ANEKIT_FP16 ? ANEKIT_FP32 : dtype;
}

/* Gives `to` the value of `from`. */
static anekit_status forward(ak_interpreter *interpreter, const ak_value *to,
                             const ak_value *from) {
    AK_TRY(require(interpreter, from));
    const ak_held *source = held_for(interpreter, from);
    AK_TRY(ak_check_result(&source->array.type, &to->array.type));
    return ak_held_assign(held_for(interpreter, to), source, held_dtype(interpreter, to));
}

static anekit_status forward_all(ak_interpreter *interpreter, ak_value *const *to,
                                 ak_value *const *from, size_t count) {
    for (size_t i = 0; i < count; i++) {
        AK_TRY(forward(interpreter, to[i], from[i]));
    }
    return ANEKIT_OK;
}

static anekit_status grow_workspace(workspace *work, size_t needed) {
    if (needed <= work->capacity) {
        return ANEKIT_OK;
    }
    size_t capacity = 2 * needed;
    work->capacity = 0;
    work->operands = ak_arena_alloc(&work->arena, capacity, sizeof(anekit_array));
    work->types = ak_arena_alloc(&work->arena, capacity, sizeof(anekit_type));
    work->results = ak_arena_alloc(&work->arena, capacity, sizeof(anekit_array));
    if (work->operands == NULL || work->types == NULL || work->results == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    work->capacity = capacity;
    return ANEKIT_OK;
}

static anekit_status prepare_call(ak_interpreter *interpreter, const ak_node *node,
                                  ak_call *out_call) {
    workspace *work = &interpreter->work;
    AK_TRY(grow_workspace(work, node->input_count + node->result_count));
    for (size_t slot = 0; slot < node->input_count; slot++) {
        AK_TRY(require(interpreter, node->inputs[slot].value));
        work->operands[slot] = held_for(interpreter, node->inputs[slot].value)->array;
    }
    *out_call = (ak_call){node, work->operands};
    return ANEKIT_OK;
}

static anekit_status run_kernel(ak_interpreter *interpreter, const ak_call *call) {
    const ak_node *node = call->node;
    workspace *work = &interpreter->work;
    AK_TRY(ak_infer_types(call, work->types));
    for (size_t i = 0; i < node->result_count; i++) {
        ak_held *result = held_for(interpreter, node->results[i]);
        AK_TRY(ak_check_result(&work->types[i], &node->results[i]->array.type));
        work->types[i].dtype = held_dtype(interpreter, node->results[i]);
        AK_TRY(ak_held_allocate(result, &work->types[i]));
        work->results[i] = result->array;
    }
    int64_t bytes = (int64_t)ak_reference_scratch(call, work->results);
    if (bytes > 0) {
        anekit_type type = ak_tensor_type(ANEKIT_UINT8, 1, &bytes);
        AK_TRY(ak_held_allocate(&interpreter->scratch, &type));
    }
    return ak_reference_run(call, work->results, interpreter->scratch.array.data);
}

static anekit_status run_list_op(ak_interpreter *interpreter, const ak_call *call) {
    const ak_node *node = call->node;
    const ak_value *list = ak_node_input(node, "ls");
    ak_list_job job = {
        .call = call,
        .source = held_for(interpreter, list),
        .is_last_use = list != NULL && interpreter->last_use[list->id] == node,
        .value = held_for(interpreter, ak_node_input(node, "value")),
        .result = held_for(interpreter, node->results[0]),
        .dtype = held_dtype(interpreter, node->results[0]),
    };
    AK_TRY(ak_run_list_op(&job));
    return ak_check_result(&job.result->array.type, &node->results[0]->array.type);
}

static anekit_status run_state_op(ak_interpreter *interpreter, const ak_call *call) {
    const anekit_array *state = ak_call_operand(call, "input");
    const anekit_array *data = ak_call_operand(call, "data");
    if (data == NULL) {
        const ak_value *result = call->node->results[0];
        ak_held contents = {.array = *state};
        contents.array.type.kind = ANEKIT_TENSOR;
        AK_TRY(ak_check_result(&contents.array.type, &result->array.type));
        return ak_held_assign(held_for(interpreter, result), &contents,
                              held_dtype(interpreter, result));
    }
    if (!ak_same_shape(&state->type, &data->type)) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s does not fit in %s", AK_TYPE_TEXT(&data->type),
                       AK_TYPE_TEXT(&state->type));
    }
    if (state->data != data->data) {
        ak_move_run(state, 0, data, 0, anekit_type_count(&state->type));
    }
    return ANEKIT_OK;
}

static void drop_lists(ak_interpreter *interpreter, ak_value *const *values, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (values[i]->array.type.kind == ANEKIT_LIST) {
            ak_interpreter_drop(interpreter, values[i]);
        }
    }
}

/* Tensors are kept so that their memory serves the next run; a list that stayed shared would have
 * to be copied by its next write. */
static void leave_block(ak_interpreter *interpreter, const ak_block *block) {
    drop_lists(interpreter, block->params, block->param_count);
    AK_EACH_NODE (node, block) {
        drop_lists(interpreter, node->results, node->result_count);
    }
}

static anekit_status read_flag(ak_interpreter *interpreter, const ak_value *value, bool *out_flag) {
    AK_TRY(require(interpreter, value));
    const anekit_array *flag = &held_for(interpreter, value)->array;
    if (anekit_type_count(&flag->type) != 1) {
        return ak_fail(ANEKIT_INVALID_DATA, "the condition must be one boolean, not %s",
                       AK_TYPE_TEXT(&flag->type));
    }
    *out_flag = ak_array_get_int(flag, 0) != 0;
    return ANEKIT_OK;
}

static anekit_status run_node(ak_interpreter *interpreter, const ak_node *node);

static anekit_status run_block(ak_interpreter *interpreter, const ak_block *block) {
    AK_EACH_NODE (node, block) {
        AK_TRY(run_node(interpreter, node));
    }
    return ANEKIT_OK;
}

static anekit_status run_cond(ak_interpreter *interpreter, const ak_node *node) {
    bool holds = false;
    AK_TRY(read_flag(interpreter, ak_node_input(node, "pred"), &holds));
    const ak_block *branch = node->blocks[holds ? 0 : 1];
    AK_TRY(run_block(interpreter, branch));
    AK_TRY(forward_all(interpreter, node->results, branch->outputs, node->result_count));
    leave_block(interpreter, branch);
    return ANEKIT_OK;
}

static anekit_status test_loop(ak_interpreter *interpreter, const ak_node *node, bool *out_holds) {
    const ak_block *test = node->blocks[0];
    AK_TRY(forward_all(interpreter, test->params, node->results, node->result_count));
    AK_TRY(run_block(interpreter, test));
    AK_TRY(read_flag(interpreter, test->outputs[0], out_holds));
    leave_block(interpreter, test);
    return ANEKIT_OK;
}

/* The node's results carry the loop variables from one iteration to the next. */
static anekit_status run_loop(ak_interpreter *interpreter, const ak_node *node) {
    const ak_block *body = node->blocks[1];
    size_t count = node->result_count;
    for (size_t i = 0; i < count; i++) {
        AK_TRY(forward(interpreter, node->results[i], node->inputs[i].value));
    }
    for (;;) {
        bool holds = false;
        AK_TRY(test_loop(interpreter, node, &holds));
        if (!holds) {
            return ANEKIT_OK;
        }
        if (++interpreter->iterations > AK_MAX_ITERATIONS) {
            return ak_fail(ANEKIT_LIMIT,
                           "the loop has not ended after %d iterations, which is the limit; check "
                           "its condition and the inputs that it depends on",
                           AK_MAX_ITERATIONS);
        }
        AK_TRY(forward_all(interpreter, body->params, node->results, count));
        drop_lists(interpreter, node->results, count);
        AK_TRY(run_block(interpreter, body));
        AK_TRY(forward_all(interpreter, node->results, body->outputs, count));
        leave_block(interpreter, body);
    }
}

static anekit_status dispatch(ak_interpreter *interpreter, const ak_node *node) {
    if (node->op->id == AK_OP_cond) {
        return run_cond(interpreter, node);
    }
    if (node->op->id == AK_OP_while_loop) {
        return run_loop(interpreter, node);
    }
    if (node->op->id == AK_OP_identity && node->results[0]->array.type.kind == ANEKIT_LIST) {
        return forward(interpreter, node->results[0], node->inputs[0].value);
    }
    ak_call call;
    AK_TRY(prepare_call(interpreter, node, &call));
    if (node->op->category == AK_CATEGORY_LIST) {
        return run_list_op(interpreter, &call);
    }
    if (node->op->category == AK_CATEGORY_STATE) {
        return run_state_op(interpreter, &call);
    }
    return run_kernel(interpreter, &call);
}

static anekit_status run_node(ak_interpreter *interpreter, const ak_node *node) {
    return ak_with_node(dispatch(interpreter, node), node);
}

anekit_status ak_interpreter_run(ak_interpreter *interpreter, const ak_node *node) {
    interpreter->iterations = 0;
    return run_node(interpreter, node);
}
