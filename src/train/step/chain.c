#include "train/step/chain.h"

#include <string.h>

#include "base/memory.h"
#include "passes/differentiate.h"

typedef struct ak_owned_buffer {
    anekit_buffer *buffer;
    void *memory; /* that it wraps, or null */
} owned_buffer;

anekit_status ak_chain_build(ak_chain *chain, const ak_section_options *options,
                             bool splits_layers) {
    ak_section_kind first = splits_layers ? AK_SECTION_ATTENTION : AK_SECTION_LAYER;
    AK_TRY(ak_section_build(&chain->sections[chain->section_count++], first, options));
    if (splits_layers) {
        AK_TRY(ak_section_build(&chain->sections[chain->section_count++], AK_SECTION_FEED_FORWARD,
                                options));
    }
    return ak_section_build(&chain->sections[chain->section_count++], AK_SECTION_HEAD, options);
}

anekit_status ak_chain_compile(ak_chain *chain, const anekit_compile_options *options,
                               int64_t *compiles) {
    for (size_t i = 0; i < chain->section_count; i++) {
        ak_section *section = &chain->sections[i];
        for (ak_direction direction = 0; direction < AK_DIRECTIONS; direction++) {
            ++*compiles;
            AK_TRY(ak_with_context(
                anekit_compile(section->models[direction], options, &section->programs[direction]),
                "compiling %s", ak_section_name(section, direction)));
        }
    }
    return ANEKIT_OK;
}

static anekit_status add_owned(ak_chain *chain, owned_buffer **out_owned) {
    AK_TRY(ak_reserve((void *)&chain->owned, &chain->owned_capacity, chain->owned_count + 1,
                      sizeof(owned_buffer)));
    *out_owned = &chain->owned[chain->owned_count++];
    return ANEKIT_OK;
}

/* Without `data` it gets memory that costs nothing until it is written. */
static anekit_status wrap(ak_chain *chain, const anekit_type *type, void *data,
                          anekit_buffer **out_buffer) {
    owned_buffer *owned = NULL;
    AK_TRY(add_owned(chain, &owned));
    if (data == NULL) {
        owned->memory = ak_alloc_aligned((size_t)ak_type_bytes(type));
        AK_TRY(owned->memory != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    }
    AK_TRY(anekit_buffer_wrap(&(anekit_array){*type, data != NULL ? data : owned->memory},
                              &owned->buffer));
    *out_buffer = owned->buffer;
    return ANEKIT_OK;
}

static anekit_buffer *buffer_named(const ak_link *link, const char *name) {
    return ak_name_map_get(&link->buffers, name, strlen(name));
}

static anekit_status name_buffer(ak_link *link, const char *name, anekit_buffer *buffer) {
    return name != NULL ? ak_name_map_put(&link->buffers, name, strlen(name), buffer)
                        : ANEKIT_OUT_OF_MEMORY;
}

static const char *gradient_name(ak_chain *chain, const char *name) {
    return ak_arena_format(&chain->arena, "%s%s", name, AK_GRADIENT_SUFFIX);
}

/* Ports of one name share a buffer, which is made for the first of them. */
static anekit_status bind_port(ak_chain *chain, ak_link *link, ak_direction direction,
                               const char *name, anekit_buffer **out_buffer) {
    AK_TRY(name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    *out_buffer = buffer_named(link, name);
    if (*out_buffer != NULL) {
        return ANEKIT_OK;
    }
    owned_buffer *owned = NULL;
    AK_TRY(add_owned(chain, &owned));
    AK_TRY(anekit_buffer_create(link->section->programs[direction], name, &owned->buffer));
    *out_buffer = owned->buffer;
    return name_buffer(link, name, owned->buffer);
}

static anekit_buffer **make_list(ak_chain *chain, size_t count) {
    return (anekit_buffer **)ak_arena_alloc(&chain->arena, count, sizeof(anekit_buffer *));
}

static anekit_status bind_program(ak_chain *chain, ak_link *link, ak_direction direction) {
    const anekit_program *program = link->section->programs[direction];
    size_t input_count = anekit_program_input_count(program);
    size_t count = input_count + anekit_program_output_count(program);
    anekit_buffer **buffers = make_list(chain, count);
    AK_TRY(buffers != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t i = 0; i < count; i++) {
        anekit_port port = i < input_count ? anekit_program_input(program, i)
                                           : anekit_program_output(program, i - input_count);
        AK_TRY(bind_port(chain, link, direction, port.name, &buffers[i]));
    }
    link->inputs[direction] = buffers;
    link->outputs[direction] = buffers + input_count;
    link->peaks[direction] = buffer_named(link, ak_peak_port(direction));
    return ANEKIT_OK;
}

static anekit_status bind_weight(ak_chain *chain, ak_link *link, const ak_parameters *parameters,
                                 size_t index) {
    const ak_weight_port *port = &link->section->weights[index];
    ak_weight *weight = &link->weights[index];
    if (port->is_trained && port->type.dtype == ANEKIT_FP32) {
        float *values = weight->parameter->values + ak_weight_offset(weight);
        AK_TRY(wrap(chain, &port->type, values, &weight->buffer));
        return name_buffer(link, port->name, weight->buffer);
    }
    AK_TRY(bind_port(chain, link, AK_FORWARD, port->name, &weight->buffer));
    return ak_weight_upload(parameters, weight);
}

static anekit_status bind_forward(ak_chain *chain, ak_link *link, const ak_parameters *parameters,
                                  int64_t layer) {
    const ak_section *section = link->section;
    link->weights = ak_arena_alloc(&chain->arena, section->weight_count, sizeof(ak_weight));
    AK_TRY(link->weights != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t i = 0; i < section->weight_count; i++) {
        const ak_weight_port *port = &section->weights[i];
        link->weights[i] = (ak_weight){ak_parameters_at(parameters, layer, port->part, port->role),
                                       port->first_row, port->type};
        AK_TRY(bind_weight(chain, link, parameters, i));
    }
    if (link != chain->links) {
        const ak_link *before = link - 1;
        AK_TRY(
            name_buffer(link, AK_STREAM_PORT, buffer_named(before, before->section->results[0])));
    }
    return bind_program(chain, link, AK_FORWARD);
}

static anekit_status bind_weight_gradient(ak_chain *chain, size_t link_index, size_t index) {
    ak_link *link = &chain->links[link_index];
    ak_weight *weight = &link->weights[index];
    const char *name = gradient_name(chain, link->section->weights[index].name);
    size_t partner = link_index + AK_GRADIENT_SETS;
    if (partner < chain->link_count && chain->links[partner].section == link->section) {
        weight->gradient = chain->links[partner].weights[index].gradient;
    } else if (weight->type.dtype == ANEKIT_FP32) {
        AK_TRY(wrap(chain, &weight->type, NULL, &weight->gradient));
    } else {
        return bind_port(chain, link, AK_BACKWARD, name, &weight->gradient);
    }
    return name_buffer(link, name, weight->gradient);
}

static anekit_status bind_backward(ak_chain *chain, size_t link_index) {
    ak_link *link = &chain->links[link_index];
    const ak_section *section = link->section;
    for (size_t i = 0; i < section->result_count; i++) {
        anekit_buffer *gradient = section->kind == AK_SECTION_HEAD
                                      ? buffer_named(link, section->results[i])
                                      : buffer_named(link + 1, AK_STREAM_PORT AK_GRADIENT_SUFFIX);
        AK_TRY(name_buffer(link, gradient_name(chain, section->results[i]), gradient));
    }
    for (size_t i = 0; i < section->weight_count; i++) {
        if (section->weights[i].is_trained) {
            AK_TRY(bind_weight_gradient(chain, link_index, i));
        }
    }
    return bind_program(chain, link, AK_BACKWARD);
}

static anekit_status bind_direct_outputs(ak_chain *chain, ak_link *link) {
    size_t count = anekit_program_output_count(link->section->programs[AK_BACKWARD]);
    link->direct_outputs = make_list(chain, count);
    AK_TRY(link->direct_outputs != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t output = 0; output < count; output++) {
        anekit_buffer **direct = &link->direct_outputs[output];
        *direct = link->outputs[AK_BACKWARD][output];
        for (size_t i = 0; i < link->section->weight_count; i++) {
            const ak_weight *weight = &link->weights[i];
            if (weight->gradient == *direct) {
                float *sums = weight->parameter->gradient + ak_weight_offset(weight);
                AK_TRY(wrap(chain, &weight->type, sums, direct));
            }
        }
    }
    return ANEKIT_OK;
}

static anekit_status bind_ends(ak_chain *chain) {
    const ak_link *head = &chain->links[chain->link_count - 1];
    chain->stream = buffer_named(chain->links, AK_STREAM_PORT);
    chain->stream_gradient = buffer_named(chain->links, AK_STREAM_PORT AK_GRADIENT_SUFFIX);
    chain->head_factor = buffer_named(head, AK_HEAD_FACTOR_PORT);
    chain->logits = make_list(chain, head->section->result_count);
    AK_TRY(chain->logits != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    for (size_t i = 0; i < head->section->result_count; i++) {
        chain->logits[i] = buffer_named(head, head->section->results[i]);
    }
    return ANEKIT_OK;
}

/* Buffers are made one by one, and none alone need be too large. */
static anekit_status check_activation_memory(const ak_chain *chain, int64_t layers) {
    double bytes = 0;
    for (size_t i = 0; i < chain->section_count; i++) {
        const ak_section *section = &chain->sections[i];
        const anekit_program *program = section->programs[AK_FORWARD];
        int64_t runs = section->kind == AK_SECTION_HEAD ? 1 : layers;
        for (size_t output = 0; output < anekit_program_output_count(program); output++) {
            anekit_port port = anekit_program_output(program, output);
            bytes += (double)runs * (double)ak_type_bytes(&port.type);
        }
    }
    return ak_check_memory(bytes < 0x1p62 ? (int64_t)bytes : INT64_MAX,
                           "keeping the activations of so large a batch");
}

anekit_status ak_chain_bind(ak_chain *chain, const ak_section_options *options) {
    const ak_parameters *parameters = options->parameters;
    AK_TRY(check_activation_memory(chain, parameters->config.layers));
    size_t per_layer = chain->section_count - 1;
    size_t count = (size_t)parameters->config.layers * per_layer + 1;
    chain->links = ak_arena_alloc(&chain->arena, count, sizeof(ak_link));
    AK_TRY(chain->links != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
    chain->link_count = count;
    for (size_t i = 0; i < count; i++) {
        bool is_head = i + 1 == count;
        chain->links[i].section = &chain->sections[is_head ? per_layer : i % per_layer];
        int64_t layer = is_head ? 0 : (int64_t)(i / per_layer);
        AK_TRY(bind_forward(chain, &chain->links[i], parameters, layer));
    }
    for (size_t i = count; i-- > 0;) {
        AK_TRY(bind_backward(chain, i));
        if (options->dtype == ANEKIT_FP32) {
            AK_TRY(bind_direct_outputs(chain, &chain->links[i]));
        }
    }
    return bind_ends(chain);
}

void ak_chain_release(ak_chain *chain) {
    for (size_t i = 0; i < chain->owned_count; i++) {
        anekit_buffer_free(chain->owned[i].buffer);
        ak_free(chain->owned[i].memory);
    }
    for (size_t i = 0; i < chain->link_count; i++) {
        ak_name_map_free(&chain->links[i].buffers);
    }
    for (size_t i = 0; i < AK_MOST_SECTIONS; i++) {
        ak_section_release(&chain->sections[i]);
    }
    ak_free(chain->owned);
    ak_arena_free(&chain->arena);
    *chain = (ak_chain){0};
}
