/* What JSON text is held to before it is parsed, since parsing is slow and takes much memory. */
#ifndef AK_FORMATS_JSON_LIMITS_H
#define AK_FORMATS_JSON_LIMITS_H

#include <stddef.h>

#include "base/error.h"

#define AK_MAX_JSON_MEMBERS (1 << 22)

/* Fails with ANEKIT_LIMIT for text that is too long, has an object of too many members, or would
 * not fit in memory once parsed. Faults of syntax are left to the parser. */
anekit_status ak_json_check_limits(const char *text, size_t size);

#endif
