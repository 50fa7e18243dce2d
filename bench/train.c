/* Training steps of a preset on cpu: anekit's side of bench/suites/train.py.
 *
 * It reads FOLDER/tokens.npy, [steps, sequence + 1], and saves its first weights beside that for
 * the peer. Then it answers each line of input with one step, and a line of JSON about it. A step
 * that leaves its update to the next one does the last one's, so all but the first are whole. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "anekit/anekit.h"
#include "anekit/train.h"
#include "base/arena.h"
#include "base/clock.h"
#include "base/error.h"

#define LEARNING_RATE 3e-4

static anekit_status save_weights(anekit_trainer *trainer, const char *folder, ak_arena *arena) {
    const char *name = NULL;
    for (size_t i = 0; (name = anekit_trainer_parameter(trainer, i).name) != NULL; i++) {
        const char *path = ak_arena_format(arena, "%s/%s.npy", folder, name);
        anekit_array values = {0};
        AK_TRY(path != NULL ? anekit_trainer_read(trainer, name, &values) : ANEKIT_OUT_OF_MEMORY);
        anekit_status status = anekit_npy_save(path, &values);
        anekit_array_free(&values);
        AK_TRY(status);
    }
    return ANEKIT_OK;
}

/* Linux's ru_maxrss starts at the parent's peak, and VmHWM does not. macOS counts in bytes. */
static long peak_bytes(void) {
    static const char key[] = "VmHWM:";
    struct rusage usage;
    (void)getrusage(RUSAGE_SELF, &usage);
    long peak = usage.ru_maxrss;
    FILE *status = fopen("/proc/self/status", "r");
    if (status != NULL) {
        for (char line[256]; fgets(line, sizeof line, status) != NULL;) {
            if (strncmp(line, key, strlen(key)) == 0) {
                peak = 1024 * strtol(line + strlen(key), NULL, 10);
            }
        }
        (void)fclose(status);
    }
    return peak;
}

static anekit_status take_steps(anekit_trainer *trainer, const anekit_array *tokens) {
    char line[64];
    for (int64_t step = 0; fgets(line, sizeof line, stdin) != NULL; step++) {
        const int64_t *dims = tokens->type.dims;
        const int32_t *row = (const int32_t *)tokens->data + step % dims[0] * dims[1];
        anekit_update update;
        double start = ak_seconds();
        AK_TRY(anekit_trainer_accumulate(trainer, row, row + 1));
        AK_TRY(anekit_trainer_update(trainer, LEARNING_RATE, &update));
        double seconds = ak_seconds() - start;
        printf("{\"seconds\": %.6f, \"loss\": %.7f, \"peak_bytes\": %ld}\n", seconds, update.loss,
               peak_bytes());
        (void)fflush(stdout);
    }
    return ANEKIT_OK;
}

typedef struct contest {
    ak_arena arena;
    anekit_array tokens;
    anekit_trainer *trainer;
} contest;

static anekit_status compete(contest *self, const char *preset, const char *folder, int threads) {
    const char *path = ak_arena_format(&self->arena, "%s/tokens.npy", folder);
    AK_TRY(path != NULL ? anekit_npy_load(path, &self->tokens) : ANEKIT_OUT_OF_MEMORY);
    const anekit_type *type = &self->tokens.type;
    if (type->dtype != ANEKIT_INT32 || type->rank != 2 || type->dims[0] < 1 || type->dims[1] < 2) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "%s must be int32 [steps, sequence + 1]", path);
    }
    anekit_trainer_options options = {.preset = preset,
                                      .sequence = type->dims[1] - 1,
                                      .batch = 1,
                                      .clip = ANEKIT_OFF,
                                      .engine = "cpu",
                                      .threads = threads};
    AK_TRY(anekit_trainer_create(&options, &self->trainer));
    AK_TRY(save_weights(self->trainer, folder, &self->arena));
    return take_steps(self->trainer, &self->tokens);
}

int main(int argc, char **argv) {
    if (argc != 4) {
        fprintf(stderr, "usage: %s PRESET FOLDER THREADS\n", argv[0]);
        return 2;
    }
    contest self = {0};
    anekit_status status = compete(&self, argv[1], argv[2], (int)strtol(argv[3], NULL, 10));
    if (status != ANEKIT_OK) {
        fprintf(stderr, "%s\n", anekit_error_message());
    }
    anekit_trainer_free(self.trainer);
    anekit_array_free(&self.tokens);
    ak_arena_free(&self.arena);
    return status == ANEKIT_OK ? 0 : 1;
}
