/* Apple's programs decode, and encode to the same bytes from their fields. */
#include <glob.h>
#include <string.h>

#include "hwx/program.h"
#include "support/corpus.h"
#include "support/testing.h"

typedef void file_check(anekit_hwx *hwx, const ak_bytes *file);

static void for_each(const char *pattern, size_t expected, file_check *check) {
    corpus_file path = corpus_path("corpus/hwx/%s", pattern);
    glob_t found;
    assert_int_equal(glob(path.path, 0, NULL, &found), 0);
    assert_true(found.gl_pathc >= expected);
    for (size_t index = 0; index < found.gl_pathc; index++) {
        anekit_hwx *hwx;
        ak_bytes *file;
        assert_ok(ak_bytes_map(found.gl_pathv[index], &file));
        assert_ok(anekit_hwx_load(found.gl_pathv[index], NULL, &hwx));
        check(hwx, file);
        anekit_hwx_free(hwx);
        ak_bytes_release(file);
    }
    globfree(&found);
}

static void assert_encodes_to(anekit_hwx *hwx, const ak_hwx_slot *expected) {
    ak_text text = {0};
    assert_ok(ak_hwx_encode_tasks(hwx, &text));
    assert_int_equal(text.size, expected->size);
    assert_memory_equal(text.data, expected->data, text.size);
    ak_text_free(&text);
}

/* The copy gets no packets, lengths or links: only the values of named fields. H13 also writes
 * registers that have no field, always as zero. */
static void copy_fields(const ak_hwx_task *from, ak_hwx_task *to) {
    for (int id = AK_HWX_FIELD_COUNT - 1; id >= 0; id--) {
        if (ak_hwx_field_get(id)->role != AK_HWX_ROLE_FRAMING && ak_hwx_is_written(from, id)) {
            ak_hwx_set(to, id, ak_hwx_get(from, id));
        }
    }
    for (size_t index = 0; from->generation->is_linked && index < from->write_count; index++) {
        if (ak_hwx_find(to, from->writes[index].address) == NULL) {
            ak_hwx_set_register(to, from->writes[index].address, 0);
        }
    }
}

static void check_fields(anekit_hwx *hwx, const ak_bytes *file) {
    (void)file;
    anekit_hwx *copy;
    assert_ok(ak_hwx_create(hwx->generation, &copy));
    for (size_t index = 0; index < hwx->task_count; index++) {
        ak_hwx_task *task;
        assert_ok(ak_hwx_add_task(copy, &task));
        copy_fields(&hwx->tasks[index], task);
    }
    assert_encodes_to(copy, &hwx->slots[AK_HWX_TEXT_SLOT]);
    anekit_hwx_free(copy);
}

static void named_fields_alone_give_apples_bytes(void **state) {
    (void)state;
    for_each("h16g-facts/streams/*.td", 50, check_fields);
    for_each("h16g-facts/ran-on-m4/*.hwx", 2, check_fields);
    for_each("h13-streams/*.bin", 27, check_fields);
    for_each("h13/*.hwx", 14, check_fields);
}

static void check_raw(anekit_hwx *hwx, const ak_bytes *file) {
    assert_encodes_to(hwx, &(ak_hwx_slot){.size = (int64_t)file->size, .data = file->data});
}

static void other_generations_keep_their_bytes(void **state) {
    (void)state;
    for_each("other-generations/*.task", 3, check_raw);
}

static void check_container(anekit_hwx *hwx, const ak_bytes *file) {
    ak_bytes *written;
    assert_ok(ak_hwx_write_container(hwx, &written));
    assert_int_equal(written->size, file->size);
    assert_memory_equal(written->data, file->data, file->size);
    ak_bytes_release(written);
}

static void the_writer_gives_the_files_that_ran_on_an_m4(void **state) {
    (void)state;
    for_each("h16g-facts/ran-on-m4/*.hwx", 2, check_container);
}

static bool overlap(ak_hwx_place a, ak_hwx_place b) {
    int64_t a_first = 8 * (int64_t)a.address * (a.space == AK_HWX_IN_HEADER ? 4 : 1) + a.low;
    int64_t b_first = 8 * (int64_t)b.address * (b.space == AK_HWX_IN_HEADER ? 4 : 1) + b.low;
    return a.space != AK_HWX_NOWHERE && a.space == b.space && a_first < b_first + b.bits &&
           b_first < a_first + a.bits;
}

static void no_two_fields_share_a_bit_or_a_name(void **state) {
    (void)state;
    for (int a = 0; a < AK_HWX_FIELD_COUNT; a++) {
        for (int b = 0; b < a; b++) {
            const ak_hwx_field *first = ak_hwx_field_get(a);
            const ak_hwx_field *second = ak_hwx_field_get(b);
            if (overlap(first->places[0], second->places[0]) ||
                overlap(first->places[1], second->places[1]) ||
                strcmp(first->name, second->name) == 0) {
                fail_msg("%s and %s collide", first->name, second->name);
            }
        }
    }
}

static void a_value_that_does_not_fit_is_refused(void **state) {
    (void)state;
    ak_hwx_task task = {.generation = &ak_hwx_h16};
    ak_hwx_set(&task, AK_HWX_SRC1_L2_ROW, 24);
    assert_fails(task.status, ANEKIT_LIMIT,
                 "src1.l2_row_stride, which takes 0 to 2097136 in steps of 16");
    ak_hwx_task_free(&task);
    ak_hwx_set(&task, AK_HWX_KERNEL_WIDTH, 64);
    assert_fails(task.status, ANEKIT_LIMIT, "0 to 63");
    ak_hwx_task_free(&task);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(named_fields_alone_give_apples_bytes),
        cmocka_unit_test(other_generations_keep_their_bytes),
        cmocka_unit_test(the_writer_gives_the_files_that_ran_on_an_m4),
        cmocka_unit_test(no_two_fields_share_a_bit_or_a_name),
        cmocka_unit_test(a_value_that_does_not_fit_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
