/* Rewrites that may make a graph faster. An edit finds sites, which are groups of ops that change
 * together, and can rewrite each in one of a few variants. Whether that pays is for the caller.
 *
 * Edits work on a numbered graph, in which the line of each op is its own number. Passes carry
 * lines along, so every layer of a plan leads back to an op. */
#ifndef AK_TARGET_ADVICE_EDIT_H
#define AK_TARGET_ADVICE_EDIT_H

#include "ir/emit.h"
#include "ir/rewrite.h"

#define AK_UNCHANGED (-1)

/* Zeroed, it is empty. */
typedef struct ak_numbered {
    ak_graph *source;
    ak_graph *graph;
    const ak_node **origins; /* by number, from 1: the op of `source` */
    size_t end;              /* past the last number */
} ak_numbered;

/* `source` comes from ak_specialize with `keep_constexpr`. Free the result whatever the outcome. */
anekit_status ak_number_ops(const ak_graph *source, ak_numbered *out_numbered);
void ak_numbered_free(ak_numbered *numbered);

/* Gives an edited graph the lines of the source again. */
anekit_status ak_restore_lines(const ak_numbered *numbered, const ak_graph *edited,
                               ak_graph **out_graph);

/* What is known of one op. The caller fills in the first two from a plan. */
typedef struct ak_op_facts {
    bool is_in_notch;
    bool is_between_calls; /* on the CPU, after one ANE segment and before another */
    size_t site;           /* from 1; 0 for none */
    const ak_node *leader; /* these two are the edit's own */
    bool is_marked;
} ak_op_facts;

typedef struct ak_sites {
    ak_op_facts *ops; /* by number; entry 0 stands for no op, and stays blank */
    size_t count;
} ak_sites;

ak_op_facts *ak_facts_of(const ak_sites *sites, const ak_node *node); /* accepts null */

typedef struct ak_editor {
    ak_rewriter *rewriter;
    anekit_builder *builder;
    const ak_sites *sites;
    ak_value **shadows; /* by source value id: the value in the edit's own form, or null */
} ak_editor;

typedef struct ak_edit {
    int variant_count;
    void (*visit)(ak_sites *sites, const ak_node *node); /* each op of the body, to find sites */
    /* What stands for the result of an op in a site; null keeps the op as it is. */
    ak_value *(*rewrite)(ak_editor *editor, const ak_node *node, int variant);
} ak_edit;

/* `variants` has one for each site from 1, or AK_UNCHANGED. */
anekit_status ak_edit_apply(const ak_edit *edit, const ak_graph *graph, const ak_sites *sites,
                            const int *variants, ak_graph **out_graph);

/* These keep the function of the graph, for finite values and but for rounding. */
extern const ak_edit ak_space_to_depth_edit;
extern const ak_edit ak_pad_channels_edit;
extern const ak_edit ak_notch_edit;
extern const ak_edit ak_equivalents_edit;

/* This does not: it puts an op that the ANE has in place of one that it lacks, only to be planned.
 */
extern const ak_edit ak_stand_ins_edit;

/* For edits. */

/* A float tensor with a static shape and at least one element. */
bool ak_holds_floats(const ak_value *value);

/* Treats every element alike and alone, keeps the shape, and makes a finite number of zero. Its
 * operands are scalars or have the shape of its result. */
bool ak_is_pointwise(const ak_node *node);

/* A `linear`, or a `conv` of one group, whose weight and bias are fixed. */
bool ak_is_dense_layer(const ak_node *node);

/* The axis of a dense layer's input and result that holds the channels. */
int ak_channel_axis(const ak_node *layer);

/* A zeroed constant to be filled from `source`; absent if that is. */
ak_value *ak_constant_like(anekit_builder *builder, const ak_value *source,
                           const anekit_type *type);

#endif
