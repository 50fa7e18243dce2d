#include "engines/ane/ane.h"
#include "engines/ane/executable.h"
#include "engines/ane/host.h"

static anekit_status compile(const ak_graph *graph, const ak_engine_options *options,
                             void **out_executable) {
    (void)options;
    ak_ane_fault fault = AK_FAULT_FINAL;
    return ak_ane_executable_create(graph, out_executable, &fault);
}

const ak_engine ak_ane_engine = {
    .name = ak_host_engine_name,
    .takes_constexpr = true,
    .compile = compile,
    .run = ak_ane_executable_run,
    .create_buffer = ak_ane_executable_create_buffer,
    .free = ak_ane_executable_free,
};
