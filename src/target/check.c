/* The public face of the rules: findings for a model, and where its ops would run. */
#include "anekit/check.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/arguments.h"
#include "base/memory.h"
#include "ir/rewrite.h"
#include "passes/specialize.h"
#include "target/partition.h"
#include "target/rules.h"

typedef struct owned_report {
    anekit_check_report report; /* first, so that a pointer to it is a pointer to the whole */
    anekit_chip_outlook outlooks[AK_CHIP_COUNT];
    ak_findings found;
} owned_report;

const char *anekit_chip_name(size_t index) {
    return index < AK_CHIP_COUNT ? ak_chip_get((ak_chip_id)index)->name : NULL;
}

static anekit_rule publish_rule(const ak_rule *rule) {
    static const char *const verdicts[] = {
        [AK_FIRM] = "firm",
        [AK_SINGLE] = "single",
        [AK_DISPUTED] = "disputed",
        [AK_MISDIAGNOSIS] = "misdiagnosis",
    };
    return (anekit_rule){
        .id = rule->id,
        .verdict = verdicts[rule->verdict],
        .chips = rule->chips,
        .seen_on = rule->seen_on,
        .statement = rule->statement,
        .symptom = rule->symptom,
        .remedy = rule->remedy,
        .unchecked_because = rule->unchecked_because,
    };
}

anekit_rule anekit_rule_at(size_t index) {
    return index < AK_RULE_COUNT ? publish_rule(ak_rule_get((ak_rule_id)index)) : (anekit_rule){0};
}

const char *anekit_severity_name(anekit_severity severity) {
    if (severity == ANEKIT_SEVERITY_ERROR) {
        return "error";
    }
    return severity == ANEKIT_SEVERITY_WARNING ? "warning" : "note";
}

static anekit_severity severity_of(ak_level level) {
    if (level == AK_ERROR) {
        return ANEKIT_SEVERITY_ERROR;
    }
    return level == AK_NOTE ? ANEKIT_SEVERITY_NOTE : ANEKIT_SEVERITY_WARNING;
}

/* By line, and then in the order that they were found. */
static int compare_findings(const void *left, const void *right) {
    const ak_finding *a = *(const ak_finding *const *)left;
    const ak_finding *b = *(const ak_finding *const *)right;
    if (a->location.line != b->location.line) {
        return a->location.line < b->location.line ? -1 : 1;
    }
    return (a > b) - (a < b);
}

static anekit_status publish_findings(owned_report *owned) {
    ak_findings *found = &owned->found;
    const ak_finding **order =
        (const ak_finding **)ak_arena_alloc(&found->arena, found->count + 1, sizeof(ak_finding *));
    anekit_finding *findings = ak_arena_alloc(&found->arena, found->count + 1, sizeof *findings);
    if (order == NULL || findings == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < found->count; i++) {
        order[i] = &found->items[i];
    }
    qsort((void *)order, found->count, sizeof(ak_finding *), compare_findings);
    for (size_t i = 0; i < found->count; i++) {
        findings[i] = (anekit_finding){
            .rule = publish_rule(order[i]->rule),
            .severity = severity_of(order[i]->level),
            .chips = order[i]->chips,
            .line = order[i]->location.line,
            .column = order[i]->location.column,
            .op = order[i]->op,
            .name = order[i]->name,
            .message = order[i]->message,
        };
    }
    owned->report.findings = findings;
    owned->report.finding_count = found->count;
    return ANEKIT_OK;
}

/* A flexible function is reported once for being so. Its ops are then checked at the default shapes
 * but not folded, so that the findings are still about what was written. */
static anekit_status find_at_default_shapes(const ak_graph *written, const ak_graph *fixed,
                                            const ak_check_options *options, ak_findings *found) {
    size_t count = written->body.param_count;
    anekit_type *types = ak_arena_alloc(&found->arena, count + 1, sizeof *types);
    if (types == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    bool is_flexible = false;
    for (size_t i = 0; i < count; i++) {
        types[i] = fixed->body.params[i]->array.type;
        is_flexible |= !ak_type_is_static(&written->body.params[i]->array.type);
    }
    if (!is_flexible) {
        return ak_find_in_graph(written, options, found);
    }
    ak_graph *shaped = NULL;
    AK_TRY(ak_rewrite(written, &(ak_rewrite_options){.input_types = types}, &shaped));
    anekit_status status = ak_find_in_graph(shaped, options, found);
    ak_graph_release(shaped);
    return status;
}

/* `fixed` is null if the function could not be given static shapes. */
static anekit_status find_all(const anekit_model *model, const ak_graph *written,
                              const ak_graph *fixed, const ak_check_options *options,
                              ak_findings *found) {
    AK_TRY(ak_find_in_source(model, written, options, found));
    if (fixed == NULL) {
        return ak_find_in_graph(written, options, found);
    }
    if (options->shape_count > 0) {
        return ak_find_in_graph(fixed, options, found);
    }
    return find_at_default_shapes(written, fixed, options, found);
}

/* A function that cannot be placed still has findings to report, and they often say why. */
static anekit_status excuse(anekit_status status, ak_arena *arena, const char **out_reason) {
    if (status == ANEKIT_OK || status == ANEKIT_OUT_OF_MEMORY) {
        return status;
    }
    *out_reason = ak_arena_format(arena, "%s", anekit_error_message());
    return *out_reason != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status place(const ak_graph *fixed, bool as_written, anekit_chip_outlook *outlook) {
    ak_partition_options options = {ak_chip_get((ak_chip_id)outlook->chip), as_written};
    ak_partition *partition = NULL;
    AK_TRY(ak_legalize_and_partition(fixed, &options, &partition));
    outlook->segments = partition->ane_segment_count;
    outlook->ane_flop_share = ak_partition_ane_share(partition);
    for (size_t i = 0; i < partition->segment_count; i++) {
        const ak_segment *segment = &partition->segments[i];
        if (segment->placement == AK_PLACE_ANE) {
            outlook->ane_ops += segment->op_count;
        } else {
            outlook->cpu_ops += segment->op_count;
        }
    }
    ak_partition_free(partition);
    return ANEKIT_OK;
}

static anekit_status place_on_each(const ak_graph *fixed, const char *unplaced, ak_chip_set chips,
                                   bool as_written, owned_report *owned) {
    anekit_check_report *report = &owned->report;
    report->outlooks = owned->outlooks;
    for (ak_chip_id id = 0; id < AK_CHIP_COUNT; id++) {
        if ((chips & AK_CHIP_BIT(id)) == 0) {
            continue;
        }
        if (id == ak_chip_default()->id) {
            report->main_outlook = report->outlook_count;
        }
        anekit_chip_outlook *outlook = &owned->outlooks[report->outlook_count++];
        *outlook = (anekit_chip_outlook){.chip = id, .unplaced = unplaced};
        if (fixed != NULL) {
            AK_TRY(
                excuse(place(fixed, as_written, outlook), &owned->found.arena, &outlook->unplaced));
        }
    }
    return ANEKIT_OK;
}

static anekit_status find_chips(const char *name, ak_chip_set *out_chips) {
    *out_chips = AK_ALL_CHIPS;
    if (name == NULL || strcasecmp(name, "all") != 0) {
        const ak_chip *chip = NULL;
        AK_TRY(ak_chip_find(name, &chip));
        *out_chips = AK_CHIP_BIT(chip->id);
    }
    return ANEKIT_OK;
}

static anekit_status fill_report(const anekit_model *model, const anekit_check_options *options,
                                 owned_report *owned) {
    ak_check_options scope = {
        .macos = options->macos, .shapes = options->shapes, .shape_count = options->shape_count};
    AK_TRY(find_chips(options->chip, &scope.chips));
    const ak_graph *written = NULL;
    AK_TRY(anekit_model_find_function(model, options->function, &written));

    ak_specialize_options shapes = {options->shapes, options->shape_count, .keep_constexpr = true};
    ak_graph *fixed = NULL;
    const char *unplaced = NULL;
    anekit_status status = ak_specialize(written, &shapes, &fixed);
    AK_TRY(options->shape_count > 0 ? status : excuse(status, &owned->found.arena, &unplaced));

    status = find_all(model, written, fixed, &scope, &owned->found);
    if (status == ANEKIT_OK) {
        status = place_on_each(fixed, unplaced, scope.chips, options->as_written, owned);
    }
    ak_graph_release(fixed);
    return status == ANEKIT_OK ? publish_findings(owned) : status;
}

anekit_status anekit_check(const anekit_model *model, const anekit_check_options *options,
                           anekit_check_report **out_report) {
    AK_REQUIRE(out_report);
    *out_report = NULL;
    AK_REQUIRE(model);
    owned_report *owned = ak_alloc(1, sizeof *owned);
    if (owned == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status =
        fill_report(model, options != NULL ? options : &(anekit_check_options){0}, owned);
    if (status != ANEKIT_OK) {
        anekit_check_report_free(&owned->report);
        return status;
    }
    *out_report = &owned->report;
    return ANEKIT_OK;
}

void anekit_check_report_free(anekit_check_report *report) {
    if (report != NULL) {
        owned_report *owned = (owned_report *)report;
        ak_findings_free(&owned->found);
        ak_free(owned);
    }
}
