#include "kernels/isa.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

static atomic_int chosen = AK_ISA_COUNT;

const char *ak_isa_name(ak_isa isa) {
    static const char *const names[AK_ISA_COUNT] = {"scalar", "neon", "avx2", "avx512"};
    return names[isa];
}

#ifdef __x86_64__
static bool has_avx2(void) {
    unsigned eax = 0;
    unsigned ebx = 0;
    unsigned ecx = 0;
    unsigned edx = 0;
    bool has_f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C) != 0;
    return has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void) {
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
}
#endif

bool ak_isa_is_available(ak_isa isa) {
    switch (isa) {
#if defined(__x86_64__)
    case AK_ISA_AVX2:
        return has_avx2();
    case AK_ISA_AVX512:
        return has_avx512();
#elif defined(__aarch64__)
    case AK_ISA_NEON:
#endif
    case AK_ISA_SCALAR:
        return true;
    default:
        return false;
    }
}

static ak_isa detect(void) {
    const char *wanted = getenv("ANEKIT_ISA");
    ak_isa best = AK_ISA_SCALAR;
    for (ak_isa isa = 0; isa < AK_ISA_COUNT; isa++) {
        if (!ak_isa_is_available(isa)) {
            continue;
        }
        best = isa;
        if (wanted != NULL && strcmp(wanted, ak_isa_name(isa)) == 0) {
            break;
        }
    }
    return best;
}

ak_isa ak_isa_current(void) {
    ak_isa isa = atomic_load_explicit(&chosen, memory_order_relaxed);
    if (isa == AK_ISA_COUNT) {
        isa = detect();
        ak_isa_choose(isa);
    }
    return isa;
}

void ak_isa_choose(ak_isa isa) {
    atomic_store_explicit(&chosen, isa, memory_order_relaxed);
}
