/* Finds the weights and the table of a convolution-engine task in its slots. */
#ifndef AK_HWX_PARAMETERS_H
#define AK_HWX_PARAMETERS_H

#include "hwx/program.h"
#include "hwx/weights.h"

typedef struct ak_hwx_parameters {
    ak_hwx_weight_layout layout;
    int slot; /* of the weights, or AK_HWX_NO_SLOT if the cores read nothing */
    int64_t core_offsets[AK_HWX_CORES];
    int64_t group_strides[AK_HWX_CORES];
    int64_t pass_stride; /* between full passes */

    int table_slot;  /* or AK_HWX_NO_SLOT */
    int table_count; /* 1, or a copy for each core that has channels */
    int64_t table_offsets[AK_HWX_CORES];
} ak_hwx_parameters;

/* Fails unless everything that the task reads lies inside its core's bytes and its slot. */
anekit_status ak_hwx_locate_parameters(const anekit_hwx *hwx, const ak_hwx_task *task,
                                       ak_hwx_parameters *out_parameters);

/* Where a core's share of one pass of one group starts in the slot. */
static inline int64_t ak_hwx_share_offset(const ak_hwx_parameters *parameters, int64_t group,
                                          int64_t pass, int core) {
    return parameters->core_offsets[core] + group * parameters->group_strides[core] +
           pass * parameters->pass_stride;
}

/* The parameters of one group, in order of output channel. Each element is fp16 bits, or a byte. */
typedef struct ak_hwx_filters {
    uint16_t *weights; /* [filter][term] */
    uint16_t *biases;
    uint16_t *scales;
} ak_hwx_filters;

void ak_hwx_unpack_filters(const ak_hwx_parameters *parameters, const uint8_t *slot, int64_t group,
                           const ak_hwx_filters *filters);

/* Fails unless `size` bytes at `offset` lie inside a slot that holds something. */
anekit_status ak_hwx_check_range(const anekit_hwx *hwx, const char *what, uint64_t slot,
                                 uint64_t offset, int64_t size);

#endif
