/* Lines of text as rows of cells, in the forms that editors and spreadsheets save. */
#ifndef AK_FORMATS_CELLS_H
#define AK_FORMATS_CELLS_H

#include "base/arena.h"

#define AK_MOST_CELLS 64

typedef struct ak_cells {
    const char *of[AK_MOST_CELLS]; /* without quotes, or spaces around them */
    size_t count;
    size_t filled_count; /* up to the last that is not empty */
} ak_cells;

/* The file as UTF-8, with no byte-order mark, and a zero byte at its end alone. */
anekit_status ak_read_text(const char *path, ak_arena *arena, char **out_text);

/* Ends the first line of `*text` with a zero byte and gives it; null when there is no more. */
char *ak_take_line(char **text);

/* Cuts the line up in place. Cells beyond the most are counted, but not kept. */
ak_cells ak_split_cells(char *line, char separator);

#endif
