#include "standin/framework/descriptor.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/bytes.h"
#include "standin/framework/daemon.h"

#define HASH_DIGITS 64
#define HASH_START 0x243F6A8885A308D3ULL

static uint64_t mix(uint64_t state, uint64_t word) {
    state = (state ^ word) * 0x9E3779B97F4A7C15ULL;
    return state ^ state >> 29;
}

static uint64_t hash_bytes(uint64_t state, const char *bytes, size_t size) {
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = 0;
        memcpy(&word, bytes + at, size - at < sizeof word ? size - at : sizeof word);
        state = mix(state, word);
    }
    return mix(state, size);
}

/* Spreads a hash over the digits of a SHA-256, and ends them with a zero. */
static void write_hash(char *digits, uint64_t hash) {
    for (int at = 0; at < HASH_DIGITS; at += 16) {
        snprintf(digits + at, 17, "%016" PRIX64, mix(hash, (uint64_t)at));
    }
}

/* The framework takes the first entry of a file's dictionary, whatever its key. */
static const ns_entry *content_of(const ns_dictionary *weights, size_t index) {
    const ns_entry *file = &weights->entries[index];
    const ns_dictionary *inner = ns_dictionary_get(weights, file->key->bytes, "NSDictionary");
    if (inner->count == 0) {
        standin_violation("the dictionary of %s is empty", file->key->bytes);
    }
    const ns_entry *first = ns_dictionary_entry(inner, 0);
    standin_resolve(standin_borrowed(first->value), "NSData", "the first entry of a weight file");
    return first;
}

static void identify(model_descriptor *self) {
    uint64_t weights = HASH_START;
    for (size_t i = 0; i < self->weights->count; i++) {
        const ns_bytes *data = content_of(self->weights, i)->value;
        weights = hash_bytes(weights, data->bytes, data->size);
    }
    const uint64_t hashes[] = {hash_bytes(HASH_START, self->text->bytes, self->text->size), weights,
                               HASH_START};
    for (size_t i = 0; i < 3; i++) {
        char *digits = self->identifier + i * (HASH_DIGITS + 1);
        write_hash(digits, hashes[i]);
        digits[HASH_DIGITS] = i < 2 ? '_' : '\0';
    }
}

static bool write_file(const char *folder, const char *name, const ns_bytes *data) {
    return daemon_write(folder, name, data->bytes, data->size);
}

bool descriptor_save(const model_descriptor *descriptor, const char *folder) {
    bool is_saved = write_file(folder, "net.plist", descriptor->text);
    for (size_t i = 0; i < descriptor->weights->count && is_saved; i++) {
        const ns_entry *content = content_of(descriptor->weights, i);
        is_saved = write_file(folder, content->key->bytes, content->value);
    }
    return is_saved;
}

/* A file that is absent hashes as no file at all. */
static bool has_hash(const char *folder, const char *name, const char *digits) {
    uint64_t hash = HASH_START;
    ak_bytes *file = NULL;
    if (ak_bytes_map(standin_join(folder, name).text, &file) == ANEKIT_OK) {
        hash = hash_bytes(hash, file->data, file->size);
        ak_bytes_release(file);
    }
    char actual[HASH_DIGITS + 1];
    write_hash(actual, hash);
    return memcmp(actual, digits, HASH_DIGITS) == 0;
}

/* Several weight files all land on `data`, so they cannot pass. */
bool descriptor_matches_files(const char *identifier, const char *folder) {
    return has_hash(folder, "net.plist", identifier) && has_hash(folder, "model.mil", identifier) &&
           has_hash(folder, "data", identifier + HASH_DIGITS + 1);
}

static standin_word model_with_text(void *class, const standin_word *arguments) {
    ns_bytes *text = arguments[0].pointer;
    if (text->size > 0 && text->bytes[text->size - 1] == '\0') {
        standin_violation("the MIL text ends in a zero byte");
    }
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE) {
        return standin_pointer(NULL);
    }
    model_descriptor *self = standin_new(class, sizeof *self);
    self->text = standin_retain(text);
    self->weights = standin_retain(arguments[1].pointer);
    identify(self);
    return standin_autoreleased(self);
}

static void free_descriptor(void *object) {
    model_descriptor *self = object;
    standin_release(self->text);
    standin_release(self->weights);
}

static standin_method methods[] = {
    {"+modelWithMILText:weights:optionsPlist:",
     model_with_text,
     "@",
     {"NSData", "NSDictionary", "NSData?"}},
    {0},
};

static standin_class descriptor_class = {
    {0}, "_ANEInMemoryModelDescriptor", &ns_object_class, methods, free_descriptor};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&descriptor_class);
}
