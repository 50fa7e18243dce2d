/* A reader of the protobuf wire format that works in place, with no schema.
 *
 * A field that is absent reads as empty or as 0. Malformed bytes read so too, and the failure
 * sticks in the file's status. */
#ifndef AK_FORMATS_PROTOBUF_H
#define AK_FORMATS_PROTOBUF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"

typedef struct ak_proto_file {
    const char *path;
    const uint8_t *data;
    anekit_status status;
    char message[AK_MESSAGE_SIZE];
} ak_proto_file;

/* A message, a string or bytes. */
typedef struct ak_proto {
    ak_proto_file *file;
    const uint8_t *data;
    size_t size;
    bool present;
} ak_proto;

/* Takes the next field of that number from the front of `rest`. */
bool ak_proto_next(ak_proto *rest, int number, ak_proto *out_field);

/* A field that is not repeated. */
ak_proto ak_proto_get(ak_proto message, int number);
uint64_t ak_proto_integer(ak_proto message, int number);

/* The value for `key` in a field that is a map from strings. */
ak_proto ak_proto_lookup(ak_proto message, int number, const char *key);
#define AK_PROTO_KEY 1
#define AK_PROTO_VALUE 2

bool ak_proto_equals(ak_proto string, const char *text);

/* Copies a string, which must hold no zero byte. */
anekit_status ak_proto_string(ak_proto string, ak_arena *arena, const char **out_text);

typedef enum ak_wire_type {
    AK_WIRE_VARINT = 0,
    AK_WIRE_FIXED64 = 1,
    AK_WIRE_BYTES = 2,
    AK_WIRE_FIXED32 = 5,
} ak_wire_type;

/* The numbers of a repeated field, packed or not. Set the first three members. */
typedef struct ak_proto_numbers {
    ak_proto rest;
    int number;
    ak_wire_type wire_type;
    ak_proto packed;
} ak_proto_numbers;

bool ak_proto_next_number(ak_proto_numbers *numbers, uint64_t *out_bits);

/* Makes a failure stick, with the path and the offset of `place` before its message. Returns the
 * file's first failure, which is the cause of any later one. */
anekit_status ak_proto_at(anekit_status status, ak_proto place);

/* The file's first failure, whose message becomes the present one again. */
anekit_status ak_proto_status(const ak_proto_file *file);

#endif
