/* GGUF's quantized types, which hold a row as blocks of codes with their scales. */
#ifndef AK_FORMATS_GGUF_BLOCKS_H
#define AK_FORMATS_GGUF_BLOCKS_H

#include <stdint.h>

#define AK_GGUF_Q8_0 8

typedef struct ak_block_format {
    uint32_t id; /* in the file */
    int elements;
    int bytes;
    void (*expand)(const uint8_t *block, float *out);
} ak_block_format;

/* Null for a type that anekit does not read. */
const ak_block_format *ak_block_format_of(uint32_t id);

#endif
