/* Training language models. A trainer takes one step on the tokens that it is given. A training is
 * a whole run around one: data, schedule, validation, checkpoints and exports. One thread at a time
 * may use either.
 *
 * In all options, zero gives the default, and ANEKIT_OFF turns a setting off where that is said. */
#ifndef ANEKIT_TRAIN_H
#define ANEKIT_TRAIN_H

#include "anekit/model.h"

#define ANEKIT_OFF (-1)

/* A target that adds nothing to the loss. */
#define ANEKIT_NO_TARGET (-1)

/* Processes that train one model together, each on its own sequences. */
typedef struct anekit_train_group {
    int rank; /* from 0 */
    int size;
    /* Replace the numbers with their sums over the group, the same to the bit in every process.
     * They return false on failure. */
    bool (*sum_floats)(void *user, float *numbers, size_t count);
    bool (*sum_doubles)(void *user, double *numbers, size_t count);
    void *user;
} anekit_train_group;

typedef struct anekit_trainer_options {
    const char *preset; /* "tiny", "stories15m" or "stories110m", with random weights; or else */
    const char *model;  /* anything that anekit_llm_load reads */
    int64_t vocabulary; /* of a preset, in place of its own */
    uint64_t seed;

    int64_t lora_rank;        /* above 0, only adapters of this rank are trained */
    double lora_alpha;        /* twice the rank */
    const char *lora_targets; /* some of "q,k,v,o,gate,up,down"; all by default */

    int64_t sequence; /* a micro-batch is [batch, sequence] tokens; the defaults suit the model */
    int64_t batch;

    double beta1;        /* 0.9, or ANEKIT_OFF */
    double beta2;        /* 0.95, or ANEKIT_OFF */
    double epsilon;      /* 1e-8 */
    double weight_decay; /* of matrices: 0.1, and none with LoRA; or ANEKIT_OFF */
    double clip;         /* the largest norm of the gradient: 1, or ANEKIT_OFF */
    double loss_scale;   /* a fixed power of two; by default it adjusts itself */

    const char *engine; /* these three are as in anekit_compile_options */
    const char *chip;
    int threads;
    bool recompute;                  /* runs each layer twice, rather than keep its activations */
    const anekit_train_group *group; /* null for one process; it must outlive the trainer */
} anekit_trainer_options;

typedef struct anekit_trainer anekit_trainer;

/* Loads or draws the weights. The step is compiled when it is first needed. */
ANEKIT_API anekit_status anekit_trainer_create(const anekit_trainer_options *options,
                                               anekit_trainer **out_trainer);
ANEKIT_API void anekit_trainer_free(anekit_trainer *trainer);

typedef struct anekit_trainer_info {
    const char *architecture;
    int64_t vocabulary;
    int64_t sequence;
    int64_t batch;
    int64_t parameters;
    int64_t trained_parameters;

    const char *engine; /* null until the step is compiled; the rest count from then on */
    int64_t compiles;
    int64_t micro_batches; /* accumulated or evaluated */
    int64_t dispatches;
    double flops;
    double ane_flops;
} anekit_trainer_info;

ANEKIT_API anekit_trainer_info anekit_trainer_describe(const anekit_trainer *trainer);

/* What the user should be told about the placement. Steps may add more. Null past the last. */
ANEKIT_API const char *anekit_trainer_note(const anekit_trainer *trainer, size_t index);

/* Both take a micro-batch, and for each token the one that should follow it. The first adds to the
 * gradient. The second gives the mean loss in nats, and changes nothing. */
ANEKIT_API anekit_status anekit_trainer_accumulate(anekit_trainer *trainer, const int32_t *tokens,
                                                   const int32_t *targets);
ANEKIT_API anekit_status anekit_trainer_evaluate(anekit_trainer *trainer, const int32_t *tokens,
                                                 const int32_t *targets, double *out_loss);

typedef struct anekit_update {
    const char *skipped; /* null, or why nothing changed: "overflow", "vanished" or "no targets" */
    double loss;         /* the mean over the targets of all micro-batches and processes */
    int64_t targets;
    double gradient_norm; /* before clipping */
    double loss_scale;
} anekit_update;

/* One AdamW step on the mean gradient of what was accumulated since the last. */
ANEKIT_API anekit_status anekit_trainer_update(anekit_trainer *trainer, double learning_rate,
                                               anekit_update *out_update);

/* Parameters have the names and shapes that transformers and peft give them. */
typedef struct anekit_parameter {
    const char *name; /* null past the last */
    anekit_type type;
    bool is_trained;
} anekit_parameter;

ANEKIT_API anekit_parameter anekit_trainer_parameter(const anekit_trainer *trainer, size_t index);

/* Both give a copy in fp32; release it with anekit_array_free. A gradient is that of the mean loss
 * of what this process has accumulated, so read it before the update. */
ANEKIT_API anekit_status anekit_trainer_read(anekit_trainer *trainer, const char *name,
                                             anekit_array *out_values);
ANEKIT_API anekit_status anekit_trainer_gradient(anekit_trainer *trainer, const char *name,
                                                 anekit_array *out_gradient);

/* Replaces a trained parameter's values, before the step is compiled. */
ANEKIT_API anekit_status anekit_trainer_write(anekit_trainer *trainer, const char *name,
                                              const anekit_array *values);

/* The model lasts for the call. `runs` is how often one micro-batch runs it. */
typedef anekit_status anekit_step_visitor(void *user, const char *name, const anekit_model *model,
                                          int64_t runs);

/* Shows the step's programs without compiling them: in fp32 for the engine "cpu", else in fp16. */
ANEKIT_API anekit_status anekit_trainer_visit_models(const anekit_trainer *trainer,
                                                     anekit_step_visitor *visit, void *user);

typedef enum anekit_folder_use {
    ANEKIT_FOLDER_NEW,       /* a folder that holds a run or a model is refused */
    ANEKIT_FOLDER_RESUME,    /* settings that are left at zero are the checkpoint's */
    ANEKIT_FOLDER_OVERWRITE, /* the run that is there is deleted */
} anekit_folder_use;

typedef struct anekit_training_options {
    anekit_trainer_options trainer;
    const char *folder;
    anekit_folder_use folder_use;

    const char *data;            /* text, JSON Lines or a token file */
    const char *validation_data; /* by default the end of `data`, which is then not trained on */
    const char *data_format;     /* "text", "jsonl", "tokens" or "tokens32"; else as it looks */
    const char *tokenizer;       /* by default the model's own; for a preset, bytes */
    double validation_share;     /* a tenth, but at most 2^20 tokens; or ANEKIT_OFF */

    int64_t steps;             /* in all, with those before a checkpoint */
    int64_t accumulate;        /* micro-batches a step in each process: 1 */
    double learning_rate;      /* at its peak; the default suits the model */
    double final_rate;         /* where the cosine ends: a tenth of the peak, or ANEKIT_OFF for 0 */
    int64_t warmup;            /* a tenth of the steps, but at most 100; or ANEKIT_OFF */
    int64_t validate_every;    /* half of the steps, but at most 250; and always the last */
    int64_t validation_tokens; /* the most to look at each time; ANEKIT_OFF for all */
    int64_t save_every;        /* steps; by default every five minutes; and always the last */
} anekit_training_options;

typedef struct anekit_training anekit_training;

/* Reads and checks the model, the data and any checkpoint, and compiles the step. Nothing in the
 * folder changes until all that has succeeded. Every process of a group calls this and the next
 * with the same options, and only rank 0 touches the folder. */
ANEKIT_API anekit_status anekit_training_open(const anekit_training_options *options,
                                              anekit_training **out_training);
ANEKIT_API void anekit_training_free(anekit_training *training);

/* Losses that have not been measured are NaN. */
typedef struct anekit_progress {
    int64_t step; /* how many are done */
    int64_t steps;
    int64_t first_step; /* how many were done when it was opened */
    int64_t saved_step; /* of the checkpoint, or 0 */
    int64_t skipped_steps;
    int64_t step_tokens; /* over all processes */
    int64_t training_tokens;
    int64_t validation_tokens;

    anekit_update update; /* of the latest step */
    double learning_rate;
    double tokens_per_second;

    int64_t validated_step;
    double validation_loss;
    double initial_validation_loss; /* before step 1 */
} anekit_progress;

/* Is called after each step. Return false to save and stop. */
typedef bool anekit_progress_callback(void *user, const anekit_progress *progress);

/* Trains until the last step, or until any process's callback stops it. Either way the folder then
 * holds a checkpoint and the exported model. After a failure the last checkpoint still stands, and
 * the training can only be freed. `callback` may be null. */
ANEKIT_API anekit_status anekit_training_run(anekit_training *training,
                                             anekit_progress_callback *callback, void *user);

ANEKIT_API anekit_progress anekit_training_progress(const anekit_training *training);

/* It belongs to the training. */
ANEKIT_API anekit_trainer *anekit_training_trainer(anekit_training *training);

/* What the user should be told about the data and the settings. Null past the last. */
ANEKIT_API const char *anekit_training_note(const anekit_training *training, size_t index);

#endif
