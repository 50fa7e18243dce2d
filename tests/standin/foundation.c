/* Foundation: strings, data, numbers and errors. */
#include "standin/foundation.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct ns_error {
    standin_object object;
    standin_error facts;
} ns_error;

static standin_class string_class;
static standin_class url_class;
static standin_class data_class;
static standin_class number_class;
static standin_class error_class;

static ns_bytes *copy_bytes(const standin_class *class, const void *bytes, size_t size) {
    if (bytes == NULL && size > 0) {
        standin_violation("a %s was made from a null pointer", class->name);
    }
    ns_bytes *self = standin_new(class, sizeof *self);
    self->bytes = standin_alloc(size + 1, 1);
    self->size = size;
    if (size > 0) {
        memcpy(self->bytes, bytes, size);
    }
    return self;
}

/* Spoils the text, so that a pointer kept past its pool shows without a sanitizer too. */
static void free_text(void *object) {
    ns_bytes *self = object;
    for (volatile char *letter = self->bytes; *letter != '\0'; letter++) {
        *letter = '#';
    }
    free(self->bytes);
}

static void free_data(void *object) {
    ns_bytes *self = object;
    if (!self->is_borrowed) {
        free(self->bytes);
    }
}

ns_bytes *ns_string_new(const char *format, ...) {
    char text[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return copy_bytes(&string_class, text, strlen(text));
}

static standin_word string_with_utf8(void *class, const standin_word *arguments) {
    const char *text = arguments[0].pointer;
    return standin_autoreleased(copy_bytes(class, text, text == NULL ? 1 : strlen(text)));
}

/* The text belongs to the pool, however long the string lives. */
static standin_word utf8_string(void *object, const standin_word *arguments) {
    (void)arguments;
    const ns_bytes *self = object;
    ns_bytes *copy = copy_bytes(&string_class, self->bytes, self->size);
    standin_autoreleased(copy);
    return standin_pointer(copy->bytes);
}

static standin_word file_url(void *class, const standin_word *arguments) {
    const ns_bytes *path = arguments[0].pointer;
    return standin_autoreleased(copy_bytes(class, path->bytes, path->size));
}

static standin_word data_with_bytes(void *class, const standin_word *arguments) {
    return standin_autoreleased(copy_bytes(class, arguments[0].pointer, arguments[1].number));
}

static standin_word data_without_copy(void *class, const standin_word *arguments) {
    ns_bytes *self = standin_new(class, sizeof *self);
    self->bytes = arguments[0].pointer;
    self->size = arguments[1].number;
    self->is_borrowed = arguments[2].number == 0;
    return standin_autoreleased(self);
}

ns_number *ns_number_new(int64_t value) {
    ns_number *self = standin_new(&number_class, sizeof *self);
    self->value = value;
    return self;
}

static standin_word number_with(void *class, const standin_word *arguments) {
    (void)class;
    return standin_autoreleased(ns_number_new((int64_t)arguments[0].number));
}

static standin_word long_long_value(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value((uint64_t)((ns_number *)self)->value);
}

void *ns_error_new(standin_error error) {
    ns_error *self = standin_new(&error_class, sizeof *self);
    self->facts = error;
    return self;
}

static ns_bytes *summary_of(const ns_error *error) {
    return ns_string_new("%.*s", (int)strcspn(error->facts.text, "|"), error->facts.text);
}

static standin_word error_domain(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(ns_string_new("%s", ((ns_error *)self)->facts.domain));
}

static standin_word error_code(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value((uint64_t)((ns_error *)self)->facts.code);
}

static standin_word localized_description(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(summary_of(self));
}

static standin_word user_info(void *self, const standin_word *arguments) {
    (void)arguments;
    ns_dictionary *info = ns_dictionary_new();
    ns_dictionary_put(info, "NSLocalizedDescription", summary_of(self));
    standin_error underlying = ((ns_error *)self)->facts;
    underlying.text = strchr(underlying.text, '|');
    if (underlying.text != NULL) {
        underlying.text++;
        ns_dictionary_put(info, "NSUnderlyingError", ns_error_new(underlying));
    }
    return standin_autoreleased(info);
}

static ns_bytes *describe(standin_error error) {
    int length = (int)strcspn(error.text, "|");
    ns_bytes *underlying = NULL;
    if (error.text[length] == '|') {
        underlying = describe((standin_error){error.domain, error.code, error.text + length + 1});
    }
    ns_bytes *text =
        ns_string_new("Error Domain=%s Code=%d \"%.*s\" UserInfo={%s%s}", error.domain, error.code,
                      length, error.text, underlying != NULL ? "NSUnderlyingError=\n" : "",
                      underlying != NULL ? underlying->bytes : "");
    standin_release(underlying);
    return text;
}

static standin_word description(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(describe(((ns_error *)self)->facts));
}

standin_id NSTemporaryDirectory(void) {
    ns_bytes *path = ns_string_new("%s/", standin_temporary_folder().text);
    standin_autoreleased(path);
    return standin_borrowed(path);
}

static standin_method string_methods[] = {
    {"+stringWithUTF8String:", string_with_utf8, "@", {"r*"}},
    {"-UTF8String", utf8_string, "r*"},
    {0},
};

static standin_method url_methods[] = {
    {"+fileURLWithPath:", file_url, "@", {"NSString"}},
    {0},
};

static standin_method data_methods[] = {
    {"+dataWithBytes:length:", data_with_bytes, "@", {"r^v", "Q"}},
    {"+dataWithBytesNoCopy:length:freeWhenDone:", data_without_copy, "@", {"^v", "Q", "B"}},
    {0},
};

static standin_method number_methods[] = {
    {"+numberWithInt:", number_with, "@", {"i"}},
    {"+numberWithBool:", number_with, "@", {"B"}},
    {"+numberWithUnsignedLong:", number_with, "@", {"Q"}},
    {"-longLongValue", long_long_value, "q"},
    {0},
};

static standin_method error_methods[] = {
    {"-domain", error_domain, "@"},
    {"-code", error_code, "q"},
    {"-localizedDescription", localized_description, "@"},
    {"-userInfo", user_info, "@"},
    {"-description", description, "@"},
    {0},
};

static standin_class string_class = {{0}, "NSString", &ns_object_class, string_methods, free_text};
static standin_class url_class = {{0}, "NSURL", &ns_object_class, url_methods, free_text};
static standin_class data_class = {{0}, "NSData", &ns_object_class, data_methods, free_data};
static standin_class number_class = {{0}, "NSNumber", &ns_object_class, number_methods};
static standin_class error_class = {{0}, "NSError", &ns_object_class, error_methods};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&string_class);
    standin_publish(&url_class);
    standin_publish(&data_class);
    standin_publish(&number_class);
    standin_publish(&error_class);
    standin_publish(&ns_array_class);
    standin_publish(&ns_dictionary_class);
    standin_publish(&ns_mutable_dictionary_class);
}
