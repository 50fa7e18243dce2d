/* What the fuzz targets share. A target is one function, which libFuzzer and replay.c both call. */
#ifndef TESTS_FUZZ_HARNESS_H
#define TESTS_FUZZ_HARNESS_H

#include "anekit/anekit.h"

/* An input that stands for several files has this between them. */
#define FUZZ_SEPARATOR "\n--8<--\n"

typedef struct fuzz_bytes {
    const uint8_t *data; /* null for a part that the input does not have */
    size_t size;
} fuzz_bytes;

/* Each fuzz_*.c defines this. It returns whether its reader accepted the input. */
bool fuzz_target(fuzz_bytes input);

typedef struct fuzz_outcome {
    bool is_accepted;
    bool ran_out_of_memory;
    uint64_t digest; /* of every status and result that the target noted */
} fuzz_outcome;

/* Runs the target, and aborts if it leaks. */
fuzz_outcome fuzz_run(fuzz_bytes input);

/* Takes the next part off the front of `rest`. */
fuzz_bytes fuzz_next_part(fuzz_bytes *rest);

/* For a call that may refuse, which it must do with a message. True if it succeeded. */
bool fuzz_try(anekit_status status);

/* For a call that only a lack of memory may stop. True if it succeeded. */
bool fuzz_must(anekit_status status);

void fuzz_note_bytes(const void *data, size_t size);
void fuzz_note_array(const anekit_array *array);

/* Aborts, which is how a target reports a finding. */
void fuzz_expect(bool holds, const char *claim);

/* libFuzzer's side. A target may define the mutator, and call libFuzzer's own from it. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

#endif
