/* JSON files. */
#ifndef AK_FORMATS_JSON_H
#define AK_FORMATS_JSON_H

#include <jansson.h>
#include <stdbool.h>

#include "base/error.h"

/* Text in memory, with Jansson's flags. For ANEKIT_INVALID_DATA, the caller words a message from
 * `out_error`. Release the result with json_decref. If one integer is beyond int64, as the
 * `model_max_length` of many tokenizers is, every number becomes a real. */
anekit_status ak_json_parse(const void *text, size_t size, size_t flags, json_t **out_root,
                            json_error_t *out_error);

/* Skips a byte-order mark. Release the result with json_decref. */
anekit_status ak_json_load(const char *path, json_t **out_root);

/* A member of that kind, or else `fallback`. The object may be null. */
bool ak_json_flag_or(const json_t *object, const char *key, bool fallback);
double ak_json_number_or(const json_t *object, const char *key, double fallback);
const char *ak_json_text_or(const json_t *object, const char *key, const char *fallback);

typedef enum ak_json_kind {
    AK_JSON_FLAG,
    AK_JSON_NUMBER,
    AK_JSON_NUMBERS, /* one, or a list */
    AK_JSON_TEXT,
} ak_json_kind;

/* Refuses an optional member of another kind, which would else pass for absent. Null is absent. */
anekit_status ak_json_check_members(const json_t *object, ak_json_kind kind,
                                    const char *const *keys);
#define AK_JSON_KEYS(...) ((const char *const[]){__VA_ARGS__, NULL})

#endif
