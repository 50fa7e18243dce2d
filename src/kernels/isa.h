/* Which instruction set the kernels use. */
#ifndef AK_KERNELS_ISA_H
#define AK_KERNELS_ISA_H

#include <stdbool.h>

typedef enum ak_isa {
    AK_ISA_SCALAR,
    AK_ISA_NEON,
    AK_ISA_AVX2, /* with FMA and F16C */
    AK_ISA_AVX512,
    AK_ISA_COUNT,
} ak_isa;

const char *ak_isa_name(ak_isa isa);
bool ak_isa_is_available(ak_isa isa);

/* The widest that is available, unless the environment's ANEKIT_ISA names another available one. */
ak_isa ak_isa_current(void);

/* For tests: the set that programs compiled from now on use. It must be available. */
void ak_isa_choose(ak_isa isa);

#endif
