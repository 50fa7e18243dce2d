/* The processes that train together. A null group is one process alone. */
#ifndef AK_TRAIN_GROUP_H
#define AK_TRAIN_GROUP_H

#include "anekit/train.h"
#include "base/text.h"

static inline int ak_group_size(const anekit_train_group *group) {
    return group != NULL ? group->size : 1;
}

static inline int ak_group_rank(const anekit_train_group *group) {
    return group != NULL ? group->rank : 0;
}

anekit_status ak_group_check(const anekit_train_group *group);

anekit_status ak_group_sum_floats(const anekit_train_group *group, float *numbers, size_t count);
anekit_status ak_group_sum_doubles(const anekit_train_group *group, double *numbers, size_t count);

/* These two give every process what rank 0 has, so that the others need not see its disk. */
anekit_status ak_group_share_floats(const anekit_train_group *group, float *numbers, size_t count);
anekit_status ak_group_share_text(const anekit_train_group *group, ak_text *text);

#endif
