/* The 33-knot tables from which the Neural Engine computes every curved function. */
#ifndef AK_KERNELS_ANE_TABLE_H
#define AK_KERNELS_ANE_TABLE_H

#include <stdbool.h>
#include <stdint.h>

#define AK_ANE_KNOTS 33
#define AK_ANE_TABLE_WORDS 43

/* The 43 words, in the order in which a compiled program stores them. All but the last two are
 * fp16. A pair is for the low side, then the high side. */
typedef struct ak_ane_table {
    uint16_t limits[2];
    uint16_t beyond[2]; /* the result at or beyond each limit */
    uint16_t knots[AK_ANE_KNOTS];
    struct {
        uint16_t slope;
        uint16_t intercept;
    } lines[2];       /* between the knots and each limit */
    uint16_t density; /* signed log2 of the knots in one unit of input, or AK_ANE_NO_KNOTS */
    uint16_t mode;    /* an ak_ane_table_function, with an ak_ane_table_domain */
} ak_ane_table;

_Static_assert(sizeof(ak_ane_table) == AK_ANE_TABLE_WORDS * sizeof(uint16_t), "no padding");

/* The two lines alone, meeting at zero. */
#define AK_ANE_NO_KNOTS 0x40

/* How an input finds its place among the knots. */
typedef enum ak_ane_table_function {
    AK_ANE_FROM_ZERO = 0, /* the first knot is at zero */
    AK_ANE_AROUND_ZERO = 1,
    AK_ANE_UP_TO_ZERO = 2,
    AK_ANE_SQUARE_ROOT = 5,
    AK_ANE_INVERSE_ROOT = 6,
    AK_ANE_RECIPROCAL = 7,
    AK_ANE_LOGARITHM = 9,
    AK_ANE_POWER_OF_TWO = 10,
    AK_ANE_FUNCTION_MASK = 15,
} ak_ane_table_function;

typedef enum ak_ane_table_domain {
    AK_ANE_ANY_SIGN = 0,
    AK_ANE_ODD = 3 << 5,          /* looks up the magnitude and restores the sign */
    AK_ANE_NOT_NEGATIVE = 6 << 5, /* a negative input gives 0 */
    AK_ANE_DOMAIN_MASK = 7 << 5,
} ak_ane_table_domain;

typedef enum ak_ane_table_id {
    /* These nine equal the tables that Apple's compiler emits, word for word. */
    AK_ANE_TABLE_SIGMOID,
    AK_ANE_TABLE_TANH,
    AK_ANE_TABLE_GELU,
    AK_ANE_TABLE_SILU,
    AK_ANE_TABLE_EXP2,
    AK_ANE_TABLE_LOG2,
    AK_ANE_TABLE_SQRT,
    AK_ANE_TABLE_RSQRT,
    AK_ANE_TABLE_RECIPROCAL,
    /* These two give the largest error measured on hardware; their words are not published. */
    AK_ANE_TABLE_ERF,
    AK_ANE_TABLE_QUARTER_SINE, /* sin(x * pi / 2), for x from 0 to 1 */
    AK_ANE_TABLE_COUNT,
} ak_ane_table_id;

const ak_ane_table *ak_ane_table_get(ak_ane_table_id id);

/* Fills the knots with `function`, at the inputs that the table's density and mode imply. */
void ak_ane_table_sample(ak_ane_table *table, double (*function)(double));

/* False if the density or the mode holds a value whose meaning is not known. */
bool ak_ane_table_is_known(const ak_ane_table *table);

/* The hardware's result, from the words alone. Safe on any words; 0 for an unknown function. */
uint16_t ak_ane_table_apply(const ak_ane_table *table, uint16_t x);

/* The same for an input that has not been rounded to fp16. */
uint16_t ak_ane_table_apply_wide(const ak_ane_table *table, double x);

#endif
