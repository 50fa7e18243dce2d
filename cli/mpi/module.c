#include "module.h"

#include <mpi.h>

/* MPI counts in int, and takes scratch memory as large as one message. */
#define MOST_AT_ONCE ((size_t)1 << 24)

static bool sum(char *numbers, size_t count, size_t size, MPI_Datatype type) {
    for (size_t done = 0; done < count; done += MOST_AT_ONCE) {
        int part = (int)(count - done < MOST_AT_ONCE ? count - done : MOST_AT_ONCE);
        if (MPI_Allreduce(MPI_IN_PLACE, numbers + done * size, part, type, MPI_SUM,
                          MPI_COMM_WORLD) != MPI_SUCCESS) {
            return false;
        }
    }
    return true;
}

static bool sum_floats(void *user, float *numbers, size_t count) {
    (void)user;
    return sum((char *)numbers, count, sizeof(float), MPI_FLOAT);
}

static bool sum_doubles(void *user, double *numbers, size_t count) {
    (void)user;
    return sum((char *)numbers, count, sizeof(double), MPI_DOUBLE);
}

static bool join(anekit_train_group *out_group) {
    int threading = 0;
    *out_group = (anekit_train_group){.sum_floats = sum_floats, .sum_doubles = sum_doubles};
    return MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &threading) == MPI_SUCCESS &&
           MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN) == MPI_SUCCESS &&
           MPI_Comm_rank(MPI_COMM_WORLD, &out_group->rank) == MPI_SUCCESS &&
           MPI_Comm_size(MPI_COMM_WORLD, &out_group->size) == MPI_SUCCESS;
}

static void leave(void) {
    (void)MPI_Finalize();
}

static void end_job(int status) {
    (void)MPI_Abort(MPI_COMM_WORLD, status);
}

__attribute__((visibility("default")))
const cli_mpi_module anekit_mpi_module = {join, leave, end_job};
