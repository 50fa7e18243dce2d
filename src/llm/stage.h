/* One compiled piece of a language model, for a fixed number of tokens, with its buffers. */
#ifndef AK_LLM_STAGE_H
#define AK_LLM_STAGE_H

#include "anekit/runtime.h"
#include "llm/transformer.h"

/* A zeroed ak_stage is not compiled yet, and may be released. */
typedef struct ak_stage {
    anekit_program *program;
    anekit_buffer **inputs;
    anekit_buffer **outputs;
    int64_t tokens;
    int64_t keys; /* the width of its mask */
    double flops;
    double ane_flops;
} ak_stage;

/* Finishes and frees the builder, whatever the outcome. */
anekit_status ak_stage_compile(ak_stage *stage, anekit_builder *builder,
                               const anekit_compile_options *options);
void ak_stage_release(ak_stage *stage);

/* Every stage of layers starts with these inputs. GPT-2 ignores the rotary tables. */
enum {
    AK_STREAM_INPUT,
    AK_COSINES_INPUT,
    AK_SINES_INPUT,
    AK_MASK_INPUT,
    AK_COMMON_INPUTS
};

/* Adds them, gives them to the description, and returns the stream. */
ak_value *ak_stage_add_inputs(const ak_stage *stage, ak_transformer *transformer,
                              anekit_dtype dtype);

/* Copy rows of a buffer of [rows, columns] or [rows, 1, columns], converting its type. */
anekit_status ak_write_rows(anekit_buffer *buffer, int64_t first, int64_t count, const float *rows);
anekit_status ak_read_rows(anekit_buffer *buffer, int64_t first, int64_t count, float *rows);

#endif
