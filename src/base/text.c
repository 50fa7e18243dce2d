#include "base/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static bool make_room(ak_text *text, size_t size) {
    if (text->status == ANEKIT_OK) {
        text->status = ak_reserve(&text->data, &text->capacity, text->size + size + 1, 1);
    }
    return text->status == ANEKIT_OK;
}

void ak_text_append(ak_text *text, const void *data, size_t size) {
    if (!make_room(text, size)) {
        return;
    }
    if (size > 0) {
        memcpy(text->data + text->size, data, size);
    }
    text->size += size;
    text->data[text->size] = 0;
}

void ak_text_format(ak_text *text, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0 || !make_room(text, (size_t)length)) {
        return;
    }
    va_start(arguments, format);
    (void)vsnprintf(text->data + text->size, (size_t)length + 1, format, arguments);
    va_end(arguments);
    text->size += (size_t)length;
}

void ak_text_free(ak_text *text) {
    ak_free(text->data);
    *text = (ak_text){0};
}
