/* Facts about a function that need neither weights nor an engine. */
#ifndef ANEKIT_INSPECT_H
#define ANEKIT_INSPECT_H

#include "anekit/model.h"

/* The index of the input or state of that name. A failure lists the names that there are. */
ANEKIT_API anekit_status anekit_function_find_input(const anekit_function *function,
                                                    const char *name, size_t *out_index);

/* The shapes that an input may take. The pointers belong to the model, and are null for whatever
 * the model does not state. */
typedef struct anekit_flexibility {
    const anekit_type *default_shape;
    const int64_t *low;  /* for each axis */
    const int64_t *high; /* for each axis; -1 for no bound */
    const anekit_type *enumerated;
    size_t enumerated_count;
} anekit_flexibility;

ANEKIT_API anekit_flexibility anekit_function_flexibility(const anekit_function *function,
                                                          size_t input_index);

typedef struct anekit_function_summary {
    size_t op_count;        /* nested blocks included; `const` is not counted */
    int64_t constant_bytes; /* as stored, so compressed weights count as compressed */
    int64_t absent_bytes;   /* the part of them whose weight files are absent */
} anekit_function_summary;

ANEKIT_API anekit_function_summary anekit_function_summarize(const anekit_function *function);

typedef struct anekit_op_tally {
    const char *op;
    size_t count;
} anekit_op_tally;

/* Returns how many different ops the function uses, and writes up to `capacity` of them, the most
 * frequent first. */
ANEKIT_API size_t anekit_function_histogram(const anekit_function *function,
                                            anekit_op_tally *out_tallies, size_t capacity);

#endif
