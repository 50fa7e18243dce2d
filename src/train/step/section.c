/* Lists a section's ports, and differentiates its graph. */
#include "train/step/section.h"

#include "base/checked.h"
#include "ir/model.h"
#include "passes/differentiate.h"
#include "target/tiling.h"
#include "train/step/watch.h"

/* The most that every chip takes along one axis, and contracts in one product. */
#define LARGEST_TILE 16384
#define MOST_SMALL_TILES 64
#define TILE_MULTIPLE 32 /* fp16 rows then need no padding */

static const struct {
    const char *names[AK_DIRECTIONS];
    ak_llm_part first_part;
    ak_llm_part last_part;
} kinds[] = {
    [AK_SECTION_LAYER] = {{"layer_forward", "layer_backward"}, AK_ATTENTION_NORM, AK_DOWN},
    [AK_SECTION_ATTENTION] = {{"attention_forward", "attention_backward"},
                              AK_ATTENTION_NORM,
                              AK_ATTENTION_OUT},
    [AK_SECTION_FEED_FORWARD] = {{"feed_forward_forward", "feed_forward_backward"},
                                 AK_FFN_NORM,
                                 AK_DOWN},
    [AK_SECTION_HEAD] = {{"head_forward", "head_backward"}, AK_FINAL_NORM, AK_FINAL_NORM},
};

static const char *const part_names[AK_PART_COUNT] = {
    [AK_EMBEDDING] = "embedding",
    [AK_FINAL_NORM] = "final_norm",
    [AK_HEAD] = "head",
    [AK_ATTENTION_NORM] = "attention_norm",
    [AK_QUERY] = "query",
    [AK_KEY] = "key",
    [AK_VALUE] = "value",
    [AK_QUERY_NORM] = "query_norm",
    [AK_KEY_NORM] = "key_norm",
    [AK_ATTENTION_OUT] = "attention_out",
    [AK_FFN_NORM] = "ffn_norm",
    [AK_GATE] = "gate",
    [AK_UP] = "up",
    [AK_DOWN] = "down",
};

static const char *const role_names[AK_ROLE_COUNT] = {"weight", "bias", "lora_a", "lora_b"};

const char *ak_section_name(const ak_section *section, ak_direction direction) {
    return kinds[section->kind].names[direction];
}

const char *ak_peak_port(ak_direction direction) {
    return direction == AK_FORWARD ? "peak" : "gradient_peak";
}

/* A frozen matrix stays as narrow as its files hold it in every layer. */
static anekit_dtype port_dtype(const ak_section_options *options, const ak_parameter *parameter) {
    if (options->dtype == ANEKIT_FP16 || parameter->values != NULL || parameter->type.rank == 1) {
        return options->dtype;
    }
    const ak_checkpoint *source = &options->parameters->source;
    int64_t layers = parameter->part >= AK_ATTENTION_NORM ? source->config.layers : 1;
    anekit_dtype common = ANEKIT_FP32;
    for (int64_t layer = 0; layer < layers; layer++) {
        const ak_stored_tensor *stored =
            &ak_checkpoint_part(source, layer, parameter->part)->weight;
        anekit_dtype dtype = stored->blocks != NULL ? ANEKIT_FP16 : stored->type.dtype;
        common = layer == 0 || dtype == common ? dtype : ANEKIT_FP32;
    }
    return common;
}

/* Zero rows stand for all. Nothing is added if the model has no such parameter. */
static anekit_status add_weight(ak_section *section, const ak_section_options *options,
                                const ak_parameter *parameter, int64_t first_row, int64_t rows) {
    if (parameter == NULL) {
        return ANEKIT_OK;
    }
    const char *part = part_names[parameter->part];
    const char *role = role_names[parameter->role];
    const char *name =
        rows > 0 ? ak_arena_format(&section->arena, "%s_%s_%d", part, role, (int)first_row)
                 : ak_arena_format(&section->arena, "%s_%s", part, role);
    anekit_type type = parameter->type;
    type.dtype = port_dtype(options, parameter);
    type.dims[0] = rows > 0 ? rows : type.dims[0];
    section->weights[section->weight_count++] = (ak_weight_port){
        name, parameter->part, parameter->role, first_row, type, parameter->values != NULL};
    return name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY;
}

/* The Neural Engine reads a tile that it cannot stage whole again for each few rows of the result.
 */
static int64_t count_tiles(const ak_section_options *options) {
    int64_t vocabulary = options->parameters->config.vocabulary;
    int64_t rows = ak_max(AK_WHOLE_SOURCE_BYTES / 2 / options->parameters->config.width, 1);
    int64_t small = options->dtype == ANEKIT_FP16 ? ak_ceil_div(vocabulary, rows) : 1;
    return ak_max(ak_min(small, MOST_SMALL_TILES), ak_ceil_div(vocabulary, LARGEST_TILE));
}

static anekit_status add_tiles(ak_section *section, const ak_section_options *options) {
    const ak_parameters *parameters = options->parameters;
    const ak_parameter *weight = ak_parameters_at(
        parameters, 0, parameters->ties_head ? AK_EMBEDDING : AK_HEAD, AK_ROLE_WEIGHT);
    const ak_parameter *bias = ak_parameters_at(parameters, 0, AK_HEAD, AK_ROLE_BIAS);
    int64_t vocabulary = parameters->config.vocabulary;
    int64_t size = ak_round_up(ak_ceil_div(vocabulary, count_tiles(options)), TILE_MULTIPLE);
    for (int64_t first = 0; first < vocabulary; first += size) {
        int64_t rows = ak_min(size, vocabulary - first);
        const char *name = ak_arena_format(&section->arena, "logits_%d", (int)first);
        AK_TRY(name != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
        section->results[section->result_count++] = name;
        AK_TRY(add_weight(section, options, weight, first, rows));
        AK_TRY(add_weight(section, options, bias, first, rows));
    }
    return ANEKIT_OK;
}

static anekit_status list_ports(ak_section *section, const ak_section_options *options) {
    size_t tiles = (size_t)count_tiles(options);
    section->weights = ak_arena_alloc(&section->arena, (AK_PART_COUNT + tiles) * AK_ROLE_COUNT,
                                      sizeof(ak_weight_port));
    section->results = (const char **)ak_arena_alloc(&section->arena, tiles, sizeof(char *));
    if (section->weights == NULL || section->results == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_llm_part last = kinds[section->kind].last_part;
    for (ak_llm_part part = kinds[section->kind].first_part; part <= last; part++) {
        for (ak_parameter_role role = 0; role < AK_ROLE_COUNT; role++) {
            const ak_parameter *parameter = ak_parameters_at(options->parameters, 0, part, role);
            AK_TRY(add_weight(section, options, parameter, 0, 0));
        }
    }
    if (section->kind == AK_SECTION_HEAD) {
        return add_tiles(section, options);
    }
    section->results[section->result_count++] = "result";
    return ANEKIT_OK;
}

static anekit_status differentiate(ak_section *section, const ak_section_options *options,
                                   ak_graph **out_graphs) {
    const char **inputs =
        (const char **)ak_arena_alloc(&section->arena, section->weight_count + 1, sizeof(char *));
    if (inputs == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_gradient_spec spec = {inputs, 0, section->results, section->result_count};
    inputs[spec.input_count++] = AK_STREAM_PORT;
    for (size_t i = 0; i < section->weight_count; i++) {
        if (section->weights[i].is_trained) {
            inputs[spec.input_count++] = section->weights[i].name;
        }
    }
    bool has_head_factor = section->kind == AK_SECTION_HEAD && options->dtype == ANEKIT_FP16;
    ak_graph *graph = NULL;
    AK_TRY(ak_section_graph(section, options, has_head_factor, &graph));
    bool recomputes = options->recomputes || has_head_factor;
    anekit_status status = recomputes
                               ? ak_differentiate(graph, &spec, false, &out_graphs[AK_BACKWARD])
                               : ak_differentiate_pair(graph, &spec, &out_graphs[AK_FORWARD],
                                                       &out_graphs[AK_BACKWARD]);
    ak_graph_release(graph);
    AK_TRY(status);
    return recomputes ? ak_section_graph(section, options, false, &out_graphs[AK_FORWARD])
                      : ANEKIT_OK;
}

/* The host reads every logit and every weight's gradient, so it sees their infinities itself. */
static anekit_status watch_range(const ak_section *section, ak_graph **graph,
                                 ak_direction direction) {
    ak_watch_options options = {ak_peak_port(direction), 0, section->kind == AK_SECTION_HEAD};
    if (direction == AK_BACKWARD) {
        options.first_input = (*graph)->body.param_count - section->result_count;
        options.trusts_host = true;
    }
    return ak_watch_range(graph, &options);
}

static anekit_status make_models(ak_section *section, const ak_section_options *options,
                                 ak_graph **graphs) {
    for (ak_direction direction = 0; direction < AK_DIRECTIONS; direction++) {
        if (options->dtype == ANEKIT_FP16) {
            AK_TRY(watch_range(section, &graphs[direction], direction));
        }
        AK_TRY(ak_model_create(&section->models[direction]));
        AK_TRY(ak_model_add_function(section->models[direction], graphs[direction]));
    }
    return ANEKIT_OK;
}

anekit_status ak_section_build(ak_section *section, ak_section_kind kind,
                               const ak_section_options *options) {
    section->kind = kind;
    AK_TRY(list_ports(section, options));
    ak_graph *graphs[AK_DIRECTIONS] = {0};
    anekit_status status = differentiate(section, options, graphs);
    if (status == ANEKIT_OK) {
        status = make_models(section, options, graphs);
    }
    ak_graph_release(graphs[AK_FORWARD]);
    ak_graph_release(graphs[AK_BACKWARD]);
    return status;
}

void ak_section_release(ak_section *section) {
    for (ak_direction direction = 0; direction < AK_DIRECTIONS; direction++) {
        anekit_program_free(section->programs[direction]);
        anekit_model_free(section->models[direction]);
    }
    ak_arena_free(&section->arena);
    *section = (ak_section){0};
}
