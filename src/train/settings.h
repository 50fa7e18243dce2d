/* The numbers among the training options: their limits, and their place in a checkpoint. */
#ifndef AK_TRAIN_SETTINGS_H
#define AK_TRAIN_SETTINGS_H

#include "anekit/train.h"
#include "base/arena.h"
#include "formats/json.h"

static inline void ak_default_integer(int64_t *setting, int64_t fallback) {
    *setting = *setting != 0 ? *setting : fallback;
}

static inline void ak_default_number(double *setting, double fallback) {
    *setting = *setting != 0 ? *setting : fallback;
}

static inline double ak_zero_if_off(double setting) {
    return setting == ANEKIT_OFF ? 0 : setting;
}

/* Replaces each text that is not null with a copy. */
anekit_status ak_own_texts(ak_arena *arena, const char **const *texts, size_t count);

anekit_status ak_settings_check(const anekit_training_options *options);

/* An object with the names that the command line uses; null when memory runs out. */
json_t *ak_settings_json(const anekit_training_options *options);

/* Gives the settings that are zero their values from such an object. */
anekit_status ak_settings_inherit(anekit_training_options *options, const json_t *settings);

/* Whether a run must keep the setting of that name from start to end. */
bool ak_setting_is_fixed(const char *name);

#endif
