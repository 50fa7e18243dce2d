/* Loads a program: numbers its procedures and symbols, and lays out its ports. */
#include "standin/framework/program.h"

#include <stdlib.h>
#include <string.h>

#include "engines/sim/sim.h"

#define ROW_ALIGNMENT 64
#define MANY_ELEMENTS 16384

/* A tensor of rank 4 or less has no depth, and its axes are the last of the other four. */
static int device_axis(int rank, int axis) {
    static const int without_depth[] = {BATCHES, CHANNELS, HEIGHT, WIDTH};
    return rank == AXIS_COUNT ? axis : without_depth[4 - rank + axis];
}

static void lay_out(device_port *port, int64_t slack) {
    const anekit_type *type = &port->value->array.type;
    int64_t *extents = port->extents;
    int64_t *strides = port->strides;
    for (int axis = 0; axis < AXIS_COUNT; axis++) {
        extents[axis] = 1;
    }
    for (int axis = 0; axis < type->rank; axis++) {
        extents[device_axis(type->rank, axis)] = type->dims[axis];
    }
    strides[WIDTH] = (int64_t)ak_dtype_size(type->dtype);
    int64_t row = extents[WIDTH] * strides[WIDTH];
    strides[HEIGHT] = (row + ROW_ALIGNMENT - 1) / ROW_ALIGNMENT * ROW_ALIGNMENT + slack;
    strides[CHANNELS] = extents[HEIGHT] * strides[HEIGHT] + slack;
    strides[DEPTH] = extents[CHANNELS] * strides[CHANNELS] + slack;
    strides[BATCHES] = extents[DEPTH] * strides[DEPTH] + slack;

    port->buffer.type = *type;
    for (int axis = 0; axis < type->rank; axis++) {
        port->buffer.strides[axis] = strides[device_axis(type->rank, axis)] / strides[WIDTH];
    }
}

static int64_t slack_of(ak_port_side side, size_t index) {
    long widening = standin_number(STANDIN_WIDEN);
    return ROW_ALIGNMENT * (widening < 2 ? widening : 1 + (int64_t)((2 * index + side) % 3));
}

static int compare_ports(const void *left, const void *right) {
    const device_port *const *a = left;
    const device_port *const *b = right;
    return strcmp((*a)->value->name, (*b)->value->name);
}

/* Rotating, unlike reversing, moves every symbol; and from three on it is not its own inverse. */
static void shuffle(device_port **symbols, size_t count) {
    if (count > 1 && standin_number(STANDIN_SHUFFLE) != 0) {
        device_port *first = symbols[0];
        memmove(symbols, symbols + 1, (count - 1) * sizeof *symbols);
        symbols[count - 1] = first;
    }
}

static void add_ports(device_program *program, device_procedure *procedure, ak_port_side side) {
    const ak_block *body = &procedure->function->body;
    size_t count = side == AK_INPUT ? body->param_count : body->output_count;
    size_t first = program->symbol_counts[side];
    procedure->port_counts[side] = count;
    procedure->ports[side] = standin_alloc(count, sizeof(device_port));
    procedure->arguments[side] = standin_alloc(count, sizeof(anekit_buffer *));
    program->symbol_counts[side] += count;
    program->symbols[side] =
        standin_realloc(program->symbols[side], first + count, sizeof(device_port *));

    device_port **symbols = program->symbols[side] + first;
    for (size_t i = 0; i < count; i++) {
        device_port *port = &procedure->ports[side][i];
        port->value = side == AK_INPUT ? body->params[i] : body->outputs[i];
        lay_out(port, slack_of(side, i));
        procedure->arguments[side][i] = &port->buffer;
        symbols[i] = port;
    }
    qsort(symbols, count, sizeof *symbols, compare_ports);
    shuffle(symbols, count);
    for (size_t i = 0; i < count; i++) {
        symbols[i]->symbol = (int64_t)(first + i);
    }
}

static bool add_procedure(device_program *program, const ak_graph *function) {
    device_procedure *procedure = &program->procedures[program->procedure_count++];
    procedure->function = function;
    procedure->miscomputes =
        standin_lists(STANDIN_MISCOMPUTE, "all") || daemon_uses_op(function, STANDIN_MISCOMPUTE);
    add_ports(program, procedure, AK_INPUT);
    add_ports(program, procedure, AK_OUTPUT);
    ak_engine_options options = {.pool = program->pool, .chip = daemon_chip()};
    return ak_sim_engine.compile(function, &options, &procedure->executable) == ANEKIT_OK;
}

/* Tests load thousands of tiny programs, for which starting threads is most of the work. */
static bool is_worth_threads(const anekit_model *model) {
    for (size_t i = 0; i < model->function_count; i++) {
        const ak_graph *function = model->functions[i];
        for (size_t id = 0; id < function->value_count; id++) {
            if (anekit_type_count(&function->values[id]->array.type) >= MANY_ELEMENTS) {
                return true;
            }
        }
    }
    return false;
}

standin_fault program_load(anekit_model *model, device_program **out_program) {
    if (!standin_claim_program()) {
        anekit_model_free(model);
        return STANDIN_FAULT_NO_RESOURCES;
    }
    size_t count = model->function_count;
    device_program *program = standin_alloc(1, sizeof *program);
    program->model = model;
    program->procedures = standin_alloc(count, sizeof(device_procedure));
    pthread_mutex_init(&program->mutex, NULL);
    bool is_loaded = !is_worth_threads(model) || ak_pool_acquire(0, &program->pool) == ANEKIT_OK;
    size_t offset = standin_number(STANDIN_SHUFFLE) != 0;
    for (size_t i = 0; i < count && is_loaded; i++) {
        is_loaded = add_procedure(program, model->functions[(i + offset) % count]);
    }
    if (!is_loaded) {
        standin_trace(1, "not loaded: %s", anekit_error_message());
        program_unload(program);
        return STANDIN_FAULT_NOT_CREATED;
    }
    STANDIN_ADD(loads, 1);
    *out_program = program;
    return STANDIN_FAULT_NONE;
}

void program_unload(device_program *program) {
    for (size_t id = 0; id < program->procedure_count; id++) {
        device_procedure *procedure = &program->procedures[id];
        ak_sim_engine.free(procedure->executable);
        for (ak_port_side side = AK_INPUT; side <= AK_OUTPUT; side++) {
            free(procedure->ports[side]);
            free(procedure->arguments[side]);
        }
    }
    if (program->pool != NULL) {
        ak_pool_release(program->pool);
    }
    pthread_mutex_destroy(&program->mutex);
    anekit_model_free(program->model);
    free(program->symbols[AK_INPUT]);
    free(program->symbols[AK_OUTPUT]);
    free(program->procedures);
    free(program);
    STANDIN_ADD(programs, -1);
}
