/* A libFuzzer target for the HWX reader and the emulator. */
#include <stdint.h>

#include "support/hwx_exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)hwx_exercise(data, size);
    return 0;
}
