/* Measures the processor's fp32 multiply-add rate with its widest vectors and no memory traffic.
 * Usage: bench_fma_peak THREADS. Prints GFLOP/s and the instruction set. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

enum {
    STEPS = 8 * 1000 * 1000,
    TRIALS = 12,
    MAX_THREADS = 1024,
};

typedef struct instruction_set {
    const char *name;
    int products; /* in one step */
    float (*burn)(float seed);
} instruction_set;

/* Keeps `sums` independent chains in registers: enough to cover the latency of every FMA unit.
 * Each starts from its own value, or the compiler would merge them. */
#define DEFINE_BURN(name, attributes, vector, sums, splat, multiply_add)                           \
    attributes static float burn_##name(float seed) {                                              \
        vector sum[sums];                                                                          \
        vector factor = splat(seed);                                                               \
        for (int i = 0; i < (sums); i++) {                                                         \
            sum[i] = splat(seed + (float)i);                                                       \
        }                                                                                          \
        for (int step = 0; step < STEPS; step++) {                                                 \
            _Pragma("GCC unroll 32") for (int i = 0; i < (sums); i++) {                            \
                sum[i] = multiply_add(sum[i], factor, factor);                                     \
            }                                                                                      \
        }                                                                                          \
        for (int i = 1; i < (sums); i++) {                                                         \
            sum[0] += sum[i];                                                                      \
        }                                                                                          \
        return sum[0][0];                                                                          \
    }                                                                                              \
    static const instruction_set name = {#name, (sums) * sizeof(vector) / sizeof(float),           \
                                         burn_##name}

#if defined(__x86_64__)

DEFINE_BURN(avx512, __attribute__((target("avx512f"))), __m512, 24, _mm512_set1_ps,
            _mm512_fmadd_ps);
DEFINE_BURN(avx2, __attribute__((target("avx2,fma"))), __m256, 12, _mm256_set1_ps, _mm256_fmadd_ps);

static const instruction_set *widest(void) {
    if (__builtin_cpu_supports("avx512f")) {
        return &avx512;
    }
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") ? &avx2 : NULL;
}

#elif defined(__aarch64__)

DEFINE_BURN(neon, , float32x4_t, 24, vdupq_n_f32, vfmaq_f32);

static const instruction_set *widest(void) {
    return &neon;
}

#else

static const instruction_set *widest(void) {
    return NULL;
}

#endif

static void *work(void *unused) {
    volatile float value = 0.5F;
    value = widest()->burn(value);
    return unused;
}

/* Operations a second over all threads, or 0 if one could not start. */
static double trial(long thread_count) {
    pthread_t threads[MAX_THREADS];
    double start = ak_seconds();
    long started = 0;
    while (started < thread_count && pthread_create(&threads[started], NULL, work, NULL) == 0) {
        started++;
    }
    for (long i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
    }
    double operations = 2.0 * STEPS * widest()->products * (double)thread_count;
    return started == thread_count ? operations / (ak_seconds() - start) : 0;
}

int main(int argc, char **argv) {
    long thread_count = argc == 2 ? strtol(argv[1], NULL, 10) : 0;
    if (thread_count < 1 || thread_count > MAX_THREADS) {
        fprintf(stderr, "usage: %s THREADS\n", argv[0]);
        return 2;
    }
    if (widest() == NULL) {
        fprintf(stderr, "this processor has none of AVX2 with FMA, AVX-512 and NEON\n");
        return 1;
    }
    double best = 0;
    for (int i = 0; i < TRIALS; i++) {
        best = fmax(best, trial(thread_count));
    }
    printf("%.1f %s\n", best * 1e-9, widest()->name);
    return best > 0 ? 0 : 1;
}
