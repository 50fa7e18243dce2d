/* NumPy arrays. What is read must survive being saved and read again. */
#include <string.h>

#include "fuzz/files.h"
#include "ir/type.h"

static void save_and_read(const anekit_array *array) {
    const char *path = fuzz_path("saved.npy");
    anekit_array again = {0};
    if (fuzz_must(anekit_npy_save(path, array)) && fuzz_must(anekit_npy_load(path, &again))) {
        fuzz_expect(again.type.dtype == array->type.dtype &&
                        ak_same_shape(&again.type, &array->type) &&
                        memcmp(again.data, array->data, (size_t)ak_type_bytes(&again.type)) == 0,
                    "an array survives saving");
    }
    anekit_array_free(&again);
}

bool fuzz_target(fuzz_bytes input) {
    anekit_array array;
    if (!fuzz_try(anekit_npy_load(fuzz_write("array.npy", input), &array))) {
        return false;
    }
    fuzz_note_array(&array);
    save_and_read(&array);
    anekit_array_free(&array);
    return true;
}
