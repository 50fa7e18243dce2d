#include "train/step/cross_entropy.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "engines/buffer.h"
#include "kernels/fp32/kernels.h"

static void visit_tiles(const ak_cross_entropy *work, int64_t token, ak_logit_tile *tile,
                        void (*kernel)(const ak_logit_tile *tile)) {
    tile->first_token = 0;
    for (size_t i = 0; i < work->tile_count; i++) {
        const anekit_buffer *buffer = work->tiles[i];
        int64_t size = (int64_t)ak_dtype_size(buffer->type.dtype);
        tile->columns = buffer->type.dims[1];
        tile->is_half = buffer->type.dtype == ANEKIT_FP16;
        tile->gradients = (char *)buffer->data + token * buffer->strides[0] * size;
        tile->logits = tile->gradients;
        kernel(tile);
        tile->first_token += tile->columns;
    }
}

static void clear_gradients(const ak_logit_tile *tile) {
    memset(tile->gradients, 0, (size_t)tile->columns * (tile->is_half ? 2 : sizeof(float)));
}

/* Both passes over one token's logits, so that the second finds them in the cache. */
static void run_token(void *context, int64_t token, int worker) {
    (void)worker;
    const ak_cross_entropy *work = context;
    float maximum = -FLT_MAX;
    float total = 0;
    float target_logit = 0;
    ak_logit_tile tile = {.rows = 1,
                          .targets = &work->targets[token],
                          .maxima = &maximum,
                          .totals = &total,
                          .target_logits = &target_logit,
                          .scale = work->gradient_scale};
    bool has_target = work->targets[token] >= 0;
    work->losses[token] = 0;
    if (has_target) {
        visit_tiles(work, token, &tile, ak_kernels_current()->fold_logits);
        work->losses[token] = maximum - target_logit + logf(total);
    }
    if (work->gradient_scale != 0) {
        visit_tiles(work, token, &tile,
                    has_target ? ak_kernels_current()->logit_gradients : clear_gradients);
    }
}

anekit_status ak_cross_entropy_run(const ak_cross_entropy *work, ak_pool *pool, double *out_sum) {
    ak_access access = work->gradient_scale != 0 ? AK_WRITE : AK_READ;
    anekit_status status = ANEKIT_OK;
    size_t locked = 0;
    while (locked < work->tile_count && status == ANEKIT_OK) {
        status = ak_buffer_lock(work->tiles[locked], access);
        locked += status == ANEKIT_OK;
    }
    *out_sum = 0;
    if (status == ANEKIT_OK) {
        int64_t tokens = work->tiles[0]->type.dims[0];
        ak_pool_run(pool, tokens, run_token, (void *)work);
        for (int64_t token = 0; token < tokens; token++) {
            *out_sum += work->losses[token];
        }
    }
    while (locked > 0) {
        ak_buffer_unlock(work->tiles[--locked], access);
    }
    return status;
}
