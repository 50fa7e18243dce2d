#include "train/step/embedding.h"

#include <string.h>

#include "kernels/fp32/kernels.h"
#include "llm/stage.h"

static const ak_parameter *table_of(const ak_section_options *model, ak_llm_part part) {
    return ak_parameters_at(model->parameters, 0, part, AK_ROLE_WEIGHT);
}

static void add_row(float *sums, const float *row, int64_t width, double scale) {
    ak_kernels_current()->add_gradients(&(ak_gradient_block){.rows = 1,
                                                             .columns = width,
                                                             .from = row,
                                                             .scale = (float)scale,
                                                             .sums = sums,
                                                             .adds = true});
}

anekit_status ak_embed(const ak_section_options *model, const int32_t *tokens, float *rows,
                       anekit_buffer *stream) {
    const ak_parameters *parameters = model->parameters;
    const ak_parameter *positions = table_of(model, AK_POSITIONS);
    int64_t width = parameters->config.width;
    int64_t count = model->batch * model->sequence;
    float *entry = rows + count * width;
    memset(rows, 0, (size_t)(count * width) * sizeof(float));
    for (int64_t i = 0; i < count; i++) {
        AK_TRY(
            ak_parameter_read_rows(parameters, table_of(model, AK_EMBEDDING), tokens[i], 1, entry));
        add_row(rows + i * width, entry, width, model->stream_scale);
        if (positions != NULL) {
            AK_TRY(ak_parameter_read_rows(parameters, positions, i % model->sequence, 1, entry));
            add_row(rows + i * width, entry, width, model->stream_scale);
        }
    }
    return ak_write_rows(stream, 0, count, rows);
}

static void clear_gradient(const ak_parameter *table) {
    memset(table->gradient, 0, (size_t)table->count * sizeof(float));
}

anekit_status ak_embed_backward(const ak_section_options *model, const int32_t *tokens, float *rows,
                                anekit_buffer *stream_gradient, bool is_first) {
    const ak_parameter *embedding = table_of(model, AK_EMBEDDING);
    const ak_parameter *positions = table_of(model, AK_POSITIONS);
    if (embedding->gradient == NULL) {
        return ANEKIT_OK;
    }
    if (is_first && !model->parameters->ties_head) {
        clear_gradient(embedding);
    }
    if (is_first && positions != NULL) {
        clear_gradient(positions);
    }
    int64_t width = model->parameters->config.width;
    int64_t count = model->batch * model->sequence;
    AK_TRY(ak_read_rows(stream_gradient, 0, count, rows));
    for (int64_t i = 0; i < count; i++) {
        const float *row = rows + i * width;
        add_row(embedding->gradient + tokens[i] * width, row, width, model->stream_scale);
        if (positions != NULL) {
            add_row(positions->gradient + i % model->sequence * width, row, width,
                    model->stream_scale);
        }
    }
    return ANEKIT_OK;
}
