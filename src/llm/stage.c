#include "llm/stage.h"

#include <string.h>

#include "base/memory.h"
#include "engines/buffer.h"
#include "ir/emit.h"
#include "kernels/copy.h"

static anekit_status create_buffers(ak_stage *stage) {
    const anekit_program *program = stage->program;
    size_t input_count = anekit_program_input_count(program);
    size_t count = input_count + anekit_program_output_count(program);
    /* One more, so that a null ends the list. */
    stage->inputs = ak_alloc(count + 1, sizeof(anekit_buffer *));
    if (stage->inputs == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    stage->outputs = stage->inputs + input_count;
    for (size_t i = 0; i < count; i++) {
        anekit_port port = i < input_count ? anekit_program_input(program, i)
                                           : anekit_program_output(program, i - input_count);
        AK_TRY(anekit_buffer_create(program, port.name, &stage->inputs[i]));
    }
    return ANEKIT_OK;
}

anekit_status ak_stage_compile(ak_stage *stage, anekit_builder *builder,
                               const anekit_compile_options *options) {
    anekit_model *model = NULL;
    anekit_status status = anekit_builder_finish(builder, &model);
    anekit_builder_free(builder);
    if (status == ANEKIT_OK) {
        status = anekit_compile(model, options, &stage->program);
    }
    anekit_model_free(model);
    if (status == ANEKIT_OK) {
        status = create_buffers(stage);
    }
    if (status != ANEKIT_OK) {
        ak_stage_release(stage);
        return status;
    }
    for (size_t i = 0; i < anekit_program_segment_count(stage->program); i++) {
        anekit_segment segment = anekit_program_segment(stage->program, i);
        stage->flops += segment.flops;
        stage->ane_flops += strcmp(segment.engine, "cpu") != 0 ? segment.flops : 0;
    }
    return ANEKIT_OK;
}

void ak_stage_release(ak_stage *stage) {
    for (size_t i = 0; stage->inputs != NULL && stage->inputs[i] != NULL; i++) {
        anekit_buffer_free(stage->inputs[i]);
    }
    ak_free(stage->inputs);
    anekit_program_free(stage->program);
    *stage = (ak_stage){0};
}

ak_value *ak_stage_add_inputs(const ak_stage *stage, ak_transformer *transformer,
                              anekit_dtype dtype) {
    const ak_llm_config *config = transformer->config;
    anekit_builder *builder = transformer->builder;
    anekit_type stream = ak_tensor_type(dtype, AK_DIMS(stage->tokens, config->width));
    anekit_type table = ak_tensor_type(dtype, AK_DIMS(stage->tokens, 1, config->head_size));
    anekit_type mask = ak_tensor_type(dtype, AK_DIMS(stage->tokens, stage->keys));
    ak_value *x = anekit_builder_input(builder, "stream", &stream);
    ak_value *cosines = anekit_builder_input(builder, "cosines", &table);
    transformer->sines = anekit_builder_input(builder, "sines", &table);
    transformer->mask = anekit_builder_input(builder, "mask", &mask);
    transformer->cosines = config->family->is_gpt2 ? NULL : cosines;
    return x;
}

static anekit_status move_rows(anekit_buffer *buffer, int64_t first, int64_t count, float *rows,
                               bool writes) {
    int last = buffer->type.rank - 1;
    int64_t columns = buffer->type.dims[last];
    ak_access access = writes ? AK_WRITE : AK_READ;
    AK_TRY(ak_buffer_lock(buffer, access));
    int64_t offset = first * buffer->strides[0] * (int64_t)ak_dtype_size(buffer->type.dtype);
    ak_strided held = {(char *)buffer->data + offset, buffer->type.dtype,
                       (const int64_t[]){buffer->strides[0], buffer->strides[last]}};
    ak_strided dense = {rows, ANEKIT_FP32, (const int64_t[]){columns, 1}};
    ak_copy_strided(AK_DIMS(count, columns), writes ? held : dense, writes ? dense : held);
    ak_buffer_unlock(buffer, access);
    return ANEKIT_OK;
}

anekit_status ak_write_rows(anekit_buffer *buffer, int64_t first, int64_t count,
                            const float *rows) {
    return move_rows(buffer, first, count, (float *)rows, true);
}

anekit_status ak_read_rows(anekit_buffer *buffer, int64_t first, int64_t count, float *rows) {
    return move_rows(buffer, first, count, rows, false);
}
