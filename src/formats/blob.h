/* Core ML's weight file: a header, then for each tensor a record and its data. The format is
 * little-endian, as is every machine that anekit runs on. */
#ifndef AK_FORMATS_BLOB_H
#define AK_FORMATS_BLOB_H

#include "base/name_map.h"
#include "ir/graph.h"

/* Finds the data of a tensor of `type`, whose record is at `offset`. `out_guessed` says that the
 * record gave no data offset, so the bytes after it were taken on the word of `type`. */
anekit_status ak_blob_find(const ak_bytes *file, uint64_t offset, const anekit_type *type,
                           const void **out_data, bool *out_guessed);

/* Whether a weight file can hold elements of this type. */
bool ak_blob_holds(anekit_dtype dtype);

/* The layout of a weight file to be written. It borrows its constants. Zeroed, it is empty. */
typedef struct ak_blob_layout {
    struct ak_blob_entry *first;
    struct ak_blob_entry *last;
    ak_name_map by_source;
    ak_arena arena;
} ak_blob_layout;

/* Gives a constant its place, and returns the offset of its record. Constants that share their
 * data share one record. */
anekit_status ak_blob_layout_add(ak_blob_layout *layout, const ak_value *constant,
                                 uint64_t *out_offset);

uint64_t ak_blob_layout_size(const ak_blob_layout *layout);

/* Fails if any of its weights are absent. */
anekit_status ak_blob_layout_check(const ak_blob_layout *layout);

typedef void ak_blob_sink(void *context, const void *data, size_t size);

/* Hands the file to `sink` piece by piece. If weights are absent, it fails before the first. */
anekit_status ak_blob_layout_write(const ak_blob_layout *layout, ak_blob_sink *sink, void *context);

/* The whole file, into ak_blob_layout_size bytes of memory. */
anekit_status ak_blob_layout_copy(const ak_blob_layout *layout, void *destination);

void ak_blob_layout_free(ak_blob_layout *layout);

/* A text that is equal for two constants exactly when they stand for the same stored bytes. */
char *ak_blob_source_key(ak_arena *arena, const ak_value *constant);

#endif
