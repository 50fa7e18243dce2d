/* The pass that takes every op that the ANE has to rank 4 and fp16. */
#include "target/legalize/lower.h"

#include <math.h>
#include <string.h>

#include "base/fp16.h"
#include "base/memory.h"
#include "ir/axes.h"
#include "target/legalize/constants.h"
#include "target/legalize/pass.h"
#include "target/legalize/precision.h"
#include "target/rules.h"

const ak_layout *ak_lowered(ak_lowering *lowering, const ak_value *value) {
    ak_layout *layout = &lowering->layouts[value->id];
    if (layout->base == NULL) {
        ak_value *plain = ak_rewrite_value(lowering->rewriter, value);
        bool is_code = ak_dtype_is_integer(value->array.type.dtype);
        *layout =
            ak_layout_of(is_code ? plain : ak_emit_cast(lowering->builder, plain, ANEKIT_FP16));
        layout->is_fixed = ak_value_is_fixed(value);
    }
    return layout;
}

ak_value *ak_lowered_as(ak_lowering *lowering, const ak_value *value, const anekit_type *type) {
    return ak_layout_emit(&lowering->mover, ak_lowered(lowering, value), type);
}

/* Gives a lowered value its old type and shape again, for an output or an op on the CPU. */
static void restore(void *context, const ak_value *value) {
    ak_lowering *lowering = context;
    if (lowering->rewriter->mapped[value->id] == NULL &&
        lowering->layouts[value->id].base != NULL) {
        const anekit_type *type = &value->array.type;
        ak_value *plain = ak_lowered_as(lowering, value, type);
        plain = ak_emit_cast(lowering->builder, plain, type->dtype);
        ak_rewrite_bind(lowering->rewriter, value, plain);
    }
}

/* An epsilon that an fp32 program relies on must not become zero. */
static ak_value *narrow_number(ak_lowering *lowering, const ak_node *node, const ak_param *param) {
    double number = ak_call_number(&(ak_call){node}, param->name);
    bool is_fp32 = node->results[0]->array.type.dtype == ANEKIT_FP32;
    if (is_fp32 && number > 0 && strcmp(param->name, "epsilon") == 0) {
        number = fmax(number, AK_FP16_LEAST);
    }
    return anekit_builder_scalar(lowering->builder, ANEKIT_FP16, number);
}

static ak_value *default_setting(ak_lowering *lowering, const ak_node *node,
                                 const ak_param *param) {
    if (param->default_string != NULL) {
        return anekit_builder_string(lowering->builder, param->default_string);
    }
    if ((param->flags & AK_FLOATS) && !(param->flags & AK_KNOWN)) {
        return narrow_number(lowering, node, param);
    }
    anekit_dtype dtype = param->flags & AK_INTEGERS ? ANEKIT_INT32 : ANEKIT_BOOL;
    return anekit_builder_scalar(lowering->builder, dtype, param->default_number);
}

static ak_value *given_setting(ak_lowering *lowering, const ak_node *node, const ak_param *param,
                               const ak_value *given) {
    ak_value *setting = ak_rewrite_value(lowering->rewriter, given);
    if (given->array.type.dtype != ANEKIT_FP32 || (param->flags & AK_KNOWN)) {
        return setting;
    }
    if (given->array.type.rank == 0 && given->array.data != NULL) {
        return narrow_number(lowering, node, param);
    }
    return ak_constant_of(lowering->builder, ak_emit_cast(lowering->builder, setting, ANEKIT_FP16));
}

ak_args ak_lowered_settings(ak_lowering *lowering, const ak_node *node) {
    ak_args args = {0};
    for (int i = 0; i < node->op->param_count; i++) {
        const ak_param *param = &node->op->params[i];
        const ak_value *given = ak_node_input(node, param->name);
        if (given != NULL && (param->flags & AK_CONSTANT)) {
            ak_args_set(&args, param->name, given_setting(lowering, node, param, given));
        } else if (given == NULL && param->has_default && param->since <= node->opset) {
            ak_args_set(&args, param->name, default_setting(lowering, node, param));
        }
    }
    return args;
}

static ak_layout lower_reshape(ak_lowering *lowering, const ak_node *node) {
    return *ak_lowered(lowering, ak_node_input(node, "x"));
}

static ak_layout lower_transpose(ak_lowering *lowering, const ak_node *node) {
    int perm[ANEKIT_MAX_RANK];
    const ak_value *x = ak_node_input(node, "x");
    if (!ak_builder_note(lowering->builder, ak_perm_resolve(&(ak_call){node}, perm))) {
        return (ak_layout){0};
    }
    return ak_layout_transpose(&lowering->mover, ak_lowered(lowering, x), &x->array.type, perm);
}

static ak_legalize_op *lowering_of_cast(const ak_node *node) {
    if (!ak_value_is_real(node->results[0])) {
        return NULL;
    }
    bool is_code = ak_dtype_is_integer(ak_node_input(node, "x")->array.type.dtype);
    return is_code ? ak_legalize_elementwise : lower_reshape;
}

static ak_legalize_op *lowering_of(const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_cast:
        return lowering_of_cast(node);
    case AK_OP_expand_dims:
    case AK_OP_reshape:
    case AK_OP_squeeze:
        return lower_reshape;
    case AK_OP_transpose:
        return lower_transpose;
    case AK_OP_concat:
        return ak_legalize_concat;
    case AK_OP_slice_by_index:
    case AK_OP_slice_by_size:
        return ak_legalize_slice;
    case AK_OP_reverse:
        return ak_legalize_reverse;
    case AK_OP_tile:
        return ak_legalize_tile;
    case AK_OP_select:
        return ak_legalize_elementwise;
    case AK_OP_softmax:
        return ak_legalize_softmax;
    case AK_OP_linear:
    case AK_OP_matmul:
        return ak_legalize_product;
    case AK_OP_batch_to_space:
    case AK_OP_depth_to_space:
    case AK_OP_local_response_norm:
    case AK_OP_pixel_shuffle:
    case AK_OP_pixel_unshuffle:
    case AK_OP_space_to_batch:
    case AK_OP_space_to_depth:
        return ak_legalize_image_op;
    default:
        break;
    }
    static ak_legalize_op *const by_category[AK_CATEGORY_COUNT] = {
        [AK_CATEGORY_UNARY] = ak_legalize_elementwise,
        [AK_CATEGORY_BINARY] = ak_legalize_elementwise,
        [AK_CATEGORY_ACTIVATION] = ak_legalize_elementwise,
        [AK_CATEGORY_CONVOLUTION] = ak_legalize_window,
        [AK_CATEGORY_POOLING] = ak_legalize_window,
        [AK_CATEGORY_REDUCTION] = ak_legalize_reduction,
        [AK_CATEGORY_RESIZE] = ak_legalize_image_op,
        [AK_CATEGORY_QUANTIZATION] = ak_legalize_quantization,
    };
    return by_category[node->op->category];
}

static bool has_engine_dtype(const ak_node *node, const ak_value *value) {
    anekit_dtype dtype = value->array.type.dtype;
    if (dtype == ANEKIT_INT8 || dtype == ANEKIT_UINT8) {
        return node->op->id == AK_OP_cast || node->op->category == AK_CATEGORY_QUANTIZATION ||
               ak_node_moves_data(node);
    }
    return dtype == ANEKIT_BOOL || ak_value_is_real(value);
}

/* The engine lacks these, but on zeros and ones they are other ops. */
static bool is_logic(const ak_node *node) {
    return node->op->category == AK_CATEGORY_BINARY &&
           node->inputs[0].value->array.type.dtype == ANEKIT_BOOL;
}

static bool can_lower(const ak_lowering *lowering, const ak_node *node) {
    if (!ak_node_is_static(node) || node->results[0]->block != &lowering->rewriter->source->body ||
        lowering->stays_on_cpu[node->results[0]->id] || !has_engine_dtype(node, node->results[0]) ||
        !(is_logic(node) || ak_op_is_wanted(node, lowering->chip))) {
        return false;
    }
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_input *input = &node->inputs[slot];
        bool is_data = !(node->op->params[input->param].flags & (AK_CONSTANT | AK_VECTOR));
        if (is_data && !has_engine_dtype(node, input->value)) {
            return false;
        }
    }
    return true;
}

static void name_result(ak_lowering *lowering, const ak_value *source, const ak_layout *layout) {
    if (layout->base->name != NULL) {
        return;
    }
    const char *name = source->name;
    if (layout->count > 1) {
        name = ak_arena_format(&lowering->mover.arena, "%s" AK_MOVED_SUFFIX, name);
    }
    ak_builder_name(lowering->builder, layout->base, name);
}

/* Moving an fp32 value from one CPU op to another must not take it through fp16. */
static bool is_also_copied(const ak_lowering *lowering, const ak_node *node,
                           ak_legalize_op *lower) {
    const ak_value *x = node->inputs[0].value;
    return (lower == lower_reshape || lower == lower_transpose) && node->op->id != AK_OP_cast &&
           x->array.type.dtype == ANEKIT_FP32 && lowering->rewriter->mapped[x->id] != NULL &&
           ak_made_by(lowering->rewriter->mapped[x->id], AK_OP_cast) == NULL;
}

static anekit_status lower_node(ak_rewriter *rewriter, const ak_node *node) {
    ak_lowering *lowering = rewriter->context;
    lowering->rewriter = rewriter;
    lowering->builder = rewriter->builder;
    lowering->mover.builder = rewriter->builder;

    ak_legalize_op *lower = can_lower(lowering, node) ? lowering_of(node) : NULL;
    ak_layout layout = lower != NULL ? lower(lowering, node) : (ak_layout){0};
    if (layout.base == NULL || is_also_copied(lowering, node, lower)) {
        ak_node_visit_uses(node, restore, lowering);
        ak_rewrite_copy(rewriter, node);
    }
    if (layout.base != NULL) {
        const ak_value *result = node->results[0];
        lowering->layouts[result->id] = layout;
        name_result(lowering, result, &layout);
        if (lowering->is_output[result->id]) {
            restore(lowering, result);
        }
    }
    return ANEKIT_OK;
}

static anekit_status lower_graph(ak_lowering *lowering, ak_graph **graph) {
    const ak_block *body = &(*graph)->body;
    for (size_t i = 0; i < body->output_count; i++) {
        lowering->is_output[body->outputs[i]->id] = true;
    }
    AK_TRY(ak_find_precise_ops(*graph, lowering->stays_on_cpu));
    ak_graph *lowered = NULL;
    AK_TRY(ak_rewrite(*graph, &(ak_rewrite_options){lower_node, lowering}, &lowered));
    return ak_pass_commit(graph, lowered);
}

anekit_status ak_legalize_to_rank_4(ak_graph **graph, const ak_chip *chip) {
    size_t count = (*graph)->value_count;
    ak_lowering lowering = {.chip = chip, .mover = {.chip = chip}};
    lowering.layouts = ak_alloc(count, sizeof(ak_layout));
    lowering.stays_on_cpu = ak_alloc(count, sizeof(bool));
    lowering.is_output = ak_alloc(count, sizeof(bool));
    anekit_status status = ANEKIT_OUT_OF_MEMORY;
    if (lowering.layouts != NULL && lowering.stays_on_cpu != NULL && lowering.is_output != NULL) {
        status = lower_graph(&lowering, graph);
    }
    ak_mover_free(&lowering.mover);
    ak_free(lowering.layouts);
    ak_free(lowering.stays_on_cpu);
    ak_free(lowering.is_output);
    return status;
}
