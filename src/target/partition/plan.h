/* What the steps of partitioning share. */
#ifndef AK_TARGET_PARTITION_PLAN_H
#define AK_TARGET_PARTITION_PLAN_H

#include "target/partition.h"

#define AK_NONE SIZE_MAX

/* Why one unit must wait for another, or what it reads of the caller's. */
typedef struct ak_need {
    const ak_value *value; /* null if they only use the same state */
    size_t unit;           /* AK_NONE for an input of the graph */
} ak_need;

/* Something to run: a node, or the copy of a value to an output that it cannot itself be.
 * Compressed weights are not units, since each segment gets its own; nor are adapters, the casts
 * and changes of rank that a port can stand for. */
typedef struct ak_unit {
    const ak_node *node;
    size_t output; /* for a copy */
    size_t first_need;
    size_t need_count;
    ak_placement placement;
    size_t stage; /* even on the CPU, odd on the ANE */
    size_t segment;
} ak_unit;

typedef struct ak_value_plan {
    const ak_value *root; /* what it is an adapter of, or itself */
    size_t unit;          /* that makes it, for a root */
    size_t tensor;        /* that holds it, for a root */
} ak_value_plan;

typedef struct ak_partition_plan {
    const ak_graph *graph;
    const ak_partition_options *options;
    ak_unit *units; /* in the graph's order */
    size_t unit_count;
    ak_need *needs;
    size_t need_count;
    size_t need_capacity;
    ak_value_plan *values; /* by id */
    size_t *order;         /* the units, segment by segment */
    size_t segment_count;
    ak_arena arena;
} ak_partition_plan;

#define AK_EACH_NEED(need, plan, unit)                                                             \
    for (const ak_need *need = (plan)->needs + (unit)->first_need;                                 \
         need < (plan)->needs + (unit)->first_need + (unit)->need_count; need++)

/* The steps, in order. */
anekit_status ak_partition_units(ak_partition_plan *plan);
anekit_status ak_partition_stages(ak_partition_plan *plan);
anekit_status ak_partition_cuts(ak_partition_plan *plan);
anekit_status ak_partition_build(ak_partition_plan *plan, ak_partition *partition);

/* Part of ak_partition_stages, once the units have a stage. */
anekit_status ak_partition_drop_islands(ak_partition_plan *plan);

/* Whether a buffer can carry a value of this type from one segment to another. */
bool ak_type_is_portable(const anekit_type *type);

/* The bytes of a node's constants, with those of its compressed weights. If `counted` is given, by
 * value id, those whose entry is `stamp` are left out, and the others get it. */
int64_t ak_weight_bytes(const ak_node *node, size_t *counted, size_t stamp);

#endif
