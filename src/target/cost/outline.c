#include "target/cost/outline.h"

#include <math.h>
#include <string.h>

#include "base/checked.h"
#include "passes/specialize.h"

/* anekit converts a port on the host. Apple's compiler, given a program as written, leaves the cast
 * to the engine's DMA. */
static void add_ports(const ak_partition *partition, ak_outline_call *call, bool as_written,
                      bool *is_fp32_port) {
    const ak_block *body = &call->graph->body;
    for (size_t i = 0; i < body->param_count + body->output_count; i++) {
        bool is_input = i < body->param_count;
        size_t index = is_input ? i : i - body->param_count;
        const ak_value *port = (is_input ? body->params : body->outputs)[index];
        const anekit_type *tensor =
            &partition->tensors[(is_input ? call->segment->inputs : call->segment->outputs)[index]];
        double bytes = (double)ak_max(ak_type_bytes(tensor), 0);
        *(is_input ? &call->ports.input_bytes : &call->ports.output_bytes) += bytes;
        is_fp32_port[port->id] = as_written && tensor->dtype == ANEKIT_FP32;
        if (tensor->dtype != port->array.type.dtype && !is_fp32_port[port->id]) {
            call->ports.converted_bytes += bytes;
        }
    }
}

static anekit_status survey_call(ak_outline *outline, ak_outline_call *call,
                                 const anekit_plan_options *options) {
    const ak_block *body = &call->graph->body;
    size_t count = 0;
    AK_EACH_NODE (node, body) {
        count++;
    }
    const ak_node **nodes = (const ak_node **)ak_arena_alloc(&outline->arena, count, sizeof *nodes);
    call->output_layers = ak_arena_alloc(&outline->arena, body->output_count, sizeof(size_t));
    bool *is_fp32_port = ak_arena_alloc(&outline->arena, call->graph->value_count, sizeof(bool));
    if (nodes == NULL || call->output_layers == NULL || is_fp32_port == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (call->is_on_ane) {
        add_ports(outline->partition, call, options->as_written, is_fp32_port);
    }
    count = 0;
    AK_EACH_NODE (node, body) {
        if (!ak_op_is_constexpr(node->op)) {
            nodes[count++] = node;
        }
    }
    ak_surveyor surveyor = {outline->platform.variant.chip, options->zero_share, &outline->arena,
                            is_fp32_port};
    AK_TRY(ak_surveyor_start(&surveyor, call->graph));
    AK_TRY(ak_survey(&surveyor, nodes, count, &call->work));
    for (size_t i = 0; i < body->output_count; i++) {
        call->output_layers[i] = ak_survey_maker(&surveyor, body->outputs[i]);
    }
    return ANEKIT_OK;
}

static anekit_status add_calls(ak_outline *outline, const anekit_plan_options *options) {
    const ak_partition *partition = outline->partition;
    size_t count = partition != NULL ? partition->segment_count : 1;
    outline->calls = ak_arena_alloc(&outline->arena, count, sizeof(ak_outline_call));
    if (outline->calls == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (; outline->call_count < count; outline->call_count++) {
        ak_outline_call *call = &outline->calls[outline->call_count];
        call->graph = outline->graph;
        if (partition != NULL) {
            call->segment = &partition->segments[outline->call_count];
            call->graph = call->segment->graph;
            call->is_on_ane = call->segment->placement == AK_PLACE_ANE;
        }
        AK_TRY(survey_call(outline, call, options));
    }
    return ANEKIT_OK;
}

static anekit_status place(ak_outline *outline, const anekit_plan_options *options) {
    const char *engine = options->engine != NULL ? options->engine : "ane";
    if (strcmp(engine, "cpu") == 0) {
        return ANEKIT_OK;
    }
    ak_rates rates = ak_rates_for(options->costs, outline->platform);
    ak_partition_options partition = {.chip = outline->platform.variant.chip,
                                      .as_written = options->as_written,
                                      .skip_tiny = strcmp(engine, "auto") == 0,
                                      .rates = &rates,
                                      .is_uncut = outline->platform.api != AK_API_INMEM};
    if (!partition.skip_tiny && strcmp(engine, "ane") != 0 && strcmp(engine, "sim") != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "unknown engine '%s'; choose from ane, auto and cpu", engine);
    }
    AK_TRY(ak_legalize_and_partition(outline->graph, &partition, &outline->partition));
    if (partition.skip_tiny && outline->partition->ane_segment_count == 0) {
        ak_partition_free(outline->partition);
        outline->partition = NULL;
    }
    return ANEKIT_OK;
}

anekit_status ak_outline_create(const ak_graph *function, const anekit_plan_options *options,
                                ak_outline *out_outline) {
    *out_outline = (ak_outline){0};
    AK_TRY(ak_variant_find(options->chip, &out_outline->platform.variant));
    AK_TRY(ak_api_find(options->api, &out_outline->platform.api));
    if (!(options->zero_share >= 0 && options->zero_share <= 1)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the share of zeros is %g, but must be from 0 to 1",
                       options->zero_share);
    }
    ak_specialize_options specialize = {.shapes = options->shapes,
                                        .shape_count = options->shape_count,
                                        .keep_constexpr = true,
                                        .keep_int8_weights = true};
    AK_TRY(ak_specialize(function, &specialize, &out_outline->graph));
    AK_TRY(place(out_outline, options));
    return add_calls(out_outline, options);
}

void ak_outline_free(ak_outline *outline) {
    ak_partition_free(outline->partition);
    ak_graph_release(outline->graph);
    ak_arena_free(&outline->arena);
    *outline = (ak_outline){0};
}

ak_call_time ak_time_call(const ak_outline_call *call, const ak_rates *rates,
                          ak_layer_time *out_layers) {
    return call->is_on_ane ? ak_time_on_ane(&call->work, call->ports, rates, out_layers)
                           : ak_time_on_cpu(&call->work, rates, out_layers);
}

ak_call_time ak_time_outline(const ak_outline *outline, const ak_rates *rates) {
    ak_call_time total = {0};
    for (size_t i = 0; i < outline->call_count; i++) {
        ak_call_time call = ak_time_call(&outline->calls[i], rates, NULL);
        total.dispatch_us += call.dispatch_us;
        total.copy_us += call.copy_us;
        total.work_us += call.work_us;
        total.traffic += call.traffic;
        total.microjoules += call.microjoules;
        total.engines = (int)ak_max(total.engines, call.engines);
        for (int bound = 0; bound < ANEKIT_BOUND_COUNT; bound++) {
            total.by_bound_us[bound] += call.by_bound_us[bound];
        }
    }
    return total;
}

double ak_spread_of(const ak_call_time *time, const ak_rates *rates) {
    double host_us = time->dispatch_us + time->copy_us;
    double rough_us = time->by_bound_us[ANEKIT_BOUND_CPU] +
                      time->by_bound_us[ANEKIT_BOUND_ELEMENTWISE] +
                      time->by_bound_us[ANEKIT_BOUND_OVERHEAD] - time->dispatch_us;
    double weighted = host_us * AK_RATE(rates, call_spread) +
                      rough_us * AK_RATE(rates, rough_spread) +
                      (time->work_us - rough_us) * AK_RATE(rates, work_spread);
    return weighted > 0 ? weighted / ak_call_us(time) : 0;
}

double ak_watts_of(const ak_call_time *time) {
    return time->microjoules > 0 ? time->microjoules / ak_call_us(time) : 0;
}
