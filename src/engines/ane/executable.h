/* A segment on the Neural Engine: its program, loaded on demand, and the surfaces bound to it. */
#ifndef AK_ENGINES_ANE_EXECUTABLE_H
#define AK_ENGINES_ANE_EXECUTABLE_H

#include "engines/ane/failure.h"
#include "engines/engine.h"

/* ak_engine's functions. On failure `out_fault` says whether Apple's compiler was the cause. */
anekit_status ak_ane_executable_create(const ak_graph *graph, void **out_executable,
                                       ak_ane_fault *out_fault);
anekit_status ak_ane_executable_run(void *executable, anekit_buffer *const *inputs,
                                    anekit_buffer *const *outputs);
anekit_status ak_ane_executable_create_buffer(void *executable, ak_port_side side, size_t index,
                                              anekit_buffer **out_buffer);
const char *ak_ane_executable_warning(void *executable);
void ak_ane_executable_free(void *executable);

#endif
