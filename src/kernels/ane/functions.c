#include "kernels/ane/functions.h"

#include "kernels/ane/half.h"

uint16_t ak_ane_lookup(ak_ane_table_id id, double x) {
    return ak_ane_table_apply(ak_ane_table_get(id), ak_ane_round(x));
}

uint16_t ak_ane_exp(double x) {
    return ak_ane_lookup(AK_ANE_TABLE_EXP2, ak_ane_rounded(x) * ak_ane_read(AK_HALF_LOG2_E));
}

uint16_t ak_ane_log(double x) {
    double log2_x = ak_ane_read(ak_ane_lookup(AK_ANE_TABLE_LOG2, x));
    return ak_ane_round(log2_x * ak_ane_read(AK_HALF_LN_2));
}

uint16_t ak_ane_sine(double quarter_turns) {
    double angle = remainder(quarter_turns, 4);
    if (fabs(angle) > 1) {
        angle = copysign(2, angle) - angle;
    }
    return ak_ane_table_apply_wide(ak_ane_table_get(AK_ANE_TABLE_QUARTER_SINE), angle);
}
