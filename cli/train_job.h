/* The MPI job that a launcher has made this process part of, if any. */
#ifndef CLI_TRAIN_JOB_H
#define CLI_TRAIN_JOB_H

#include "command.h"
#include "mpi/module.h"

/* A zeroed cli_job is one process alone. */
typedef struct cli_job {
    const cli_mpi_module *mpi;
    anekit_train_group group;
} cli_job;

cli_exit cli_job_join(cli_job *job);

/* After a failure it ends the other processes, which would wait for this one for ever. */
void cli_job_leave(const cli_job *job, cli_exit result);

#endif
