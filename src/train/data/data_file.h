/* A file of training data, as tokens. */
#ifndef AK_TRAIN_DATA_DATA_FILE_H
#define AK_TRAIN_DATA_DATA_FILE_H

#include "anekit/tokenizer.h"
#include "base/bytes.h"
#include "base/text.h"
#include "formats/json.h"

/* Keys that are not read may hold anything, such as an id of thirty digits. */
#define AK_JSON_LINE_FLAGS (JSON_ALLOW_NUL | JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL)

typedef enum ak_data_format {
    AK_DATA_TEXT,
    AK_DATA_JSONL,
    AK_DATA_TOKENS,   /* .npy, llm.c's, or else bare uint16 */
    AK_DATA_TOKENS32, /* the same, or else bare uint32 */
} ak_data_format;

/* Little-endian integers, perhaps misaligned. A token that the model reads but is not taught to
 * write, such as a prompt's, is held as its complement. */
typedef struct ak_tokens {
    const char *data;
    size_t size; /* of one */
    int64_t count;
} ak_tokens;

/* A zeroed ak_data_file is empty, and may be closed. */
typedef struct ak_data_file {
    const char *path;
    ak_data_format format;
    bool is_format_given;
    ak_bytes *file;
    ak_tokens tokens;    /* in the file, or in one of the next two */
    anekit_array loaded; /* an .npy file that had to be rearranged */
    ak_text encoded;     /* int32 */
    ak_text ends;        /* int64: where each example of JSON Lines ends */
    bool has_prompts;
} ak_data_file;

/* Maps the file and settles its format. `format` is a name, or null to judge by the file. */
anekit_status ak_data_file_open(const char *path, const char *format, ak_data_file *file);

static inline bool ak_data_file_is_text(const ak_data_file *file) {
    return file->format == AK_DATA_TEXT || file->format == AK_DATA_JSONL;
}

/* Fills in the tokens, and checks them all. Only text needs a tokenizer. */
anekit_status ak_data_file_read(ak_data_file *file, const anekit_tokenizer *tokenizer,
                                int64_t vocabulary);

void ak_data_file_close(ak_data_file *file);

/* The readers of each format. */
anekit_status ak_read_token_file(ak_data_file *file, int64_t vocabulary);
anekit_status ak_read_text_file(ak_data_file *file, const anekit_tokenizer *tokenizer);
anekit_status ak_read_json_lines(ak_data_file *file, const anekit_tokenizer *tokenizer);

/* Whether it starts as an .npy file or one of llm.c's does. */
bool ak_has_token_header(const ak_bytes *file);

/* For the readers of text: appends to `encoded`, and then ends a document. */
anekit_status ak_append_encoded(ak_data_file *file, const anekit_tokenizer *tokenizer,
                                const char *text, size_t size, unsigned flags);
anekit_status ak_end_document(ak_data_file *file, const anekit_tokenizer *tokenizer);

#endif
