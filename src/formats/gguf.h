/* GGUF, versions 2 and 3: metadata and tensors in one file. */
#ifndef AK_FORMATS_GGUF_H
#define AK_FORMATS_GGUF_H

#include "formats/tensor_file.h"

/* Not ended by a zero byte. */
typedef struct ak_gguf_string {
    const char *text;
    size_t length;
} ak_gguf_string;

/* A scalar is an array of one. */
typedef struct ak_gguf_value {
    anekit_dtype dtype;
    size_t count;
    const void *numbers;           /* may be misaligned: read them with ak_gguf_element */
    const ak_gguf_string *strings; /* for ANEKIT_STRING */
} ak_gguf_value;

typedef struct ak_gguf {
    ak_tensor_set set;
    ak_name_map metadata;
} ak_gguf;

bool ak_is_gguf(const ak_bytes *file);

/* Adds a file to a zeroed or an open ak_gguf, which must be closed even on failure. */
anekit_status ak_gguf_open(ak_gguf *gguf, const char *path);
void ak_gguf_close(ak_gguf *gguf);

/* Null if the key is absent. */
const ak_gguf_value *ak_gguf_get(const ak_gguf *gguf, const char *key);

/* For a value of numbers or booleans. */
double ak_gguf_element(const ak_gguf_value *value, size_t index);

/* A scalar, or `fallback` if the key is absent or of another kind. The text lives with `gguf`. */
double ak_gguf_number(const ak_gguf *gguf, const char *key, double fallback);
const char *ak_gguf_text(const ak_gguf *gguf, const char *key, const char *fallback);

#endif
