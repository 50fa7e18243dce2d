/* The survey of JSON text that comes before parsing. */
#include <stdlib.h>
#include <string.h>

#include "base/memory_testing.h"
#include "formats/json_limits.h"
#include "support/testing.h"

static anekit_status check_repeated(const char *start, const char *piece, size_t count,
                                    const char *end) {
    size_t size = strlen(start) + count * strlen(piece) + strlen(end);
    char *text = malloc(size + 1);
    assert_non_null(text);
    char *at = stpcpy(text, start);
    for (size_t i = 0; i < count; i++) {
        at = stpcpy(at, piece);
    }
    (void)stpcpy(at, end);
    anekit_status status = ak_json_check_limits(text, size);
    free(text);
    return status;
}

static int have_enough_memory(void **state) {
    (void)state;
    ak_pretend_memory((uint64_t)1 << 40);
    return 0;
}

static void members_are_counted_for_each_object(void **state) {
    (void)state;
    assert_ok(check_repeated("{\"a\":{", "\"\":0,", AK_MAX_JSON_MEMBERS - 1, "\"\":{\"\":0}}}"));
    assert_fails(check_repeated("{\"a\":[{}],", "\"\":0,", AK_MAX_JSON_MEMBERS - 1, "\"\":0}"),
                 ANEKIT_LIMIT, "more than 4194304 members");
    assert_ok(check_repeated("[", "{\"\":0},", AK_MAX_JSON_MEMBERS + 1, "0]"));
}

static void what_is_in_a_string_does_not_count(void **state) {
    (void)state;
    assert_ok(check_repeated("{\"", ":", AK_MAX_JSON_MEMBERS + 1, "\":0}"));
    assert_ok(check_repeated("{\"\\\\\\\"", ":", AK_MAX_JSON_MEMBERS + 1, "\":0}"));
    assert_fails(check_repeated("{\"\\\\\"", ":", AK_MAX_JSON_MEMBERS + 1, ""), ANEKIT_LIMIT,
                 "members");
}

static void faults_of_syntax_are_left_to_the_parser(void **state) {
    (void)state;
    static const char *const pieces[] = {"[", "{", "]", "\"", "\\", "\"\\", "1", "\xff"};
    for (size_t i = 0; i < sizeof pieces / sizeof *pieces; i++) {
        assert_ok(check_repeated("", pieces[i], 1, ""));
        assert_ok(check_repeated("", pieces[i], 5001, ""));
    }
}

static void room_is_needed_for_values_and_for_the_longest_token(void **state) {
    (void)state;
    const size_t megabyte = 1 << 20;
    ak_pretend_memory(16 * megabyte);
    assert_ok(check_repeated("[", " ", 8 * megabyte, "]"));
    assert_ok(check_repeated("[", "\"sixteen letters.\",", 4 * megabyte / 19, "0]"));
    assert_fails(check_repeated("[\"", "a", 4 * megabyte, "\"]"), ANEKIT_LIMIT, "memory");
    assert_fails(check_repeated("[0.", "1", 5 * megabyte, "]"), ANEKIT_LIMIT, "memory");
    assert_fails(check_repeated("[", "{},", megabyte / 8, "0]"), ANEKIT_LIMIT, "memory");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(members_are_counted_for_each_object),
        cmocka_unit_test(what_is_in_a_string_does_not_count),
        cmocka_unit_test(faults_of_syntax_are_left_to_the_parser),
        cmocka_unit_test(room_is_needed_for_values_and_for_the_longest_token),
    };
    return cmocka_run_group_tests(tests, have_enough_memory, NULL);
}
