/* A whole function as calls to engines, ready to be timed at any rates. */
#ifndef AK_TARGET_COST_OUTLINE_H
#define AK_TARGET_COST_OUTLINE_H

#include "target/cost/timing.h"
#include "target/partition.h"

typedef struct ak_outline_call {
    const ak_graph *graph;
    const ak_segment *segment; /* null if the graph is the whole function, on the CPU */
    bool is_on_ane;
    ak_work work;
    ak_ports ports;
    size_t *output_layers; /* the layer that makes each of the graph's outputs, or AK_NO_LAYER */
} ak_outline_call;

/* A zeroed outline may be freed. */
typedef struct ak_outline {
    ak_platform platform;
    ak_outline_call *calls;
    size_t call_count;
    ak_graph *graph;
    ak_partition *partition; /* or null */
    ak_arena arena;
} ak_outline;

/* Places the function as anekit_compile would. Free the outline even if this fails. */
anekit_status ak_outline_create(const ak_graph *function, const anekit_plan_options *options,
                                ak_outline *out_outline);
void ak_outline_free(ak_outline *outline);

/* `out_layers` may be null. */
ak_call_time ak_time_call(const ak_outline_call *call, const ak_rates *rates,
                          ak_layer_time *out_layers);

/* The sum over its calls. */
ak_call_time ak_time_outline(const ak_outline *outline, const ak_rates *rates);

/* The interval is the latency times e^-spread to e^spread. */
double ak_spread_of(const ak_call_time *time, const ak_rates *rates);

/* Of the Neural Engine, over a loop of such runs. */
double ak_watts_of(const ak_call_time *time);

/* `costs` may be null. */
anekit_status ak_plan_from_outline(const ak_outline *outline, const anekit_cost_model *costs,
                                   anekit_plan **out_plan);

#endif
