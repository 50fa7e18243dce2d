/* Fitting a table to a callback. */
#include <math.h>

#include "anekit/activation.h"
#include "base/fp16.h"
#include "support/testing.h"

typedef struct function {
    double (*of)(double);
} function;

static double call(void *context, double x) {
    return ((const function *)context)->of(x);
}

static double cube(double x) {
    return x * x * x;
}

static double relu6(double x) {
    return fmin(fmax(x, 0), 6);
}

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

/* Also checks that the report is the table's true largest error. */
static double fitted_error(double (*of)(double), double low, double high) {
    anekit_activation table;
    anekit_activation_error error;
    assert_ok(anekit_activation_fit(call, &(function){of}, low, high, &table, &error));
    double largest = 0;
    for (int bits = 0; bits <= UINT16_MAX; bits++) {
        double x = ak_fp16_to_float((uint16_t)bits);
        if (x >= low && x <= high) {
            largest = fmax(largest, fabs(anekit_activation_apply(&table, x) - of(x)));
        }
    }
    assert_true(largest == error.max_error);
    return largest;
}

static void fits_are_as_close_as_their_knots_allow(void **state) {
    (void)state;
    /* Odd symmetry gives knots 1/16 apart: h^2 f'' / 16 is 0.003, and rounding near 8 adds 0.004.
     */
    assert_true(fitted_error(cube, -2, 2) < 0.007);
    assert_true(fitted_error(relu6, -8, 8) == 0);
    /* Apple's own tables err by 3.4e-3 and 1.6e-3. */
    assert_true(fitted_error(sigmoid, -8, 8) < 3e-3);
    assert_true(fitted_error(tanh, -4, 4) < 1.4e-3);
    assert_true(fitted_error(exp, -4, 0) < 1.6e-3);
    assert_true(fitted_error(log, 1, 2) < 1e-3);
    assert_true(fitted_error(sin, -0.01, 0.01) < 2e-5);
}

static void what_cannot_be_fitted_is_refused(void **state) {
    (void)state;
    anekit_activation table;
    assert_fails(anekit_activation_fit(call, &(function){log}, 0, 1, &table, NULL),
                 ANEKIT_INVALID_ARGUMENT, "the function is -inf at 0");
    assert_fails(anekit_activation_fit(call, &(function){cube}, 1, 1.0001, &table, NULL),
                 ANEKIT_INVALID_ARGUMENT, "fewer than two");
    assert_fails(anekit_activation_fit(call, &(function){cube}, 1, NAN, &table, NULL),
                 ANEKIT_INVALID_ARGUMENT, "low below high");
    const double x[] = {0, 1, 1};
    const double y[] = {0, 1, 2};
    assert_fails(anekit_activation_fit_samples(x, y, 3, &table, NULL), ANEKIT_INVALID_DATA,
                 "two values at 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fits_are_as_close_as_their_knots_allow),
        cmocka_unit_test(what_cannot_be_fitted_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
