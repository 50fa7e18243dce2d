#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

static _Thread_local char message[AK_MESSAGE_SIZE];

/* Names from a model reach terminals through messages, so escape sequences must not. */
static void store_message(const char *text) {
    const unsigned char *bytes = (const unsigned char *)text;
    size_t length = 0;
    for (; bytes[length] != 0; length++) {
        unsigned char byte = bytes[length];
        bool is_control = (byte < 0x20 && byte != '\n') || byte == 0x7f;
        bool starts_c1_control = byte == 0xc2 && (bytes[length + 1] & 0xe0) == 0x80;
        bool ends_c1_control = length > 0 && bytes[length - 1] == 0xc2 && (byte & 0xe0) == 0x80;
        message[length] = text[length];
        if (is_control || starts_c1_control || ends_c1_control) {
            message[length] = '?';
        }
    }
    message[length] = 0;
}

void ak_set_message(const char *format, ...) {
    char text[AK_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    store_message(text);
}

anekit_status ak_with_context(anekit_status status, const char *format, ...) {
    if (status == ANEKIT_OK) {
        return status;
    }
    /* A long name in the context must not push the cause out of the message. */
    char context[AK_MESSAGE_SIZE / 4];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    ak_set_message("%s: %s", context, message);
    return status;
}

ak_saved_message ak_save_message(void) {
    ak_saved_message saved;
    (void)snprintf(saved.text, sizeof saved.text, "%s", message);
    return saved;
}

void ak_restore_message(const ak_saved_message *saved) {
    store_message(saved->text);
}

const char *anekit_error_message(void) {
    return message;
}

const char *anekit_status_name(anekit_status status) {
    switch (status) {
    case ANEKIT_OK:
        return "ok";
    case ANEKIT_INVALID_ARGUMENT:
        return "invalid argument";
    case ANEKIT_INVALID_DATA:
        return "invalid data";
    case ANEKIT_UNSUPPORTED:
        return "unsupported";
    case ANEKIT_NOT_FOUND:
        return "not found";
    case ANEKIT_LIMIT:
        return "beyond a limit";
    case ANEKIT_OUT_OF_MEMORY:
        return "out of memory";
    case ANEKIT_IO_ERROR:
        return "input/output error";
    case ANEKIT_UNAVAILABLE:
        return "unavailable";
    case ANEKIT_FAILED:
        return "failed";
    case ANEKIT_TIMEOUT:
        return "timed out";
    }
    return "unknown status";
}

const char *anekit_version(void) {
    return ANEKIT_VERSION;
}
