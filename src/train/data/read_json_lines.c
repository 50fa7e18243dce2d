/* JSON Lines: on each line a text, a prompt with its completion, or a conversation. */
#include <ctype.h>

#include "base/memory.h"
#include "formats/input_file.h"
#include "llm/chat.h"
#include "llm/tokenizer/json_stages.h"
#include "train/data/data_file.h"

#define FORMS                                                                                      \
    "each line must be an object with \"text\", \"prompt\" and \"completion\", or \"messages\""

typedef struct reader {
    ak_data_file *file;
    const anekit_tokenizer *tokenizer;
    ak_text scratch;
} reader;

static size_t token_count(const reader *self) {
    return self->file->encoded.size / sizeof(int32_t);
}

static int32_t *token_at(const reader *self, size_t index) {
    return (int32_t *)self->file->encoded.data + index;
}

/* Turns tokens that are taught into ones that are only read, or back. */
static void flip(const reader *self, size_t start, size_t end) {
    for (size_t i = start; i < end; i++) {
        *token_at(self, i) = ~*token_at(self, i);
    }
}

static anekit_status get_text(const json_t *line, const char *key, ak_span *out_text) {
    *out_text = ak_json_span(json_object_get(line, key));
    return out_text->data != NULL
               ? ANEKIT_OK
               : ak_fail(ANEKIT_INVALID_DATA, "\"%s\" is missing, or is not a string", key);
}

static anekit_status add_document(const reader *self, ak_span text) {
    AK_TRY(ak_append_encoded(self->file, self->tokenizer, text.data, text.size, 0));
    return ak_end_document(self->file, self->tokenizer);
}

static anekit_status add_text(const reader *self, const json_t *line) {
    ak_span text;
    AK_TRY(get_text(line, "text", &text));
    return text.size > 0 ? add_document(self, text) : ANEKIT_OK;
}

/* The two are encoded as one text. A token that spans the seam counts as the completion's. */
static anekit_status add_completion(reader *self, const json_t *line) {
    ak_span prompt;
    ak_span completion;
    AK_TRY(get_text(line, "prompt", &prompt));
    AK_TRY(get_text(line, "completion", &completion));
    ak_text_append(&self->scratch, prompt.data, prompt.size);
    ak_text_append(&self->scratch, completion.data, completion.size);
    AK_TRY(self->scratch.status);
    size_t start = token_count(self);
    AK_TRY(add_document(self, ak_span_of_text(&self->scratch)));

    anekit_array alone;
    AK_TRY(anekit_tokenizer_encode(self->tokenizer, prompt.data, prompt.size, 0, &alone));
    size_t shared = 0;
    while (shared < (size_t)alone.type.dims[0] && start + shared < token_count(self) &&
           ((const int32_t *)alone.data)[shared] == *token_at(self, start + shared)) {
        shared++;
    }
    anekit_array_free(&alone);
    flip(self, start, start + shared);
    self->file->has_prompts = true;
    return ANEKIT_OK;
}

static anekit_status read_messages(const json_t *list, anekit_message *messages) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        ak_span role = {0};
        ak_span content = {0};
        anekit_status status = get_text(json_array_get(list, i), "role", &role);
        if (status == ANEKIT_OK) {
            status = get_text(json_array_get(list, i), "content", &content);
        }
        AK_TRY(ak_with_context(status, "message %zu", i + 1));
        messages[i] = (anekit_message){role.data, content.data};
    }
    return ANEKIT_OK;
}

static anekit_status add_messages(reader *self, const anekit_message *messages, size_t count) {
    anekit_array tokens;
    AK_TRY(ak_chat_encode(self->tokenizer, messages, count, &self->scratch, &tokens));
    size_t start = token_count(self);
    ak_text_append(&self->file->encoded, tokens.data,
                   (size_t)tokens.type.dims[0] * sizeof(int32_t));
    anekit_array_free(&tokens);
    AK_TRY(self->file->encoded.status);
    if (self->scratch.size == 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "no message has the role \"assistant\", so there is nothing to learn");
    }
    flip(self, start, token_count(self));
    const ak_reply *replies = (const ak_reply *)self->scratch.data;
    for (size_t i = 0; i < self->scratch.size / sizeof(ak_reply); i++) {
        flip(self, start + replies[i].start, start + replies[i].end);
    }
    self->file->has_prompts = true;
    return ANEKIT_OK;
}

static anekit_status add_conversation(reader *self, const json_t *list) {
    size_t count = json_array_size(list);
    if (count == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "\"messages\" is empty, or is not a list");
    }
    anekit_message *messages = ak_alloc(count, sizeof(anekit_message));
    if (messages == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = read_messages(list, messages);
    if (status == ANEKIT_OK) {
        status = add_messages(self, messages, count);
    }
    ak_free(messages);
    return status;
}

static bool has(const json_t *line, const char *key) {
    return !ak_json_is_absent(json_object_get(line, key));
}

static anekit_status add_example(reader *self, const json_t *line) {
    self->scratch.size = 0;
    if (has(line, "messages")) {
        return add_conversation(self, json_object_get(line, "messages"));
    }
    if (has(line, "completion") || (has(line, "prompt") && !has(line, "text"))) {
        return add_completion(self, line);
    }
    return has(line, "text") ? add_text(self, line) : ak_fail(ANEKIT_INVALID_DATA, FORMS);
}

static anekit_status read_line(reader *self, ak_span text, size_t number) {
    const char *path = self->file->path;
    json_error_t error;
    json_t *line = NULL;
    anekit_status status = ak_json_parse(text.data, text.size, AK_JSON_LINE_FLAGS, &line, &error);
    if (status == ANEKIT_INVALID_DATA) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s:%zu:%d: line %zu is not valid JSON: %s; " FORMS,
                       path, number, error.column, number, error.text);
    }
    AK_TRY(ak_with_context(status, "%s:%zu", path, number));
    size_t start = token_count(self);
    status = add_example(self, line);
    json_decref(line);
    AK_TRY(ak_with_context(status, "%s:%zu", path, number));
    if (token_count(self) > start) {
        ak_text_append(&self->file->ends, &(int64_t){(int64_t)token_count(self)}, sizeof(int64_t));
    }
    return self->file->ends.status;
}

static bool is_blank(ak_span text) {
    size_t spaces = 0;
    while (spaces < text.size && isspace((unsigned char)text.data[spaces])) {
        spaces++;
    }
    return spaces == text.size;
}

static anekit_status read_lines(reader *self, ak_span text) {
    for (size_t number = 1, start = 0; start < text.size; number++) {
        /* Files that were joined have a mark wherever one of them began. */
        start += ak_byte_order_mark_size(text.data + start, text.size - start);
        const char *line_break = memchr(text.data + start, '\n', text.size - start);
        size_t end = line_break != NULL ? (size_t)(line_break - text.data) : text.size;
        if (!is_blank(ak_span_part(text, start, end))) {
            AK_TRY(read_line(self, ak_span_part(text, start, end), number));
        }
        start = end + 1;
    }
    if (token_count(self) == 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: the data is empty: no line has any text",
                       self->file->path);
    }
    return ANEKIT_OK;
}

anekit_status ak_read_json_lines(ak_data_file *file, const anekit_tokenizer *tokenizer) {
    reader self = {file, tokenizer};
    anekit_status status = read_lines(&self, (ak_span){file->file->data, file->file->size});
    ak_text_free(&self.scratch);
    return status;
}
