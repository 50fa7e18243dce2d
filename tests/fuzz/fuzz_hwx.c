/* HWX programs: the reader, the writer and the emulator. */
#include <string.h>

#include "base/random.h"
#include "fuzz/harness.h"
#include "support/hwx_exercise.h"

bool fuzz_target(fuzz_bytes input) {
    return fuzz_try(hwx_exercise(input.data, input.size));
}

#ifdef WITH_LIBFUZZER

#define TRIES 256

/* A container is mostly padding, and breaks when its parts move. So most mutations change one word
 * that is in use, in place. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed) {
    ak_random random = {seed};
    uint32_t word = 0;
    if (size < sizeof word || ak_random_below(&random, 8) == 0) {
        return LLVMFuzzerMutate(data, size, capacity);
    }
    uint8_t *place = data;
    for (int attempt = 0; attempt < TRIES && word == 0; attempt++) {
        place =
            data + sizeof word * (size_t)ak_random_below(&random, (int64_t)(size / sizeof word));
        memcpy(&word, place, sizeof word);
    }
    (void)LLVMFuzzerMutate(place, sizeof word, sizeof word);
    return size;
}

#endif
