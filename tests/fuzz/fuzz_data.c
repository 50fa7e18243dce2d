/* Training data: text, JSON Lines and token files, told apart by their content. */
#include "anekit/train.h"
#include "fuzz/files.h"
#include "llm/tokenizer/tokenizer.h"
#include "train/data/sequences.h"

#define VOCABULARY 256
#define LENGTH 8
#define DRAWS 5

static void check_sequence(const int32_t *tokens, const int32_t *targets) {
    for (int i = 0; i < LENGTH; i++) {
        fuzz_expect(tokens[i] >= 0 && tokens[i] < VOCABULARY && targets[i] >= ANEKIT_NO_TARGET &&
                        targets[i] < VOCABULARY,
                    "a step gets only tokens of its vocabulary");
    }
    fuzz_note_bytes(targets, LENGTH * sizeof *targets);
}

static void cut(const ak_data_file *file, int64_t start, int64_t end) {
    ak_sequences sequences = {0};
    int32_t tokens[LENGTH];
    int32_t targets[LENGTH];
    bool is_cut = fuzz_try(ak_sequences_cut(file, start, end, LENGTH, &sequences));
    for (int64_t index = 0; is_cut && sequences.count > 0 && index < DRAWS; index++) {
        ak_sequence_at(&sequences, index, tokens, targets);
        check_sequence(tokens, targets);
        ak_sequence_draw(&sequences, 1, index, tokens, targets);
        check_sequence(tokens, targets);
    }
    ak_sequences_release(&sequences);
}

bool fuzz_target(fuzz_bytes input) {
    ak_data_file file = {0};
    anekit_tokenizer *bytes = NULL;
    bool is_accepted =
        fuzz_try(ak_data_file_open(fuzz_write("data", input), NULL, &file)) &&
        (!ak_data_file_is_text(&file) || fuzz_must(ak_tokenizer_create(NULL, &bytes))) &&
        fuzz_try(ak_data_file_read(&file, bytes, VOCABULARY));
    if (is_accepted) {
        int64_t split = ak_find_split(&file, 0.25, INT32_MAX);
        cut(&file, 0, split);
        cut(&file, split, file.tokens.count);
    }
    ak_data_file_close(&file);
    anekit_tokenizer_free(bytes);
    return is_accepted;
}
