#include "runtime/engines.h"

#include <string.h>

#include "base/checked.h"
#include "engines/ane/ane.h"
#include "engines/ane/host.h"
#include "engines/ane/self_test.h"
#include "engines/sim/sim.h"

typedef struct engine_entry {
    const char *name;
    const ak_engine *engine;
    anekit_status (*probe)(void); /* says why the engine is not usable here; null if it always is */
} engine_entry;

static const engine_entry engines[] = {
    {"ane", &ak_ane_engine, ak_ane_probe},
    {"sim", &ak_sim_engine, NULL},
    {"cpu", &ak_cpu_engine, NULL},
};

static ak_engine_choice choose_automatically(void) {
    if (!ak_host_describe().is_apple_silicon) {
        return (ak_engine_choice){&ak_cpu_engine, .is_automatic = true};
    }
    if (ak_ane_check_trust() != ANEKIT_OK) {
        return (ak_engine_choice){&ak_cpu_engine, .is_automatic = true, .has_excuse = true};
    }
    return (ak_engine_choice){&ak_ane_engine, .is_automatic = true};
}

anekit_status ak_engine_choose(const char *name, ak_engine_choice *out_choice) {
    if (name == NULL || strcmp(name, "auto") == 0) {
        *out_choice = choose_automatically();
        return ANEKIT_OK;
    }
    for (size_t i = 0; i < AK_COUNT_OF(engines); i++) {
        const engine_entry *entry = &engines[i];
        if (strcmp(name, entry->name) == 0 || strcmp(name, entry->engine->name) == 0) {
            *out_choice = (ak_engine_choice){entry->engine};
            return entry->probe == NULL ? ANEKIT_OK : entry->probe();
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no engine '%s'; use auto, ane, sim or cpu",
                   name);
}
