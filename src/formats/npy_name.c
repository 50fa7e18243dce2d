#include <stdio.h>
#include <string.h>

#include "anekit/npy.h"

#define ESCAPE_LENGTH 3

static bool needs_escape(unsigned char character) {
    return character < ' ' || character == 0x7f || strchr("/\\%", character) != NULL;
}

size_t anekit_npy_file_name(const char *name, char *out_file, size_t capacity) {
    static const char suffix[] = ".npy";
    size_t size = sizeof suffix;
    for (const char *next = name; *next != '\0'; next++) {
        size += needs_escape((unsigned char)*next) ? ESCAPE_LENGTH : 1;
    }
    if (capacity < size) {
        return size;
    }
    for (const char *next = name; *next != '\0'; next++) {
        if (needs_escape((unsigned char)*next)) {
            out_file += snprintf(out_file, ESCAPE_LENGTH + 1, "%%%02X", (unsigned char)*next);
        } else {
            *out_file++ = *next;
        }
    }
    memcpy(out_file, suffix, sizeof suffix);
    return size;
}
