#include "engines/ane/ane.h"
#include "engines/ane/executable.h"
#include "engines/ane/host.h"
#include "engines/ane/refusals.h"

static anekit_status compile(const ak_graph *graph, const ak_engine_options *options,
                             void **out_executable) {
    ak_ane_fault fault = AK_FAULT_FINAL;
    anekit_status status = ak_ane_executable_create(graph, out_executable, &fault);
    if (status != ANEKIT_OK && ak_fault_is_rejection(fault) && !options->skips_blame) {
        return ak_ane_blame(graph);
    }
    return status;
}

const ak_engine ak_ane_engine = {
    .name = ak_host_engine_name,
    .takes_constexpr = true,
    .compile = compile,
    .run = ak_ane_executable_run,
    .create_buffer = ak_ane_executable_create_buffer,
    .find_refused = ak_ane_find_refused,
    .warning = ak_ane_executable_warning,
    .free = ak_ane_executable_free,
};
