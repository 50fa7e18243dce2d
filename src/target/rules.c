/* Applies the rules to nodes, graphs and source files. */
#include "target/rules.h"

#include "base/memory.h"
#include "target/rules/checker.h"

static void apply_to_node(ak_check *check, const ak_rule *rule, const ak_node *node) {
    if (rule->check_node != NULL && (rule->chips & check->options.chips) != 0) {
        check->rule = rule;
        ak_check_at_node(check, node);
        rule->check_node(check, node);
    }
}

static ak_level level_of(const ak_node *node, const ak_chip *chip, ak_rule_id rule,
                         ak_level least) {
    ak_check check = {.options.chips = AK_CHIP_BIT(chip->id), .least = least};
    apply_to_node(&check, ak_rule_get(rule), node);
    return check.worst;
}

ak_level ak_node_breaks(const ak_node *node, const ak_chip *chip, ak_rule_id rule) {
    return level_of(node, chip, rule, AK_NOTE);
}

static const ak_rule *first_obstacle(const ak_node *node, const ak_chip *chip,
                                     bool takes_miscomputed) {
    for (ak_rule_id id = 0; id < AK_RULE_COUNT; id++) {
        const ak_rule *rule = ak_rule_get(id);
        ak_level level = id == AK_RULE_T3 ? AK_CLEAR : level_of(node, chip, id, AK_DOUBT);
        bool is_taken = takes_miscomputed && level == AK_ERROR && rule->effect == AK_MISCOMPUTES;
        if (level != AK_CLEAR && !is_taken) {
            return rule;
        }
    }
    return NULL;
}

const ak_rule *ak_node_refusal(const ak_node *node, const ak_chip *chip) {
    return first_obstacle(node, chip, true);
}

const ak_rule *ak_node_error(const ak_node *node, const ak_chip *chip) {
    return first_obstacle(node, chip, false);
}

static void apply_to_block(ak_check *check, const ak_block *block) {
    AK_EACH_NODE (node, block) {
        for (ak_rule_id id = 0; id < AK_RULE_COUNT; id++) {
            apply_to_node(check, ak_rule_get(id), node);
        }
        for (size_t i = 0; i < node->block_count; i++) {
            apply_to_block(check, node->blocks[i]);
        }
    }
}

/* A finding about a whole function is placed where the function begins. */
static void apply_to_function(ak_check *check, const ak_graph *graph) {
    const ak_block *body = &graph->body;
    ak_location start = {0};
    if (body->param_count > 0) {
        start = body->params[0]->location;
    } else if (body->first != NULL) {
        start = body->first->location;
    }
    for (ak_rule_id id = 0; id < AK_RULE_COUNT; id++) {
        const ak_rule *rule = ak_rule_get(id);
        void (*checker)(ak_check *, const ak_graph *) =
            check->model != NULL ? rule->check_source : rule->check_graph;
        if (checker != NULL && (rule->chips & check->options.chips) != 0) {
            check->rule = rule;
            ak_check_at(check, start);
            checker(check, graph);
        }
    }
}

static anekit_status apply_to_graph(ak_check *check, const ak_graph *graph) {
    apply_to_block(check, &graph->body);
    apply_to_function(check, graph);
    return check->status;
}

anekit_status ak_find_in_graph(const ak_graph *graph, const ak_check_options *options,
                               ak_findings *findings) {
    ak_check check = {.options = *options, .findings = findings, .least = AK_NOTE};
    return apply_to_graph(&check, graph);
}

anekit_status ak_find_in_source(const anekit_model *model, const ak_graph *graph,
                                const ak_check_options *options, ak_findings *findings) {
    ak_check check = {.options = *options, .model = model, .findings = findings, .least = AK_NOTE};
    apply_to_function(&check, graph);
    return check.status;
}

anekit_status ak_check_graph(const ak_graph *graph, const ak_chip *chip) {
    ak_findings findings = {0};
    ak_check check = {
        .options.chips = AK_CHIP_BIT(chip->id), .findings = &findings, .least = AK_ERROR};
    anekit_status status = apply_to_graph(&check, graph);
    if (status == ANEKIT_OK && findings.count > 0) {
        const ak_finding *first = &findings.items[0];
        status = ak_fail(ANEKIT_FAILED, "line %d: %s '%s' breaks rule %s on %s: %s",
                         first->location.line, first->op != NULL ? first->op : "function",
                         first->name != NULL ? first->name : graph->name, first->rule->id,
                         chip->label, first->message);
    }
    ak_findings_free(&findings);
    return status;
}

void ak_findings_free(ak_findings *findings) {
    ak_free(findings->items);
    ak_arena_free(&findings->arena);
    *findings = (ak_findings){0};
}
