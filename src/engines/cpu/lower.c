#include "engines/cpu/lower.h"

#include "base/memory.h"
#include "engines/cpu/codes.h"
#include "kernels/reference/reference.h"

static ak_lowering *const movers[AK_OP_COUNT] = {
    [AK_OP_identity] = ak_lower_reshape,
    [AK_OP_reshape] = ak_lower_reshape,
    [AK_OP_reshape_like] = ak_lower_reshape,
    [AK_OP_squeeze] = ak_lower_reshape,
    [AK_OP_expand_dims] = ak_lower_reshape,
    [AK_OP_flatten2d] = ak_lower_reshape,
    [AK_OP_transpose] = ak_lower_transpose,
    [AK_OP_slice_by_index] = ak_lower_slice,
    [AK_OP_slice_by_size] = ak_lower_slice,
    [AK_OP_split] = ak_lower_split,
    [AK_OP_reverse] = ak_lower_reverse,
    [AK_OP_concat] = ak_lower_concat,
    [AK_OP_pad] = ak_lower_pad,
    [AK_OP_tile] = ak_lower_tile,
    [AK_OP_read_state] = ak_lower_state,
    [AK_OP_slice_update] = ak_lower_slice_update,
    [AK_OP_quantize] = ak_lower_codes,
    [AK_OP_dequantize] = ak_lower_codes,
    [AK_OP_write_state] = ak_lower_state,
};

/* Any other op may be elementwise; ak_lower_elementwise knows which. */
static ak_lowering *const computers[AK_OP_COUNT] = {
    [AK_OP_matmul] = ak_lower_matmul,
    [AK_OP_linear] = ak_lower_linear,
    [AK_OP_einsum] = ak_lower_einsum,
    [AK_OP_scaled_dot_product_attention] = ak_lower_attention,
    [AK_OP_conv] = ak_lower_conv,
    [AK_OP_conv_transpose] = ak_lower_conv,
    [AK_OP_max_pool] = ak_lower_pool,
    [AK_OP_avg_pool] = ak_lower_pool,
    [AK_OP_softmax] = ak_lower_rows,
    [AK_OP_layer_norm] = ak_lower_rows,
    [AK_OP_instance_norm] = ak_lower_rows,
    [AK_OP_reduce_sum] = ak_lower_rows,
    [AK_OP_reduce_mean] = ak_lower_rows,
    [AK_OP_reduce_sum_square] = ak_lower_rows,
    [AK_OP_reduce_max] = ak_lower_rows,
    [AK_OP_reduce_min] = ak_lower_rows,
    [AK_OP_lstm] = ak_lower_lstm,
    [AK_OP_resize] = ak_lower_resize,
    [AK_OP_resize_bilinear] = ak_lower_resize,
    [AK_OP_resize_nearest_neighbor] = ak_lower_resize,
    [AK_OP_upsample_bilinear] = ak_lower_resize,
    [AK_OP_upsample_nearest_neighbor] = ak_lower_resize,
};

static bool every_value(const ak_node *node, bool (*holds)(const ak_value *value)) {
    for (size_t i = 0; i < node->input_count; i++) {
        if (!holds(node->inputs[i].value)) {
            return false;
        }
    }
    for (size_t i = 0; i < node->result_count; i++) {
        if (!holds(node->results[i])) {
            return false;
        }
    }
    return true;
}

static bool is_static(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return value->is_constant || (type->kind != ANEKIT_LIST && ak_type_is_static(type));
}

static bool is_viewable(const ak_value *value) {
    const anekit_type *type = &value->array.type;
    return (type->kind == ANEKIT_TENSOR || type->kind == ANEKIT_STATE) &&
           anekit_type_count(type) > 0 && ak_dtype_size(type->dtype) > 0;
}

bool ak_is_plain_float(const ak_node *node) {
    if (node->result_count == 0 || !every_value(node, is_viewable)) {
        return false;
    }
    anekit_dtype dtype = node->results[0]->array.type.dtype;
    return dtype == ANEKIT_FP16 || dtype == ANEKIT_FP32;
}

bool ak_is_known_number(const ak_value *value) {
    return value->array.data != NULL && anekit_type_count(&value->array.type) == 1;
}

/* A shape that was only declared, and rests on run-time operands, must be checked at each run. */
static bool has_proven_shapes(ak_plan *plan, const ak_node *node) {
    anekit_type *types = ak_alloc(node->result_count, sizeof *types);
    if (types == NULL) {
        return ak_plan_note(plan, ANEKIT_OUT_OF_MEMORY);
    }
    bool is_proven = ak_infer_types(&(ak_call){node}, types) == ANEKIT_OK;
    for (size_t i = 0; i < node->result_count; i++) {
        is_proven = is_proven && ak_type_is_static(&types[i]);
    }
    ak_free(types);
    return is_proven;
}

static bool lower_tuned(ak_plan *plan, const ak_node *node) {
    ak_op_id op = node->op->id;
    if (!every_value(node, is_viewable)) {
        return false;
    }
    if (movers[op] != NULL) {
        return movers[op](plan, node);
    }
    ak_lowering *lowering = computers[op] != NULL ? computers[op] : ak_lower_elementwise;
    if (ak_is_plain_float(node) &&
        (ak_lower_attention_weights(plan, node) || lowering(plan, node))) {
        return true;
    }
    return ak_lower_lines(plan, node);
}

static void lower_node(ak_plan *plan, const ak_node *node) {
    if (ak_op_is_constexpr(node->op)) {
        return; /* expanded by the first node that cannot use it as it is */
    }
    bool is_plannable =
        node->block_count == 0 && every_value(node, is_static) && has_proven_shapes(plan, node);
    if (is_plannable && lower_tuned(plan, node)) {
        return;
    }
    if (is_plannable && ak_reference_exists(node->op->id)) {
        ak_lower_reference(plan, node);
    } else {
        ak_lower_interpreted(plan, node);
    }
}

typedef struct use_finder {
    ak_plan *plan;
    ak_arena *arena;
    ak_use **last_users; /* by value id */
    ak_use user;
} use_finder;

static void note_use(void *context, const ak_value *value) {
    use_finder *finder = context;
    ak_value_plan *planned = &finder->plan->values[value->id];
    planned->use_count++;
    if (value->is_constant) {
        return;
    }
    ak_use *use = ak_arena_copy(finder->arena, &finder->user, sizeof *use);
    if (ak_plan_note(finder->plan, use != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY)) {
        ak_use **last = &finder->last_users[value->id];
        *(*last != NULL ? &(*last)->next : &planned->users) = use;
        *last = use;
    }
}

static anekit_status find_uses(ak_plan *plan, ak_arena *arena) {
    const ak_block *body = &plan->graph->body;
    use_finder finder = {plan, arena};
    finder.last_users = ak_arena_alloc(arena, plan->graph->value_count, sizeof(ak_use *));
    if (finder.last_users == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_EACH_NODE (node, body) {
        finder.user.node = node;
        finder.user.position++;
        ak_node_visit_uses(node, note_use, &finder);
    }
    for (size_t i = 0; i < body->output_count; i++) {
        plan->values[body->outputs[i]->id].use_count++;
    }
    return plan->status;
}

static anekit_status lower_nodes(ak_plan *plan) {
    AK_EACH_NODE (node, &plan->graph->body) {
        ak_claim_attention(plan, node);
        ak_claim_attention_weights(plan, node);
        ak_claim_dequantize(plan, node);
    }
    AK_EACH_NODE (node, &plan->graph->body) {
        if (node->result_count == 0 || !plan->values[node->results[0]->id].is_fused) {
            lower_node(plan, node);
            AK_TRY(ak_with_node(plan->status, node));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_lower_graph(ak_plan *plan) {
    ak_arena arena = {0};
    anekit_status status = find_uses(plan, &arena);
    if (status == ANEKIT_OK) {
        status = lower_nodes(plan);
    }
    ak_arena_free(&arena);
    return status;
}
