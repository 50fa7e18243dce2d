#include "command.h"
#include "print.h"

static cli_exit run(const cli_args *args) {
    (void)args;
    return cli_bad_input("this build has no `bench`");
}

static const cli_option *const options[] = {NULL};

const cli_command cli_bench_command = {
    .name = "bench",
    .operands = "",
    .summary = "Not in this build",
    .options = options,
    .run = run,
};
