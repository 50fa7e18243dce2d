/* Compiles a model to an HWX program for the M4's Neural Engine, without Apple's compiler.
 *
 *     anekit_hwx *hwx;
 *     anekit_hwx_report report;
 *     anekit_hwx_compile(model, NULL, &hwx, &report);
 *     anekit_hwx_save(hwx, "model.hwx");
 *     puts(report.evidence);
 *     anekit_hwx_free(hwx);
 *
 * No program from this compiler has been run on hardware, and one may hang it: see the report. */
#ifndef ANEKIT_HWX_COMPILE_H
#define ANEKIT_HWX_COMPILE_H

#include "anekit/activation.h"
#include "anekit/model.h"

/* Puts a table in the place of ops on single elements, such as `softplus` or a constant `pow`. */
typedef struct anekit_hwx_activation {
    const char *target; /* an op type, for every such op; or the name of one op's result */
    anekit_activation table;
} anekit_hwx_activation;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_hwx_options {
    const char *function;      /* the model's default function by default */
    const anekit_port *shapes; /* for flexible inputs; only names, ranks and dims are read */
    size_t shape_count;
    const char *chip;                         /* "m4", which is the default on every machine */
    const anekit_hwx_activation *activations; /* where two match an op, the later one counts */
    size_t activation_count;
} anekit_hwx_options;

/* Every task has a form that is also in a program of Apple's, for which this compiler writes
 * Apple's very bytes. At other sizes its tiling comes from rules that were fitted to those. */
#define ANEKIT_HWX_APPLE_FORMS "apple-forms"

/* Some task has a form that only anekit's emulator has run. */
#define ANEKIT_HWX_EMULATOR_ONLY "emulator-only"

typedef struct anekit_hwx_origin {
    const char *op;     /* the type of the op that the task is for, or the first of several */
    const char *result; /* the name of that op's result */
    int line;           /* in the model's text, or 0 */
    const char *form;   /* what the task does and where its operands live, in words */
    bool has_apple_form;
} anekit_hwx_origin;

/* Its pointers last until the program is freed. */
typedef struct anekit_hwx_report {
    const char *evidence; /* one of the two labels above */
    const anekit_hwx_origin *tasks;
    size_t task_count;
    size_t apple_form_count;
    size_t on_chip_count; /* intermediate tensors, or strips of them, that stay on the chip */
    size_t spilled_count; /* those that go through scratch memory */
} anekit_hwx_report;

/* An op that cannot be lowered fails with ANEKIT_UNSUPPORTED, and the message gives the reason.
 * fp32 inputs and outputs that are only cast become fp16. `out_report` may be null. */
ANEKIT_API anekit_status anekit_hwx_compile(const anekit_model *model,
                                            const anekit_hwx_options *options, anekit_hwx **out_hwx,
                                            anekit_hwx_report *out_report);

#endif
