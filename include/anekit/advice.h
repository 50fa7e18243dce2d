/* What would make a model faster on a chip. A gain is predicted by planning the changed graph. */
#ifndef ANEKIT_ADVICE_H
#define ANEKIT_ADVICE_H

#include "anekit/plan.h"

typedef enum anekit_advice_kind {
    ANEKIT_ADVICE_FUSE,           /* join calls that ops on the CPU keep apart */
    ANEKIT_ADVICE_SPACE_TO_DEPTH, /* run a chain of few channels on blocks of pixels */
    ANEKIT_ADVICE_PAD_CHANNELS,   /* add channels of zeros between layers */
    ANEKIT_ADVICE_NOTCH, /* split a layer whose weights are of a size that streams slowly */
    ANEKIT_ADVICE_QUANTIZE,
    ANEKIT_ADVICE_BATCH,
    ANEKIT_ADVICE_KIND_COUNT,
} anekit_advice_kind;

/* "fuse", "space-to-depth", "pad-channels", "notch", "quantize" or "batch". */
ANEKIT_API const char *anekit_advice_name(anekit_advice_kind kind);

typedef struct anekit_advice {
    anekit_advice_kind kind;
    bool is_advised;   /* otherwise it was tried, and gains too little */
    bool is_automatic; /* anekit_apply_advice can make the change */
    const char *summary;
    const char *remedy;        /* a command, or what to change by hand */
    const anekit_plan_op *ops; /* those that it changes */
    size_t op_count;
    double latency_us; /* of one run of the changed model */
    double batch;      /* that run does the work of this many of the original */
    double saved_us;   /* for each run of the original; negative for a loss */
    double speedup;
} anekit_advice;

/* Read-only, and independent of the model. */
typedef struct anekit_advice_report {
    const anekit_plan *plan; /* of the model as it was given, as from anekit_plan_create */
    const anekit_advice *items;
    size_t count;
} anekit_advice_report;

/* Tries each change that fits the model, on its own. Those that are advised come first, and the
 * largest gain first among them. It needs no weights. */
ANEKIT_API anekit_status anekit_advise(const anekit_model *model,
                                       const anekit_plan_options *options,
                                       anekit_advice_report **out_report);
ANEKIT_API void anekit_advice_report_free(anekit_advice_report *report);

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_apply_options {
    anekit_plan_options plan;
    uint32_t kinds; /* bit k stands for kind k; by default all */
    bool force;     /* make each change wherever it fits, even for a predicted loss */
} anekit_apply_options;

/* Makes the automatic changes that are advised, one after another. The new model has one function,
 * with the same inputs and outputs at static shapes. The report, which is optional, lists the
 * changes that were made, each with its gain over the one before. */
ANEKIT_API anekit_status anekit_apply_advice(const anekit_model *model,
                                             const anekit_apply_options *options,
                                             anekit_model **out_model,
                                             anekit_advice_report **out_report);

#endif
