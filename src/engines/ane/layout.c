#include "engines/ane/layout.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "engines/ane/foundation.h"
#include "engines/ane/model.h"
#include "engines/ane/surface.h"

#define AXIS_COUNT 5
#define MAX_PROCEDURE 128
#define ABSENT (-1)

/* With these, no product of an extent and a stride overflows. */
#define MAX_EXTENT ((int64_t)1 << 24)
#define MAX_STRIDE ((int64_t)1 << 38)

typedef struct side_keys {
    const char *noun;
    const char *tensors;
    const char *symbols;
    const char *indices;
} side_keys;

static const side_keys input_keys = {"input", "LiveInputList", "kANEFModelInputSymbolsArrayKey",
                                     "ANEFModelInputSymbolIndexArray"};
static const side_keys output_keys = {"output", "LiveOutputList", "kANEFModelOutputSymbolsArrayKey",
                                      "ANEFModelOutputSymbolIndexArray"};

static const char *const type_names[AK_DTYPE_COUNT] = {
    [ANEKIT_FP16] = "Float16", [ANEKIT_FP32] = "Float32", [ANEKIT_INT8] = "Int8",
    [ANEKIT_UINT8] = "UInt8",  [ANEKIT_INT16] = "Int16",  [ANEKIT_UINT16] = "UInt16",
    [ANEKIT_INT32] = "Int32",
};

/* The parts of `modelAttributes` that concern the program's one function. */
typedef struct function_entries {
    ak_id description;
    ak_id network;
    ak_id procedure; /* may be nil */
} function_entries;

typedef struct axis {
    int64_t extent;
    int64_t stride; /* in bytes */
} axis;

/* The name of an output gains a suffix. */
static bool names_port(ak_id string, const ak_ane_port *port) {
    const char *text = ak_ns_text(string);
    size_t length = strlen(port->name);
    return text != NULL && strncmp(text, port->name, length) == 0 &&
           (text[length] == '\0' || strcmp(text + length, "@output") == 0);
}

static ak_id find_tensor(ak_id tensors, const ak_ane_port *port) {
    size_t count = ak_ns_count(tensors);
    for (size_t i = 0; i < count; i++) {
        ak_id tensor = ak_ns_item(tensors, i);
        ak_id symbol = ak_ns_get(tensor, "Symbol");
        if (names_port(symbol != NULL ? symbol : ak_ns_get(tensor, "Name"), port)) {
            return tensor;
        }
    }
    return NULL;
}

/* Symbols are numbered by name, not as they were declared. The procedure lists its own. */
static anekit_status find_symbol(const function_entries *function, const side_keys *keys,
                                 ak_ane_port *port) {
    ak_id symbols = ak_ns_get(function->description, keys->symbols);
    ak_id indices = ak_ns_get(function->procedure, keys->indices);
    size_t count = ak_ns_count(indices != NULL ? indices : symbols);
    for (size_t i = 0; i < count; i++) {
        int64_t index =
            indices != NULL ? ak_ns_integer(ak_ns_item(indices, i), ABSENT) : (int64_t)i;
        if (index >= 0 && index < AK_ANE_MAX_PORTS &&
            names_port(ak_ns_item(symbols, (size_t)index), port)) {
            port->symbol = (int)index;
            return ANEKIT_OK;
        }
    }
    return ak_fail(ANEKIT_FAILED, "it is not in %s", keys->symbols);
}

static int64_t read_number(ak_id tensor, const char *key, int64_t fallback) {
    ak_id number = ak_ns_get(tensor, key);
    return number == NULL ? fallback : ak_ns_integer(number, ABSENT);
}

/* Outermost first. */
static void read_axes(ak_id tensor, int64_t element_size, axis *out_axes) {
    axis depth = {read_number(tensor, "Depth", 1), read_number(tensor, "DepthStride", 0)};
    axis planes = {read_number(tensor, "Channels", ABSENT),
                   read_number(tensor, "PlaneStride", ABSENT)};
    bool is_depth_outer = depth.stride > planes.stride;
    out_axes[0] =
        (axis){read_number(tensor, "Batches", ABSENT), read_number(tensor, "BatchStride", ABSENT)};
    out_axes[1] = is_depth_outer ? depth : planes;
    out_axes[2] = is_depth_outer ? planes : depth;
    out_axes[3] =
        (axis){read_number(tensor, "Height", ABSENT), read_number(tensor, "RowStride", ABSENT)};
    out_axes[4] = (axis){read_number(tensor, "Width", ABSENT), element_size};
}

/* Checks that no two elements overlap, and gives the bytes that the surface needs. */
static anekit_status measure(const axis *axes, int64_t element_size, int64_t *out_size) {
    int64_t span = element_size;
    *out_size = 0;
    for (int i = AXIS_COUNT - 1; i >= 0; i--) {
        axis along = axes[i];
        if (along.extent < 1 || along.extent > MAX_EXTENT || along.stride < 0 ||
            along.stride > MAX_STRIDE) {
            return ak_fail(ANEKIT_FAILED, "an extent or a stride is absent or absurd");
        }
        if (along.extent > 1 && (along.stride < span || along.stride % element_size != 0)) {
            return ak_fail(ANEKIT_FAILED, "a stride of %" PRId64 " bytes cannot hold its elements",
                           along.stride);
        }
        span += (along.extent - 1) * along.stride;
        *out_size = ak_max(*out_size, ak_max(span, along.extent * along.stride));
    }
    return ANEKIT_OK;
}

/* Shapes come back with five axes, whatever rank was declared. From the innermost outwards, each
 * declared axis takes all or a factor of the next reported one that is longer than 1. */
static bool match_axes(const axis *axes, int64_t element_size, ak_ane_port *port) {
    int unused = AXIS_COUNT;
    axis rest = {1, element_size};
    for (int i = port->type.rank - 1; i >= 0; i--) {
        int64_t extent = port->type.dims[i];
        while (extent > 1 && rest.extent == 1 && unused > 0) {
            rest = axes[--unused];
        }
        if (extent < 1 || rest.extent % extent != 0) {
            return false;
        }
        port->strides[i] = rest.stride / element_size;
        rest = (axis){rest.extent / extent, rest.stride * extent};
    }
    while (rest.extent == 1 && unused > 0) {
        rest = axes[--unused];
    }
    return rest.extent == 1;
}

static anekit_status check_element_type(ak_id tensor, const ak_ane_port *port) {
    if (tensor == NULL) {
        return ak_fail(ANEKIT_FAILED, "it is not listed");
    }
    const char *expected = type_names[port->type.dtype];
    const char *reported = ak_ns_text(ak_ns_get(tensor, "Type"));
    if (expected == NULL || reported == NULL || strcmp(expected, reported) != 0) {
        return ak_fail(ANEKIT_FAILED, "its Type is %s", reported == NULL ? "absent" : reported);
    }
    return ANEKIT_OK;
}

static anekit_status read_tensor(ak_id tensor, ak_ane_port *port) {
    AK_TRY(check_element_type(tensor, port));
    int64_t interleave = read_number(tensor, "Interleave", 1);
    if (interleave != 1) {
        return ak_fail(ANEKIT_UNSUPPORTED,
                       "its Interleave is %" PRId64 ", and only the layout for 1 is known",
                       interleave);
    }
    int64_t element_size = (int64_t)ak_dtype_size(port->type.dtype);
    int64_t size = 0;
    axis axes[AXIS_COUNT];
    read_axes(tensor, element_size, axes);
    AK_TRY(measure(axes, element_size, &size));
    if (!match_axes(axes, element_size, port)) {
        return ak_fail(
            ANEKIT_FAILED, "its shape is %" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64 "x%" PRId64,
            axes[0].extent, axes[1].extent, axes[2].extent, axes[3].extent, axes[4].extent);
    }
    port->size = ak_round_up(size, AK_SURFACE_GRANULE);
    return ANEKIT_OK;
}

/* An input of one element may be listed apart, and without a layout. */
static anekit_status read_parameter(ak_id parameter, ak_ane_port *port) {
    AK_TRY(check_element_type(parameter, port));
    ak_dense_strides(&port->type, port->strides);
    port->size = AK_SURFACE_GRANULE;
    return ANEKIT_OK;
}

static anekit_status read_entry(ak_id network, const side_keys *keys, ak_ane_port *port) {
    ak_id tensor = find_tensor(ak_ns_get(network, keys->tensors), port);
    if (tensor != NULL || keys != &input_keys) {
        return read_tensor(tensor, port);
    }
    ak_id parameter = find_tensor(ak_ns_get(network, "LiveInputParamList"), port);
    return anekit_type_count(&port->type) == 1 ? read_parameter(parameter, port)
                                               : read_tensor(parameter, port);
}

static anekit_status read_port(const function_entries *function, const side_keys *keys,
                               ak_ane_port *port) {
    void *pool = ak_objc.push_pool();
    anekit_status status = read_entry(function->network, keys, port);
    if (status == ANEKIT_OK) {
        status = find_symbol(function, keys, port);
    }
    ak_objc.pop_pool(pool);
    return ak_with_context(status, "%s '%s', %s", keys->noun, port->name,
                           AK_TYPE_TEXT(&port->type));
}

static ak_id find_network(ak_id networks) {
    size_t count = ak_ns_count(networks);
    for (size_t i = 0; i < count; i++) {
        ak_id network = ak_ns_item(networks, i);
        if (count == 1 || ak_ns_text_equals(ak_ns_get(network, "Name"), AK_ANE_FUNCTION)) {
            return network;
        }
    }
    return NULL;
}

static anekit_status find_function(ak_id attributes, function_entries *function, int *out_id) {
    function->network = find_network(ak_ns_get(attributes, "NetworkStatusList"));
    function->description = ak_ns_get(attributes, "ANEFModelDescription");
    if (function->network == NULL || function->description == NULL) {
        return ak_fail(ANEKIT_FAILED, "it has no %s",
                       function->network == NULL ? "NetworkStatusList" : "ANEFModelDescription");
    }
    ak_id procedures = ak_ns_get(function->description, "ANEFModelProcedures");
    int64_t first = read_number(ak_ns_item(procedures, 0), "ANEFModelProcedureID", 0);
    int64_t id = read_number(ak_ns_get(function->description, "kANEFModelProcedureNameToIDMapKey"),
                             AK_ANE_FUNCTION, first);
    if (id < 0 || id > MAX_PROCEDURE) {
        return ak_fail(ANEKIT_FAILED, "its procedure has the number %" PRId64, id);
    }
    size_t count = ak_ns_count(procedures);
    for (size_t i = 0; i < count; i++) {
        if (read_number(ak_ns_item(procedures, i), "ANEFModelProcedureID", ABSENT) == id) {
            function->procedure = ak_ns_item(procedures, i);
        }
    }
    *out_id = (int)id;
    return ANEKIT_OK;
}

static anekit_status read_layout(ak_id attributes, ak_ane_layout *layout) {
    function_entries function = {0};
    AK_TRY(find_function(attributes, &function, &layout->procedure));
    for (size_t i = 0; i < layout->port_count; i++) {
        AK_TRY(read_port(&function, i < layout->input_count ? &input_keys : &output_keys,
                         &layout->ports[i]));
    }
    return ANEKIT_OK;
}

/* Whoever reports the failure can then show what this system really says. */
static void append_contents(ak_id attributes) {
    if (!AK_HAS_METHOD(contents) || !ak_ns_is(attributes, AK_CLASS_NSDictionary)) {
        return;
    }
    char compact[AK_MESSAGE_SIZE] = {0};
    size_t length = 0;
    const char *text = ak_ns_text(AK_GET(contents, attributes));
    for (; text != NULL && *text != '\0' && length + 1 < sizeof compact; text++) {
        if (*text != ' ' && *text != '\n') {
            compact[length++] = *text;
        }
    }
    ak_set_message("%s\n%s", anekit_error_message(), compact);
}

anekit_status ak_ane_layout_read(ak_id attributes, ak_ane_layout *layout) {
    anekit_status status = read_layout(attributes, layout);
    if (status != ANEKIT_OK) {
        append_contents(attributes);
    }
    return ak_with_context(status, "the loaded program's modelAttributes are not as expected");
}

static bool equalize(ak_ane_port *ports, size_t count) {
    int64_t largest = 0;
    for (size_t i = 0; i < count; i++) {
        largest = ak_max(largest, ports[i].size);
    }
    bool has_changed = false;
    for (size_t i = 0; i < count; i++) {
        has_changed = has_changed || ports[i].size != largest;
        ports[i].size = largest;
    }
    return has_changed;
}

bool ak_ane_layout_equalize(ak_ane_layout *layout) {
    bool inputs_changed = equalize(layout->ports, layout->input_count);
    bool outputs_changed =
        equalize(layout->ports + layout->input_count, layout->port_count - layout->input_count);
    return inputs_changed || outputs_changed;
}
