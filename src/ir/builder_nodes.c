/* Adds ops. Each is verified here, which is why every graph is valid. */
#include <string.h>

#include "base/memory.h"
#include "ir/builder_state.h"
#include "ir/call.h"
#include "ir/shape_values.h"

static anekit_status check_argument(const anekit_builder *builder, const ak_op *op,
                                    const anekit_arg *arg) {
    if (arg->name == NULL || ak_op_param_index(op, arg->name) < 0) {
        ak_set_message("there is no parameter '%s'; the op takes",
                       arg->name != NULL ? arg->name : "");
        for (int i = 0; i < op->param_count; i++) {
            ak_set_message("%s%s %s", anekit_error_message(), i > 0 ? "," : "", op->params[i].name);
        }
        return ANEKIT_INVALID_DATA;
    }
    return ak_with_context(ak_builder_check_scope(builder, arg->value), "'%s'", arg->name);
}

static anekit_status bind_inputs(anekit_builder *builder, const ak_node_spec *spec, ak_node *node) {
    for (size_t i = 0; i < spec->arg_count; i++) {
        AK_TRY(check_argument(builder, spec->op, &spec->args[i]));
    }
    node->inputs = ak_builder_alloc(builder, spec->arg_count, sizeof(ak_input));
    if (node->inputs == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (int index = 0; index < spec->op->param_count; index++) {
        const ak_param *param = &spec->op->params[index];
        size_t first = node->input_count;
        for (size_t i = 0; i < spec->arg_count; i++) {
            if (strcmp(spec->args[i].name, param->name) == 0) {
                node->inputs[node->input_count++] = (ak_input){index, spec->args[i].value};
            }
        }
        if (node->input_count > first + 1 && (param->flags & AK_VARIADIC) == 0) {
            return ak_fail(ANEKIT_INVALID_DATA, "'%s' takes one value, not %zu", param->name,
                           node->input_count - first);
        }
    }
    return ANEKIT_OK;
}

static anekit_status bind_blocks(anekit_builder *builder, const ak_node_spec *spec, ak_node *node) {
    node->blocks = ak_builder_alloc(builder, spec->block_count, sizeof(ak_block *));
    if (node->blocks == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < spec->block_count; i++) {
        node->blocks[node->block_count++] = spec->blocks[i];
    }
    return ANEKIT_OK;
}

static anekit_status add_results(anekit_builder *builder, const ak_node_spec *spec, ak_node *node,
                                 anekit_type *types, size_t count) {
    AK_TRY(ak_infer_types(&(ak_call){node}, types));
    node->results = ak_builder_alloc(builder, count, sizeof(ak_value *));
    if (node->results == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        if (spec->declared != NULL && !ak_type_refine(&types[i], &spec->declared[i])) {
            return ak_fail(ANEKIT_INVALID_DATA, "the result is declared as %s, but the op gives %s",
                           AK_TYPE_TEXT(&spec->declared[i]), AK_TYPE_TEXT(&types[i]));
        }
        node->results[i] = ak_builder_new_value(builder, &types[i]);
        if (node->results[i] == NULL) {
            return anekit_builder_status(builder);
        }
        node->results[i]->producer = node;
        node->result_count++;
    }
    return ANEKIT_OK;
}

static anekit_status infer_results(anekit_builder *builder, const ak_node_spec *spec,
                                   ak_node *node) {
    size_t count = 0;
    AK_TRY(ak_result_count(&(ak_call){node}, &count));
    if (spec->declared != NULL && spec->declared_count != count) {
        return ak_fail(ANEKIT_INVALID_DATA, "%zu results are declared, but the op gives %zu",
                       spec->declared_count, count);
    }
    anekit_type *types = ak_alloc(count, sizeof *types);
    if (types == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = add_results(builder, spec, node, types, count);
    ak_free(types);
    return status;
}

static anekit_status fill_node(anekit_builder *builder, const ak_node_spec *spec, ak_node *node) {
    node->op = spec->op;
    node->opset = builder->graph->opset;
    node->location = builder->location;
    node->label = ak_builder_copy_string(builder, spec->label);
    AK_TRY(bind_inputs(builder, spec, node));
    AK_TRY(bind_blocks(builder, spec, node));
    AK_TRY(infer_results(builder, spec, node));
    return ak_propagate_shape_values(&builder->graph->arena, node);
}

ak_node *ak_builder_node(anekit_builder *builder, const ak_node_spec *spec) {
    if (!ak_builder_is_usable(builder)) {
        return NULL;
    }
    ak_node *node = ak_builder_alloc(builder, 1, sizeof *node);
    if (node == NULL || !ak_builder_note(builder, ak_with_context(fill_node(builder, spec, node),
                                                                  "%s", spec->op->name))) {
        return NULL;
    }
    ak_block *block = builder->block;
    if (block->last != NULL) {
        block->last->next = node;
    } else {
        block->first = node;
    }
    block->last = node;
    return node;
}

ak_value *ak_emit(anekit_builder *builder, ak_op_id op, const anekit_arg *args, size_t arg_count) {
    ak_node_spec spec = {.op = ak_op_get(op), .args = args, .arg_count = arg_count};
    const ak_node *node = ak_builder_node(builder, &spec);
    return node != NULL && node->result_count > 0 ? node->results[0] : NULL;
}

anekit_value *anekit_builder_op(anekit_builder *builder, const char *op, const anekit_arg *args,
                                size_t arg_count) {
    if (!ak_builder_is_usable(builder)) {
        return NULL;
    }
    const ak_op *found = NULL;
    if (op == NULL || (args == NULL && arg_count > 0)) {
        ak_builder_note(builder,
                        ak_fail(ANEKIT_INVALID_ARGUMENT, "an op needs a name and arguments"));
        return NULL;
    }
    if (!ak_builder_note(builder, ak_op_find(op, builder->graph->opset, &found))) {
        return NULL;
    }
    return ak_emit(builder, found->id, args, arg_count);
}

anekit_value *anekit_value_sibling(const anekit_value *value, size_t index) {
    if (value == NULL || value->producer == NULL || index >= value->producer->result_count) {
        return NULL;
    }
    return value->producer->results[index];
}

const anekit_type *anekit_value_type(const anekit_value *value) {
    return value != NULL ? &value->array.type : NULL;
}
