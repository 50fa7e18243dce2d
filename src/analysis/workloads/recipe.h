/* A workload's `family` and `params`, read and checked: an input, and stages to repeat on it. */
#ifndef AK_ANALYSIS_WORKLOADS_RECIPE_H
#define AK_ANALYSIS_WORKLOADS_RECIPE_H

#include "anekit/workloads.h"
#include "base/text.h"
#include "ir/op.h"

#define AK_MOST_STAGES 16

typedef enum ak_recipe_input {
    AK_INPUT_IMAGE,    /* [n, c, h, w] */
    AK_INPUT_MATRIX,   /* [m, k], or [batch, m, k] */
    AK_INPUT_ROWS,     /* [rows, cols] */
    AK_INPUT_SEQUENCE, /* [1, heads, seq, dim / heads] */
} ak_recipe_input;

typedef enum ak_recipe_stage_kind {
    AK_STAGE_OP, /* an op of one or two tensors, over the last axis if it needs one */
    AK_STAGE_CONV,
    AK_STAGE_MATMUL,
    AK_STAGE_BIAS,
    AK_STAGE_RESHAPE,
    AK_STAGE_TRANSPOSE,
    AK_STAGE_RMS_NORM,
    AK_STAGE_ATTENTION,
} ak_recipe_stage_kind;

typedef struct ak_recipe_stage {
    ak_recipe_stage_kind kind;
    const ak_op *op; /* for AK_STAGE_OP */
} ak_recipe_stage;

/* The order of each is that of its choices in recipe.c. */
enum {
    AK_PREC_FP16,
    AK_PREC_W8,
    AK_PREC_W8A8
};
enum {
    AK_WEIGHTS_DISTINCT,
    AK_WEIGHTS_SHARED
};
enum {
    AK_IO_FP16,
    AK_IO_FP32
};
enum {
    AK_RHS_CONST,
    AK_RHS_INPUT,
    AK_RHS_UNKNOWN
};

/* The numbers are named as in `params`, and have their defaults filled in. */
typedef struct ak_recipe {
    ak_recipe_input input;
    ak_recipe_stage stages[AK_MOST_STAGES];
    size_t stage_count;
    int64_t n, c, h, w, cout, k, kh, kw, stride, dilation, groups, block;
    int64_t m, batch, rows, cols, seq, dim, heads;
    int64_t depth, branches, inputs;
    int64_t prec, weights, io, rhs, bias;
    double zeros;
    bool has_relu;
} ak_recipe;

anekit_status ak_recipe_parse(const anekit_workload *workload, ak_recipe *out_recipe);

/* Appends text that is the same for two recipes only if they describe the same workload. */
void ak_recipe_identify(const ak_recipe *recipe, ak_text *text);

/* With a null `seed` the weights are absent, which is enough to plan. */
anekit_status ak_recipe_build(const ak_recipe *recipe, const uint64_t *seed,
                              anekit_model **out_model);

/* A decimal number that is all of the text. */
bool ak_read_decimal(const char *text, size_t length, double *out_value);

#endif
