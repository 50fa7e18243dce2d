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

static void test_forms(void **state) {
    (void)state;
    static const char *const spellings[] = {"M4 Pro", "m4-pro", "m4_pro", "M4PRO", "Apple M4 Pro "};
    ak_variant variant;
    for (size_t i = 0; i < sizeof spellings / sizeof *spellings; i++) {
        assert_ok(ak_variant_find(spellings[i], &variant));
        assert_string_equal(ak_variant_label(variant), "M4 Pro");
    }
    assert_ok(ak_variant_find("m1-ultra", &variant));
    assert_string_equal(ak_variant_label(variant), "M1 Ultra");
    assert_fails(ak_variant_find("m4 professional", &variant), ANEKIT_INVALID_ARGUMENT, "m4-pro");
    assert_fails(ak_variant_find("m4 pro max", &variant), ANEKIT_INVALID_ARGUMENT, "m4-pro");
    assert_fails(ak_variant_find("", &variant), ANEKIT_INVALID_ARGUMENT, "unknown chip");
}

static void test_processor_names(void **state) {
    (void)state;
    assert_int_equal(ak_variant_from_brand("Apple M1").chip->id, AK_CHIP_M1);
    assert_int_equal(ak_variant_from_brand("Apple M3 Pro").chip->id, AK_CHIP_M3);
    assert_int_equal(ak_variant_from_brand("Apple M12 Ultra").chip->id, AK_CHIP_M6);
    assert_null(ak_variant_from_brand("Apple Mac").chip);
    assert_null(ak_variant_from_brand("Intel(R) Core(TM) i9-9980HK").chip);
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
        cmocka_unit_test(test_forms),
        cmocka_unit_test(test_processor_names),
        cmocka_unit_test(test_peaks_are_the_published_ones),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
