/* How a model would run on a chip's Neural Engine: where, how fast and at what power.
 * Every figure is a prediction. It needs no Mac and no weights. */
#ifndef ANEKIT_PLAN_H
#define ANEKIT_PLAN_H

#include "anekit/model.h"

/* The numbers that predictions rest on. Wherever one is taken, null means the built-in ones. */
typedef struct anekit_cost_model anekit_cost_model;

/* The file holds the parameters that a fit moved; the others keep their built-in values. */
ANEKIT_API anekit_status anekit_cost_model_load(const char *path, anekit_cost_model **out_costs);
ANEKIT_API anekit_status anekit_cost_model_save(const anekit_cost_model *costs, const char *path);
ANEKIT_API void anekit_cost_model_free(anekit_cost_model *costs);

/* False after a fit to times from `cpu` or `sim`: its predictions then describe no chip. */
ANEKIT_API bool anekit_cost_model_is_from_ane(const anekit_cost_model *costs);

/* Its strings are static. */
typedef struct anekit_cost_parameter {
    const char *name;  /* null past the last */
    const char *scope; /* what it holds for: "all", a chip such as "M4 Pro", or a calling path */
    const char *unit;
    const char *meaning;
    double value;
    double built_in;
    double prior; /* what was believed before any fit */
} anekit_cost_parameter;

ANEKIT_API anekit_cost_parameter anekit_cost_parameter_at(const anekit_cost_model *costs,
                                                          size_t index);

/* The calling paths: "inmem" (anekit's own), "e5rt_py", "coreml", "coreai". Null past the last. */
ANEKIT_API const char *anekit_api_name(size_t index);

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_plan_options {
    const char *chip;          /* "m4", "M4 Pro", "m1-ultra"...; by default this Mac's, else "m4" */
    const char *api;           /* the calling path; "inmem" by default */
    const char *engine;        /* "ane" by default; "auto" drops small segments; "cpu" takes all */
    const char *function;      /* the model's default function by default */
    const anekit_port *shapes; /* for flexible inputs */
    size_t shape_count;
    bool as_written;   /* plans the model without legalizing it first */
    double zero_share; /* the share of zeros to assume in weights that are absent */
    const anekit_cost_model *costs;
} anekit_plan_options;

typedef enum anekit_bound {
    ANEKIT_BOUND_COMPUTE,     /* the multiply array */
    ANEKIT_BOUND_WEIGHTS,     /* streaming weights from DRAM */
    ANEKIT_BOUND_ACTIVATIONS, /* moving other tensors to and from DRAM */
    ANEKIT_BOUND_ELEMENTWISE, /* the unit for elementwise ops and reductions */
    ANEKIT_BOUND_OVERHEAD,    /* starting tasks; for a segment or a plan, the calls too */
    ANEKIT_BOUND_COPIES,      /* the host's copies of inputs and outputs */
    ANEKIT_BOUND_CPU,
    ANEKIT_BOUND_COUNT,
} anekit_bound;

/* "compute", "weights", "activations", "elementwise", "overhead", "copies" or "cpu". */
ANEKIT_API const char *anekit_bound_name(anekit_bound bound);

/* How a chip whose two engines can share a call divides a layer. */
typedef enum anekit_split {
    ANEKIT_SPLIT_NONE,
    ANEKIT_SPLIT_POSITIONS, /* by rows or columns: each engine reads all the weights */
    ANEKIT_SPLIT_CHANNELS,  /* by output channels: each engine reads all the input */
} anekit_split;

/* "none", "positions" or "channels". */
ANEKIT_API const char *anekit_split_name(anekit_split split);

typedef struct anekit_plan_op {
    const char *op;
    const char *name; /* of its result */
    int line;         /* of the op that it stands for; 0 for a model that was not read from text */
} anekit_plan_op;

/* One pass over the data: an op, with those that the hardware applies on the way in or out. */
typedef struct anekit_plan_layer {
    size_t segment;
    const anekit_plan_op *ops; /* the main op first */
    size_t op_count;
    const size_t *sources; /* the earlier layers, of any segment, whose results it reads */
    size_t source_count;
    anekit_type result;

    /* Of a conv or a matrix product; otherwise zero. */
    int64_t in_channels; /* of all groups together */
    int64_t out_channels;
    int64_t groups;
    int64_t taps;          /* the kernel's height times its width */
    int64_t positions;     /* pixels or tokens, over the whole batch */
    int channel_group;     /* output channels that a core computes in one pass over the input */
    int64_t passes;        /* over the input */
    double channel_use;    /* the share of the cores' lanes that have a channel, from 0 to 1 */
    double zero_share;     /* of the weights */
    bool has_int8_weights; /* which stay compressed in memory */
    bool is_w8a8;          /* runs in the packed int8 mode */
    bool uses_winograd;
    bool is_in_notch; /* a core's share of the weights is of a size that streams slowly */

    size_t chain;  /* layers that go through one tile at a time together have the same number */
    int64_t tiles; /* of that chain */
    bool is_input_resident; /* on chip; otherwise streamed from or to DRAM */
    bool is_output_resident;
    bool are_weights_resident; /* left in the cores by the layer before */
    anekit_split split;

    double flops;              /* a multiply-add counts as two */
    double weight_bytes;       /* as stored */
    double weight_traffic;     /* bytes from DRAM, with every reload */
    double activation_traffic; /* bytes from and to DRAM */
    double start_us;           /* from the start of the whole run */
    double time_us;
    anekit_bound bound;
} anekit_plan_layer;

/* One call to an engine. The times of the CPU's segments are rough. */
typedef struct anekit_plan_segment {
    const char *engine; /* "ane" or "cpu" */
    size_t first_layer;
    size_t layer_count;
    int engines; /* Neural Engines at work: 0, 1 or 2 */
    double flops;
    double traffic; /* bytes from and to DRAM */
    double start_us;
    double dispatch_us; /* the call, and waking the caller */
    double copy_us;     /* the host's copies and conversions of its inputs and outputs */
    double work_us;     /* its layers */
    double latency_us;  /* the sum of those three */
    anekit_bound bound; /* what takes the largest part */
} anekit_plan_segment;

/* Read-only, and independent of the model. */
typedef struct anekit_plan {
    const char *chip; /* "M4 Pro" */
    const char *api;
    const anekit_plan_segment *segments; /* in the order that they run */
    size_t segment_count;
    const anekit_plan_layer *layers;
    size_t layer_count;

    double latency_us;     /* of one run in a sustained loop */
    double latency_low_us; /* four in five measurements that the fit had not seen lay between */
    double latency_high_us;
    double time_by_bound_us[ANEKIT_BOUND_COUNT]; /* sums to the latency */
    anekit_bound bound;                          /* the largest of those */
    double watts;                                /* of the Neural Engine alone, over the loop */
    double energy_mj;                            /* of one run */
    int engines;                                 /* the most that any segment uses */
    size_t calls;                                /* its segments on the Neural Engine */
    double flops;
    double ane_flops;
    double traffic; /* bytes from and to DRAM */

    /* The chip's roofs, with all the engines that one call can use. */
    double peak_flops; /* a second, in fp16 */
    double peak_int8_ops;
    double weight_bytes_per_s;
    double activation_bytes_per_s;
} anekit_plan;

ANEKIT_API anekit_status anekit_plan_create(const anekit_model *model,
                                            const anekit_plan_options *options,
                                            anekit_plan **out_plan);
ANEKIT_API void anekit_plan_free(anekit_plan *plan);

#endif
