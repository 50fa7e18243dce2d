#include "engines/cpu/row_ends.h"

#include <string.h>

#define SEARCH_STEP 16

void ak_plan_row_ends(ak_plan *plan, const ak_view *rows) {
    ak_row_ends *added = ak_plan_alloc(plan, 1, sizeof *added);
    if (added != NULL) {
        added->row_length = rows->type.dims[rows->type.rank - 1];
        int64_t count = anekit_type_count(&rows->type) / added->row_length;
        anekit_type type = ak_tensor_type(ANEKIT_INT64, 1, &count);
        added->ends = ak_plan_storage(plan, &type, AK_HOME_ARENA);
        rows->storage->row_ends = added;
    }
}

int64_t *ak_row_end_at(const ak_view *view, int64_t offset) {
    const ak_row_ends *known = view->storage->row_ends;
    return ak_view_at(&known->ends, (view->offset + offset) / known->row_length);
}

static void search_rows(const void *context, const ak_task_context *task) {
    static const float zeros[SEARCH_STEP];
    const ak_view *rows = context;
    int64_t length = rows->storage->row_ends->row_length;
    ak_range part = ak_share(anekit_type_count(&rows->type), length, task->index, task->count);
    for (int64_t first = part.begin; first < part.end; first += length) {
        const char *row = ak_view_at(rows, first);
        int64_t end = length;
        while (end > SEARCH_STEP && memcmp(row + (end - SEARCH_STEP) * sizeof(float),
                                           (const char *)zeros, sizeof zeros) == 0) {
            end -= SEARCH_STEP;
        }
        *ak_row_end_at(rows, first) = end;
    }
}

void ak_plan_row_end_search(ak_plan *plan, const ak_view *rows) {
    ak_plan_row_ends(plan, rows);
    const ak_row_ends *added = rows->storage->row_ends;
    if (added != NULL) {
        int64_t tasks =
            ak_plan_task_count(plan, anekit_type_count(&rows->type), added->ends.type.dims[0]);
        ak_plan_use(plan, rows);
        ak_plan_add(plan, &added->ends,
                    &(ak_step){search_rows, tasks, .job = rows, .job_size = sizeof *rows});
    }
}

bool ak_has_row_ends(const ak_view *a, int axis) {
    if (a->storage == NULL || a->storage->row_ends == NULL) {
        return false;
    }
    int64_t length = a->storage->row_ends->row_length;
    bool has_rows =
        a->strides[axis] == 1 && a->type.dims[axis] == length && a->offset % length == 0;
    for (int other = 0; other < AK_GRID_RANK; other++) {
        has_rows &= other == axis || a->type.dims[other] == 1 || a->strides[other] % length == 0;
    }
    return has_rows;
}

ak_range ak_nonzero_depth(const ak_view *a, int64_t outer, int64_t group, ak_range rows) {
    int64_t matrix = ak_grid_offset(a, (const int64_t[]){outer, 0, group, 0});
    if (ak_has_row_ends(a, AK_COLUMN)) {
        int64_t end = 1;
        for (int64_t row = rows.begin; row < rows.end; row++) {
            end = ak_max(end, *ak_row_end_at(a, matrix + row * a->strides[AK_ROW]));
        }
        return (ak_range){0, end};
    }
    ak_range depth = {0, a->type.dims[AK_COLUMN]};
    while (depth.begin + 1 < depth.end &&
           *ak_row_end_at(a, matrix + depth.begin * a->strides[AK_COLUMN]) <= rows.begin) {
        depth.begin++;
    }
    return depth;
}
