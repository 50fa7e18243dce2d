/* Foundation: arrays, and dictionaries whose keys are strings. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "standin/foundation.h"

ns_array *ns_array_new(void) {
    return standin_new(&ns_array_class, sizeof(ns_array));
}

void ns_array_add(ns_array *array, void *item) {
    array->items = standin_realloc(array->items, array->count + 1, sizeof *array->items);
    array->items[array->count++] = item;
}

static void free_array(void *object) {
    ns_array *self = object;
    for (size_t i = 0; i < self->count; i++) {
        standin_release(self->items[i]);
    }
    free(self->items);
}

static standin_word array_with_objects(void *class, const standin_word *arguments) {
    (void)class;
    const standin_id *items = arguments[0].pointer;
    ns_array *array = ns_array_new();
    for (size_t i = 0; i < arguments[1].number; i++) {
        ns_array_add(array, standin_retain(standin_resolve(items[i], "@", "an array's item")));
    }
    return standin_autoreleased(array);
}

static standin_word array_count(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(((ns_array *)self)->count);
}

static standin_word object_at_index(void *object, const standin_word *arguments) {
    const ns_array *self = object;
    if (arguments[0].number >= self->count) {
        standin_violation("objectAtIndex: %" PRIu64 " is beyond an array of %zu",
                          arguments[0].number, self->count);
    }
    return standin_pointer(self->items[arguments[0].number]);
}

static standin_word first_object(void *object, const standin_word *arguments) {
    (void)arguments;
    const ns_array *self = object;
    return standin_pointer(self->count > 0 ? self->items[0] : NULL);
}

static standin_word copy_array(void *object, const standin_word *arguments) {
    (void)arguments;
    const ns_array *self = object;
    ns_array *copy = ns_array_new();
    for (size_t i = 0; i < self->count; i++) {
        ns_array_add(copy, standin_retain(self->items[i]));
    }
    standin_owned(copy);
    return standin_pointer(copy);
}

ns_dictionary *ns_dictionary_new(void) {
    return standin_new(&ns_dictionary_class, sizeof(ns_dictionary));
}

/* Where `key` is, or would go. */
static size_t position_of(const ns_dictionary *self, const char *key, bool *out_is_found) {
    size_t position = 0;
    while (position < self->count && strcmp(self->entries[position].key->bytes, key) < 0) {
        position++;
    }
    *out_is_found = position < self->count && strcmp(self->entries[position].key->bytes, key) == 0;
    return position;
}

void ns_dictionary_put(ns_dictionary *dictionary, const char *key, void *value) {
    bool is_found = false;
    size_t position = position_of(dictionary, key, &is_found);
    if (is_found) {
        standin_release(dictionary->entries[position].value);
        dictionary->entries[position].value = value;
        return;
    }
    ns_entry *entries =
        standin_realloc(dictionary->entries, dictionary->count + 1, sizeof *entries);
    memmove(entries + position + 1, entries + position,
            (dictionary->count - position) * sizeof *entries);
    entries[position] = (ns_entry){ns_string_new("%s", key), value};
    dictionary->entries = entries;
    dictionary->count++;
}

void *ns_dictionary_get(const ns_dictionary *dictionary, const char *key, const char *class_name) {
    bool is_found = false;
    size_t position = position_of(dictionary, key, &is_found);
    if (!is_found) {
        return NULL;
    }
    return standin_resolve(standin_borrowed(dictionary->entries[position].value), class_name, key);
}

const ns_entry *ns_dictionary_entry(const ns_dictionary *dictionary, size_t index) {
    bool is_reversed = standin_number(STANDIN_OFFSET_FIRST) != 0;
    return &dictionary->entries[is_reversed ? dictionary->count - 1 - index : index];
}

ns_dictionary *ns_dictionary_mutable_copy(const ns_dictionary *dictionary) {
    ns_dictionary *copy = standin_new(&ns_mutable_dictionary_class, sizeof *copy);
    for (size_t i = 0; i < dictionary->count; i++) {
        const ns_entry *entry = &dictionary->entries[i];
        ns_dictionary_put(copy, entry->key->bytes, standin_retain(entry->value));
    }
    return copy;
}

static void free_dictionary(void *object) {
    ns_dictionary *self = object;
    for (size_t i = 0; i < self->count; i++) {
        standin_release(self->entries[i].key);
        standin_release(self->entries[i].value);
    }
    free(self->entries);
}

static standin_word empty_dictionary(void *class, const standin_word *arguments) {
    (void)arguments;
    return standin_autoreleased(standin_new(class, sizeof(ns_dictionary)));
}

static standin_word dictionary_with_objects(void *class, const standin_word *arguments) {
    const standin_id *values = arguments[0].pointer;
    const standin_id *keys = arguments[1].pointer;
    ns_dictionary *self = standin_new(class, sizeof *self);
    for (size_t i = 0; i < arguments[2].number; i++) {
        const ns_bytes *key = standin_resolve(keys[i], "NSString", "a dictionary's key");
        void *value = standin_resolve(values[i], "@", "a dictionary's value");
        ns_dictionary_put(self, key->bytes, standin_retain(value));
    }
    return standin_autoreleased(self);
}

static standin_word dictionary_count(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(((ns_dictionary *)self)->count);
}

static standin_word object_for_key(void *self, const standin_word *arguments) {
    const ns_bytes *key = arguments[0].pointer;
    bool is_text = standin_is_kind(key, "NSString");
    return standin_pointer(is_text ? ns_dictionary_get(self, key->bytes, "@") : NULL);
}

static standin_word all_keys(void *object, const standin_word *arguments) {
    (void)arguments;
    const ns_dictionary *self = object;
    ns_array *keys = ns_array_new();
    for (size_t i = 0; i < self->count; i++) {
        ns_array_add(keys, standin_retain(ns_dictionary_entry(self, i)->key));
    }
    return standin_autoreleased(keys);
}

static standin_word mutable_copy(void *self, const standin_word *arguments) {
    (void)arguments;
    ns_dictionary *copy = ns_dictionary_mutable_copy(self);
    standin_owned(copy);
    return standin_pointer(copy);
}

static standin_word set_object(void *self, const standin_word *arguments) {
    const ns_bytes *key = arguments[1].pointer;
    ns_dictionary_put(self, key->bytes, standin_retain(arguments[0].pointer));
    return standin_value(0);
}

/* As a property list. */
static void print_object(FILE *stream, const void *object) {
    if (standin_is_kind(object, "NSDictionary")) {
        const ns_dictionary *dictionary = object;
        fputs("{\n", stream);
        for (size_t i = 0; i < dictionary->count; i++) {
            fprintf(stream, "    %s = ", dictionary->entries[i].key->bytes);
            print_object(stream, dictionary->entries[i].value);
            fputs(";\n", stream);
        }
        fputs("}", stream);
    } else if (standin_is_kind(object, "NSArray")) {
        const ns_array *array = object;
        fputs("(", stream);
        for (size_t i = 0; i < array->count; i++) {
            fputs(i > 0 ? ", " : "", stream);
            print_object(stream, array->items[i]);
        }
        fputs(")", stream);
    } else if (standin_is_kind(object, "NSNumber")) {
        fprintf(stream, "%" PRId64, ((const ns_number *)object)->value);
    } else {
        fputs(standin_is_kind(object, "NSString") ? ((const ns_bytes *)object)->bytes : "<>",
              stream);
    }
}

static standin_word description(void *self, const standin_word *arguments) {
    (void)arguments;
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    if (stream == NULL) {
        standin_violation("out of memory");
    }
    print_object(stream, self);
    fclose(stream);
    ns_bytes *string = ns_string_new("%s", text);
    free(text);
    return standin_autoreleased(string);
}

static standin_method array_methods[] = {
    {"+arrayWithObjects:count:", array_with_objects, "@", {"r^@", "Q"}},
    {"-count", array_count, "Q"},
    {"-objectAtIndex:", object_at_index, "@", {"Q"}},
    {"-mutableCopy", copy_array, "@"},
    {"-firstObject", first_object, "@"},
    {0},
};

static standin_method dictionary_methods[] = {
    {"+dictionary", empty_dictionary, "@"},
    {"+dictionaryWithObjects:forKeys:count:", dictionary_with_objects, "@", {"r^@", "r^@", "Q"}},
    {"-count", dictionary_count, "Q"},
    {"-objectForKey:", object_for_key, "@", {"@?"}},
    {"-description", description, "@"},
    {"-allKeys", all_keys, "@"},
    {"-mutableCopy", mutable_copy, "@"},
    {0},
};

static standin_method mutable_methods[] = {
    {"-setObject:forKey:", set_object, "v", {"@", "NSString"}},
    {0},
};

standin_class ns_array_class = {{0}, "NSArray", &ns_object_class, array_methods, free_array};
standin_class ns_dictionary_class = {
    {0}, "NSDictionary", &ns_object_class, dictionary_methods, free_dictionary};
standin_class ns_mutable_dictionary_class = {
    {0}, "NSMutableDictionary", &ns_dictionary_class, mutable_methods, free_dictionary};
