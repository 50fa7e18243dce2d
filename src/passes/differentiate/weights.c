#include "passes/differentiate/weights.h"

#include <string.h>

#include "base/memory.h"
#include "ir/rewrite.h"
#include "passes/differentiate/rule.h"

typedef struct constant_uses {
    bool is_read;
    bool is_weight;           /* it has several elements, or a layer calls it a weight or a bias */
    const ak_node *needed_by; /* an op that takes it only as a constant */
    bool is_chosen;
} constant_uses;

typedef struct survey {
    const ak_graph *graph;
    constant_uses *uses; /* by value id */
    const ak_value **chosen;
    size_t chosen_count;
    const anekit_weights *replacements; /* one for each chosen constant; null makes them inputs */
    bool has_started;
    ak_arena arena;
} survey;

/* The layers that are written out when their weights become inputs, and those parameters. */
static const struct layer_weights {
    const char *factor;
    const char *offset;
} layers[AK_OP_COUNT] = {
    [AK_OP_linear] = {"weight", "bias"},         [AK_OP_conv] = {"weight", "bias"},
    [AK_OP_conv_transpose] = {"weight", "bias"}, [AK_OP_layer_norm] = {"gamma", "beta"},
    [AK_OP_instance_norm] = {"gamma", "beta"},   [AK_OP_batch_norm] = {"gamma", "beta"},
    [AK_OP_prelu] = {"alpha", "alpha"},
};

static bool is_layer_weight(const ak_node *node, const ak_param *param) {
    const struct layer_weights *layer = &layers[node->op->id];
    return layer->factor != NULL &&
           (strcmp(param->name, layer->factor) == 0 || strcmp(param->name, layer->offset) == 0);
}

static void survey_block(survey *found, const ak_block *block) {
    AK_EACH_NODE (node, block) {
        for (size_t slot = 0; slot < node->input_count; slot++) {
            const ak_value *value = node->inputs[slot].value;
            const ak_param *param = &node->op->params[node->inputs[slot].param];
            if (!value->is_constant || !ak_dtype_is_float(value->array.type.dtype)) {
                continue;
            }
            constant_uses *uses = &found->uses[value->id];
            bool in_layer = is_layer_weight(node, param);
            uses->is_read = true;
            uses->is_weight |= in_layer || anekit_type_count(ak_type_of(value)) > 1;
            uses->needed_by = !in_layer && (param->flags & AK_CONSTANT) ? node : uses->needed_by;
        }
        for (size_t i = 0; i < node->block_count; i++) {
            survey_block(found, node->blocks[i]);
        }
    }
}

static anekit_status open_survey(survey *found, const ak_graph *graph) {
    *found = (survey){.graph = graph};
    found->uses = ak_arena_alloc(&found->arena, graph->value_count + 1, sizeof(constant_uses));
    found->chosen = ak_arena_alloc(&found->arena, graph->value_count + 1, sizeof(ak_value *));
    if (found->uses == NULL || found->chosen == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    survey_block(found, &graph->body);
    return ANEKIT_OK;
}

static void choose(survey *found, size_t id) {
    found->uses[id].is_chosen = true;
    found->chosen[found->chosen_count++] = found->graph->values[id];
}

static anekit_status choose_named(survey *found, const char *name) {
    for (size_t id = 0; name != NULL && id < found->graph->value_count; id++) {
        if (found->uses[id].is_read && strcmp(found->graph->values[id]->name, name) == 0) {
            if (found->uses[id].is_chosen) {
                return ak_fail(ANEKIT_INVALID_ARGUMENT, "weight '%s' is named twice", name);
            }
            choose(found, id);
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "the function reads no float constant named '%s'",
                   name != NULL ? name : "");
}

static ak_value *converted(anekit_builder *builder, const ak_value *old,
                           const anekit_array *array) {
    ak_value *constant = ak_builder_blank(builder, ak_type_of(old));
    int64_t count = constant != NULL ? anekit_type_count(&array->type) : 0;
    for (int64_t i = 0; i < count; i++) {
        anekit_array_set(&constant->array, i, anekit_array_get(array, i));
    }
    return constant;
}

static void bind_chosen(ak_rewriter *rewriter, const survey *found) {
    for (size_t i = 0; i < found->chosen_count; i++) {
        const ak_value *old = found->chosen[i];
        ak_rewrite_bind(
            rewriter, old,
            found->replacements != NULL
                ? converted(rewriter->builder, old, &found->replacements->items[i].array)
                : anekit_builder_input(rewriter->builder, old->name, ak_type_of(old)));
    }
}

/* The layer with its factor applied, but not its offset. */
static ak_value *emit_unshifted(ak_rewriter *rewriter, const ak_node *node, ak_value *factor) {
    anekit_builder *builder = rewriter->builder;
    ak_value *x = ak_rewrite_input(rewriter, node, "x");
    if (node->op->id == AK_OP_linear) {
        factor = ak_emit_cast(builder, factor, ak_type_of(x)->dtype);
        return ak_emit_matmul(builder, x, false, factor, true);
    }
    ak_args args = ak_rewrite_args(rewriter, node);
    ak_args_set(&args, layers[node->op->id].offset, NULL);
    ak_args_set(&args, "gamma", NULL);
    ak_value *y = ak_emit_args(builder, node->op->id, &args);
    if (node->op->category == AK_CATEGORY_CONVOLUTION || factor == NULL) {
        return y;
    }
    factor = ak_emit_along(builder, factor, y, ak_gain_axes(&(ak_call){node}));
    return ak_emit_binary(builder, AK_OP_mul, y, factor);
}

static ak_value *emit_prelu(anekit_builder *builder, ak_value *x, ak_value *alpha) {
    ak_value *positive = ak_emit_unary(builder, AK_OP_relu, x);
    ak_value *negative = ak_emit_binary(builder, AK_OP_sub, x, positive);
    negative =
        ak_emit_binary(builder, AK_OP_mul, negative, ak_emit_along(builder, alpha, x, 1U << 1));
    return ak_emit_binary(builder, AK_OP_add, positive, negative);
}

static ak_value *emit_layer(ak_rewriter *rewriter, const ak_node *node, ak_value *factor,
                            ak_value *offset) {
    anekit_builder *builder = rewriter->builder;
    if (node->op->id == AK_OP_prelu) {
        return emit_prelu(builder, ak_rewrite_input(rewriter, node, "x"), factor);
    }
    ak_value *y = emit_unshifted(rewriter, node, factor);
    if (offset == NULL) {
        return y;
    }
    offset = node->op->id == AK_OP_linear
                 ? ak_emit_cast(builder, offset, ak_type_of(y)->dtype)
                 : ak_emit_along(builder, offset, y, ak_gain_axes(&(ak_call){node}));
    return ak_emit_binary(builder, AK_OP_add, y, offset);
}

static bool is_computed(const ak_value *value) {
    return value != NULL && !ak_value_is_fixed(value);
}

static anekit_status rewrite_node(ak_rewriter *rewriter, const ak_node *node) {
    survey *found = rewriter->context;
    if (!found->has_started) {
        found->has_started = true;
        bind_chosen(rewriter, found);
    }
    const struct layer_weights *layer = &layers[node->op->id];
    ak_value *factor = layer->factor ? ak_rewrite_input(rewriter, node, layer->factor) : NULL;
    ak_value *offset = layer->offset ? ak_rewrite_input(rewriter, node, layer->offset) : NULL;
    if (found->replacements == NULL && (is_computed(factor) || is_computed(offset))) {
        ak_rewrite_bind(rewriter, node->results[0], emit_layer(rewriter, node, factor, offset));
    } else {
        ak_rewrite_copy(rewriter, node);
    }
    return anekit_builder_status(rewriter->builder);
}

static anekit_status rewrite(survey *found, ak_graph **out_graph) {
    return ak_rewrite(found->graph, &(ak_rewrite_options){rewrite_node, found}, out_graph);
}

static anekit_status copy_weight(const ak_value *constant, anekit_named_array *out_weight) {
    if (constant->array.data == NULL) {
        return ak_fail(ANEKIT_NOT_FOUND,
                       "weight '%s' is absent; load the model with its weights, or random ones",
                       constant->name);
    }
    size_t size = strlen(constant->name) + 1;
    char *name = ak_alloc(size, 1);
    if (name == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    out_weight->name = memcpy(name, constant->name, size);
    AK_TRY(anekit_array_create(ak_type_of(constant), &out_weight->array));
    memcpy(out_weight->array.data, constant->array.data,
           (size_t)ak_type_bytes(ak_type_of(constant)));
    return ANEKIT_OK;
}

static anekit_status expose(survey *found, const char *const *names, size_t name_count,
                            anekit_weights *weights) {
    for (size_t i = 0; i < name_count; i++) {
        AK_TRY(choose_named(found, names != NULL ? names[i] : NULL));
        const ak_node *user = found->uses[found->chosen[i]->id].needed_by;
        if (user != NULL) {
            return ak_with_node(ak_fail(ANEKIT_UNSUPPORTED, "'%s' must stay a constant here",
                                        found->chosen[i]->name),
                                user);
        }
    }
    for (size_t id = 0; name_count == 0 && id < found->graph->value_count; id++) {
        if (found->uses[id].is_weight && found->uses[id].needed_by == NULL) {
            choose(found, id);
        }
    }
    if (found->chosen_count == 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the function has no float weights to train");
    }
    weights->items = ak_alloc(found->chosen_count, sizeof *weights->items);
    if (weights->items == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    weights->count = found->chosen_count;
    for (size_t i = 0; i < weights->count; i++) {
        AK_TRY(copy_weight(found->chosen[i], &weights->items[i]));
    }
    return ANEKIT_OK;
}

anekit_status ak_expose_weights(const ak_graph *graph, const char *const *names, size_t name_count,
                                anekit_weights *weights, ak_graph **out_graph) {
    survey found;
    anekit_status status = open_survey(&found, graph);
    if (status == ANEKIT_OK) {
        status = expose(&found, names, name_count, weights);
    }
    if (status == ANEKIT_OK) {
        status = rewrite(&found, out_graph);
    }
    ak_arena_free(&found.arena);
    return status;
}

static anekit_status choose_replaced(survey *found, const anekit_named_array *weight) {
    AK_TRY(choose_named(found, weight->name));
    const anekit_type *given = &weight->array.type;
    const anekit_type *type = ak_type_of(found->chosen[found->chosen_count - 1]);
    AK_TRY(ak_with_context(ak_type_validate(given), "weight '%s'", weight->name));
    if (!ak_same_shape(given, type) || !ak_dtype_is_float(given->dtype)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "weight '%s' is %s, but %s was given", weight->name,
                       AK_TYPE_TEXT(type), AK_TYPE_TEXT(given));
    }
    if (weight->array.data == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "weight '%s' has no data", weight->name);
    }
    return ANEKIT_OK;
}

anekit_status ak_replace_weights(const ak_graph *graph, const anekit_weights *weights,
                                 ak_graph **out_graph) {
    survey found;
    anekit_status status = open_survey(&found, graph);
    found.replacements = weights;
    for (size_t i = 0; status == ANEKIT_OK && i < weights->count; i++) {
        status = choose_replaced(&found, &weights->items[i]);
    }
    if (status == ANEKIT_OK) {
        status = rewrite(&found, out_graph);
    }
    ak_arena_free(&found.arena);
    return status;
}
