#include "train/run/curve.h"

#include <inttypes.h>
#include <math.h>

#include "base/checked.h"
#include "base/file.h"

/* Coordinates are whole tenths of a pixel, so that no locale can put a comma in one. */
enum {
    WIDTH = 8000,
    HEIGHT = 4500,
    LEFT = 700,
    RIGHT = WIDTH - 350,
    TOP = 600,
    BOTTOM = HEIGHT - 600,
};

#define MOST_POINTS 500 /* more steps than this are averaged in runs */
#define MOST_TICKS 8
#define TRAINING_COLOUR "#2a6fbb"
#define VALIDATION_COLOUR "#c8500a"

/* From `first` ticks to `last` ticks. */
typedef struct axis {
    double tick;
    int64_t first;
    int64_t last;
} axis;

typedef struct plot {
    ak_text svg;
    int64_t steps;
    axis losses;
} plot;

/* The least of 1, 2 or 5 times a power of ten that does not crowd the range. */
static double tick_for(double range) {
    double least = range / MOST_TICKS;
    double power = pow(10, floor(log10(least)));
    return power * (least <= power ? 1 : least <= 2 * power ? 2 : least <= 5 * power ? 5 : 10);
}

static bool is_drawn(double loss) {
    return loss >= 0 && loss < 1e9;
}

static void widen(double loss, double *low, double *high) {
    if (is_drawn(loss)) {
        *low = fmin(*low, loss);
        *high = fmax(*high, loss);
    }
}

static axis loss_axis(const ak_metrics *metrics, double initial_loss) {
    double low = INFINITY;
    double high = 0;
    widen(initial_loss, &low, &high);
    for (size_t i = 0; i < metrics->count; i++) {
        widen(metrics->points[i].loss, &low, &high);
        widen(metrics->points[i].validation_loss, &low, &high);
    }
    low = fmin(low, high);
    double tick = tick_for(fmax(high - low, 0.01));
    return (axis){tick, (int64_t)floor(low / tick), (int64_t)floor(high / tick) + 1};
}

static long x_of(const plot *self, double step) {
    return lround(LEFT + (RIGHT - LEFT) * step / (double)self->steps);
}

static long y_of(const plot *self, double loss) {
    const axis *losses = &self->losses;
    double share =
        (loss / losses->tick - (double)losses->first) / (double)(losses->last - losses->first);
    return lround(BOTTOM - (BOTTOM - TOP) * share);
}

static void draw_axes(plot *self) {
    ak_text *svg = &self->svg;
    for (int64_t tick = self->losses.first; tick <= self->losses.last; tick++) {
        double loss = (double)tick * self->losses.tick;
        long y = y_of(self, loss);
        ak_text_format(svg, "<path d='M%d %ldH%d' stroke='#ddd' stroke-width='10'/>", LEFT, y,
                       RIGHT);
        ak_text_format(svg, "<text x='%d' y='%ld' text-anchor='end'>%g</text>\n", LEFT - 80, y + 45,
                       loss);
    }
    int64_t stride = ak_max(llround(tick_for((double)self->steps)), 1);
    for (int64_t step = 0; step <= self->steps; step += stride) {
        long x = x_of(self, (double)step);
        ak_text_format(svg, "<path d='M%ld %dv60' stroke='#888' stroke-width='10'/>", x, BOTTOM);
        ak_text_format(svg, "<text x='%ld' y='%d' text-anchor='middle'>%" PRId64 "</text>\n", x,
                       BOTTOM + 220, step);
    }
    ak_text_format(svg, "<text x='%d' y='%d' text-anchor='middle'>step</text>\n",
                   (LEFT + RIGHT) / 2, BOTTOM + 460);
    ak_text_format(svg, "<text x='%d' y='%d' font-weight='bold'>Loss, in nats a token</text>\n",
                   LEFT, TOP - 240);
}

static void begin_line(plot *self, const char *colour) {
    ak_text_format(&self->svg,
                   "<polyline fill='none' stroke='%s' stroke-width='16' stroke-linejoin='round' "
                   "points='",
                   colour);
}

static void add_vertex(plot *self, double step, double loss) {
    if (is_drawn(loss)) {
        ak_text_format(&self->svg, "%ld,%ld ", x_of(self, step), y_of(self, loss));
    }
}

static void draw_training(plot *self, const ak_metrics *metrics) {
    size_t run = metrics->count / MOST_POINTS + 1;
    begin_line(self, TRAINING_COLOUR);
    for (size_t start = 0; start < metrics->count; start += run) {
        double steps = 0;
        double losses = 0;
        double count = 0;
        for (size_t i = start; i < start + run && i < metrics->count; i++) {
            if (is_drawn(metrics->points[i].loss)) {
                steps += (double)metrics->points[i].step;
                losses += metrics->points[i].loss;
                count++;
            }
        }
        add_vertex(self, steps / fmax(count, 1), count > 0 ? losses / count : NAN);
    }
    ak_text_format(&self->svg, "'/>\n<text x='%d' y='%d' fill='%s'>training</text>\n", RIGHT - 2600,
                   TOP - 240, TRAINING_COLOUR);
}

static void draw_validation(plot *self, const ak_metrics *metrics,
                            const anekit_progress *progress) {
    begin_line(self, VALIDATION_COLOUR);
    add_vertex(self, 0, progress->initial_validation_loss);
    for (size_t i = 0; i < metrics->count; i++) {
        add_vertex(self, (double)metrics->points[i].step, metrics->points[i].validation_loss);
    }
    ak_text_format(&self->svg,
                   "' stroke-dasharray='50' marker-start='url(#dot)' marker-mid='url(#dot)' "
                   "marker-end='url(#dot)'/>\n");
    ak_text_format(&self->svg,
                   "<text x='%d' y='%d' fill='%s' text-anchor='end'>validation, last %.3f</text>\n",
                   RIGHT, TOP - 240, VALIDATION_COLOUR, progress->validation_loss);
}

anekit_status ak_curve_save(const char *path, const ak_metrics *metrics,
                            const anekit_progress *progress) {
    plot self = {.steps = progress->steps,
                 .losses = loss_axis(metrics, progress->initial_validation_loss)};
    ak_text_format(&self.svg,
                   "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' "
                   "viewBox='0 0 %d %d' font-family='sans-serif' font-size='140' fill='#333'>\n"
                   "<title>Loss by step</title>\n"
                   "<marker id='dot' viewBox='-1 -1 2 2' markerWidth='4' markerHeight='4'>"
                   "<circle r='1' fill='" VALIDATION_COLOUR "'/></marker>\n"
                   "<rect width='100%%' height='100%%' fill='#fff'/>\n",
                   WIDTH / 10, HEIGHT / 10, WIDTH, HEIGHT);
    draw_axes(&self);
    draw_training(&self, metrics);
    if (progress->validation_tokens > 0) {
        draw_validation(&self, metrics, progress);
    }
    ak_text_format(&self.svg, "</svg>\n");
    anekit_status status = self.svg.status;
    if (status == ANEKIT_OK) {
        status = ak_file_write(path, self.svg.data, self.svg.size);
    }
    ak_text_free(&self.svg);
    return status;
}
