/* _ANEIOSurfaceObject and _ANERequest. */
#include "standin/framework/program.h"

#define MAX_PORTS 255
#define MAX_PROCEDURE 128

typedef struct surface_object {
    standin_object object;
    io_surface *surface;
} surface_object;

static standin_class surface_object_class;

static standin_word object_with_surface(void *class, const standin_word *arguments) {
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE || arguments[0].pointer == NULL) {
        return standin_pointer(NULL);
    }
    surface_object *self = standin_new(class, sizeof *self);
    self->surface = standin_retain(arguments[0].pointer);
    return standin_autoreleased(self);
}

static void free_surface_object(void *self) {
    standin_release(((surface_object *)self)->surface);
}

static ns_array *retain_array_of(ns_array *array, const char *class_name) {
    for (size_t i = 0; i < array->count; i++) {
        standin_resolve(standin_borrowed(array->items[i]), class_name, "an array of a request");
    }
    return standin_retain(array);
}

/* The weights buffer is accepted and ignored, as on a Mac. */
static standin_word request_with(void *class, const standin_word *arguments) {
    const ns_array *statistics = arguments[5].pointer;
    if (statistics != NULL && statistics->count > 0) {
        standin_violation("perfStats: takes only _ANEPerformanceStatsIOSurface");
    }
    if (standin_strike(STANDIN_AT_FACTORY) != STANDIN_FAULT_NONE) {
        return standin_pointer(NULL);
    }
    device_request *self = standin_new(class, sizeof *self);
    for (ak_port_side side = AK_INPUT; side <= AK_OUTPUT; side++) {
        const standin_word *pair = side == AK_INPUT ? arguments : arguments + 2;
        self->wrappers[side] = retain_array_of(pair[0].pointer, surface_object_class.name);
        self->indices[side] = retain_array_of(pair[1].pointer, "NSNumber");
    }
    self->procedure = ((const ns_number *)arguments[6].pointer)->value;
    STANDIN_ADD(requests_created, 1);
    return standin_autoreleased(self);
}

static void free_request(void *object) {
    device_request *self = object;
    if (self->in_flight > 0) {
        standin_violation("a request was freed while in flight");
    }
    for (ak_port_side side = AK_INPUT; side <= AK_OUTPUT; side++) {
        standin_release(self->wrappers[side]);
        standin_release(self->indices[side]);
    }
}

io_surface *request_surface(const device_request *request, ak_port_side side, size_t position) {
    return ((const surface_object *)request->wrappers[side]->items[position])->surface;
}

int64_t request_symbol(const device_request *request, ak_port_side side, size_t position) {
    return ((const ns_number *)request->indices[side]->items[position])->value;
}

static bool side_is_valid(const device_request *request, ak_port_side side) {
    size_t count = request->wrappers[side]->count;
    bool is_valid = count >= 1 && count <= MAX_PORTS && request->indices[side]->count == count;
    for (size_t i = 0; i < count && is_valid; i++) {
        is_valid = (uint64_t)request_symbol(request, side, i) < MAX_PORTS;
    }
    return is_valid;
}

bool request_is_valid(const device_request *request) {
    return side_is_valid(request, AK_INPUT) && side_is_valid(request, AK_OUTPUT) &&
           (uint64_t)request->procedure <= MAX_PROCEDURE;
}

static standin_word validate(void *self, const standin_word *arguments) {
    (void)arguments;
    return standin_value(request_is_valid(self));
}

static standin_method surface_object_methods[] = {
    {"+objectWithIOSurface:", object_with_surface, "@", {"IOSurface?"}},
    {0},
};

static standin_method request_methods[] = {
    {"+requestWithInputs:inputIndices:outputs:outputIndices:weightsBuffer:perfStats:"
     "procedureIndex:",
     request_with,
     "@",
     {"NSArray", "NSArray", "NSArray", "NSArray", "_ANEIOSurfaceObject?", "NSArray?", "NSNumber"}},
    {"-validate", validate, "B"},
    {0},
};

static standin_class surface_object_class = {
    {0}, "_ANEIOSurfaceObject", &ns_object_class, surface_object_methods, free_surface_object};
static standin_class request_class = {
    {0}, "_ANERequest", &ns_object_class, request_methods, free_request};

__attribute__((constructor)) static void publish(void) {
    standin_publish(&surface_object_class);
    standin_publish(&request_class);
}
