#include "support/testing.h"
#include "target/tiling.h"

static void channels_fill_the_cores_before_the_lanes(void **state) {
    (void)state;
    static const struct {
        int64_t filters;
        int64_t side;
        ak_channel_groups groups;
    } cases[] = {{1, 64, {1, 1, 1}},     {3, 64, {4, 1, 1}},     {17, 64, {16, 2, 1}},
                 {160, 64, {16, 16, 1}}, {513, 64, {16, 16, 3}}, {513, 8, {16, 32, 2}}};
    for (size_t index = 0; index < sizeof cases / sizeof *cases; index++) {
        ak_channel_groups groups = ak_group_channels(ak_chip_get(AK_CHIP_M4), cases[index].filters,
                                                     cases[index].side, cases[index].side);
        assert_int_equal(groups.cores, cases[index].groups.cores);
        assert_int_equal(groups.lanes, cases[index].groups.lanes);
        assert_int_equal(groups.passes, cases[index].groups.passes);
    }
}

static void strips_fit_on_the_chip(void **state) {
    (void)state;
    const ak_chip *chip = ak_chip_get(AK_CHIP_M4);
    assert_int_equal(ak_strip_length(chip, 1 << 20, 64, 1), 64);
    assert_int_equal(ak_strip_length(chip, 8 << 20, 64, 1), 13);
    assert_int_equal(ak_strip_length(chip, 8 << 20, 2, 1), 0);
    for (int64_t extent = 1000; extent < 16000; extent += 777) {
        int64_t length = ak_strip_length(chip, extent * 4096, extent, 128);
        assert_true(length > 0 && length % 128 == 0);
        assert_true(length * 4096 <= ak_resident_bytes(chip));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(channels_fill_the_cores_before_the_lanes),
                                       cmocka_unit_test(strips_fit_on_the_chip)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
