/* The dictionary that describes a loaded program. */
#include "standin/framework/program.h"

static const struct {
    const char *suffix;
    const char *live_list;
    const char *symbols;
    const char *indices;
    const char *alignments;
} sides[] = {
    [AK_INPUT] = {"", "LiveInputList", "kANEFModelInputSymbolsArrayKey",
                  "ANEFModelInputSymbolIndexArray", "ANEFModelInput16KAlignmentArray"},
    [AK_OUTPUT] = {"@output", "LiveOutputList", "kANEFModelOutputSymbolsArrayKey",
                   "ANEFModelOutputSymbolIndexArray", "ANEFModelOutput16KAlignmentArray"},
};

static const struct {
    const char *extent;
    const char *stride;
} axes[AXIS_COUNT] = {
    [BATCHES] = {"Batches", "BatchStride"},
    [CHANNELS] = {"Channels", "PlaneStride"},
    [DEPTH] = {"Depth", "DepthStride"},
    [HEIGHT] = {"Height", "RowStride"},
    [WIDTH] = {"Width", NULL},
};

static ns_bytes *symbol_of(const device_port *port, ak_port_side side) {
    return ns_string_new("%s%s", port->value->name, sides[side].suffix);
}

static ns_dictionary *describe_port(const device_port *port, ak_port_side side,
                                    standin_fault fault) {
    ns_dictionary *entry = ns_dictionary_new();
    ns_dictionary_put(entry, "Name", symbol_of(port, side));
    if (fault != STANDIN_FAULT_NO_SYMBOL_KEY) {
        ns_dictionary_put(entry, "Symbol", symbol_of(port, side));
    }
    ns_dictionary_put(entry, "Type",
                      ns_string_new("%s", daemon_type_name(port->buffer.type.dtype)));
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        ns_dictionary_put(entry, axes[axis].extent, ns_number_new(port->extents[axis]));
        if (axes[axis].stride != NULL) {
            ns_dictionary_put(entry, axes[axis].stride, ns_number_new(port->strides[axis]));
        }
    }
    ns_dictionary_put(entry, "PlaneCount", ns_number_new(port->extents[CHANNELS]));
    ns_dictionary_put(entry, "Interleave",
                      ns_number_new(fault == STANDIN_FAULT_INTERLEAVED ? 4 : 1));
    if (fault == STANDIN_FAULT_TEXT_FOR_NUMBER) {
        ns_dictionary_put(entry, axes[HEIGHT].stride, ns_string_new("64"));
    }
    return entry;
}

/* Lists follow the order of the symbols, unless they are shuffled. */
static size_t listed_at(size_t position, size_t count) {
    return standin_number(STANDIN_SHUFFLE) != 0 ? count - 1 - position : position;
}

static void describe_side(const device_program *program, size_t id, ak_port_side side,
                          ns_dictionary *status, ns_dictionary *entry, standin_fault fault) {
    size_t first = 0;
    for (size_t earlier = 0; earlier < id; earlier++) {
        first += program->procedures[earlier].port_counts[side];
    }
    size_t count = program->procedures[id].port_counts[side];
    ns_array *live = ns_array_new();
    ns_array *indices = ns_array_new();
    for (size_t i = 0; i < count; i++) {
        const device_port *port = program->symbols[side][first + listed_at(i, count)];
        ns_array_add(live, describe_port(port, side, fault));
        ns_array_add(indices, ns_number_new((int64_t)(first + i)));
    }
    ns_dictionary_put(status, sides[side].live_list, live);
    ns_dictionary_put(entry, sides[side].indices, indices);
}

static void list_symbols(const device_program *program, ak_port_side side,
                         ns_dictionary *description) {
    ns_array *symbols = ns_array_new();
    ns_array *alignments = ns_array_new();
    for (size_t i = 0; i < program->symbol_counts[side]; i++) {
        ns_array_add(symbols, symbol_of(program->symbols[side][i], side));
        ns_array_add(alignments, ns_number_new(1));
    }
    ns_dictionary_put(description, sides[side].symbols, symbols);
    ns_dictionary_put(description, sides[side].alignments, alignments);
}

ns_dictionary *program_attributes(const device_program *program, standin_fault fault) {
    ns_array *statuses = ns_array_new();
    ns_array *entries = ns_array_new();
    ns_dictionary *ids = ns_dictionary_new();
    for (size_t i = 0; i < program->procedure_count; i++) {
        size_t id = listed_at(i, program->procedure_count);
        const char *name = program->procedures[id].function->name;
        ns_dictionary *status = ns_dictionary_new();
        ns_dictionary *entry = ns_dictionary_new();
        ns_dictionary_put(status, "Name", ns_string_new("%s", name));
        ns_dictionary_put(entry, "ANEFModelProcedureID", ns_number_new((int64_t)id));
        ns_dictionary_put(ids, name, ns_number_new((int64_t)id));
        describe_side(program, id, AK_INPUT, status, entry, fault);
        describe_side(program, id, AK_OUTPUT, status, entry, fault);
        ns_array_add(statuses, status);
        ns_array_add(entries, entry);
    }
    ns_dictionary *description = ns_dictionary_new();
    ns_dictionary_put(description, "kANEFModelProcedureNameToIDMapKey", ids);
    ns_dictionary_put(description, "ANEFModelProcedures", entries);
    list_symbols(program, AK_INPUT, description);
    list_symbols(program, AK_OUTPUT, description);

    ns_dictionary *attributes = ns_dictionary_new();
    ns_dictionary_put(attributes, "NetworkStatusList", statuses);
    ns_dictionary_put(attributes, "ANEFModelDescription", description);
    return attributes;
}
