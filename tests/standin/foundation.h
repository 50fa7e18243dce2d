/* Foundation's objects, for the other libraries. What these make has one reference. */
#ifndef TESTS_STANDIN_FOUNDATION_H
#define TESTS_STANDIN_FOUNDATION_H

#include "standin/objc.h"

/* NSData; also NSString and NSURL, whose bytes are followed by a zero. */
typedef struct ns_bytes {
    standin_object object;
    char *bytes;
    size_t size;
    bool is_borrowed;
} ns_bytes;

typedef struct ns_number {
    standin_object object;
    int64_t value;
} ns_number;

typedef struct ns_array {
    standin_object object;
    void **items;
    size_t count;
} ns_array;

typedef struct ns_entry {
    ns_bytes *key;
    void *value;
} ns_entry;

typedef struct ns_dictionary {
    standin_object object;
    ns_entry *entries; /* sorted by key */
    size_t count;
} ns_dictionary;

extern standin_class ns_array_class;
extern standin_class ns_dictionary_class;
extern standin_class ns_mutable_dictionary_class;

ns_bytes *ns_string_new(const char *format, ...) STANDIN_PRINTF;
ns_number *ns_number_new(int64_t value);
ns_array *ns_array_new(void);
ns_dictionary *ns_dictionary_new(void);
ns_dictionary *ns_dictionary_mutable_copy(const ns_dictionary *dictionary);
void *ns_error_new(standin_error error);

/* Both take over the caller's reference to what is added. */
void ns_array_add(ns_array *array, void *item);
void ns_dictionary_put(ns_dictionary *dictionary, const char *key, void *value);

/* Null if the key is absent. A value of another class is a violation. */
void *ns_dictionary_get(const ns_dictionary *dictionary, const char *key, const char *class_name);

/* The entries in the order in which they enumerate. */
const ns_entry *ns_dictionary_entry(const ns_dictionary *dictionary, size_t index);

standin_id NSTemporaryDirectory(void);

#endif
