/* llama2.c's checkpoints. The reader takes only a file of exactly the size that its header implies,
 * and its refusal names that size; so a file that is too short is filled up and tried again. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/exercise.h"
#include "fuzz/files.h"

#define NAME "model.bin"
#define BEFORE_SIZE "with this header has "

bool fuzz_target(fuzz_bytes input) {
    const char *path = fuzz_write(NAME, input);
    if (exercise_llm(path, NULL)) {
        return true;
    }
    const char *remark = strstr(anekit_error_message(), BEFORE_SIZE);
    size_t size = remark != NULL ? strtoull(remark + strlen(BEFORE_SIZE), NULL, 10) : 0;
    if (size <= input.size || size > FUZZ_MOST_WEIGHTS) {
        return false;
    }
    fuzz_append_weights(NAME, size - input.size);
    return exercise_llm(path, NULL);
}
