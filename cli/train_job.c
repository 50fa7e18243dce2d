#include "train_job.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "print.h"

#ifdef __APPLE__
#define TOOL_FOLDER "@executable_path/"
#else
#define TOOL_FOLDER "$ORIGIN/"
#endif

/* As Open MPI, MPICH and Slurm tell it. */
static long launched_processes(void) {
    static const char *const names[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", NULL};
    for (const char *const *name = names; *name != NULL; name++) {
        const char *size = getenv(*name);
        if (size != NULL) {
            return strtol(size, NULL, 10);
        }
    }
    const char *tasks = getenv("SLURM_STEP_NUM_TASKS");
    return tasks != NULL && getenv("PMIX_RANK") != NULL ? strtol(tasks, NULL, 10) : 1;
}

/* In the build folder, or installed. Open MPI's own plug-ins need its symbols to be global. */
static const cli_mpi_module *load_module(void) {
    void *library = dlopen(TOOL_FOLDER CLI_MPI_FILE, RTLD_NOW | RTLD_GLOBAL);
    if (library == NULL) {
        library = dlopen(TOOL_FOLDER "../lib/anekit/" CLI_MPI_FILE, RTLD_NOW | RTLD_GLOBAL);
    }
    return library != NULL ? dlsym(library, CLI_MPI_SYMBOL) : NULL;
}

cli_exit cli_job_join(cli_job *job) {
    long processes = launched_processes();
    if (processes <= 1) {
        return CLI_DONE;
    }
    const cli_mpi_module *mpi = load_module();
    if (mpi == NULL) {
        return cli_bad_input("%ld processes were launched, but this anekit was built without MPI "
                             "(%s); install Open MPI and build it again",
                             processes, dlerror());
    }
    if (!mpi->join(&job->group)) {
        return cli_failed("MPI did not start");
    }
    job->mpi = mpi;
    if (job->group.size != processes) {
        return cli_bad_input("%ld processes were launched, but MPI joins %d; use the mpirun of the "
                             "MPI that anekit was built with",
                             processes, job->group.size);
    }
    return CLI_DONE;
}

void cli_job_leave(const cli_job *job, cli_exit result) {
    if (job->mpi == NULL) {
        return;
    }
    (void)fflush(stdout);
    if (result == CLI_DONE) {
        job->mpi->leave();
    } else {
        job->mpi->end_job((int)result);
    }
}
