/* Answers that a Mac might give and the stand-in does not: layouts and staging folders. */
#include "base/checked.h"
#include "base/file.h"
#include "engines/ane/device.h"
#include "engines/ane/foundation.h"
#include "engines/ane/layout.h"
#include "engines/ane/staging.h"
#include "support/scratch.h"
#include "support/testing.h"

#define DICTIONARY(...)                                                                            \
    ak_ns_dictionary((const ak_ns_entry[]){__VA_ARGS__},                                           \
                     sizeof((const ak_ns_entry[]){__VA_ARGS__}) / sizeof(ak_ns_entry))

/* Batches, depth, channels, height and width; then the strides of the first four, in bytes. */
typedef struct reported {
    int64_t extents[5];
    int64_t strides[4];
} reported;

static ak_id describe(const reported *shape) {
    static const char *const keys[] = {"Batches",     "Depth",       "Channels",
                                       "Height",      "Width",       "BatchStride",
                                       "DepthStride", "PlaneStride", "RowStride"};
    ak_ns_entry entries[AK_NS_MAX_ENTRIES] = {{"Name", ak_ns_string("x")},
                                              {"Type", ak_ns_string("Float16")}};
    size_t count = 2;
    for (size_t i = 0; shape != NULL && i < AK_COUNT_OF(keys); i++) {
        int64_t value = i < 5 ? shape->extents[i] : shape->strides[i - 5];
        entries[count++] = (ak_ns_entry){keys[i], ak_ns_number(value)};
    }
    return ak_ns_dictionary(entries, count);
}

/* Reads the layout of a program whose one input is its second symbol. */
static anekit_status read_input(const char *list, const reported *shape, ak_ane_port *port) {
    assert_ok(ak_ane_probe());
    void *pool = ak_objc.push_pool();
    ak_id tensor = describe(shape);
    ak_id network = DICTIONARY({list, ak_ns_array(&tensor, 1)});
    ak_id symbols[] = {ak_ns_string("x0"), ak_ns_string("x")};
    ak_id description = DICTIONARY({"kANEFModelInputSymbolsArrayKey", ak_ns_array(symbols, 2)});
    ak_id attributes = DICTIONARY({"NetworkStatusList", ak_ns_array(&network, 1)},
                                  {"ANEFModelDescription", description});
    port->name = "x";
    anekit_status status = ak_ane_layout_read(attributes, &(ak_ane_layout){port, 1, 1});
    ak_objc.pop_pool(pool);
    return status;
}

static void any_rank_maps_onto_the_five_axes(void **state) {
    (void)state;
    static const struct {
        anekit_type type;
        reported shape;
        int64_t strides[5];
    } cases[] = {
        {{ANEKIT_FP16, 2, {3, 5}}, {{1, 1, 1, 3, 5}, {192, 192, 192, 64}}, {32, 1}},
        {{ANEKIT_FP16, 2, {3, 5}}, {{3, 1, 5, 1, 1}, {320, 320, 64, 64}}, {160, 32}},
        {{ANEKIT_FP16, 3, {2, 3, 5}}, {{1, 1, 1, 6, 5}, {384, 384, 384, 64}}, {96, 32, 1}},
        {{ANEKIT_FP16, 5, {2, 3, 3, 2, 5}},
         {{2, 3, 3, 2, 5}, {1152, 384, 128, 64}},
         {576, 192, 64, 32, 1}},
    };
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        ak_ane_port port = {.type = cases[i].type};
        assert_ok(read_input("LiveInputList", &cases[i].shape, &port));
        assert_memory_equal(port.strides, cases[i].strides, sizeof cases[i].strides);
        assert_int_equal(port.symbol, 1);
    }
}

static void the_surface_covers_every_batch(void **state) {
    (void)state;
    ak_ane_port port = {.type = {ANEKIT_FP16, 4, {2, 1, 1, 5}}};
    assert_ok(
        read_input("LiveInputList", &(reported){{2, 1, 1, 1, 5}, {40000, 64, 64, 64}}, &port));
    assert_int_equal(port.size, 2 * 65536);
}

static void an_impossible_layout_is_an_error(void **state) {
    (void)state;
    static const struct {
        reported shape;
        const char *cause;
    } cases[] = {
        {{{1, 1, 1, 5, 3}, {320, 320, 320, 64}}, "its shape is 1x1x1x5x3"},
        {{{2, 1, 1, 3, 5}, {192, 192, 192, 64}}, "its shape is 2x1x1x3x5"},
        {{{1, 1, 1, 3, 5}, {192, 192, 192, 8}}, "a stride of 8 bytes"},
        {{{1, 1, 1, 3, 5}, {192, 192, 192, 33}}, "a stride of 33 bytes"},
        {{{1, 1, 1, 3, 5}, {INT64_MAX, 192, 192, 64}}, "absurd"},
    };
    for (size_t i = 0; i < AK_COUNT_OF(cases); i++) {
        ak_ane_port port = {.type = {ANEKIT_FP16, 2, {3, 5}}};
        assert_fails(read_input("LiveInputList", &cases[i].shape, &port), ANEKIT_FAILED,
                     cases[i].cause);
    }
}

static void a_single_element_may_be_a_parameter(void **state) {
    (void)state;
    ak_ane_port port = {.type = {ANEKIT_FP16, 4, {1, 1, 1, 1}}};
    assert_ok(read_input("LiveInputParamList", NULL, &port));
    assert_int_equal(port.size, 65536);
    assert_int_equal(port.strides[3], 1);
    port.type.dims[3] = 2;
    assert_fails(read_input("LiveInputParamList", NULL, &port), ANEKIT_FAILED, "absent");
    assert_fails(read_input("LiveStateList", NULL, &port), ANEKIT_FAILED, "not listed");
}

static void release_folder(bool is_exclusive) {
    scratch_write_text("tmp/model/model.mil", "ours");
    scratch_write_text("tmp/model/weights/weight.bin", "ours");
    scratch_write_text("tmp/model/other", "whose?");
    ak_staging staging = {.folder = scratch_path("tmp/model"),
                          .is_exclusive = is_exclusive,
                          .lock_path = scratch_path("tmp/lock")};
    assert_ok(ak_staging_acquire(&staging));
    ak_staging_free(&staging);
}

static void only_a_folder_named_after_the_program_is_emptied(void **state) {
    (void)state;
    release_folder(false);
    assert_int_equal(scratch_count("tmp/model"), 1);
    assert_true(ak_path_exists(scratch_path("tmp/model/other")));
    release_folder(true);
    assert_int_equal(scratch_count("tmp"), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_rank_maps_onto_the_five_axes),
        cmocka_unit_test(the_surface_covers_every_batch),
        cmocka_unit_test(an_impossible_layout_is_an_error),
        cmocka_unit_test(a_single_element_may_be_a_parameter),
        scratch_test(only_a_folder_named_after_the_program_is_emptied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
