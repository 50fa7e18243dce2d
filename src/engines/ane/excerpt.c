#include "engines/ane/excerpt.h"

#include "base/memory.h"
#include "ir/emit.h"
#include "ir/rewrite.h"

typedef struct excerpter {
    ak_rewriter rewriter;
    bool *is_read; /* by value id */
    size_t port_count;
} excerpter;

static const char *name_port(excerpter *self) {
    anekit_builder *builder = self->rewriter.builder;
    const char *name =
        ak_arena_format(&ak_builder_graph(builder)->arena, "port_%05zu", self->port_count++);
    ak_builder_note(builder, name == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK);
    return name;
}

static void copy_node(excerpter *self, const ak_node *node);

/* The Neural Engine has no boolean ports, so they are fp16 here as in a segment. */
static void provide(void *context, const ak_value *value) {
    excerpter *self = context;
    anekit_builder *builder = self->rewriter.builder;
    self->is_read[value->id] = true;
    if (value->is_constant || self->rewriter.mapped[value->id] != NULL) {
        return;
    }
    if (ak_value_is_fixed(value)) {
        copy_node(self, value->producer);
        return;
    }
    anekit_type type = value->array.type;
    bool is_boolean = type.dtype == ANEKIT_BOOL;
    type.dtype = is_boolean ? ANEKIT_FP16 : type.dtype;
    ak_value *port = anekit_builder_input(builder, name_port(self), &type);
    self->rewriter.mapped[value->id] =
        is_boolean ? ak_emit_with_number(builder, AK_OP_greater, port, 0) : port;
}

static void copy_node(excerpter *self, const ak_node *node) {
    ak_node_visit_uses(node, provide, self);
    ak_rewrite_copy(&self->rewriter, node);
}

static void return_unread_results(excerpter *self, const ak_node *node) {
    anekit_builder *builder = self->rewriter.builder;
    for (size_t i = 0; i < node->result_count; i++) {
        if (self->is_read[node->results[i]->id]) {
            continue;
        }
        ak_value *value = self->rewriter.mapped[node->results[i]->id];
        if (ak_type_of(value)->dtype == ANEKIT_BOOL) {
            value = ak_emit_cast(builder, value, ANEKIT_FP16);
        }
        anekit_builder_output(builder, name_port(self), value);
    }
}

static anekit_status build(excerpter *self, const ak_node *const *nodes, size_t count,
                           ak_graph **out_graph) {
    const ak_graph *source = self->rewriter.source;
    if (self->rewriter.mapped == NULL || self->is_read == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_builder_create(source->name, source->opset, &self->rewriter.builder));
    for (size_t i = 0; i < count; i++) {
        copy_node(self, nodes[i]);
    }
    for (size_t i = 0; i < count; i++) {
        return_unread_results(self, nodes[i]);
    }
    return ak_builder_finish(self->rewriter.builder, out_graph);
}

anekit_status ak_excerpt(const ak_graph *graph, const ak_node *const *nodes, size_t count,
                         ak_graph **out_graph) {
    *out_graph = NULL;
    excerpter self = {
        .rewriter.source = graph,
        .rewriter.mapped = (ak_value **)ak_alloc(graph->value_count, sizeof(ak_value *)),
        .is_read = ak_alloc(graph->value_count, sizeof(bool)),
    };
    anekit_status status = build(&self, nodes, count, out_graph);
    anekit_builder_free(self.rewriter.builder);
    ak_free((void *)self.rewriter.mapped);
    ak_free(self.is_read);
    return status;
}
