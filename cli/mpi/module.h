/* The one part that links MPI. It is loaded only under a launcher, so the tool starts as fast, and
 * runs, on a machine without MPI. */
#ifndef CLI_MPI_MODULE_H
#define CLI_MPI_MODULE_H

#include "anekit/train.h"

#define CLI_MPI_FILE "anekit-mpi.so"
#define CLI_MPI_SYMBOL "anekit_mpi_module"

typedef struct cli_mpi_module {
    bool (*join)(anekit_train_group *out_group);
    void (*leave)(void);
    void (*end_job)(int status); /* ends every process, this one too */
} cli_mpi_module;

#endif
