/* The loop of sampling and feeding, and the text that it streams. */
#include <string.h>
#include <utf8proc.h>

#include "base/checked.h"
#include "base/clock.h"
#include "llm/generate.h"
#include "llm/llm.h"
#include "llm/sampler.h"

#define REPLACEMENT "\xef\xbf\xbd"
#define LONGEST_CHARACTER 4
#define TEXT_SIZE 4096
/* An interrupt is noticed between pieces of the prompt this long. */
#define PROMPT_PIECE ((size_t)4 * AK_LARGEST_CHUNK)

/* Holds back the start of a character until its end arrives. */
typedef struct text_stream {
    utf8proc_uint8_t pending[LONGEST_CHARACTER];
    size_t pending_size;
    char text[TEXT_SIZE];
    size_t size;
} text_stream;

static void append(text_stream *stream, const void *bytes, size_t size) {
    if (stream->size + size <= sizeof stream->text) {
        memcpy(stream->text + stream->size, bytes, size);
        stream->size += size;
    }
}

/* Bytes that are not UTF-8 become U+FFFD. */
static void flush_pending(text_stream *stream) {
    utf8proc_int32_t character = 0;
    utf8proc_ssize_t size = (utf8proc_ssize_t)stream->pending_size;
    if (size > 0 && utf8proc_iterate(stream->pending, size, &character) == size) {
        append(stream, stream->pending, stream->pending_size);
    } else if (size > 0) {
        append(stream, REPLACEMENT, strlen(REPLACEMENT));
    }
    stream->pending_size = 0;
}

static void push_byte(text_stream *stream, utf8proc_uint8_t byte) {
    if ((byte & 0xc0) != 0x80) {
        flush_pending(stream);
    }
    stream->pending[stream->pending_size++] = byte;
    if ((int)stream->pending_size >= utf8proc_utf8class[stream->pending[0]]) {
        flush_pending(stream);
    }
}

typedef struct generator {
    anekit_llm *llm;
    const anekit_tokenizer *tokenizer;
    const anekit_generate_options *options;
    anekit_generation *result;
    ak_sampler sampler;
    text_stream stream;
    int32_t turn_ends[3];
} generator;

static bool is_among(int32_t token, const int32_t *tokens, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (tokens[i] == token) {
            return true;
        }
    }
    return false;
}

static bool is_stop(const generator *self, int32_t token) {
    const ak_llm_config *config = &self->llm->checkpoint.config;
    return is_among(token, self->options->stop_tokens, self->options->stop_token_count) ||
           (!self->options->ignore_model_stops &&
            (is_among(token, config->stop_tokens, config->stop_token_count) ||
             is_among(token, self->turn_ends, AK_COUNT_OF(self->turn_ends))));
}

static bool is_interrupted(const generator *self) {
    return self->options->interrupt != NULL && *self->options->interrupt != 0;
}

static bool deliver(generator *self, int32_t token) {
    const anekit_generate_options *options = self->options;
    text_stream *stream = &self->stream;
    stream->size = 0;
    if (token < 0) {
        flush_pending(stream);
    } else if (self->tokenizer != NULL) {
        bool starts_text = options->starts_text && self->result->token_count == 1;
        anekit_piece piece = anekit_tokenizer_piece(self->tokenizer, token, starts_text);
        for (size_t i = 0; i < piece.size && !piece.is_special; i++) {
            push_byte(stream, (utf8proc_uint8_t)piece.bytes[i]);
        }
    }
    return options->callback == NULL || (token < 0 && stream->size == 0) ||
           options->callback(options->user, token, stream->text, stream->size);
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
    if (!deliver(self, token) || is_interrupted(self)) {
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
    (void)deliver(self, -1);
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
    if (llm == NULL || tokenizer == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the model or the tokenizer is null");
    }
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
    generator self = {llm, tokenizer, options, out_generation, .turn_ends = {-1, -1, -1}};
    if (tokenizer != NULL) {
        AK_TRY(anekit_llm_check_tokenizer(llm, tokenizer));
        self.turn_ends[0] = anekit_tokenizer_eos(tokenizer);
        self.turn_ends[1] = anekit_tokenizer_find(tokenizer, "<|im_end|>");
        self.turn_ends[2] = anekit_tokenizer_find(tokenizer, "<|eot_id|>");
    }
    AK_TRY(ak_llm_check_tokens(llm, prompt, prompt_size));
    AK_TRY(ak_with_context(
        ak_llm_check_vocabulary(llm, options->stop_tokens, options->stop_token_count),
        "the stop tokens"));
    anekit_status status = run(&self, prompt, prompt_size);
    ak_sampler_release(&self.sampler);
    return status;
}
