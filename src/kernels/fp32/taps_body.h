/* Pooling and depthwise convolution, with channels along the lanes. */
#include "kernels/fp32/math_body.h"

/* Pixels computed together, to share each tap's weights and hide the latency of the sums. */
#define TAP_PIXELS 4

AK_INLINE vec apply_tap(ak_tap_op op, vec x, vec weight, vec result) {
    if (op == AK_TAP_MAX) {
        return vec_maximum(x, result);
    }
    return vec_fma(x, weight, result);
}

AK_INLINE void tap_pixels(ak_tap_op op, const ak_tap_run *run, int64_t first, int pixels) {
    for (int64_t channel = 0; channel < run->channels; channel += LANES) {
        int count = lanes_at(channel, run->channels);
        vec start = vec_splat(op == AK_TAP_MAX ? -INFINITY : 0);
        vec results[TAP_PIXELS];
        AK_UNROLL
        for (int p = 0; p < pixels; p++) {
            results[p] = start;
        }
        for (int64_t t = 0; t < run->tap_count; t++) {
            const float *x = run->x + (run->taps[t].input + first * run->x_step + channel);
            vec weight = op == AK_TAP_WEIGHTED
                             ? vec_load(run->weights + run->taps[t].weight + channel, count)
                             : vec_splat(run->scale);
            AK_UNROLL
            for (int p = 0; p < pixels; p++) {
                results[p] =
                    apply_tap(op, vec_load(x + p * run->x_step, count), weight, results[p]);
            }
        }
        vec scale = run->scales != NULL ? vec_load(run->scales + channel, count) : vec_splat(1);
        vec bias = run->bias != NULL ? vec_load(run->bias + channel, count) : vec_splat(0);
        AK_UNROLL
        for (int p = 0; p < pixels; p++) {
            vec result = op == AK_TAP_WEIGHTED ? vec_fma(results[p], scale, bias) : results[p];
            result = vec_clamp(result, vec_splat(run->low), vec_splat(run->high));
            vec_store(run->out + (first + p) * run->channels + channel, result, count);
        }
    }
}

AK_INLINE void run_taps_as(ak_tap_op op, ak_tap_run run) {
    int64_t pixel = 0;
    for (; pixel + TAP_PIXELS <= run.pixels; pixel += TAP_PIXELS) {
        tap_pixels(op, &run, pixel, TAP_PIXELS);
    }
    for (; pixel < run.pixels; pixel++) {
        tap_pixels(op, &run, pixel, 1);
    }
}

static void run_taps(const ak_tap_run *run) {
    switch (run->op) {
    case AK_TAP_MAX:
        run_taps_as(AK_TAP_MAX, *run);
        break;
    case AK_TAP_MEAN:
        run_taps_as(AK_TAP_MEAN, *run);
        break;
    case AK_TAP_WEIGHTED:
        run_taps_as(AK_TAP_WEIGHTED, *run);
        break;
    }
}
