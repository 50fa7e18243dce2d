/* The language model API: what a model holds, and what it promises not to allocate. */
#include <math.h>
#include <string.h>

#include "anekit/llm.h"
#include "base/memory.h"
#include "support/corpus.h"
#include "support/testing.h"

enum {
    VOCABULARY = 512,
    LENGTH = 150
};

/* Sums of the same terms in another order. */
#define TOLERANCE 1e-3F

static int32_t text[LENGTH];
static float expected[LENGTH][VOCABULARY];

static anekit_llm *load(anekit_llm_options options) {
    anekit_llm *llm = NULL;
    options.engine = options.engine != NULL ? options.engine : "cpu";
    assert_ok(anekit_llm_load(corpus_path("data/models/stories260K.bin").path, &options, &llm));
    return llm;
}

/* Fills `text` with the model's own story and `expected` with its logits, a token at a time. */
static void tell_story(anekit_llm *llm) {
    text[0] = 1;
    for (int i = 0; i < LENGTH; i++) {
        assert_ok(anekit_llm_feed(llm, &text[i], 1, expected[i]));
        for (int32_t token = 0; token < VOCABULARY && i + 1 < LENGTH; token++) {
            if (token == 0 || expected[i][token] > expected[i][text[i + 1]]) {
                text[i + 1] = token;
            }
        }
    }
    anekit_llm_reset(llm);
}

static void assert_logits_after(const anekit_llm *llm, size_t count, float tolerance) {
    assert_int_equal(anekit_llm_describe(llm).position, count);
    for (int token = 0; token < VOCABULARY; token++) {
        assert_true(fabsf(anekit_llm_logits(llm)[token] - expected[count - 1][token]) < tolerance);
    }
}

static void feed_in_pieces(const char *engine, float tolerance) {
    static const size_t pieces[] = {3, 1, 70, 2, 40, 17, 17};
    anekit_llm *llm = load((anekit_llm_options){.engine = engine, .context = LENGTH});
    tell_story(llm);
    size_t done = 0;
    for (size_t i = 0; done < LENGTH; i++) {
        assert_ok(anekit_llm_feed(llm, text + done, pieces[i], NULL));
        done += pieces[i];
        assert_logits_after(llm, done, tolerance);
    }
    assert_int_equal(anekit_llm_describe(llm).ane_tokens, strcmp(engine, "sim") == 0 ? 110 : 0);
    anekit_llm_free(llm);
}

static void test_pieces_of_any_size_agree(void **state) {
    (void)state;
    feed_in_pieces("cpu", TOLERANCE);
}

static void test_sim_and_cpu_share_the_cache(void **state) {
    (void)state;
    feed_in_pieces("sim", 0.25F);
}

static void test_a_refused_feed_changes_nothing(void **state) {
    (void)state;
    anekit_llm *llm = load((anekit_llm_options){.context = LENGTH});
    tell_story(llm);
    assert_ok(anekit_llm_feed(llm, text, 10, NULL));

    assert_fails(anekit_llm_feed(llm, text, LENGTH, NULL), ANEKIT_LIMIT, "room for 140");
    assert_fails(anekit_llm_feed(llm, (int32_t[]){5, VOCABULARY}, 2, NULL), ANEKIT_INVALID_ARGUMENT,
                 "512");
    assert_fails(anekit_llm_feed(llm, (int32_t[]){-1}, 1, NULL), ANEKIT_INVALID_ARGUMENT, "-1");
    assert_fails(anekit_llm_feed(llm, text, 0, NULL), ANEKIT_INVALID_ARGUMENT, "one token");

    assert_logits_after(llm, 10, TOLERANCE);
    assert_ok(anekit_llm_feed(llm, text + 10, 5, NULL));
    assert_logits_after(llm, 15, TOLERANCE);
    anekit_llm_free(llm);
}

typedef struct listener {
    int count;
    int stop_at;
    uint64_t allocations_at_first;
    uint64_t allocations_at_last;
} listener;

static bool listen_to(void *user, int32_t token, const char *piece, size_t size) {
    (void)token;
    (void)piece;
    (void)size;
    listener *self = user;
    self->allocations_at_last = ak_allocation_count();
    if (self->count++ == 0) {
        self->allocations_at_first = self->allocations_at_last;
    }
    return self->count != self->stop_at;
}

static void test_decoding_allocates_nothing(void **state) {
    (void)state;
    anekit_tokenizer *tokenizer = NULL;
    assert_ok(anekit_tokenizer_load(corpus_path("data/models/tok512.bin").path, &tokenizer));
    for (int variant = 0; variant < 4; variant++) {
        anekit_llm *llm =
            load((anekit_llm_options){.threads = 1 + variant / 2, .int8_weights = variant % 2});
        listener heard = {0};
        anekit_generate_options options = {.max_tokens = 300,
                                           .temperature = 0.8,
                                           .top_k = 40,
                                           .top_p = 0.9,
                                           .ignore_model_stops = true,
                                           .callback = listen_to,
                                           .user = &heard};
        anekit_generation result;
        assert_ok(anekit_generate(llm, tokenizer, (int32_t[]){1, 403, 407}, 3, &options, &result));

        assert_int_equal(heard.count, 300);
        assert_true(heard.allocations_at_first > 0);
        assert_int_equal(heard.allocations_at_last, heard.allocations_at_first);
        anekit_llm_free(llm);
    }
    anekit_tokenizer_free(tokenizer);
}

static void test_a_callback_stops_and_a_second_call_resumes(void **state) {
    (void)state;
    anekit_llm *llm = load((anekit_llm_options){0});
    tell_story(llm);
    listener heard = {.stop_at = 7};
    anekit_generate_options options = {.max_tokens = 20, .callback = listen_to, .user = &heard};
    anekit_generation result;

    assert_ok(anekit_generate(llm, NULL, text, 3, &options, &result));
    assert_string_equal(result.stop_reason, "interrupted");
    assert_int_equal(result.token_count, 7);
    assert_logits_after(llm, 9, TOLERANCE);

    assert_ok(anekit_generate(llm, NULL, text + 9, 1, &options, &result));
    assert_string_equal(result.stop_reason, "length");
    assert_logits_after(llm, 29, TOLERANCE);
    anekit_llm_free(llm);
}

static void test_null_pointers(void **state) {
    (void)state;
    anekit_llm *llm = NULL;
    anekit_generation result;
    anekit_array tokens;
    assert_fails(anekit_llm_load(NULL, NULL, &llm), ANEKIT_INVALID_ARGUMENT, "null");
    assert_fails(anekit_llm_feed(NULL, text, 1, NULL), ANEKIT_INVALID_ARGUMENT, "model");
    assert_fails(anekit_generate(NULL, NULL, text, 1, &(anekit_generate_options){0}, &result),
                 ANEKIT_INVALID_ARGUMENT, "model");
    assert_fails(anekit_chat_encode(NULL, NULL, 0, &tokens), ANEKIT_INVALID_ARGUMENT, "null");
    assert_null(anekit_llm_logits(NULL));
    anekit_llm_reset(NULL);
    anekit_llm_free(NULL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_pieces_of_any_size_agree),
        cmocka_unit_test(test_sim_and_cpu_share_the_cache),
        cmocka_unit_test(test_a_refused_feed_changes_nothing),
        cmocka_unit_test(test_decoding_allocates_nothing),
        cmocka_unit_test(test_a_callback_stops_and_a_second_call_resumes),
        cmocka_unit_test(test_null_pointers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
