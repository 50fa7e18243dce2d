/* Reads of unwritten memory, and buffers that overlap while both are in use.
 *
 * No register says how long a buffer lives, so an overlap is reported only where the addresses
 * prove it: a result is overwritten before anything has read it, a source is partly overwritten, or
 * one task uses the same bytes for two things. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/memory.h"
#include "hwx/emulator/step.h"

#define MAX_HAZARDS 1000

/* The shadow of a byte: 0, or 1 plus the task that last wrote it, with these flags. */
#define STAGED (1U << 31)    /* a transfer passed through it */
#define IS_SOURCE (1U << 30) /* the present task reads it */
#define WRITER_MASK (IS_SOURCE - 1)

/* What has become of one task's result. Tasks count from 1 here, as in the shadow. */
typedef struct history {
    uint32_t overwritten_by;
    uint32_t seen_by; /* the last read that met it */
    bool was_read;
} history;

typedef struct tracker {
    const anekit_hwx *hwx;
    ak_hwx_hazards *hazards;
    anekit_status status;
    uint32_t *shadows[AK_HWX_SPACES]; /* null where every byte is given */
    history *histories;
    uint32_t task;
    uint32_t read; /* counts the reads */

    /* The access in hand, which gets one report at most. */
    const char *what;
    int space;
    bool is_reported;
} tracker;

/* Called once for each stretch of equal cells. Returns what they become. */
typedef uint32_t cell_rule(tracker *at, uint32_t cell, int64_t offset);

static void report(tracker *at, anekit_hazard_kind kind, int64_t offset, const char *format, ...)
    AK_PRINTF(4);

static void report(tracker *at, anekit_hazard_kind kind, int64_t offset, const char *format, ...) {
    ak_hwx_hazards *hazards = at->hazards;
    if (at->is_reported || at->status != ANEKIT_OK || hazards->count == MAX_HAZARDS) {
        return;
    }
    at->is_reported = true;
    char cause[160];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);
    const char *message =
        ak_arena_format(&hazards->arena, "%s, at 0x%" PRIx64 " in %s, %s", at->what, offset,
                        ak_hwx_space_label(at->space).text, cause);
    at->status = message == NULL
                     ? ANEKIT_OUT_OF_MEMORY
                     : ak_arena_reserve(&hazards->arena, &hazards->items, &hazards->capacity,
                                        hazards->count + 1, sizeof *hazards->items);
    if (at->status == ANEKIT_OK) {
        hazards->items[hazards->count++] = (anekit_hazard){kind, at->task - 1, message};
    }
}

static void begin(tracker *at, const char *what, int space) {
    at->what = what;
    at->space = space;
    at->is_reported = false;
}

static void apply_to_range(tracker *at, int64_t offset, int64_t size, cell_rule *rule) {
    uint32_t *cells = at->shadows[at->space];
    for (int64_t end = offset + size; cells != NULL && offset < end;) {
        uint32_t before = cells[offset];
        uint32_t after = rule(at, before, offset);
        for (; offset < end && cells[offset] == before; offset++) {
            cells[offset] = after;
        }
    }
}

static void apply_to_view(tracker *at, const ak_hwx_view *view, cell_rule *rule) {
    if (!ak_hwx_is_used(view) || at->shadows[view->space] == NULL) {
        return;
    }
    at->space = view->space;
    int64_t size = ak_hwx_element_size(view);
    int64_t pieces = view->interleave == 1 ? 1 : view->dims[AK_HWX_W];
    for (int64_t number = 0; number < ak_hwx_row_count(view); number++) {
        int64_t offset = ak_hwx_view_row(view, number).offset;
        for (int64_t piece = 0; piece < pieces; piece++) {
            apply_to_range(at, offset + piece * view->interleave * size,
                           size * view->dims[AK_HWX_W] / pieces, rule);
        }
    }
}

static uint32_t note_read(tracker *at, uint32_t cell, int64_t offset) {
    uint32_t writer = cell & WRITER_MASK;
    if (writer == 0) {
        report(at, ANEKIT_HAZARD_UNWRITTEN, offset, "is memory that nothing has written");
    } else if (cell & STAGED) {
        report(at, ANEKIT_HAZARD_OVERLAP, offset,
               "lies where a transfer of task %" PRIu32 " has passed through", writer - 1);
    } else {
        at->histories[writer].was_read = true;
        at->histories[writer].seen_by = at->read;
    }
    return cell;
}

/* After note_read: is this the rest of a result, beside what has overwritten a part of it? */
static uint32_t check_mixture(tracker *at, uint32_t cell, int64_t offset) {
    uint32_t writer = cell & WRITER_MASK;
    uint32_t later = at->histories[writer].overwritten_by;
    if (!(cell & STAGED) && later != 0 && at->histories[later].seen_by == at->read) {
        report(at, ANEKIT_HAZARD_OVERLAP, offset,
               "is the result of task %" PRIu32 ", which task %" PRIu32 " has partly overwritten",
               writer - 1, later - 1);
    }
    return cell;
}

static uint32_t mark_source(tracker *at, uint32_t cell, int64_t offset) {
    (void)at;
    (void)offset;
    return cell | IS_SOURCE;
}

static uint32_t unmark_source(tracker *at, uint32_t cell, int64_t offset) {
    (void)at;
    (void)offset;
    return cell & ~IS_SOURCE;
}

static uint32_t note_write(tracker *at, uint32_t cell, int64_t offset) {
    uint32_t writer = cell & WRITER_MASK;
    bool is_output =
        at->space < AK_HWX_SLOTS && at->hwx->slots[at->space].role == ANEKIT_HWX_OUTPUT;
    if (cell & IS_SOURCE) {
        report(at, ANEKIT_HAZARD_OVERLAP, offset, "overwrites a source of the same task");
    } else if (writer == at->task) {
        report(at, ANEKIT_HAZARD_OVERLAP, offset, "overlaps %s of the same task",
               cell & STAGED ? "a transfer" : "data");
    } else if (writer != 0 && !(cell & STAGED) && !is_output) {
        at->histories[writer].overwritten_by = at->task;
        if (!at->histories[writer].was_read) {
            report(at, ANEKIT_HAZARD_OVERLAP, offset,
                   "overwrites the result of task %" PRIu32 ", which nothing has read yet",
                   writer - 1);
        }
    }
    return at->task;
}

static uint32_t note_staging(tracker *at, uint32_t cell, int64_t offset) {
    return note_write(at, cell, offset) | STAGED;
}

static void stage(tracker *at, const ak_hwx_operand *operand, const char *what) {
    begin(at, what, AK_HWX_L2_SPACE);
    int64_t room = AK_HWX_L2_BYTES - operand->staging_base;
    if (operand->staging_bytes > room) {
        report(at, ANEKIT_HAZARD_OVERLAP, operand->staging_base,
               "needs %" PRId64 " bytes and runs past the end", operand->staging_bytes);
    }
    apply_to_range(at, operand->staging_base, ak_min(operand->staging_bytes, room), note_staging);
}

static void read_view(tracker *at, const ak_hwx_view *view, const char *what) {
    begin(at, what, view->space);
    at->read++;
    apply_to_view(at, view, note_read);
    apply_to_view(at, view, check_mixture);
}

/* Weights and tables matter only when an earlier task makes them. */
static void read_parameters(tracker *at, const ak_hwx_parameters *parameters) {
    const ak_hwx_weight_layout *layout = &parameters->layout;
    if (parameters->table_count > 0) {
        begin(at, "the table", parameters->table_slot);
        apply_to_range(at, parameters->table_offsets[0], AK_HWX_TABLE_BYTES, note_read);
    }
    if (parameters->slot == AK_HWX_NO_SLOT || at->shadows[parameters->slot] == NULL) {
        return;
    }
    begin(at, "a weight", parameters->slot);
    int64_t passes = ak_hwx_pass_count(layout);
    for (int64_t index = 0; index < layout->groups * passes; index++) {
        for (int core = 0; core < layout->cores; core++) {
            int64_t count = ak_hwx_share_of(layout, index % passes, core).count;
            apply_to_range(at,
                           ak_hwx_share_offset(parameters, index / passes, index % passes, core),
                           count * ak_hwx_filter_bytes(layout), note_read);
        }
    }
}

/* The planar engine may replace each element with its own result. */
static bool works_in_place(const ak_hwx_step *step, const ak_hwx_view *source) {
    const ak_hwx_view *result = &step->operands[AK_HWX_DST].view;
    return step->type != AK_HWX_TASK_NE && source->base == result->base &&
           source->dtype == result->dtype && source->interleave == result->interleave &&
           source->is_transposed == result->is_transposed &&
           memcmp(source->dims, result->dims, sizeof source->dims) == 0 &&
           memcmp(source->strides, result->strides, sizeof source->strides) == 0;
}

static void mark_sources(tracker *at, const ak_hwx_step *step, cell_rule *rule) {
    const ak_hwx_view *result = &step->operands[AK_HWX_DST].view;
    for (int id = AK_HWX_SRC1; id <= AK_HWX_SRC2; id++) {
        const ak_hwx_view *source = &step->operands[id].view;
        if (ak_hwx_is_used(source) && source->space == result->space &&
            source->base < result->base + ak_hwx_view_span(result) &&
            result->base < source->base + ak_hwx_view_span(source) &&
            !works_in_place(step, source)) {
            apply_to_view(at, source, rule);
        }
    }
}

static void follow(tracker *at, const ak_hwx_step *step) {
    static const char *const transfers[] = {"the transfer of source 1", "the transfer of source 2",
                                            "the transfer of the result"};
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        stage(at, &step->operands[id], transfers[id]);
        apply_to_view(at, &step->operands[id].kept, note_write);
    }
    read_view(at, &step->operands[AK_HWX_SRC1].view, "source 1");
    read_view(at, &step->operands[AK_HWX_SRC2].view, "source 2");
    read_parameters(at, &step->parameters);
    mark_sources(at, step, mark_source);
    begin(at, "the result", 0);
    apply_to_view(at, &step->operands[AK_HWX_DST].view, note_write);
    mark_sources(at, step, unmark_source);
    /* A transfer that is kept in L2 has served its own task. */
    for (int id = 0; id < AK_HWX_OPERANDS; id++) {
        at->histories[at->task].was_read |= ak_hwx_is_used(&step->operands[id].kept);
    }
}

static anekit_status follow_all(tracker *at, const ak_hwx_step *steps) {
    const anekit_hwx *hwx = at->hwx;
    for (int space = 0; space <= AK_HWX_L2_SPACE; space++) {
        ak_hwx_slot slot = space == AK_HWX_L2_SPACE
                               ? (ak_hwx_slot){ANEKIT_HWX_SCRATCH, AK_HWX_L2_BYTES}
                               : hwx->slots[space];
        if (slot.role == ANEKIT_HWX_SCRATCH || slot.role == ANEKIT_HWX_OUTPUT) {
            at->shadows[space] = ak_alloc((size_t)slot.size, AK_HWX_SHADOW_BYTES);
            AK_TRY(at->shadows[space] == NULL ? ANEKIT_OUT_OF_MEMORY : ANEKIT_OK);
        }
    }
    for (size_t index = 0; index < hwx->task_count; index++) {
        at->task = (uint32_t)index + 1;
        follow(at, &steps[index]);
    }
    for (size_t index = 0; index < hwx->tensor_count; index++) {
        ak_hwx_view view = ak_hwx_tensor_view(&hwx->tensors[index]);
        char what[160];
        snprintf(what, sizeof what, "after it, output '%.100s'", hwx->tensors[index].name);
        begin(at, what, view.space);
        apply_to_view(at, &view, note_read);
    }
    return at->status;
}

anekit_status ak_hwx_find_hazards(const anekit_hwx *hwx, const ak_hwx_step *steps,
                                  ak_hwx_hazards *hazards) {
    tracker at = {.hwx = hwx, .hazards = hazards};
    at.histories = ak_alloc(hwx->task_count + 1, sizeof *at.histories);
    anekit_status status = at.histories == NULL ? ANEKIT_OUT_OF_MEMORY : follow_all(&at, steps);
    for (int space = 0; space < AK_HWX_SPACES; space++) {
        ak_free(at.shadows[space]);
    }
    ak_free(at.histories);
    return status;
}
