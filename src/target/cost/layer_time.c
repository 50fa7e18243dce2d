/* One layer on the Neural Engine: its arithmetic and its DMA overlap, and the longer sets the pace.
 */
#include <math.h>

#include "target/cost/timing.h"

static bool is_wide(const ak_rates *rates) {
    return rates->platform.variant.form != AK_FORM_BASE;
}

static double dram_bytes_per_us(const ak_rates *rates) {
    ak_variant variant = rates->platform.variant;
    return 1e3 * variant.chip->dram_gb_per_s[variant.form] * AK_RATE(rates, dram_share);
}

double ak_cycles_per_us(const ak_rates *rates) {
    return 1e3 * rates->platform.variant.chip->clock_ghz * AK_RATE(rates, clock_share) *
           (is_wide(rates) ? AK_RATE(rates, wide_clock_gain) : 1);
}

double ak_weight_bytes_per_us(const ak_rates *rates) {
    double gain = is_wide(rates) ? AK_RATE(rates, wide_weight_gain) : 1;
    return fmin(1e3 * AK_RATE(rates, weight_gb_per_s) * gain, dram_bytes_per_us(rates));
}

double ak_activation_bytes_per_us(const ak_rates *rates) {
    return fmin(1e3 * AK_RATE(rates, activation_gb_per_s), dram_bytes_per_us(rates));
}

/* The share of the direct, dense products that the array still has to make. */
static double product_share(const ak_array_load *array, const ak_rates *rates) {
    double density = fmax(1 - array->zero_share * AK_RATE(rates, zero_saving),
                          1 / AK_RATE(rates, most_zero_gain));
    return density / (array->uses_winograd ? AK_RATE(rates, winograd_gain) : 1);
}

static double array_cycles(const ak_array_load *array, const ak_rates *rates) {
    if (array->passes == 0) {
        return 0;
    }
    double lane = array->taps * product_share(array, rates);
    double least = AK_RATE(rates, least_pass);
    double full_passes = (double)(array->passes - 1);
    double products = full_passes * fmax(array->group * lane, least) +
                      fmax((array->lanes - full_passes * array->group) * lane, least);
    double cycles = fmax(array->inputs * products / rates->platform.variant.chip->macs_per_cycle,
                         array->outputs / AK_RATE(rates, output_rate));
    return cycles / (array->is_w8a8 ? AK_RATE(rates, int8_gain) : 1);
}

/* How a way of running divides a layer. */
typedef struct division {
    double engines;
    double pieces;       /* of the positions */
    double busier_share; /* of the work, for the engine that has more */
} division;

static division divide(ak_way way) {
    double tiles = (double)way.tiles;
    if (way.split == ANEKIT_SPLIT_NONE) {
        return (division){1, tiles, 1};
    }
    if (way.split == ANEKIT_SPLIT_CHANNELS) {
        return (division){2, tiles, 0.5};
    }
    /* Tiles are dealt out whole. */
    double pieces = fmax(tiles, 2);
    return (division){2, pieces, ceil(pieces / 2) / pieces};
}

static double weight_traffic(const ak_array_load *array, division parts) {
    if (array->passes == 0 || array->are_weights_resident) {
        return 0;
    }
    return array->weight_bytes * ceil(parts.pieces / array->kernels);
}

static double activation_traffic(const ak_load *load, ak_way way, division parts) {
    const ak_array_load *array = &load->array;
    const ak_flow *flow = &load->flows[way.residence];
    double reads = way.split == ANEKIT_SPLIT_CHANNELS ? parts.engines : 1;
    if (array->staged_bytes > AK_WHOLE_SOURCE_BYTES * (double)way.tiles) {
        reads = fmax(reads, (double)array->rereads);
    }
    return flow->image * reads + flow->inputs + flow->output;
}

static double layer_microjoules(const ak_load *load, const ak_layer_time *time, division parts,
                                const ak_rates *rates) {
    double flop_pj = AK_RATE(rates, flop_pj) * product_share(&load->array, rates);
    if (load->flows[time->way.residence].image == 0) {
        flop_pj *= AK_RATE(rates, chained_energy_share);
    }
    if (load->array.is_w8a8) {
        flop_pj *= AK_RATE(rates, int8_energy_share);
    }
    double picojoules = load->product_flops * flop_pj +
                        (time->weight_traffic + time->activation_traffic) * AK_RATE(rates, byte_pj);
    return (1e-6 * picojoules + time->us * parts.engines * AK_RATE(rates, busy_watts)) *
           AK_RATE(rates, power_factor);
}

ak_layer_time ak_time_layer(const ak_load *load, ak_way way, const ak_rates *rates) {
    const ak_array_load *array = &load->array;
    division parts = divide(way);
    ak_layer_time time = {.way = way,
                          .weight_traffic = weight_traffic(array, parts),
                          .activation_traffic = activation_traffic(load, way, parts)};
    double us_a_cycle = parts.busier_share / ak_cycles_per_us(rates);
    double us_a_byte = parts.busier_share / ak_activation_bytes_per_us(rates);
    double start_cycles = array->passes > 0 && array->moved_elements == 0
                              ? AK_RATE(rates, task_cycles)
                              : AK_RATE(rates, switch_cycles);
    double us[ANEKIT_BOUND_COUNT] = {
        [ANEKIT_BOUND_COMPUTE] = array_cycles(array, rates) * us_a_cycle,
        [ANEKIT_BOUND_ELEMENTWISE] =
            load->planar_elements / rates->of[load->planar_rate] * us_a_cycle,
        [ANEKIT_BOUND_WEIGHTS] = time.weight_traffic / ak_weight_bytes_per_us(rates) /
                                 (array->is_in_notch ? AK_RATE(rates, notch_share) : 1),
        [ANEKIT_BOUND_ACTIVATIONS] = time.activation_traffic * us_a_byte,
        [ANEKIT_BOUND_OVERHEAD] = start_cycles * parts.pieces * us_a_cycle,
    };
    double arithmetic_us = us[ANEKIT_BOUND_COMPUTE] + us[ANEKIT_BOUND_ELEMENTWISE];
    double dma_us =
        fmax(fmax(us[ANEKIT_BOUND_WEIGHTS], us[ANEKIT_BOUND_ACTIVATIONS]),
             (time.weight_traffic + time.activation_traffic) / dram_bytes_per_us(rates));

    /* Operands are put in order by tasks of their own, before the product starts. */
    double move_us = fmax(array->moved_elements / AK_RATE(rates, move_rate) * us_a_cycle,
                          array->moved_traffic * us_a_byte);
    us[ANEKIT_BOUND_WEIGHTS] += move_us;
    time.activation_traffic += array->moved_traffic;

    time.us = fmax(arithmetic_us, dma_us) +
              AK_RATE(rates, stall_share) * fmin(arithmetic_us, dma_us) + move_us +
              us[ANEKIT_BOUND_OVERHEAD];
    time.bound = ak_largest_bound(us);
    time.microjoules = layer_microjoules(load, &time, parts, rates);
    return time;
}

anekit_bound ak_largest_bound(const double us[ANEKIT_BOUND_COUNT]) {
    anekit_bound largest = 0;
    for (anekit_bound bound = 1; bound < ANEKIT_BOUND_COUNT; bound++) {
        largest = us[bound] > us[largest] ? bound : largest;
    }
    return largest;
}
