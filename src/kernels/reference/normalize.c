/* softmax and the normalizations. */
#include "kernels/reference/kernel.h"

/* The axes from `first` on, as a mask. */
static unsigned axes_from(int first) {
    return ~0U << first;
}

anekit_status ak_run_softmax(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    unsigned axes = 1U << ak_job_axis(job, "axis", x->type.rank);
    ak_walk kept = ak_walk_axes(&x->type, ~axes);
    ak_walk group = ak_walk_axes(&x->type, axes);
    AK_EACH_POSITION (i, &kept) {
        double greatest = ak_reduce_group(AK_OP_reduce_max, x, kept.offsets[0], &group);
        double total = 0;
        AK_EACH_POSITION (j, &group) {
            total += exp(ak_load(x, kept.offsets[0] + group.offsets[0]) - greatest);
        }
        AK_EACH_POSITION (j, &group) {
            int64_t place = kept.offsets[0] + group.offsets[0];
            ak_store(job->results, place, exp(ak_load(x, place) - greatest) / total);
        }
    }
    return ANEKIT_OK;
}

typedef struct moments {
    double mean;
    double variance; /* biased */
} moments;

static moments measure(const anekit_array *x, int64_t base, ak_walk *group) {
    double mean = ak_reduce_group(AK_OP_reduce_mean, x, base, group);
    double total = 0;
    AK_EACH_POSITION (i, group) {
        double deviation = ak_load(x, base + group->offsets[0]) - mean;
        total += deviation * deviation;
    }
    return (moments){mean, total / (double)group->count};
}

/* batch_norm, instance_norm and layer_norm. Only layer_norm has a gamma and a beta for each member
 * of a group; in the others a group is one channel of one image. */
anekit_status ak_run_standardize(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_array *gamma = ak_operand(job, "gamma");
    const anekit_array *beta = ak_operand(job, "beta");
    const anekit_array *mean = ak_operand(job, "mean");
    const anekit_array *variance = ak_operand(job, "variance");
    double epsilon = ak_coefficient(job, "epsilon");
    bool is_layer = job->op == AK_OP_layer_norm;
    unsigned axes = axes_from(2);
    if (is_layer) {
        AK_TRY(ak_reduce_axes(job->call, &axes));
    }
    ak_walk kept = ak_walk_axes(&x->type, ~axes);
    ak_walk group = ak_walk_axes(&x->type, axes);
    AK_EACH_POSITION (i, &kept) {
        int64_t channel = kept.index[1];
        moments stats = mean != NULL ? (moments){ak_load(mean, channel), ak_load(variance, channel)}
                                     : measure(x, kept.offsets[0], &group);
        double scale = 1 / sqrt(stats.variance + epsilon);
        AK_EACH_POSITION (j, &group) {
            int64_t place = kept.offsets[0] + group.offsets[0];
            int64_t weight = is_layer ? j : channel;
            double standard = (ak_load(x, place) - stats.mean) * scale;
            ak_store(job->results, place,
                     standard * ak_load_or(gamma, weight, 1) + ak_load_or(beta, weight, 0));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_l2_norm(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    double epsilon = ak_coefficient(job, "epsilon");
    ak_walk group = ak_walk_axes(&x->type, axes_from(x->type.rank - 3));
    int64_t count = ak_count(x);
    for (int64_t base = 0; base < count; base += group.count) {
        double norm = sqrt(ak_reduce_group(AK_OP_reduce_sum_square, x, base, &group) + epsilon);
        for (int64_t i = base; i < base + group.count; i++) {
            ak_store(job->results, i, ak_load(x, i) / norm);
        }
    }
    return ANEKIT_OK;
}

/* A window of even size has its extra channel before the centre, as in PyTorch. */
anekit_status ak_run_local_response_norm(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    int64_t size = ak_call_int(job->call, "size");
    double alpha = ak_coefficient(job, "alpha") / (double)size;
    double beta = ak_coefficient(job, "beta");
    double k = ak_coefficient(job, "k");
    int64_t channels = x->type.dims[1];
    int64_t area = ak_span(x, 2, x->type.rank);
    int64_t count = ak_count(x);
    for (int64_t i = 0; i < count; i++) {
        ak_range window = ak_reach(size, 1, i / area % channels - size / 2, channels);
        double total = 0;
        for (int64_t tap = window.first; tap < window.end; tap++) {
            double value = ak_load(x, i + (tap - size / 2) * area);
            total += value * value;
        }
        ak_store(job->results, i, ak_load(x, i) / pow(k + alpha * total, beta));
    }
    return ANEKIT_OK;
}
