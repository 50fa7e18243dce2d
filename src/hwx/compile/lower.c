#include "hwx/compile/lower.h"

#include <string.h>

#include "base/fp16.h"
#include "ir/affine.h"
#include "ir/dims.h"
#include "ir/patterns.h"
#include "target/integer_layer.h"

/* Some lowerings add two axes. */
#define MOST_RANK (ANEKIT_MAX_RANK - 2)

static anekit_type held_type(const anekit_type *type) {
    anekit_dtype dtype = ak_dtype_is_float(type->dtype) ? ANEKIT_FP16 : type->dtype;
    return ak_tensor_type(dtype, type->rank, type->dims);
}

/* Compressed weights are expanded as Apple's compiler does it, in IEEE arithmetic. */
static const void *as_halves(ak_schedule *schedule, const ak_value *value) {
    ak_affine affine = {.codes = value};
    bool is_compressed = !value->is_constant && ak_symmetric_weights_of(value, &affine);
    const anekit_array *array = &affine.codes->array;
    int64_t count = anekit_type_count(&array->type);
    if (array->data == NULL) {
        ak_schedule_check(schedule, ak_fail_absent_weights(value));
        return NULL;
    }
    if (!is_compressed && held_type(&array->type).dtype == array->type.dtype) {
        return array->data;
    }
    uint16_t *halves = ak_schedule_alloc(schedule, count, sizeof *halves);
    int64_t run = is_compressed ? count / anekit_type_count(&affine.scale->array.type) : count;
    for (int64_t index = 0; halves != NULL && index < count; index++) {
        double scale = is_compressed ? anekit_array_get(&affine.scale->array, index / run) : 1;
        halves[index] = ak_fp16_from_double(anekit_array_get(array, index) * scale);
    }
    return halves;
}

static void lower_node(ak_lowering *lowering, const ak_node *node);

ak_strided ak_lowered_tensor(ak_lowering *lowering, const ak_value *value) {
    ak_lowered *lowered = &lowering->values[value->id];
    if (!lowered->is_ready && !ak_value_is_fixed(value) && value->producer != NULL) {
        lower_node(lowering, value->producer);
    }
    if (!lowered->is_ready) {
        anekit_type type = held_type(&value->array.type);
        const void *data =
            lowering->schedule->status == ANEKIT_OK ? as_halves(lowering->schedule, value) : NULL;
        lowered->tensor = data != NULL ? ak_strided_constant(&type, data)
                                       : ak_strided_new(lowering->schedule, &type,
                                                        ak_natural_roles(&type, type.rank - 1));
        lowered->is_ready = true;
    }
    return lowered->tensor;
}

ak_strided ak_lowered_input(ak_lowering *lowering, const ak_node *node, const char *param) {
    return ak_lowered_tensor(lowering, ak_node_input(node, param));
}

ak_strided ak_lowered_along(ak_lowering *lowering, const ak_value *value, int axis) {
    ak_strided tensor = ak_lowered_tensor(lowering, value);
    ak_strided *turned = &lowering->values[value->id].turned;
    int column = ak_column_for(&tensor.type, axis);
    if (tensor.store != NULL && tensor.column == column) {
        return tensor;
    }
    if (turned->store == NULL || turned->column != column) {
        *turned = ak_strided_along(lowering->schedule, tensor, axis);
    }
    return *turned;
}

void ak_lowered_bind(ak_lowering *lowering, const ak_value *value, ak_strided tensor) {
    ak_lowered *lowered = &lowering->values[value->id];
    if (lowering->schedule->status == ANEKIT_OK) {
        lowered->tensor = ak_strided_reshape(lowering->schedule, tensor, &value->array.type);
        lowered->is_ready = true;
    }
}

ak_strided ak_lowered_target(ak_lowering *lowering, const ak_value *goal, const anekit_type *type,
                             ak_roles roles, bool may_transpose) {
    const ak_strided *port = goal == NULL ? NULL : lowering->values[goal->id].port;
    ak_strided view;
    if (port != NULL && ak_strided_view_as(port, type, &view) &&
        (view.column == ak_column_for(type, roles.width) ||
         (may_transpose && view.column == ak_column_for(type, roles.channel)))) {
        return view;
    }
    return ak_strided_new(lowering->schedule, type, roles);
}

static bool only_reshapes(const ak_node *node) {
    ak_op_id op = node->op->id;
    if (op == AK_OP_cast) {
        anekit_dtype from = held_type(&node->inputs[0].value->array.type).dtype;
        return from == held_type(&node->results[0]->array.type).dtype;
    }
    return ak_op_only_reshapes(op);
}

static anekit_status check_value(const ak_value *value, bool may_be_fp32) {
    const anekit_type *type = &value->array.type;
    const char *fault = NULL;
    if (type->kind != ANEKIT_TENSOR || !ak_type_is_static(type)) {
        fault = "takes only tensors of fixed shape";
    } else if (anekit_type_count(type) == 0) {
        fault = "takes no empty tensors";
    } else if (type->rank > MOST_RANK) {
        fault = "takes at most 6 axes";
    } else if (type->dtype != ANEKIT_FP16 && type->dtype != ANEKIT_INT8 &&
               type->dtype != ANEKIT_UINT8 && !(may_be_fp32 && type->dtype == ANEKIT_FP32)) {
        fault = "computes in fp16, int8 and uint8 alone";
    }
    return fault == NULL ? ANEKIT_OK
                         : ak_fail(ANEKIT_UNSUPPORTED, "'%s' is %s, and the Neural Engine %s",
                                   value->name, AK_TYPE_TEXT(type), fault);
}

static anekit_status check_node(const ak_node *node) {
    bool may_take_integers = node->op->category == AK_CATEGORY_REARRANGE ||
                             node->op->category == AK_CATEGORY_INDEXING ||
                             node->op->id == AK_OP_quantize || only_reshapes(node);
    for (size_t index = 0; index < node->result_count; index++) {
        const ak_value *result = node->results[index];
        AK_TRY(check_value(result, only_reshapes(node)));
        if (!may_take_integers && result->array.type.dtype != ANEKIT_FP16) {
            return ak_fail(ANEKIT_UNSUPPORTED,
                           "the Neural Engine has no integer arithmetic; dequantize first");
        }
    }
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *input = node->inputs[slot].value;
        bool is_number = (node->op->params[node->inputs[slot].param].flags & AK_SCALAR) != 0;
        if (is_number && input->array.data == NULL) {
            return ak_fail(ANEKIT_UNSUPPORTED, "'%s' must be a constant", input->name);
        }
    }
    return ANEKIT_OK;
}

static void lower_node(ak_lowering *lowering, const ak_node *node) {
    static ak_op_lowering *const kinds[] = {ak_hwx_lower_activation, ak_hwx_lower_arithmetic,
                                            ak_hwx_lower_reduction,  ak_hwx_lower_layer,
                                            ak_hwx_lower_product,    ak_hwx_lower_layout,
                                            ak_hwx_lower_join};
    ak_schedule *schedule = lowering->schedule;
    if (schedule->status != ANEKIT_OK || !ak_schedule_check(schedule, check_node(node))) {
        return;
    }
    if (only_reshapes(node)) {
        ak_lowered_bind(lowering, node->results[0], ak_lowered_input(lowering, node, "x"));
        return;
    }
    for (size_t kind = 0; kind < AK_COUNT_OF(kinds); kind++) {
        if (kinds[kind](lowering, node)) {
            return;
        }
    }
    ak_schedule_refuse(schedule, "the HWX compiler has no lowering for this op; docs/compile.md "
                                 "lists those that it has");
}

static ak_strided add_port(ak_schedule *schedule, const ak_value *value, ak_home home) {
    anekit_type type = held_type(&value->array.type);
    ak_strided port = ak_strided_new(schedule, &type, ak_natural_roles(&type, type.rank - 1));
    ak_store *store = port.store;
    store->home = home;
    store->name = value->name;
    anekit_type image = ak_type_with_rank(&type, 4);
    memcpy(store->dims, image.dims, sizeof store->dims);
    return port;
}

/* No task may read an output, so only a value with no other use is computed straight into one. */
static void offer_port(ak_lowering *lowering, const size_t *uses, const ak_value *value,
                       ak_strided *port) {
    while (uses[value->id] == 1) {
        lowering->values[value->id].port = port;
        if (value->producer == NULL || !only_reshapes(value->producer)) {
            return;
        }
        value = ak_node_input(value->producer, "x");
    }
}

static anekit_status add_ports(ak_lowering *lowering, const ak_graph *graph, ak_strided *outputs) {
    ak_schedule *schedule = lowering->schedule;
    const ak_block *body = &graph->body;
    size_t *uses = ak_schedule_alloc(schedule, (int64_t)graph->value_count, sizeof *uses);
    AK_TRY(schedule->status);
    ak_graph_count_uses(graph, uses);
    for (size_t index = 0; index < body->param_count; index++) {
        AK_TRY(check_value(body->params[index], true));
        lowering->values[body->params[index]->id] = (ak_lowered){
            .tensor = add_port(schedule, body->params[index], AK_HOME_INPUT), .is_ready = true};
    }
    for (size_t index = 0; index < body->output_count; index++) {
        const ak_value *output = body->outputs[index];
        anekit_status status = check_value(output, true);
        AK_TRY(output->producer == NULL ? status : ak_with_node(status, output->producer));
        outputs[index] = add_port(schedule, output, AK_HOME_OUTPUT);
        offer_port(lowering, uses, output, &outputs[index]);
    }
    return schedule->status;
}

/* These wait until something needs their result in fp16: an int8 layer does not. */
static bool is_deferred(const ak_node *node) {
    return ak_op_is_constexpr(node->op) || node->op->id == AK_OP_dequantize;
}

anekit_status ak_hwx_lower(const ak_graph *graph, const anekit_hwx_options *options,
                           ak_schedule *schedule) {
    const ak_block *body = &graph->body;
    ak_lowering lowering = {schedule, options};
    lowering.values = ak_schedule_alloc(schedule, (int64_t)graph->value_count, sizeof(ak_lowered));
    ak_strided *outputs = ak_schedule_alloc(schedule, (int64_t)body->output_count, sizeof *outputs);
    lowering.consumers = ak_sole_consumers(graph, &schedule->arena);
    if (lowering.values == NULL || outputs == NULL || lowering.consumers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(add_ports(&lowering, graph, outputs));
    AK_EACH_NODE (node, body) {
        bool is_fused = node->result_count > 0 && lowering.values[node->results[0]->id].is_ready;
        schedule->node = node;
        if (!is_fused && !is_deferred(node)) {
            lower_node(&lowering, node);
        }
        AK_TRY(ak_with_node(schedule->status, node));
    }
    for (size_t index = 0; index < body->output_count; index++) {
        const ak_node *producer = body->outputs[index]->producer;
        schedule->node = producer;
        ak_strided result = ak_lowered_tensor(&lowering, body->outputs[index]);
        if (result.store != outputs[index].store) {
            ak_strided_copy(schedule, &outputs[index], result);
        }
        AK_TRY(producer == NULL ? schedule->status : ak_with_node(schedule->status, producer));
    }
    return ANEKIT_OK;
}
