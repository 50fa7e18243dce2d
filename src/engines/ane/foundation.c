#include "engines/ane/foundation.h"

#include <limits.h>
#include <string.h>

#include "base/memory.h"

ak_id ak_ns_string(const char *text) {
    return text == NULL ? NULL : AK_SEND(new_string, AK_CLASS_OF(NSString), text);
}

ak_id ak_ns_number(int64_t value) {
    if (value <= INT_MAX) {
        return AK_SEND(new_int, AK_CLASS_OF(NSNumber), (int)value);
    }
    return AK_SEND(new_unsigned_long, AK_CLASS_OF(NSNumber), (unsigned long)value);
}

ak_id ak_ns_data(const void *bytes, size_t size) {
    return AK_SEND(new_data, AK_CLASS_OF(NSData), bytes, size);
}

ak_id ak_ns_data_in_place(void *bytes, size_t size) {
    /* The object ends by calling free, which is what ak_free does. */
    ak_id data = AK_SEND(new_data_in_place, AK_CLASS_OF(NSData), bytes, size, true);
    if (data == NULL) {
        ak_free(bytes);
    }
    return data;
}

static bool has_nil(const ak_id *items, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (items[i] == NULL) {
            return true;
        }
    }
    return false;
}

ak_id ak_ns_array(const ak_id *items, size_t count) {
    return has_nil(items, count) ? NULL : AK_SEND(new_array, AK_CLASS_OF(NSArray), items, count);
}

ak_id ak_ns_dictionary(const ak_ns_entry *entries, size_t count) {
    if (count == 0) {
        return AK_GET(empty_dictionary, AK_CLASS_OF(NSDictionary));
    }
    if (count > AK_NS_MAX_ENTRIES) {
        return NULL;
    }
    ak_id keys[AK_NS_MAX_ENTRIES];
    ak_id values[AK_NS_MAX_ENTRIES];
    for (size_t i = 0; i < count; i++) {
        keys[i] = ak_ns_string(entries[i].key);
        values[i] = entries[i].value;
    }
    if (has_nil(keys, count) || has_nil(values, count)) {
        return NULL;
    }
    return AK_SEND(new_dictionary, AK_CLASS_OF(NSDictionary), values, keys, count);
}

ak_id ak_ns_retain(ak_id object) {
    return object == NULL ? NULL : ak_objc.retain(object);
}

void ak_ns_release(ak_id *variable) {
    if (*variable != NULL) {
        ak_objc.release(*variable);
        *variable = NULL;
    }
}

bool ak_ns_is(ak_id object, ak_class_id class_id) {
    ak_id expected = ak_objc.classes[class_id];
    return object != NULL && expected != NULL && AK_SEND(is_kind_of, object, expected);
}

const char *ak_ns_text(ak_id string) {
    return ak_ns_is(string, AK_CLASS_NSString) ? AK_GET(utf8, string) : NULL;
}

bool ak_ns_text_equals(ak_id string, const char *text) {
    const char *actual = ak_ns_text(string);
    return actual != NULL && strcmp(actual, text) == 0;
}

int64_t ak_ns_integer(ak_id number, int64_t fallback) {
    return ak_ns_is(number, AK_CLASS_NSNumber) ? AK_GET(long_long_value, number) : fallback;
}

size_t ak_ns_count(ak_id array) {
    return ak_ns_is(array, AK_CLASS_NSArray) ? AK_GET(count, array) : 0;
}

ak_id ak_ns_item(ak_id array, size_t index) {
    return index < ak_ns_count(array) ? AK_SEND(object_at, array, index) : NULL;
}

ak_id ak_ns_get(ak_id dictionary, const char *key) {
    ak_id name = ak_ns_is(dictionary, AK_CLASS_NSDictionary) ? ak_ns_string(key) : NULL;
    return name == NULL ? NULL : AK_SEND(object_for, dictionary, name);
}
