/* Compiling a model for an engine, and running it on buffers. */
#ifndef ANEKIT_RUNTIME_H
#define ANEKIT_RUNTIME_H

#include "anekit/model.h"

#define ANEKIT_MAX_THREADS 256

/* One thread at a time may run a program; different programs run from different threads. */
typedef struct anekit_program anekit_program;
typedef struct anekit_buffer anekit_buffer;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_compile_options {
    const char *engine;        /* "auto" by default */
    const char *function;      /* the model's default function by default */
    const anekit_port *shapes; /* for flexible inputs; only names, ranks and dims are read */
    size_t shape_count;
    int threads;      /* one for each processor by default */
    const char *chip; /* "m1" to "m6": the Neural Engine to compile for; this Mac's, else "m4" */
    bool as_written;  /* skips the rewrites that mend what the Neural Engine would miscompute */
    /* States of the same name are this program's, and not new ones. It must outlive the result. */
    const anekit_program *state_owner;
} anekit_compile_options;

/* The program keeps what it needs, so the model may be freed at once. */
ANEKIT_API anekit_status anekit_compile(const anekit_model *model,
                                        const anekit_compile_options *options,
                                        anekit_program **out_program);
ANEKIT_API void anekit_program_free(anekit_program *program);

/* Makes a model of the function that `options` names. If they give any shape, every input becomes
 * static and the function is folded for those shapes; compressed weights stay compressed. */
ANEKIT_API anekit_status anekit_model_extract(const anekit_model *model,
                                              const anekit_compile_options *options,
                                              anekit_model **out_model);

/* The engine that was asked for, or the one that "auto" chose. */
ANEKIT_API const char *anekit_program_engine(const anekit_program *program);

/* Placement. A program runs as a sequence of segments, each on one engine. */
typedef struct anekit_segment {
    const char *engine; /* null for an index out of range */
    size_t op_count;    /* after folding and legalization */
    double flops;       /* of one run; a multiply-add counts as two */
} anekit_segment;

ANEKIT_API size_t anekit_program_segment_count(const anekit_program *program);
ANEKIT_API anekit_segment anekit_program_segment(const anekit_program *program, size_t index);

/* What the user should be told about the placement, such as why "auto" left an op on the CPU after
 * Apple's compiler refused it. A note is null for an index out of range. */
ANEKIT_API size_t anekit_program_note_count(const anekit_program *program);
ANEKIT_API const char *anekit_program_note(const anekit_program *program, size_t index);

/* Inputs leave out states, which the program holds. */
ANEKIT_API size_t anekit_program_input_count(const anekit_program *program);
ANEKIT_API anekit_port anekit_program_input(const anekit_program *program, size_t index);
ANEKIT_API size_t anekit_program_output_count(const anekit_program *program);
ANEKIT_API anekit_port anekit_program_output(const anekit_program *program, size_t index);

/* Draws an array for an input; release it with anekit_array_free. Floats are uniform in [-1, 1),
 * or in [0, 1) if their logarithm or root is taken. Integers that the program uses as indices are
 * in range, and lengths and masks are 1. */
ANEKIT_API anekit_status anekit_program_random_input(const anekit_program *program, size_t index,
                                                     uint64_t seed, anekit_array *out_array);

/* Allocates a zeroed buffer for the input or output of that name. It may outlive the program, and
 * may be passed to any program that has a port of the same type. */
ANEKIT_API anekit_status anekit_buffer_create(const anekit_program *program, const char *name,
                                              anekit_buffer **out_buffer);

/* A buffer over the caller's own elements, which must outlive it and be aligned to their size. It
 * serves any port of that type; `cpu` works on it in place. An output's elements must not overlap
 * those of another port. */
ANEKIT_API anekit_status anekit_buffer_wrap(const anekit_array *array, anekit_buffer **out_buffer);
ANEKIT_API void anekit_buffer_free(anekit_buffer *buffer);

/* An output whose shape depends on the data takes its shape at each run. The strings in an output
 * belong to the program that wrote them. */
ANEKIT_API const anekit_type *anekit_buffer_type(const anekit_buffer *buffer);

/* In elements, one for each axis. An engine may pad rows. */
ANEKIT_API const int64_t *anekit_buffer_strides(const anekit_buffer *buffer);

/* Reaches the elements in place. Unmap a buffer before a run uses it. */
ANEKIT_API anekit_status anekit_buffer_map(anekit_buffer *buffer, void **out_data);
ANEKIT_API void anekit_buffer_unmap(anekit_buffer *buffer);

/* Copy a dense array of the buffer's shape in or out, converting the element type. A value that an
 * integer or boolean destination cannot hold exactly is an error, and nothing is copied. */
ANEKIT_API anekit_status anekit_buffer_write(anekit_buffer *buffer, const anekit_array *array);
ANEKIT_API anekit_status anekit_buffer_read(anekit_buffer *buffer, const anekit_array *array);

/* Buffers are in the order of anekit_program_input and anekit_program_output. */
ANEKIT_API anekit_status anekit_run(anekit_program *program, anekit_buffer *const *inputs,
                                    anekit_buffer *const *outputs);

/* States start at zero and persist between runs. The buffer belongs to the program. */
ANEKIT_API anekit_status anekit_program_state(anekit_program *program, const char *name,
                                              anekit_buffer **out_buffer);
ANEKIT_API anekit_status anekit_program_reset_state(anekit_program *program);

/* Keeps a state in the caller's buffer from now on, so that one program can serve several sequences
 * in turn. The buffer must last until another is bound, or the program's last use. The program's
 * own is freed, so it must not be the `state_owner` of another. */
ANEKIT_API anekit_status anekit_program_bind_state(anekit_program *program, const char *name,
                                                   anekit_buffer *buffer);

#endif
