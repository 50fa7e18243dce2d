/* GGUF, as a model and as a tokenizer. The parts are the file and a text to encode. With a text,
 * weights are added to the file, so that mutations fall on its header. */
#include "fuzz/exercise.h"
#include "fuzz/files.h"

#define NAME "model-00001-of-00002.gguf"

bool fuzz_target(fuzz_bytes input) {
    const char *path = fuzz_write(NAME, fuzz_next_part(&input));
    if (input.data != NULL) {
        fuzz_append_weights(NAME, FUZZ_MOST_WEIGHTS);
    }
    anekit_tokenizer *tokenizer = NULL;
    if (fuzz_try(anekit_tokenizer_load(path, &tokenizer))) {
        exercise_tokenizer(tokenizer, input);
    }
    bool is_accepted = exercise_llm(path, tokenizer) || tokenizer != NULL;
    anekit_tokenizer_free(tokenizer);
    return is_accepted;
}
