/* Figures and names as the reports of `plan` write them. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "plan.h"

static cli_figure with_unit(double value, const char *prefix, const char *unit) {
    double size = fabs(value);
    int decimals = size == 0 ? 0 : (size < 99.95) + (size < 9.995);
    cli_figure figure;
    snprintf(figure.text, sizeof figure.text, "%.*f %s%s", decimals, value, prefix, unit);
    return figure;
}

/* `prefixes` are a thousand apart, and end in a null pointer. */
static cli_figure scaled(double value, const char *const *prefixes, const char *unit) {
    for (; fabs(value) >= 999.5 && prefixes[1] != NULL; prefixes++) {
        value /= 1000;
    }
    return with_unit(value, *prefixes, unit);
}

cli_figure cli_time(double microseconds) {
    return scaled(microseconds, (const char *[]){"u", "m", "", NULL}, "s");
}

cli_figure cli_amount(double value, const char *unit) {
    return scaled(value, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit);
}

/* The end of a long name says more than its start, which its neighbours share. */
cli_line_text cli_line(const char *text, size_t width) {
    static const char gap[] = "...";
    size_t length = strlen(text);
    bool is_cut = length > width;
    if (is_cut) {
        text += length - (width - strlen(gap));
        while ((*text & 0xc0) == 0x80) {
            text++;
        }
    }
    cli_line_text line;
    snprintf(line.text, sizeof line.text, "%s%s", is_cut ? gap : "", text);
    for (char *at = strchr(line.text, '\n'); at != NULL; at = strchr(at, '\n')) {
        *at = '?';
    }
    return line;
}
