/* Programs compiled from the same weights, such as a language model's for several lengths, share
 * one packed copy of them. */
#ifndef AK_ENGINES_CPU_SHARED_WEIGHTS_H
#define AK_ENGINES_CPU_SHARED_WEIGHTS_H

#include "engines/cpu/plan.h"

/* Finds the packed form of a constant in another live plan, and keeps its memory alive. */
bool ak_borrow_packed(ak_plan *plan, const ak_view *weights, ak_view *out_packed);

/* Notes a packed constant, for other plans to find once this one is published. */
void ak_offer_packed(ak_plan *plan, const ak_view *weights, const ak_view *packed);

/* After the plan's preparation has run. */
void ak_publish_packed(ak_plan *plan);

/* Before the plan is released. */
void ak_withdraw_packed(ak_plan *plan);

#endif
