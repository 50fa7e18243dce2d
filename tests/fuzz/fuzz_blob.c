/* Weight files. The input is a request for a tensor, and then the file. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "fuzz/exercise.h"

#define PATH "@model_path/weights/weight.bin"
#define PROGRAM                                                                                    \
    "program(1.3) { func main<ios18>() { %s w = const()[val = %s(BLOBFILE(path = string(\"" PATH   \
    "\"), offset = uint64(%" PRIu64 ")))]; } -> (w); }"

typedef struct request {
    uint64_t offset;
    uint32_t count;
    uint32_t dtype;
} request;

bool fuzz_target(fuzz_bytes input) {
    request wanted;
    if (input.size < sizeof wanted) {
        return false;
    }
    memcpy(&wanted, input.data, sizeof wanted);
    anekit_type type = {wanted.dtype % (ANEKIT_STRING + 1), 1, {wanted.count}};
    anekit_type_text spelled = anekit_type_format(&type);
    char text[sizeof PROGRAM + 3 * sizeof spelled];
    (void)snprintf(text, sizeof text, PROGRAM, spelled.text, spelled.text, wanted.offset);
    anekit_weight_file file = {PATH, input.data + sizeof wanted, input.size - sizeof wanted};
    anekit_model *model = NULL;
    if (!fuzz_try(anekit_model_parse(text, strlen(text), &file, 1, NULL, &model))) {
        return false;
    }
    exercise_model(model);
    anekit_model_free(model);
    return true;
}
