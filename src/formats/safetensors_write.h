/* Writing safetensors: list the tensors, begin the file, append their elements in the same order,
 * and commit it. */
#ifndef AK_FORMATS_SAFETENSORS_WRITE_H
#define AK_FORMATS_SAFETENSORS_WRITE_H

#include "base/file.h"
#include "formats/safetensors.h"

typedef struct ak_safetensors_header {
    json_t *entries; /* null once memory has run out */
    int64_t data_size;
} ak_safetensors_header;

/* Takes over `metadata`, an object of strings. */
ak_safetensors_header ak_safetensors_header_start(json_t *metadata);

/* The tensor is fp32, and is named `prefix` and then `name`. */
void ak_safetensors_header_add(ak_safetensors_header *header, const char *prefix, const char *name,
                               const anekit_type *shape);

/* Releases the header, whatever the result. */
anekit_status ak_safetensors_begin(const char *path, ak_safetensors_header *header,
                                   ak_file_writer *out_writer);

#endif
