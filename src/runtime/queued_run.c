#include "runtime/queued_run.h"

/* Types are left to the run, since an earlier request may yet give a buffer its shape. */
static anekit_status take(anekit_buffer *const *buffers, size_t index, anekit_buffer **out_buffer) {
    *out_buffer = buffers == NULL ? NULL : buffers[index];
    return ak_buffer_check_unmapped(*out_buffer);
}

static void for_each_buffer(const ak_queued_run *run, void (*action)(anekit_buffer *buffer)) {
    const anekit_program *program = run->program;
    for (size_t i = 0; i < program->input_count + program->output_count; i++) {
        action(run->buffers[i]);
    }
    for (const ak_program_tensor *tensor = program->tensors; tensor != program->outputs; tensor++) {
        if (tensor->role == AK_TENSOR_STATE) {
            action(tensor->buffer);
        }
    }
}

static void hold(anekit_buffer *buffer) {
    ak_hold(&buffer->holds);
}

static void let_go(anekit_buffer *buffer) {
    if (ak_let_go(&buffer->holds)) {
        anekit_buffer_free(buffer);
    }
}

anekit_status ak_queued_run_prepare(anekit_program *program, anekit_buffer *const *inputs,
                                    anekit_buffer *const *outputs, anekit_buffer **room,
                                    ak_queued_run *out_run) {
    for (size_t i = 0; i < program->input_count; i++) {
        AK_TRY(ak_with_context(take(inputs, i, &room[i]), "input '%s'",
                               program->inputs[i]->port.name));
    }
    for (size_t i = 0; i < program->output_count; i++) {
        AK_TRY(ak_with_context(take(outputs, i, &room[program->input_count + i]), "output '%s'",
                               program->outputs[i].port.name));
    }
    *out_run = (ak_queued_run){program, room};
    ak_hold(&program->holds);
    for_each_buffer(out_run, hold);
    return ANEKIT_OK;
}

anekit_status ak_queued_run_execute(const ak_queued_run *run) {
    return ak_program_run(run->program, run->buffers, run->buffers + run->program->input_count);
}

void ak_queued_run_release(const ak_queued_run *run) {
    for_each_buffer(run, let_go);
    if (ak_let_go(&run->program->holds)) {
        anekit_program_free(run->program);
    }
}
