/* Tokenizers. The parts are a text to encode, tokenizer.json or llama2.c's tokenizer.bin, and
 * tokenizer_config.json. */
#include "fuzz/exercise.h"
#include "fuzz/files.h"

bool fuzz_target(fuzz_bytes input) {
    fuzz_bytes text = fuzz_next_part(&input);
    const char *path = fuzz_write("tokenizer", fuzz_next_part(&input));
    (void)fuzz_write("tokenizer_config.json", input);
    anekit_tokenizer *tokenizer = NULL;
    if (!fuzz_try(anekit_tokenizer_load(path, &tokenizer))) {
        return false;
    }
    exercise_tokenizer(tokenizer, text);
    anekit_tokenizer_free(tokenizer);
    return true;
}
