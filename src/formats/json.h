/* JSON files. */
#ifndef AK_FORMATS_JSON_H
#define AK_FORMATS_JSON_H

#include <jansson.h>

#include "base/error.h"

/* Text in memory, with Jansson's flags. For ANEKIT_INVALID_DATA, the caller words a message from
 * `out_error`. Release the result with json_decref. */
anekit_status ak_json_parse(const void *text, size_t size, size_t flags, json_t **out_root,
                            json_error_t *out_error);

/* Skips a byte-order mark. Release the result with json_decref. */
anekit_status ak_json_load(const char *path, json_t **out_root);

#endif
