/* cmocka, with assertions on anekit's statuses. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "anekit/status.h"

#define assert_ok(status) check_status(status, ANEKIT_OK, "", __FILE__, __LINE__)

/* The call must fail in this way, with `text` in its message. */
#define assert_fails(status, expected, text)                                                       \
    check_status(status, expected, text, __FILE__, __LINE__)

void check_status(anekit_status status, anekit_status expected, const char *text, const char *file,
                  int line);

#endif
