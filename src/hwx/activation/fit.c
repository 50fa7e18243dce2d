/* Fits a table to a function, by trying each origin, symmetry and spacing that could serve. */
#include <string.h>

#include "anekit/activation.h"
#include "base/arguments.h"
#include "base/checked.h"
#include "base/fp16.h"
#include "base/memory.h"
#include "kernels/ane/half.h"
#include "kernels/ane/table.h"

#define SEGMENTS (AK_ANE_KNOTS - 1)
#define PIECES (SEGMENTS + 2) /* with a line on each side */
#define FINEST_DENSITY 24

/* Spacings finer than the one that covers the interval leave its ends to the lines. */
#define FINER_SPACINGS 4

typedef struct point {
    double x;
    double y;
} point;

/* In rising order of x. */
typedef struct curve {
    point *points;
    int64_t count;
} curve;

typedef struct line {
    double slope;
    double intercept;
} line;

typedef struct candidate {
    ak_ane_table_function function;
    int origin; /* the knot at zero */
    bool is_odd;
    int density;
    bool is_centred; /* the error lies on both sides of the curve, so that the knots do not */
} candidate;

static double line_at(line along, double x) {
    return along.slope * x + along.intercept;
}

/* The chord, moved if asked to the middle of the points' distances from it. */
static line fit_line(const point *points, int64_t count, bool is_centred) {
    point first = points[0];
    point last = points[count - 1];
    line chord = {count == 1 ? 0 : (last.y - first.y) / (last.x - first.x)};
    chord.intercept = first.y - chord.slope * first.x;
    double least = 0;
    double most = 0;
    for (int64_t index = 0; is_centred && index < count; index++) {
        double distance = points[index].y - line_at(chord, points[index].x);
        least = fmin(least, distance);
        most = fmax(most, distance);
    }
    chord.intercept += (least + most) / 2;
    return chord;
}

static double knot_at(const candidate *form, int knot) {
    return ldexp(knot - form->origin, -form->density);
}

/* A piece that the curve does not reach goes on as its nearest neighbour does. */
static void fit_pieces(const curve *shape, const candidate *form, line lines[PIECES]) {
    int first_fitted = -1;
    int64_t start = 0;
    for (int piece = 0; piece < PIECES; piece++) {
        double left = piece == 0 ? -INFINITY : knot_at(form, piece - 1);
        double right = piece == PIECES - 1 ? INFINITY : knot_at(form, piece);
        while (start < shape->count && shape->points[start].x < left) {
            start++;
        }
        int64_t end = start;
        while (end < shape->count && shape->points[end].x <= right) {
            end++;
        }
        if (end - start >= 2) {
            lines[piece] = fit_line(shape->points + start, end - start, form->is_centred);
            first_fitted = first_fitted < 0 ? piece : first_fitted;
        } else {
            lines[piece] =
                piece == 0 ? fit_line(shape->points, shape->count, false) : lines[piece - 1];
        }
    }
    for (int piece = 0; piece < first_fitted; piece++) {
        lines[piece] = lines[first_fitted];
    }
}

static uint16_t finite_half(double value) {
    return ak_ane_round(fmin(fmax(value, -AK_FP16_MAX), AK_FP16_MAX));
}

static ak_ane_table make_table(const curve *shape, const candidate *form) {
    line lines[PIECES];
    fit_pieces(shape, form, lines);
    ak_ane_table table = {
        .limits = {AK_HALF_SIGN | AK_HALF_INFINITY, AK_HALF_INFINITY},
        .density = (uint16_t)form->density,
        .mode = form->function | (form->is_odd ? AK_ANE_ODD : AK_ANE_ANY_SIGN),
    };
    for (int knot = 0; knot < AK_ANE_KNOTS; knot++) {
        double x = knot_at(form, knot);
        line before = lines[ak_max(knot, 1)];
        line after = lines[ak_min(knot + 1, SEGMENTS)];
        table.knots[knot] = finite_half((line_at(before, x) + line_at(after, x)) / 2);
    }
    for (int side = 0; side < 2; side++) {
        line outer = lines[side * (PIECES - 1)];
        table.lines[side].slope = finite_half(outer.slope);
        table.lines[side].intercept = finite_half(outer.intercept);
        table.beyond[side] = ak_ane_round(line_at(outer, ak_ane_read(table.limits[side])));
    }
    if (form->is_odd) {
        table.limits[0] = 0;
        table.beyond[0] = 0;
    }
    return table;
}

static anekit_activation_error measure(const ak_ane_table *table, const curve *truth) {
    const point *points = truth->points;
    int64_t last = truth->count - 1;
    anekit_activation_error error = {points[0].x, points[last].x, truth->count, 0, points[0].x};
    double squares = 0;
    for (int64_t index = 0; index <= last; index++) {
        double given = ak_ane_read(ak_ane_table_apply_wide(table, points[index].x));
        double miss = fabs(given - points[index].y);
        if (miss > error.max_error) {
            error.max_error = miss;
            error.worst_input = points[index].x;
        }
        double width = points[ak_min(index + 1, last)].x - points[ak_max(index - 1, 0)].x;
        squares += miss * miss * width / 2;
    }
    error.rms_error = sqrt(squares / (error.high - error.low));
    return error;
}

typedef struct best_fit {
    ak_ane_table table;
    anekit_activation_error error;
} best_fit;

static void try_form(const curve *truth, const curve *shape, candidate form, best_fit *best) {
    double left = form.origin == 0 ? 0 : -shape->points[0].x / form.origin;
    double right =
        form.origin == SEGMENTS ? 0 : shape->points[shape->count - 1].x / (SEGMENTS - form.origin);
    double spacing = fmax(left, right);
    if (spacing <= 0) {
        return;
    }
    int covering = (int)fmin(-ceil(log2(spacing)), FINEST_DENSITY - FINER_SPACINGS);
    for (int choice = 0; choice < 2 * (1 + FINER_SPACINGS); choice++) {
        form.density = covering + choice / 2;
        form.is_centred = choice % 2;
        ak_ane_table table = make_table(shape, &form);
        anekit_activation_error error = measure(&table, truth);
        if (best->error.inputs == 0 ||
            error.max_error + error.rms_error < best->error.max_error + best->error.rms_error) {
            *best = (best_fit){table, error};
        }
    }
}

/* An odd table needs the longer side of the curve, turned to lie right of zero. */
static void try_odd(const curve *truth, point *room, best_fit *best) {
    bool is_turned = -truth->points[0].x > truth->points[truth->count - 1].x;
    double sign = is_turned ? -1 : 1;
    curve side = {room, 0};
    for (int64_t index = 0; index < truth->count; index++) {
        point next = truth->points[is_turned ? truth->count - 1 - index : index];
        if (sign * next.x >= 0) {
            side.points[side.count++] = (point){sign * next.x, sign * next.y};
        }
    }
    if (side.count >= 2 && side.count < truth->count) {
        try_form(truth, &side, (candidate){AK_ANE_FROM_ZERO, 0, true}, best);
    }
}

/* The function at every fp16 of the interval. */
static anekit_status sample(anekit_pointwise *function, void *user, double low, double high,
                            curve *truth) {
    int largest = (int)AK_HALF_INFINITY - 1;
    for (int rank = -largest; rank <= largest; rank++) {
        double x =
            ak_ane_read((uint16_t)(rank < 0 ? AK_HALF_SIGN | (unsigned)-rank : (unsigned)rank));
        if (x < low || x > high) {
            continue;
        }
        double y = function(user, x);
        if (!(fabs(y) <= AK_FP16_MAX)) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "the function is %g at %g, which fp16 cannot hold; narrow the interval",
                           y, x);
        }
        truth->points[truth->count++] = (point){x, y};
    }
    if (truth->count < 2) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "fewer than two fp16 numbers lie from %g to %g",
                       low, high);
    }
    return ANEKIT_OK;
}

anekit_status anekit_activation_fit(anekit_pointwise *function, void *user, double low, double high,
                                    anekit_activation *out_table,
                                    anekit_activation_error *out_error) {
    AK_REQUIRE(function);
    AK_REQUIRE(out_table);
    if (!(low < high)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a fit needs low below high");
    }
    curve truth = {ak_alloc(2 * (size_t)AK_HALF_PATTERNS, sizeof(point)), 0};
    if (truth.points == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = sample(function, user, low, high, &truth);
    if (status == ANEKIT_OK) {
        best_fit best = {0};
        try_form(&truth, &truth, (candidate){AK_ANE_AROUND_ZERO, SEGMENTS / 2}, &best);
        try_form(&truth, &truth, (candidate){AK_ANE_FROM_ZERO, 0}, &best);
        try_form(&truth, &truth, (candidate){AK_ANE_UP_TO_ZERO, SEGMENTS}, &best);
        try_odd(&truth, truth.points + AK_HALF_PATTERNS, &best);
        *out_table = (anekit_activation){0};
        memcpy(out_table, &best.table, sizeof best.table);
        if (out_error != NULL) {
            *out_error = best.error;
        }
    }
    ak_free(truth.points);
    return status;
}

double anekit_activation_apply(const anekit_activation *table, double x) {
    ak_ane_table words;
    memcpy(&words, table, sizeof words);
    return ak_fp16_to_float(ak_ane_table_apply(&words, ak_fp16_from_double(x)));
}
