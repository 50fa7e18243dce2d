/* Plain text, which is one document. */
#include <ctype.h>

#include "base/memory.h"
#include "formats/input_file.h"
#include "llm/tokenizer/tokenizer.h"
#include "train/data/data_file.h"

/* Encoding takes many times the memory of its text, so a long one goes in parts of about this. */
#define PART_SIZE ((size_t)1 << 22)

static anekit_status append_tokens(ak_data_file *file, const int32_t *tokens, size_t count) {
    size_t size = count * sizeof(int32_t);
    if (file->encoded.size + size >= file->encoded.capacity) {
        AK_TRY(ak_check_memory((int64_t)(2 * (file->encoded.size + size)),
                               "holding this text as tokens, rather than mapping a token file,"));
    }
    ak_text_append(&file->encoded, tokens, size);
    return file->encoded.status;
}

anekit_status ak_append_encoded(ak_data_file *file, const anekit_tokenizer *tokenizer,
                                const char *text, size_t size, unsigned flags) {
    anekit_array tokens;
    AK_TRY(anekit_tokenizer_encode(tokenizer, text, size, flags, &tokens));
    anekit_status status = append_tokens(file, tokens.data, (size_t)tokens.type.dims[0]);
    anekit_array_free(&tokens);
    return status;
}

anekit_status ak_end_document(ak_data_file *file, const anekit_tokenizer *tokenizer) {
    size_t count = file->encoded.size / sizeof(int32_t);
    bool is_ended = count > 0 && ((const int32_t *)file->encoded.data)[count - 1] == tokenizer->eos;
    return tokenizer->eos < 0 || is_ended ? ANEKIT_OK : append_tokens(file, &tokenizer->eos, 1);
}

static anekit_status check_text(const char *path, ak_span text) {
    size_t valid = ak_utf8_valid_size(text);
    size_t line = 1;
    bool is_blank = true;
    for (size_t i = 0; i < valid; i++) {
        line += text.data[i] == '\n';
        is_blank = is_blank && isspace((unsigned char)text.data[i]);
    }
    if (valid < text.size) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s:%zu: the byte 0x%02X is not UTF-8; convert the text, for example with "
                       "iconv, or say --data-format tokens if it is a token file",
                       path, line, (uint8_t)text.data[valid]);
    }
    return is_blank
               ? ak_fail(ANEKIT_INVALID_DATA, "%s: the file is empty but for white space", path)
               : ANEKIT_OK;
}

/* Best at the start of a line, where tokenizers split anyway. */
static bool ends_part(ak_span text, size_t offset, size_t size) {
    unsigned char next = (unsigned char)text.data[offset];
    bool starts_character = (next & 0xC0) != 0x80;
    return size >= PART_SIZE &&
           (size >= 2 * PART_SIZE ? starts_character
                                  : text.data[offset - 1] == '\n' && !isspace(next));
}

/* Copies the next part with CRLF as LF, and returns where it ends. */
static size_t copy_part(ak_span text, size_t start, ak_text *part) {
    size_t copied = start;
    size_t end = start;
    for (; end < text.size && !ends_part(text, end, part->size + end - copied); end++) {
        if (text.data[end] == '\r' && end + 1 < text.size && text.data[end + 1] == '\n') {
            ak_text_append(part, text.data + copied, end - copied);
            copied = end + 1;
        }
    }
    ak_text_append(part, text.data + copied, end - copied);
    return end;
}

static anekit_status encode_parts(ak_data_file *file, const anekit_tokenizer *tokenizer,
                                  ak_span text, ak_text *part) {
    AK_TRY(append_tokens(file, tokenizer->before.items, tokenizer->before.count));
    for (size_t start = 0; start < text.size;) {
        part->size = 0;
        start = copy_part(text, start, part);
        AK_TRY(part->status);
        AK_TRY(ak_append_encoded(file, tokenizer, part->data, part->size, ANEKIT_ENCODE_BARE));
    }
    return ak_end_document(file, tokenizer);
}

anekit_status ak_read_text_file(ak_data_file *file, const anekit_tokenizer *tokenizer) {
    ak_span text = {file->file->data, file->file->size};
    text = ak_span_part(text, ak_byte_order_mark_size(text.data, text.size), text.size);
    AK_TRY(check_text(file->path, text));
    ak_text part = {0};
    anekit_status status = encode_parts(file, tokenizer, text, &part);
    ak_text_free(&part);
    return ak_with_context(status, "%s", file->path);
}
