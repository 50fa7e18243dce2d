/* Building and writing JSON. A value that could not be made is null, and so is whatever it is put
 * into, so one check at the end is enough. */
#ifndef AK_FORMATS_JSON_WRITE_H
#define AK_FORMATS_JSON_WRITE_H

#include "base/text.h"
#include "formats/json.h"

/* Both take over `value`. */
void ak_json_set(json_t **object, const char *key, json_t *value);
void ak_json_push(json_t **array, json_t *value);

/* JSON's null for a number that is not finite, and the way back. */
json_t *ak_json_number(double value);
double ak_json_number_or_nan(const json_t *value);

/* Appends the value and a line break. `flags` are Jansson's. */
anekit_status ak_json_append_line(ak_text *text, const json_t *value, size_t flags);

#endif
