/* Functions that are given as samples, in arrays or in a file. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "anekit/activation.h"
#include "anekit/npy.h"
#include "base/arguments.h"
#include "base/bytes.h"
#include "base/file.h"
#include "base/memory.h"
#include "formats/cells.h"
#include "formats/npy_format.h"
#include "formats/number.h"
#include "kernels/ane/table.h"

#define LONGEST_SHOWN 60

typedef struct sample {
    double x;
    double y;
} sample;

typedef struct sample_list {
    sample *items;
    size_t count;
    size_t capacity;
} sample_list;

static anekit_status add_sample(sample_list *list, double x, double y) {
    if (!isfinite(x) || !isfinite(y)) {
        return ak_fail(ANEKIT_INVALID_DATA, "sample %zu, (%g, %g), is not finite", list->count + 1,
                       x, y);
    }
    AK_TRY(ak_reserve(&list->items, &list->capacity, list->count + 1, sizeof(sample)));
    list->items[list->count++] = (sample){x, y};
    return ANEKIT_OK;
}

static int compare_samples(const void *left, const void *right) {
    double a = ((const sample *)left)->x;
    double b = ((const sample *)right)->x;
    return (a > b) - (a < b);
}

static double interpolate(void *context, double x) {
    const sample_list *list = context;
    size_t low = 0;
    size_t high = list->count - 1;
    while (high - low > 1) {
        size_t middle = low + (high - low) / 2;
        *(list->items[middle].x <= x ? &low : &high) = middle;
    }
    sample a = list->items[low];
    sample b = list->items[high];
    return x == b.x ? b.y : a.y + (b.y - a.y) * (x - a.x) / (b.x - a.x);
}

static anekit_status fit_list(sample_list *list, anekit_activation *out_table,
                              anekit_activation_error *out_error) {
    if (list->count < 2) {
        return ak_fail(ANEKIT_INVALID_DATA, "a fit needs at least two samples, not %zu",
                       list->count);
    }
    qsort(list->items, list->count, sizeof(sample), compare_samples);
    for (const sample *next = list->items + 1; next < list->items + list->count; next++) {
        if (next->x == next[-1].x && next->y != next[-1].y) {
            return ak_fail(ANEKIT_INVALID_DATA, "the samples give two values at %g", next->x);
        }
    }
    return anekit_activation_fit(interpolate, list, list->items[0].x,
                                 list->items[list->count - 1].x, out_table, out_error);
}

anekit_status anekit_activation_fit_samples(const double *x, const double *y, size_t count,
                                            anekit_activation *out_table,
                                            anekit_activation_error *out_error) {
    AK_REQUIRE(x);
    AK_REQUIRE(y);
    AK_REQUIRE(out_table);
    sample_list list = {0};
    anekit_status status = ANEKIT_OK;
    for (size_t index = 0; index < count && status == ANEKIT_OK; index++) {
        status = add_sample(&list, x[index], y[index]);
    }
    if (status == ANEKIT_OK) {
        status = fit_list(&list, out_table, out_error);
    }
    ak_free(list.items);
    return status;
}

/* Where x and y stand in a row. Unless a heading names them, they are its only two cells. */
typedef struct columns {
    size_t x;
    size_t y;
    size_t count;
} columns;

/* A spreadsheet's "#DIV/0!" or "#N/A" is a bad sample, not a comment. */
static void cut_comment(char *line) {
    char *mark = strchr(line, '#');
    if (mark != NULL &&
        !(isupper((unsigned char)mark[1]) && mark[2] != '\0' && !islower((unsigned char)mark[2]))) {
        *mark = '\0';
    }
}

static char separator_of(const char *line) {
    const char *candidate = "\t;, ";
    while (candidate[1] != '\0' && strchr(line, *candidate) == NULL) {
        candidate++;
    }
    return *candidate;
}

static bool read_number(const ak_cells *cells, size_t index, double *out_number) {
    anekit_array array = {{ANEKIT_FP64}, out_number};
    return index < cells->filled_count && index < AK_MOST_CELLS && cells->of[index][0] != '\0' &&
           ak_parse_element(cells->of[index], strlen(cells->of[index]), &array, 0) == ANEKIT_OK;
}

/* Rows of words may stand above the samples. False if this is not one. */
static bool read_heading(const ak_cells *cells, columns *layout) {
    const char *first = cells->of[0];
    if (!isalpha((unsigned char)*first) && strpbrk(first, "0123456789") != NULL) {
        return false;
    }
    columns named = {SIZE_MAX, SIZE_MAX, cells->count};
    for (size_t index = 0; index < cells->filled_count && index < AK_MOST_CELLS; index++) {
        if (read_number(cells, index, &(double){0})) {
            return false;
        }
        named.x = strcasecmp(cells->of[index], "x") == 0 ? index : named.x;
        named.y = strcasecmp(cells->of[index], "y") == 0 ? index : named.y;
    }
    if (named.x != SIZE_MAX && named.y != SIZE_MAX) {
        *layout = named;
    } else if (cells->filled_count == 2 && (named.y == 0 || named.x == 1)) {
        *layout = (columns){1, 0, 2};
    }
    return true;
}

static anekit_status read_line(char *line, columns *layout, sample_list *list) {
    char shown[LONGEST_SHOWN + 1];
    (void)snprintf(shown, sizeof shown, "%s", line);
    cut_comment(line);
    line += strspn(line, " \t");
    ak_cells cells = ak_split_cells(line, separator_of(line));
    if (cells.filled_count == 0 || (list->count == 0 && read_heading(&cells, layout))) {
        return ANEKIT_OK;
    }
    sample found;
    if (cells.filled_count > layout->count || !read_number(&cells, layout->x, &found.x) ||
        !read_number(&cells, layout->y, &found.y)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "expected two numbers, x and y, not '%s'; among other columns, head them "
                       "x and y",
                       shown);
    }
    return add_sample(list, found.x, found.y);
}

static anekit_status read_text(const char *path, sample_list *list) {
    ak_arena arena = {0};
    char *text = NULL;
    columns layout = {0, 1, 2};
    anekit_status status = ak_read_text(path, &arena, &text);
    for (size_t number = 1; status == ANEKIT_OK && *text != '\0'; number++) {
        status = ak_with_context(read_line(ak_take_line(&text), &layout, list), "%s: line %zu",
                                 path, number);
    }
    ak_arena_free(&arena);
    return status;
}

static anekit_status read_array(const anekit_array *array, sample_list *list) {
    const anekit_type *type = &array->type;
    if (type->rank != 2 || type->dims[1] != 2 || type->dtype == ANEKIT_STRING) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "samples have shape [N, 2], an x and a y in each row, not %s",
                       anekit_type_format(type).text);
    }
    for (int64_t row = 0; row < type->dims[0]; row++) {
        AK_TRY(add_sample(list, anekit_array_get(array, 2 * row),
                          anekit_array_get(array, 2 * row + 1)));
    }
    return ANEKIT_OK;
}

static anekit_status read_npy(const char *path, sample_list *list) {
    anekit_array array;
    AK_TRY(anekit_npy_load(path, &array));
    anekit_status status = read_array(&array, list);
    anekit_array_free(&array);
    return ak_with_context(status, "%s", path);
}

static anekit_status read_table(const ak_bytes *file, anekit_activation *out_table,
                                anekit_activation_error *out_error) {
    if (file->size != sizeof *out_table) {
        return ak_fail(ANEKIT_INVALID_DATA, "a table has %zu bytes, not %zu", sizeof *out_table,
                       file->size);
    }
    ak_ane_table words;
    memcpy(&words, file->data, sizeof words);
    if (!ak_ane_table_is_known(&words)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "spacing 0x%x and mode 0x%x are not those of a known table", words.density,
                       words.mode);
    }
    memcpy(out_table, file->data, sizeof *out_table);
    if (out_error != NULL) {
        *out_error = (anekit_activation_error){0};
    }
    return ANEKIT_OK;
}

static anekit_status read_file(const char *path, const ak_bytes *file, anekit_activation *out_table,
                               anekit_activation_error *out_error) {
    bool is_array =
        file->size >= AK_NPY_MAGIC_SIZE && memcmp(file->data, AK_NPY_MAGIC, AK_NPY_MAGIC_SIZE) == 0;
    bool looks_like_table =
        file->size == sizeof *out_table && memchr(file->data, 0, file->size) != NULL;
    if (!is_array && (ak_path_has_suffix(path, ".lut") || looks_like_table)) {
        return ak_with_context(read_table(file, out_table, out_error), "%s", path);
    }
    sample_list list = {0};
    anekit_status status = is_array ? read_npy(path, &list) : read_text(path, &list);
    if (status == ANEKIT_OK) {
        status = ak_with_context(fit_list(&list, out_table, out_error), "%s", path);
    }
    ak_free(list.items);
    return status;
}

anekit_status anekit_activation_load(const char *path, anekit_activation *out_table,
                                     anekit_activation_error *out_error) {
    AK_REQUIRE(path);
    AK_REQUIRE(out_table);
    ak_bytes *file = NULL;
    AK_TRY(ak_bytes_map(path, &file));
    anekit_status status = read_file(path, file, out_table, out_error);
    ak_bytes_release(file);
    return status;
}

anekit_status anekit_activation_save(const char *path, const anekit_activation *table) {
    AK_REQUIRE(path);
    AK_REQUIRE(table);
    return ak_file_write_named(path, table, sizeof *table);
}
