/* MIL text. The weights that it names are drawn at random. */
#include "fuzz/exercise.h"

bool fuzz_target(fuzz_bytes input) {
    anekit_load_options options = {.weights = ANEKIT_WEIGHTS_RANDOM};
    anekit_model *model = NULL;
    const char *text = (const char *)input.data;
    if (!fuzz_try(anekit_model_parse(text, input.size, NULL, 0, &options, &model))) {
        return false;
    }
    exercise_model(model);
    anekit_model_free(model);
    return true;
}
