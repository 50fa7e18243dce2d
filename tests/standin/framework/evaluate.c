/* Runs one request on a loaded program. */
#include <string.h>

#include "engines/sim/sim.h"
#include "standin/framework/program.h"

static size_t bytes_of(const device_port *port) {
    return (size_t)(port->extents[BATCHES] * port->strides[BATCHES]);
}

/* The surface that the request binds to the port, or null. */
static io_surface *surface_for(const device_request *request, ak_port_side side,
                               const device_port *port) {
    for (size_t i = 0; i < request->indices[side]->count; i++) {
        if (request_symbol(request, side, i) == port->symbol) {
            return request_surface(request, side, i);
        }
    }
    return NULL;
}

static standin_fault bind(device_procedure *procedure, const device_request *request,
                          ak_port_side side) {
    if (request->indices[side]->count != procedure->port_counts[side]) {
        return STANDIN_FAULT_WRONG_SYMBOL;
    }
    bool needs_equal_sizes = standin_number(STANDIN_EQUAL_SIZES) != 0;
    for (size_t i = 0; i < procedure->port_counts[side]; i++) {
        device_port *port = &procedure->ports[side][i];
        const io_surface *surface = surface_for(request, side, port);
        if (surface == NULL) {
            return STANDIN_FAULT_WRONG_SYMBOL;
        }
        bool is_unequal = surface->size != request_surface(request, side, 0)->size;
        if (surface->size < bytes_of(port) || (needs_equal_sizes && is_unequal)) {
            return STANDIN_FAULT_SHORT_SURFACE;
        }
        port->buffer.data = surface->bytes;
        port->buffer.capacity = surface->size;
    }
    return STANDIN_FAULT_NONE;
}

/* Flips a bit in the top byte of each element, which for a float is one of the exponent's. */
static void spoil(const device_port *port) {
    unsigned char *bytes = port->buffer.data;
    size_t step = (size_t)port->strides[WIDTH];
    for (size_t top = step - 1; top < bytes_of(port); top += step) {
        bytes[top] ^= 0x08;
    }
}

static void compute(const device_procedure *procedure) {
    const device_port *outputs = procedure->ports[AK_OUTPUT];
    for (size_t i = 0; i < procedure->port_counts[AK_OUTPUT]; i++) {
        memset(outputs[i].buffer.data, SURFACE_GARBAGE, bytes_of(&outputs[i]));
    }
    if (ak_sim_engine.run(procedure->executable, procedure->arguments[AK_INPUT],
                          procedure->arguments[AK_OUTPUT]) != ANEKIT_OK) {
        standin_violation("sim cannot run the program: %s", anekit_error_message());
    }
    for (size_t i = 0; i < procedure->port_counts[AK_OUTPUT] && procedure->miscomputes; i++) {
        spoil(&outputs[i]);
    }
    STANDIN_ADD(evaluations, 1);
}

static void for_each_surface(const device_request *request,
                             void (*action)(io_surface *surface, bool is_written)) {
    for (ak_port_side side = AK_INPUT; side <= AK_OUTPUT; side++) {
        for (size_t i = 0; i < request->wrappers[side]->count; i++) {
            action(request_surface(request, side, i), side == AK_OUTPUT);
        }
    }
}

standin_fault program_evaluate(device_program *program, const device_request *request) {
    /* A program of one function ignores the procedure index. */
    size_t id = program->procedure_count == 1 ? 0 : (size_t)request->procedure;
    if (id >= program->procedure_count) {
        return STANDIN_FAULT_WRONG_SYMBOL;
    }
    device_procedure *procedure = &program->procedures[id];
    for_each_surface(request, surface_begin_use);
    STANDIN_ADD(evaluating, 1);
    standin_wait_while_held();

    pthread_mutex_lock(&program->mutex);
    standin_fault fault = bind(procedure, request, AK_INPUT);
    if (fault == STANDIN_FAULT_NONE) {
        fault = bind(procedure, request, AK_OUTPUT);
    }
    if (fault == STANDIN_FAULT_NONE) {
        compute(procedure);
    }
    pthread_mutex_unlock(&program->mutex);

    STANDIN_ADD(evaluating, -1);
    for_each_surface(request, surface_end_use);
    return fault;
}
