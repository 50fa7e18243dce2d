/* Paths, folders, and files that appear whole or not at all. */
#ifndef AK_BASE_FILE_H
#define AK_BASE_FILE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "base/arena.h"

/* These two return null on failure, with the error message set. */
char *ak_path_join(ak_arena *arena, const char *folder, const char *name);
char *ak_path_parent(ak_arena *arena, const char *path); /* "." for a bare name */

/* Ignores trailing slashes and ASCII case. */
bool ak_path_has_suffix(const char *path, const char *suffix);

/* Both follow links. */
bool ak_path_exists(const char *path);
bool ak_path_is_folder(const char *path);

/* Makes the folder and those above it. It is fine if they exist. */
anekit_status ak_make_folders(const char *path);

/* A file being written under a temporary name beside its destination. A failed write sticks in
 * `status`, so one check at the end is enough. A zeroed writer may be discarded. */
typedef struct ak_file_writer {
    FILE *stream;
    char *path;
    char *temporary_path;
    uint64_t size; /* bytes written so far */
    anekit_status status;
} ak_file_writer;

/* A link at `path` is replaced: in a model's folder it may lead into a cache that others share. */
anekit_status ak_file_begin(const char *path, ak_file_writer *out_writer);

/* For a file that the caller named itself. A link stays, and what it leads to is replaced. */
anekit_status ak_file_begin_named(const char *path, ak_file_writer *out_writer);

void ak_file_append(ak_file_writer *writer, const void *data, size_t size);

/* Puts the bytes on the disk, still under the temporary name. Finishing several files before
 * committing any means that a full disk replaces none of them. */
anekit_status ak_file_finish(ak_file_writer *writer);

/* Finishes the file and renames it into place. The writer is released, whatever the result. */
anekit_status ak_file_commit(ak_file_writer *writer);

/* Removes the temporary file and releases the writer. Harmless after a commit. */
void ak_file_discard(ak_file_writer *writer);

/* Removes what killed writers left in a folder, where nobody may be writing now. */
void ak_remove_temporary_files(const char *folder);

/* Begin, append and commit in one. */
anekit_status ak_file_write(const char *path, const void *data, size_t size);
anekit_status ak_file_write_named(const char *path, const void *data, size_t size);

#endif
