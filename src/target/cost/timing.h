/* The time and the energy that work takes at a chip's rates. */
#ifndef AK_TARGET_COST_TIMING_H
#define AK_TARGET_COST_TIMING_H

#include "target/cost/work.h"

/* How a chain is run. */
typedef struct ak_way {
    ak_residence residence;
    int64_t tiles;
    anekit_split split;
} ak_way;

typedef struct ak_layer_time {
    ak_way way;
    double us;
    anekit_bound bound;
    double weight_traffic;
    double activation_traffic;
    double microjoules;
} ak_layer_time;

/* The bytes that a call exchanges with its caller. */
typedef struct ak_ports {
    double input_bytes;
    double output_bytes;
    double converted_bytes; /* of those whose element type the host must change */
} ak_ports;

typedef struct ak_call_time {
    double dispatch_us;
    double copy_us;
    double work_us;
    double by_bound_us[ANEKIT_BOUND_COUNT];
    double traffic;
    double microjoules;
    int engines;
} ak_call_time;

double ak_call_us(const ak_call_time *time);

/* `out_layers` may be null. */
ak_call_time ak_time_on_ane(const ak_work *work, ak_ports ports, const ak_rates *rates,
                            ak_layer_time *out_layers);
ak_call_time ak_time_on_cpu(const ak_work *work, const ak_rates *rates, ak_layer_time *out_layers);

/* What one engine sustains. */
double ak_cycles_per_us(const ak_rates *rates);
double ak_weight_bytes_per_us(const ak_rates *rates);
double ak_activation_bytes_per_us(const ak_rates *rates);

double ak_cpu_bytes_per_us(const ak_rates *rates);

anekit_bound ak_largest_bound(const double us[ANEKIT_BOUND_COUNT]);

/* One layer on the Neural Engine. */
ak_layer_time ak_time_layer(const ak_load *load, ak_way way, const ak_rates *rates);

#endif
