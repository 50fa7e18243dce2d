/* The one description of every model family, as graph. Its user decides where weights come from
 * (constants or inputs) and which keys a query sees (a cache, or the same tokens). */
#ifndef AK_LLM_TRANSFORMER_H
#define AK_LLM_TRANSFORMER_H

#include "ir/builder.h"
#include "llm/checkpoint.h"

typedef struct ak_transformer ak_transformer;

struct ak_transformer {
    const ak_llm_config *config;
    anekit_builder *builder;

    /* Null for a bias that is absent. */
    ak_value *(*weight)(const ak_transformer *self, int64_t layer, ak_llm_part part, bool is_bias);

    /* Optional. From the new keys or values, [kv_heads, 1, tokens, head_size], to all that are
     * seen. */
    ak_value *(*remember)(const ak_transformer *self, int64_t layer, ak_llm_part part,
                          ak_value *fresh);
    void *context;

    /* Optional. Stands for the product of `x` with a part's weight, and its bias. */
    ak_value *(*project)(const ak_transformer *self, int64_t layer, ak_llm_part part, ak_value *x);

    /* Optional. The stream holds this many sequences of equal length, one after another. What
     * follows is then for the tokens of one. */
    int64_t batch;

    ak_value *cosines; /* [tokens, 1, head_size], as ak_rope_tables gives them; null for GPT-2 */
    ak_value *sines;
    ak_value *mask; /* [tokens, keys], added to the scores */

    /* Optional, for fp16: the residual stream is held times `stream_scale`. `stream_factor` is that
     * number as a value that is not constant, since Apple would fold a constant into the weights.
     * Without it, `project` must scale what is added to the stream. */
    double stream_scale;
    ak_value *stream_factor;
    double value_gain;   /* lifts attention's small products above the ANE's cut-off */
    bool scales_queries; /* rather than the scores, whose sums then overflow later */
};

/* From the residual stream, [tokens, width], to the same after one layer. */
ak_value *ak_emit_layer(const ak_transformer *self, int64_t layer, ak_value *x);

/* The first half of a layer, and the second. */
ak_value *ak_emit_attention(const ak_transformer *self, int64_t layer, ak_value *x);
ak_value *ak_emit_feed_forward(const ak_transformer *self, int64_t layer, ak_value *x);

/* From the last layer's stream to what the head reads, and to [tokens, vocabulary]. */
ak_value *ak_emit_final_norm(const ak_transformer *self, ak_value *x);
ak_value *ak_emit_logits(const ak_transformer *self, ak_value *x);

#endif
