/* One call: the best way to run each of its chains, and the host's part. */
#include <math.h>

#include "target/cost/timing.h"

double ak_call_us(const ak_call_time *time) {
    return time->dispatch_us + time->copy_us + time->work_us;
}

static double joining_us(ak_way way, const ak_rates *rates) {
    return way.split != ANEKIT_SPLIT_NONE ? AK_RATE(rates, split_us) : 0;
}

static double chain_us(const ak_work *work, const ak_layer_chain *chain, ak_way way,
                       const ak_rates *rates) {
    double us = joining_us(way, rates);
    for (size_t i = chain->first; i < chain->end; i += work->layers[i].repeats) {
        const ak_fused_layer *layer = &work->layers[i];
        us += (double)layer->repeats * ak_time_layer(&layer->load, way, rates).us;
    }
    return us;
}

/* Tiles keep tensors on chip but reload the weights, so a compiler weighs them, and a split too. */
static ak_way choose_way(const ak_work *work, const ak_layer_chain *chain, const ak_rates *rates) {
    const ak_way ways[] = {
        {AK_TILED, chain->tiles, ANEKIT_SPLIT_NONE},      {AK_WHOLE, 1, ANEKIT_SPLIT_NONE},
        {AK_TILED, chain->tiles, ANEKIT_SPLIT_POSITIONS}, {AK_WHOLE, 1, ANEKIT_SPLIT_POSITIONS},
        {AK_SPILLED, 1, ANEKIT_SPLIT_CHANNELS},
    };
    ak_way best = ways[0];
    if (chain->tiles == 1 && !chain->can_split) {
        return best;
    }
    double least_us = INFINITY;
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
        if (ways[i].split != ANEKIT_SPLIT_NONE && !chain->can_split) {
            break;
        }
        double us = chain_us(work, chain, ways[i], rates);
        if (us < least_us) {
            best = ways[i];
            least_us = us;
        }
    }
    return best;
}

static void add_layers(ak_call_time *call, const ak_layer_time *time, size_t count) {
    double times = (double)count;
    call->work_us += times * time->us;
    call->by_bound_us[time->bound] += times * time->us;
    call->traffic += times * (time->weight_traffic + time->activation_traffic);
    call->microjoules += times * time->microjoules;
}

static void add_chain(ak_call_time *call, const ak_work *work, const ak_layer_chain *chain,
                      const ak_rates *rates, ak_layer_time *out_layers) {
    ak_way way = choose_way(work, chain, rates);
    for (size_t i = chain->first; i < chain->end; i += work->layers[i].repeats) {
        ak_layer_time time = ak_time_layer(&work->layers[i].load, way, rates);
        time.us += joining_us(way, rates) / (double)(chain->end - chain->first);
        add_layers(call, &time, work->layers[i].repeats);
        for (size_t repeat = 0; out_layers != NULL && repeat < work->layers[i].repeats; repeat++) {
            out_layers[i + repeat] = time;
        }
    }
    call->engines = way.split != ANEKIT_SPLIT_NONE ? 2 : call->engines;
}

/* The longer the caller waits, the more deeply it sleeps. */
static double dispatch_us(const ak_call_time *call, const ak_rates *rates) {
    double depth = (call->work_us - AK_RATE(rates, sleep_after_us)) / AK_RATE(rates, sleep_span_us);
    return AK_RATE(rates, dispatch_factor) *
           (AK_RATE(rates, dispatch_us) * AK_RATE(rates, path_factor) +
            AK_RATE(rates, second_engine_us) * (call->engines - 1) +
            AK_RATE(rates, wake_us) * fmin(fmax(depth, 0), 1));
}

static double copy_us(ak_ports ports, const ak_rates *rates) {
    double ns = ports.converted_bytes / AK_RATE(rates, convert_gb_per_s);
    if (rates->platform.api == AK_API_E5RT_PY) {
        ak_variant variant = rates->platform.variant;
        double widening =
            variant.chip->dram_gb_per_s[variant.form] / variant.chip->dram_gb_per_s[AK_FORM_BASE];
        ns += AK_RATE(rates, copy_factor) / pow(widening, AK_RATE(rates, copy_bandwidth_power)) *
              (ports.input_bytes / AK_RATE(rates, copy_in_gb_per_s) +
               ports.output_bytes / AK_RATE(rates, copy_out_gb_per_s));
    }
    return 1e-3 * ns / AK_RATE(rates, host_speed);
}

ak_call_time ak_time_on_ane(const ak_work *work, ak_ports ports, const ak_rates *rates,
                            ak_layer_time *out_layers) {
    ak_call_time call = {.engines = 1};
    for (size_t i = 0; i < work->chain_count; i++) {
        add_chain(&call, work, &work->chains[i], rates, out_layers);
    }
    call.dispatch_us = dispatch_us(&call, rates);
    call.copy_us = copy_us(ports, rates);
    call.microjoules += AK_RATE(rates, busy_watts) * AK_RATE(rates, power_factor) *
                        fmin(call.dispatch_us + call.copy_us, AK_RATE(rates, linger_us));
    call.by_bound_us[ANEKIT_BOUND_OVERHEAD] += call.dispatch_us;
    call.by_bound_us[ANEKIT_BOUND_COPIES] += call.copy_us;
    return call;
}

double ak_cpu_bytes_per_us(const ak_rates *rates) {
    return 1e3 * rates->platform.variant.chip->dram_gb_per_s[AK_FORM_BASE] *
           AK_RATE(rates, cpu_dram_share);
}

/* A roofline, and no more. The CPU holds activations in fp32. */
static ak_layer_time time_cpu_layer(const ak_load *load, const ak_rates *rates) {
    const ak_flow *flow = &load->flows[AK_WHOLE];
    ak_layer_time time = {.way = {AK_WHOLE, 1, ANEKIT_SPLIT_NONE},
                          .bound = ANEKIT_BOUND_CPU,
                          .weight_traffic = load->array.weight_bytes,
                          .activation_traffic = 2 * (flow->image + flow->inputs + flow->output)};
    double arithmetic_ns = (load->product_flops / AK_RATE(rates, cpu_gflops) +
                            load->other_flops / AK_RATE(rates, cpu_other_gflops)) /
                           AK_RATE(rates, host_speed);
    double memory_us = (time.weight_traffic + time.activation_traffic) / ak_cpu_bytes_per_us(rates);
    time.us = AK_RATE(rates, cpu_layer_us) + fmax(1e-3 * arithmetic_ns, memory_us);
    return time;
}

ak_call_time ak_time_on_cpu(const ak_work *work, const ak_rates *rates, ak_layer_time *out_layers) {
    ak_call_time call = {0};
    for (size_t i = 0; i < work->layer_count; i++) {
        ak_layer_time time = time_cpu_layer(&work->layers[i].load, rates);
        add_layers(&call, &time, 1);
        if (out_layers != NULL) {
            out_layers[i] = time;
        }
    }
    return call;
}
