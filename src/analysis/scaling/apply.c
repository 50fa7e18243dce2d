/* Rewrites a graph so that its values are held at the planned scales.
 *
 * The rewriter's own mapping always gives a value at its true scale, so any op can simply be
 * copied. The scaled form is kept beside it, and pruning then removes whichever of the two is not
 * used. */
#include <math.h>

#include "analysis/scaling/plan.h"
#include "base/checked.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "ir/call.h"
#include "ir/emit.h"
#include "ir/rewrite.h"
#include "passes/prune.h"

/* Factors stay well inside fp16's normal range; a larger change takes several. */
#define MOST_FACTOR_BITS 12

typedef struct held_value {
    ak_value *planned; /* at the plan's exponent; null if that is 0 */
    ak_value *other;   /* the latest form at some other exponent */
    int other_exponent;
} held_value;

typedef struct scaler {
    const ak_scale_plan *plans;
    held_value *held; /* by source value id */
} scaler;

/* Apple's compiler folds a constant factor into the weights of a neighbouring layer, which would
 * put the sum back where it was (rule N11). So the factor is computed at run time, from an element
 * of `x` held between the factor and itself. The model's inputs need not change for that. */
static ak_value *unfoldable_factor(anekit_builder *builder, ak_value *x, double factor) {
    const int64_t begin[ANEKIT_MAX_RANK] = {0};
    const int64_t size[ANEKIT_MAX_RANK] = {1, 1, 1, 1, 1, 1, 1, 1};
    ak_value *element = ak_emit_box(builder, x, begin, size);
    ak_value *at_most = ak_emit_with_number(builder, AK_OP_minimum, element, factor);
    return ak_emit_with_number(builder, AK_OP_maximum, at_most, factor);
}

static ak_value *multiply(anekit_builder *builder, ak_value *x, int bits) {
    while (bits != 0) {
        int step = (int)ak_clamp(bits, -MOST_FACTOR_BITS, MOST_FACTOR_BITS);
        x = ak_emit_binary(builder, AK_OP_mul, x, unfoldable_factor(builder, x, ldexp(1, step)));
        bits -= step;
    }
    return x;
}

static ak_value *scaled_constant(anekit_builder *builder, const anekit_array *source, int bits) {
    ak_value *constant = ak_builder_blank(builder, &source->type);
    int64_t count = constant != NULL ? anekit_type_count(&source->type) : 0;
    double factor = ldexp(1, bits);
    for (int64_t i = 0; i < count; i++) {
        double value = anekit_array_get(source, i) * factor;
        /* A lone small number is an epsilon, which must go on keeping a divisor from zero. */
        if (count == 1 && value != 0 && fabs(value) < AK_FP16_LEAST) {
            value = copysign(AK_FP16_LEAST, value);
        }
        anekit_array_set(&constant->array, i, value);
    }
    return constant;
}

static ak_value *at_exponent(ak_rewriter *rewriter, const ak_value *source, int exponent) {
    const scaler *job = rewriter->context;
    held_value *held = &job->held[source->id];
    int planned = job->plans[source->id].exponent;
    if (exponent == 0) {
        return ak_rewrite_value(rewriter, source);
    }
    if (exponent == planned) {
        return held->planned;
    }
    if (held->other == NULL || held->other_exponent != exponent) {
        held->other_exponent = exponent;
        held->other = source->is_constant
                          ? scaled_constant(rewriter->builder, &source->array, exponent)
                          : multiply(rewriter->builder, at_exponent(rewriter, source, planned),
                                     exponent - planned);
    }
    return held->other;
}

/* The exponent at which the node takes the operand at `slot`. */
static int slot_exponent(const ak_node *node, const ak_scale_role *role,
                         const ak_scale_plan *result, size_t slot) {
    const ak_param *param = &node->op->params[node->inputs[slot].param];
    if (ak_operand_takes_scale(node, role, slot)) {
        return result->operand_exponents[slot == 1];
    }
    if (role->kind == AK_SCALE_SUM) {
        return node->inputs[slot].param == ak_op_param_index(node->op, "bias") ? result->exponent
                                                                               : 0;
    }
    for (size_t i = 0; i < AK_MAX_SCALED_PARAMS && role->params[i].name != NULL; i++) {
        if (param == &node->op->params[ak_op_param_index(node->op, role->params[i].name)]) {
            return role->params[i].degree * result->operand_exponents[0];
        }
    }
    return 0;
}

/* `args` has room for the node's inputs and its scaled parameters. Returns how many it filled. */
static size_t fill_args(ak_rewriter *rewriter, const ak_node *node, anekit_arg *args) {
    const scaler *job = rewriter->context;
    const ak_scale_plan *result = &job->plans[node->results[0]->id];
    ak_scale_role role = ak_scale_role_of(node);
    size_t count = 0;
    for (; count < node->input_count; count++) {
        const ak_input *input = &node->inputs[count];
        int exponent = slot_exponent(node, &role, result, count);
        args[count].name = node->op->params[input->param].name;
        args[count].value = at_exponent(rewriter, input->value, exponent);
    }
    for (size_t i = 0; i < AK_MAX_SCALED_PARAMS && role.params[i].name != NULL; i++) {
        const ak_scaled_param *param = &role.params[i];
        if (ak_node_input(node, param->name) == NULL) {
            double value = ldexp(ak_call_number(&(ak_call){node}, param->name),
                                 param->degree * result->operand_exponents[0]);
            anekit_dtype dtype = node->results[0]->array.type.dtype;
            args[count++] =
                (anekit_arg){param->name, anekit_builder_scalar(rewriter->builder, dtype, value)};
        }
    }
    return count;
}

static anekit_status scale_node(ak_rewriter *rewriter, const ak_node *node) {
    const scaler *job = rewriter->context;
    anekit_builder *builder = rewriter->builder;
    const ak_scale_plan *plan = node->result_count > 0 ? &job->plans[node->results[0]->id] : NULL;
    if (plan == NULL || (plan->operand_exponents[0] == 0 && plan->operand_exponents[1] == 0)) {
        ak_rewrite_copy(rewriter, node);
        return anekit_builder_status(builder);
    }
    anekit_arg *args = ak_alloc(node->input_count + AK_MAX_SCALED_PARAMS, sizeof *args);
    if (args == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_node_spec spec = {node->op, args, fill_args(rewriter, node, args), node->label};
    /* The result of a slice at a run-time position has a static size only by declaration. */
    spec.declared = node->result_count == 1 ? &node->results[0]->array.type : NULL;
    spec.declared_count = spec.declared != NULL;
    const ak_node *scaled = ak_builder_node(builder, &spec);
    ak_free(args);
    for (size_t i = 0; scaled != NULL && i < node->result_count; i++) {
        const ak_value *source = node->results[i];
        job->held[source->id].planned = scaled->results[i];
        ak_rewrite_bind(rewriter, source,
                        multiply(builder, scaled->results[i], -job->plans[source->id].exponent));
    }
    return anekit_builder_status(builder);
}

anekit_status ak_apply_scales(const ak_graph *graph, const ak_scale_plan *plans,
                              ak_graph **out_graph) {
    *out_graph = NULL;
    scaler job = {plans, ak_alloc(graph->value_count + 1, sizeof(held_value))};
    if (job.held == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_graph *both_forms = NULL;
    anekit_status status = ak_rewrite(graph, &(ak_rewrite_options){scale_node, &job}, &both_forms);
    if (status == ANEKIT_OK) {
        status = ak_prune(both_forms, out_graph);
    }
    ak_graph_release(both_forms);
    ak_free(job.held);
    return status;
}
