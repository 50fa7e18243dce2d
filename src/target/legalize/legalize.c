/* The order of legalization's passes. */
#include "target/legalize.h"

#include "target/legalize/pass.h"

/* A round splits one axis of each op, and an op may first need a round to be taken apart. */
#define MAX_SPLIT_ROUNDS 8

static ak_value *expand(ak_pass *pass, const ak_node *node) {
    if (!ak_value_is_real(node->results[0])) {
        return NULL;
    }
    ak_value *result = ak_expand_norm(pass, node);
    if (result == NULL) {
        result = ak_expand_layer(pass, node);
    }
    return result != NULL ? result : ak_expand_rearrangement(pass, node);
}

static ak_value *reshape_products(ak_pass *pass, const ak_node *node) {
    if (!ak_value_is_real(node->results[0])) {
        return NULL;
    }
    ak_value *result = ak_simplify_product(pass, node);
    return result != NULL ? result : ak_fit_kernel(pass, node);
}

/* Passes treat constants like any other operand; this then computes what they did to them. */
static anekit_status settle(ak_graph **graph, const ak_chip *chip) {
    return ak_pass_run(graph, chip, ak_settle_constant, NULL);
}

static anekit_status run_until_done(ak_graph **graph, const ak_chip *chip, ak_pass_rule *rule,
                                    int rounds) {
    for (int round = 0; round < rounds; round++) {
        ak_graph *before = ak_graph_retain(*graph);
        anekit_status status = ak_pass_run(graph, chip, rule, NULL);
        bool has_changed = *graph != before;
        ak_graph_release(before);
        if (status != ANEKIT_OK || !has_changed) {
            return status;
        }
        AK_TRY(settle(graph, chip));
    }
    return ANEKIT_OK;
}

static anekit_status run_passes(ak_graph **graph, const ak_chip *chip) {
    /* At any rank, in the program's own types. */
    AK_TRY(ak_pass_run(graph, chip, expand, NULL));
    AK_TRY(settle(graph, chip));
    AK_TRY(ak_bound_masks(graph, chip));
    AK_TRY(run_until_done(graph, chip, reshape_products, 1));

    AK_TRY(ak_legalize_to_rank_4(graph, chip));
    AK_TRY(settle(graph, chip));

    /* At rank 4, in fp16, where it is known which axis is the width. */
    AK_TRY(run_until_done(graph, chip, ak_split_long_axis, MAX_SPLIT_ROUNDS));
    AK_TRY(ak_pass_run(graph, chip, ak_avoid_hazard, NULL));
    return ak_pass_run(graph, chip, ak_prepare_weights, NULL);
}

anekit_status ak_legalize(const ak_graph *source, const ak_chip *chip, ak_graph **out_graph) {
    *out_graph = ak_graph_retain(source);
    anekit_status status = run_passes(out_graph, chip);
    if (status == ANEKIT_OK) {
        status = ak_finish_legal(out_graph, source);
    }
    if (status != ANEKIT_OK) {
        ak_graph_release(*out_graph);
        *out_graph = NULL;
    }
    return ak_with_context(status, "legalizing for %s", chip->label);
}
