/* Type rules of control flow, lists and state. */
#include "ir/rules/rules.h"

/* Widens `type` until it describes `other` too. False if they differ in more than sizes. */
static bool widen_to(const ak_call *call, anekit_type *type, const anekit_type *other) {
    if (type->kind != other->kind || type->rank != other->rank ||
        !ak_dtypes_agree(call, type->dtype, other->dtype)) {
        return false;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        if (type->dims[axis] != other->dims[axis]) {
            type->dims[axis] = ANEKIT_UNKNOWN_DIM;
        }
    }
    if (type->kind == ANEKIT_LIST && type->length != other->length) {
        type->length = ANEKIT_UNKNOWN_DIM;
    }
    return true;
}

static anekit_status check_arity(const ak_block *block, const char *name, size_t params,
                                 size_t outputs) {
    if (block->param_count != params || block->output_count != outputs) {
        return ak_invalid("the %s block has %zu parameters and %zu results, but needs %zu and %zu",
                          name, block->param_count, block->output_count, params, outputs);
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_cond(const ak_call *call, anekit_type *out_results) {
    const ak_block *first = call->node->blocks[0];
    const ak_block *second = call->node->blocks[1];
    AK_TRY(check_arity(first, "first", 0, first->output_count));
    AK_TRY(check_arity(second, "second", 0, first->output_count));
    for (size_t i = 0; i < first->output_count; i++) {
        const anekit_type *other = &second->outputs[i]->array.type;
        out_results[i] = first->outputs[i]->array.type;
        if (other->kind == ANEKIT_STATE) {
            return ak_invalid("result %zu is a state; read it with read_state", i);
        }
        if (!widen_to(call, &out_results[i], other)) {
            return ak_invalid("result %zu is %s in the first block, but %s in the second", i,
                              AK_TYPE_TEXT(&out_results[i]), AK_TYPE_TEXT(other));
        }
    }
    return ANEKIT_OK;
}

/* Lists may grow in a loop, so their lengths are not compared. */
static anekit_status check_binding(const ak_call *call, size_t index, const anekit_type *value,
                                   const ak_block *block) {
    const anekit_type *param = &block->params[index]->array.type;
    anekit_type comparable = *value;
    comparable.dtype = param->dtype;
    comparable.length = param->length;
    if (!ak_dtypes_agree(call, value->dtype, param->dtype) || !ak_type_refine(&comparable, param)) {
        return ak_invalid("loop variable %zu is %s, but a block takes it as %s", index,
                          AK_TYPE_TEXT(value), AK_TYPE_TEXT(param));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_while_loop(const ak_call *call, anekit_type *out_results) {
    size_t count = call->node->input_count;
    const ak_block *condition = call->node->blocks[0];
    const ak_block *body = call->node->blocks[1];
    AK_TRY(check_arity(condition, "condition", count, 1));
    AK_TRY(check_arity(body, "body", count, count));
    const anekit_type *test = &condition->outputs[0]->array.type;
    if (test->kind != ANEKIT_TENSOR || test->dtype != ANEKIT_BOOL || anekit_type_count(test) != 1) {
        return ak_invalid("the condition block gives %s, but must give one bool",
                          AK_TYPE_TEXT(test));
    }
    for (size_t i = 0; i < count; i++) {
        const anekit_type *initial = &ak_call_slot(call, i)->type;
        const anekit_type *next = &body->outputs[i]->array.type;
        AK_TRY(check_binding(call, i, initial, condition));
        AK_TRY(check_binding(call, i, initial, body));
        AK_TRY(check_binding(call, i, next, condition));
        AK_TRY(check_binding(call, i, next, body));
        /* The body may run any number of times, or not at all. */
        out_results[i] = *initial;
        (void)widen_to(call, &out_results[i], next);
    }
    return ANEKIT_OK;
}

/* Each part of `elem_shape` is integers, or the name of a size that is not known. */
static anekit_status append_element_dims(const anekit_array *part, anekit_type *list) {
    bool is_named = part->type.dtype == ANEKIT_STRING;
    for (int64_t i = 0; i < anekit_type_count(&part->type); i++) {
        int64_t dim = is_named ? ANEKIT_UNKNOWN_DIM : ak_array_get_int(part, i);
        if (dim < ANEKIT_UNKNOWN_DIM) {
            return ak_invalid("'elem_shape' holds %" PRId64 ", which is not a size", dim);
        }
        AK_TRY(ak_insert_dim(list, list->rank, dim));
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_make_list(const ak_call *call, anekit_type *out_results) {
    anekit_type *list = out_results;
    *list = (anekit_type){.kind = ANEKIT_LIST,
                          .dtype = ak_named_dtype(call, "dtype"),
                          .length = ak_call_int(call, "init_length")};
    if (ak_call_operand(call, "init_length") != NULL) {
        AK_TRY(ak_read_sizes(call, "init_length", 1, 0, &list->length));
    }
    ak_slots parts = ak_call_slots(call, "elem_shape");
    for (size_t i = 0; i < parts.count; i++) {
        AK_TRY(append_element_dims(ak_call_slot(call, parts.first + i), list));
    }
    return ANEKIT_OK;
}

/* The tensor type that a list or a state holds. */
static anekit_type content_type(const ak_call *call, const char *param) {
    const anekit_type *holder = ak_operand_type(call, param);
    return ak_tensor_type(holder->dtype, holder->rank, holder->dims);
}

anekit_status ak_infer_list_length(const ak_call *call, anekit_type *out_results) {
    (void)call;
    out_results[0] = (anekit_type){.dtype = ANEKIT_INT32};
    return ANEKIT_OK;
}

anekit_status ak_infer_list_read(const ak_call *call, anekit_type *out_results) {
    out_results[0] = content_type(call, "ls");
    return ANEKIT_OK;
}

anekit_status ak_infer_list_gather(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_rank(call, "indices", 1, 1));
    out_results[0] = content_type(call, "ls");
    return ak_insert_dim(out_results, 0, ak_operand_type(call, "indices")->dims[0]);
}

/* A write takes the value that the matching read would give. */
static anekit_status infer_list_update(const ak_call *call, ak_type_rule *read,
                                       anekit_type *out_type) {
    anekit_type value;
    AK_TRY(read(call, &value));
    AK_TRY(ak_expect_shape(call, "value", value.rank, value.dims));
    *out_type = *ak_operand_type(call, "ls");
    return ak_expect_dtype_of(call, "value", "ls");
}

anekit_status ak_infer_list_write(const ak_call *call, anekit_type *out_results) {
    return infer_list_update(call, ak_infer_list_read, out_results);
}

anekit_status ak_infer_list_scatter(const ak_call *call, anekit_type *out_results) {
    return infer_list_update(call, ak_infer_list_gather, out_results);
}

anekit_status ak_infer_read_state(const ak_call *call, anekit_type *out_results) {
    out_results[0] = content_type(call, "input");
    return ANEKIT_OK;
}

anekit_status ak_infer_write_state(const ak_call *call, anekit_type *out_results) {
    (void)out_results;
    const anekit_type *state = ak_operand_type(call, "input");
    AK_TRY(ak_expect_dtype_of(call, "data", "input"));
    return ak_expect_shape(call, "data", state->rank, state->dims);
}
