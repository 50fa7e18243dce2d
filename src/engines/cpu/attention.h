/* softmax(scale * queries * keys^T + mask) * values, without ever storing the scores. */
#ifndef AK_ENGINES_CPU_ATTENTION_H
#define AK_ENGINES_CPU_ATTENTION_H

#include "engines/cpu/epilogue.h"

/* Grids whose groups are the heads. The inputs may have any strides and any float type. */
typedef struct ak_attention {
    ak_view queries;
    ak_view keys;
    ak_view values;
    ak_view mask; /* absent, added to the scores, or boolean; rows are queries, columns keys */
    float scale;
    ak_view out;
    ak_view spans; /* of the mask's rows; ak_plan_attention fills it in */
} ak_attention;

void ak_plan_attention(ak_plan *plan, const ak_attention *operands);

/* Stores the weights in `out`, which has row ends; there are no values. Given `weights`, it stores
 * scale * weights * (d - sum(d * weights)) for d = queries * keys^T. All is fp32, and the rows of
 * all but the keys are runs of memory. */
void ak_plan_attention_weights(ak_plan *plan, const ak_attention *operands, const ak_view *weights);

/* The mask changes nothing for the keys below `plain`, and hides all from `end` on. */
typedef struct ak_key_span {
    int64_t plain;
    int64_t end;
} ak_key_span;

ak_view ak_plan_key_spans(ak_plan *plan, const ak_view *mask);

/* The span that holds for all of these queries. */
ak_key_span ak_key_span_of(const ak_attention *attention, int64_t outer, int64_t head,
                           ak_range queries);

bool ak_has_few_queries(const ak_attention *attention);
void ak_plan_few_queries(ak_plan *plan, const ak_attention *attention);

#endif
