/* The folder through which an "in-memory" model reaches Apple's compiler.
 *
 * Its name depends on the program alone, so every thread and process with that program shares it,
 * and an unload by any of them deletes it. They take turns through a lock file beside it. */
#ifndef AK_ENGINES_ANE_STAGING_H
#define AK_ENGINES_ANE_STAGING_H

#include "engines/ane/objc.h"
#include "formats/mil_printer.h"

#define AK_STAGED_TEXT_FILE "model.mil"

/* A zeroed one may be freed. */
typedef struct ak_staging {
    const char *folder;
    bool is_exclusive; /* named after the program, as it is on every known system */
    const char *lock_path;
    int lock; /* a file descriptor, while `is_held` */
    bool is_held;
    ak_arena arena;
} ak_staging;

/* Asks an _ANEInMemoryModel where its folder is. Needs an autorelease pool. */
anekit_status ak_staging_locate(ak_id model, ak_staging *out_staging);

/* Waits for the turn. Never wait for one folder while holding another. */
anekit_status ak_staging_acquire(ak_staging *staging);

anekit_status ak_staging_write(ak_staging *staging, const ak_mil_program *program);

/* Removes the folder and the lock file, and gives up the turn, if it is held. */
void ak_staging_release(ak_staging *staging);

void ak_staging_free(ak_staging *staging);

#endif
