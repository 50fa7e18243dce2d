/* The emulator's memory, for what moves tensors between it and the hardware. */
#ifndef AK_HWX_EMULATOR_EMULATOR_H
#define AK_HWX_EMULATOR_EMULATOR_H

#include "anekit/emulator.h"

const anekit_hwx *ak_emulator_program(const anekit_emulator *emulator);

/* The `size` bytes of one of that program's tensors, with its strides. */
uint8_t *ak_emulator_tensor_bytes(const anekit_emulator *emulator, const anekit_hwx_tensor *tensor);

#endif
