#include "engines/ane/executable.h"

#include "base/memory.h"
#include "engines/ane/device.h"
#include "engines/ane/model.h"
#include "engines/ane/requests.h"
#include "engines/ane/residents.h"

/* A leak in Apple's compiler after about 119 has been reported, and never ruled out. */
#define MANY_COMPILES 100

typedef struct segment {
    ak_resident resident; /* first, so that the two addresses are one */
    ak_graph *graph;
    ak_mil_program program; /* kept, to load it again after an eviction */
    ak_ane_model model;
    ak_ane_layout layout;
    ak_ane_requests requests;
    bool needs_equal_sizes;
    const char *warning;

    /* By port. A buffer that the engine cannot take as it is goes through a spare. */
    ak_surface **surfaces;
    anekit_buffer **spares;
    ak_arena arena;
} segment;

static void unload(ak_resident *resident) {
    segment *self = (segment *)resident;
    ak_ane_requests_clear(&self->requests);
    ak_ane_model_close(&self->model);
}

static void unload_and_leave(segment *self) {
    unload(&self->resident);
    ak_resident_leave(&self->resident);
}

static anekit_status read_layout(segment *self) {
    void *pool = ak_objc.push_pool();
    anekit_status status = ak_ane_layout_read(ak_ane_model_attributes(&self->model), &self->layout);
    ak_objc.pop_pool(pool);
    if (self->needs_equal_sizes) {
        ak_ane_layout_equalize(&self->layout);
    }
    return status;
}

static anekit_status load(segment *self, ak_ane_fault *out_fault) {
    AK_TRY(ak_resident_admit(&self->resident));
    anekit_status status =
        ak_ane_model_open(&self->program, ak_residents_evict_one, &self->model, out_fault);
    if (status == ANEKIT_OK) {
        *out_fault = AK_FAULT_FINAL;
        status = read_layout(self);
    }
    if (status != ANEKIT_OK) {
        unload_and_leave(self);
    }
    return status;
}

static anekit_status describe_ports(segment *self) {
    const ak_block *body = &self->graph->body;
    if (body->param_count < 1 || body->param_count > AK_ANE_MAX_PORTS || body->output_count < 1 ||
        body->output_count > AK_ANE_MAX_PORTS) {
        return ak_fail(ANEKIT_LIMIT,
                       "a segment has %zu inputs and %zu outputs, and the Neural Engine takes from "
                       "1 to %d of each",
                       body->param_count, body->output_count, AK_ANE_MAX_PORTS);
    }
    size_t count = body->param_count + body->output_count;
    ak_ane_port *ports = ak_arena_alloc(&self->arena, count, sizeof(ak_ane_port));
    self->surfaces = (ak_surface **)ak_arena_alloc(&self->arena, count, sizeof(ak_surface *));
    self->spares = (anekit_buffer **)ak_arena_alloc(&self->arena, count, sizeof(anekit_buffer *));
    if (ports == NULL || self->surfaces == NULL || self->spares == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < body->param_count; i++) {
        ports[i] = (ak_ane_port){self->program.input_names[i], body->params[i]->array.type};
    }
    for (size_t i = 0; i < body->output_count; i++) {
        ports[body->param_count + i] =
            (ak_ane_port){self->program.output_names[i], body->outputs[i]->array.type};
    }
    self->layout = (ak_ane_layout){ports, body->param_count, count};
    return ANEKIT_OK;
}

static anekit_status load_first_time(segment *self, ak_ane_fault *out_fault) {
    AK_TRY(ak_ane_print(self->graph, &self->program));
    AK_TRY(describe_ports(self));
    self->resident.bytes = ak_blob_layout_size(&self->program.weights);
    size_t compiles = ak_ane_compile_count();
    size_t evictions = ak_residents_eviction_count();
    pthread_mutex_lock(&self->resident.mutex);
    anekit_status status = load(self, out_fault);
    pthread_mutex_unlock(&self->resident.mutex);
    if (ak_ane_compile_count() > compiles && ak_ane_compile_count() > MANY_COMPILES) {
        self->warning = "this process has called Apple's compiler more than 100 times, after which "
                        "it has been seen to fail; compile once for each shape, and pass weights "
                        "that change as inputs";
    } else if (ak_residents_eviction_count() > evictions) {
        self->warning = "this process has more programs or weights than the Neural Engine can hold "
                        "at once, so some will be loaded again when they run, which is slow";
    }
    return status;
}

anekit_status ak_ane_executable_create(const ak_graph *graph, void **out_executable,
                                       ak_ane_fault *out_fault) {
    *out_executable = NULL;
    *out_fault = AK_FAULT_FINAL;
    AK_TRY(ak_ane_probe());
    segment *self = ak_alloc(1, sizeof *self);
    if (self == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    if (pthread_mutex_init(&self->resident.mutex, NULL) != 0) {
        ak_free(self);
        return ak_out_of_memory();
    }
    self->resident.unload = unload;
    self->graph = ak_graph_retain(graph);
    anekit_status status = load_first_time(self, out_fault);
    if (status != ANEKIT_OK) {
        ak_ane_executable_free(self);
        return status;
    }
    *out_executable = self;
    return ANEKIT_OK;
}

const char *ak_ane_executable_warning(void *executable) {
    const segment *self = executable;
    return self->warning;
}

void ak_ane_executable_free(void *executable) {
    segment *self = executable;
    /* In the child of a fork, a thread that no longer exists may hold the mutexes. */
    if (self == NULL || ak_objc_is_forked()) {
        return;
    }
    pthread_mutex_lock(&self->resident.mutex);
    unload_and_leave(self);
    pthread_mutex_unlock(&self->resident.mutex);
    pthread_mutex_destroy(&self->resident.mutex);
    for (size_t i = 0; i < self->layout.port_count; i++) {
        anekit_buffer_free(self->spares[i]);
    }
    ak_mil_program_free(&self->program);
    ak_graph_release(self->graph);
    ak_arena_free(&self->arena);
    ak_free(self);
}

static anekit_status create_surface_for(const ak_ane_port *port, anekit_buffer **out_buffer) {
    return ak_surface_create_buffer(&port->type, port->strides, port->size, out_buffer);
}

anekit_status ak_ane_executable_create_buffer(void *executable, ak_port_side side, size_t index,
                                              anekit_buffer **out_buffer) {
    *out_buffer = NULL;
    AK_TRY(ak_objc_check_process());
    segment *self = executable;
    pthread_mutex_lock(&self->resident.mutex);
    ak_ane_port port =
        self->layout.ports[side == AK_INPUT ? index : self->layout.input_count + index];
    pthread_mutex_unlock(&self->resident.mutex);

    /* The rest of anekit takes rows to be contiguous. Those of a port of rank 4 always are. */
    int last = port.type.rank - 1;
    if (last >= 0 && port.strides[last] != 1) {
        return ak_buffer_create_host(&port.type, out_buffer);
    }
    return create_surface_for(&port, out_buffer);
}

/* The buffer's surface, if the engine can take it in place; otherwise null. */
static ak_surface *usable_surface(const anekit_buffer *buffer, const ak_ane_port *port) {
    if (buffer == NULL || buffer->capacity < (size_t)port->size) {
        return NULL;
    }
    for (int axis = 0; axis < port->type.rank; axis++) {
        if (port->type.dims[axis] > 1 && buffer->strides[axis] != port->strides[axis]) {
            return NULL;
        }
    }
    return ak_surface_of(buffer);
}

static anekit_status bind_port(segment *self, size_t index, anekit_buffer *buffer) {
    const ak_ane_port *port = &self->layout.ports[index];
    self->surfaces[index] = usable_surface(buffer, port);
    if (self->surfaces[index] != NULL) {
        return ANEKIT_OK;
    }
    anekit_buffer **spare = &self->spares[index];
    if (usable_surface(*spare, port) == NULL) {
        anekit_buffer_free(*spare);
        AK_TRY(create_surface_for(port, spare));
    }
    self->surfaces[index] = ak_surface_of(*spare);
    return index < self->layout.input_count ? ak_buffer_transfer(buffer, *spare) : ANEKIT_OK;
}

static anekit_status evaluate(segment *self, ak_ane_fault *out_fault) {
    void *pool = ak_objc.push_pool();
    ak_id request = NULL;
    anekit_status status =
        ak_ane_requests_get(&self->requests, &self->layout, self->surfaces, &request);
    if (status == ANEKIT_OK) {
        status = ak_ane_model_evaluate(&self->model, request, out_fault);
    }
    ak_objc.pop_pool(pool);
    return status;
}

static anekit_status run_once(segment *self, anekit_buffer *const *inputs,
                              anekit_buffer *const *outputs, ak_ane_fault *out_fault) {
    *out_fault = AK_FAULT_FINAL;
    if (!self->model.is_loaded) {
        AK_TRY(load(self, out_fault));
    }
    ak_resident_touch(&self->resident);
    size_t first_output = self->layout.input_count;
    for (size_t i = 0; i < self->layout.port_count; i++) {
        AK_TRY(bind_port(self, i, i < first_output ? inputs[i] : outputs[i - first_output]));
    }
    AK_TRY(evaluate(self, out_fault));
    for (size_t i = first_output; i < self->layout.port_count; i++) {
        anekit_buffer *output = outputs[i - first_output];
        if (self->surfaces[i] != ak_surface_of(output)) {
            AK_TRY(ak_buffer_transfer(self->spares[i], output));
        }
    }
    return ANEKIT_OK;
}

/* Returns whether a second try may go better. */
static bool recover(segment *self, ak_ane_fault fault) {
    if (fault == AK_FAULT_PROGRAM_LOST) {
        unload_and_leave(self);
        return true;
    }
    if (fault == AK_FAULT_SHORT_SURFACE) {
        self->needs_equal_sizes = true;
        self->warning = "the Neural Engine wanted surfaces of equal sizes, so buffers that were "
                        "made before the first run are copied";
        return ak_ane_layout_equalize(&self->layout);
    }
    return false;
}

anekit_status ak_ane_executable_run(void *executable, anekit_buffer *const *inputs,
                                    anekit_buffer *const *outputs) {
    AK_TRY(ak_objc_check_process());
    segment *self = executable;
    ak_ane_fault fault = AK_FAULT_FINAL;
    pthread_mutex_lock(&self->resident.mutex);
    anekit_status status = run_once(self, inputs, outputs, &fault);
    if (status != ANEKIT_OK && recover(self, fault)) {
        status = run_once(self, inputs, outputs, &fault);
    }
    pthread_mutex_unlock(&self->resident.mutex);
    return status;
}
