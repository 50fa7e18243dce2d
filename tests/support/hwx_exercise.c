#include "support/hwx_exercise.h"

#include <stdlib.h>

#include "anekit/activation.h"
#include "anekit/emulator.h"
#include "hwx/program.h"

#define MEMORY_LIMIT (16 << 20)

/* A task need not have a table or weights. */
static anekit_status inspect(const anekit_hwx *hwx, size_t index) {
    anekit_hwx_task task;
    AK_TRY(anekit_hwx_get_task(hwx, index, &task));
    anekit_hwx_task_free(&task);
    anekit_activation table;
    if (anekit_hwx_get_table(hwx, index, &table) == ANEKIT_OK) {
        (void)anekit_activation_apply(&table, 1.5);
    }
    anekit_hwx_weights weights;
    anekit_status status = anekit_hwx_get_weights(hwx, index, &weights);
    anekit_array_free(&weights.weights);
    anekit_array_free(&weights.biases);
    anekit_array_free(&weights.scales);
    return status == ANEKIT_OUT_OF_MEMORY ? status : ANEKIT_OK;
}

static anekit_status encode_and_read(anekit_hwx *hwx) {
    ak_bytes *bytes = NULL;
    anekit_hwx *again = NULL;
    anekit_status status = ak_hwx_serialize(hwx, &bytes);
    if (status == ANEKIT_OK) {
        status = anekit_hwx_parse(bytes->data, bytes->size, hwx->generation->name, &again);
    }
    if (status != ANEKIT_OK && status != ANEKIT_OUT_OF_MEMORY) {
        abort();
    }
    anekit_hwx_free(again);
    ak_bytes_release(bytes);
    return status;
}

static void ignore_trace(void *context, const anekit_task_trace *trace) {
    (void)context;
    (void)trace;
}

static anekit_status run(const anekit_hwx *hwx, anekit_emulator *emulator) {
    size_t index = 0;
    for (; index < hwx->tensor_count && !hwx->tensors[index].is_output; index++) {
        AK_TRY(anekit_emulator_write_random(emulator, hwx->tensors[index].name, 1));
    }
    AK_TRY(anekit_emulator_run(emulator));
    for (; index < hwx->tensor_count; index++) {
        anekit_array array;
        AK_TRY(anekit_emulator_read(emulator, hwx->tensors[index].name, &array));
        anekit_array_free(&array);
    }
    return ANEKIT_OK;
}

static anekit_status exercise(anekit_hwx *hwx) {
    for (size_t index = 0; index < hwx->task_count; index++) {
        AK_TRY(inspect(hwx, index));
    }
    AK_TRY(encode_and_read(hwx));
    anekit_emulator *emulator = NULL;
    anekit_emulator_options options = {1, MEMORY_LIMIT, ignore_trace};
    anekit_status status = anekit_emulator_create(hwx, &options, &emulator);
    if (status == ANEKIT_OK) {
        status = run(hwx, emulator);
    }
    anekit_emulator_free(emulator);
    return status;
}

anekit_status hwx_exercise(const void *data, size_t size) {
    anekit_hwx *hwx = NULL;
    AK_TRY(anekit_hwx_parse(data, size, NULL, &hwx));
    anekit_status status = exercise(hwx);
    anekit_hwx_free(hwx);
    return status;
}
