/* Conversations as tokens. What people wrote is never read as special tokens. */
#include "llm/chat.h"

#include <string.h>

#include "base/checked.h"
#include "ir/type.h"

/* A turn is: opening, role, after_role, gap, content, closing, after_turn. */
typedef struct chat_format {
    const char *start; /* these four are special tokens, or null */
    const char *opening;
    const char *after_role;
    const char *closing;
    const char *gap;
    const char *after_turn;
} chat_format;

static const chat_format formats[] = {
    {NULL, "<|im_start|>", NULL, "<|im_end|>", "\n", "\n"},
    {"<|begin_of_text|>", "<|start_header_id|>", "<|end_header_id|>", "<|eot_id|>", "\n\n", ""},
};

bool ak_chat_closes_turn(const anekit_tokenizer *tokenizer, int32_t token) {
    for (size_t i = 0; i < AK_COUNT_OF(formats); i++) {
        if (token == anekit_tokenizer_find(tokenizer, formats[i].closing)) {
            return true;
        }
    }
    return false;
}

typedef struct encoder {
    const anekit_tokenizer *tokenizer;
    ak_text *replies;
    ak_text tokens;
    ak_text text; /* since the last special token */
} encoder;

static anekit_status flush_text(encoder *self) {
    AK_TRY(self->text.status);
    if (self->text.size > 0) {
        anekit_array tokens;
        AK_TRY(anekit_tokenizer_encode(self->tokenizer, self->text.data, self->text.size,
                                       ANEKIT_ENCODE_BARE | ANEKIT_ENCODE_LITERAL, &tokens));
        ak_text_append(&self->tokens, tokens.data, (size_t)ak_type_bytes(&tokens.type));
        anekit_array_free(&tokens);
        self->text.size = 0;
    }
    return self->tokens.status;
}

static anekit_status add_special(encoder *self, const char *name) {
    if (name == NULL) {
        return ANEKIT_OK;
    }
    int32_t token = anekit_tokenizer_find(self->tokenizer, name);
    if (token < 0) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the tokenizer lacks the token %s", name);
    }
    AK_TRY(flush_text(self));
    ak_text_append(&self->tokens, &token, sizeof token);
    return ANEKIT_OK;
}

static anekit_status open_turn(encoder *self, const chat_format *format, const char *role) {
    AK_TRY(add_special(self, format->opening));
    ak_text_format(&self->text, "%s", role);
    AK_TRY(add_special(self, format->after_role));
    ak_text_format(&self->text, "%s", format->gap);
    return ANEKIT_OK;
}

static size_t token_count(const encoder *self) {
    return self->tokens.size / sizeof(int32_t);
}

static anekit_status add_turn(encoder *self, const chat_format *format, anekit_message message) {
    AK_TRY(open_turn(self, format, message.role));
    bool marks = self->replies != NULL && strcmp(message.role, "assistant") == 0;
    if (marks) {
        AK_TRY(flush_text(self)); /* a model is prompted with exactly this much */
    }
    ak_reply reply = {token_count(self)};
    ak_text_format(&self->text, "%s", message.content);
    AK_TRY(add_special(self, format->closing));
    if (marks) {
        reply.end = token_count(self);
        ak_text_append(self->replies, &reply, sizeof reply);
        AK_TRY(self->replies->status);
    }
    ak_text_format(&self->text, "%s", format->after_turn);
    return ANEKIT_OK;
}

static anekit_status encode(encoder *self, const chat_format *format,
                            const anekit_message *messages, size_t count) {
    AK_TRY(add_special(self, format->start));
    for (size_t i = 0; i < count; i++) {
        if (messages[i].role == NULL || messages[i].content == NULL) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "message %zu lacks a role or a content", i);
        }
        AK_TRY(add_turn(self, format, messages[i]));
    }
    if (self->replies == NULL) {
        AK_TRY(open_turn(self, format, "assistant"));
    }
    return flush_text(self);
}

anekit_status ak_chat_encode(const anekit_tokenizer *tokenizer, const anekit_message *messages,
                             size_t count, ak_text *replies, anekit_array *out_tokens) {
    *out_tokens = (anekit_array){0};
    for (size_t i = 0; i < AK_COUNT_OF(formats); i++) {
        if (anekit_tokenizer_find(tokenizer, formats[i].opening) < 0) {
            continue;
        }
        encoder self = {tokenizer, replies};
        anekit_status status = encode(&self, &formats[i], messages, count);
        ak_text_free(&self.text);
        if (status != ANEKIT_OK) {
            ak_text_free(&self.tokens);
            return status;
        }
        int64_t size = (int64_t)token_count(&self);
        *out_tokens = (anekit_array){ak_tensor_type(ANEKIT_INT32, 1, &size), self.tokens.data};
        return ANEKIT_OK;
    }
    return ak_fail(ANEKIT_UNSUPPORTED,
                   "the tokenizer has the tokens of neither ChatML nor Llama 3's "
                   "chat format; use a plain prompt");
}

anekit_status anekit_chat_encode(const anekit_tokenizer *tokenizer, const anekit_message *messages,
                                 size_t count, anekit_array *out_tokens) {
    if (out_tokens != NULL) {
        *out_tokens = (anekit_array){0};
    }
    if (tokenizer == NULL || (messages == NULL && count > 0) || out_tokens == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "anekit_chat_encode was given a null pointer");
    }
    return ak_chat_encode(tokenizer, messages, count, NULL, out_tokens);
}
