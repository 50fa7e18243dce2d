/* A compiled program: segments, each on one engine, that pass tensors to each other in buffers. */
#ifndef AK_RUNTIME_PROGRAM_H
#define AK_RUNTIME_PROGRAM_H

#include "base/name_map.h"
#include "engines/engine.h"
#include "runtime/input_uses.h"

typedef enum ak_tensor_role {
    AK_TENSOR_INPUT,
    AK_TENSOR_STATE,
    AK_TENSOR_OUTPUT,
    AK_TENSOR_INTERNAL,
} ak_tensor_role;

typedef struct ak_program_step ak_program_step;

typedef struct ak_program_tensor {
    anekit_port port; /* an internal tensor has no name */
    ak_tensor_role role;
    anekit_buffer *buffer; /* the program's own, or the caller's during a run */
    bool is_borrowed;      /* a state whose buffer is another program's, or the caller's */
    ak_input_use use;      /* of an input */

    /* The port whose engine should provide the storage; a null step means host memory. */
    const ak_program_step *home;
    size_t home_port;
} ak_program_tensor;

/* Joins a port of a segment to a tensor, whose type may differ as target/partition.h says. */
typedef struct ak_program_link {
    ak_program_tensor *tensor;
    anekit_type type;       /* the port's */
    anekit_buffer *staging; /* if the element types differ */
    bool needs_view;        /* if only the ranks do */
    anekit_buffer view;     /* borrows the storage of the tensor's buffer */
} ak_program_link;

struct ak_program_step {
    const ak_engine *engine;
    void *executable;
    size_t op_count;
    double flops;
    size_t input_count;
    size_t port_count; /* the inputs, then the outputs */
    ak_program_link *links;
    anekit_buffer **arguments;
};

struct anekit_program {
    const ak_engine *engine;
    ak_engine_options options;
    ak_program_step *steps;
    size_t step_count;
    ak_program_tensor *tensors; /* the function's inputs and states, its outputs, then the rest */
    size_t tensor_count;
    ak_program_tensor **inputs; /* without the states */
    size_t input_count;
    ak_program_tensor *outputs;
    size_t output_count;
    ak_name_map tensors_by_name;
    atomic_bool is_running;
    ak_holds holds; /* of queued requests */
    ak_arena arena;
    const char **notes;
    size_t note_count;
    size_t note_capacity;
    ak_arena note_arena; /* outlives ak_program_clear */
};

/* Drops the steps and tensors, so that the program can be put together again. */
void ak_program_clear(anekit_program *program);

/* Adds to what anekit_program_note gives, unless it repeats the note before. */
anekit_status ak_program_note(anekit_program *program, const char *format, ...) AK_PRINTF(2);

/* anekit_run, whether or not queued requests hold the program and the buffers. */
anekit_status ak_program_run(anekit_program *program, anekit_buffer *const *inputs,
                             anekit_buffer *const *outputs);

/* Whether the buffer is the program's rather than the caller's. */
bool ak_tensor_is_owned(const ak_program_tensor *tensor);

/* Zeroed storage that suits the engine that uses the tensor. */
anekit_status ak_program_create_buffer(const ak_program_tensor *tensor, anekit_buffer **out_buffer);

/* The same for one port of a step, in the port's own type. */
anekit_status ak_step_create_buffer(const ak_program_step *step, size_t port,
                                    anekit_buffer **out_buffer);

#endif
