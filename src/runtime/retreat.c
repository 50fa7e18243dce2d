#include "runtime/retreat.h"

#include "base/memory.h"

/* Each may cost a minute. What was learnt is kept, so the next compile gets further. */
#define MAX_FAILURES 8

typedef struct segment_visit {
    ak_retreat *retreat;
    const ak_segment *segment;
} segment_visit;

/* Returns whether the op has a place in the whole graph and had not moved yet. */
static bool move(ak_retreat *retreat, const ak_segment *segment, const ak_node *node) {
    const ak_value *origin = node->result_count > 0 ? segment->origins[node->results[0]->id] : NULL;
    if (origin == NULL || retreat->is_moved[origin->id]) {
        return false;
    }
    retreat->is_moved[origin->id] = true;
    retreat->move_count++;
    return true;
}

static anekit_status move_refused(void *context, const ak_node *node, const char *cause) {
    const segment_visit *visit = context;
    if (!move(visit->retreat, visit->segment, node)) {
        return ANEKIT_OK;
    }
    const ak_value *origin = visit->segment->origins[node->results[0]->id];
    ak_set_message("runs on cpu, because %s", cause);
    (void)ak_with_node(ANEKIT_FAILED, origin->producer != NULL ? origin->producer : node);
    return ak_program_note(visit->retreat->program, "%s", anekit_error_message());
}

static anekit_status move_known(ak_retreat *retreat) {
    const ak_partition *partition = retreat->partition;
    for (size_t i = 0; i < partition->segment_count; i++) {
        segment_visit visit = {retreat, &partition->segments[i]};
        if (visit.segment->placement == AK_PLACE_ANE) {
            AK_TRY(
                retreat->program->engine->find_refused(visit.segment->graph, move_refused, &visit));
        }
    }
    return ANEKIT_OK;
}

static anekit_status cut_again(ak_retreat *retreat) {
    ak_partition *partition = NULL;
    retreat->options.force_cpu = retreat->is_moved;
    AK_TRY(ak_partition_create(retreat->partition->graph, &retreat->options, &partition));
    ak_partition_free(retreat->partition);
    retreat->partition = partition;
    return ANEKIT_OK;
}

static bool applies(const ak_retreat *retreat) {
    return retreat->options.skip_tiny && retreat->program->engine->find_refused != NULL;
}

anekit_status ak_retreat_from_known(ak_retreat *retreat) {
    if (!applies(retreat)) {
        return ANEKIT_OK;
    }
    if (retreat->is_moved == NULL) {
        retreat->is_moved = ak_alloc(retreat->partition->graph->value_count, sizeof(bool));
    }
    if (retreat->is_moved == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    /* A new cut makes new segments, of which more may be known. */
    for (;;) {
        size_t before = retreat->move_count;
        AK_TRY(move_known(retreat));
        if (retreat->move_count == before) {
            return ANEKIT_OK;
        }
        AK_TRY(cut_again(retreat));
    }
}

static anekit_status move_segment(ak_retreat *retreat, const ak_segment *segment,
                                  const char *cause) {
    AK_EACH_NODE (node, &segment->graph->body) {
        if (!ak_op_is_constexpr(node->op)) {
            move(retreat, segment, node);
        }
    }
    return ak_program_note(retreat->program, "a segment of %zu op%s runs on cpu, because %s",
                           segment->op_count, segment->op_count == 1 ? "" : "s", cause);
}

static anekit_status move_everything(ak_retreat *retreat, const char *cause) {
    for (size_t id = 0; id < retreat->partition->graph->value_count; id++) {
        retreat->is_moved[id] = true;
    }
    return ak_program_note(retreat->program, "the whole model runs on cpu, because %s", cause);
}

anekit_status ak_retreat_after(ak_retreat *retreat, anekit_status failure) {
    anekit_program *program = retreat->program;
    size_t failed = program->step_count - 1;
    if (!applies(retreat) || program->step_count == 0 || failure == ANEKIT_OUT_OF_MEMORY ||
        program->steps[failed].engine != program->engine ||
        program->steps[failed].executable != NULL || retreat->failures >= MAX_FAILURES) {
        return failure;
    }
    ak_saved_message cause = ak_save_message();
    ak_program_clear(program);
    size_t before = retreat->move_count;
    if (++retreat->failures == MAX_FAILURES || failure == ANEKIT_UNAVAILABLE) {
        AK_TRY(move_everything(retreat, cause.text));
        return cut_again(retreat);
    }
    AK_TRY(move_known(retreat));
    if (retreat->move_count == before) {
        AK_TRY(move_segment(retreat, &retreat->partition->segments[failed], cause.text));
    }
    AK_TRY(cut_again(retreat));
    return ak_retreat_from_known(retreat);
}

void ak_retreat_free(ak_retreat *retreat) {
    ak_partition_free(retreat->partition);
    ak_free(retreat->is_moved);
}
