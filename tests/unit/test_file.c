#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/bytes.h"
#include "base/file.h"
#include "support/scratch.h"
#include "support/testing.h"

static void assert_holds(const char *path, const char *text, size_t size) {
    ak_bytes *bytes = NULL;
    assert_ok(ak_bytes_map(path, &bytes));
    assert_int_equal(bytes->size, size);
    assert_memory_equal(bytes->data, text, size);
    ak_bytes_release(bytes);
}

static void joins_and_splits_paths(void **state) {
    (void)state;
    ak_arena arena = {0};
    assert_string_equal(ak_path_join(&arena, "a//", "b"), "a/b");
    assert_string_equal(ak_path_join(&arena, "/", "b"), "/b");
    assert_string_equal(ak_path_parent(&arena, "a/b/c/"), "a/b");
    assert_string_equal(ak_path_parent(&arena, "/a"), "/");
    assert_string_equal(ak_path_parent(&arena, "a"), ".");
    assert_true(ak_path_has_suffix("x.MLPackage/", ".mlpackage"));
    assert_false(ak_path_has_suffix("l", ".mil"));
    ak_arena_free(&arena);
}

static void makes_folders(void **state) {
    (void)state;
    assert_ok(ak_make_folders(scratch_path("a/b/c/")));
    assert_ok(ak_make_folders(scratch_path("a/b")));
    assert_true(ak_path_is_folder(scratch_path("a/b/c")));
    scratch_write_text("file", "");
    assert_fails(ak_make_folders(scratch_path("file/a")), ANEKIT_IO_ERROR, "a file has that name");
    assert_fails(ak_file_write(scratch_path("a"), "x", 1), ANEKIT_IO_ERROR, "not a regular file");
}

static void replaces_a_file_only_at_the_commit(void **state) {
    (void)state;
    const char *path = scratch_write_text("file", "old");
    assert_int_equal(chmod(path, 0600), 0);
    ak_file_writer writer;
    assert_ok(ak_file_begin(path, &writer));
    ak_file_append(&writer, "newer", 5);
    assert_ok(ak_file_finish(&writer));
    assert_holds(path, "old", 3);
    assert_ok(ak_file_commit(&writer));
    assert_holds(path, "newer", 5);
    assert_int_equal(scratch_count("."), 1);
    struct stat info;
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(info.st_mode & 0777, 0600);
}

static void a_failed_write_leaves_the_old_file_alone(void **state) {
    (void)state;
    static const char large[1 << 16] = {0};
    const char *path = scratch_write_text("file", "old");
    struct rlimit usual;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, usual.rlim_max}), 0);
    anekit_status status = ak_file_write(path, large, sizeof large);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &usual), 0);
    assert_fails(status, ANEKIT_IO_ERROR, "cannot write");
    assert_holds(path, "old", 3);
    assert_int_equal(scratch_count("."), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(joins_and_splits_paths),
        scratch_test(makes_folders),
        scratch_test(replaces_a_file_only_at_the_commit),
        scratch_test(a_failed_write_leaves_the_old_file_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
