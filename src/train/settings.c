#include "train/settings.h"

#include <string.h>

#include "base/checked.h"
#include "formats/json_write.h"

#define MOST_STEPS 1e9
#define LARGEST_SIZE 0x1p24

typedef enum setting_flags {
    WHOLE = 1, /* an int64_t, and otherwise a double */
    MAY_BE_OFF = 2,
    FIXED = 4,
} setting_flags;

typedef struct setting {
    const char *name;
    size_t offset;
    double most;
    unsigned flags;
} setting;

#define AT(field) offsetof(anekit_training_options, field)

static const setting SETTINGS[] = {
    {"vocabulary", AT(trainer.vocabulary), LARGEST_SIZE, WHOLE | FIXED},
    {"seed", AT(trainer.seed), 0x1p63, WHOLE | FIXED},
    {"lora-rank", AT(trainer.lora_rank), 4096, WHOLE | FIXED},
    {"lora-alpha", AT(trainer.lora_alpha), 1e6, FIXED},
    {"seq", AT(trainer.sequence), 0x1p20, WHOLE | FIXED},
    {"val-share", AT(validation_share), 0.9, MAY_BE_OFF | FIXED},
    {"batch", AT(trainer.batch), 0x1p16, WHOLE},
    {"accumulate", AT(accumulate), 0x1p16, WHOLE},
    {"steps", AT(steps), MOST_STEPS, WHOLE},
    {"lr", AT(learning_rate), 1e6},
    {"final-lr", AT(final_rate), 1e6, MAY_BE_OFF},
    {"warmup", AT(warmup), MOST_STEPS, WHOLE | MAY_BE_OFF},
    {"beta1", AT(trainer.beta1), 0.999999, MAY_BE_OFF},
    {"beta2", AT(trainer.beta2), 0.999999, MAY_BE_OFF},
    {"epsilon", AT(trainer.epsilon), 1},
    {"weight-decay", AT(trainer.weight_decay), 1e3, MAY_BE_OFF},
    {"clip", AT(trainer.clip), 1e30, MAY_BE_OFF},
    {"loss-scale", AT(trainer.loss_scale), 0x1p60},
    {"val-every", AT(validate_every), MOST_STEPS, WHOLE},
    {"val-tokens", AT(validation_tokens), 0x1p40, WHOLE | MAY_BE_OFF},
    {"save-every", AT(save_every), MOST_STEPS, WHOLE},
};

anekit_status ak_own_texts(ak_arena *arena, const char **const *texts, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (*texts[i] == NULL) {
            continue;
        }
        *texts[i] = ak_arena_string(arena, *texts[i], strlen(*texts[i]));
        if (*texts[i] == NULL) {
            return ANEKIT_OUT_OF_MEMORY;
        }
    }
    return ANEKIT_OK;
}

static void *field_of(const anekit_training_options *options, const setting *item) {
    return (char *)options + item->offset;
}

static double value_of(const anekit_training_options *options, const setting *item) {
    const void *field = field_of(options, item);
    return item->flags & WHOLE ? (double)*(const int64_t *)field : *(const double *)field;
}

anekit_status ak_settings_check(const anekit_training_options *options) {
    for (const setting *item = SETTINGS; item < SETTINGS + AK_COUNT_OF(SETTINGS); item++) {
        double value = value_of(options, item);
        bool is_off = value == ANEKIT_OFF && item->flags & MAY_BE_OFF;
        if (!is_off && !(value >= 0 && value <= item->most)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s is %g, but must be from 0 to %g",
                           item->name, value, item->most);
        }
    }
    return ANEKIT_OK;
}

json_t *ak_settings_json(const anekit_training_options *options) {
    json_t *settings = json_object();
    for (const setting *item = SETTINGS; item < SETTINGS + AK_COUNT_OF(SETTINGS); item++) {
        const void *field = field_of(options, item);
        ak_json_set(&settings, item->name,
                    item->flags & WHOLE ? json_integer(*(const int64_t *)field)
                                        : json_real(*(const double *)field));
    }
    return settings;
}

anekit_status ak_settings_inherit(anekit_training_options *options, const json_t *settings) {
    for (const setting *item = SETTINGS; item < SETTINGS + AK_COUNT_OF(SETTINGS); item++) {
        const json_t *value = json_object_get(settings, item->name);
        if (item->flags & WHOLE) {
            ak_default_integer(field_of(options, item), json_integer_value(value));
        } else {
            ak_default_number(field_of(options, item), json_number_value(value));
        }
    }
    return ak_settings_check(options);
}

bool ak_setting_is_fixed(const char *name) {
    for (const setting *item = SETTINGS; item < SETTINGS + AK_COUNT_OF(SETTINGS); item++) {
        if (strcmp(item->name, name) == 0) {
            return (item->flags & FIXED) != 0;
        }
    }
    return false;
}
