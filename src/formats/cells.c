#include "formats/cells.h"

#include <string.h>
#include <utf8proc.h>

#include "formats/input_file.h"

#define FIRST_SURROGATE 0xd800
#define SURROGATES 0x800

/* What a spreadsheet saves as "Unicode text". Only notes can hold more than ASCII, so a character
 * that takes two units becomes question marks. */
static char *from_utf16(ak_arena *arena, const uint8_t *bytes, size_t *size) {
    uint8_t *text = ak_arena_alloc(arena, *size, 2);
    bool is_big_endian = bytes[0] == 0xfe;
    size_t length = 0;
    for (size_t i = 2; text != NULL && i + 1 < *size; i += 2) {
        int unit = bytes[i + is_big_endian] | bytes[i + !is_big_endian] << 8;
        bool is_half = unit >= FIRST_SURROGATE && unit < FIRST_SURROGATE + SURROGATES;
        length += (size_t)utf8proc_encode_char(is_half ? '?' : unit, text + length);
    }
    *size = length;
    return (char *)text;
}

anekit_status ak_read_text(const char *path, ak_arena *arena, char **out_text) {
    ak_bytes *bytes = NULL;
    AK_TRY(ak_map_real_file(path, &bytes));
    size_t size = bytes->size;
    anekit_status status = ak_with_context(ak_check_text_size(size), "%s", path);
    if (status != ANEKIT_OK) {
        ak_bytes_release(bytes);
        return status;
    }
    const char *data = size > 0 ? bytes->data : "";
    if (ak_is_utf16(data, size)) {
        *out_text = from_utf16(arena, bytes->data, &size);
    } else {
        size_t skipped = ak_byte_order_mark_size(data, size);
        size -= skipped;
        *out_text = ak_arena_string(arena, data + skipped, size);
    }
    ak_bytes_release(bytes);
    if (*out_text == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (strlen(*out_text) != size) {
        return ak_fail(ANEKIT_INVALID_DATA, "%s: not text; save the table as tab-separated text",
                       path);
    }
    return ANEKIT_OK;
}

char *ak_take_line(char **text) {
    char *line = *text;
    if (*line == '\0') {
        return NULL;
    }
    char *end = line + strcspn(line, "\r\n");
    *text = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
    *end = '\0';
    return line;
}

/* The end of a cell that is in quotes as a whole. Null if it merely starts with one. */
static char *quoted_end(char *cell, char separator) {
    if (*cell != '"') {
        return NULL;
    }
    char *quote = strchr(cell + 1, '"');
    while (quote != NULL && quote[1] == '"') {
        quote = strchr(quote + 2, '"');
    }
    char *end = quote != NULL ? quote + 1 + strspn(quote + 1, " ") : NULL;
    return end != NULL && (*end == separator || *end == '\0') ? end : NULL;
}

static void remove_quotes(char *cell) {
    char *to = cell;
    for (const char *from = cell + 1; from[0] != '"' || from[1] == '"'; from++) {
        from += *from == '"';
        *to++ = *from;
    }
    *to = '\0';
}

static const char *trimmed(char *cell) {
    size_t length = strlen(cell);
    while (length > 0 && cell[length - 1] == ' ') {
        cell[--length] = '\0';
    }
    return cell + strspn(cell, " ");
}

ak_cells ak_split_cells(char *line, char separator) {
    ak_cells cells = {0};
    for (bool has_more = true; has_more; cells.count++) {
        char *cell = line + strspn(line, " ");
        char *end = quoted_end(cell, separator);
        bool is_quoted = end != NULL;
        end = is_quoted ? end : cell + strcspn(cell, (const char[]){separator, '\0'});
        has_more = *end != '\0';
        *end = '\0';
        line = end + has_more;
        if (is_quoted) {
            remove_quotes(cell);
        }
        const char *text = trimmed(cell);
        if (cells.count < AK_MOST_CELLS) {
            cells.of[cells.count] = text;
        }
        cells.filled_count = *text != '\0' ? cells.count + 1 : cells.filled_count;
    }
    return cells;
}
