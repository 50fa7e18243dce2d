/* Which kind of data a file holds. */
#include "train/data/data_file.h"

#include <string.h>

#include "base/checked.h"
#include "base/file.h"
#include "formats/input_file.h"
#include "llm/tokenizer/unicode.h"

#define SAMPLE_SIZE 4096

typedef struct format_name {
    const char *text;
    ak_data_format format;
} format_name;

static const format_name NAMES[] = {{"text", AK_DATA_TEXT},
                                    {"jsonl", AK_DATA_JSONL},
                                    {"tokens", AK_DATA_TOKENS},
                                    {"tokens32", AK_DATA_TOKENS32}};

static const format_name SUFFIXES[] = {
    {".txt", AK_DATA_TEXT},     {".md", AK_DATA_TEXT},       {".jsonl", AK_DATA_JSONL},
    {".ndjson", AK_DATA_JSONL}, {".json", AK_DATA_JSONL},    {".bin", AK_DATA_TOKENS},
    {".tok", AK_DATA_TOKENS},   {".tokens", AK_DATA_TOKENS},
};

static anekit_status find_format(const char *name, ak_data_format *out_format) {
    for (size_t i = 0; i < AK_COUNT_OF(NAMES); i++) {
        if (strcmp(NAMES[i].text, name) == 0) {
            *out_format = NAMES[i].format;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT,
                   "'%s' is not a format of data; there are text, jsonl, tokens and tokens32",
                   name);
}

/* These hold zero bytes, and would otherwise pass for tokens. */
static anekit_status refuse_other_kinds(const ak_data_file *file, ak_span content) {
    static const struct {
        const char *magic;
        const char *verdict;
    } KINDS[] = {
        {"\x1f\x8b\x08", "compressed with gzip; unpack it"},
        {"\x28\xb5\x2f\xfd", "compressed with Zstandard; unpack it"},
        {"PK\x03\x04", "a zip archive; unpack it"},
        {"PAR1", "Parquet; save it as JSON Lines"},
        {"\xff\xfe", "UTF-16; save it as UTF-8"},
        {"\xfe\xff", "UTF-16; save it as UTF-8"},
    };
    for (size_t i = 0; i < AK_COUNT_OF(KINDS); i++) {
        if (ak_span_starts_with(content, ak_span_of(KINDS[i].magic))) {
            return ak_fail(ANEKIT_UNSUPPORTED, "%s: the file is %s", file->path, KINDS[i].verdict);
        }
    }
    return ANEKIT_OK;
}

static anekit_status judge_first_line(ak_span content, ak_data_format *out_format) {
    size_t start = ak_byte_order_mark_size(content.data, content.size);
    const char *end = memchr(content.data, '\n', content.size);
    size_t size = (end != NULL ? (size_t)(end - content.data) : content.size) - start;
    json_t *line = NULL;
    json_error_t error;
    anekit_status status =
        ak_json_parse(content.data + start, size, AK_JSON_LINE_FLAGS, &line, &error);
    *out_format = json_is_object(line) ? AK_DATA_JSONL : AK_DATA_TEXT;
    json_decref(line);
    return status == ANEKIT_OUT_OF_MEMORY ? status : ANEKIT_OK;
}

static anekit_status guess_format(ak_data_file *file, ak_span content) {
    file->format = AK_DATA_TOKENS;
    if (ak_has_token_header(file->file)) {
        return ANEKIT_OK;
    }
    for (size_t i = 0; i < AK_COUNT_OF(SUFFIXES); i++) {
        if (ak_path_has_suffix(file->path, SUFFIXES[i].text)) {
            file->format = SUFFIXES[i].format;
            return ANEKIT_OK;
        }
    }
    if (memchr(content.data, 0, (size_t)ak_min((int64_t)content.size, SAMPLE_SIZE)) != NULL) {
        return ANEKIT_OK;
    }
    return judge_first_line(content, &file->format);
}

anekit_status ak_data_file_open(const char *path, const char *format, ak_data_file *file) {
    file->path = path;
    file->is_format_given = format != NULL;
    AK_TRY(ak_map_real_file(path, &file->file));
    ak_span content = {file->file->data, file->file->size};
    if (content.size == ak_byte_order_mark_size(content.data, content.size)) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: the file is empty", path);
    }
    if (format != NULL) {
        return find_format(format, &file->format);
    }
    AK_TRY(refuse_other_kinds(file, content));
    return guess_format(file, content);
}

anekit_status ak_data_file_read(ak_data_file *file, const anekit_tokenizer *tokenizer,
                                int64_t vocabulary) {
    if (!ak_data_file_is_text(file)) {
        return ak_with_context(ak_read_token_file(file, vocabulary), "%s", file->path);
    }
    AK_TRY(file->format == AK_DATA_TEXT ? ak_read_text_file(file, tokenizer)
                                        : ak_read_json_lines(file, tokenizer));
    file->tokens = (ak_tokens){file->encoded.data, sizeof(int32_t),
                               (int64_t)(file->encoded.size / sizeof(int32_t))};
    ak_bytes_release(file->file);
    file->file = NULL;
    return ANEKIT_OK;
}

void ak_data_file_close(ak_data_file *file) {
    ak_bytes_release(file->file);
    anekit_array_free(&file->loaded);
    ak_text_free(&file->encoded);
    ak_text_free(&file->ends);
    *file = (ak_data_file){0};
}
