/* An engine against `cpu`, op by op: where it overflows, underflows and drifts. */
#ifndef ANEKIT_COMPARE_H
#define ANEKIT_COMPARE_H

#include "anekit/runtime.h"

/* Zero, or a null pointer in place of the whole, gives the defaults. */
typedef struct anekit_compare_options {
    anekit_compile_options compile;   /* its engine is "sim" by default */
    const anekit_named_array *inputs; /* states may be left out, and then start at zero */
    size_t input_count;
    bool random_inputs; /* draw the other inputs from `seed` */
    uint64_t seed;
} anekit_compare_options;

/* How far a tensor is from the reference's, over the elements where the reference is finite. */
typedef struct anekit_difference {
    double relative_error; /* |difference| / |reference| in L2; infinite after an overflow */
    double max_abs_error;
    double max_abs_reference;
    int64_t overflows;  /* elements that are not finite, though the reference's are */
    int64_t unmeasured; /* elements that are left out, as the reference's are not finite */
    int64_t unmatched;  /* those of them that are not the same infinity, or not NaN like it */
} anekit_difference;

typedef struct anekit_op_comparison {
    const char *op;
    const char *name; /* of its first result */
    int line;         /* 0 for a model that was not read from text */
    const char *engine;
    anekit_difference total; /* with the error of every op before it */
    anekit_difference own;   /* against the reference on the very same operands */
    double inherited_error;  /* the largest total relative error among its operands */
    bool starts_overflow;    /* its operands were finite, and a result or a step inside it is not */
    int64_t products;        /* without those that have a zero factor; counted by `sim` only */
    int64_t lost_products;   /* too small to add anything to their sum */
} anekit_op_comparison;

typedef struct anekit_output_comparison {
    const char *name;
    anekit_difference difference;
} anekit_output_comparison;

/* Read-only, and independent of the model. */
typedef struct anekit_comparison {
    const char *engine;
    const char *chip;
    /* Each op is compiled and run by itself, on what the engine gave for the ops before it. */
    const anekit_op_comparison *ops;
    size_t op_count;
    /* These come from one run of the whole program, as anekit_run gives them. */
    const anekit_output_comparison *outputs;
    size_t output_count;
} anekit_comparison;

/* The reference is the `cpu` engine with every fp16 value kept in fp32. */
ANEKIT_API anekit_status anekit_compare(const anekit_model *model,
                                        const anekit_compare_options *options,
                                        anekit_comparison **out_comparison);
ANEKIT_API void anekit_comparison_free(anekit_comparison *comparison);

#endif
