/* What one call asks of an engine: its ops as fused layers, and those as chains that share tiles.
 * Nothing here depends on a fitted parameter, so a fit times the same work again and again. */
#ifndef AK_TARGET_COST_WORK_H
#define AK_TARGET_COST_WORK_H

#include "ir/graph.h"
#include "target/cost/parameters.h"
#include "target/tiling.h"

#define AK_NO_LAYER SIZE_MAX

/* Where a chain keeps the tensors between its layers. */
typedef enum ak_residence {
    AK_TILED,   /* on chip, a tile at a time */
    AK_WHOLE,   /* on chip if they are small */
    AK_SPILLED, /* in DRAM, where another engine can read them */
    AK_RESIDENCE_COUNT,
} ak_residence;

/* Bytes from and to DRAM, weights apart. */
typedef struct ak_flow {
    double image; /* the operand that a product reads once in each pass */
    double inputs;
    double output;
} ak_flow;

/* The array's part in a layer. All is zero for a layer that has none. */
typedef struct ak_array_load {
    double inputs;       /* the elements that a pass reads, rows padded */
    double taps;         /* the holes of a dilated kernel included */
    double lanes;        /* the output channels of one core, in all passes together */
    double outputs;      /* of one core */
    double staged_bytes; /* of one image on chip, where they are staged one at a time */
    double kernels;      /* sets of weights, of which a tile needs only some */
    double zero_share;
    double weight_bytes;
    /* Before the product, computed weights are put in the cores' order, and operands transposed. */
    double moved_elements;
    double moved_traffic;
    int64_t passes;
    int64_t rereads; /* of the whole image, if it cannot be staged */
    int group;       /* lanes in a pass */
    bool is_w8a8;
    bool uses_winograd;
    bool is_in_notch;
    bool are_weights_resident;
} ak_array_load;

/* All that a layer's time depends on. */
typedef struct ak_load {
    ak_array_load array;
    ak_flow flows[AK_RESIDENCE_COUNT];
    double product_flops;
    double other_flops;
    double planar_elements; /* for the elementwise unit */
    int64_t planar_rate;    /* the ak_cost_id of the rate that they go at */
} ak_load;

typedef enum ak_read_role {
    AK_READ_PLAIN,
    AK_READ_IMAGE,
    AK_READ_KERNEL, /* weights, which always come from DRAM */
} ak_read_role;

typedef struct ak_read {
    size_t maker;         /* a layer of the same work, or AK_NO_LAYER */
    const ak_value *root; /* what the operand is a view of */
    double bytes;
    ak_read_role role;
} ak_read;

/* The extents along which work can be cut into tiles; 0 where it cannot. */
typedef struct ak_extents {
    int64_t rows;
    int64_t columns;
    int64_t batch;
} ak_extents;

typedef struct ak_fused_layer {
    const ak_node *node;    /* the main op */
    const ak_value *result; /* of the last op that is fused into it; null if there is none */
    size_t first_read;
    size_t read_count;
    double exported_bytes; /* of its result, if something outside the work reads that */
    bool has_activation;
    ak_extents span;
    double patches; /* of the array, that its positions fill */

    /* Of a product. */
    const ak_value *kernel;
    int64_t in_channels;
    int64_t out_channels;
    int64_t groups;
    int64_t taps;
    int64_t positions;
    bool has_int8_weights;

    ak_load load;
    size_t repeats; /* layers of its chain, from this one on, that have the same load */
} ak_fused_layer;

typedef struct ak_layer_chain {
    size_t first;
    size_t end;
    int64_t tiles;
    bool can_split; /* each of two engines would have a patch of its own */
} ak_layer_chain;

typedef struct ak_work {
    const ak_node *const *nodes;
    size_t *node_layers; /* the layer that each node belongs to */
    size_t node_count;
    ak_fused_layer *layers;
    size_t layer_count;
    ak_read *reads;
    size_t read_count;
    size_t read_capacity;
    ak_layer_chain *chains;
    size_t chain_count;
} ak_work;

#define AK_EACH_READ(read, work, layer)                                                            \
    for (const ak_read *read = (work)->reads + (layer)->first_read;                                \
         read < (work)->reads + (layer)->first_read + (layer)->read_count; read++)

/* Describes parts of one graph, each in time that is linear in its own size. */
typedef struct ak_surveyor {
    const ak_chip *chip;
    double zero_share; /* of weights that are absent */
    ak_arena *arena;   /* holds the surveyor's notes, and every work that it gives */
                       /* Optional, by value id: the DMA converts it, from or to twice the bytes. */
    const bool *is_fp32_port;
    size_t *uses; /* by value id, as the next */
    struct ak_value_note *notes;
    size_t survey;
} ak_surveyor;

/* The caller has filled in the fields above `uses`. */
anekit_status ak_surveyor_start(ak_surveyor *surveyor, const ak_graph *graph);

/* `nodes` are in the graph's order and include no constexpr op. They must outlive the work. */
anekit_status ak_survey(ak_surveyor *surveyor, const ak_node *const *nodes, size_t count,
                        ak_work *out_work);

/* The layer of the latest survey that made `value`, or AK_NO_LAYER. */
size_t ak_survey_maker(const ak_surveyor *surveyor, const ak_value *value);

#endif
