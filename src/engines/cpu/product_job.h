/* What product.c plans and product_run.c runs. */
#ifndef AK_ENGINES_CPU_PRODUCT_JOB_H
#define AK_ENGINES_CPU_PRODUCT_JOB_H

#include "engines/cpu/product.h"

/* The output is cut into blocks for the threads, and each block's depth into passes. */
typedef struct ak_product_job {
    ak_view a;
    const ak_patches *patches;
    bool loads_a;     /* each pass copies its part of `a`, rather than read it where it lies */
    ak_view b;        /* packed, unless `loads_b` */
    bool loads_b;     /* each pass packs its part of `b`, a panel at a time */
    bool skips_zeros; /* that the row ends of `a` show */
    ak_view bias;
    ak_view scales;
    ak_view block_scales; /* packed */
    bool is_quads;
    ak_epilogue epilogue;
    int64_t depth;
    int64_t depth_block;
    int64_t row_blocks;
    int64_t column_blocks;
} ak_product_job;

static inline int64_t ak_block_count(const ak_product_job *job) {
    const int64_t *dims = job->epilogue.out.type.dims;
    return dims[AK_OUTER] * dims[AK_GROUP] * job->row_blocks * job->column_blocks;
}

/* Adds the step that runs the job, on all threads if `is_shared`. */
void ak_plan_product_job(ak_plan *plan, const ak_product_job *job, bool is_shared);

#endif
