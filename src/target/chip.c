#include "target/chip.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#ifdef __APPLE__
#include <sys/sysctl.h>
#endif

#include "base/checked.h"

#define SHARED_FIGURES                                                                             \
    .max_channels = 65536, .max_contraction = 16384, .cores = 16, .macs_per_cycle = 256,           \
    .operand_bytes = 2 << 20, .weight_bytes_a_core = 64 << 10

/* The limits of M3 are read from the compiler's tables, and nobody has checked them on the chip. */
static const ak_chip chips[AK_CHIP_COUNT] = {
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M1,
        .name = "m1",
        .label = "M1",
        .architecture = "h13g",
        .hwx_subtype = 4,
        .descriptor_version = 7,
        .max_extent = 16384,
        .max_depthwise_channels = 4096,
        .max_kernel_width = 13,
        .max_kernel_height = 29,
        .refused_dilations = {17, 48},
        .has_resize = false,
        .has_sin_cos = false,
        .uses_winograd = false,
        .has_lossy_slices = true,
        .has_short_softplus = true,
        .engines = 1,
        .clock_ghz = 1.428,
        .int8_speedup = 1,
        .streams_int8_weights = false,
        .dispatch_us = 190,
        .dram_gb_per_s = 68,
        .weight_gb_per_s = 51,
    },
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M2,
        .name = "m2",
        .label = "M2",
        .architecture = "h14g",
        .hwx_subtype = 5,
        .descriptor_version = 11,
        .max_extent = 16384,
        .max_depthwise_channels = 65536,
        .max_kernel_width = 15,
        .max_kernel_height = 32,
        .has_resize = true,
        .has_sin_cos = false,
        .uses_winograd = false,
        .has_lossy_slices = true,
        .has_short_softplus = true,
        .engines = 1,
        .clock_ghz = 1.47,
        .int8_speedup = 1,
        .streams_int8_weights = true,
        .dispatch_us = 100,
        .dram_gb_per_s = 100,
        .weight_gb_per_s = 48,
    },
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M3,
        .name = "m3",
        .label = "M3",
        .architecture = "h15g",
        .hwx_subtype = 6,
        .descriptor_version = 8,
        .max_extent = 16384,
        .max_depthwise_channels = 65536,
        .max_kernel_width = 15,
        .max_kernel_height = 32,
        .has_resize = true,
        .has_sin_cos = true,
        .uses_winograd = false,
        .has_lossy_slices = false,
        .engines = 1,
        .clock_ghz = 2.05,
        .int8_speedup = 1,
        .streams_int8_weights = true,
        .dispatch_us = 120,
        .dram_gb_per_s = 100,
        .weight_gb_per_s = 52,
    },
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M4,
        .name = "m4",
        .label = "M4",
        .architecture = "h16g",
        .hwx_subtype = 7,
        .descriptor_version = 17,
        .max_extent = 65536,
        .max_depthwise_channels = 65536,
        .max_kernel_width = 15,
        .max_kernel_height = 32,
        .has_resize = true,
        .has_sin_cos = true,
        .uses_winograd = false,
        .has_lossy_slices = false,
        .engines = 1,
        .clock_ghz = 2.364,
        .int8_speedup = 1.9,
        .streams_int8_weights = true,
        .dispatch_us = 90,
        .dram_gb_per_s = 120,
        .weight_gb_per_s = 110,
    },
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M5,
        .name = "m5",
        .label = "M5",
        .architecture = "h17",
        .hwx_subtype = 9,
        .descriptor_version = 19,
        .max_extent = 65536,
        .max_depthwise_channels = 65536,
        .max_kernel_width = 15,
        .max_kernel_height = 32,
        .has_resize = true,
        .has_sin_cos = true,
        .uses_winograd = true,
        .has_lossy_slices = false,
        .engines = 1,
        .clock_ghz = 2.364,
        .int8_speedup = 1.85,
        .streams_int8_weights = true,
        .dispatch_us = 70,
        .dram_gb_per_s = 153,
        .weight_gb_per_s = 145,
    },
    {
        SHARED_FIGURES,
        .id = AK_CHIP_M6,
        .name = "m6",
        .label = "M6",
        .architecture = "h18g",
        .hwx_subtype = 11,
        .descriptor_version = 24,
        .max_extent = 65536,
        .max_depthwise_channels = 65536,
        .max_kernel_width = 15,
        .max_kernel_height = 32,
        .has_resize = true,
        .has_sin_cos = true,
        .uses_winograd = true,
        .has_lossy_slices = false,
        .engines = 2,
        .clock_ghz = 2.58,
        .int8_speedup = 1.72,
        .streams_int8_weights = true,
        .dispatch_us = 160,
        .dram_gb_per_s = 170,
        .weight_gb_per_s = 140,
    },
};

const ak_chip *ak_chip_get(ak_chip_id id) {
    return &chips[id];
}

anekit_status ak_chip_find(const char *name, const ak_chip **out_chip) {
    if (name == NULL) {
        *out_chip = ak_chip_default();
        return ANEKIT_OK;
    }
    for (size_t i = 0; i < AK_COUNT_OF(chips); i++) {
        if (strcasecmp(name, chips[i].name) == 0) {
            *out_chip = &chips[i];
            return ANEKIT_OK;
        }
    }
    *out_chip = NULL;
    return ak_fail(ANEKIT_INVALID_ARGUMENT, "unknown chip '%s'; choose from %s to %s", name,
                   chips[0].name, chips[AK_CHIP_COUNT - 1].name);
}

const ak_chip *ak_chip_from_brand(const char *brand) {
    static const char prefix[] = "Apple M";
    if (strncmp(brand, prefix, sizeof prefix - 1) != 0) {
        return NULL;
    }
    long generation = strtol(brand + sizeof prefix - 1, NULL, 10);
    return generation < 1 ? NULL : &chips[ak_min(generation, AK_CHIP_COUNT) - 1];
}

const ak_chip *ak_chip_default(void) {
#ifdef __APPLE__
    char brand[128] = {0};
    size_t size = sizeof brand - 1;
    if (sysctlbyname("machdep.cpu.brand_string", brand, &size, NULL, 0) == 0) {
        const ak_chip *chip = ak_chip_from_brand(brand);
        if (chip != NULL) {
            return chip;
        }
    }
#endif
    return &chips[AK_CHIP_M4];
}

double ak_chip_peak_flops(const ak_chip *chip) {
    return 2e9 * chip->clock_ghz * chip->cores * chip->macs_per_cycle;
}
