/* Writing an export: its tensors, with adapters merged in or by themselves. */
#include "base/checked.h"
#include "base/memory.h"
#include "formats/safetensors_write.h"
#include "train/run/export.h"

#define BAND_ELEMENTS (1 << 20) /* are converted at a time */

typedef enum selection {
    MERGED,
    BASE,
    ADAPTERS
} selection;

static bool is_selected(const ak_parameter *item, selection which) {
    return (item->role == AK_ROLE_LORA_A || item->role == AK_ROLE_LORA_B) == (which == ADAPTERS);
}

/* Adds B A times alpha / rank to some rows of a weight. */
static void merge_rows(const ak_parameters *parameters, const ak_parameter *weight, int64_t first,
                       int64_t count, float *rows) {
    const ak_parameter *a =
        ak_parameters_at(parameters, weight->layer, weight->part, AK_ROLE_LORA_A);
    const ak_parameter *b =
        ak_parameters_at(parameters, weight->layer, weight->part, AK_ROLE_LORA_B);
    if (a == NULL || weight->role != AK_ROLE_WEIGHT) {
        return;
    }
    int64_t rank = parameters->lora.rank;
    int64_t inputs = a->type.dims[1];
    int64_t columns = weight->type.dims[1];
    float scale = (float)(parameters->lora.alpha / (double)rank);
    bool rows_are_inputs = parameters->config.family->is_gpt2;
    for (int64_t row = first; row < first + count; row++, rows += columns) {
        for (int64_t k = 0; k < rank; k++) {
            float factor =
                scale * (rows_are_inputs ? a->values[k * inputs + row] : b->values[row * rank + k]);
            const float *along = rows_are_inputs ? b->values + k : a->values + k * inputs;
            int64_t stride = rows_are_inputs ? rank : 1;
            for (int64_t column = 0; column < columns; column++) {
                rows[column] += factor * along[column * stride];
            }
        }
    }
}

static anekit_status append_frozen(const ak_parameters *parameters, const ak_parameter *item,
                                   selection which, ak_file_writer *writer) {
    int64_t rows = item->type.dims[0];
    int64_t columns = item->count / rows;
    int64_t band = ak_clamp(BAND_ELEMENTS / columns, 1, rows);
    float *elements = ak_alloc_aligned((size_t)(band * columns) * sizeof(float));
    anekit_status status = elements != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
    for (int64_t first = 0; first < rows && status == ANEKIT_OK; first += band) {
        int64_t count = ak_min(band, rows - first);
        status = ak_parameter_read_rows(parameters, item, first, count, elements);
        if (which == MERGED) {
            merge_rows(parameters, item, first, count, elements);
        }
        ak_file_append(writer, elements, (size_t)(count * columns) * sizeof(float));
    }
    ak_free(elements);
    return status;
}

static anekit_status save_tensors(const ak_parameters *parameters, selection which,
                                  const char *path) {
    ak_safetensors_header header = ak_safetensors_header_start(json_pack("{ss}", "format", "pt"));
    for (size_t i = 0; i < parameters->count; i++) {
        const ak_parameter *item = &parameters->items[i];
        if (is_selected(item, which)) {
            ak_safetensors_header_add(&header, "", item->name, &item->type);
        }
    }
    ak_file_writer writer;
    AK_TRY(ak_safetensors_begin(path, &header, &writer));
    for (size_t i = 0; i < parameters->count && writer.status == ANEKIT_OK; i++) {
        const ak_parameter *item = &parameters->items[i];
        if (is_selected(item, which) && item->values != NULL) {
            ak_file_append(&writer, item->values, (size_t)item->count * sizeof(float));
        } else if (is_selected(item, which)) {
            anekit_status status = append_frozen(parameters, item, which, &writer);
            writer.status = status != ANEKIT_OK ? status : writer.status;
        }
    }
    return ak_file_commit(&writer);
}

anekit_status ak_export_write(ak_export *export, const ak_parameters *parameters,
                              const ak_run_folder *folder, bool is_last) {
    for (ak_run_file file = 0; file < AK_RUN_FILE_COUNT; file++) {
        ak_text *text = &export->texts[file];
        if (text->size > 0) {
            AK_TRY(ak_run_folder_make_room(folder, file));
            AK_TRY(ak_file_write(folder->files[file], text->data, text->size));
            ak_text_free(text);
        }
    }
    if (parameters->lora.rank > 0) {
        AK_TRY(save_tensors(parameters, ADAPTERS, folder->files[AK_RUN_ADAPTER_WEIGHTS]));
        if (!is_last) {
            return ANEKIT_OK;
        }
    }
    AK_TRY(save_tensors(parameters, MERGED, folder->files[AK_RUN_WEIGHTS]));
    return export->needs_base ? save_tensors(parameters, BASE, folder->files[AK_RUN_BASE_WEIGHTS])
                              : ANEKIT_OK;
}
