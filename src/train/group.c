#include "train/group.h"

#include "base/memory.h"

anekit_status ak_group_check(const anekit_train_group *group) {
    if (group != NULL && (group->rank < 0 || group->rank >= group->size ||
                          group->sum_floats == NULL || group->sum_doubles == NULL)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT,
                       "a group needs a rank below its size, and both of its sums");
    }
    return ANEKIT_OK;
}

static anekit_status status_of(bool has_summed) {
    return has_summed ? ANEKIT_OK
                      : ak_fail(ANEKIT_FAILED, "another process of the job cannot be reached");
}

anekit_status ak_group_sum_floats(const anekit_train_group *group, float *numbers, size_t count) {
    return status_of(ak_group_size(group) == 1 || group->sum_floats(group->user, numbers, count));
}

anekit_status ak_group_sum_doubles(const anekit_train_group *group, double *numbers, size_t count) {
    return status_of(ak_group_size(group) == 1 || group->sum_doubles(group->user, numbers, count));
}

anekit_status ak_group_share_floats(const anekit_train_group *group, float *numbers, size_t count) {
    for (size_t i = 0; ak_group_rank(group) != 0 && i < count; i++) {
        numbers[i] = -0.0F; /* adding it changes no bit, not even the sign of a zero */
    }
    return ak_group_sum_floats(group, numbers, count);
}

anekit_status ak_group_share_text(const anekit_train_group *group, ak_text *text) {
    double size = ak_group_rank(group) == 0 ? (double)text->size : 0;
    AK_TRY(ak_group_sum_doubles(group, &size, 1));
    size_t count = (size_t)size;
    float *bytes = ak_alloc(count + 1, sizeof(float));
    if (bytes == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    for (size_t i = 0; ak_group_rank(group) == 0 && i < count; i++) {
        bytes[i] = (unsigned char)text->data[i];
    }
    anekit_status status = ak_group_share_floats(group, bytes, count + 1);
    text->size = 0;
    for (size_t i = 0; status == ANEKIT_OK && i < count; i++) {
        ak_text_append(text, &(unsigned char){(unsigned char)bytes[i]}, 1);
    }
    ak_free(bytes);
    return status == ANEKIT_OK ? text->status : status;
}
