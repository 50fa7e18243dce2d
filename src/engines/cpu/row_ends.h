/* Under a causal mask, half of attention's weights and of their gradients are zeros that end each
 * row. A storage that holds such rows can say where the zeros start, and products then skip them.
 */
#ifndef AK_ENGINES_CPU_ROW_ENDS_H
#define AK_ENGINES_CPU_ROW_ENDS_H

#include "engines/cpu/epilogue.h"

typedef struct ak_row_ends {
    int64_t row_length;
    ak_view ends; /* int64, one for each row of the storage */
} ak_row_ends;

/* `rows` is a dense fp32 view of a whole storage. The step that writes it must fill in the ends. */
void ak_plan_row_ends(ak_plan *plan, const ak_view *rows);

/* The same, with a step that finds the ends in the data. */
void ak_plan_row_end_search(ak_plan *plan, const ak_view *rows);

/* The end of the row that holds the element `offset` past the view's first. */
int64_t *ak_row_end_at(const ak_view *view, int64_t offset);

/* Whether whole rows with known ends lie along that axis of the grid. */
bool ak_has_row_ends(const ak_view *a, int axis);

/* The depth outside which these rows of a product's `a` are zero; it is never empty. `a` has row
 * ends along its rows or its columns. */
ak_range ak_nonzero_depth(const ak_view *a, int64_t outer, int64_t group, ak_range rows);

#endif
