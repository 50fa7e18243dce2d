#include "kernels/ane/reduce.h"

#include <pthread.h>

#include "base/checked.h"
#include "kernels/ane/functions.h"
#include "kernels/ane/half.h"

#define CHUNK 256
#define PARTIALS 4

/* `values` is padded with zeros. Several partial sums keep the adder busy. */
static double sum_chunk(const float *values, int64_t count, ak_ane_summand summand) {
    double partials[PARTIALS] = {0};
    for (int64_t index = 0; index < count; index += PARTIALS) {
#pragma GCC unroll 4
        for (int lane = 0; lane < PARTIALS; lane++) {
            double value = values[index + lane];
            if (summand != AK_ANE_VALUES) {
                value = summand == AK_ANE_SQUARES ? value * value : fabs(value);
            }
            partials[lane] += value;
        }
    }
    return (partials[0] + partials[1]) + (partials[2] + partials[3]);
}

double ak_ane_sum(const ak_ane_line *line, ak_ane_summand summand) {
    double sum = 0;
    for (int64_t first = 0; first < line->count; first += CHUNK) {
        float values[CHUNK + PARTIALS];
        int64_t count = ak_min(line->count - first, CHUNK);
        line->kernels->read(line->halves + first, count, values);
        memset(values + count, 0, PARTIALS * sizeof *values);
        sum += sum_chunk(values, count, summand);
    }
    return sum;
}

uint16_t ak_ane_mean(const ak_ane_line *line, ak_ane_summand summand) {
    return ak_ane_round(ak_ane_sum(line, summand) * ak_ane_constant(1 / (double)line->count));
}

uint16_t ak_ane_extreme(const ak_ane_line *line, ak_ane_operation operation) {
    uint16_t best[CHUNK];
    best[0] = operation == AK_ANE_MAXIMUM ? AK_HALF_SIGN | AK_HALF_INFINITY : AK_HALF_INFINITY;
    int64_t kept = ak_min(line->count, CHUNK);
    memcpy(best, line->halves, (size_t)kept * sizeof *best);
    for (int64_t first = kept; first < line->count; first += CHUNK) {
        line->kernels->combine(operation, (ak_ane_run){best, 1},
                               (ak_ane_run){line->halves + first, 1},
                               ak_min(line->count - first, CHUNK), best);
    }
    while (kept > 1) {
        int64_t folded = kept / 2;
        kept -= folded;
        line->kernels->combine(operation, (ak_ane_run){best, 1}, (ak_ane_run){best + kept, 1},
                               folded, best);
    }
    return ak_ane_round(ak_ane_read(best[0]));
}

void ak_ane_combine_line(const ak_ane_line *line, ak_ane_operation operation, uint16_t operand) {
    line->kernels->combine(operation, (ak_ane_run){line->halves, 1}, (ak_ane_run){&operand, 0},
                           line->count, line->halves);
}

static uint16_t exp_of_pattern[AK_HALF_PATTERNS];

static void tabulate_exp(void) {
    for (int pattern = 0; pattern < AK_HALF_PATTERNS; pattern++) {
        exp_of_pattern[pattern] = ak_ane_exp(ak_ane_read((uint16_t)pattern));
    }
}

uint16_t ak_ane_shifted_exp(const ak_ane_line *line) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tabulate_exp);
    uint16_t maximum = ak_ane_extreme(line, AK_ANE_MAXIMUM);
    ak_ane_combine_line(line, AK_ANE_SUBTRACT, maximum);
    for (int64_t index = 0; index < line->count; index++) {
        line->halves[index] = exp_of_pattern[line->halves[index]];
    }
    return maximum;
}

void ak_ane_softmax(const ak_ane_line *line, bool is_last_axis) {
    ak_ane_shifted_exp(line);
    double sum = ak_ane_sum(line, AK_ANE_VALUES);
    uint16_t share =
        is_last_axis ? ak_ane_round(1 / sum) : ak_ane_lookup(AK_ANE_TABLE_RECIPROCAL, sum);
    ak_ane_combine_line(line, AK_ANE_MULTIPLY, share);
}

void ak_ane_standardize(const ak_ane_line *line, double epsilon) {
    ak_ane_combine_line(line, AK_ANE_SUBTRACT, ak_ane_mean(line, AK_ANE_VALUES));
    double variance = ak_ane_read(ak_ane_mean(line, AK_ANE_SQUARES));
    uint16_t gain = ak_ane_lookup(AK_ANE_TABLE_RSQRT, variance + ak_ane_rounded(epsilon));
    ak_ane_combine_line(line, AK_ANE_MULTIPLY, gain);
}
