/* Small programs whose answers can be computed elsewhere. Between them they use each feature of the
 * Neural Engine that anekit relies on and that some published report denies. */
#ifndef AK_ENGINES_ANE_KNOWN_ANSWERS_H
#define AK_ENGINES_ANE_KNOWN_ANSWERS_H

#include "ir/graph.h"

typedef enum ak_known_answer_flags {
    AK_ESSENTIAL = 1 << 0,  /* no model can be trusted without it, so `auto` runs it too */
    AK_FEEDS_BACK = 1 << 1, /* the second run reads the buffer that the first wrote */
    AK_HAS_TWIN = 1 << 2,   /* it is compiled again, with other weights and then with the same */
} ak_known_answer_flags;

typedef struct ak_known_answer {
    const char *name;
    const char *claim; /* what a pass shows */
    unsigned flags;
} ak_known_answer;

/* Null past the last. The essential ones come first. */
const ak_known_answer *ak_known_answer_get(size_t index);

/* The seed decides the weights. */
anekit_status ak_known_answer_build(size_t index, uint64_t seed, ak_graph **out_graph);

/* Sixteenths in [-1, 1] for floats, whose short sums every engine computes exactly. */
void ak_known_answer_fill(const anekit_array *array, uint64_t seed);

#endif
