/* A temporary folder for one test. Any failure fails the test. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include <stddef.h>

/* Lists a cmocka test that gets a new folder, which is removed when it ends. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_create, scratch_remove)

int scratch_create(void **state);
int scratch_remove(void **state);

/* The path of `name` in the folder; valid until the test ends. */
const char *scratch_path(const char *name);

/* These make the folders above the file, and return its path. */
const char *scratch_write(const char *name, const void *data, size_t size);
const char *scratch_write_text(const char *name, const char *text);

/* How many entries the folder `name` has. */
int scratch_count(const char *name);

#endif
