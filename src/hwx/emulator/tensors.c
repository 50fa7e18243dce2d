/* Moves arrays into the emulator's inputs, and out of its outputs. */
#include <inttypes.h>
#include <string.h>

#include "base/arguments.h"
#include "base/random.h"
#include "hwx/emulator/emulator.h"
#include "hwx/emulator/step.h"
#include "ir/dims.h"

ak_hwx_view ak_hwx_tensor_view(const anekit_hwx_tensor *tensor) {
    ak_hwx_view view = {.space = tensor->slot, .dtype = tensor->type.dtype, .interleave = 1};
    memcpy(view.dims, tensor->type.dims, sizeof view.dims);
    memcpy(view.strides, tensor->strides, sizeof view.strides);
    return view;
}

static anekit_status find_tensor(const anekit_hwx *hwx, const char *name, bool is_output,
                                 const anekit_hwx_tensor **out_tensor) {
    for (size_t index = 0; name != NULL && index < hwx->tensor_count; index++) {
        if (hwx->tensors[index].is_output == is_output &&
            strcmp(hwx->tensors[index].name, name) == 0) {
            *out_tensor = &hwx->tensors[index];
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "the program has no %s '%s'",
                   is_output ? "output" : "input", name == NULL ? "(null)" : name);
}

static anekit_status copy_row(const anekit_array *from, int64_t first, const anekit_array *row) {
    int64_t count = row->type.dims[0];
    if (from->type.dtype == row->type.dtype) {
        size_t size = (size_t)anekit_dtype_bits(row->type.dtype) / 8;
        memcpy(row->data, (const uint8_t *)from->data + (size_t)first * size, (size_t)count * size);
        return ANEKIT_OK;
    }
    for (int64_t x = 0; x < count; x++) {
        double value = anekit_array_get(from, first + x);
        anekit_array_set(row, x, value);
        if (!ak_dtype_is_float(row->type.dtype) && anekit_array_get(row, x) != value) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "element %" PRId64 " is %g, which %s cannot hold", first + x, value,
                           anekit_dtype_name(row->type.dtype));
        }
    }
    return ANEKIT_OK;
}

anekit_status anekit_emulator_write(anekit_emulator *emulator, const char *name,
                                    const anekit_array *array) {
    AK_REQUIRE(emulator);
    AK_REQUIRE(array);
    AK_REQUIRE(array->data);
    const anekit_hwx_tensor *tensor = NULL;
    AK_TRY(find_tensor(ak_emulator_program(emulator), name, false, &tensor));
    AK_TRY(ak_type_validate(&array->type));
    if (array->type.dtype == ANEKIT_STRING ||
        !ak_same_but_for_leading_ones(&array->type, &tensor->type)) {
        return ak_fail(
            ANEKIT_INVALID_ARGUMENT, "the program takes %s, or that without its leading 1s, not %s",
            anekit_type_format(&tensor->type).text, anekit_type_format(&array->type).text);
    }
    ak_hwx_view view = ak_hwx_tensor_view(tensor);
    anekit_array row = {{.dtype = view.dtype, .rank = 1, .dims = {view.dims[AK_HWX_W]}}};
    for (int64_t number = 0; number < ak_hwx_row_count(&view); number++) {
        ak_hwx_row place = ak_hwx_view_row(&view, number);
        row.data = ak_emulator_tensor_bytes(emulator, tensor) + place.offset;
        AK_TRY(copy_row(array, place.index, &row));
    }
    return ANEKIT_OK;
}

anekit_status anekit_emulator_write_random(anekit_emulator *emulator, const char *name,
                                           uint64_t seed) {
    AK_REQUIRE(emulator);
    const anekit_hwx_tensor *tensor = NULL;
    AK_TRY(find_tensor(ak_emulator_program(emulator), name, false, &tensor));
    anekit_array array;
    AK_TRY(anekit_array_create(&tensor->type, &array));
    ak_random random = ak_random_for_name(seed, name);
    anekit_dtype dtype = array.type.dtype;
    int64_t count = anekit_type_count(&array.type);
    for (int64_t index = 0; index < count; index++) {
        anekit_array_set(&array, index,
                         ak_dtype_is_float(dtype)
                             ? ak_random_uniform(&random, -1, 1)
                             : (double)(ak_dtype_min(dtype) + ak_random_below(&random, 256)));
    }
    anekit_status status = anekit_emulator_write(emulator, name, &array);
    anekit_array_free(&array);
    return status;
}

anekit_status anekit_emulator_read(const anekit_emulator *emulator, const char *name,
                                   anekit_array *out_array) {
    AK_REQUIRE(out_array);
    *out_array = (anekit_array){0};
    AK_REQUIRE(emulator);
    const anekit_hwx_tensor *tensor = NULL;
    AK_TRY(find_tensor(ak_emulator_program(emulator), name, true, &tensor));
    AK_TRY(anekit_array_create(&tensor->type, out_array));
    ak_hwx_view view = ak_hwx_tensor_view(tensor);
    int64_t size = ak_hwx_element_size(&view);
    for (int64_t number = 0; number < ak_hwx_row_count(&view); number++) {
        ak_hwx_row row = ak_hwx_view_row(&view, number);
        memcpy((uint8_t *)out_array->data + row.index * size,
               ak_emulator_tensor_bytes(emulator, tensor) + row.offset,
               (size_t)(view.dims[AK_HWX_W] * size));
    }
    return ANEKIT_OK;
}
