/* What the checkers of rules.def share. */
#ifndef AK_TARGET_RULES_CHECKER_H
#define AK_TARGET_RULES_CHECKER_H

#include <inttypes.h>

#include "base/checked.h"
#include "ir/call.h"
#include "ir/emit.h"
#include "target/rules.h"

#define AK_CHIP(name) AK_CHIP_BIT(AK_CHIP_##name)

struct ak_check {
    ak_check_options options;
    const anekit_model *model; /* for source checks only */
    ak_findings *findings;     /* null when the caller wants only `worst` */
    ak_level least;            /* milder findings are dropped */
    ak_level worst;
    anekit_status status;

    /* What is being checked, and so what a report is about. */
    const ak_rule *rule;
    ak_location location;
    const char *op;
    const char *name;
};

/* Graph and source checks call one of these before they report. */
void ak_check_at_node(ak_check *check, const ak_node *node);
void ak_check_at_value(ak_check *check, const ak_value *value);
void ak_check_at(ak_check *check, ak_location location);

/* Reports a finding for those of `chips` that the rule applies to. */
void ak_report_on(ak_check *check, ak_chip_set chips, ak_level level, const char *format, ...)
    AK_PRINTF(4);
#define ak_report(check, level, ...) ak_report_on(check, AK_ALL_CHIPS, level, __VA_ARGS__)

/* Reports "`what` is `size`; the limit is ..." for each limit of a chip that `size` exceeds.
 * Returns the chips on which it does. */
ak_chip_set ak_report_excess(ak_check *check, ak_level level, const char *what, int64_t size,
                             int64_t (*limit)(const ak_chip *chip));

ak_chip_set ak_chips_where(bool (*test)(const ak_chip *chip));

/* Zeroed scratch memory for a graph check, or null after noting the failure. */
void *ak_check_alloc(ak_check *check, size_t count, size_t size);

static inline const anekit_type *ak_input_type(const ak_node *node, const char *param) {
    return &ak_node_input(node, param)->array.type;
}

/* The type of each result and then of each operand that is computed at run time, by `index` below
 * result_count + input_count. Null for a constant operand, and for all of a constexpr op. */
const anekit_type *ak_run_time_type(const ak_node *node, size_t index);

#define AK_NODE_CHECK(name) void ak_check_##name(ak_check *check, const ak_node *node)
#define AK_GRAPH_CHECK(name) void ak_check_##name(ak_check *check, const ak_graph *graph)

/* Declares every checker that rules.def names. */
#define AK_RULE(id, verdict, effect, checker, ...) checker
#define NODE(name) AK_NODE_CHECK(name);
#define GRAPH(name) AK_GRAPH_CHECK(name);
#define SOURCE(name) AK_GRAPH_CHECK(name);
#define UNCHECKED(reason)
#include "target/rules.def"
#undef AK_RULE
#undef NODE
#undef GRAPH
#undef SOURCE
#undef UNCHECKED

#endif
