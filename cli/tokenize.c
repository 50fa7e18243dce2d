/* anekit tokenize: text to token ids, and back. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common.h"
#include "files.h"
#include "json.h"

/* What may stand between ids, so that a JSON or Python list reads too. */
#define ID_SEPARATORS " \t\r\n,[]"

#define JSON_BYTES_PER_BYTE 4

static const cli_option file_option = {"file", CLI_TEXT, "FILE",
                                       "read the input from a file; - is standard input", 'f'};
static const cli_option decode_option = {"decode", CLI_FLAG, NULL, "turn ids into text", 'd'};
static const cli_option bare_option = {
    "bare", CLI_FLAG, NULL, "add no tokens around the text; with --decode, omit special ones"};
static const cli_option literal_option = {"literal", CLI_FLAG, NULL,
                                          "take the names of special tokens as ordinary text"};
static const cli_option jsonl_option = {"jsonl", CLI_FLAG, NULL,
                                        "convert each line, a JSON string or a list of ids"};

static cli_exit read_input(const cli_args *args, cli_input_text *out_input) {
    const char *path = cli_text(args, &file_option);
    if ((path != NULL) == (args->operand_count == 2)) {
        return cli_bad_input("tokenize needs either TEXT or --file FILE");
    }
    if (path == NULL) {
        out_input->data = cli_format("%s", args->operands[1]);
        out_input->size = strlen(out_input->data);
        return CLI_DONE;
    }
    return cli_read_text(path, out_input);
}

static cli_exit encode(const cli_args *args, const anekit_tokenizer *tokenizer, const char *text,
                       size_t size, const char *place, anekit_array *out_ids) {
    unsigned flags = (cli_given(args, &bare_option) ? ANEKIT_ENCODE_BARE : 0) |
                     (cli_given(args, &literal_option) ? ANEKIT_ENCODE_LITERAL : 0);
    return cli_check_at(place, anekit_tokenizer_encode(tokenizer, text, size, flags, out_ids));
}

/* `ids` has room for them all. */
static cli_exit parse_ids(const cli_input_text *source, int32_t *ids, size_t *out_count) {
    const char *at = source->data + strspn(source->data, ID_SEPARATORS);
    for (*out_count = 0; at < source->data + source->size; at += strspn(at, ID_SEPARATORS)) {
        size_t length = strcspn(at, ID_SEPARATORS);
        char *end = NULL;
        long long id = strtoll(at, &end, 10);
        if (!isdigit((unsigned char)*at) || end != at + length || id > INT32_MAX) {
            return cli_bad_input(
                "%s%s'%.*s' is not a token id", source->place != NULL ? source->place : "",
                source->place != NULL ? ": " : "", length < 40 ? (int)length : 40, at);
        }
        ids[(*out_count)++] = (int32_t)id;
        at = end;
    }
    return CLI_DONE;
}

static cli_exit decode(const cli_args *args, const anekit_tokenizer *tokenizer,
                       const cli_input_text *source, json_t **out_text) {
    int32_t *ids = cli_alloc(source->size / 2 + 1, sizeof(int32_t));
    size_t count = 0;
    anekit_array text = {0};
    cli_exit result = parse_ids(source, ids, &count);
    if (result == CLI_DONE) {
        unsigned flags = cli_given(args, &bare_option) ? ANEKIT_DECODE_SKIP_SPECIAL : 0;
        result = cli_check_at(source->place,
                              anekit_tokenizer_decode(tokenizer, ids, count, flags, &text));
    }
    free(ids);
    CLI_TRY(result);
    *out_text = json_stringn(text.data, (size_t)text.type.dims[0]);
    anekit_array_free(&text);
    return *out_text != NULL ? CLI_DONE : cli_failed("out of memory");
}

static void print_ids(const anekit_array *ids, const char *separator) {
    const int32_t *items = ids->data;
    for (int64_t i = 0; i < ids->type.dims[0]; i++) {
        printf("%s%d", i > 0 ? separator : "", items[i]);
    }
}

static json_t *json_token(int32_t token) {
    return token >= 0 ? json_integer(token) : json_null();
}

static json_t *json_piece(const anekit_tokenizer *tokenizer, int32_t token) {
    anekit_piece piece = anekit_tokenizer_piece(tokenizer, token, false);
    json_t *text = json_stringn(piece.bytes, piece.size);
    return text != NULL ? text : json_null();
}

static cli_exit report_ids(const anekit_tokenizer *tokenizer, const anekit_array *ids) {
    const int32_t *items = ids->data;
    json_t *numbers = json_array();
    json_t *pieces = json_array();
    for (int64_t i = 0; i < ids->type.dims[0]; i++) {
        json_array_append_new(numbers, json_integer(items[i]));
        json_array_append_new(pieces, json_piece(tokenizer, items[i]));
    }
    return cli_print_json(json_pack("{s:I, s:o, s:o, s:I, s:o, s:o}", "count",
                                    (json_int_t)ids->type.dims[0], "ids", numbers, "pieces", pieces,
                                    "vocabulary_size", (json_int_t)anekit_tokenizer_size(tokenizer),
                                    "bos", json_token(anekit_tokenizer_bos(tokenizer)), "eos",
                                    json_token(anekit_tokenizer_eos(tokenizer))));
}

static cli_exit encode_whole(const cli_args *args, const anekit_tokenizer *tokenizer,
                             const cli_input_text *source) {
    anekit_array ids = {0};
    CLI_TRY(encode(args, tokenizer, source->data, source->size, source->place, &ids));
    cli_exit result = CLI_DONE;
    if (cli_given(args, &cli_json_option)) {
        result = report_ids(tokenizer, &ids);
    } else {
        print_ids(&ids, " ");
        printf("\n");
    }
    anekit_array_free(&ids);
    return result;
}

static cli_exit decode_whole(const cli_args *args, const anekit_tokenizer *tokenizer,
                             const cli_input_text *source) {
    json_t *text = NULL;
    CLI_TRY(decode(args, tokenizer, source, &text));
    if (cli_given(args, &cli_json_option)) {
        return cli_print_json(json_pack("{s:o}", "text", text));
    }
    /* A terminal gets no control characters; a file or a pipe gets the very bytes. */
    if (isatty(STDOUT_FILENO)) {
        cli_print("%s\n", json_string_value(text));
    } else {
        (void)fwrite(json_string_value(text), 1, json_string_length(text), stdout);
    }
    json_decref(text);
    return CLI_DONE;
}

static cli_exit encode_line(const cli_args *args, const anekit_tokenizer *tokenizer,
                            const cli_input_text *line) {
    if (line->data[strspn(line->data, " \t\r")] != '"') {
        return cli_bad_input("%s: the line is not a JSON string", line->place);
    }
    /* Jansson does not stop when it runs out of memory for a string, so see first that there is. */
    free(cli_alloc(JSON_BYTES_PER_BYTE, line->size));
    json_error_t error;
    json_t *text = json_loadb(line->data, line->size, JSON_DECODE_ANY | JSON_ALLOW_NUL, &error);
    if (text == NULL) {
        return cli_bad_input("%s: %s", line->place, error.text);
    }
    anekit_array ids = {0};
    cli_exit result = encode(args, tokenizer, json_string_value(text), json_string_length(text),
                             line->place, &ids);
    json_decref(text);
    CLI_TRY(result);
    printf("[");
    print_ids(&ids, ", ");
    printf("]\n");
    anekit_array_free(&ids);
    return CLI_DONE;
}

static cli_exit decode_line(const cli_args *args, const anekit_tokenizer *tokenizer,
                            const cli_input_text *line) {
    json_t *text = NULL;
    CLI_TRY(decode(args, tokenizer, line, &text));
    (void)json_dumpf(text, stdout, JSON_ENCODE_ANY);
    printf("\n");
    json_decref(text);
    return CLI_DONE;
}

/* Cuts the input into lines where it lies. Blank lines are skipped. */
static cli_exit convert_lines(const cli_args *args, const anekit_tokenizer *tokenizer,
                              const cli_input_text *source) {
    bool decodes = cli_given(args, &decode_option);
    cli_exit result = CLI_DONE;
    size_t number = 1;
    for (size_t offset = 0; offset < source->size && result == CLI_DONE; number++) {
        char *place = cli_format("%s:%zu", source->place != NULL ? source->place : "TEXT", number);
        cli_input_text line = {source->data + offset, source->size - offset, place};
        char *end = memchr(line.data, '\n', line.size);
        if (end != NULL) {
            *end = '\0';
            line.size = (size_t)(end - line.data);
        }
        if (strspn(line.data, " \t\r") < line.size) {
            result = (decodes ? decode_line : encode_line)(args, tokenizer, &line);
        }
        free(place);
        offset += line.size + 1;
    }
    return result;
}

static cli_exit convert(const cli_args *args, const anekit_tokenizer *tokenizer,
                        const cli_input_text *source) {
    if (cli_given(args, &jsonl_option)) {
        return convert_lines(args, tokenizer, source);
    }
    if (cli_given(args, &decode_option)) {
        return decode_whole(args, tokenizer, source);
    }
    return encode_whole(args, tokenizer, source);
}

static cli_exit tokenize(const cli_args *args) {
    if (cli_given(args, &jsonl_option) && cli_given(args, &cli_json_option)) {
        return cli_bad_input("give --json or --jsonl, not both");
    }
    if (cli_given(args, &decode_option) && cli_given(args, &literal_option)) {
        return cli_bad_input("--literal is for encoding, not for --decode");
    }
    anekit_tokenizer *tokenizer = NULL;
    CLI_TRY(cli_check(anekit_tokenizer_load(args->operands[0], &tokenizer)));
    cli_input_text source = {0};
    cli_exit result = read_input(args, &source);
    if (result == CLI_DONE) {
        result = convert(args, tokenizer, &source);
    }
    free(source.data);
    anekit_tokenizer_free(tokenizer);
    return result;
}

static const cli_option *const options[] = {
    &file_option,  &decode_option,   &bare_option, &literal_option,
    &jsonl_option, &cli_json_option, NULL,
};

const cli_command cli_tokenize_command = {
    .name = "tokenize",
    .operands = "TOKENIZER [TEXT]",
    .min_operands = 1,
    .max_operands = 2,
    .summary = "Turn text into a language model's token ids, or ids into text",
    .details = "TOKENIZER is a tokenizer.json, a folder that holds one, a GGUF file, or\n"
               "llama2.c's tokenizer.bin. Ids are separated by white space or commas.",
    .options = options,
    .run = tokenize,
};
