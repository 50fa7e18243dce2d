/* Runs a program: checks the caller's buffers, then runs each segment. It allocates nothing. */
#include <string.h>

#include "base/arguments.h"
#include "runtime/program.h"

static anekit_status check_type(const anekit_buffer *buffer, const anekit_type *port) {
    if (memcmp(&buffer->type, port, sizeof *port) == 0) {
        return ANEKIT_OK; /* the usual case, at a tenth of the cost */
    }
    anekit_type refined = *port;
    bool fits = ak_type_refine(&refined, &buffer->type) &&
                (!ak_type_is_static(port) || ak_same_shape(port, &buffer->type));
    if (!fits) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "it takes %s, but the buffer holds %s",
                       AK_TYPE_TEXT(port), AK_TYPE_TEXT(&buffer->type));
    }
    return ANEKIT_OK;
}

static anekit_status claim_output(const ak_program_tensor *tensor, anekit_buffer *buffer) {
    if (buffer == NULL || buffer->is_mapped) {
        return ak_buffer_check_ready(buffer);
    }
    AK_TRY(check_type(buffer, &tensor->port.type));
    if (buffer->is_claimed) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "its buffer is also that of another output");
    }
    buffer->is_claimed = true;
    return ANEKIT_OK;
}

static anekit_status check_input(const ak_program_tensor *tensor, const anekit_buffer *buffer) {
    AK_TRY(ak_buffer_check_ready(buffer));
    AK_TRY(check_type(buffer, &tensor->port.type));
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): a null buffer is not ready. */
    if (buffer->is_claimed) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "its buffer is also that of an output; use two "
                                                "buffers, and swap them between runs");
    }
    return ANEKIT_OK;
}

static anekit_status bind_outputs(anekit_program *program, anekit_buffer *const *outputs,
                                  size_t *claimed) {
    for (; *claimed < program->output_count; ++*claimed) {
        ak_program_tensor *tensor = &program->outputs[*claimed];
        tensor->buffer = outputs == NULL ? NULL : outputs[*claimed];
        AK_TRY(ak_with_context(claim_output(tensor, tensor->buffer), "output '%s'",
                               tensor->port.name));
    }
    return ANEKIT_OK;
}

static anekit_status bind_inputs(anekit_program *program, anekit_buffer *const *inputs) {
    for (ak_program_tensor *tensor = program->tensors; tensor != program->outputs; tensor++) {
        bool is_state = tensor->role == AK_TENSOR_STATE;
        if (!is_state) {
            tensor->buffer = inputs == NULL ? NULL : *inputs++;
        }
        AK_TRY(ak_with_context(check_input(tensor, tensor->buffer), "%s '%s'",
                               is_state ? "state" : "input", tensor->port.name));
    }
    return ANEKIT_OK;
}

/* Only outputs are marked in the search for aliases, since threads may share an input. */
static anekit_status bind_buffers(anekit_program *program, anekit_buffer *const *inputs,
                                  anekit_buffer *const *outputs) {
    size_t claimed = 0;
    anekit_status status = bind_outputs(program, outputs, &claimed);
    if (status == ANEKIT_OK) {
        status = bind_inputs(program, inputs);
    }
    for (size_t i = 0; i < claimed; i++) {
        /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): claiming a null buffer fails. */
        program->outputs[i].buffer->is_claimed = false;
    }
    return status;
}

static anekit_buffer *port_buffer(ak_program_link *link) {
    if (link->staging != NULL) {
        return link->staging;
    }
    if (!link->needs_view) {
        return link->tensor->buffer;
    }
    ak_buffer_view(link->tensor->buffer, &link->type, &link->view);
    return &link->view;
}

static anekit_status run_step(ak_program_step *step) {
    for (size_t port = 0; port < step->port_count; port++) {
        ak_program_link *link = &step->links[port];
        step->arguments[port] = port_buffer(link);
        if (link->staging != NULL && port < step->input_count) {
            AK_TRY(ak_buffer_transfer(link->tensor->buffer, link->staging));
        }
    }
    AK_TRY(
        step->engine->run(step->executable, step->arguments, step->arguments + step->input_count));
    for (size_t port = 0; port < step->port_count; port++) {
        const ak_program_link *link = &step->links[port];
        bool was_written = port >= step->input_count || link->type.kind == ANEKIT_STATE;
        if (link->staging != NULL && was_written) {
            AK_TRY(ak_buffer_transfer(link->staging, link->tensor->buffer));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_program_run(anekit_program *program, anekit_buffer *const *inputs,
                             anekit_buffer *const *outputs) {
    if (atomic_exchange(&program->is_running, true)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "another thread is running this program; compile one for each thread");
    }
    anekit_status status = bind_buffers(program, inputs, outputs);
    for (size_t i = 0; i < program->step_count && status == ANEKIT_OK; i++) {
        status = run_step(&program->steps[i]);
    }
    atomic_store(&program->is_running, false);
    return status;
}

static anekit_status check_idle(const anekit_program *program, anekit_buffer *const *inputs,
                                anekit_buffer *const *outputs) {
    if (ak_is_held(&program->holds)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a queued request is using the program; wait for it, or queue this run too");
    }
    for (size_t i = 0; inputs != NULL && i < program->input_count; i++) {
        AK_TRY(ak_with_context(ak_buffer_check_idle(inputs[i]), "input '%s'",
                               program->inputs[i]->port.name));
    }
    for (size_t i = 0; outputs != NULL && i < program->output_count; i++) {
        AK_TRY(ak_with_context(ak_buffer_check_idle(outputs[i]), "output '%s'",
                               program->outputs[i].port.name));
    }
    return ANEKIT_OK;
}

anekit_status anekit_run(anekit_program *program, anekit_buffer *const *inputs,
                         anekit_buffer *const *outputs) {
    AK_REQUIRE(program);
    AK_TRY(check_idle(program, inputs, outputs));
    return ak_program_run(program, inputs, outputs);
}
