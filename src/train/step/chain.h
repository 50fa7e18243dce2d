/* The whole model as links, each a run of a section. Every buffer is made and bound here, before
 * the first step, and one link's output is the next one's input. */
#ifndef AK_TRAIN_STEP_CHAIN_H
#define AK_TRAIN_STEP_CHAIN_H

#include "base/name_map.h"
#include "train/step/section.h"
#include "train/step/weight.h"

/* A link shares the buffers of its weights' gradients with the link this far from it. The host can
 * therefore collect those of one link while the engine runs the next. */
#define AK_GRADIENT_SETS 2

#define AK_MOST_SECTIONS 3

typedef struct ak_link {
    const ak_section *section;
    ak_weight *weights; /* as the section's */
    anekit_buffer **inputs[AK_DIRECTIONS];
    anekit_buffer **outputs[AK_DIRECTIONS];
    anekit_buffer *
        *direct_outputs; /* in fp32: the backward ones, in the parameters' own gradients */
    anekit_buffer *peaks[AK_DIRECTIONS]; /* in fp16 */
    ak_name_map buffers;                 /* by the name of their port */
    bool is_stale;                       /* its weights await an update */
} ak_link;

/* A zeroed ak_chain is empty, and may be released. */
typedef struct ak_chain {
    ak_section sections[AK_MOST_SECTIONS]; /* a layer or its two halves, then the head */
    size_t section_count;
    ak_link *links; /* the last is the head */
    size_t link_count;
    anekit_buffer *stream; /* the first link's input, and its gradient */
    anekit_buffer *stream_gradient;
    anekit_buffer **logits;     /* the head's results, which their gradients replace */
    anekit_buffer *head_factor; /* in fp16 */

    struct ak_owned_buffer *owned;
    size_t owned_count;
    size_t owned_capacity;
    ak_arena arena;
} ak_chain;

/* Makes the models of the sections. */
anekit_status ak_chain_build(ak_chain *chain, const ak_section_options *options,
                             bool splits_layers);

/* Adds to `compiles` for each program that it attempts. */
anekit_status ak_chain_compile(ak_chain *chain, const anekit_compile_options *options,
                               int64_t *compiles);

/* Makes the links and their buffers, and uploads the weights. */
anekit_status ak_chain_bind(ak_chain *chain, const ak_section_options *options);

void ak_chain_release(ak_chain *chain);

#endif
