/* The table of engines, and the choice among them. */
#ifndef AK_RUNTIME_ENGINES_H
#define AK_RUNTIME_ENGINES_H

#include "engines/engine.h"

typedef struct ak_engine_choice {
    const ak_engine *engine; /* any but the cpu engine runs only the segments legal on the ANE */
    bool is_automatic;
    bool has_excuse; /* "auto" passed over a Mac's Neural Engine, and the error message says why */
} ak_engine_choice;

/* Null means "auto". An engine that is not on this machine is an error, never a fallback. */
anekit_status ak_engine_choose(const char *name, ak_engine_choice *out_choice);

#endif
