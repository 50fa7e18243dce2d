#include "train/step/loss_scale.h"

#include <math.h>

#include "train/step/watch.h"

/* Between these the scale stays, with room for a batch whose gradients are several times larger. */
#define HIGH_PEAK (AK_SAFE_PEAK / 2)
#define LOW_PEAK (AK_SAFE_PEAK / 16)

/* Below this there is no need to wait. */
#define TINY_PEAK (AK_SAFE_PEAK / 128)
#define PATIENCE 16
#define LARGEST_RISE 64.0
#define FALL_AFTER_OVERFLOW 8.0

/* Times weights of up to 4, the logits' gradient stays below LOW_PEAK, and holds no scale back. */
#define LOGIT_SCALE (LOW_PEAK / 4)
#define LARGEST_HEAD_GAIN 1024.0

bool ak_is_loss_scale(double scale) {
    int exponent = 0;
    return scale >= AK_LEAST_LOSS_SCALE && scale <= AK_LARGEST_LOSS_SCALE &&
           frexp(scale, &exponent) == 0.5;
}

double ak_head_gain(double logit_scale) {
    double gain = 1;
    while (gain < LARGEST_HEAD_GAIN && 2 * gain * logit_scale <= LOGIT_SCALE) {
        gain *= 2;
    }
    return gain;
}

ak_update_outcome ak_judge_gradients(const ak_gradient_range *range, double scale) {
    if (!isfinite(range->peak)) {
        return AK_UPDATE_OVERFLOWED;
    }
    /* With no room for a larger scale, zero is as near as fp16 can come. */
    bool has_room = range->peak < LOW_PEAK && scale < AK_LARGEST_LOSS_SCALE;
    return range->has_vanished && has_room ? AK_UPDATE_VANISHED : AK_UPDATE_APPLIED;
}

static double choose_factor(const ak_gradient_range *range, int64_t steady_updates) {
    if (!isfinite(range->peak)) {
        return 1 / FALL_AFTER_OVERFLOW;
    }
    if (range->peak >= LOW_PEAK) {
        return range->peak > HIGH_PEAK ? 0.5 : 1;
    }
    if (range->peak >= TINY_PEAK && !range->has_vanished) {
        return steady_updates >= PATIENCE ? 2 : 1;
    }
    double factor = 2;
    while (factor < LARGEST_RISE && 2 * factor * range->peak < LOW_PEAK) {
        factor *= 2;
    }
    return factor;
}

void ak_adjust_loss_scale(const ak_gradient_range *range, ak_step_state *state) {
    double factor = choose_factor(range, state->steady_updates);
    bool is_steady = factor == 1 && range->peak < LOW_PEAK;
    state->steady_updates = is_steady ? state->steady_updates + 1 : 0;
    state->loss_scale =
        fmin(fmax(state->loss_scale * factor, AK_LEAST_LOSS_SCALE), AK_LARGEST_LOSS_SCALE);
}
