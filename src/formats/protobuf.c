#include "formats/protobuf.h"

#include <stdio.h>
#include <string.h>

typedef struct wire_field {
    uint64_t number;
    ak_wire_type wire_type;
    uint64_t bits;
    ak_proto bytes;
} wire_field;

anekit_status ak_proto_status(const ak_proto_file *file) {
    return file->status == ANEKIT_OK ? ANEKIT_OK : ak_fail(file->status, "%s", file->message);
}

anekit_status ak_proto_at(anekit_status status, ak_proto place) {
    ak_proto_file *file = place.file;
    if (status != ANEKIT_OK && file->status == ANEKIT_OK) {
        file->status =
            ak_with_context(status, "%s: at byte %td", file->path, place.data - file->data);
        (void)snprintf(file->message, sizeof file->message, "%s", anekit_error_message());
    }
    return ak_proto_status(file);
}

static bool malformed(ak_proto place, const char *cause) {
    ak_set_message("%s; the file is truncated or corrupt, or is not a Core ML model", cause);
    (void)ak_proto_at(ANEKIT_INVALID_DATA, place);
    return false;
}

static bool take_bytes(ak_proto *rest, uint64_t size, ak_proto *out_bytes) {
    if (size > rest->size) {
        return malformed(*rest, "a protobuf field runs past the end of its message");
    }
    *out_bytes = (ak_proto){rest->file, rest->data, size, true};
    rest->data += size;
    rest->size -= size;
    return true;
}

static bool take_varint(ak_proto *rest, uint64_t *out_value) {
    *out_value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        uint8_t byte = *rest->data++;
        rest->size--;
        *out_value |= (uint64_t)(byte & 0x7F) << shift;
        if (byte < 0x80) {
            return true;
        }
    }
    return malformed(*rest, "a protobuf integer has no end");
}

static bool take_number(ak_proto *rest, ak_wire_type wire_type, uint64_t *out_bits) {
    if (wire_type == AK_WIRE_VARINT) {
        return take_varint(rest, out_bits);
    }
    ak_proto bytes;
    if (!take_bytes(rest, wire_type == AK_WIRE_FIXED32 ? 4 : 8, &bytes)) {
        return false;
    }
    *out_bits = 0;
    memcpy(out_bits, bytes.data, bytes.size);
    return true;
}

static bool take_field(ak_proto *rest, wire_field *out_field) {
    ak_proto start = *rest;
    uint64_t tag = 0;
    if (rest->size == 0 || rest->file->status != ANEKIT_OK || !take_varint(rest, &tag)) {
        return false;
    }
    *out_field = (wire_field){tag >> 3, (ak_wire_type)(tag & 7), 0, start};
    if (out_field->number == 0) {
        return malformed(start, "a protobuf field has the number 0");
    }
    switch (out_field->wire_type) {
    case AK_WIRE_BYTES:
        return take_varint(rest, &out_field->bits) &&
               take_bytes(rest, out_field->bits, &out_field->bytes);
    case AK_WIRE_VARINT:
    case AK_WIRE_FIXED32:
    case AK_WIRE_FIXED64:
        return take_number(rest, out_field->wire_type, &out_field->bits);
    }
    return malformed(start, "a protobuf field has an unknown wire type");
}

static bool find_field(ak_proto *rest, int number, wire_field *out_field) {
    while (take_field(rest, out_field)) {
        if (out_field->number == (uint64_t)number) {
            return true;
        }
    }
    return false;
}

static bool has_wire_type(const wire_field *field, ak_wire_type wire_type) {
    return field->wire_type == wire_type ||
           malformed(field->bytes, "a protobuf field has the wrong wire type");
}

bool ak_proto_next(ak_proto *rest, int number, ak_proto *out_field) {
    wire_field field;
    if (!find_field(rest, number, &field) || !has_wire_type(&field, AK_WIRE_BYTES)) {
        return false;
    }
    *out_field = field.bytes;
    return true;
}

ak_proto ak_proto_get(ak_proto message, int number) {
    ak_proto last = {message.file, message.data, 0, false};
    ak_proto field;
    while (ak_proto_next(&message, number, &field)) {
        last = field;
    }
    return last;
}

uint64_t ak_proto_integer(ak_proto message, int number) {
    uint64_t last = 0;
    wire_field field;
    while (find_field(&message, number, &field) && has_wire_type(&field, AK_WIRE_VARINT)) {
        last = field.bits;
    }
    return last;
}

ak_proto ak_proto_lookup(ak_proto message, int number, const char *key) {
    ak_proto found = {message.file, message.data, 0, false};
    ak_proto entry;
    while (ak_proto_next(&message, number, &entry)) {
        if (ak_proto_equals(ak_proto_get(entry, AK_PROTO_KEY), key)) {
            found = ak_proto_get(entry, AK_PROTO_VALUE);
        }
    }
    return found;
}

bool ak_proto_equals(ak_proto string, const char *text) {
    return string.size == strlen(text) && memcmp(string.data, text, string.size) == 0;
}

anekit_status ak_proto_string(ak_proto string, ak_arena *arena, const char **out_text) {
    if (memchr(string.data, '\0', string.size) != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "a string holds a zero byte");
    }
    *out_text = ak_arena_string(arena, (const char *)string.data, string.size);
    return *out_text == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK;
}

bool ak_proto_next_number(ak_proto_numbers *numbers, uint64_t *out_bits) {
    while (numbers->packed.size == 0) {
        wire_field field;
        if (!find_field(&numbers->rest, numbers->number, &field)) {
            return false;
        }
        if (field.wire_type != AK_WIRE_BYTES) {
            *out_bits = field.bits;
            return has_wire_type(&field, numbers->wire_type);
        }
        numbers->packed = field.bytes;
    }
    return take_number(&numbers->packed, numbers->wire_type, out_bits);
}
