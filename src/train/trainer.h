/* A model's parameters with the step that trains them. */
#ifndef AK_TRAIN_TRAINER_H
#define AK_TRAIN_TRAINER_H

#include "anekit/train.h"
#include "train/step.h"

struct anekit_trainer {
    anekit_trainer_options options; /* with the defaults filled in, and its own strings */
    ak_parameters parameters;
    ak_step *step; /* null until it is needed */
    ak_arena arena;
};

/* Compiles the step, unless that is done. */
anekit_status ak_trainer_compile(anekit_trainer *trainer);

/* Call it before reading the parameters' values or moments. */
anekit_status ak_trainer_settle(anekit_trainer *trainer);

/* The name by which `lora_targets` knows a part, or null. */
const char *ak_lora_target_name(ak_llm_part part);

#endif
