#include <string.h>

#include "anekit/tokenizer.h"
#include "base/checked.h"
#include "base/memory.h"
#include "base/random.h"
#include "llm/tokenizer/merges.h"
#include "support/scratch.h"
#include "support/testing.h"

static const char TOKENIZER[] =
    "{\"added_tokens\": [{\"id\": 7, \"content\": \"<s>\", \"special\": true}],"
    " \"normalizer\": {\"type\": \"NFC\"},"
    " \"pre_tokenizer\": {\"type\": \"Metaspace\", \"replacement\": \"_\"},"
    " \"post_processor\": {\"type\": \"BertProcessing\", \"cls\": [\"\", 7], \"sep\": [\"\", 7]},"
    " \"decoder\": {\"type\": \"Metaspace\", \"replacement\": \"_\"},"
    " \"model\": {\"vocab\": {\"_\": 0, \"a\": 1, \"b\": 2, \"ab\": 3, \"_ab\": 4, \"?\": 5},"
    " \"unk_token\": \"?\", \"merges\": [\"a b\", [\"_\", \"ab\"]]}}";

static anekit_tokenizer *load_example(void) {
    anekit_tokenizer *tokenizer = NULL;
    assert_ok(anekit_tokenizer_load(scratch_write_text("tokenizer.json", TOKENIZER), &tokenizer));
    return tokenizer;
}

static void encodes_and_gives_pieces(void **state) {
    (void)state;
    anekit_tokenizer *tokenizer = load_example();
    assert_int_equal(anekit_tokenizer_size(tokenizer), 8);
    assert_int_equal(anekit_tokenizer_find(tokenizer, "<s>"), 7);
    assert_int_equal(anekit_tokenizer_find(tokenizer, "ba"), -1);

    anekit_array tokens;
    assert_ok(anekit_tokenizer_encode(tokenizer, "ab b\0", 5, 0, &tokens));
    const int32_t expected[] = {7, 4, 0, 2, 5, 7};
    assert_int_equal(tokens.type.dims[0], AK_COUNT_OF(expected));
    assert_memory_equal(tokens.data, expected, sizeof expected);
    anekit_array_free(&tokens);

    uint64_t allocations = ak_allocation_count();
    assert_string_equal(anekit_tokenizer_piece(tokenizer, 4, false).bytes, " ab");
    assert_string_equal(anekit_tokenizer_piece(tokenizer, 4, true).bytes, "ab");
    assert_true(anekit_tokenizer_piece(tokenizer, 7, false).is_special);
    assert_int_equal(anekit_tokenizer_piece(tokenizer, 6, false).size, 0);
    assert_int_equal(anekit_tokenizer_piece(tokenizer, 8, false).size, 0);
    assert_int_equal(anekit_tokenizer_piece(tokenizer, -1, false).size, 0);
    assert_int_equal(ak_allocation_count(), allocations);
    anekit_tokenizer_free(tokenizer);
}

static void refuses_bad_arguments(void **state) {
    (void)state;
    static const char *const NOT_UTF8[] = {
        "\x80", "\xC0\xAF", "\xE0\x9F\xBF", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xF0\x9F\x98",
    };
    anekit_tokenizer *tokenizer = load_example();
    anekit_array out;
    for (size_t i = 0; i < AK_COUNT_OF(NOT_UTF8); i++) {
        assert_fails(anekit_tokenizer_encode(tokenizer, NOT_UTF8[i], strlen(NOT_UTF8[i]), 0, &out),
                     ANEKIT_INVALID_DATA, "not UTF-8");
    }
    assert_fails(anekit_tokenizer_encode(NULL, "a", 1, 0, &out), ANEKIT_INVALID_ARGUMENT, "null");
    assert_fails(anekit_tokenizer_encode(tokenizer, "a", 1, 4, &out), ANEKIT_INVALID_ARGUMENT,
                 "flags");
    assert_fails(anekit_tokenizer_decode(tokenizer, &(int32_t){8}, 1, 0, &out),
                 ANEKIT_INVALID_ARGUMENT, "no token 8");
    anekit_tokenizer_free(tokenizer);
}

/* Whatever loads must give tokens that it can decode. */
static bool loads_and_works(const char *data, size_t size) {
    anekit_tokenizer *tokenizer = NULL;
    if (anekit_tokenizer_load(scratch_write("damaged", data, size), &tokenizer) != ANEKIT_OK) {
        assert_null(tokenizer);
        assert_non_null(strstr(anekit_error_message(), "damaged"));
        return false;
    }
    anekit_array tokens;
    anekit_array text;
    assert_ok(anekit_tokenizer_encode(tokenizer, "ab<s> \xC3\xA9", 8, 0, &tokens));
    assert_ok(
        anekit_tokenizer_decode(tokenizer, tokens.data, (size_t)tokens.type.dims[0], 0, &text));
    anekit_array_free(&tokens);
    anekit_array_free(&text);
    anekit_tokenizer_free(tokenizer);
    return true;
}

static void survives_damage(void **state) {
    (void)state;
    char damaged[sizeof TOKENIZER];
    size_t size = strlen(TOKENIZER);
    size_t loaded = 0;
    for (size_t i = 0; i < size; i++) {
        assert_false(loads_and_works(TOKENIZER, i));
        memcpy(damaged, TOKENIZER, sizeof damaged);
        damaged[i] = '9';
        loaded += loads_and_works(damaged, size);
    }
    assert_in_range(loaded, 1, size / 2);
}

enum {
    ALPHABET = 3,
    TOKEN_COUNT = 40,
    WORD_SIZE = 700
};

/* Ranks in no order and with ties, which makes changes at a word's end reach far back. */
static void draw_merges(ak_random *random, ak_merge table[][TOKEN_COUNT], ak_merges *merges) {
    for (int32_t joined = ALPHABET; joined < TOKEN_COUNT; joined++) {
        int32_t left = (int32_t)ak_random_below(random, ak_random_below(random, joined) + 1);
        int32_t right = (int32_t)ak_random_below(random, ak_random_below(random, joined) + 1);
        table[left][right] =
            (ak_merge){left, right, joined, 1 + (uint32_t)ak_random_below(random, 20)};
        assert_ok(ak_merges_put(merges, table[left][right]));
    }
}

static size_t merge_by_definition(ak_merge table[][TOKEN_COUNT], int32_t *word, size_t count) {
    while (true) {
        ak_merge best = {.rank = UINT32_MAX};
        size_t place = count;
        for (size_t i = 0; i + 1 < count; i++) {
            ak_merge merge = table[word[i]][word[i + 1]];
            if (merge.rank != 0 && merge.rank < best.rank) {
                best = merge;
                place = i;
            }
        }
        if (place == count) {
            return count;
        }
        count--;
        memmove(word + place, word + place + 1, (count - place) * sizeof(int32_t));
        word[place] = best.joined;
    }
}

static void windows_merge_as_the_whole_word_does(void **state) {
    (void)state;
    ak_random random = {1};
    ak_merger merger = {0};
    for (int trial = 0; trial < 300; trial++) {
        ak_merge table[TOKEN_COUNT][TOKEN_COUNT] = {{{0}}};
        ak_merges merges = {0};
        draw_merges(&random, table, &merges);
        int32_t word[WORD_SIZE];
        for (size_t i = 0; i < WORD_SIZE; i++) {
            word[i] = (int32_t)ak_random_below(&random, 1 + trial % ALPHABET);
        }
        ak_token_list tokens = {0};
        assert_ok(ak_merge_word(&merges, &merger, &(ak_token_list){word, WORD_SIZE}, &tokens));
        assert_int_equal(tokens.count, merge_by_definition(table, word, WORD_SIZE));
        assert_memory_equal(tokens.items, word, tokens.count * sizeof(int32_t));
        ak_free(tokens.items);
        ak_merges_free(&merges);
    }
    ak_merger_free(&merger);
}

/* Each pair outranks the one before it, so the last symbol decides every token. */
static void a_change_at_the_end_reaches_the_start(void **state) {
    (void)state;
    ak_merges merges = {0};
    int32_t word[WORD_SIZE];
    for (int32_t i = 0; i < WORD_SIZE; i++) {
        word[i] = i;
        assert_ok(ak_merges_put(&merges, (ak_merge){i, i + 1, WORD_SIZE + 1 + i, WORD_SIZE - i}));
    }
    ak_merger merger = {0};
    ak_token_list tokens = {0};
    assert_ok(ak_merge_word(&merges, &merger, &(ak_token_list){word, WORD_SIZE - 1}, &tokens));
    assert_int_equal(tokens.count, WORD_SIZE / 2);
    assert_int_equal(tokens.items[0], 0);
    for (size_t i = 1; i < tokens.count; i++) {
        assert_int_equal(tokens.items[i], WORD_SIZE + 2 * i);
    }
    ak_free(tokens.items);
    ak_merger_free(&merger);
    ak_merges_free(&merges);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(encodes_and_gives_pieces),
        scratch_test(refuses_bad_arguments),
        scratch_test(survives_damage),
        cmocka_unit_test(windows_merge_as_the_whole_word_does),
        cmocka_unit_test(a_change_at_the_end_reaches_the_start),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
