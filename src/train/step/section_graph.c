/* The description in llm/transformer.h, with weights that are inputs, adapters and a causal mask.
 */
#include <math.h>

#include "base/fp16.h"
#include "base/memory.h"
#include "ir/emit.h"
#include "kernels/copy.h"
#include "llm/rope.h"
#include "llm/transformer.h"
#include "train/step/section.h"

typedef struct section_inputs {
    const ak_section *section;
    const ak_section_options *options;
    bool has_head_factor;
    ak_value *head_factor;
    ak_value **weights; /* as the section's */
    int64_t first_row;  /* of the tile of the head that is being emitted */
    ak_value *joined;   /* GPT-2's queries, keys and values */
} section_inputs;

static ak_value *find_weight(const ak_transformer *self, ak_llm_part part, ak_parameter_role role) {
    const section_inputs *inputs = self->context;
    for (size_t i = 0; i < inputs->section->weight_count; i++) {
        const ak_weight_port *port = &inputs->section->weights[i];
        bool is_part = port->part == part || (port->part == AK_EMBEDDING && part == AK_HEAD);
        if (is_part && port->role == role && port->first_row == inputs->first_row) {
            return ak_emit_cast(self->builder, inputs->weights[i], inputs->options->dtype);
        }
    }
    return NULL;
}

static ak_value *input_weight(const ak_transformer *self, int64_t layer, ak_llm_part part,
                              bool is_bias) {
    (void)layer;
    return find_weight(self, part, is_bias ? AK_ROLE_BIAS : AK_ROLE_WEIGHT);
}

static ak_value *times(anekit_builder *builder, ak_value *x, double factor) {
    return factor == 1 ? x : ak_emit_with_number(builder, AK_OP_mul, x, factor);
}

static ak_value *add_adapter(const ak_transformer *self, ak_llm_part part, ak_value *x,
                             ak_value *product) {
    const ak_lora *lora = &((const section_inputs *)self->context)->options->parameters->lora;
    anekit_builder *builder = self->builder;
    ak_value *down = find_weight(self, part, AK_ROLE_LORA_A);
    if (down == NULL) {
        return product;
    }
    x = ak_emit_matmul(builder, x, false, down, true);
    x = times(builder, x, lora->alpha / (double)lora->rank);
    x = ak_emit_matmul(builder, x, false, find_weight(self, part, AK_ROLE_LORA_B), true);
    return ak_emit_binary(builder, AK_OP_add, product, x);
}

static ak_value *apply_matrix(const ak_transformer *self, ak_llm_part part, ak_value *x) {
    anekit_builder *builder = self->builder;
    /* Ahead of the product, since it is the product's sum that would overflow. */
    double scale = part == AK_ATTENTION_OUT || part == AK_DOWN ? self->stream_scale : 1;
    x = times(builder, x, scale);
    bool has_inputs_last = !self->config->family->is_gpt2 || part == AK_HEAD;
    ak_value *weight = find_weight(self, part, AK_ROLE_WEIGHT);
    ak_value *product = ak_emit_matmul(builder, x, false, weight, has_inputs_last);
    ak_value *bias = find_weight(self, part, AK_ROLE_BIAS);
    ak_value *head_factor = ((const section_inputs *)self->context)->head_factor;
    if (bias != NULL && head_factor != NULL) {
        bias = ak_emit_binary(builder, AK_OP_mul, bias, head_factor);
    }
    if (bias != NULL) {
        product = ak_emit_binary(builder, AK_OP_add, product, times(builder, bias, scale));
    }
    return add_adapter(self, part, x, product);
}

static ak_value *project(const ak_transformer *self, int64_t layer, ak_llm_part part, ak_value *x) {
    (void)layer;
    section_inputs *inputs = self->context;
    if (!self->config->family->is_gpt2 || part < AK_QUERY || part > AK_VALUE) {
        return apply_matrix(self, part, x);
    }
    if (inputs->joined == NULL) {
        inputs->joined = apply_matrix(self, AK_QUERY, x);
    }
    int64_t first = 0;
    for (ak_llm_part before = AK_QUERY; before < part; before++) {
        first += ak_part_shape(self->config, before).dims[0];
    }
    return ak_emit_slice(self->builder, inputs->joined, 1, first,
                         ak_part_shape(self->config, part).dims[0]);
}

static ak_value *emit_mask(anekit_builder *builder, const ak_section_options *options) {
    int64_t tokens = options->sequence;
    anekit_type type = ak_tensor_type(options->dtype, AK_DIMS(tokens, tokens));
    double hidden = options->dtype == ANEKIT_FP16 ? AK_FP16_MASKED : -INFINITY;
    ak_value *mask = ak_builder_blank(builder, &type);
    for (int64_t query = 0; mask != NULL && query < tokens; query++) {
        for (int64_t key = query + 1; key < tokens; key++) {
            anekit_array_set(&mask->array, query * tokens + key, hidden);
        }
    }
    return mask;
}

static void emit_rotary_tables(ak_transformer *self, const ak_section_options *options) {
    int64_t size = self->config->head_size;
    anekit_type type = ak_tensor_type(options->dtype, AK_DIMS(options->sequence, 1, size));
    self->cosines = ak_builder_blank(self->builder, &type);
    self->sines = ak_builder_blank(self->builder, &type);
    float *frequencies = ak_alloc(3 * (size_t)size, sizeof(float));
    ak_builder_note(self->builder, frequencies != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    if (frequencies != NULL && self->cosines != NULL && self->sines != NULL) {
        float *cosines = frequencies + size;
        float *sines = cosines + size;
        ak_rope_frequencies(self->config, frequencies);
        for (int64_t position = 0; position < options->sequence; position++) {
            size_t offset = (size_t)(position * size) * ak_dtype_size(type.dtype);
            ak_rope_tables(self->config, frequencies, position, cosines, sines);
            ak_convert((char *)self->cosines->array.data + offset, type.dtype, cosines, ANEKIT_FP32,
                       size);
            ak_convert((char *)self->sines->array.data + offset, type.dtype, sines, ANEKIT_FP32,
                       size);
        }
    }
    ak_free(frequencies);
}

static void emit_layer(ak_transformer *self, ak_value *x) {
    const section_inputs *inputs = self->context;
    ak_section_kind kind = inputs->section->kind;
    if (kind != AK_SECTION_FEED_FORWARD) {
        self->mask = emit_mask(self->builder, inputs->options);
        if (!self->config->family->is_gpt2) {
            emit_rotary_tables(self, inputs->options);
        }
        x = ak_emit_attention(self, 0, x);
    }
    if (kind != AK_SECTION_ATTENTION) {
        x = ak_emit_feed_forward(self, 0, x);
    }
    anekit_builder_output(self->builder, inputs->section->results[0], x);
}

static void emit_head(const ak_transformer *self, ak_value *x) {
    section_inputs *inputs = self->context;
    x = ak_emit_final_norm(self, x);
    if (inputs->has_head_factor) {
        anekit_type type = ak_tensor_type(inputs->options->dtype, AK_DIMS(1, 1));
        inputs->head_factor = anekit_builder_input(self->builder, AK_HEAD_FACTOR_PORT, &type);
        x = ak_emit_binary(self->builder, AK_OP_mul, x, inputs->head_factor);
    }
    for (size_t tile = 0; tile < inputs->section->result_count; tile++) {
        ak_value *logits = apply_matrix(self, AK_HEAD, x);
        anekit_builder_output(self->builder, inputs->section->results[tile], logits);
        inputs->first_row += ak_type_of(logits)->dims[1];
    }
}

static void emit_section(section_inputs *inputs, anekit_builder *builder) {
    const ak_section *section = inputs->section;
    const ak_section_options *options = inputs->options;
    ak_transformer transformer = {.config = &options->parameters->config,
                                  .builder = builder,
                                  .weight = input_weight,
                                  .context = inputs,
                                  .project = project,
                                  .batch = options->batch,
                                  .stream_scale = options->stream_scale,
                                  .scales_queries = options->dtype == ANEKIT_FP16};
    anekit_type stream = ak_tensor_type(
        options->dtype, AK_DIMS(options->batch * options->sequence, transformer.config->width));
    ak_value *x = anekit_builder_input(builder, AK_STREAM_PORT, &stream);
    for (size_t i = 0; i < section->weight_count; i++) {
        const ak_weight_port *port = &section->weights[i];
        inputs->weights[i] = anekit_builder_input(builder, port->name, &port->type);
    }
    if (section->kind == AK_SECTION_HEAD) {
        emit_head(&transformer, x);
    } else {
        emit_layer(&transformer, x);
    }
}

anekit_status ak_section_graph(const ak_section *section, const ak_section_options *options,
                               bool has_head_factor, ak_graph **out_graph) {
    section_inputs inputs = {section, options, has_head_factor,
                             .weights =
                                 (ak_value **)ak_alloc(section->weight_count, sizeof(ak_value *))};
    anekit_builder *builder = NULL;
    anekit_status status = inputs.weights != NULL ? ak_builder_create("main", AK_IOS18, &builder)
                                                  : ANEKIT_OUT_OF_MEMORY;
    if (status == ANEKIT_OK) {
        emit_section(&inputs, builder);
        status = ak_builder_finish(builder, out_graph);
    }
    anekit_builder_free(builder);
    ak_free((void *)inputs.weights);
    return status;
}
