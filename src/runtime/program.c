/* A program's ports, buffers and states. */
#include "runtime/program.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/arguments.h"
#include "base/memory.h"

bool ak_tensor_is_owned(const ak_program_tensor *tensor) {
    return (tensor->role == AK_TENSOR_STATE && !tensor->is_borrowed) ||
           tensor->role == AK_TENSOR_INTERNAL;
}

static void free_step(ak_program_step *step) {
    for (size_t port = 0; port < step->port_count; port++) {
        anekit_buffer_free(step->links[port].staging);
    }
    if (step->executable != NULL) {
        step->engine->free(step->executable);
    }
}

void ak_program_clear(anekit_program *program) {
    for (size_t i = 0; i < program->step_count; i++) {
        free_step(&program->steps[i]);
    }
    for (size_t i = 0; i < program->tensor_count; i++) {
        if (ak_tensor_is_owned(&program->tensors[i])) {
            anekit_buffer_free(program->tensors[i].buffer);
        }
    }
    ak_name_map_free(&program->tensors_by_name);
    ak_arena_free(&program->arena);
    program->step_count = 0;
    program->tensor_count = 0;
    program->input_count = 0;
    program->output_count = 0;
}

void anekit_program_free(anekit_program *program) {
    if (program == NULL || !ak_disown(&program->holds)) {
        return;
    }
    ak_program_clear(program);
    if (program->options.pool != NULL) {
        ak_pool_release(program->options.pool);
    }
    ak_arena_free(&program->note_arena);
    ak_free(program);
}

anekit_status ak_program_note(anekit_program *program, const char *format, ...) {
    char text[AK_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (program->note_count > 0 && strcmp(program->notes[program->note_count - 1], text) == 0) {
        return ANEKIT_OK;
    }
    AK_TRY(ak_arena_reserve(&program->note_arena, (void *)&program->notes, &program->note_capacity,
                            program->note_count + 1, sizeof(char *)));
    const char *note = ak_arena_string(&program->note_arena, text, strlen(text));
    if (note == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    program->notes[program->note_count++] = note;
    return ANEKIT_OK;
}

size_t anekit_program_note_count(const anekit_program *program) {
    return program == NULL ? 0 : program->note_count;
}

const char *anekit_program_note(const anekit_program *program, size_t index) {
    return index < anekit_program_note_count(program) ? program->notes[index] : NULL;
}

const char *anekit_program_engine(const anekit_program *program) {
    return program == NULL ? NULL : program->engine->name;
}

size_t anekit_program_segment_count(const anekit_program *program) {
    return program == NULL ? 0 : program->step_count;
}

anekit_segment anekit_program_segment(const anekit_program *program, size_t index) {
    if (index >= anekit_program_segment_count(program)) {
        return (anekit_segment){0};
    }
    const ak_program_step *step = &program->steps[index];
    return (anekit_segment){step->engine->name, step->op_count, step->flops};
}

size_t anekit_program_input_count(const anekit_program *program) {
    return program == NULL ? 0 : program->input_count;
}

anekit_port anekit_program_input(const anekit_program *program, size_t index) {
    bool exists = index < anekit_program_input_count(program);
    return exists ? program->inputs[index]->port : (anekit_port){0};
}

size_t anekit_program_output_count(const anekit_program *program) {
    return program == NULL ? 0 : program->output_count;
}

anekit_port anekit_program_output(const anekit_program *program, size_t index) {
    bool exists = index < anekit_program_output_count(program);
    return exists ? program->outputs[index].port : (anekit_port){0};
}

anekit_status ak_step_create_buffer(const ak_program_step *step, size_t port,
                                    anekit_buffer **out_buffer) {
    if (step->engine->create_buffer == NULL) {
        return ak_buffer_create_host(&step->links[port].type, out_buffer);
    }
    bool is_input = port < step->input_count;
    return step->engine->create_buffer(step->executable, is_input ? AK_INPUT : AK_OUTPUT,
                                       is_input ? port : port - step->input_count, out_buffer);
}

anekit_status ak_program_create_buffer(const ak_program_tensor *tensor,
                                       anekit_buffer **out_buffer) {
    if (tensor->home == NULL) {
        return ak_buffer_create_host(&tensor->port.type, out_buffer);
    }
    AK_TRY(ak_step_create_buffer(tensor->home, tensor->home_port, out_buffer));
    ak_buffer_retype(*out_buffer, &tensor->port.type);
    return ANEKIT_OK;
}

/* Clears `*out_buffer`. The tensor is null if there is none of that name. */
static anekit_status find_tensor(const anekit_program *program, const char *name,
                                 anekit_buffer **out_buffer, const ak_program_tensor **out_tensor) {
    if (out_buffer != NULL) {
        *out_buffer = NULL;
    }
    if (program == NULL || name == NULL || out_buffer == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the program, the name or out_buffer is null");
    }
    *out_tensor = ak_name_map_get(&program->tensors_by_name, name, strlen(name));
    return ANEKIT_OK;
}

anekit_status anekit_buffer_create(const anekit_program *program, const char *name,
                                   anekit_buffer **out_buffer) {
    const ak_program_tensor *tensor = NULL;
    AK_TRY(find_tensor(program, name, out_buffer, &tensor));
    if (tensor == NULL) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the program has no input or output '%s'", name);
    }
    if (tensor->role == AK_TENSOR_STATE) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "'%s' is a state, whose buffer comes from anekit_program_state", name);
    }
    return ak_with_context(ak_program_create_buffer(tensor, out_buffer), "'%s'", name);
}

anekit_status anekit_program_state(anekit_program *program, const char *name,
                                   anekit_buffer **out_buffer) {
    const ak_program_tensor *tensor = NULL;
    AK_TRY(find_tensor(program, name, out_buffer, &tensor));
    if (tensor == NULL || tensor->role != AK_TENSOR_STATE) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the program has no state '%s'", name);
    }
    *out_buffer = tensor->buffer;
    return ANEKIT_OK;
}

anekit_status anekit_program_bind_state(anekit_program *program, const char *name,
                                        anekit_buffer *buffer) {
    anekit_buffer *present = NULL;
    AK_TRY(anekit_program_state(program, name, &present));
    AK_TRY(ak_with_context(ak_buffer_check_ready(buffer), "state '%s'", name));
    ak_program_tensor *tensor = ak_name_map_get(&program->tensors_by_name, name, strlen(name));
    if (!ak_type_equal(&buffer->type, &tensor->port.type)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "state '%s' is %s, but the buffer holds %s", name,
                       AK_TYPE_TEXT(&tensor->port.type), AK_TYPE_TEXT(&buffer->type));
    }
    if (ak_is_held(&program->holds) || atomic_load(&program->is_running)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "the program is running; wait for it first");
    }
    if (buffer == present) {
        return ANEKIT_OK;
    }
    if (ak_tensor_is_owned(tensor)) {
        anekit_buffer_free(present);
    }
    tensor->buffer = buffer;
    tensor->is_borrowed = true;
    return ANEKIT_OK;
}

static anekit_status clear_buffer(anekit_buffer *buffer) {
    void *data = NULL;
    AK_TRY(anekit_buffer_map(buffer, &data));
    memset(data, 0, buffer->capacity);
    anekit_buffer_unmap(buffer);
    return ANEKIT_OK;
}

anekit_status anekit_program_reset_state(anekit_program *program) {
    AK_REQUIRE(program);
    for (size_t i = 0; i < program->tensor_count; i++) {
        const ak_program_tensor *tensor = &program->tensors[i];
        if (tensor->role == AK_TENSOR_STATE) {
            AK_TRY(ak_with_context(clear_buffer(tensor->buffer), "state '%s'", tensor->port.name));
        }
    }
    return ANEKIT_OK;
}
