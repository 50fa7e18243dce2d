/* Cuts a graph into as few ANE segments as it can, with the remainder on the CPU. */
#ifndef AK_TARGET_PARTITION_H
#define AK_TARGET_PARTITION_H

#include "ir/graph.h"
#include "target/chip.h"

typedef enum ak_placement {
    AK_PLACE_CPU,
    AK_PLACE_ANE,
} ak_placement;

/* Segments exchange tensors, each written by one segment or given by the caller. A segment's port
 * has as many elements as its tensor, in the same order, but its type may differ in two ways:
 *  - by leading axes of size 1, so that the same storage serves both;
 *  - by element type (fp16 against fp32 or bool). Whoever runs the segments converts, and rounds
 *    to fp16 with ties away from zero, as the ANE's own cast does. */
typedef struct ak_segment {
    ak_placement placement;
    ak_graph *graph;          /* keeps constexpr ops; its ports sort by name in their own order */
    const size_t *inputs;     /* the tensor of each of the graph's inputs, states included */
    const size_t *outputs;    /* the tensor of each of the graph's outputs */
    const ak_value **origins; /* by value id: the same value in the whole graph, or null */
    size_t op_count;          /* constexpr ops left out */
    double flops;
} ak_segment;

typedef struct ak_partition {
    ak_graph *graph;      /* the whole graph that was cut */
    ak_segment *segments; /* in the order to run them */
    size_t segment_count;
    size_t ane_segment_count;
    /* First the graph's inputs (states included), then its outputs, then the tensors that only pass
     * between segments, which have static shapes. A later segment may read an output. */
    anekit_type *tensors;
    size_t tensor_count;
    double flops;
    double ane_flops;
    ak_arena arena;
} ak_partition;

typedef struct ak_partition_options {
    const ak_chip *chip;
    bool as_written; /* the graph is not legalized: take each op that the compiler would */
    bool skip_tiny;  /* leave a segment on the CPU unless it is worth its dispatch */
    const struct ak_rates *rates; /* that decide it; by default the base chip's built-in ones */
    bool is_uncut;         /* for another runtime, which does not keep segments to our safe sizes */
    const bool *force_cpu; /* optional, by value id: keeps the value's producer off the ANE */
} ak_partition_options;

/* Cuts `graph` as it is. To move an op to the CPU, mark the origin of its result in `force_cpu` and
 * cut the partition's `graph` again. */
anekit_status ak_partition_create(const ak_graph *graph, const ak_partition_options *options,
                                  ak_partition **out_partition);

/* ak_legalize, unless `as_written`, and then ak_partition_create. `force_cpu` must be null. */
anekit_status ak_legalize_and_partition(const ak_graph *graph, const ak_partition_options *options,
                                        ak_partition **out_partition);

void ak_partition_free(ak_partition *partition);

/* From 0 to 1. A graph that only moves data counts its ops instead. */
double ak_partition_ane_share(const ak_partition *partition);

#endif
