/* Runs a fuzz target on files, with no libFuzzer, and prints a line for each.
 *
 * With --starve it runs each file again once for every allocation, failing that one. The target
 * must then be told of the failure or get the same results, and must leak nothing. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/bytes.h"
#include "base/memory.h"
#include "base/memory_testing.h"
#include "fuzz/harness.h"

/* Returns how many allocations were mishandled. */
static int starve(fuzz_bytes input, const char *path) {
    uint64_t before = ak_allocation_count();
    fuzz_outcome fed = fuzz_run(input);
    int64_t count = (int64_t)(ak_allocation_count() - before);
    int64_t reported = 0;
    int faults = 0;
    for (int64_t index = 0; index < count; index++) {
        ak_fail_allocation_after(index);
        fuzz_outcome starved = fuzz_run(input);
        ak_fail_allocation_after(-1);
        reported += starved.ran_out_of_memory;
        if (!starved.ran_out_of_memory && starved.digest != fed.digest) {
            (void)fprintf(stderr, "%s: allocation %" PRId64 " failed, and the outcome was: %s\n",
                          path, index, anekit_error_message());
            faults++;
        }
    }
    printf("starved %" PRId64 " of %" PRId64 " %s\n", reported, count, path);
    return faults;
}

static int replay(const char *path, bool starves) {
    ak_bytes *file = NULL;
    fuzz_expect(ak_bytes_map(path, &file) == ANEKIT_OK, "the input can be read");
    fuzz_bytes input = {file->data, file->size};
    fuzz_outcome outcome = fuzz_run(input);
    if (outcome.is_accepted) {
        printf("accepted %s\n", path);
    } else {
        const char *message = anekit_error_message();
        printf("refused %s: %.*s\n", path, (int)strcspn(message, "\n"), message);
    }
    (void)fflush(stdout);
    int faults = outcome.ran_out_of_memory + (starves ? starve(input, path) : 0);
    ak_bytes_release(file);
    return faults;
}

int main(int argc, char **argv) {
    bool starves = argc > 1 && strcmp(argv[1], "--starve") == 0;
    if (argc < 2 + starves) {
        (void)fprintf(stderr, "usage: %s [--starve] FILE...\n", argv[0]);
        return 2;
    }
    int faults = 0;
    for (int i = 1 + starves; i < argc; i++) {
        faults += replay(argv[i], starves);
    }
    return faults == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
