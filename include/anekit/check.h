/* What the Neural Engine would refuse or miscompute in a model. It needs no weights and no Mac. */
#ifndef ANEKIT_CHECK_H
#define ANEKIT_CHECK_H

#include "anekit/model.h"

/* The chips that anekit knows, oldest first: "m1" and so on. Null past the last. */
ANEKIT_API const char *anekit_chip_name(size_t index);

/* Several chips: bit i stands for anekit_chip_name(i). */
typedef uint32_t anekit_chip_set;

/* All its strings are static. */
typedef struct anekit_rule {
    const char *id;      /* such as "S2"; null past the last rule */
    const char *verdict; /* "firm", "single", "disputed" or "misdiagnosis" */
    anekit_chip_set chips;
    const char *seen_on; /* where it was reported */
    const char *statement;
    const char *symptom;
    const char *remedy;            /* for a misdiagnosis, what was really at fault */
    const char *unchecked_because; /* null for a rule that anekit_check applies */
} anekit_rule;

ANEKIT_API anekit_rule anekit_rule_at(size_t index);

typedef enum anekit_severity {
    ANEKIT_SEVERITY_NOTE,    /* true of the hardware, and not a fault of the program */
    ANEKIT_SEVERITY_WARNING, /* the evidence is thin, or the outcome depends on the data */
    ANEKIT_SEVERITY_ERROR,   /* the program as written would be refused or miscomputed */
} anekit_severity;

/* "note", "warning" or "error". */
ANEKIT_API const char *anekit_severity_name(anekit_severity severity);

typedef struct anekit_finding {
    anekit_rule rule;
    anekit_severity severity;
    anekit_chip_set chips; /* every chip that it affects, whether asked about or not */
    int line;              /* 0 for a model that was not read from text */
    int column;
    const char *op;   /* null when it is not about one op */
    const char *name; /* of the op's result or the variable, or null */
    const char *message;
} anekit_finding;

/* How the function would be divided between one chip's Neural Engine and the CPU. */
typedef struct anekit_chip_outlook {
    size_t chip;          /* for anekit_chip_name */
    const char *unplaced; /* why the figures below are not known; null when they are */
    size_t segments;      /* on the Neural Engine */
    size_t ane_ops;
    size_t cpu_ops;
    double ane_flop_share; /* from 0 to 1 */
} anekit_chip_outlook;

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_check_options {
    const char *chip;          /* "m1" to "m6", or "all"; by default this Mac's, or else "m4" */
    const char *function;      /* the model's default function by default */
    const anekit_port *shapes; /* check the function as it is once these shapes are fixed */
    size_t shape_count;
    int macos;       /* the major version that must run it; by default any from 15 */
    bool as_written; /* give the outlooks without legalizing first */
} anekit_check_options;

/* Read-only, and independent of the model. */
typedef struct anekit_check_report {
    const anekit_finding *findings; /* in the order of their lines */
    size_t finding_count;
    const anekit_chip_outlook *outlooks; /* one for each chip that was asked about */
    size_t outlook_count;
    size_t main_outlook; /* that of the only chip, or of the default one */
} anekit_check_report;

/* Succeeds whatever it finds. */
ANEKIT_API anekit_status anekit_check(const anekit_model *model,
                                      const anekit_check_options *options,
                                      anekit_check_report **out_report);
ANEKIT_API void anekit_check_report_free(anekit_check_report *report);

#endif
