/* An .mlpackage. The parts are the protobuf, the weight file and the manifest. */
#include <string.h>

#include "base/random.h"
#include "fuzz/exercise.h"
#include "fuzz/files.h"

static anekit_status load(fuzz_bytes input, anekit_model **out_model) {
    const char *path = fuzz_write("Data/model.mlmodel", fuzz_next_part(&input));
    (void)fuzz_write("Data/weights/weight.bin", fuzz_next_part(&input));
    (void)fuzz_write("Manifest.json", input);
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_RANDOM};
    return anekit_model_load(input.data != NULL ? fuzz_path("") : path, &options, out_model);
}

bool fuzz_target(fuzz_bytes input) {
    anekit_model *model = NULL;
    if (!fuzz_try(load(input, &model))) {
        return false;
    }
    exercise_model(model);
    anekit_model_free(model);
    return true;
}

#ifdef WITH_LIBFUZZER

#define LONGEST_VARINT 10
#define DESCENTS_PER_STOP 12

enum {
    WIRE_VARINT = 0,
    WIRE_SIZED = 2
};

/* The offsets of a field's length, and of the contents that follow it. */
typedef struct sized_field {
    size_t length_start;
    size_t start;
    size_t end;
} sized_field;

static uint64_t read_varint(const uint8_t *data, size_t size, size_t *at) {
    uint64_t value = 0;
    for (int shift = 0; *at < size && shift < 64; shift += 7) {
        uint8_t byte = data[(*at)++];
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80) {
            break;
        }
    }
    return value;
}

static size_t write_varint(uint8_t *out, uint64_t value) {
    size_t size = 0;
    for (; value >= 0x80; value >>= 7) {
        out[size++] = (uint8_t)(value | 0x80);
    }
    out[size++] = (uint8_t)value;
    return size;
}

/* Picks in proportion to size. Its `end` is 0 if the bytes hold no such field. */
static sized_field pick_field(const uint8_t *data, size_t size, ak_random *random) {
    sized_field picked = {0};
    for (size_t at = 0; at < size;) {
        size_t field_start = at;
        uint64_t wire = read_varint(data, size, &at) & 7;
        size_t length_start = at;
        uint64_t value = read_varint(data, size, &at);
        if (wire == WIRE_VARINT) {
            continue;
        }
        if (wire != WIRE_SIZED || value > size - at) {
            break;
        }
        size_t end = at + value;
        if (picked.end == 0 || (size_t)ak_random_below(random, (int64_t)end) >= field_start) {
            picked = (sized_field){length_start, at, end};
        }
        at = end;
    }
    return picked;
}

/* Mutates inside a nested message, and keeps the lengths around it true. */
static size_t mutate(uint8_t *data, size_t size, size_t capacity, ak_random *random) {
    sized_field field = pick_field(data, size, random);
    if (field.end == 0 || capacity < size + 2 * LONGEST_VARINT ||
        ak_random_below(random, DESCENTS_PER_STOP) == 0) {
        return LLVMFuzzerMutate(data, size, capacity);
    }
    size_t tail_size = size - field.end;
    uint8_t *tail = memmove(data + capacity - tail_size, data + field.end, tail_size);
    size_t room = capacity - tail_size - field.start - LONGEST_VARINT;
    size_t inner_size = mutate(data + field.start, field.end - field.start, room, random);
    uint8_t length[LONGEST_VARINT];
    size_t length_size = write_varint(length, inner_size);
    uint8_t *inner = data + field.length_start + length_size;
    memmove(inner, data + field.start, inner_size);
    memcpy(data + field.length_start, length, length_size);
    memmove(inner + inner_size, tail, tail_size);
    return (size_t)(inner - data) + inner_size + tail_size;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    return mutate(data, size, capacity, &(ak_random){seed});
}

#endif
