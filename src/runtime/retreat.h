/* Under "auto", moves to the CPU what Apple's compiler refuses, and leaves a note of each move. */
#ifndef AK_RUNTIME_RETREAT_H
#define AK_RUNTIME_RETREAT_H

#include "runtime/program.h"
#include "target/partition.h"

/* Set the first three. `partition` is owned, and is replaced whenever ops move. */
typedef struct ak_retreat {
    anekit_program *program;
    ak_partition_options options;
    ak_partition *partition;
    bool *is_moved; /* by value id of the partition's graph */
    size_t move_count;
    int failures;
} ak_retreat;

/* Moves the ops that the engine already knows to be refused. */
anekit_status ak_retreat_from_known(ak_retreat *retreat);

/* Takes the failure of adding the partition's segments to the program. If the engine failed to
 * compile one, it clears the program and moves the op to blame, or else the whole segment. Any
 * other failure is returned. */
anekit_status ak_retreat_after(ak_retreat *retreat, anekit_status failure);

void ak_retreat_free(ak_retreat *retreat);

#endif
