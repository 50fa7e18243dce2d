/* Cut and corrupt HWX files get an error, never a crash or a hang. */

#include "base/checked.h"
#include "base/random.h"
#include "hwx/container.h"
#include "hwx/program.h"
#include "hwx/words.h"
#include "support/corpus.h"
#include "support/hwx_exercise.h"
#include "support/testing.h"

#define DAMAGES 250

static const char *const files[] = {
    "h13/conv1x1_c3_w2.hwx",
    "h13/sigmoid_w77.hwx",
    "h13/mul_c64_macos26.hwx",
    "h13/concat_16384_16.hwx",
    "h16g-facts/ran-on-m4/conv1x1_relu_c64_s64.hwx",
};

/* Its image is a private copy of the file. */
static anekit_hwx *load(const char *name) {
    corpus_file path = corpus_path("corpus/hwx/%s", name);
    anekit_hwx *hwx;
    assert_ok(anekit_hwx_load(path.path, NULL, &hwx));
    return hwx;
}

static void a_cut_file_is_refused(void **state) {
    (void)state;
    for (size_t index = 0; index < AK_COUNT_OF(files); index++) {
        anekit_hwx *hwx = load(files[index]);
        assert_ok(hwx_exercise(hwx->image->data, hwx->image->size));
        for (size_t size = 4; size < hwx->image->size; size += size < 64 ? 1 : 211) {
            assert_fails(hwx_exercise(hwx->image->data, size), ANEKIT_INVALID_DATA, "cut short");
        }
        anekit_hwx_free(hwx);
    }
}

static uint32_t damaged(uint32_t word, ak_random *random) {
    static const uint32_t extremes[] = {0, 1, 0x7fff, 0x1ffff, 0x7fffffff, 0xffffffff};
    if (ak_random_below(random, 2) == 0) {
        return word ^ 1U << ak_random_below(random, 32);
    }
    return extremes[ak_random_below(random, AK_COUNT_OF(extremes))];
}

/* A word that is not zero, in the commands or in the tasks. */
static uint8_t *pick_word(const anekit_hwx *hwx, ak_random *random) {
    uint8_t *file = hwx->image->data;
    bool is_task = ak_random_below(random, 3) != 0;
    uint8_t *start = is_task ? hwx->slots[AK_HWX_TEXT_SLOT].data : file;
    int64_t size = is_task ? hwx->slots[AK_HWX_TEXT_SLOT].size
                           : ak_hwx_load32(file + offsetof(ak_hwx_file_header, command_bytes));
    for (;;) {
        uint8_t *word = start + 4 * ak_random_below(random, size / 4);
        if (ak_hwx_load32(word) != 0) {
            return word;
        }
    }
}

static void a_corrupt_word_is_survived(void **state) {
    (void)state;
    ak_random random = {6};
    for (size_t index = 0; index < AK_COUNT_OF(files); index++) {
        anekit_hwx *hwx = load(files[index]);
        int refused = 0;
        for (int round = 0; round < DAMAGES; round++) {
            uint8_t *word = pick_word(hwx, &random);
            uint32_t before = ak_hwx_load32(word);
            ak_hwx_store32(word, damaged(before, &random));
            anekit_status status = hwx_exercise(hwx->image->data, hwx->image->size);
            assert_true(status == ANEKIT_OK || status == ANEKIT_INVALID_DATA ||
                        status == ANEKIT_UNSUPPORTED || status == ANEKIT_LIMIT);
            refused += status != ANEKIT_OK;
            ak_hwx_store32(word, before);
        }
        assert_in_range(refused, DAMAGES / 5, DAMAGES - 1);
        anekit_hwx_free(hwx);
    }
}

static void a_list_that_loops_or_leaves_is_refused(void **state) {
    (void)state;
    anekit_hwx *hwx = load("h13/concat_16384_16.hwx");
    size_t link = 4 * (size_t)ak_hwx_place_of(&ak_hwx_h13, AK_HWX_TASK_NEXT).address;
    uint8_t *second = hwx->slots[AK_HWX_TEXT_SLOT].data + hwx->tasks[1].offset;
    ak_hwx_store32(second + link, hwx->tasks[1].offset);
    assert_fails(hwx_exercise(hwx->image->data, hwx->image->size), ANEKIT_INVALID_DATA, "loops");
    ak_hwx_store32(second + link, 0x10000);
    assert_fails(hwx_exercise(hwx->image->data, hwx->image->size), ANEKIT_INVALID_DATA,
                 "task 1 puts the next task at byte 0x10000");
    anekit_hwx_free(hwx);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_file_is_refused),
        cmocka_unit_test(a_corrupt_word_is_survived),
        cmocka_unit_test(a_list_that_loops_or_leaves_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
