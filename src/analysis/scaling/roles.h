/* How each op answers when an operand is multiplied by a power of two. Private to this folder. */
#ifndef AK_ANALYSIS_SCALING_ROLES_H
#define AK_ANALYSIS_SCALING_ROLES_H

#include "ir/graph.h"

typedef enum ak_scale_kind {
    AK_SCALE_NONE,     /* it needs its operands as they truly are */
    AK_SCALE_EXACT,    /* it moves or picks elements of `x`, and so keeps any scale */
    AK_SCALE_POWER,    /* scaling `x` by s scales the result by s to the `degree` */
    AK_SCALE_NORM,     /* a power of degree 0 that squares `x` on the way */
    AK_SCALE_COMMON,   /* its float operands and its result share one scale */
    AK_SCALE_PRODUCT,  /* the scales of its two operands multiply */
    AK_SCALE_QUOTIENT, /* they divide */
    AK_SCALE_SUM,      /* a product, summed in the fixed-point accumulator */
} ak_scale_kind;

/* A constant parameter that has to follow the scale of `x`, to the given power. */
typedef struct ak_scaled_param {
    const char *name;
    int degree;
} ak_scaled_param;

#define AK_MAX_SCALED_PARAMS 3

typedef struct ak_scale_role {
    ak_scale_kind kind;
    double degree;
    ak_scaled_param params[AK_MAX_SCALED_PARAMS]; /* a null name ends them */
} ak_scale_role;

ak_scale_role ak_scale_role_of(const ak_node *node);

/* Whether the operand at `slot` may arrive at another scale than its true one. */
bool ak_operand_takes_scale(const ak_node *node, const ak_scale_role *role, size_t slot);

#endif
