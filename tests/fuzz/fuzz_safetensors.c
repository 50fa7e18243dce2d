/* A Hugging Face folder. The parts are config.json, the header of the safetensors file,
 * tokenizer.json, and the index that makes that file a shard. */
#include "fuzz/exercise.h"
#include "fuzz/files.h"

#define DATA_SIZE 8192

/* A bare JSON header gets its length and its data, which a mutation would not keep in step. */
static void write_tensors(const char *name, fuzz_bytes part) {
    uint64_t length = part.size;
    if (length == 0 || part.data[0] != '{') {
        (void)fuzz_write(name, part);
        return;
    }
    (void)fuzz_write(name, (fuzz_bytes){(const uint8_t *)&length, sizeof length});
    fuzz_append(name, part);
    fuzz_append_weights(name, DATA_SIZE);
}

bool fuzz_target(fuzz_bytes input) {
    (void)fuzz_write("config.json", fuzz_next_part(&input));
    fuzz_bytes tensors = fuzz_next_part(&input);
    fuzz_bytes vocabulary = fuzz_next_part(&input);
    (void)fuzz_write("model.safetensors.index.json", input);
    write_tensors(input.data != NULL ? "shard" : "model.safetensors", tensors);
    anekit_tokenizer *tokenizer = NULL;
    if (vocabulary.size > 0) {
        (void)fuzz_try(anekit_tokenizer_load(fuzz_write("tokenizer.json", vocabulary), &tokenizer));
    }
    bool is_accepted = exercise_llm(fuzz_path(""), tokenizer);
    anekit_tokenizer_free(tokenizer);
    return is_accepted;
}
