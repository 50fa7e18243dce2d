/* Legalization of a whole model, for the public API. */

#include "ir/model.h"
#include "anekit/legalize.h"
#include "base/arguments.h"
#include "passes/specialize.h"
#include "target/legalize.h"
#include "target/partition.h"

static anekit_status add_segments(anekit_model *model, const ak_graph *graph, const ak_chip *chip) {
    ak_partition *partition = NULL;
    AK_TRY(ak_partition_create(graph, &(ak_partition_options){.chip = chip}, &partition));
    anekit_status status = ANEKIT_OK;
    size_t number = 0;
    for (size_t i = 0; status == ANEKIT_OK && i < partition->segment_count; i++) {
        ak_graph *segment = partition->segments[i].graph;
        if (partition->segments[i].placement == AK_PLACE_ANE) {
            /* Nobody else has seen this graph yet. */
            segment->name =
                ak_arena_format(&segment->arena, "%s_segment_%03zu", graph->name, number++);
            status = segment->name ? ak_model_add_function(model, segment) : ANEKIT_OUT_OF_MEMORY;
        }
    }
    ak_partition_free(partition);
    return status;
}

static anekit_status add_function(anekit_model *model, const ak_graph *function,
                                  const ak_chip *chip, const anekit_legalize_options *options) {
    ak_specialize_options shapes = {options->shapes, options->shape_count, .keep_constexpr = true};
    ak_graph *specialized = NULL;
    AK_TRY(ak_specialize(function, &shapes, &specialized));
    ak_graph *legal = NULL;
    anekit_status status = ak_legalize(specialized, chip, &legal);
    ak_graph_release(specialized);
    if (status == ANEKIT_OK) {
        status = ak_model_add_function(model, legal);
    }
    if (status == ANEKIT_OK && options->add_segments) {
        status = add_segments(model, legal, chip);
    }
    ak_graph_release(legal);
    return status;
}

static anekit_status fill_model(anekit_model *legal, const anekit_model *model,
                                const anekit_legalize_options *options) {
    const ak_chip *chip = NULL;
    const ak_graph *chosen = NULL;
    AK_TRY(ak_chip_find(options->chip, &chip));
    AK_TRY(anekit_model_find_function(model, options->function, &chosen));
    /* MIL text names no default, and takes the first function when there is no `main`. */
    AK_TRY(add_function(legal, chosen, chip, options));
    legal->default_function = legal->functions[0]->name;
    bool takes_all = options->function == NULL && options->shape_count == 0;
    for (size_t i = 0; takes_all && i < model->function_count; i++) {
        const ak_graph *function = model->functions[i];
        if (function != chosen) {
            AK_TRY(ak_with_context(add_function(legal, function, chip, options), "function '%s'",
                                   function->name));
        }
    }
    return ak_model_name_source(legal, model->source_name);
}

anekit_status anekit_legalize(const anekit_model *model, const anekit_legalize_options *options,
                              anekit_model **out_model) {
    AK_REQUIRE(out_model);
    *out_model = NULL;
    AK_REQUIRE(model);
    anekit_model *legal = NULL;
    AK_TRY(ak_model_create(&legal));
    anekit_status status =
        fill_model(legal, model, options ? options : &(anekit_legalize_options){0});
    if (status != ANEKIT_OK) {
        anekit_model_free(legal);
        return status;
    }
    *out_model = legal;
    return ANEKIT_OK;
}
