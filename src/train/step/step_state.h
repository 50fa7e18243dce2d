/* What the files of the step share. */
#ifndef AK_TRAIN_STEP_STEP_STATE_H
#define AK_TRAIN_STEP_STEP_STATE_H

#include "anekit/queue.h"
#include "train/step/chain.h"
#include "train/step/loss_scale.h"

#define AK_LEAST_STREAM_SCALE 0x1p-8

/* Since the last update. */
typedef struct ak_accumulated {
    ak_loss loss;
    ak_gradient_range range;
} ak_accumulated;

struct ak_step {
    ak_parameters *parameters;
    ak_section_options model;
    const char *engine;
    anekit_compile_options compile;
    bool may_use_cpu; /* for what the Neural Engine's compiler refuses */
    bool splits_layers;
    bool adjusts_loss_scale;
    ak_sum_hook *sum;
    void *sum_context;

    ak_chain chain;
    ak_pool *pool;
    anekit_queue *queue; /* null on cpu, whose threads are the host's own */
    float *rows;         /* [tokens + 1, width] */

    ak_step_state state;
    ak_accumulated accumulated;
    ak_adamw_run update;   /* the one that stale weights await */
    bool has_stale_tables; /* of embeddings and positions */
    ak_step_counters counters;

    const char **notes;
    size_t note_count;
    size_t note_capacity;
    ak_arena arena;
};

/* The text must last as long as the step; null stands for a failure to allocate it. */
anekit_status ak_step_add_note(ak_step *step, const char *note);

/* Compiles the chain again for another scale of the residual stream. */
anekit_status ak_step_rescale_stream(ak_step *step, double scale);

/* These apply the last update to what has not had it yet: all that ak_embed reads, and one link. */
anekit_status ak_step_refresh_tables(ak_step *step);
anekit_status ak_step_refresh_link(ak_step *step, ak_link *link);

#endif
