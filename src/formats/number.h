/* Numbers as text, whatever the process's locale. The text need not end in a zero byte. */
#ifndef AK_FORMATS_NUMBER_H
#define AK_FORMATS_NUMBER_H

#include "base/text.h"
#include "ir/type.h"

/* Decimal digits alone. False if there are none, or something else, or they exceed 64 bits. */
bool ak_parse_digits(const char *text, size_t length, uint64_t *out_value);

/* Reads a decimal, a C99 hex float, "inf" or "nan" into an element of a numeric array. Floats are
 * rounded to the array's type; an integer must be written as one, and must fit. */
anekit_status ak_parse_element(const char *text, size_t length, const anekit_array *array,
                               int64_t index);

/* Writes an element of a numeric or boolean array exactly: floats go in hex. */
void ak_print_element(ak_text *text, const anekit_array *array, int64_t index);

#endif
