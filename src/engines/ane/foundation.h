/* Foundation's values, without the exceptions. All of these need an autorelease pool.
 *
 * A maker returns nil if it fails or if any part is nil. A reader takes nil, or an object of
 * another class, as absent. So a chain of calls needs one check, at its end. */
#ifndef AK_ENGINES_ANE_FOUNDATION_H
#define AK_ENGINES_ANE_FOUNDATION_H

#include "engines/ane/objc.h"

ak_id ak_ns_string(const char *text);
ak_id ak_ns_number(int64_t value); /* not negative */
ak_id ak_ns_data(const void *bytes, size_t size);
ak_id ak_ns_array(const ak_id *items, size_t count);

/* Takes over `bytes`, which come from ak_alloc, even when it fails. */
ak_id ak_ns_data_in_place(void *bytes, size_t size);

typedef struct ak_ns_entry {
    const char *key;
    ak_id value;
} ak_ns_entry;

#define AK_NS_MAX_ENTRIES 16
ak_id ak_ns_dictionary(const ak_ns_entry *entries, size_t count);

/* Both accept nil. Releasing also clears the variable. */
ak_id ak_ns_retain(ak_id object);
void ak_ns_release(ak_id *variable);

bool ak_ns_is(ak_id object, ak_class_id class_id);

/* The text dies with the pool. Null if absent. */
const char *ak_ns_text(ak_id string);
bool ak_ns_text_equals(ak_id string, const char *text);

int64_t ak_ns_integer(ak_id number, int64_t fallback);
size_t ak_ns_count(ak_id array);
ak_id ak_ns_item(ak_id array, size_t index);
ak_id ak_ns_get(ak_id dictionary, const char *key);

/* For when one of Apple's calls returned nil. */
#define ak_ns_fail(what) ak_fail(ANEKIT_FAILED, "macOS could not create %s", what)

#endif
