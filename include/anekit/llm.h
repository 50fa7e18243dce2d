/* Language models: Llama, Qwen2, Qwen3 and GPT-2. One thread at a time may use a model. */
#ifndef ANEKIT_LLM_H
#define ANEKIT_LLM_H

#include <signal.h>

#include "anekit/tokenizer.h"

typedef struct anekit_llm anekit_llm;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_llm_options {
    const char *engine; /* for prefill, "auto" by default; decoding is always on cpu */
    const char *chip;
    int threads;
    size_t context;    /* the most tokens to hold: 4096 by default, and never above the model's */
    bool int8_weights; /* quantizes the matrices that the cpu engine uses, as GGUF's Q8_0 does */
} anekit_llm_options;

/* Loads a Hugging Face folder, a GGUF file or a llama2.c checkpoint. */
ANEKIT_API anekit_status anekit_llm_load(const char *path, const anekit_llm_options *options,
                                         anekit_llm **out_llm);
ANEKIT_API void anekit_llm_free(anekit_llm *llm);

typedef struct anekit_llm_info {
    const char *architecture; /* "llama", "qwen2", "qwen3" or "gpt2" */
    const char *prefill_engine;
    size_t vocabulary;
    size_t context;
    size_t position;   /* how many tokens it holds */
    size_t ane_tokens; /* of those, how many went through the prefill engine and not cpu */
    double flops;      /* spent on them all */
    double ane_flops;
    double compile_seconds; /* since it was loaded */
} anekit_llm_info;

ANEKIT_API anekit_llm_info anekit_llm_describe(const anekit_llm *llm);

/* Appends tokens. `all_logits` is null, or receives [count, vocabulary]. Feeding one token
 * allocates nothing. On failure the model holds what it held before. */
ANEKIT_API anekit_status anekit_llm_feed(anekit_llm *llm, const int32_t *tokens, size_t count,
                                         float *all_logits);

/* The logits after the last token fed; valid until the next call that feeds. */
ANEKIT_API const float *anekit_llm_logits(const anekit_llm *llm);

/* Forgets every token. */
ANEKIT_API void anekit_llm_reset(anekit_llm *llm);

/* Gets each token with the text that it completes: whole UTF-8 characters, perhaps none. The last
 * call may have token -1, for bytes that never became a character. Return false to stop. */
typedef bool anekit_token_callback(void *user, int32_t token, const char *text, size_t size);

typedef struct anekit_generate_options {
    size_t max_tokens;
    double temperature; /* 0 always takes the likeliest token */
    size_t top_k;       /* 0 for no limit */
    double top_p;       /* 0 or 1 for no limit */
    uint64_t seed;
    const int32_t *stop_tokens; /* besides those that the model and its tokenizer name */
    size_t stop_token_count;
    bool ignore_model_stops;
    bool starts_text;     /* the prompt holds no text, so a leading space is dropped */
    float *prompt_logits; /* as `all_logits` of anekit_llm_feed */
    anekit_token_callback *callback;
    void *user;
    const volatile sig_atomic_t *interrupt; /* stops soon after it is set; may be null */
} anekit_generate_options;

typedef struct anekit_generation {
    const char *stop_reason; /* "length", "stop", "context" or "interrupted" */
    size_t token_count;      /* without a stop token */
    size_t decode_steps;     /* tokens fed after the prompt */
    double prefill_seconds;  /* without compiling */
    double decode_seconds;
    anekit_llm_info after_prefill;
} anekit_generation;

/* Feeds the prompt, after what the model already holds, and continues it. The last token that it
 * gives is not fed. With a null tokenizer, the callback gets no text. */
ANEKIT_API anekit_status anekit_generate(anekit_llm *llm, const anekit_tokenizer *tokenizer,
                                         const int32_t *prompt, size_t prompt_size,
                                         const anekit_generate_options *options,
                                         anekit_generation *out_generation);

/* Fails if the tokenizer cannot be the model's. anekit_generate checks this too. */
ANEKIT_API anekit_status anekit_llm_check_tokenizer(const anekit_llm *llm,
                                                    const anekit_tokenizer *tokenizer);

typedef struct anekit_message {
    const char *role; /* "system", "user" or "assistant" */
    const char *content;
} anekit_message;

/* Encodes a conversation and the opening of the assistant's reply, as ChatML or in Llama 3's
 * format, whichever the tokenizer has the tokens for. Release the result with anekit_array_free. */
ANEKIT_API anekit_status anekit_chat_encode(const anekit_tokenizer *tokenizer,
                                            const anekit_message *messages, size_t count,
                                            anekit_array *out_tokens);

#endif
