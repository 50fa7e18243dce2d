#include "support/testing.h"
#include "target/chip.h"

static void test_names(void **state) {
    (void)state;
    const ak_chip *chip = NULL;
    for (ak_chip_id id = 0; id < AK_CHIP_COUNT; id++) {
        assert_ok(ak_chip_find(ak_chip_get(id)->label, &chip));
        assert_int_equal(chip->id, id);
    }
    assert_ok(ak_chip_find(NULL, &chip));
    assert_ptr_equal(chip, ak_chip_default());
    assert_fails(ak_chip_find("m7", &chip), ANEKIT_INVALID_ARGUMENT, "m1 to m6");
    assert_null(chip);
}

static void test_processor_names(void **state) {
    (void)state;
    assert_int_equal(ak_chip_from_brand("Apple M1")->id, AK_CHIP_M1);
    assert_int_equal(ak_chip_from_brand("Apple M3 Pro")->id, AK_CHIP_M3);
    assert_int_equal(ak_chip_from_brand("Apple M12 Ultra")->id, AK_CHIP_M6);
    assert_null(ak_chip_from_brand("Apple Mac"));
    assert_null(ak_chip_from_brand("Intel(R) Core(TM) i9-9980HK"));
}

static void test_peaks_are_the_published_ones(void **state) {
    (void)state;
    assert_float_equal(ak_chip_peak_flops(ak_chip_get(AK_CHIP_M1)) / 1e12, 11.7, 0.05);
    assert_float_equal(ak_chip_peak_flops(ak_chip_get(AK_CHIP_M4)) / 1e12, 19.4, 0.05);
    assert_float_equal(ak_chip_peak_flops(ak_chip_get(AK_CHIP_M6)) / 1e12, 21.1, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_names),
        cmocka_unit_test(test_processor_names),
        cmocka_unit_test(test_peaks_are_the_published_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
