/* A growing buffer of text or bytes. A zeroed ak_text is empty and ready.
 * A failed append sticks in `status`, so one check at the end is enough. */
#ifndef AK_BASE_TEXT_H
#define AK_BASE_TEXT_H

#include <stddef.h>

#include "base/error.h"

typedef struct ak_text {
    char *data; /* ends in a zero byte; null until the first append */
    size_t size;
    size_t capacity;
    anekit_status status;
} ak_text;

void ak_text_append(ak_text *text, const void *data, size_t size);
void ak_text_format(ak_text *text, const char *format, ...) AK_PRINTF(2);
void ak_text_free(ak_text *text);

#endif
