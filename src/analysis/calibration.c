#include "analysis/calibration.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "anekit/npy.h"
#include "base/arguments.h"
#include "base/file.h"
#include "base/memory.h"
#include "engines/buffer.h"

struct anekit_calibration {
    size_t sample_count;
    const char **folders;             /* one for each sample, or else: */
    const anekit_named_array *arrays; /* `arrays_a_sample` for each */
    size_t arrays_a_sample;
    size_t folder_capacity;
    ak_arena arena;
};

void ak_arrays_free(anekit_array *arrays, size_t count) {
    for (size_t i = 0; arrays != NULL && i < count; i++) {
        anekit_array_free(&arrays[i]);
    }
    ak_free(arrays);
}

const anekit_array *ak_find_array(const anekit_named_array *arrays, size_t count,
                                  const char *name) {
    for (size_t i = 0; i < count; i++) {
        if (arrays[i].name != NULL && strcmp(arrays[i].name, name) == 0) {
            return &arrays[i].array;
        }
    }
    return NULL;
}

static anekit_status add_folder(anekit_calibration *calibration, const char *path) {
    if (path == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    AK_TRY(ak_arena_reserve(&calibration->arena, (void *)&calibration->folders,
                            &calibration->folder_capacity, calibration->sample_count + 1,
                            sizeof(char *)));
    calibration->folders[calibration->sample_count++] = path;
    return ANEKIT_OK;
}

/* Sub-folders are samples, but for hidden ones and those that archivers and tools leave behind. */
static anekit_status scan(anekit_calibration *calibration, const char *directory, DIR *stream,
                          bool *out_has_files) {
    for (const struct dirent *entry = readdir(stream); entry != NULL; entry = readdir(stream)) {
        if (entry->d_name[0] == '.' || strncmp(entry->d_name, "__", 2) == 0) {
            continue;
        }
        const char *path = ak_path_join(&calibration->arena, directory, entry->d_name);
        if (path == NULL || ak_path_is_folder(path)) {
            AK_TRY(add_folder(calibration, path));
        } else if (ak_path_has_suffix(path, ".npy")) {
            *out_has_files = true;
        }
    }
    return ANEKIT_OK;
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static anekit_status find_samples(anekit_calibration *calibration, const char *directory) {
    DIR *stream = opendir(directory);
    if (stream == NULL) {
        return ak_fail(ANEKIT_NOT_FOUND, "%s: cannot open the calibration folder: %s", directory,
                       strerror(errno));
    }
    bool has_files = false;
    anekit_status status = scan(calibration, directory, stream, &has_files);
    closedir(stream);
    AK_TRY(status);
    if (has_files && calibration->sample_count > 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: the calibration folder has both .npy files and sub-folders; give one "
                       "sample as NAME.npy, or each sample a sub-folder",
                       directory);
    }
    if (has_files) {
        return add_folder(calibration, ak_arena_format(&calibration->arena, "%s", directory));
    }
    if (calibration->sample_count == 0) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s: the calibration folder is empty of samples; it needs NAME.npy for each "
                       "input, or a sub-folder of such files for each sample",
                       directory);
    }
    qsort((void *)calibration->folders, calibration->sample_count, sizeof(char *), compare_paths);
    return ANEKIT_OK;
}

anekit_status anekit_calibration_open(const char *directory, anekit_calibration **out_calibration) {
    AK_REQUIRE(out_calibration);
    *out_calibration = NULL;
    AK_REQUIRE(directory);
    anekit_calibration *calibration = ak_alloc(1, sizeof *calibration);
    if (calibration == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = find_samples(calibration, directory);
    if (status != ANEKIT_OK) {
        anekit_calibration_free(calibration);
        return status;
    }
    *out_calibration = calibration;
    return ANEKIT_OK;
}

anekit_status anekit_calibration_from_arrays(const anekit_named_array *arrays,
                                             size_t arrays_a_sample, size_t sample_count,
                                             anekit_calibration **out_calibration) {
    if (out_calibration != NULL) {
        *out_calibration = NULL;
    }
    if (arrays == NULL || arrays_a_sample == 0 || sample_count == 0 || out_calibration == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "calibration needs a sample and a result");
    }
    *out_calibration = ak_alloc(1, sizeof(anekit_calibration));
    if (*out_calibration == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    **out_calibration = (anekit_calibration){
        .sample_count = sample_count, .arrays = arrays, .arrays_a_sample = arrays_a_sample};
    return ANEKIT_OK;
}

size_t anekit_calibration_sample_count(const anekit_calibration *calibration) {
    return calibration != NULL ? calibration->sample_count : 0;
}

void anekit_calibration_free(anekit_calibration *calibration) {
    if (calibration != NULL) {
        ak_arena_free(&calibration->arena);
        ak_free(calibration);
    }
}

/* `converted` is `given` in the input's type, where a finite number may have become infinite. */
static anekit_status check_finite(const anekit_array *given, const anekit_array *converted) {
    int64_t count = anekit_type_count(&converted->type);
    for (int64_t i = 0; ak_dtype_is_float(converted->type.dtype) && i < count; i++) {
        if (!isfinite(anekit_array_get(converted, i))) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "element %" PRId64 " is %g, which is not finite in %s; calibration data "
                           "must be",
                           i, anekit_array_get(given, i), anekit_dtype_name(converted->type.dtype));
        }
    }
    return ANEKIT_OK;
}

/* A buffer checks the shape and the values just as it does for a run. */
static anekit_status convert(const anekit_array *given, const anekit_array *converted) {
    if (anekit_type_count(&given->type) == 0 && anekit_type_count(&converted->type) != 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the array is empty; the input is %s",
                       AK_TYPE_TEXT(&converted->type));
    }
    anekit_buffer *buffer = NULL;
    AK_TRY(ak_buffer_create_host(&converted->type, &buffer));
    anekit_status status = anekit_buffer_write(buffer, given);
    if (status == ANEKIT_OK) {
        status = anekit_buffer_read(buffer, converted);
    }
    anekit_buffer_free(buffer);
    return status == ANEKIT_OK ? check_finite(given, converted) : status;
}

static anekit_status read_file(const char *path, const ak_value *input,
                               const anekit_array *converted) {
    if (input->array.type.kind == ANEKIT_STATE && !ak_path_exists(path)) {
        return ANEKIT_OK;
    }
    anekit_array given;
    AK_TRY(anekit_npy_load(path, &given));
    anekit_status status = ak_with_context(convert(&given, converted), "%s", path);
    anekit_array_free(&given);
    return status;
}

static const char *file_path(ak_arena *arena, const char *folder, const char *name) {
    size_t size = anekit_npy_file_name(name, NULL, 0);
    char *file = ak_arena_alloc(arena, size, 1);
    if (file == NULL) {
        return NULL;
    }
    anekit_npy_file_name(name, file, size);
    return ak_path_join(arena, folder, file);
}

static anekit_status read_input(const anekit_calibration *calibration, size_t sample,
                                const ak_value *input, anekit_array *out_array) {
    anekit_type type = input->array.type;
    type.kind = ANEKIT_TENSOR;
    AK_TRY(anekit_array_create(&type, out_array));
    if (calibration->folders != NULL) {
        ak_arena arena = {0};
        const char *path = file_path(&arena, calibration->folders[sample], input->name);
        anekit_status status =
            path != NULL ? read_file(path, input, out_array) : ANEKIT_OUT_OF_MEMORY;
        ak_arena_free(&arena);
        return status;
    }
    size_t count = calibration->arrays_a_sample;
    const anekit_array *given =
        ak_find_array(calibration->arrays + sample * count, count, input->name);
    if (given == NULL && input->array.type.kind != ANEKIT_STATE) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "sample %zu has no array of that name", sample);
    }
    return given == NULL ? ANEKIT_OK
                         : ak_with_context(convert(given, out_array), "sample %zu", sample);
}

anekit_status ak_calibration_read(const anekit_calibration *calibration, size_t sample,
                                  const ak_graph *graph, anekit_array **out_arrays) {
    *out_arrays = NULL;
    size_t count = graph->body.param_count;
    anekit_array *arrays = ak_alloc(count + 1, sizeof *arrays);
    if (arrays == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < count; i++) {
        const ak_value *input = graph->body.params[i];
        anekit_status status = read_input(calibration, sample, input, &arrays[i]);
        if (status != ANEKIT_OK) {
            ak_arrays_free(arrays, count);
            return ak_with_context(status, "calibration data for input '%s'", input->name);
        }
    }
    *out_arrays = arrays;
    return ANEKIT_OK;
}
