/* Measures how fast THREADS threads can read MEBIBYTES of memory, and prints it in GB/s.
 * A decoded token reads every weight once, so this bounds the rate of decoding. */
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/pool.h"

enum {
    LINE = 64,
    BLOCK = 2 << 20, /* one task, and one huge page */
    AHEAD = 2048,
    MOST_STREAMS = 16,
    TRIALS = 5,
};

typedef struct {
    const uint8_t *bytes;
    size_t streams; /* some processors keep more misses in flight when there are several */
    size_t ahead;   /* of the prefetch, in bytes; 0 leaves it to the processor */
} pattern;

/* Reading one byte brings in its whole line, so arithmetic cannot be what is measured. */
static void read_block(void *context, int64_t index, int worker) {
    (void)worker;
    const pattern *how = context;
    const volatile uint8_t *block = how->bytes + index * BLOCK;
    size_t length = BLOCK / how->streams;
    for (size_t offset = 0; offset < length; offset += LINE) {
        for (size_t at = offset; at < BLOCK; at += length) {
            __builtin_prefetch(how->bytes + index * BLOCK + at + how->ahead, 0, 2);
            (void)block[at];
        }
    }
}

static double best_rate(ak_pool *pool, const uint8_t *bytes, int64_t blocks) {
    double best = 0;
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        for (size_t streams = 1; streams <= MOST_STREAMS; streams *= 2) {
            pattern how = {bytes, streams, trial % 2 == 0 ? 0 : AHEAD};
            double start = ak_seconds();
            ak_pool_run(pool, blocks, read_block, &how);
            best = fmax(best, (double)blocks * BLOCK / (ak_seconds() - start));
        }
    }
    return best;
}

int main(int argc, char **argv) {
    long threads = argc == 3 ? strtol(argv[1], NULL, 10) : 0;
    long mebibytes = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (threads < 1 || threads > AK_MAX_THREADS || mebibytes < 2 || mebibytes > (1 << 20)) {
        fprintf(stderr, "usage: %s THREADS MEBIBYTES\n", argv[0]);
        return 2;
    }
    int64_t blocks = mebibytes / 2;
    size_t size = (size_t)(blocks + 1) * BLOCK; /* the prefetch runs past the last block */
    uint8_t *bytes = aligned_alloc(BLOCK, size);
    ak_pool *pool = NULL;
    if (bytes == NULL || ak_pool_acquire((int)threads, &pool) != ANEKIT_OK) {
        fprintf(stderr, "not enough memory or threads\n");
        free(bytes);
        return 1;
    }
#ifdef MADV_HUGEPAGE
    madvise(bytes, size, MADV_HUGEPAGE);
#endif
    memset(bytes, 1, size);
    printf("%.2f\n", best_rate(pool, bytes, blocks) * 1e-9);
    ak_pool_release(pool);
    free(bytes);
    return 0;
}
