/* From an outline and rates to the report that callers get. */
#include <math.h>
#include <string.h>

#include "base/arguments.h"
#include "base/checked.h"
#include "base/memory.h"
#include "ir/model.h"
#include "target/cost/outline.h"

typedef struct report {
    anekit_plan plan; /* first, so that the caller's pointer is the report's */
    ak_arena arena;
} report;

typedef struct reporter {
    const ak_outline *outline;
    ak_rates rates;
    report *report;
    anekit_plan_segment *segments;
    anekit_plan_layer *layers;
    size_t chain_count;
    size_t *tensor_makers; /* for each of the partition's tensors, a layer plus one */
    ak_arena scratch;
} reporter;

const char *anekit_bound_name(anekit_bound bound) {
    static const char *const names[ANEKIT_BOUND_COUNT] = {
        "compute", "weights", "activations", "elementwise", "overhead", "copies", "cpu"};
    return (unsigned)bound < ANEKIT_BOUND_COUNT ? names[bound] : "unknown";
}

const char *anekit_split_name(anekit_split split) {
    static const char *const names[] = {"none", "positions", "channels"};
    return (unsigned)split < AK_COUNT_OF(names) ? names[split] : "unknown";
}

static anekit_status add_op(reporter *self, const ak_outline_call *call, const ak_node *node,
                            anekit_plan_layer *layer) {
    const ak_value *result = node->result_count > 0 ? node->results[0] : NULL;
    if (result != NULL && call->segment != NULL && call->segment->origins[result->id] != NULL) {
        result = call->segment->origins[result->id];
    }
    const char *name = result != NULL ? result->name : "";
    anekit_plan_op *op = (anekit_plan_op *)&layer->ops[layer->op_count++];
    *op =
        (anekit_plan_op){node->op->name, ak_arena_string(&self->report->arena, name, strlen(name)),
                         node->location.line};
    return op->name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

static anekit_status list_ops(reporter *self, const ak_outline_call *call,
                              anekit_plan_layer *layers) {
    const ak_work *work = &call->work;
    anekit_plan_op *ops = ak_arena_alloc(&self->report->arena, work->node_count, sizeof *ops);
    if (ops == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < work->node_count; i++) {
        if (work->node_layers[i] != AK_NO_LAYER) {
            layers[work->node_layers[i]].op_count++;
        }
    }
    for (size_t i = 0; i < work->layer_count; i++) {
        layers[i].ops = ops;
        ops += layers[i].op_count;
        layers[i].op_count = 0;
        AK_TRY(add_op(self, call, work->layers[i].node, &layers[i]));
    }
    for (size_t i = 0; i < work->node_count; i++) {
        size_t layer = work->node_layers[i];
        if (layer != AK_NO_LAYER && work->nodes[i] != work->layers[layer].node) {
            AK_TRY(add_op(self, call, work->nodes[i], &layers[layer]));
        }
    }
    return ANEKIT_OK;
}

static anekit_status list_sources(reporter *self, const ak_outline_call *call, size_t first_layer) {
    const ak_work *work = &call->work;
    const ak_block *body = &call->graph->body;
    size_t *sources = ak_arena_alloc(&self->report->arena, work->read_count, sizeof(size_t));
    size_t *port_makers = ak_arena_alloc(&self->scratch, call->graph->value_count, sizeof(size_t));
    if (sources == NULL || port_makers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; call->segment != NULL && i < body->param_count; i++) {
        port_makers[body->params[i]->id] = self->tensor_makers[call->segment->inputs[i]];
    }
    for (size_t i = 0; i < work->layer_count; i++) {
        anekit_plan_layer *layer = &self->layers[first_layer + i];
        layer->sources = sources;
        AK_EACH_READ (read, work, &work->layers[i]) {
            size_t source = read->maker != AK_NO_LAYER ? first_layer + read->maker
                                                       : port_makers[read->root->id] - 1;
            if (source != AK_NO_LAYER && (layer->source_count == 0 || sources[-1] != source)) {
                *sources++ = source;
                layer->source_count++;
            }
        }
    }
    for (size_t i = 0; call->segment != NULL && i < body->output_count; i++) {
        if (call->output_layers[i] != AK_NO_LAYER) {
            self->tensor_makers[call->segment->outputs[i]] =
                first_layer + call->output_layers[i] + 1;
        }
    }
    return ANEKIT_OK;
}

static void describe_layer(const ak_fused_layer *layer, const ak_layer_time *time,
                           anekit_plan_layer *out) {
    out->result = layer->result != NULL ? layer->result->array.type : (anekit_type){0};
    out->in_channels = layer->in_channels;
    out->out_channels = layer->out_channels;
    out->groups = layer->groups;
    out->taps = layer->taps;
    out->positions = layer->positions;
    out->tiles = time->way.tiles;
    out->split = time->way.split;
    out->flops = layer->load.product_flops + layer->load.other_flops;
    out->weight_bytes = layer->load.array.weight_bytes;
    out->weight_traffic = time->weight_traffic;
    out->activation_traffic = time->activation_traffic;
    out->time_us = time->us;
    out->bound = time->bound;
}

static void describe_hardware(const ak_chip *chip, const ak_fused_layer *layer, ak_way way,
                              anekit_plan_layer *out) {
    const ak_array_load *array = &layer->load.array;
    const ak_flow *flow = &layer->load.flows[way.residence];
    out->is_input_resident = flow->image + flow->inputs == 0;
    out->is_output_resident = flow->output == 0;
    if (array->passes == 0) {
        return;
    }
    out->channel_group = array->group;
    out->passes = array->passes;
    out->channel_use =
        (double)layer->out_channels / (double)array->passes / (array->group * chip->cores);
    out->zero_share = fmax(1 - (1 - array->zero_share) * array->taps / (double)layer->taps, 0);
    out->has_int8_weights = layer->has_int8_weights;
    out->is_w8a8 = array->is_w8a8;
    out->uses_winograd = array->uses_winograd;
    out->is_in_notch = array->is_in_notch;
    out->are_weights_resident = array->are_weights_resident;
}

static void describe_layers(reporter *self, const ak_outline_call *call, const ak_layer_time *times,
                            anekit_plan_segment *segment) {
    const ak_work *work = &call->work;
    double start_us = segment->start_us + segment->dispatch_us + segment->copy_us;
    for (const ak_layer_chain *chain = work->chains; chain < work->chains + work->chain_count;
         chain++) {
        for (size_t i = chain->first; i < chain->end; i++) {
            anekit_plan_layer *layer = &self->layers[segment->first_layer + i];
            describe_layer(&work->layers[i], &times[i], layer);
            if (call->is_on_ane) {
                describe_hardware(self->outline->platform.variant.chip, &work->layers[i],
                                  times[i].way, layer);
            }
            layer->segment = (size_t)(segment - self->segments);
            layer->chain = self->chain_count;
            layer->start_us = start_us;
            start_us += layer->time_us;
            segment->flops += layer->flops;
        }
        self->chain_count++;
    }
}

static anekit_status add_segment(reporter *self, const ak_outline_call *call) {
    anekit_plan *plan = &self->report->plan;
    ak_layer_time *times = ak_arena_alloc(&self->scratch, call->work.layer_count, sizeof *times);
    if (times == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_call_time time = ak_time_call(call, &self->rates, times);
    anekit_plan_segment *segment = &self->segments[plan->segment_count++];
    *segment = (anekit_plan_segment){
        .engine = call->is_on_ane ? "ane" : "cpu",
        .first_layer = plan->layer_count,
        .layer_count = call->work.layer_count,
        .engines = time.engines,
        .traffic = time.traffic,
        .start_us = plan->latency_us,
        .dispatch_us = time.dispatch_us,
        .copy_us = time.copy_us,
        .work_us = time.work_us,
        .latency_us = ak_call_us(&time),
        .bound = call->is_on_ane ? ak_largest_bound(time.by_bound_us) : ANEKIT_BOUND_CPU,
    };
    describe_layers(self, call, times, segment);
    plan->layer_count += segment->layer_count;
    plan->latency_us += segment->latency_us;
    plan->calls += call->is_on_ane;
    plan->flops += segment->flops;
    plan->ane_flops += call->is_on_ane ? segment->flops : 0;
    AK_TRY(list_ops(self, call, self->layers + segment->first_layer));
    return list_sources(self, call, segment->first_layer);
}

static void add_totals(const reporter *self, anekit_plan *plan) {
    const ak_rates *rates = &self->rates;
    const ak_chip *chip = rates->platform.variant.chip;
    ak_call_time total = ak_time_outline(self->outline, rates);
    double factor = exp(fmin(ak_spread_of(&total, rates), log(AK_MOST_COST)));
    plan->chip = ak_variant_label(rates->platform.variant);
    plan->api = anekit_api_name(rates->platform.api);
    plan->latency_low_us = plan->latency_us / factor;
    plan->latency_high_us = plan->latency_us * factor;
    memcpy(plan->time_by_bound_us, total.by_bound_us, sizeof total.by_bound_us);
    plan->bound = ak_largest_bound(total.by_bound_us);
    plan->watts = ak_watts_of(&total);
    plan->energy_mj = 1e-3 * total.microjoules;
    plan->engines = total.engines;
    plan->traffic = total.traffic;
    plan->peak_flops =
        2e6 * ak_cycles_per_us(rates) * chip->macs_per_cycle * chip->cores * chip->engines;
    plan->peak_int8_ops = plan->peak_flops * (chip->packs_int8 ? AK_RATE(rates, int8_gain) : 1);
    plan->weight_bytes_per_s = 1e6 * ak_weight_bytes_per_us(rates);
    plan->activation_bytes_per_s = 1e6 * ak_activation_bytes_per_us(rates) * chip->engines;
}

static anekit_status fill_report(reporter *self) {
    const ak_outline *outline = self->outline;
    size_t layer_count = 0;
    for (size_t i = 0; i < outline->call_count; i++) {
        layer_count += outline->calls[i].work.layer_count;
    }
    size_t tensor_count = outline->partition != NULL ? outline->partition->tensor_count : 0;
    ak_arena *arena = &self->report->arena;
    self->segments = ak_arena_alloc(arena, outline->call_count, sizeof(anekit_plan_segment));
    self->layers = ak_arena_alloc(arena, layer_count, sizeof(anekit_plan_layer));
    self->tensor_makers = ak_arena_alloc(&self->scratch, tensor_count, sizeof(size_t));
    if (self->segments == NULL || self->layers == NULL || self->tensor_makers == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    self->report->plan = (anekit_plan){.segments = self->segments, .layers = self->layers};
    for (size_t i = 0; i < outline->call_count; i++) {
        AK_TRY(add_segment(self, &outline->calls[i]));
    }
    add_totals(self, &self->report->plan);
    return ANEKIT_OK;
}

anekit_status ak_plan_from_outline(const ak_outline *outline, const anekit_cost_model *costs,
                                   anekit_plan **out_plan) {
    reporter self = {outline, ak_rates_for(costs, outline->platform), ak_alloc(1, sizeof(report))};
    if (self.report == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = fill_report(&self);
    ak_arena_free(&self.scratch);
    if (status != ANEKIT_OK) {
        anekit_plan_free(&self.report->plan);
        return status;
    }
    *out_plan = &self.report->plan;
    return ANEKIT_OK;
}

anekit_status anekit_plan_create(const anekit_model *model, const anekit_plan_options *options,
                                 anekit_plan **out_plan) {
    AK_REQUIRE(out_plan);
    *out_plan = NULL;
    AK_REQUIRE(model);
    anekit_plan_options chosen = options != NULL ? *options : (anekit_plan_options){0};
    const ak_graph *function = NULL;
    AK_TRY(anekit_model_find_function(model, chosen.function, &function));
    ak_outline outline;
    anekit_status status = ak_outline_create(function, &chosen, &outline);
    if (status == ANEKIT_OK) {
        status = ak_plan_from_outline(&outline, chosen.costs, out_plan);
    }
    ak_outline_free(&outline);
    return status;
}

void anekit_plan_free(anekit_plan *plan) {
    if (plan != NULL) {
        ak_arena_free(&((report *)plan)->arena);
        ak_free(plan);
    }
}
