#include "target/legalize/precision.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "target/legalize/pass.h"

/* How many ops on from such a constant a value is taken to be still out of range. */
#define REACH 3
#define WORST_FACTOR_ERROR 0.005

typedef struct facts {
    uint8_t reach_after;  /* it may be out of fp16's range */
    uint8_t reach_before; /* its tiniest values matter to a later op */
    bool is_index;        /* made of wide integers and constants alone */
    bool is_used_as_real; /* by anything other than what leads to a cast to integer */
    bool is_scanned;
    bool overflows;
} facts;

static bool is_fp32(const ak_value *value) {
    return value->array.type.dtype == ANEKIT_FP32;
}

static bool is_light(const ak_node *node) {
    ak_op_category category = node->op->category;
    return node->result_count == 1 &&
           (category == AK_CATEGORY_UNARY || category == AK_CATEGORY_BINARY ||
            category == AK_CATEGORY_REDUCTION || ak_node_moves_data(node));
}

static bool overflows(const ak_value *constant, facts *known) {
    int64_t count = known->is_scanned ? 0 : anekit_type_count(&constant->array.type);
    for (int64_t i = 0; i < count; i++) {
        float element = 0;
        memcpy(&element, (const char *)constant->array.data + i * sizeof element, sizeof element);
        known->overflows |= fabsf(element) > AK_FP16_MAX && isfinite(element);
    }
    known->is_scanned = true;
    return known->overflows;
}

static bool is_bound(const ak_node *node) {
    ak_op_id op = node->op->id;
    return op == AK_OP_clip || op == AK_OP_maximum || op == AK_OP_minimum;
}

static bool underflows(const ak_node *node, const ak_input *input) {
    double number = 0;
    if (!ak_value_as_number(input->value, &number) || number == 0 || fabs(number) > 1) {
        return false;
    }
    double rounded = ak_fp16_to_float(ak_fp16_from_double(number));
    if (node->op->id == AK_OP_mul || node->op->id == AK_OP_real_div ||
        node->op->category == AK_CATEGORY_QUANTIZATION) {
        return fabs(rounded - number) > WORST_FACTOR_ERROR * fabs(number);
    }
    return rounded == 0 && (node->op->category == AK_CATEGORY_BINARY || is_bound(node));
}

static bool has_wide_constant(const ak_node *node, facts *all) {
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_input *input = &node->inputs[slot];
        const ak_value *value = input->value;
        if (value->is_constant && value->array.data != NULL && is_fp32(value) &&
            (underflows(node, input) || (!is_bound(node) && overflows(value, &all[value->id])))) {
            return true;
        }
    }
    return false;
}

static bool narrows_range(const ak_node *node) {
    switch (node->op->id) {
    case AK_OP_cos:
    case AK_OP_log:
    case AK_OP_real_div:
    case AK_OP_sin:
    case AK_OP_sqrt:
        return true;
    default:
        return !is_fp32(node->results[0]);
    }
}

static bool is_wide_integer(const ak_value *value) {
    anekit_dtype dtype = value->array.type.dtype;
    return ak_dtype_is_integer(dtype) && anekit_dtype_bits(dtype) > 8;
}

static void look_forward(const ak_node *node, facts *all, bool *stays_on_cpu) {
    const ak_value *result = node->results[0];
    int reach = 0;
    bool is_index = is_light(node) && is_fp32(result);
    for (size_t slot = 0; slot < node->input_count; slot++) {
        const ak_value *operand = node->inputs[slot].value;
        reach = (int)ak_max(reach, is_light(node) ? all[operand->id].reach_after : 0);
        is_index = is_index &&
                   (operand->is_constant || is_wide_integer(operand) || all[operand->id].is_index);
    }
    if (has_wide_constant(node, all)) {
        reach = REACH + 1;
        all[result->id].reach_before = REACH + 1;
    }
    all[result->id].reach_after = reach > 0 && !narrows_range(node) ? reach - 1 : 0;
    all[result->id].is_index = is_index;
    stays_on_cpu[result->id] = reach > 0 || is_index;
}

static bool is_square(const ak_node *node) {
    return node->op->id == AK_OP_square || node->op->id == AK_OP_pow ||
           (node->op->id == AK_OP_mul && node->inputs[0].value == node->inputs[1].value);
}

static void mark_used_as_real(void *all, const ak_value *value) {
    ((facts *)all)[value->id].is_used_as_real = true;
}

static void look_back(const ak_node *node, facts *all, bool *stays_on_cpu) {
    if (!is_light(node)) {
        ak_node_visit_uses(node, mark_used_as_real, all);
        return;
    }
    const ak_value *result = node->results[0];
    bool makes_index = node->op->id == AK_OP_cast && is_wide_integer(result);
    if (ak_value_is_real(result) && !all[result->id].is_used_as_real) {
        stays_on_cpu[result->id] = true;
    } else if (!makes_index) {
        ak_node_visit_uses(node, mark_used_as_real, all);
    }
    int reach = is_fp32(result) ? all[result->id].reach_before : 0;
    stays_on_cpu[result->id] |= reach > 0;
    for (size_t slot = 0; reach > 1 && !is_square(node) && slot < node->input_count; slot++) {
        facts *operand = &all[node->inputs[slot].value->id];
        operand->reach_before = (uint8_t)ak_max(operand->reach_before, reach - 1);
    }
}

anekit_status ak_find_precise_ops(const ak_graph *graph, bool *stays_on_cpu) {
    size_t count = 0;
    const ak_node **nodes = ak_graph_list_nodes(graph, &count);
    facts *all = ak_alloc(graph->value_count, sizeof *all);
    anekit_status status = nodes != NULL && all != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    if (status == ANEKIT_OK) {
        for (size_t i = 0; i < count; i++) {
            if (nodes[i]->result_count > 0) {
                look_forward(nodes[i], all, stays_on_cpu);
            }
        }
        for (size_t i = 0; i < graph->body.output_count; i++) {
            mark_used_as_real(all, graph->body.outputs[i]);
        }
        for (size_t i = count; i-- > 0;) {
            look_back(nodes[i], all, stays_on_cpu);
        }
    }
    ak_free(nodes);
    ak_free(all);
    return status;
}
