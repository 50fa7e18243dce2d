#include "target/partition.h"

#include "base/memory.h"
#include "target/legalize.h"
#include "target/partition/plan.h"

static anekit_status run_steps(ak_partition_plan *plan, ak_partition *partition) {
    AK_TRY(ak_partition_units(plan));
    AK_TRY(ak_partition_stages(plan));
    AK_TRY(ak_partition_cuts(plan));
    return ak_partition_build(plan, partition);
}

anekit_status ak_partition_create(const ak_graph *graph, const ak_partition_options *options,
                                  ak_partition **out_partition) {
    *out_partition = NULL;
    ak_partition *partition = ak_alloc(1, sizeof *partition);
    if (partition == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    partition->graph = ak_graph_retain(graph);
    ak_partition_plan plan = {.graph = graph, .options = options};
    anekit_status status = run_steps(&plan, partition);
    ak_free(plan.needs);
    ak_arena_free(&plan.arena);
    if (status != ANEKIT_OK) {
        ak_partition_free(partition);
        return ak_with_context(status, "partitioning for %s", options->chip->label);
    }
    *out_partition = partition;
    return ANEKIT_OK;
}

anekit_status ak_legalize_and_partition(const ak_graph *graph, const ak_partition_options *options,
                                        ak_partition **out_partition) {
    if (options->as_written) {
        return ak_partition_create(graph, options, out_partition);
    }
    *out_partition = NULL;
    ak_graph *legal = NULL;
    AK_TRY(ak_legalize(graph, options->chip, &legal));
    anekit_status status = ak_partition_create(legal, options, out_partition);
    ak_graph_release(legal);
    return status;
}

void ak_partition_free(ak_partition *partition) {
    if (partition == NULL) {
        return;
    }
    for (size_t i = 0; i < partition->segment_count; i++) {
        ak_graph_release(partition->segments[i].graph);
    }
    ak_graph_release(partition->graph);
    ak_arena_free(&partition->arena);
    ak_free(partition);
}

double ak_partition_ane_share(const ak_partition *partition) {
    if (partition->flops > 0) {
        return partition->ane_flops / partition->flops;
    }
    double ops = 0;
    double ane_ops = 0;
    for (size_t i = 0; i < partition->segment_count; i++) {
        const ak_segment *segment = &partition->segments[i];
        ops += (double)segment->op_count;
        ane_ops += segment->placement == AK_PLACE_ANE ? (double)segment->op_count : 0;
    }
    return ops > 0 ? ane_ops / ops : 0;
}
