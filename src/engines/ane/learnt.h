/* What was learnt about Apple's compiler and engine on this chip and build of the system: a table
 * of texts, kept in a file. It is only a cache, so nothing here fails or sets the error message. */
#ifndef AK_ENGINES_ANE_LEARNT_H
#define AK_ENGINES_ANE_LEARNT_H

#include <jansson.h>
#include <stdbool.h>

#include "base/arena.h"

/* A copy of the table, for the caller to release. It may be null, which Jansson takes as empty. */
json_t *ak_learnt_read(void);

/* Unless `is_durable`, it lasts only as long as this process. */
void ak_learnt_store(const char *key, const char *text, bool is_durable);

void ak_learnt_forget(void);

/* Null if there is nowhere to keep the file. */
const char *ak_learnt_path(ak_arena *arena);

#endif
