/* Prefill on the Neural Engine, or on sim. The engine has no state, so the keys and values so far
 * go in as inputs, and the new ones come out to be written into the cache that cpu decodes from. */

#include "base/checked.h"
#include "base/fp16.h"
#include "engines/buffer.h"
#include "ir/emit.h"
#include "kernels/copy.h"
#include "llm/llm.h"

enum {
    FACTOR_INPUT = AK_COMMON_INPUTS,
    FIRST_PAST_INPUT
};

#define SMALL_CHUNK 64
#define LEAST_PAST 128
#define STREAM_SCALE 0.25
#define VALUE_GAIN 16
/* A sum that overflows reads as 65536 afterwards, and so adds 16384 to the scaled stream. */
#define LARGEST_SAFE_STREAM 12000

typedef struct past_reader {
    const ak_matrices *matrices; /* null leaves the weights absent */
    int64_t past;
} past_reader;

static ak_value *constant_weight(const ak_transformer *self, int64_t layer, ak_llm_part part,
                                 bool is_bias) {
    const past_reader *reader = self->context;
    if (reader->matrices != NULL) {
        return ak_emit_part(self->builder, reader->matrices, layer, part, is_bias, ANEKIT_FP16);
    }
    anekit_type type = ak_part_shape(self->config, part);
    type.dtype = ANEKIT_FP16;
    return is_bias ? NULL : ak_builder_shared(self->builder, &type, NULL, NULL);
}

static ak_value *join_past(const ak_transformer *self, int64_t layer, ak_llm_part part,
                           ak_value *fresh) {
    anekit_builder *builder = self->builder;
    anekit_type type = *ak_type_of(fresh);
    type.dims[2] = ((const past_reader *)self->context)->past;
    ak_value *past = anekit_builder_input(builder, ak_name_cache("past_", layer, part).text, &type);
    anekit_builder_output(builder, ak_name_cache("new_", layer, part).text, fresh);
    return ak_emit_concat(builder, (ak_value *[]){past, fresh}, 2, 2);
}

static void emit_stage(const ak_llm_config *config, const ak_matrices *matrices,
                       const ak_stage *stage, anekit_builder *builder) {
    past_reader reader = {matrices, stage->keys - stage->tokens};
    ak_transformer transformer = {config,
                                  builder,
                                  constant_weight,
                                  join_past,
                                  &reader,
                                  .stream_scale = STREAM_SCALE,
                                  .value_gain = VALUE_GAIN};
    anekit_type factor = ak_tensor_type(ANEKIT_FP16, AK_DIMS(1, 1));
    ak_value *x = ak_stage_add_inputs(stage, &transformer, ANEKIT_FP16);
    transformer.stream_factor = anekit_builder_input(builder, "stream_factor", &factor);
    /* The engine has no NaN, so an overflow can vanish again. Each token's peak gives it away. */
    ak_value *peak = NULL;
    for (int64_t layer = 0; layer < config->layers; layer++) {
        x = ak_emit_layer(&transformer, layer, x);
        ak_value *largest = ak_emit_reduce(builder, AK_OP_reduce_max,
                                           ak_emit_unary(builder, AK_OP_abs, x), 1U << 1);
        peak = peak != NULL ? ak_emit_binary(builder, AK_OP_maximum, peak, largest) : largest;
    }
    anekit_builder_output(builder, "result", x);
    anekit_builder_output(builder, "peak", peak);
}

static int64_t past_for(int64_t final_position) {
    int64_t past = LEAST_PAST;
    while (past < final_position) {
        past *= 2;
    }
    return past;
}

anekit_status ak_ane_plan_chunk(const ak_llm_config *config, ak_chunk chunk,
                                const anekit_plan_options *options, anekit_plan **out_plan) {
    anekit_builder *builder = NULL;
    anekit_model *model = NULL;
    AK_TRY(ak_builder_create("main", AK_IOS18, &builder));
    ak_stage stage = {.tokens = chunk.count,
                      .keys = past_for(chunk.position + chunk.count) + chunk.count};
    emit_stage(config, NULL, &stage, builder);
    anekit_status status = anekit_builder_finish(builder, &model);
    if (status == ANEKIT_OK) {
        status = anekit_plan_create(model, options, out_plan);
    }
    anekit_model_free(model);
    anekit_builder_free(builder);
    return status;
}

static anekit_status compile_stage(anekit_llm *llm, ak_stage *stage, int64_t tokens, int64_t past) {
    if (llm->ane_matrices.items == NULL) {
        AK_TRY(ak_matrices_prepare(&llm->checkpoint, AK_MATRICES_FP16, &llm->ane_matrices));
    }
    anekit_builder *builder = NULL;
    AK_TRY(ak_builder_create("main", AK_IOS18, &builder));
    *stage = (ak_stage){.tokens = tokens, .keys = past + tokens};
    emit_stage(&llm->checkpoint.config, &llm->ane_matrices, stage, builder);
    AK_TRY(ak_llm_compile(llm, stage, builder, &llm->options));
    return ak_write_rows(stage->inputs[FACTOR_INPUT], 0, 1, &(float){STREAM_SCALE});
}

static ak_strided rows_from(const anekit_buffer *buffer, int64_t first) {
    int64_t offset = first * buffer->strides[2] * (int64_t)ak_dtype_size(buffer->type.dtype);
    return (ak_strided){(char *)buffer->data + offset, buffer->type.dtype, buffer->strides};
}

/* Copies the chunk's positions between each layer's cache and the start of its port. */
static anekit_status exchange_cache(anekit_llm *llm, anekit_buffer *const *ports, ak_chunk chunk,
                                    bool fills_ports) {
    const ak_llm_config *config = &llm->checkpoint.config;
    ak_access access = fills_ports ? AK_WRITE : AK_READ;
    for (int64_t i = 0; i < 2 * config->layers; i++) {
        anekit_buffer *cache = NULL;
        AK_TRY(anekit_program_state(llm->cpu_layers[0].program,
                                    ak_name_cache("", i / 2, i % 2 == 0 ? AK_KEY : AK_VALUE).text,
                                    &cache));
        AK_TRY(ak_buffer_lock(ports[i], access));
        ak_strided held = rows_from(cache, chunk.position);
        ak_strided port = rows_from(ports[i], 0);
        ak_copy_strided(AK_DIMS(config->kv_heads, 1, chunk.count, config->head_size),
                        fills_ports ? port : held, fills_ports ? held : port);
        ak_buffer_unlock(ports[i], access);
    }
    return ANEKIT_OK;
}

static void scale_stream(anekit_llm *llm, int64_t tokens, float factor) {
    for (int64_t i = 0; i < tokens * llm->checkpoint.config.width; i++) {
        llm->stream[i] *= factor;
    }
}

/* How many tokens come before the first that left the range. Later ones have read its keys. */
static anekit_status count_safe(anekit_llm *llm, anekit_buffer *peaks, ak_chunk *chunk) {
    AK_TRY(ak_read_rows(peaks, 0, chunk->count, llm->scratch));
    for (int64_t token = 0; token < chunk->count; token++) {
        if (!(llm->scratch[token] < LARGEST_SAFE_STREAM)) {
            chunk->count = token;
        }
    }
    return ANEKIT_OK;
}

/* Few shapes mean few compiles, and more hits in Apple's cache of them. */
int64_t ak_ane_chunk_size(int64_t count) {
    return count > (int64_t)2 * SMALL_CHUNK ? AK_LARGEST_CHUNK : SMALL_CHUNK;
}

anekit_status ak_ane_layers(anekit_llm *llm, ak_chunk *chunk, int64_t final_position) {
    int64_t port_count = 2 * llm->checkpoint.config.layers;
    int64_t tokens = ak_ane_chunk_size(chunk->count);
    int64_t past = past_for(final_position);
    ak_stage *stage = &llm->ane_layers[tokens > SMALL_CHUNK];
    if (stage->keys < past + tokens) {
        ak_stage_release(stage);
        AK_TRY(compile_stage(llm, stage, tokens, past));
    }
    chunk->count = ak_min(chunk->count, tokens);
    scale_stream(llm, chunk->count, STREAM_SCALE);
    anekit_status status =
        ak_llm_write_inputs(llm, stage, *chunk, stage->keys - tokens, (float)AK_FP16_MASKED);
    scale_stream(llm, chunk->count, 1 / STREAM_SCALE);
    AK_TRY(status);
    AK_TRY(exchange_cache(llm, stage->inputs + FIRST_PAST_INPUT, (ak_chunk){0, chunk->position},
                          true));
    AK_TRY(anekit_run(stage->program, stage->inputs, stage->outputs));
    AK_TRY(count_safe(llm, stage->outputs[port_count + 1], chunk));
    AK_TRY(exchange_cache(llm, stage->outputs, *chunk, false));
    AK_TRY(ak_read_rows(stage->outputs[port_count], 0, chunk->count, llm->stream));
    scale_stream(llm, chunk->count, 1 / STREAM_SCALE);
    ak_llm_count_work(llm, stage, chunk->count);
    llm->info.ane_tokens += (size_t)chunk->count;
    return ANEKIT_OK;
}
