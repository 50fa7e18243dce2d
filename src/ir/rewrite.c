#include "ir/rewrite.h"

#include "base/memory.h"

ak_value *ak_rewrite_value(ak_rewriter *rewriter, const ak_value *source_value) {
    ak_value **mapped = &rewriter->mapped[source_value->id];
    if (*mapped == NULL && source_value->is_constant) {
        *mapped = ak_builder_import(rewriter->builder, source_value);
    }
    return *mapped;
}

ak_value *ak_rewrite_input(ak_rewriter *rewriter, const ak_node *node, const char *param) {
    const ak_value *input = ak_node_input(node, param);
    return input != NULL ? ak_rewrite_value(rewriter, input) : NULL;
}

ak_args ak_rewrite_args(ak_rewriter *rewriter, const ak_node *node) {
    ak_args args = ak_args_of(node);
    for (size_t i = 0; i < args.count; i++) {
        args.items[i].value = ak_rewrite_value(rewriter, args.items[i].value);
    }
    return args;
}

void ak_rewrite_bind(ak_rewriter *rewriter, const ak_value *source_value, ak_value *value) {
    rewriter->mapped[source_value->id] = value;
    if (value != NULL && value->name == NULL) {
        ak_builder_name(rewriter->builder, value, source_value->name);
    }
}

static anekit_status rewrite_nodes(ak_rewriter *rewriter, const ak_block *block,
                                   const anekit_type *param_types) {
    anekit_builder *builder = rewriter->builder;
    for (size_t i = 0; i < block->param_count; i++) {
        const ak_value *param = block->params[i];
        const anekit_type *type = param_types != NULL ? &param_types[i] : &param->array.type;
        rewriter->mapped[param->id] = anekit_builder_input(builder, param->name, type);
    }
    AK_TRY(anekit_builder_status(builder));
    AK_EACH_NODE (node, block) {
        ak_builder_locate(builder, node->location);
        if (rewriter->rule != NULL) {
            ak_builder_note(builder, rewriter->rule(rewriter, node));
        } else {
            ak_rewrite_copy(rewriter, node);
        }
        anekit_status status = anekit_builder_status(builder);
        if (status != ANEKIT_OK) {
            return ak_with_node(status, node);
        }
    }
    return ANEKIT_OK;
}

static ak_block *rewrite_block(ak_rewriter *rewriter, const ak_block *block, ak_arena *arena) {
    ak_value **outputs = ak_arena_alloc(arena, block->output_count, sizeof(ak_value *));
    if (outputs == NULL) {
        ak_builder_note(rewriter->builder, ANEKIT_OUT_OF_MEMORY);
        return NULL;
    }
    ak_builder_open_block(rewriter->builder);
    ak_builder_note(rewriter->builder, rewrite_nodes(rewriter, block, NULL));
    for (size_t i = 0; i < block->output_count; i++) {
        outputs[i] = ak_rewrite_value(rewriter, block->outputs[i]);
    }
    return ak_builder_close_block(rewriter->builder, outputs, block->output_count);
}

static ak_node *copy_node(ak_rewriter *rewriter, const ak_node *node, anekit_arg *args,
                          anekit_type *declared) {
    for (size_t i = 0; i < node->input_count; i++) {
        args[i].name = node->op->params[node->inputs[i].param].name;
        args[i].value = ak_rewrite_value(rewriter, node->inputs[i].value);
    }
    for (size_t i = 0; i < node->result_count; i++) {
        declared[i] = node->results[i]->array.type;
    }
    ak_arena arena = {0};
    ak_block **blocks = NULL;
    if (node->block_count > 0) {
        blocks = ak_arena_alloc(&arena, node->block_count, sizeof(ak_block *));
        ak_builder_note(rewriter->builder, blocks != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    }
    for (size_t i = 0; blocks != NULL && i < node->block_count; i++) {
        blocks[i] = rewrite_block(rewriter, node->blocks[i], &arena);
    }
    ak_builder_locate(rewriter->builder, node->location);
    ak_node_spec spec = {.op = node->op,
                         .args = args,
                         .arg_count = node->input_count,
                         .label = node->label,
                         .blocks = blocks,
                         .block_count = node->block_count,
                         .declared = declared,
                         .declared_count = node->result_count};
    ak_node *copy = ak_builder_node(rewriter->builder, &spec);
    ak_arena_free(&arena);
    return copy;
}

ak_node *ak_rewrite_copy(ak_rewriter *rewriter, const ak_node *node) {
    anekit_arg *args = ak_alloc(node->input_count, sizeof *args);
    anekit_type *declared = ak_alloc(node->result_count, sizeof *declared);
    ak_node *copy = NULL;
    if (args != NULL && declared != NULL) {
        copy = copy_node(rewriter, node, args, declared);
    } else {
        ak_builder_note(rewriter->builder, ANEKIT_OUT_OF_MEMORY);
    }
    ak_free(args);
    ak_free(declared);
    for (size_t i = 0; copy != NULL && i < node->result_count; i++) {
        ak_rewrite_bind(rewriter, node->results[i], copy->results[i]);
    }
    return copy;
}

static anekit_status rewrite_graph(ak_rewriter *rewriter, const ak_rewrite_options *options,
                                   ak_graph **out_graph) {
    const ak_graph *source = rewriter->source;
    ak_opset opset = options->opset != 0 ? options->opset : source->opset;
    AK_TRY(ak_builder_create(source->name, opset, &rewriter->builder));
    for (size_t i = 0; options->input_types == NULL && i < source->flexible_count; i++) {
        ak_builder_flexible(rewriter->builder, &source->flexible[i]);
    }
    AK_TRY(rewrite_nodes(rewriter, &source->body, options->input_types));
    for (size_t i = 0; i < source->body.output_count; i++) {
        const ak_value *output = source->body.outputs[i];
        anekit_builder_output(rewriter->builder, output->name, ak_rewrite_value(rewriter, output));
        /* An output listed twice must find the identity that it may have been given. */
        const ak_block *body = &ak_builder_graph(rewriter->builder)->body;
        if (body->output_count == i + 1) {
            rewriter->mapped[output->id] = body->outputs[i];
        }
    }
    return ak_builder_finish(rewriter->builder, out_graph);
}

anekit_status ak_rewrite(const ak_graph *source, const ak_rewrite_options *options,
                         ak_graph **out_graph) {
    *out_graph = NULL;
    ak_rewriter rewriter = {.source = source, .rule = options->rule, .context = options->context};
    rewriter.mapped = ak_alloc(source->value_count, sizeof(ak_value *));
    if (rewriter.mapped == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = rewrite_graph(&rewriter, options, out_graph);
    anekit_builder_free(rewriter.builder);
    ak_free(rewriter.mapped);
    return status;
}
