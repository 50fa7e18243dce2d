/* A model's plan as JSON, for --json and for the page. */
#include "plan.h"

static json_t *op_json(const anekit_plan_op *op) {
    return json_pack("{so so si}", "name", cli_json_text(op->name), "op", cli_json_text(op->op),
                     "line", op->line);
}

static json_t *ops_json(const anekit_plan_op *ops, size_t count) {
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_array_append_new(list, op_json(&ops[i]));
    }
    return list;
}

static void add_product(json_t *object, const anekit_plan_layer *layer) {
    cli_json_set_count(object, "in_channels", layer->in_channels);
    cli_json_set_count(object, "out_channels", layer->out_channels);
    cli_json_set_count(object, "groups", layer->groups);
    cli_json_set_count(object, "taps", layer->taps);
    cli_json_set_count(object, "positions", layer->positions);
    cli_json_set_count(object, "channel_group", layer->channel_group);
    cli_json_set_count(object, "passes", layer->passes);
    cli_json_set_number(object, "channel_use", layer->channel_use);
    cli_json_set_number(object, "zero_share", layer->zero_share);
    cli_json_set_flag(object, "int8_weights", layer->has_int8_weights);
    cli_json_set_flag(object, "w8a8", layer->is_w8a8);
    cli_json_set_flag(object, "winograd", layer->uses_winograd);
    cli_json_set_flag(object, "in_notch", layer->is_in_notch);
}

static json_t *layer_json(const anekit_plan *plan, const anekit_plan_layer *layer) {
    json_t *sources = json_array();
    for (size_t i = 0; i < layer->source_count; i++) {
        json_array_append_new(sources, json_integer((json_int_t)layer->sources[i]));
    }
    json_t *object = op_json(layer->ops);
    json_object_set_new(object, "fused", ops_json(layer->ops + 1, layer->op_count - 1));
    json_object_set_new(object, "sources", sources);
    cli_json_set_text(object, "type", anekit_type_format(&layer->result).text);
    cli_json_set_count(object, "segment", (int64_t)layer->segment);
    cli_json_set_text(object, "engine", plan->segments[layer->segment].engine);
    cli_json_set_number(object, "start_us", layer->start_us);
    cli_json_set_number(object, "time_us", layer->time_us);
    cli_json_set_text(object, "bound", anekit_bound_name(layer->bound));
    cli_json_set_number(object, "flops", layer->flops);
    cli_json_set_number(object, "weight_bytes", layer->weight_bytes);
    cli_json_set_number(object, "weight_traffic", layer->weight_traffic);
    cli_json_set_number(object, "activation_traffic", layer->activation_traffic);
    cli_json_set_count(object, "chain", (int64_t)layer->chain);
    cli_json_set_count(object, "tiles", layer->tiles);
    cli_json_set_flag(object, "input_resident", layer->is_input_resident);
    cli_json_set_flag(object, "weights_resident", layer->are_weights_resident);
    cli_json_set_flag(object, "output_resident", layer->is_output_resident);
    cli_json_set_text(object, "split", anekit_split_name(layer->split));
    if (layer->out_channels > 0) {
        add_product(object, layer);
    }
    return object;
}

static json_t *segment_json(const anekit_plan_segment *segment) {
    json_t *object = json_object();
    cli_json_set_text(object, "engine", segment->engine);
    cli_json_set_count(object, "engines", segment->engines);
    cli_json_set_count(object, "first_layer", (int64_t)segment->first_layer);
    cli_json_set_count(object, "layers", (int64_t)segment->layer_count);
    cli_json_set_number(object, "start_us", segment->start_us);
    cli_json_set_number(object, "latency_us", segment->latency_us);
    cli_json_set_number(object, "dispatch_us", segment->dispatch_us);
    cli_json_set_number(object, "copy_us", segment->copy_us);
    cli_json_set_number(object, "work_us", segment->work_us);
    cli_json_set_text(object, "bound", anekit_bound_name(segment->bound));
    cli_json_set_number(object, "flops", segment->flops);
    cli_json_set_number(object, "traffic", segment->traffic);
    return object;
}

static json_t *advice_json(const anekit_advice_report *report, bool is_advised) {
    json_t *list = json_array();
    for (size_t i = 0; i < report->count; i++) {
        const anekit_advice *advice = &report->items[i];
        if (advice->is_advised != is_advised) {
            continue;
        }
        json_t *object = json_object();
        cli_json_set_text(object, "kind", anekit_advice_name(advice->kind));
        cli_json_set_text(object, "summary", advice->summary);
        cli_json_set_text(object, "remedy", advice->remedy);
        cli_json_set_flag(object, "automatic", advice->is_automatic);
        cli_json_set_number(object, "speedup", advice->speedup);
        cli_json_set_number(object, "saved_us", advice->saved_us);
        cli_json_set_number(object, "latency_us", advice->latency_us);
        cli_json_set_number(object, "batch", advice->batch);
        json_object_set_new(object, "ops", ops_json(advice->ops, advice->op_count));
        json_array_append_new(list, object);
    }
    return list;
}

json_t *cli_plan_summary_json(const anekit_plan *plan) {
    json_t *object = json_object();
    cli_json_set_text(object, "evidence", "predicted");
    cli_json_set_text(object, "chip", plan->chip);
    cli_json_set_text(object, "api", plan->api);
    cli_json_set_number(object, "latency_us", plan->latency_us);
    cli_json_set_number(object, "latency_low_us", plan->latency_low_us);
    cli_json_set_number(object, "latency_high_us", plan->latency_high_us);
    cli_json_set_number(object, "watts", plan->watts);
    cli_json_set_number(object, "energy_mj", plan->energy_mj);
    cli_json_set_count(object, "engines", plan->engines);
    cli_json_set_count(object, "calls", (int64_t)plan->calls);
    cli_json_set_text(object, "bound", anekit_bound_name(plan->bound));
    cli_json_set_number(object, "flops", plan->flops);
    cli_json_set_number(object, "ane_flops", plan->ane_flops);
    cli_json_set_number(object, "traffic", plan->traffic);
    return object;
}

json_t *cli_plan_json(const cli_planned *planned) {
    const anekit_plan *plan = planned->plan;
    json_t *times = json_object();
    for (anekit_bound bound = 0; bound < ANEKIT_BOUND_COUNT; bound++) {
        cli_json_set_number(times, anekit_bound_name(bound), plan->time_by_bound_us[bound]);
    }
    json_t *roofs = json_object();
    cli_json_set_number(roofs, "fp16_flops", plan->peak_flops);
    cli_json_set_number(roofs, "int8_ops", plan->peak_int8_ops);
    cli_json_set_number(roofs, "weight_bytes_per_s", plan->weight_bytes_per_s);
    cli_json_set_number(roofs, "activation_bytes_per_s", plan->activation_bytes_per_s);
    json_t *segments = json_array();
    for (size_t i = 0; i < plan->segment_count; i++) {
        json_array_append_new(segments, segment_json(&plan->segments[i]));
    }
    json_t *layers = json_array();
    for (size_t i = 0; i < plan->layer_count; i++) {
        json_array_append_new(layers, layer_json(plan, &plan->layers[i]));
    }

    json_t *document = cli_plan_summary_json(plan);
    cli_json_set_text(document, "function", anekit_function_name(planned->model->function));
    json_object_set_new(document, "time_by_bound_us", times);
    json_object_set_new(document, "roofs", roofs);
    if (planned->advice != NULL) {
        json_object_set_new(document, "advice", advice_json(planned->advice, true));
        json_object_set_new(document, "not_advised", advice_json(planned->advice, false));
    }
    json_object_set_new(document, "segments", segments);
    json_object_set_new(document, "layers", layers);
    return document;
}
