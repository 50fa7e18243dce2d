#include "engines/cpu/accelerate.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "engines/cpu/arrange.h"

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_PLAIN = 111,
    CBLAS_TRANSPOSED = 112
};
enum {
    B_DEPTH = 2,
    B_COLUMN
};

/* Smaller products are bound by memory, where fp16 weights and fusion count for more. */
#define LEAST_SIDE 64

static ak_sgemm *found_sgemm;
static pthread_once_t search_once = PTHREAD_ONCE_INIT;

static void search(void) {
#ifdef __APPLE__
    const char *setting = getenv("ANEKIT_ACCELERATE");
    if (setting != NULL && strcmp(setting, "0") == 0) {
        return;
    }
    void *library = dlopen("/System/Library/Frameworks/Accelerate.framework/Accelerate",
                           RTLD_LAZY | RTLD_LOCAL);
    void *symbol = library != NULL ? dlsym(library, "cblas_sgemm") : NULL;
    memcpy(&found_sgemm, &symbol, sizeof symbol);
#endif
}

void ak_accelerate_replace(ak_sgemm *sgemm) {
    (void)pthread_once(&search_once, search);
    found_sgemm = sgemm;
}

bool ak_accelerate_takes(const ak_product_operands *operands, const ak_grid *grid) {
    (void)pthread_once(&search_once, search);
    if (found_sgemm == NULL || operands->patches != NULL || operands->scales.storage != NULL ||
        operands->block_scales.storage != NULL || operands->b.type.rank != B_COLUMN + 1) {
        return false;
    }
    int64_t depth = operands->a.type.dims[AK_COLUMN];
    int64_t a_stride = operands->a.strides[AK_ROW];
    int64_t least = ak_min(depth, ak_min(grid->dims[AK_ROW], grid->dims[AK_COLUMN]));
    int64_t most = ak_max(grid->dims[AK_ROW], grid->dims[AK_GROUP] * grid->dims[AK_COLUMN]);
    return least >= LEAST_SIDE && a_stride >= depth && ak_max(most, a_stride) <= INT_MAX;
}

typedef struct accelerated_job {
    ak_sgemm *sgemm;
    ak_view a;
    ak_view b;
    bool b_is_transposed;
    ak_view out;
    bool has_bias;
} accelerated_job;

/* Accelerate has its own threads. */
static anekit_status run_accelerated(const void *context, const ak_machine *machine) {
    (void)machine;
    const accelerated_job *job = context;
    const int64_t *dims = job->out.type.dims;
    int depth = (int)job->a.type.dims[AK_COLUMN];
    for (int64_t batch = 0; batch < dims[AK_OUTER] * dims[AK_GROUP]; batch++) {
        int64_t at[AK_GRID_RANK] = {batch / dims[AK_GROUP], 0, batch % dims[AK_GROUP], 0};
        int64_t b_offset = at[AK_OUTER] * job->b.strides[0] + at[AK_GROUP] * job->b.strides[1];
        job->sgemm(
            CBLAS_ROW_MAJOR, CBLAS_PLAIN, job->b_is_transposed ? CBLAS_TRANSPOSED : CBLAS_PLAIN,
            (int)dims[AK_ROW], (int)dims[AK_COLUMN], depth, 1,
            ak_view_floats(&job->a, ak_grid_offset(&job->a, at)), (int)job->a.strides[AK_ROW],
            ak_view_floats(&job->b, b_offset), job->b_is_transposed ? depth : (int)dims[AK_COLUMN],
            job->has_bias ? 1 : 0, ak_view_floats(&job->out, ak_grid_offset(&job->out, at)),
            (int)job->out.strides[AK_ROW]);
    }
    return ANEKIT_OK;
}

void ak_plan_accelerated(ak_plan *plan, const ak_product_operands *operands, const ak_view *out) {
    accelerated_job job = {found_sgemm, operands->a, .out = *out};
    ak_view b = operands->b;
    job.b_is_transposed = b.strides[B_DEPTH] == 1;
    if (job.b_is_transposed) {
        b = ak_view_swap(&b, B_DEPTH, B_COLUMN);
    }
    job.b = ak_arrange_dense(plan, &b, ANEKIT_FP32);
    job.has_bias = operands->bias.storage != NULL;
    if (job.has_bias) {
        ak_view bias = ak_arrange_reshaped(plan, &operands->bias, 2, &out->type.dims[AK_GROUP]);
        bias = ak_view_broadcast(&bias, &out->type);
        ak_plan_copy(plan, out, &bias);
    }
    ak_plan_use(plan, &job.a);
    ak_plan_use(plan, &job.b);
    ak_plan_add(plan, out, &(ak_step){.run = run_accelerated, .job = &job, .job_size = sizeof job});
}
