/* Reading and writing tables of workloads. */
#include <ctype.h>
#include <math.h>
#include <string.h>

#include "analysis/workloads/recipe.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"
#include "formats/cells.h"
#include "target/cost/parameters.h"

#define ABSENT SIZE_MAX

typedef struct column {
    const char *name;
    size_t offset;
    bool is_required;
    bool is_number;
} column;

#define COLUMN(name, ...)                                                                          \
    { #name, offsetof(anekit_workload, name), __VA_ARGS__ }

static const column columns[] = {
    COLUMN(id, false),          COLUMN(chip, true),   COLUMN(os, false),
    COLUMN(family, true),       COLUMN(params, true), COLUMN(latency_us, false, true),
    COLUMN(watts, false, true), COLUMN(api, true),    COLUMN(source, false),
    COLUMN(flags, false),
};

typedef struct owned_table {
    anekit_workload_table table; /* first, so that the caller's pointer is this one */
    ak_arena arena;
} owned_table;

typedef struct reader {
    owned_table *owner;
    size_t row_capacity;
    char separator; /* 0 until the header is found */
    size_t cell_count;
    size_t filled_count;
    size_t places[AK_COUNT_OF(columns)];
} reader;

/* By letters and digits alone, so that "Latency (us)" is latency_us. */
static bool is_heading(const char *cell, const char *name) {
    for (;; cell++, name++) {
        cell += strspn(cell, " _-()[]");
        name += *name == '_';
        if (tolower((unsigned char)*cell) != *name || *name == '\0') {
            return *cell == '\0' && *name == '\0';
        }
    }
}

static anekit_status place_columns(reader *self, const ak_cells *cells) {
    for (size_t i = 0; i < AK_COUNT_OF(columns); i++) {
        self->places[i] = ABSENT;
        for (size_t cell = 0; cell < cells->count && cell < AK_MOST_CELLS; cell++) {
            if (!is_heading(cells->of[cell], columns[i].name)) {
                continue;
            }
            if (self->places[i] != ABSENT) {
                return ak_fail(ANEKIT_INVALID_DATA, "the header has '%s' twice", columns[i].name);
            }
            self->places[i] = cell;
        }
    }
    return ANEKIT_OK;
}

/* The header is the first line that names two of the columns. What is above it is a title. */
static anekit_status try_header(reader *self, char *line) {
    char separator = strchr(line, '\t') != NULL ? '\t' : line[strcspn(line, ";,|")];
    ak_cells cells = ak_split_cells(line, separator);
    AK_TRY(place_columns(self, &cells));
    size_t named = 0;
    const char *lacking = NULL;
    for (size_t i = 0; i < AK_COUNT_OF(columns); i++) {
        named += self->places[i] != ABSENT;
        lacking = columns[i].is_required && self->places[i] == ABSENT ? columns[i].name : lacking;
    }
    if (named < 2) {
        return ANEKIT_OK;
    }
    if (lacking != NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "the header lacks the column '%s'", lacking);
    }
    self->separator = separator;
    self->cell_count = cells.count;
    self->filled_count = cells.filled_count;
    return ANEKIT_OK;
}

static anekit_status read_cell(const column *spec, const char *cell, anekit_workload *row) {
    void *field = (char *)row + spec->offset;
    if (*cell == '\0' || strcmp(cell, "-") == 0) {
        return spec->is_required ? ak_fail(ANEKIT_INVALID_DATA, "%s is missing", spec->name)
                                 : ANEKIT_OK;
    }
    if (!spec->is_number) {
        *(const char **)field = cell;
        return ANEKIT_OK;
    }
    double *number = field;
    if (!ak_read_decimal(cell, strlen(cell), number) || *number <= 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s is '%s', but must be '-' or a number above 0, written as in 1234.5",
                       spec->name, cell);
    }
    return ANEKIT_OK;
}

static anekit_status check_row(const anekit_workload *row) {
    ak_platform platform;
    ak_recipe recipe;
    anekit_model *model = NULL;
    AK_TRY(ak_variant_find(row->chip, &platform.variant));
    AK_TRY(ak_api_find(row->api, &platform.api));
    AK_TRY(ak_recipe_parse(row, &recipe));
    AK_TRY(ak_recipe_build(&recipe, NULL, &model));
    anekit_model_free(model);
    return ANEKIT_OK;
}

static anekit_status read_row(reader *self, char *line, int number) {
    ak_cells cells = ak_split_cells(line, self->separator);
    if (cells.filled_count == 0) {
        return ANEKIT_OK;
    }
    if (cells.count < self->filled_count || cells.filled_count > self->cell_count) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the row has %zu columns, but the header has %zu; write '-' in an empty one",
                       cells.count, self->filled_count);
    }
    /* Tables that were joined end to end repeat their header. */
    anekit_workload row = {.line = number};
    bool is_header = true;
    for (size_t i = 0; i < AK_COUNT_OF(columns); i++) {
        is_header = is_header && (self->places[i] == ABSENT ||
                                  is_heading(cells.of[self->places[i]], columns[i].name));
    }
    if (is_header) {
        return ANEKIT_OK;
    }
    for (size_t i = 0; i < AK_COUNT_OF(columns); i++) {
        if (self->places[i] != ABSENT) {
            AK_TRY(read_cell(&columns[i], cells.of[self->places[i]], &row));
        }
    }
    AK_TRY(check_row(&row));
    anekit_workload_table *table = &self->owner->table;
    if (row.id == NULL) {
        row.id = ak_arena_format(&self->owner->arena, "line%d", number);
        AK_TRY(row.id != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    }
    AK_TRY(ak_arena_reserve(&self->owner->arena, (void *)&table->rows, &self->row_capacity,
                            table->row_count + 1, sizeof row));
    ((anekit_workload *)table->rows)[table->row_count++] = row;
    return ANEKIT_OK;
}

static anekit_status read_table(owned_table *owner, const char *path) {
    char *text = NULL;
    AK_TRY(ak_read_text(path, &owner->arena, &text));
    owner->table.path = ak_arena_string(&owner->arena, path, strlen(path));
    AK_TRY(owner->table.path != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    reader self = {owner};
    char *line = NULL;
    for (int number = 1; (line = ak_take_line(&text)) != NULL; number++) {
        anekit_status status = ANEKIT_OK;
        if (line[0] != '#') {
            status = self.separator == 0 ? try_header(&self, line) : read_row(&self, line, number);
        }
        /* Whatever is wrong with a row, it is the file's fault and not the caller's. */
        status =
            status == ANEKIT_OK || status == ANEKIT_OUT_OF_MEMORY ? status : ANEKIT_INVALID_DATA;
        AK_TRY(ak_with_context(status, "%s:%d", path, number));
    }
    if (self.separator == 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s:1: no header; a table starts with a line that names its columns, "
                       "separated by tabs: chip, family, params and api at least",
                       path);
    }
    return ANEKIT_OK;
}

anekit_status anekit_workloads_load(const char *path, anekit_workload_table **out_table) {
    AK_REQUIRE(out_table);
    *out_table = NULL;
    AK_REQUIRE(path);
    owned_table *owner = ak_alloc(1, sizeof *owner);
    if (owner == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = read_table(owner, path);
    if (status != ANEKIT_OK) {
        anekit_workloads_free(&owner->table);
        return status;
    }
    *out_table = &owner->table;
    return ANEKIT_OK;
}

void anekit_workloads_free(anekit_workload_table *table) {
    if (table != NULL) {
        ak_arena_free(&((owned_table *)table)->arena);
        ak_free(table);
    }
}

bool anekit_workload_is_from_ane(const anekit_workload *workload) {
    return workload == NULL || workload->flags == NULL ||
           strstr(workload->flags, ANEKIT_NOT_ANE_FLAG) == NULL;
}

/* To three decimals, and with a point whatever the locale. */
static void print_number(ak_text *text, double number) {
    double thousandths = fmax(round(number * 1000), 1);
    ak_text_format(text, "%.0f", floor(thousandths / 1000));
    int fraction = (int)fmod(thousandths, 1000);
    int digits = 3;
    for (; digits > 0 && fraction % 10 == 0; digits--) {
        fraction /= 10;
    }
    if (digits > 0) {
        ak_text_format(text, ".%0*d", digits, fraction);
    }
}

static void print_cell(ak_text *text, const column *spec, const anekit_workload *row) {
    const void *field = (const char *)row + spec->offset;
    double number = spec->is_number ? *(const double *)field : 0;
    const char *cell = spec->is_number ? NULL : *(const char *const *)field;
    if (number > 0 && isfinite(number * 1000)) {
        print_number(text, number);
        return;
    }
    for (cell = cell != NULL && *cell != '\0' ? cell : "-"; *cell != '\0'; cell++) {
        ak_text_append(text, (unsigned char)*cell < ' ' ? " " : cell, 1);
    }
}

anekit_status anekit_workloads_print(const anekit_workload_table *table, anekit_data *out_text) {
    AK_REQUIRE(out_text);
    *out_text = (anekit_data){0};
    AK_REQUIRE(table);
    ak_text text = {0};
    for (size_t row = 0; row <= table->row_count; row++) {
        for (size_t i = 0; i < AK_COUNT_OF(columns); i++) {
            if (row == 0) {
                ak_text_format(&text, "%s", columns[i].name);
            } else {
                print_cell(&text, &columns[i], &table->rows[row - 1]);
            }
            ak_text_append(&text, i + 1 < AK_COUNT_OF(columns) ? "\t" : "\n", 1);
        }
    }
    anekit_status status = text.status;
    if (status != ANEKIT_OK) {
        ak_text_free(&text);
        return status;
    }
    *out_text = (anekit_data){text.data, text.size};
    return ANEKIT_OK;
}

anekit_status anekit_workloads_save(const anekit_workload_table *table, const char *path) {
    AK_REQUIRE(path);
    anekit_data text = {0};
    AK_TRY(anekit_workloads_print(table, &text));
    anekit_status status = ak_file_write_named(path, text.bytes, text.size);
    anekit_data_free(&text);
    return status;
}
