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
    MATRIX_ROW = 2,
    MATRIX_COLUMN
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
        operands->block_scales.storage != NULL || operands->b.type.rank != MATRIX_COLUMN + 1) {
        return false;
    }
    int64_t depth = operands->a.type.dims[AK_COLUMN];
    int64_t least = ak_min(depth, ak_min(grid->dims[AK_ROW], grid->dims[AK_COLUMN]));
    int64_t most = ak_max(grid->dims[AK_ROW], grid->dims[AK_GROUP] * grid->dims[AK_COLUMN]);
    return least >= LEAST_SIDE && ak_max(most, depth) <= INT_MAX;
}

/* A batch of matrices, as CBLAS takes them. */
typedef struct matrices {
    ak_view view; /* [outer, groups, rows, columns] */
    int transposition;
    int stride;
} matrices;

typedef struct accelerated_job {
    ak_sgemm *sgemm;
    matrices a;
    matrices b;
    ak_view out;
    bool has_bias;
} accelerated_job;

static const float *matrix_at(const matrices *batch, const int64_t at[AK_GRID_RANK]) {
    const int64_t *strides = batch->view.strides;
    return ak_view_floats(&batch->view, at[AK_OUTER] * strides[0] + at[AK_GROUP] * strides[1]);
}

/* Accelerate has its own threads. */
static anekit_status run_accelerated(const void *context, const ak_machine *machine) {
    (void)machine;
    const accelerated_job *job = context;
    const int64_t *dims = job->out.type.dims;
    int depth = (int)job->a.view.type.dims[MATRIX_COLUMN];
    for (int64_t batch = 0; batch < dims[AK_OUTER] * dims[AK_GROUP]; batch++) {
        int64_t at[AK_GRID_RANK] = {batch / dims[AK_GROUP], 0, batch % dims[AK_GROUP], 0};
        job->sgemm(CBLAS_ROW_MAJOR, job->a.transposition, job->b.transposition, (int)dims[AK_ROW],
                   (int)dims[AK_COLUMN], depth, 1, matrix_at(&job->a, at), job->a.stride,
                   matrix_at(&job->b, at), job->b.stride, job->has_bias ? 1 : 0,
                   ak_view_floats(&job->out, ak_grid_offset(&job->out, at)),
                   (int)job->out.strides[AK_ROW]);
    }
    return ANEKIT_OK;
}

static matrices arrange_for_cblas(ak_plan *plan, ak_view view) {
    bool is_transposed = view.strides[MATRIX_ROW] == 1;
    int inner = is_transposed ? MATRIX_ROW : MATRIX_COLUMN;
    int outer = is_transposed ? MATRIX_COLUMN : MATRIX_ROW;
    if (view.type.dtype != ANEKIT_FP32 || view.strides[inner] != 1 ||
        view.strides[outer] < view.type.dims[inner] || view.strides[outer] > INT_MAX) {
        view = ak_arrange_in_order(plan, &view, &(ak_order){{0, 1, outer, inner}});
    }
    return (matrices){view, is_transposed ? CBLAS_TRANSPOSED : CBLAS_PLAIN,
                      (int)view.strides[outer]};
}

void ak_plan_accelerated(ak_plan *plan, const ak_product_operands *operands, const ak_view *out) {
    accelerated_job job = {found_sgemm, .out = *out};
    job.a = arrange_for_cblas(plan, ak_view_swap(&operands->a, AK_ROW, AK_GROUP));
    job.b = arrange_for_cblas(plan, operands->b);
    job.has_bias = operands->bias.storage != NULL;
    if (job.has_bias) {
        ak_view bias = ak_arrange_reshaped(plan, &operands->bias, 2, &out->type.dims[AK_GROUP]);
        bias = ak_view_broadcast(&bias, &out->type);
        ak_plan_copy(plan, out, &bias);
    }
    ak_plan_use(plan, &job.a.view);
    ak_plan_use(plan, &job.b.view);
    ak_plan_add(plan, out, &(ak_step){.run = run_accelerated, .job = &job, .job_size = sizeof job});
}
