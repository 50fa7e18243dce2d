#include "llm/transformer.h"

#include <math.h>

#include "ir/emit.h"

static ak_value *project(const ak_transformer *self, int64_t layer, ak_llm_part part, ak_value *x) {
    if (self->project != NULL) {
        return self->project(self, layer, part, x);
    }
    anekit_builder *builder = self->builder;
    ak_value *weight = self->weight(self, layer, part, false);
    ak_value *bias = self->weight(self, layer, part, true);
    if (weight == NULL || ak_value_is_fixed(weight)) {
        ak_args args = {0};
        ak_args_set(&args, "x", x);
        ak_args_set(&args, "weight", weight);
        ak_args_set(&args, "bias", bias);
        return ak_emit_args(builder, AK_OP_linear, &args);
    }
    /* `linear` takes only constant weights. */
    x = ak_emit_matmul(builder, x, false, weight, true);
    return bias != NULL ? ak_emit_binary(builder, AK_OP_add, x, bias) : x;
}

/* Over the last axis of `x`, which is held times `scale`. */
static ak_value *normalize(const ak_transformer *self, int64_t layer, ak_llm_part part, ak_value *x,
                           double scale) {
    anekit_builder *builder = self->builder;
    int64_t last = ak_type_of(x)->rank - 1;
    double epsilon = self->config->epsilon * scale * scale;
    ak_value *offset = anekit_builder_scalar(builder, ANEKIT_FP32, epsilon);
    if (self->config->family->is_gpt2) {
        x = ak_emit(builder, AK_OP_layer_norm,
                    ANEKIT_ARGS({"x", x}, {"axes", anekit_builder_ints(builder, &last, 1)},
                                {"epsilon", offset}));
    } else {
        ak_value *squares = ak_emit_binary(builder, AK_OP_mul, x, x);
        ak_value *mean = ak_emit_reduce(builder, AK_OP_reduce_mean, squares, 1U << last);
        ak_value *factor =
            ak_emit(builder, AK_OP_rsqrt, ANEKIT_ARGS({"x", mean}, {"epsilon", offset}));
        x = ak_emit_binary(builder, AK_OP_mul, x, factor);
    }
    x = ak_emit_binary(builder, AK_OP_mul, x, self->weight(self, layer, part, false));
    ak_value *bias = self->weight(self, layer, part, true);
    return bias != NULL ? ak_emit_binary(builder, AK_OP_add, x, bias) : x;
}

static ak_value *normalize_stream(const ak_transformer *self, int64_t layer, ak_llm_part part,
                                  ak_value *x) {
    return normalize(self, layer, part, x, self->stream_scale > 0 ? self->stream_scale : 1);
}

static int64_t sequence_count(const ak_transformer *self) {
    return self->batch > 1 ? self->batch : 1;
}

/* As [sequences, rows, columns, head_size], without the first axis if there is one sequence. */
static ak_value *by_sequence(const ak_transformer *self, ak_value *x, int64_t rows,
                             int64_t columns) {
    const int64_t dims[] = {self->batch, rows, columns, self->config->head_size};
    return self->batch > 1 ? ak_emit_reshape(self->builder, x, 4, dims)
                           : ak_emit_reshape(self->builder, x, 3, dims + 1);
}

static ak_value *swap_tokens_and_heads(const ak_transformer *self, ak_value *x) {
    int first = self->batch > 1 ? 1 : 0;
    return ak_emit_swap_axes(self->builder, x, first, first + 1);
}

/* `x` ends in [tokens, heads, head_size]. */
static ak_value *rotate(const ak_transformer *self, ak_value *x) {
    anekit_builder *builder = self->builder;
    const anekit_type *type = ak_type_of(x);
    int64_t heads = type->dims[type->rank - 2];
    int64_t tokens = type->dims[type->rank - 3] * sequence_count(self);
    int64_t pairs = self->config->head_size / 2;
    bool pairs_neighbours = self->config->rope.pairs_neighbours;
    int64_t dims[] = {tokens, heads, pairs_neighbours ? pairs : 2, pairs_neighbours ? 2 : pairs};
    ak_value *paired = ak_emit_reshape(builder, x, 4, dims);
    ak_value *partners = ak_emit_reverse(builder, paired, pairs_neighbours ? 1U << 3 : 1U << 2);
    partners = ak_emit_reshape_to(builder, partners, type);
    partners = ak_emit_binary(builder, AK_OP_mul, partners, self->sines);
    x = ak_emit_binary(builder, AK_OP_mul, x, self->cosines);
    return ak_emit_binary(builder, AK_OP_add, x, partners);
}

/* As [sequences * kv_heads, heads that share one, tokens, head_size]. */
static ak_value *heads_of(const ak_transformer *self, int64_t layer, ak_llm_part part,
                          ak_value *x) {
    const ak_llm_config *config = self->config;
    anekit_builder *builder = self->builder;
    int64_t tokens = ak_type_of(x)->dims[0] / sequence_count(self);
    int64_t heads = part == AK_QUERY ? config->heads : config->kv_heads;
    x = by_sequence(self, project(self, layer, part, x), tokens, heads);
    if (part != AK_VALUE && config->family->has_head_norms) {
        x = normalize(self, layer, part == AK_QUERY ? AK_QUERY_NORM : AK_KEY_NORM, x, 1);
    }
    if (part != AK_VALUE && self->cosines != NULL) {
        x = rotate(self, x);
    }
    x = swap_tokens_and_heads(self, x);
    x = ak_emit_reshape(builder, x,
                        AK_DIMS(sequence_count(self) * config->kv_heads, heads / config->kv_heads,
                                tokens, config->head_size));
    return part != AK_QUERY && self->remember != NULL ? self->remember(self, layer, part, x) : x;
}

static ak_value *score(const ak_transformer *self, ak_value *queries, ak_value *keys) {
    anekit_builder *builder = self->builder;
    double scale = 1 / sqrt((double)self->config->head_size);
    if (self->scales_queries) {
        queries = ak_emit_with_number(builder, AK_OP_mul, queries, scale);
    }
    ak_value *scores = ak_emit_matmul(builder, queries, false, keys, true);
    if (!self->scales_queries) {
        scores = ak_emit_with_number(builder, AK_OP_mul, scores, scale);
    }
    return ak_emit_binary(builder, AK_OP_add, scores, self->mask);
}

static ak_value *attend(const ak_transformer *self, int64_t layer, ak_value *x) {
    const ak_llm_config *config = self->config;
    anekit_builder *builder = self->builder;
    int64_t tokens = ak_type_of(x)->dims[0];
    ak_value *queries = heads_of(self, layer, AK_QUERY, x);
    ak_value *keys = heads_of(self, layer, AK_KEY, x);
    ak_value *values = heads_of(self, layer, AK_VALUE, x);
    ak_value *shares = ak_emit_softmax(builder, score(self, queries, keys), 3);
    if (self->value_gain > 0) {
        values = ak_emit_with_number(builder, AK_OP_mul, values, self->value_gain);
    }
    x = ak_emit_matmul(builder, shares, false, values, false);
    if (self->value_gain > 0) {
        x = ak_emit_with_number(builder, AK_OP_mul, x, 1 / self->value_gain);
    }
    x = by_sequence(self, x, config->heads, tokens / sequence_count(self));
    x = swap_tokens_and_heads(self, x);
    x = ak_emit_reshape(builder, x, AK_DIMS(tokens, config->heads * config->head_size));
    return project(self, layer, AK_ATTENTION_OUT, x);
}

static ak_value *feed_forward(const ak_transformer *self, int64_t layer, ak_value *x) {
    anekit_builder *builder = self->builder;
    ak_value *hidden = project(self, layer, AK_UP, x);
    if (self->config->family->is_gpt2) {
        ak_value *mode = anekit_builder_string(builder, "TANH_APPROXIMATION");
        hidden = ak_emit(builder, AK_OP_gelu, ANEKIT_ARGS({"x", hidden}, {"mode", mode}));
    } else {
        ak_value *gate = ak_emit_unary(builder, AK_OP_silu, project(self, layer, AK_GATE, x));
        hidden = ak_emit_binary(builder, AK_OP_mul, gate, hidden);
    }
    return project(self, layer, AK_DOWN, hidden);
}

static ak_value *add_to_stream(const ak_transformer *self, ak_value *x, ak_value *update) {
    if (self->stream_factor != NULL) {
        update = ak_emit_binary(self->builder, AK_OP_mul, update, self->stream_factor);
    }
    return ak_emit_binary(self->builder, AK_OP_add, x, update);
}

ak_value *ak_emit_attention(const ak_transformer *self, int64_t layer, ak_value *x) {
    ak_value *normal = normalize_stream(self, layer, AK_ATTENTION_NORM, x);
    return add_to_stream(self, x, attend(self, layer, normal));
}

ak_value *ak_emit_feed_forward(const ak_transformer *self, int64_t layer, ak_value *x) {
    ak_value *normal = normalize_stream(self, layer, AK_FFN_NORM, x);
    return add_to_stream(self, x, feed_forward(self, layer, normal));
}

ak_value *ak_emit_layer(const ak_transformer *self, int64_t layer, ak_value *x) {
    return ak_emit_feed_forward(self, layer, ak_emit_attention(self, layer, x));
}

ak_value *ak_emit_final_norm(const ak_transformer *self, ak_value *x) {
    return normalize_stream(self, 0, AK_FINAL_NORM, x);
}

ak_value *ak_emit_logits(const ak_transformer *self, ak_value *x) {
    return project(self, 0, AK_HEAD, ak_emit_final_norm(self, x));
}
