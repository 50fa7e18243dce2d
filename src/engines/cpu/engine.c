/* The cpu engine's face to the runtime: it plans a graph, and binds buffers to the plan. */
#include "engines/engine.h"

#include "base/memory.h"
#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/shared_weights.h"

/* The plan takes every port to be dense. One with padded rows goes through `staging`, whose pages
 * are never touched otherwise. */
typedef struct port {
    const ak_value *value;
    ak_view view; /* absent for an output whose shape depends on the data */
    void *staging;
    bool is_input;
    bool is_output; /* a state is both */
    anekit_buffer *buffer;
} port;

typedef struct executable {
    ak_plan plan;
    port *ports; /* the inputs, then the outputs */
    size_t port_count;
} executable;

static void free_executable(void *handle) {
    executable *self = handle;
    if (self == NULL) {
        return;
    }
    for (size_t i = 0; i < self->port_count; i++) {
        ak_free(self->ports[i].staging);
    }
    ak_withdraw_packed(&self->plan);
    ak_plan_release(&self->plan);
    ak_free(self);
}

static port plan_input(ak_plan *plan, const ak_value *value) {
    ak_view view = ak_plan_storage(plan, &value->array.type, AK_HOME_PORT);
    ak_plan_bind(plan, value, &view);
    return (port){value, view, .is_input = true,
                  .is_output = value->array.type.kind == ANEKIT_STATE};
}

static port plan_output(ak_plan *plan, const ak_value *value) {
    port result = {value, .is_output = true};
    if (!ak_plan_has(plan, value)) {
        return result;
    }
    const anekit_type *type = &value->array.type;
    ak_view view = ak_plan_view(plan, value);
    if (view.storage->home == AK_HOME_ARENA && view.type.dtype == type->dtype && view.offset == 0 &&
        view.storage->size == ak_type_bytes(type) && ak_view_is_dense(&view)) {
        /* The step that computes it writes straight into the caller's buffer. */
        view.storage->home = AK_HOME_PORT;
        result.view = view;
    } else {
        result.view = ak_plan_storage(plan, type, AK_HOME_PORT);
        ak_plan_copy(plan, &result.view, &view);
    }
    return result;
}

static anekit_status plan_graph(executable *self) {
    ak_plan *plan = &self->plan;
    const ak_block *body = &plan->graph->body;
    self->ports = ak_plan_alloc(plan, body->param_count + body->output_count, sizeof(port));
    if (self->ports == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; i < body->param_count; i++) {
        self->ports[self->port_count++] = plan_input(plan, body->params[i]);
    }
    AK_TRY(ak_lower_graph(plan));
    for (size_t i = 0; i < body->output_count; i++) {
        self->ports[self->port_count++] = plan_output(plan, body->outputs[i]);
    }
    AK_TRY(plan->status);
    for (size_t i = 0; i < self->port_count; i++) {
        port *added = &self->ports[i];
        if (added->view.storage != NULL) {
            AK_TRY(ak_with_context(ak_check_memory(added->view.storage->size, "it"), "'%s'",
                                   added->value->name));
            added->staging = ak_alloc_aligned((size_t)added->view.storage->size);
            AK_TRY(added->staging != NULL ? ANEKIT_OK : ANEKIT_OUT_OF_MEMORY);
        }
    }
    AK_TRY(ak_plan_finish(plan));
    ak_publish_packed(plan);
    return ANEKIT_OK;
}

static anekit_status compile(const ak_graph *graph, const ak_engine_options *options,
                             void **out_executable) {
    *out_executable = NULL;
    executable *self = ak_alloc(1, sizeof *self);
    if (self == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    ak_plan *plan = &self->plan;
    plan->graph = ak_graph_retain(graph);
    plan->machine = (ak_machine){ak_kernels_current(), options->pool};
    plan->values = ak_alloc(graph->value_count, sizeof *plan->values);
    anekit_status status = plan->values != NULL ? plan_graph(self) : ANEKIT_OUT_OF_MEMORY;
    ak_free(plan->values);
    plan->values = NULL;
    if (status != ANEKIT_OK) {
        free_executable(self);
        return status;
    }
    *out_executable = self;
    return ANEKIT_OK;
}

static void move_staged(const port *staged, bool is_inward) {
    const anekit_buffer *buffer = staged->buffer;
    int64_t strides[ANEKIT_MAX_RANK];
    ak_dense_strides(&buffer->type, strides);
    ak_strided padded = {buffer->data, buffer->type.dtype, buffer->strides};
    ak_strided dense = {staged->staging, buffer->type.dtype, strides};
    ak_copy_strided(buffer->type.rank, buffer->type.dims, is_inward ? dense : padded,
                    is_inward ? padded : dense);
}

static ak_access access_of(const port *self) {
    return self->is_output ? AK_WRITE : AK_READ;
}

static anekit_status open_port(port *opened, anekit_buffer *buffer) {
    AK_TRY(ak_buffer_lock(buffer, access_of(opened)));
    opened->buffer = buffer;
    if (opened->view.storage != NULL) {
        bool is_dense = ak_buffer_is_dense(buffer);
        opened->view.storage->data = is_dense ? buffer->data : opened->staging;
        if (!is_dense && opened->is_input) {
            move_staged(opened, true);
        }
    }
    return ANEKIT_OK;
}

static anekit_status deliver(const executable *self, const port *output) {
    anekit_buffer *buffer = output->buffer;
    if (output->view.storage != NULL) {
        if (!ak_buffer_is_dense(buffer)) {
            move_staged(output, false);
        }
        return ANEKIT_OK;
    }
    const anekit_array *array = ak_interpreter_get(self->plan.machine.interpreter, output->value);
    anekit_type type = array->type;
    type.dtype = output->value->array.type.dtype;
    AK_TRY(ak_buffer_resize(buffer, &type));
    ak_convert(buffer->data, type.dtype, array->data, array->type.dtype, anekit_type_count(&type));
    return ANEKIT_OK;
}

static anekit_status run(void *handle, anekit_buffer *const *inputs,
                         anekit_buffer *const *outputs) {
    executable *self = handle;
    size_t input_count = self->plan.graph->body.param_count;
    anekit_status status = ANEKIT_OK;
    for (size_t i = 0; i < self->port_count && status == ANEKIT_OK; i++) {
        status = open_port(&self->ports[i], i < input_count ? inputs[i] : outputs[i - input_count]);
    }
    if (status == ANEKIT_OK) {
        status = ak_plan_run(&self->plan);
    }
    for (size_t i = 0; i < self->port_count && self->ports[i].buffer != NULL; i++) {
        port *opened = &self->ports[i];
        if (status == ANEKIT_OK && opened->is_output) {
            status = deliver(self, opened);
        }
        ak_buffer_unlock(opened->buffer, access_of(opened));
        opened->buffer = NULL;
    }
    return status;
}

const ak_engine ak_cpu_engine = {
    .name = "cpu",
    .compile = compile,
    .run = run,
    .free = free_executable,
};
