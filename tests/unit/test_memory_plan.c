#include "base/memory.h"
#include "base/random.h"
#include "passes/memory_plan.h"
#include "support/testing.h"

#define COUNT 700

static void live_values_never_overlap(void **state) {
    (void)state;
    static ak_lifetime values[COUNT];
    for (uint64_t seed = 0; seed < 12; seed++) {
        ak_random random = {seed};
        for (size_t i = 0; i < COUNT; i++) {
            size_t first = (size_t)ak_random_below(&random, 200);
            size_t span = (size_t)ak_random_below(&random, (int64_t)1 << seed);
            values[i] = (ak_lifetime){1 + ak_random_below(&random, 5000), first, first + span};
        }
        int64_t size = 0;
        assert_ok(ak_plan_memory(values, COUNT, &size));
        for (const ak_lifetime *a = values; a < values + COUNT; a++) {
            assert_true(a->offset % AK_ALIGNMENT == 0 && a->offset + a->size <= size);
            for (const ak_lifetime *b = values; b < a; b++) {
                assert_true(a->last < b->first || b->last < a->first ||
                            a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
            }
        }
    }
}

static void a_chain_needs_two_buffers(void **state) {
    (void)state;
    static ak_lifetime values[COUNT];
    for (size_t i = 0; i < COUNT; i++) {
        values[i] = (ak_lifetime){4096, i, i + 1};
    }
    int64_t size = 0;
    assert_ok(ak_plan_memory(values, COUNT, &size));
    assert_int_equal(size, 2 * 4096);
}

static void more_than_the_machine_has_is_refused(void **state) {
    (void)state;
    ak_lifetime values[] = {{INT64_MAX, 0, 1}, {INT64_MAX, 0, 1}};
    int64_t size = 0;
    assert_fails(ak_plan_memory(values, 2, &size), ANEKIT_LIMIT, "GiB");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_values_never_overlap),
        cmocka_unit_test(a_chain_needs_two_buffers),
        cmocka_unit_test(more_than_the_machine_has_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
