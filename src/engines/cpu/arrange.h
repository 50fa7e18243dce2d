/* Gets a view into the form that a kernel reads, adding a copy only where it must. Copies of
 * constants are made while compiling, and one copy serves all who ask for it. */
#ifndef AK_ENGINES_CPU_ARRANGE_H
#define AK_ENGINES_CPU_ARRANGE_H

#include "engines/cpu/plan.h"

/* Adds a step that copies, converting the dtype. The shapes are equal. */
void ak_plan_copy(ak_plan *plan, const ak_view *to, const ak_view *from);

/* Row-major with no gaps, in `dtype`. An absent view stays absent. */
ak_view ak_arrange_dense(ak_plan *plan, const ak_view *view, anekit_dtype dtype);

/* fp32, with the axes lying in `order` and no gaps. */
ak_view ak_arrange_in_order(ak_plan *plan, const ak_view *view, const ak_order *order);

/* In `dtype` with no gaps, `axis` innermost and the others in their order. */
ak_view ak_arrange_innermost(ak_plan *plan, const ak_view *view, int axis, anekit_dtype dtype);

/* fp32, with neighbouring elements along `axis`. */
ak_view ak_arrange_along(ak_plan *plan, const ak_view *view, int axis);

ak_view ak_arrange_reshaped(ak_plan *plan, const ak_view *view, int rank, const int64_t *dims);

/* The view that was derived from `source` under that tag, or null. Tags are any unique addresses.
 */
const ak_view *ak_find_derived(const ak_view *source, const void *tag);
void ak_note_derived(ak_plan *plan, const ak_view *source, const void *tag, const ak_view *result);

/* A dense storage for what is computed from `source` alone: prepared if that is fixed. */
ak_view ak_plan_derived_storage(ak_plan *plan, const ak_view *source, const anekit_type *type);

/* Lets go of a mapped constant's pages once the preparation so far has read them. */
void ak_plan_evict(ak_plan *plan, const ak_view *source, const ak_view *prepared);

#endif
