#include "runtime/engines.h"

#include <string.h>

#include "base/checked.h"
#include "engines/ane/ane.h"
#include "engines/sim/sim.h"

typedef struct engine_entry {
    const char *name;
    const ak_engine *engine;
    bool suits_auto;
    anekit_status (*probe)(void); /* says why the engine is not usable here; null if it always is */
} engine_entry;

/* "auto" takes the first usable one that suits it. */
static const engine_entry engines[] = {
    {"ane", &ak_ane_engine, true, ak_ane_probe},
    {"sim", &ak_sim_engine, false, NULL},
    {"cpu", &ak_cpu_engine, true, NULL},
};

anekit_status ak_engine_choose(const char *name, ak_engine_choice *out_choice) {
    bool is_automatic = name == NULL || strcmp(name, "auto") == 0;
    for (size_t i = 0; i < AK_COUNT_OF(engines); i++) {
        const engine_entry *entry = &engines[i];
        if (is_automatic ? !entry->suits_auto : strcmp(name, entry->name) != 0) {
            continue;
        }
        anekit_status status = entry->probe == NULL ? ANEKIT_OK : entry->probe();
        if (status == ANEKIT_OK || !is_automatic) {
            *out_choice = (ak_engine_choice){entry->engine, is_automatic};
            return status;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "there is no engine '%s'; use auto, ane, sim or cpu",
                   is_automatic ? "auto" : name);
}
