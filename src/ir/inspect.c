#include "anekit/inspect.h"

#include <stdlib.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/text.h"
#include "ir/port_index.h"

#define NAMES_LISTED 32

static anekit_status fail_unknown_input(const ak_graph *function, const char *name) {
    const ak_block *body = &function->body;
    ak_text names = {0};
    ak_text_format(&names, body->param_count == 0 ? "it takes none" : "its inputs are");
    for (size_t i = 0; i < body->param_count && i < NAMES_LISTED; i++) {
        ak_text_format(&names, "%s %s", i == 0 ? "" : ",", body->params[i]->name);
    }
    ak_text_format(&names, "%s", body->param_count > NAMES_LISTED ? ", ..." : "");
    anekit_status status = names.status;
    if (status == ANEKIT_OK) {
        status = ak_fail(ANEKIT_INVALID_ARGUMENT, "function '%s' has no input '%s'; %s",
                         function->name, name, names.data);
    }
    ak_text_free(&names);
    return status;
}

anekit_status anekit_function_find_input(const anekit_function *function, const char *name,
                                         size_t *out_index) {
    AK_REQUIRE(function);
    AK_REQUIRE(name);
    AK_REQUIRE(out_index);
    ak_named_port port = ak_find_port(function, name);
    if (!port.is_input) {
        return fail_unknown_input(function, name);
    }
    *out_index = port.input_index;
    return ANEKIT_OK;
}

anekit_flexibility anekit_function_flexibility(const anekit_function *function,
                                               size_t input_index) {
    const char *name = anekit_function_input(function, input_index).name;
    const ak_flexible_input *flexible = name != NULL ? ak_find_port(function, name).flexible : NULL;
    if (flexible == NULL) {
        return (anekit_flexibility){0};
    }
    bool has_default = ak_type_is_static(&flexible->default_shape);
    return (anekit_flexibility){
        .default_shape = has_default ? &flexible->default_shape : NULL,
        .low = flexible->has_range ? flexible->low : NULL,
        .high = flexible->has_range ? flexible->high : NULL,
        .enumerated = flexible->enumerated,
        .enumerated_count = flexible->enumerated_count,
    };
}

static size_t tally_block(const ak_block *block, anekit_op_tally *tallies) {
    size_t total = 0;
    AK_EACH_NODE (node, block) {
        tallies[node->op->id].op = node->op->name;
        tallies[node->op->id].count++;
        total++;
        for (size_t i = 0; i < node->block_count; i++) {
            total += tally_block(node->blocks[i], tallies);
        }
    }
    return total;
}

static void add_saturating(int64_t *total, int64_t amount) {
    if (!ak_checked_add(*total, amount, total)) {
        *total = INT64_MAX;
    }
}

anekit_function_summary anekit_function_summarize(const anekit_function *function) {
    anekit_function_summary summary = {0};
    if (function == NULL) {
        return summary;
    }
    anekit_op_tally tallies[AK_OP_COUNT] = {0};
    summary.op_count = tally_block(&function->body, tallies);
    for (size_t id = 0; id < function->value_count; id++) {
        const ak_value *value = function->values[id];
        if (value->is_constant && value->array.type.dtype != ANEKIT_STRING) {
            int64_t bytes = ak_max(ak_type_bytes(&value->array.type), 0);
            add_saturating(&summary.constant_bytes, bytes);
            add_saturating(&summary.absent_bytes, value->array.data == NULL ? bytes : 0);
        }
    }
    return summary;
}

static int compare_tallies(const void *a, const void *b) {
    const anekit_op_tally *first = a;
    const anekit_op_tally *second = b;
    if (first->count != second->count) {
        return first->count > second->count ? -1 : 1;
    }
    return first->count == 0 ? 0 : strcmp(first->op, second->op);
}

size_t anekit_function_histogram(const anekit_function *function, anekit_op_tally *out_tallies,
                                 size_t capacity) {
    if (function == NULL) {
        return 0;
    }
    anekit_op_tally tallies[AK_OP_COUNT] = {0};
    tally_block(&function->body, tallies);
    qsort(tallies, AK_OP_COUNT, sizeof(anekit_op_tally), compare_tallies);
    size_t count = 0;
    for (; count < AK_OP_COUNT && tallies[count].count > 0; count++) {
        if (out_tallies != NULL && count < capacity) {
            out_tallies[count] = tallies[count];
        }
    }
    return count;
}
