/* JSON files. */
#ifndef AK_FORMATS_JSON_H
#define AK_FORMATS_JSON_H

#include <jansson.h>

#include "base/error.h"

/* Skips a byte-order mark. Release the result with json_decref. */
anekit_status ak_json_load(const char *path, json_t **out_root);

#endif
