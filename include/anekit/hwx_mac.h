/* HWX on a Mac: Apple's own compiler, and running a file on the hardware. Both use private API and
 * have been checked only against a stand-in for it. Elsewhere they fail with ANEKIT_UNAVAILABLE. */
#ifndef ANEKIT_HWX_MAC_H
#define ANEKIT_HWX_MAC_H

#include "anekit/emulator.h"
#include "anekit/runtime.h"

/* Has Apple's compiler make the program for a function, as written but at static shapes. Of
 * `options`, which may be null, only the function, the shapes and the chip are read. Any chip can
 * be asked for on any Mac. */
ANEKIT_API anekit_status anekit_hwx_compile_with_apple(const anekit_model *model,
                                                       const anekit_compile_options *options,
                                                       anekit_hwx **out_hwx);

typedef struct anekit_installed anekit_installed;

/* Loads a program onto the Neural Engine. macOS takes programs only from its daemon's cache, so
 * this writes one there, which needs root; it is removed when the result is freed.
 *
 * A WRONG PROGRAM CAN HANG THE NEURAL ENGINE. `emulator` must have been created from `hwx`, must
 * have found no hazard, and must outlive the result. That does not rule out wrong tiling. */
ANEKIT_API anekit_status anekit_hwx_install(anekit_hwx *hwx, anekit_emulator *emulator,
                                            anekit_installed **out_installed);
ANEKIT_API void anekit_installed_free(anekit_installed *installed);

/* As anekit_emulator_run, on the hardware: the inputs and the outputs are the emulator's. */
ANEKIT_API anekit_status anekit_installed_run(anekit_installed *installed);

/* What runs it, for reports: "ane". */
ANEKIT_API const char *anekit_installed_engine(const anekit_installed *installed);

#endif
