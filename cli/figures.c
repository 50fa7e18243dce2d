#include "figures.h"

#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static const char *const small_prefixes[] = {"u", "m", "", NULL};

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
    return scaled(microseconds, small_prefixes, "s");
}

cli_figure cli_energy(double millijoules) {
    return scaled(1000 * millijoules, small_prefixes, "J");
}

cli_figure cli_amount(double value, const char *unit) {
    return scaled(value, (const char *[]){"", "k", "M", "G", "T", "P", NULL}, unit);
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* Long names differ at either end, so it is the middle that goes. */
cli_line_text cli_line(const char *text, size_t width) {
    size_t length = strlen(text);
    size_t head = length > width ? (width - strlen("...")) * 2 / 3 : length;
    size_t tail = length > width ? length - (width - strlen("...") - head) : length;
    while (head > 0 && continues_character(text[head])) {
        head--;
    }
    while (continues_character(text[tail])) {
        tail++;
    }
    cli_line_text line;
    snprintf(line.text, sizeof line.text, "%.*s%s%s", (int)head, text, length > width ? "..." : "",
             text + tail);
    for (char *at = strchr(line.text, '\n'); at != NULL; at = strchr(at, '\n')) {
        *at = '?';
    }
    return line;
}
