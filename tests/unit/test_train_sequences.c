/* How tokens are cut into sequences, and in which order those come. */
#include "anekit/train.h"
#include "support/testing.h"
#include "train/data/sequences.h"

enum {
    LENGTH = 4,
    MOST_TOKENS = 1100,
    NONE = ANEKIT_NO_TARGET
};

static int32_t counting[MOST_TOKENS];

/* Each token is its own index. */
static ak_sequences cut_counting(int64_t count) {
    for (int32_t i = 0; i < MOST_TOKENS; i++) {
        counting[i] = i;
    }
    ak_data_file file = {.tokens = {(const char *)counting, sizeof(int32_t), count}};
    ak_sequences sequences = {0};
    assert_ok(ak_sequences_cut(&file, 0, count, LENGTH, &sequences));
    return sequences;
}

static int32_t first_drawn(const ak_sequences *sequences, uint64_t seed, int64_t position) {
    int32_t tokens[LENGTH];
    int32_t targets[LENGTH];
    ak_sequence_draw(sequences, seed, position, tokens, targets);
    return tokens[0];
}

static void an_epoch_teaches_every_token_once(void **state) {
    (void)state;
    for (int64_t count = 2 * LENGTH; count < MOST_TOKENS; count += 13 * LENGTH) {
        ak_sequences sequences = cut_counting(count);
        int taught[MOST_TOKENS] = {0};
        for (int64_t position = 0; position < 3 * sequences.count; position++) {
            int32_t tokens[LENGTH];
            int32_t targets[LENGTH];
            ak_sequence_draw(&sequences, (uint64_t)count, position, tokens, targets);
            for (int i = 0; i < LENGTH; i++) {
                assert_int_equal(targets[i], (tokens[i] + 1) % count);
                assert_int_equal(taught[targets[i]]++, position / sequences.count);
            }
        }
    }
}

static void epochs_and_seeds_shuffle_anew(void **state) {
    (void)state;
    ak_sequences sequences = cut_counting(1000);
    int alike = 0;
    for (int64_t position = 0; position < sequences.count; position++) {
        int32_t first = first_drawn(&sequences, 0, position);
        alike += first + LENGTH == first_drawn(&sequences, 0, position + 1);
        alike += first == first_drawn(&sequences, 0, position + sequences.count);
        alike += first == first_drawn(&sequences, 1, position);
    }
    assert_in_range(alike, 0, 15);
}

static void assert_sequence(const ak_sequences *sequences, int64_t index, const int32_t *tokens,
                            const int32_t *targets) {
    int32_t found[2][LENGTH];
    ak_sequence_at(sequences, index, found[0], found[1]);
    assert_memory_equal(found[0], tokens, sizeof found[0]);
    assert_memory_equal(found[1], targets, sizeof found[1]);
}

#define ROW(...) ((const int32_t[LENGTH]){__VA_ARGS__})

static void validation_pads_its_last_sequence(void **state) {
    (void)state;
    ak_sequences sequences = cut_counting(7);
    assert_int_equal(sequences.count, 2);
    assert_sequence(&sequences, 0, ROW(0, 1, 2, 3), ROW(1, 2, 3, 4));
    assert_sequence(&sequences, 1, ROW(4, 5), ROW(5, 6, NONE, NONE));
    assert_sequence(&sequences, 2, ROW(0), ROW(NONE, NONE, NONE, NONE));
}

static void examples_are_packed_whole_and_long_ones_keep_their_end(void **state) {
    (void)state;
    static const int32_t tokens[] = {~1, 2,   ~3,  ~4,  5,   ~6, 7,   ~8,
                                     ~9, ~10, ~11, ~12, ~13, 14, ~15, 16};
    static int64_t ends[] = {2, 5, 7, 14, 16};
    ak_data_file file = {.tokens = {(const char *)tokens, sizeof(int32_t), 16},
                         .ends = {(char *)ends, sizeof ends},
                         .has_prompts = true};
    assert_int_equal(ak_find_split(&file, 0.1, INT64_MAX), 14);
    assert_int_equal(ak_find_split(&file, 0.5, INT64_MAX), 7);

    ak_sequences sequences = {0};
    assert_ok(ak_sequences_cut(&file, 0, 14, LENGTH, &sequences));
    assert_int_equal(sequences.count, 3);
    assert_int_equal(sequences.long_examples, 1);
    assert_sequence(&sequences, 0, ROW(1, 2, 3, 4), ROW(2, NONE, NONE, 5));
    assert_sequence(&sequences, 1, ROW(6), ROW(7, NONE, NONE, NONE));
    assert_sequence(&sequences, 2, ROW(10, 11, 12, 13), ROW(NONE, NONE, NONE, 14));
    ak_sequences_release(&sequences);

    assert_ok(ak_sequences_cut(&file, 14, 16, LENGTH, &sequences));
    assert_int_equal(sequences.count, 1);
    assert_sequence(&sequences, 0, ROW(15), ROW(16, NONE, NONE, NONE));
    ak_sequences_release(&sequences);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_epoch_teaches_every_token_once),
        cmocka_unit_test(epochs_and_seeds_shuffle_anew),
        cmocka_unit_test(validation_pads_its_last_sequence),
        cmocka_unit_test(examples_are_packed_whole_and_long_ones_keep_their_end),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
