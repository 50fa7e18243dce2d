/* Times prefill and greedy decoding on cpu after a warm-up, as llama-bench does, and prints both in
 * tokens a second. */
#include <stdio.h>
#include <stdlib.h>

#include "anekit/llm.h"
#include "base/error.h"

#define MOST_TOKENS 65536
#define WARM_UP_TOKENS 2

static anekit_status measure(anekit_llm *llm, size_t prompt_size, size_t steps) {
    static int32_t prompt[MOST_TOKENS];
    size_t vocabulary = anekit_llm_describe(llm).vocabulary;
    for (size_t i = 0; i < prompt_size; i++) {
        prompt[i] = (int32_t)((i + 1) * 2654435761U % vocabulary);
    }
    anekit_generate_options options = {.max_tokens = WARM_UP_TOKENS, .ignore_model_stops = true};
    anekit_generation result;
    AK_TRY(anekit_generate(llm, NULL, prompt, prompt_size, &options, &result));
    anekit_llm_reset(llm);
    /* The first new token comes from the prompt's logits. */
    options.max_tokens = steps + 1;
    AK_TRY(anekit_generate(llm, NULL, prompt, prompt_size, &options, &result));
    printf("%.2f %.2f\n", (double)prompt_size / result.prefill_seconds,
           (double)result.decode_steps / result.decode_seconds);
    return ANEKIT_OK;
}

static size_t count_from(const char *text) {
    long count = strtol(text, NULL, 10);
    return count >= 1 && count <= MOST_TOKENS ? (size_t)count : 0;
}

int main(int argc, char **argv) {
    if (argc != 5 || !count_from(argv[2]) || !count_from(argv[3]) || !count_from(argv[4])) {
        fprintf(stderr, "usage: %s MODEL THREADS PROMPT_TOKENS NEW_TOKENS\n", argv[0]);
        return 2;
    }
    size_t prompt_size = count_from(argv[3]);
    size_t steps = count_from(argv[4]);
    anekit_llm_options options = {
        .engine = "cpu", .threads = (int)count_from(argv[2]), .context = prompt_size + steps};
    anekit_llm *llm = NULL;
    anekit_status status = anekit_llm_load(argv[1], &options, &llm);
    if (status == ANEKIT_OK) {
        status = measure(llm, prompt_size, steps);
    }
    if (status != ANEKIT_OK) {
        fprintf(stderr, "%s\n", anekit_error_message());
    }
    anekit_llm_free(llm);
    return status == ANEKIT_OK ? 0 : 1;
}
