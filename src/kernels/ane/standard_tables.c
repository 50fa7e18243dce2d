/* The tables of the functions that MIL names. Knots that sample the function are generated. The
 * limits, the tails and the knots of gelu and silu were fitted by Apple, and are given as recorded
 * from its compiler's output. */
#include <math.h>
#include <pthread.h>

#include "kernels/ane/table.h"

typedef struct recipe {
    ak_ane_table words;
    double (*sampled)(double); /* null when the words hold the knots */
} recipe;

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double reciprocal(double x) {
    return 1 / x;
}

static double inverse_root(double x) {
    return 1 / sqrt(x);
}

static double quarter_sine(double x) {
    return sin(x * M_PI_2);
}

static const recipe recipes[AK_ANE_TABLE_COUNT] = {
    [AK_ANE_TABLE_SIGMOID] = {{.limits = {0xc8f8, 0x4829},
                               .beyond = {0x0000, 0x3c00},
                               .lines = {{0x09ac, 0x170c}, {0x163e, 0x3be6}},
                               .density = 1,
                               .mode = AK_ANE_AROUND_ZERO},
                              sigmoid},
    [AK_ANE_TABLE_TANH] = {{.limits = {0x0000, 0x4400},
                            .beyond = {0x0000, 0x3c00},
                            .lines = {{0x0000, 0x0000}, {0x0000, 0x3c00}},
                            .density = 3,
                            .mode = AK_ANE_FROM_ZERO | AK_ANE_ODD},
                           tanh},
    [AK_ANE_TABLE_GELU] = {{.limits = {0xc466, 0x7c00},
                            .beyond = {0x0000, 0x7c00},
                            .knots = {0x0000, 0x8e8a, 0x9230, 0x9757, 0x9bf0, 0xa011, 0xa3bf,
                                      0xa6ec, 0xa9bf, 0xac75, 0xae67, 0xb03d, 0xb11e, 0xb184,
                                      0xb104, 0xaecf, 0x922d, 0x3098, 0x357e, 0x389f, 0x3ab8,
                                      0x3c78, 0x3d9a, 0x3eb9, 0x3fd2, 0x4072, 0x40f8, 0x417c,
                                      0x41fe, 0x427f, 0x4300, 0x4380, 0x4400},
                            .lines = {{0x0000, 0x0000}, {0x3c00, 0x0000}},
                            .density = 2,
                            .mode = AK_ANE_AROUND_ZERO}},
    [AK_ANE_TABLE_SILU] = {{.limits = {0xc91a, 0x7c00},
                            .beyond = {0x0000, 0x7c00},
                            .knots = {0x98cd, 0x9c5e, 0x9e65, 0xa0ef, 0xa37b, 0xa5a9, 0xa83b,
                                      0xaa45, 0xac8e, 0xae85, 0xb088, 0xb210, 0xb3a9, 0xb470,
                                      0xb460, 0xb284, 0x96fb, 0x34be, 0x39d0, 0x3ce4, 0x3f0b,
                                      0x409f, 0x41b7, 0x42cc, 0x43dc, 0x4473, 0x44f8, 0x457a,
                                      0x45fc, 0x467e, 0x46fe, 0x477f, 0x47ff},
                            .lines = {{0x945d, 0xa191}, {0x3c00, 0x9c00}},
                            .density = 1,
                            .mode = AK_ANE_AROUND_ZERO}},
    [AK_ANE_TABLE_EXP2] = {{.limits = {0xce40, 0x4c00},
                            .beyond = {0x0000, 0x7c00},
                            .density = 5,
                            .mode = AK_ANE_POWER_OF_TWO},
                           exp2},
    [AK_ANE_TABLE_LOG2] = {{.limits = {0x0000, 0x7c00},
                            .beyond = {0xfc00, 0x0000},
                            .density = 6,
                            .mode = AK_ANE_LOGARITHM | AK_ANE_NOT_NEGATIVE},
                           log2},
    [AK_ANE_TABLE_SQRT] = {{.limits = {0x0000, 0x7c00},
                            .beyond = {0x0000, 0x7c00},
                            .density = 4,
                            .mode = AK_ANE_SQUARE_ROOT | AK_ANE_NOT_NEGATIVE},
                           sqrt},
    [AK_ANE_TABLE_RSQRT] = {{.limits = {0x0000, 0x7c00},
                             .beyond = {0x7c00, 0x0000},
                             .density = 4,
                             .mode = AK_ANE_INVERSE_ROOT | AK_ANE_NOT_NEGATIVE},
                            inverse_root},
    [AK_ANE_TABLE_RECIPROCAL] = {{.limits = {0x0000, 0x7c00},
                                  .beyond = {0x7c00, 0x0000},
                                  .density = 6,
                                  .mode = AK_ANE_RECIPROCAL | AK_ANE_ODD},
                                 reciprocal},
    /* The tail is our own: it joins the last knot to 1. See `erf` in docs/numerics.md. */
    [AK_ANE_TABLE_ERF] = {{.limits = {0x0000, 0x40e0},
                           .beyond = {0x0000, 0x3c00},
                           .lines = {{0x0000, 0x0000}, {0x2100, 0x3bcf}},
                           .density = 4,
                           .mode = AK_ANE_FROM_ZERO | AK_ANE_ODD},
                          erf},
    [AK_ANE_TABLE_QUARTER_SINE] = {{.limits = {0x0000, 0x3c00},
                                    .beyond = {0x0000, 0x3c00},
                                    .density = 5,
                                    .mode = AK_ANE_FROM_ZERO | AK_ANE_ODD},
                                   quarter_sine},
};

static ak_ane_table tables[AK_ANE_TABLE_COUNT];

static void generate_tables(void) {
    for (int id = 0; id < AK_ANE_TABLE_COUNT; id++) {
        tables[id] = recipes[id].words;
        if (recipes[id].sampled != NULL) {
            ak_ane_table_sample(&tables[id], recipes[id].sampled);
        }
    }
}

const ak_ane_table *ak_ane_table_get(ak_ane_table_id id) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, generate_tables);
    return &tables[id];
}
