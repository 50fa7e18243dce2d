/* A loaded program: its symbols and their layouts, and the sim engine to compute it. */
#ifndef TESTS_STANDIN_FRAMEWORK_PROGRAM_H
#define TESTS_STANDIN_FRAMEWORK_PROGRAM_H

#include "engines/engine.h"
#include "standin/framework/daemon.h"
#include "standin/io_surface.h"

enum {
    BATCHES,
    CHANNELS,
    DEPTH,
    HEIGHT,
    WIDTH,
    AXIS_COUNT
};

typedef struct device_port {
    const ak_value *value;
    int64_t symbol;
    int64_t extents[AXIS_COUNT];
    int64_t strides[AXIS_COUNT]; /* in bytes */
    anekit_buffer buffer;        /* the same layout for sim; it borrows the bound surface's bytes */
} device_port;

/* Arrays of two are indexed by ak_port_side. */
typedef struct device_procedure {
    const ak_graph *function;
    void *executable;
    bool miscomputes;
    device_port *ports[2]; /* in the function's own order */
    size_t port_counts[2];
    anekit_buffer **arguments[2];
} device_procedure;

typedef struct device_program {
    anekit_model *model;
    ak_pool *pool;
    device_procedure *procedures; /* by id */
    size_t procedure_count;
    device_port **symbols[2];
    size_t symbol_counts[2];
    pthread_mutex_t mutex; /* the device runs one request at a time */
} device_program;

/* _ANERequest. */
typedef struct device_request {
    standin_object object;
    ns_array *wrappers[2];
    ns_array *indices[2];
    int64_t procedure;
    atomic_int in_flight;
} device_request;

/* The result of a method that takes an NSError variable. */
standin_word framework_conclude(standin_fault fault, standin_word error_argument);

/* The limits that the framework checks before it submits a request. */
bool request_is_valid(const device_request *request);
io_surface *request_surface(const device_request *request, ak_port_side side, size_t position);
int64_t request_symbol(const device_request *request, ak_port_side side, size_t position);

/* Takes over the model, even when it fails. */
standin_fault program_load(anekit_model *model, device_program **out_program);
void program_unload(device_program *program);

standin_fault program_evaluate(device_program *program, const device_request *request);

/* What modelAttributes gives, as `fault` distorts it. */
ns_dictionary *program_attributes(const device_program *program, standin_fault fault);

#endif
