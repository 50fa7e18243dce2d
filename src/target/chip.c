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

/* The limits of M3 are read from the compiler's tables, and nobody has checked them on the chip.
 * The DRAM of a form that Apple has not described is scaled from the generation's other forms. */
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
        .packs_int8 = false,
        .streams_int8_weights = false,
        .dram_gb_per_s = {68, 200, 400, 800},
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
        .packs_int8 = false,
        .streams_int8_weights = true,
        .dram_gb_per_s = {100, 200, 400, 800},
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
        .packs_int8 = false,
        .streams_int8_weights = true,
        .streams_block_weights = true,
        .dram_gb_per_s = {100, 150, 300, 819},
        .has_dma_notch = true,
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
        .packs_int8 = true,
        .streams_int8_weights = true,
        .streams_block_weights = true,
        .dram_gb_per_s = {120, 273, 410, 820},
        .has_dma_notch = true,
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
        .packs_int8 = true,
        .streams_int8_weights = true,
        .streams_block_weights = true,
        .dram_gb_per_s = {153, 307, 460, 920},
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
        .packs_int8 = true,
        .streams_int8_weights = true,
        .streams_block_weights = true,
        .dram_gb_per_s = {170, 340, 510, 1020},
    },
};

const ak_chip *ak_chip_get(ak_chip_id id) {
    return &chips[id];
}

#define FORMS_OF(label)                                                                            \
    { label, label " Pro", label " Max", label " Ultra" }

static const char *const labels[AK_CHIP_COUNT][AK_FORM_COUNT] = {
    FORMS_OF("M1"), FORMS_OF("M2"), FORMS_OF("M3"), FORMS_OF("M4"), FORMS_OF("M5"), FORMS_OF("M6"),
};

const char *ak_variant_label(ak_variant variant) {
    return labels[variant.chip->id][variant.form];
}

static const char *after_separators(const char *text) {
    return text + strspn(text, " -_");
}

/* What follows `word` if the text starts with it, in either case; otherwise null. */
static const char *after_word(const char *text, const char *word) {
    size_t length = strlen(word);
    return strncasecmp(text, word, length) == 0 ? after_separators(text + length) : NULL;
}

/* Reads "M" and a number, with or without "Apple". Gives what follows, or null. */
static const char *read_generation(const char *name, long *out_generation) {
    name = after_separators(name);
    const char *rest = after_word(name, "apple");
    rest = rest != NULL ? rest : name;
    if ((rest[0] != 'm' && rest[0] != 'M') || rest[1] < '1' || rest[1] > '9') {
        return NULL;
    }
    char *end = NULL;
    *out_generation = strtol(rest + 1, &end, 10);
    return after_separators(end);
}

/* Gives what follows the form's name. The base form has none. */
static const char *read_form(const char *text, ak_chip_form *out_form) {
    static const char *const words[AK_FORM_COUNT] = {"base", "pro", "max", "ultra"};
    for (*out_form = 0; *out_form < AK_FORM_COUNT; ++*out_form) {
        const char *rest = after_word(text, words[*out_form]);
        if (rest != NULL) {
            return rest;
        }
    }
    *out_form = AK_FORM_BASE;
    return text;
}

ak_variant ak_variant_from_brand(const char *brand) {
    ak_variant variant = {0};
    long generation = 0;
    const char *rest = read_generation(brand, &generation);
    if (rest != NULL) {
        variant.chip = &chips[ak_min(generation, AK_CHIP_COUNT) - 1];
        read_form(rest, &variant.form);
    }
    return variant;
}

static ak_variant default_variant(void) {
#ifdef __APPLE__
    char brand[128] = {0};
    size_t size = sizeof brand - 1;
    if (sysctlbyname("machdep.cpu.brand_string", brand, &size, NULL, 0) == 0) {
        ak_variant variant = ak_variant_from_brand(brand);
        if (variant.chip != NULL) {
            return variant;
        }
    }
#endif
    return (ak_variant){&chips[AK_CHIP_M4], AK_FORM_BASE};
}

anekit_status ak_variant_find(const char *name, ak_variant *out_variant) {
    if (name == NULL) {
        *out_variant = default_variant();
        return ANEKIT_OK;
    }
    *out_variant = (ak_variant){0};
    long generation = 0;
    const char *rest = read_generation(name, &generation);
    if (rest == NULL || generation > AK_CHIP_COUNT || *read_form(rest, &out_variant->form) != 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "unknown chip '%s'; choose from %s to %s, alone or as in m4-pro, m4-max "
                       "and m3-ultra",
                       name, chips[0].name, chips[AK_CHIP_COUNT - 1].name);
    }
    out_variant->chip = &chips[generation - 1];
    return ANEKIT_OK;
}

anekit_status ak_chip_find(const char *name, const ak_chip **out_chip) {
    ak_variant variant;
    anekit_status status = ak_variant_find(name, &variant);
    *out_chip = variant.chip;
    return status;
}

const ak_chip *ak_chip_default(void) {
    return default_variant().chip;
}

double ak_chip_peak_flops(const ak_chip *chip) {
    return 2e9 * chip->clock_ghz * chip->cores * chip->macs_per_cycle;
}
