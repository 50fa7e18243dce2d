/* The builder's life, its inputs, outputs and blocks, and the naming of values. */
#include <stdio.h>
#include <string.h>

#include "base/arguments.h"
#include "base/memory.h"
#include "ir/builder_state.h"
#include "ir/model.h"
#include "ir/port_index.h"

anekit_status ak_builder_create(const char *name, ak_opset opset, anekit_builder **out_builder) {
    *out_builder = NULL;
    anekit_builder *builder = ak_alloc(1, sizeof *builder);
    ak_graph *graph = ak_alloc(1, sizeof *graph);
    if (builder == NULL || graph == NULL) {
        ak_free(builder);
        ak_free(graph);
        return ANEKIT_OUT_OF_MEMORY;
    }
    atomic_init(&graph->references, 1);
    builder->graph = graph;
    builder->block = &graph->body;
    graph->opset = opset;
    graph->name = ak_builder_copy_string(builder, name);
    if (graph->name == NULL) {
        anekit_builder_free(builder);
        return ANEKIT_OUT_OF_MEMORY;
    }
    *out_builder = builder;
    return ANEKIT_OK;
}

anekit_status anekit_builder_create(const char *function_name, const char *opset,
                                    anekit_builder **out_builder) {
    AK_REQUIRE(out_builder);
    *out_builder = NULL;
    ak_opset chosen = AK_IOS18;
    if (opset != NULL && !ak_opset_from_name(opset, &chosen)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "unknown opset '%s'; use ios15 to ios18", opset);
    }
    return ak_builder_create(function_name != NULL ? function_name : "main", chosen, out_builder);
}

void anekit_builder_free(anekit_builder *builder) {
    if (builder != NULL) {
        ak_graph_release(builder->graph);
        ak_name_map_free(&builder->names);
        ak_free(builder);
    }
}

ak_graph *ak_builder_graph(anekit_builder *builder) {
    return builder->graph;
}

bool ak_builder_note(anekit_builder *builder, anekit_status status) {
    if (builder->status == ANEKIT_OK && status != ANEKIT_OK) {
        builder->status = status;
        (void)snprintf(builder->message, sizeof builder->message, "%s", anekit_error_message());
    }
    return builder->status == ANEKIT_OK;
}

anekit_status anekit_builder_status(const anekit_builder *builder) {
    AK_REQUIRE(builder);
    if (builder->status != ANEKIT_OK) {
        return ak_fail(builder->status, "%s", builder->message);
    }
    return ANEKIT_OK;
}

bool ak_builder_is_usable(anekit_builder *builder) {
    if (builder == NULL || builder->status != ANEKIT_OK) {
        return false;
    }
    return builder->graph != NULL ||
           ak_builder_note(builder,
                           ak_fail(ANEKIT_INVALID_ARGUMENT, "the builder is already finished"));
}

void *ak_builder_alloc(anekit_builder *builder, size_t count, size_t size) {
    void *memory = ak_arena_alloc(&builder->graph->arena, count, size);
    if (memory == NULL) {
        ak_builder_note(builder, ANEKIT_OUT_OF_MEMORY);
    }
    return memory;
}

static void *copy_memory(anekit_builder *builder, const void *data, size_t size) {
    void *copy = ak_builder_alloc(builder, 1, size);
    return copy != NULL && size > 0 ? memcpy(copy, data, size) : copy;
}

const char *ak_builder_copy_string(anekit_builder *builder, const char *text) {
    return text != NULL ? copy_memory(builder, text, strlen(text) + 1) : NULL;
}

void ak_builder_locate(anekit_builder *builder, ak_location location) {
    builder->location = location;
}

ak_value *ak_builder_new_value(anekit_builder *builder, const anekit_type *type) {
    if (!ak_builder_is_usable(builder) || !ak_builder_note(builder, ak_type_validate(type))) {
        return NULL;
    }
    ak_graph *graph = builder->graph;
    ak_value *value = ak_builder_alloc(builder, 1, sizeof *value);
    if (value == NULL ||
        !ak_builder_note(builder, ak_reserve(&graph->values, &builder->value_capacity,
                                             graph->value_count + 1, sizeof(ak_value *)))) {
        return NULL;
    }
    value->array.type = *type;
    value->block = builder->block;
    value->location = builder->location;
    value->id = graph->value_count++;
    graph->values[value->id] = value;
    return value;
}

anekit_status ak_builder_check_scope(const anekit_builder *builder, const ak_value *value) {
    if (value == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the value is null");
    }
    for (const ak_block *block = builder->block; block != NULL; block = block->parent) {
        if (value->block == block) {
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_DATA, "the value belongs to another builder or a closed block");
}

static ak_value *value_named(const anekit_builder *builder, const char *name) {
    return ak_name_map_get(&builder->names, name, strlen(name));
}

static bool is_port(const anekit_builder *builder, const ak_value *value) {
    return value->name != NULL && value_named(builder, value->name) == value;
}

void ak_builder_name(anekit_builder *builder, ak_value *value, const char *name) {
    if (ak_builder_is_usable(builder) && value != NULL && !is_port(builder, value)) {
        value->name = ak_builder_copy_string(builder, name);
    }
}

static anekit_status name_port(anekit_builder *builder, ak_value *value, const char *name) {
    if (name == NULL || name[0] == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "an input or output needs a name");
    }
    if (value_named(builder, name) != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "another input or output is already named '%s'", name);
    }
    value->name = ak_builder_copy_string(builder, name);
    if (value->name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&builder->names, value->name, strlen(name), value);
}

static void append_value(anekit_builder *builder, ak_value ***values, size_t *count,
                         size_t *capacity, ak_value *value) {
    if (ak_builder_note(builder, ak_arena_reserve(&builder->graph->arena, values, capacity,
                                                  *count + 1, sizeof(ak_value *)))) {
        (*values)[(*count)++] = value;
    }
}

anekit_value *anekit_builder_input(anekit_builder *builder, const char *name,
                                   const anekit_type *type) {
    if (!ak_builder_is_usable(builder)) {
        return NULL;
    }
    if (type == NULL) {
        ak_builder_note(builder, ak_fail(ANEKIT_INVALID_ARGUMENT, "an input needs a type"));
        return NULL;
    }
    ak_value *value = ak_builder_new_value(builder, type);
    if (value == NULL) {
        return NULL;
    }
    if (builder->depth == 0) {
        ak_builder_note(builder, name_port(builder, value, name));
    } else {
        ak_builder_name(builder, value, name);
    }
    append_value(builder, &builder->block->params, &builder->block->param_count,
                 &builder->param_capacity[builder->depth], value);
    return builder->status == ANEKIT_OK ? value : NULL;
}

void anekit_builder_output(anekit_builder *builder, const char *name, anekit_value *value) {
    if (!ak_builder_is_usable(builder) ||
        !ak_builder_note(builder, ak_with_context(ak_builder_check_scope(builder, value),
                                                  "output '%s'", name != NULL ? name : ""))) {
        return;
    }
    if (name == NULL || value_named(builder, name) != value) {
        /* A value has one name, so a second port needs a value of its own. */
        if (is_port(builder, value)) {
            value = ak_emit(builder, AK_OP_identity, ANEKIT_ARGS({"x", value}));
        }
        if (value == NULL || !ak_builder_note(builder, name_port(builder, value, name))) {
            return;
        }
    }
    ak_block *body = &builder->graph->body;
    append_value(builder, &body->outputs, &body->output_count, &builder->output_capacity, value);
}

void ak_builder_open_block(anekit_builder *builder) {
    if (!ak_builder_is_usable(builder)) {
        return;
    }
    if (builder->depth == AK_MAX_NESTING) {
        ak_builder_note(builder,
                        ak_fail(ANEKIT_LIMIT, "blocks nest deeper than %d", AK_MAX_NESTING));
        return;
    }
    ak_block *block = ak_builder_alloc(builder, 1, sizeof *block);
    if (block != NULL) {
        block->parent = builder->block;
        builder->block = block;
        builder->param_capacity[++builder->depth] = 0;
    }
}

ak_block *ak_builder_close_block(anekit_builder *builder, ak_value *const *outputs, size_t count) {
    for (size_t i = 0; i < count && ak_builder_is_usable(builder); i++) {
        ak_builder_note(builder, ak_builder_check_scope(builder, outputs[i]));
    }
    if (!ak_builder_is_usable(builder)) {
        return NULL;
    }
    ak_block *block = builder->block;
    block->outputs = copy_memory(builder, outputs, count * sizeof(ak_value *));
    block->output_count = count;
    builder->block = block->parent;
    builder->depth--;
    return block->outputs != NULL ? block : NULL;
}

void ak_builder_flexible(anekit_builder *builder, const ak_flexible_input *flexible) {
    if (!ak_builder_is_usable(builder)) {
        return;
    }
    ak_graph *graph = builder->graph;
    ak_flexible_input copy = *flexible;
    copy.name = ak_builder_copy_string(builder, flexible->name);
    copy.enumerated =
        copy_memory(builder, flexible->enumerated, copy.enumerated_count * sizeof(anekit_type));
    if (ak_builder_note(builder, ak_arena_reserve(&graph->arena, &graph->flexible,
                                                  &builder->flexible_capacity,
                                                  graph->flexible_count + 1, sizeof copy))) {
        graph->flexible[graph->flexible_count++] = copy;
    }
}

static anekit_status claim_name(anekit_builder *builder, ak_value *value) {
    if (value->name == NULL) {
        const char *stem = value->producer != NULL ? value->producer->op->name : "value";
        value->name = ak_arena_format(&builder->graph->arena, "%s_%zu", stem, value->id);
    }
    while (value->name != NULL && value_named(builder, value->name) != NULL) {
        value->name = ak_arena_format(&builder->graph->arena, "%s_%zu", value->name, value->id);
    }
    if (value->name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    return ak_name_map_put(&builder->names, value->name, strlen(value->name), value);
}

/* Values that asked for a name go first, so that a made-up name never displaces one. */
static anekit_status name_values(anekit_builder *builder) {
    const ak_graph *graph = builder->graph;
    for (size_t id = 0; id < graph->value_count; id++) {
        ak_value *value = graph->values[id];
        if (value->name != NULL && value_named(builder, value->name) == NULL) {
            AK_TRY(claim_name(builder, value));
        }
    }
    for (size_t id = 0; id < graph->value_count; id++) {
        if (!is_port(builder, graph->values[id])) {
            AK_TRY(claim_name(builder, graph->values[id]));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_builder_finish(anekit_builder *builder, ak_graph **out_graph) {
    *out_graph = NULL;
    if (!ak_builder_is_usable(builder) || !ak_builder_note(builder, name_values(builder)) ||
        !ak_builder_note(builder, ak_index_ports(builder->graph))) {
        return anekit_builder_status(builder);
    }
    *out_graph = builder->graph;
    builder->graph = NULL;
    return ANEKIT_OK;
}

anekit_status anekit_builder_finish(anekit_builder *builder, anekit_model **out_model) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    ak_graph *graph = NULL;
    AK_TRY(ak_builder_finish(builder, &graph));
    anekit_model *model = NULL;
    anekit_status status = ak_model_create(&model);
    if (status == ANEKIT_OK) {
        status = ak_model_add_function(model, graph);
    }
    ak_graph_release(graph);
    if (status != ANEKIT_OK) {
        anekit_model_free(model);
        return status;
    }
    *out_model = model;
    return ANEKIT_OK;
}
