/* The host's end of the model: from tokens to the residual stream, and its gradient back. */
#ifndef AK_TRAIN_STEP_EMBEDDING_H
#define AK_TRAIN_STEP_EMBEDDING_H

#include "train/step/section.h"

/* Both use `rows` for [tokens + 1, width] values. */
anekit_status ak_embed(const ak_section_options *model, const int32_t *tokens, float *rows,
                       anekit_buffer *stream);

/* The first micro-batch replaces the gradients, but for what a tied head has just put there. */
anekit_status ak_embed_backward(const ak_section_options *model, const int32_t *tokens, float *rows,
                                anekit_buffer *stream_gradient, bool is_first);

#endif
