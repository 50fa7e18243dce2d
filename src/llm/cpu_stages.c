/* The stages that run on cpu: all layers for a chunk of tokens, and the head. */
#include <math.h>

#include "base/checked.h"
#include "ir/emit.h"
#include "llm/llm.h"

enum {
    BEGIN_INPUT = AK_COMMON_INPUTS,
    END_INPUT
};

#define CACHE_RANK 4
#define HEAD_TOKENS 32

typedef struct cache_writer {
    anekit_llm *llm;
    ak_value *begin;
    ak_value *end;
} cache_writer;

static ak_value *constant_weight(const ak_transformer *self, int64_t layer, ak_llm_part part,
                                 bool is_bias) {
    const cache_writer *writer = self->context;
    return ak_emit_part(self->builder, &writer->llm->cpu_matrices, layer, part, is_bias,
                        ANEKIT_FP32);
}

static ak_value *update_cache(const ak_transformer *self, int64_t layer, ak_llm_part part,
                              ak_value *fresh) {
    const cache_writer *writer = self->context;
    anekit_builder *builder = self->builder;
    anekit_type type = *ak_type_of(fresh);
    type.kind = ANEKIT_STATE;
    type.dtype = writer->llm->cache_dtype;
    type.dims[2] = (int64_t)writer->llm->info.context;
    ak_value *state = anekit_builder_input(builder, ak_name_cache("", layer, part).text, &type);
    ak_value *all = ak_emit(builder, AK_OP_read_state, ANEKIT_ARGS({"input", state}));
    all = ak_emit(builder, AK_OP_slice_update,
                  ANEKIT_ARGS({"x", all}, {"update", ak_emit_cast(builder, fresh, type.dtype)},
                              {"begin", writer->begin}, {"end", writer->end}));
    ak_emit(builder, AK_OP_write_state, ANEKIT_ARGS({"input", state}, {"data", all}));
    return ak_emit_cast(builder, all, ANEKIT_FP32);
}

static anekit_status compile_stage(anekit_llm *llm, ak_stage *stage, int64_t tokens, bool is_head) {
    const ak_llm_config *config = &llm->checkpoint.config;
    cache_writer writer = {llm};
    ak_transformer transformer = {config, NULL, constant_weight, update_cache, &writer};
    AK_TRY(ak_builder_create("main", AK_IOS18, &transformer.builder));
    anekit_builder *builder = transformer.builder;
    *stage = (ak_stage){.tokens = tokens, .keys = (int64_t)llm->info.context};
    ak_value *x = NULL;
    if (is_head) {
        anekit_type stream = ak_tensor_type(ANEKIT_FP32, AK_DIMS(tokens, config->width));
        x = ak_emit_logits(&transformer, anekit_builder_input(builder, "stream", &stream));
    } else {
        anekit_type bounds = ak_tensor_type(ANEKIT_INT32, AK_DIMS(CACHE_RANK));
        x = ak_stage_add_inputs(stage, &transformer, ANEKIT_FP32);
        writer.begin = anekit_builder_input(builder, "begin", &bounds);
        writer.end = anekit_builder_input(builder, "end", &bounds);
        for (int64_t layer = 0; layer < config->layers; layer++) {
            x = ak_emit_layer(&transformer, layer, x);
        }
    }
    anekit_builder_output(builder, "result", x);
    anekit_compile_options options = {.engine = "cpu",
                                      .threads = llm->options.threads,
                                      .state_owner = llm->cpu_layers[0].program};
    return ak_llm_compile(llm, stage, builder, &options);
}

anekit_status ak_cpu_start(anekit_llm *llm) {
    AK_TRY(compile_stage(llm, &llm->heads[0], 1, true));
    return compile_stage(llm, &llm->cpu_layers[0], 1, false);
}

/* Rounds up to a power of two if that wastes little and the cache has room, and down otherwise. */
static int choose_size(const anekit_llm *llm, ak_chunk chunk) {
    int size = 0;
    while (size + 1 < AK_CHUNK_SIZES && (int64_t)2 << size <= chunk.count) {
        size++;
    }
    int64_t larger = (int64_t)2 << size;
    bool pads = size + 1 < AK_CHUNK_SIZES && chunk.count > larger / 2 &&
                larger - chunk.count < 32 && chunk.position + larger <= (int64_t)llm->info.context;
    return pads ? size + 1 : size;
}

static anekit_status write_bounds(anekit_buffer *buffer, const int64_t *bounds) {
    anekit_array array = {ak_tensor_type(ANEKIT_INT64, AK_DIMS(CACHE_RANK)), (void *)bounds};
    return anekit_buffer_write(buffer, &array);
}

anekit_status ak_cpu_layers(anekit_llm *llm, ak_chunk *chunk) {
    const ak_llm_config *config = &llm->checkpoint.config;
    int size = choose_size(llm, *chunk);
    ak_stage *stage = &llm->cpu_layers[size];
    if (stage->program == NULL) {
        AK_TRY(compile_stage(llm, stage, (int64_t)1 << size, false));
    }
    chunk->count = ak_min(chunk->count, stage->tokens);
    int64_t begin[] = {0, 0, chunk->position, 0};
    int64_t end[] = {config->kv_heads, 1, chunk->position + stage->tokens, config->head_size};
    AK_TRY(ak_llm_write_inputs(llm, stage, *chunk, chunk->position, -INFINITY));
    AK_TRY(write_bounds(stage->inputs[BEGIN_INPUT], begin));
    AK_TRY(write_bounds(stage->inputs[END_INPUT], end));
    AK_TRY(anekit_run(stage->program, stage->inputs, stage->outputs));
    ak_llm_count_work(llm, stage, chunk->count);
    return ak_read_rows(stage->outputs[0], 0, chunk->count, llm->stream);
}

anekit_status ak_cpu_logits(anekit_llm *llm, int64_t first, int64_t count, float *logits) {
    const ak_llm_config *config = &llm->checkpoint.config;
    ak_stage *stage = &llm->heads[count > 1];
    if (stage->program == NULL) {
        AK_TRY(compile_stage(llm, stage, HEAD_TOKENS, true));
    }
    for (int64_t done = 0; done < count; done += stage->tokens) {
        int64_t rows = ak_min(stage->tokens, count - done);
        AK_TRY(
            ak_write_rows(stage->inputs[0], 0, rows, llm->stream + (first + done) * config->width));
        AK_TRY(anekit_run(stage->program, stage->inputs, stage->outputs));
        AK_TRY(ak_read_rows(stage->outputs[0], 0, rows, logits + done * config->vocabulary));
    }
    return ANEKIT_OK;
}
