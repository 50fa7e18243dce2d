/* For tests that link the stand-in. */
#ifndef TESTS_SUPPORT_STANDIN_LEAKS_H
#define TESTS_SUPPORT_STANDIN_LEAKS_H

#include "standin/standin.h"
#include "support/testing.h"

/* Lists a cmocka test after which nothing may be left, and the stand-in is put back as it was. */
#define leak_test(test) cmocka_unit_test_teardown(test, nothing_leaked)

static inline int nothing_leaked(void **state) {
    (void)state;
    standin_reset();
    for (standin_setting setting = 0; setting < STANDIN_TRACE; setting++) {
        standin_set(setting, NULL);
    }
    const char *leak = standin_leak();
    if (leak != NULL) {
        print_error("leaked: %s\n", leak);
    }
    return leak != NULL;
}

#endif
