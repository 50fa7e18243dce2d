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
} ak_attention;

void ak_plan_attention(ak_plan *plan, const ak_attention *attention);

#endif
