#include "engines/ane/learnt.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "engines/ane/device.h"
#include "engines/ane/host.h"

#define FORMAT_VERSION 1

typedef struct place {
    char machine[512];
    const char *folder; /* may be null, and `path` with it */
    const char *path;
    uint64_t digest; /* of all three */
    ak_saved_message message;
    ak_arena arena;
} place;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

/* What this process has learnt, in case there is no file to hold it. */
static json_t *remembered;
static uint64_t remembered_for;

static void find_place(place *self, ak_arena *arena) {
    ak_host_info host = ak_host_describe();
    (void)snprintf(self->machine, sizeof self->machine, "%s, %s, %s %s (%s), anekit %s",
                   host.processor, ak_ane_describe_device().architecture, host.system, host.version,
                   host.build, ANEKIT_VERSION);
    self->digest = ak_digest_text(AK_DIGEST_START, self->machine);
    self->folder = getenv("ANEKIT_CACHE_DIR");
    if (self->folder == NULL || self->folder[0] == '\0') {
        self->folder = ak_host_cache_folder(arena);
    }
    const char *name =
        ak_arena_format(arena, "%s-%016" PRIx64 ".json", ak_host_engine_name, self->digest);
    if (self->folder != NULL && name != NULL) {
        self->path = ak_path_join(arena, self->folder, name);
        self->digest = ak_digest_text(self->digest, self->folder);
    }
}

static void enter(place *self) {
    *self = (place){.message = ak_save_message()};
    find_place(self, &self->arena);
    pthread_mutex_lock(&mutex);
    if (remembered == NULL || remembered_for != self->digest) {
        json_decref(remembered);
        remembered = json_object();
        remembered_for = self->digest;
    }
}

static void leave(place *self) {
    pthread_mutex_unlock(&mutex);
    ak_arena_free(&self->arena);
    ak_restore_message(&self->message);
}

/* A file that is damaged, of another version or from another machine counts as empty. */
static json_t *read_file(const place *self) {
    json_t *file = self->path == NULL ? NULL : json_load_file(self->path, 0, NULL);
    const char *machine = json_string_value(json_object_get(file, "machine"));
    json_t *table = json_object_get(file, "learnt");
    bool is_valid = json_integer_value(json_object_get(file, "version")) == FORMAT_VERSION &&
                    machine != NULL && strcmp(machine, self->machine) == 0 && json_is_object(table);
    table = is_valid ? json_incref(table) : json_object();
    json_decref(file);
    return table;
}

/* Of two processes that write at once, one loses its entry and will learn it again. */
static bool add_to_file(const place *self, const char *key, json_t *value) {
    json_t *table = read_file(self);
    json_object_set(table, key, value);
    json_t *file = json_pack("{s:i, s:s, s:o}", "version", FORMAT_VERSION, "machine", self->machine,
                             "learnt", table);
    size_t size = json_dumpb(file, NULL, 0, JSON_INDENT(2));
    ak_arena arena = {0};
    char *text = size == 0 ? NULL : ak_arena_alloc(&arena, size, 1);
    bool is_written = text != NULL && json_dumpb(file, text, size, JSON_INDENT(2)) == size &&
                      ak_make_folders(self->folder) == ANEKIT_OK &&
                      ak_file_write(self->path, text, size) == ANEKIT_OK;
    ak_arena_free(&arena);
    json_decref(file);
    return is_written;
}

json_t *ak_learnt_read(void) {
    place self;
    enter(&self);
    json_t *table = read_file(&self);
    json_t *copy = json_deep_copy(remembered);
    json_object_update(table, copy);
    json_decref(copy);
    leave(&self);
    return table;
}

void ak_learnt_store(const char *key, const char *text, bool is_durable) {
    place self;
    enter(&self);
    json_t *value = json_string(text);
    if (value == NULL) {
        value = json_string("(the cause was not valid text)");
    }
    if (is_durable && self.path != NULL && add_to_file(&self, key, value)) {
        json_object_del(remembered, key);
    } else {
        json_object_set(remembered, key, value);
    }
    json_decref(value);
    leave(&self);
}

void ak_learnt_forget(void) {
    place self;
    enter(&self);
    json_object_clear(remembered);
    if (self.path != NULL) {
        (void)remove(self.path);
    }
    leave(&self);
}

const char *ak_learnt_path(ak_arena *arena) {
    place self = {0};
    find_place(&self, arena);
    return self.path;
}
