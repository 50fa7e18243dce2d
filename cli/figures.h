/* Figures and names as reports write them. */
#ifndef CLI_FIGURES_H
#define CLI_FIGURES_H

#include <stddef.h>

/* 0 unless `whole` is above 0. */
static inline double cli_ratio(double part, double whole) {
    return whole > 0 ? part / whole : 0;
}

typedef struct cli_figure {
    char text[32];
} cli_figure;

/* Three digits and a unit: "1.25 ms", "18.8 TFLOPS". */
cli_figure cli_time(double microseconds);
cli_figure cli_energy(double millijoules);
cli_figure cli_amount(double value, const char *unit);

#define CLI_WHOLE_LINE 400

typedef struct cli_line_text {
    char text[CLI_WHOLE_LINE + 1];
} cli_line_text;

/* Text from a model on one line of at most `width` bytes. */
cli_line_text cli_line(const char *text, size_t width);

#endif
