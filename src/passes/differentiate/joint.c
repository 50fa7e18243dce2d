#include "passes/differentiate/joint.h"

#include <string.h>

#include "ir/rewrite.h"
#include "passes/differentiate/sweep.h"

/* The inputs or the outputs that have a gradient. */
typedef struct chosen_ports {
    const char *kind;
    ak_gradient_pair *items;
    size_t count;
} chosen_ports;

static bool is_float_tensor(const ak_value *port) {
    return port->array.type.kind == ANEKIT_TENSOR && ak_dtype_is_float(port->array.type.dtype);
}

static bool is_chosen(const chosen_ports *chosen, const ak_value *port) {
    for (size_t i = 0; i < chosen->count; i++) {
        if (chosen->items[i].value == port) {
            return true;
        }
    }
    return false;
}

static anekit_status choose_named(chosen_ports *chosen, ak_value *const *ports, size_t port_count,
                                  const char *name) {
    for (size_t i = 0; name != NULL && i < port_count; i++) {
        if (strcmp(ports[i]->name, name) != 0) {
            continue;
        }
        if (!is_float_tensor(ports[i])) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "%s '%s' is %s, but only a float tensor has a gradient", chosen->kind,
                           name, AK_TYPE_TEXT(&ports[i]->array.type));
        }
        if (is_chosen(chosen, ports[i])) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s '%s' is named twice", chosen->kind, name);
        }
        chosen->items[chosen->count++].value = ports[i];
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "the function has no %s named '%s'", chosen->kind,
                   name != NULL ? name : "");
}

static anekit_status choose_ports(chosen_ports *chosen, ak_value *const *ports, size_t port_count,
                                  const char *const *names, size_t name_count, ak_arena *arena) {
    chosen->items = ak_arena_alloc(arena, port_count + 1, sizeof *chosen->items);
    if (chosen->items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < name_count; i++) {
        AK_TRY(choose_named(chosen, ports, port_count, names != NULL ? names[i] : NULL));
    }
    for (size_t i = 0; name_count == 0 && i < port_count; i++) {
        if (is_float_tensor(ports[i]) && !is_chosen(chosen, ports[i])) {
            chosen->items[chosen->count++].value = ports[i];
        }
    }
    if (chosen->count == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the function has no float %s", chosen->kind);
    }
    return ANEKIT_OK;
}

static anekit_status copy_forward(ak_rewriter *rewriter) {
    const ak_block *body = &rewriter->source->body;
    anekit_builder *builder = rewriter->builder;
    for (size_t i = 0; i < body->param_count; i++) {
        const ak_value *input = body->params[i];
        if (input->array.type.kind == ANEKIT_STATE) {
            return ak_fail(ANEKIT_UNSUPPORTED,
                           "'%s' is a state, which has no gradient; make it an input and an output",
                           input->name);
        }
        rewriter->mapped[input->id] = anekit_builder_input(builder, input->name, ak_type_of(input));
    }
    AK_EACH_NODE (node, body) {
        ak_rewrite_copy(rewriter, node);
        AK_TRY(ak_with_node(anekit_builder_status(builder), node));
    }
    for (size_t i = 0; i < body->output_count; i++) {
        const ak_value *output = body->outputs[i];
        anekit_builder_output(builder, output->name, ak_rewrite_value(rewriter, output));
    }
    return anekit_builder_status(builder);
}

static const char *gradient_name(anekit_builder *builder, const ak_value *port, ak_arena *arena) {
    const char *name = ak_arena_format(arena, "%s" AK_GRADIENT_SUFFIX, port->name);
    ak_builder_note(builder, name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    return name;
}

static anekit_status add_backward(anekit_builder *builder, const ak_gradient_spec *spec,
                                  ak_arena *arena) {
    const ak_block *body = &ak_builder_graph(builder)->body;
    chosen_ports inputs = {"input"};
    chosen_ports outputs = {"output"};
    AK_TRY(choose_ports(&inputs, body->params, body->param_count, spec->inputs, spec->input_count,
                        arena));
    AK_TRY(choose_ports(&outputs, body->outputs, body->output_count, spec->outputs,
                        spec->output_count, arena));
    for (size_t i = 0; i < outputs.count; i++) {
        const ak_value *output = outputs.items[i].value;
        outputs.items[i].gradient = anekit_builder_input(
            builder, gradient_name(builder, output, arena), ak_type_of(output));
    }
    AK_TRY(ak_sweep_backward(builder, outputs.items, outputs.count, inputs.items, inputs.count));
    for (size_t i = 0; i < inputs.count; i++) {
        anekit_builder_output(builder, gradient_name(builder, inputs.items[i].value, arena),
                              inputs.items[i].gradient);
    }
    return ANEKIT_OK;
}

static anekit_status build(ak_rewriter *rewriter, const ak_gradient_spec *spec, ak_arena *arena,
                           ak_joint *joint) {
    const ak_graph *source = rewriter->source;
    /* The gradient of pixel_shuffle is an op of ios16. */
    ak_opset opset = source->opset > AK_IOS16 ? source->opset : AK_IOS16;
    AK_TRY(ak_builder_create(source->name, opset, &rewriter->builder));
    AK_TRY(copy_forward(rewriter));
    joint->forward_inputs = source->body.param_count;
    joint->forward_outputs = source->body.output_count;
    joint->forward_values = ak_builder_graph(rewriter->builder)->value_count;
    AK_TRY(add_backward(rewriter->builder, spec, arena));
    return ak_builder_finish(rewriter->builder, &joint->graph);
}

anekit_status ak_joint_create(const ak_graph *source, const ak_gradient_spec *spec,
                              ak_joint *out_joint) {
    *out_joint = (ak_joint){0};
    ak_arena arena = {0};
    ak_rewriter rewriter = {.source = source};
    rewriter.mapped = ak_arena_alloc(&arena, source->value_count + 1, sizeof(ak_value *));
    anekit_status status =
        rewriter.mapped != NULL ? build(&rewriter, spec, &arena, out_joint) : ANEKIT_OUT_OF_MEMORY;
    anekit_builder_free(rewriter.builder);
    ak_arena_free(&arena);
    return status;
}
