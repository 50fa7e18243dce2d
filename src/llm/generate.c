/* The loop of sampling and feeding. */
#include "llm/generate.h"

#include "base/arguments.h"
#include "base/checked.h"
#include "base/clock.h"
#include "llm/chat.h"
#include "llm/llm.h"
#include "llm/sampler.h"
#include "llm/tokenizer/text_stream.h"

/* An interrupt is noticed between pieces of the prompt this long. */
#define PROMPT_PIECE ((size_t)4 * AK_LARGEST_CHUNK)

typedef struct generator {
    anekit_llm *llm;
    const anekit_tokenizer *tokenizer;
    const anekit_generate_options *options;
    anekit_generation *result;
    ak_sampler sampler;
    ak_text_stream stream;
} generator;

static bool is_among(int32_t token, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] == token) {
            return true;
        }
    }
    return false;
}

static bool is_model_stop(const generator *self, int32_t token) {
    const ak_llm_config *config = &self->llm->checkpoint.config;
    return is_among(token, config->stop_tokens, config->stop_token_count) ||
           token == anekit_tokenizer_eos(self->tokenizer) ||
           ak_chat_closes_turn(self->tokenizer, token);
}

static bool is_stop(const generator *self, int32_t token) {
    return is_among(token, self->options->stop_tokens, self->options->stop_token_count) ||
           (!self->options->ignore_model_stops && is_model_stop(self, token));
}

static bool is_interrupted(const generator *self) {
    return self->options->interrupt != NULL && *self->options->interrupt != 0;
}

/* Returns whether to go on. */
static bool deliver(const generator *self, int32_t token, ak_span text) {
    const anekit_generate_options *options = self->options;
    return options->callback == NULL ||
           options->callback(options->user, token, text.data, text.size);
}

static ak_span text_of_token(generator *self, int32_t token) {
    bool starts_text = self->options->starts_text && self->result->token_count == 1;
    anekit_piece piece = anekit_tokenizer_piece(self->tokenizer, token, starts_text);
    return piece.is_special ? ak_span_of("") : ak_text_stream_add(&self->stream, piece);
}

static anekit_status prefill(generator *self, const int32_t *prompt, size_t size) {
    anekit_llm *llm = self->llm;
    float *logits = self->options->prompt_logits;
    double start = ak_seconds() - llm->info.compile_seconds;
    for (size_t done = 0; done < size && !is_interrupted(self);) {
        size_t count = size - done < 2 * PROMPT_PIECE ? size - done : PROMPT_PIECE;
        AK_TRY(anekit_llm_feed(llm, prompt + done, count,
                               logits != NULL ? logits + done * llm->info.vocabulary : NULL));
        done += count;
    }
    self->result->prefill_seconds = ak_seconds() - llm->info.compile_seconds - start;
    self->result->after_prefill = llm->info;
    return ANEKIT_OK;
}

/* Gives the reason to stop, or leaves it null to go on. */
static anekit_status decode_token(generator *self, const char **out_reason) {
    anekit_llm *llm = self->llm;
    anekit_generation *result = self->result;
    int32_t token = 0;
    AK_TRY(ak_sample(&self->sampler, llm->logits, &token));
    if (is_stop(self, token)) {
        *out_reason = "stop";
        return ANEKIT_OK;
    }
    result->token_count++;
    if (!deliver(self, token, text_of_token(self, token)) || is_interrupted(self)) {
        *out_reason = "interrupted";
    } else if (result->token_count == self->options->max_tokens) {
        *out_reason = "length";
    } else if (llm->info.position == llm->info.context) {
        *out_reason = "context";
    } else {
        AK_TRY(anekit_llm_feed(llm, &token, 1, NULL));
        result->decode_steps++;
    }
    return ANEKIT_OK;
}

static anekit_status run(generator *self, const int32_t *prompt, size_t prompt_size) {
    anekit_generation *result = self->result;
    AK_TRY(ak_sampler_create(self->options, self->llm->info.vocabulary, &self->sampler));
    AK_TRY(prefill(self, prompt, prompt_size));
    if (is_interrupted(self) || self->options->max_tokens == 0) {
        result->stop_reason = is_interrupted(self) ? "interrupted" : "length";
    }
    double start = ak_seconds();
    while (result->stop_reason == NULL) {
        AK_TRY(decode_token(self, &result->stop_reason));
    }
    result->decode_seconds = ak_seconds() - start;
    ak_span rest = ak_text_stream_finish(&self->stream);
    if (rest.size > 0) {
        (void)deliver(self, -1, rest);
    }
    return ANEKIT_OK;
}

anekit_status ak_check_tokenizer(size_t vocabulary, const anekit_tokenizer *tokenizer) {
    /* Models pad their vocabulary to a round size, by a few hundred tokens at most. */
    size_t size = anekit_tokenizer_size(tokenizer);
    if (size > vocabulary || vocabulary - size > (size_t)ak_max(128, (int64_t)vocabulary / 64)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "the tokenizer has %zu tokens, but the model's vocabulary has %zu; give the "
                       "tokenizer that belongs to the model",
                       size, vocabulary);
    }
    return ANEKIT_OK;
}

anekit_status anekit_llm_check_tokenizer(const anekit_llm *llm, const anekit_tokenizer *tokenizer) {
    AK_REQUIRE(llm);
    AK_REQUIRE(tokenizer);
    return ak_check_tokenizer(llm->info.vocabulary, tokenizer);
}

anekit_status anekit_generate(anekit_llm *llm, const anekit_tokenizer *tokenizer,
                              const int32_t *prompt, size_t prompt_size,
                              const anekit_generate_options *options,
                              anekit_generation *out_generation) {
    if (options == NULL || out_generation == NULL ||
        (options->stop_tokens == NULL && options->stop_token_count > 0)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_generate was given a null pointer");
    }
    *out_generation = (anekit_generation){0};
    generator self = {llm, tokenizer, options, out_generation};
    if (tokenizer != NULL) {
        AK_TRY(anekit_llm_check_tokenizer(llm, tokenizer));
    }
    AK_TRY(ak_llm_check_tokens(llm, prompt, prompt_size));
    AK_TRY(ak_with_context(
        ak_llm_check_vocabulary(llm, options->stop_tokens, options->stop_token_count),
        "the stop tokens"));
    anekit_status status = run(&self, prompt, prompt_size);
    ak_sampler_release(&self.sampler);
    return status;
}
