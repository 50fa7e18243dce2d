/* topk, argsort and classify. Equal elements keep their order. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

typedef struct candidate {
    double value;
    int64_t index;
} candidate;

/* The best candidates so far, with the one that would be listed last at the root. */
typedef struct heap {
    candidate *items;
    int64_t count;
    bool is_ascending;
} heap;

static bool comes_after(const heap *best, candidate a, candidate b) {
    if (ak_ranks_above(a.value, b.value)) {
        return best->is_ascending;
    }
    if (ak_ranks_above(b.value, a.value)) {
        return !best->is_ascending;
    }
    return a.index > b.index;
}

/* Puts `item` at `place` or below it. */
static void sift_down(heap *best, int64_t place, candidate item) {
    for (int64_t child = 2 * place + 1; child < best->count; child = 2 * place + 1) {
        if (child + 1 < best->count &&
            comes_after(best, best->items[child + 1], best->items[child])) {
            child++;
        }
        if (!comes_after(best, best->items[child], item)) {
            break;
        }
        best->items[place] = best->items[child];
        place = child;
    }
    best->items[place] = item;
}

/* Leaves the first `best.count` of a line of x in `best.items`, in order. */
static void select_line(heap best, const anekit_array *x, int64_t base, int64_t stride,
                        int64_t length) {
    for (int64_t i = best.count - 1; i >= 0; i--) {
        sift_down(&best, i, (candidate){ak_load(x, base + i * stride), i});
    }
    for (int64_t i = best.count; i < length; i++) {
        candidate item = {ak_load(x, base + i * stride), i};
        if (comes_after(&best, best.items[0], item)) {
            sift_down(&best, 0, item);
        }
    }
    while (best.count > 1) {
        candidate displaced = best.items[--best.count];
        best.items[best.count] = best.items[0];
        sift_down(&best, 0, displaced);
    }
}

int64_t ak_sort_scratch(const ak_job *job) {
    int axis = ak_job_axis(job, "axis", job->results->type.rank);
    return job->results->type.dims[axis] * (int64_t)(sizeof(candidate) / sizeof(double));
}

anekit_status ak_run_sort(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    bool gives_values = job->op == AK_OP_topk;
    bool gives_indices = !gives_values || ak_call_bool(job->call, "return_indices");
    int axis = ak_job_axis(job, "axis", x->type.rank);
    int64_t stride = ak_span(x, axis + 1, x->type.rank);
    heap best = {job->scratch, job->results->type.dims[axis], ak_call_bool(job->call, "ascending")};
    ak_walk from = ak_walk_axes(&x->type, ~(1U << axis));
    ak_walk to = ak_walk_axes(&job->results->type, ~(1U << axis));
    AK_EACH_POSITION (line, &from) {
        select_line(best, x, from.offsets[0], stride, x->type.dims[axis]);
        for (int64_t i = 0; i < best.count; i++) {
            int64_t place = to.offsets[0] + i * stride;
            if (gives_values) {
                ak_move_run(job->results, place, x, from.offsets[0] + best.items[i].index * stride,
                            1);
            }
            if (gives_indices) {
                ak_array_set_int(&job->results[gives_values ? 1 : 0], place, best.items[i].index);
            }
        }
        ak_walk_next(&to);
    }
    return ANEKIT_OK;
}

/* The results are the likeliest class, and the probability of each. */
anekit_status ak_run_classify(const ak_job *job) {
    const anekit_array *probabilities = ak_operand(job, "probabilities");
    int64_t count = ak_count(probabilities);
    candidate likeliest;
    select_line((heap){&likeliest, 1, false}, probabilities, 0, 1, count);
    ak_move_run(&job->results[0], 0, ak_operand(job, "classes"), likeliest.index, 1);
    ak_move_run(&job->results[1], 0, probabilities, 0, count);
    return ANEKIT_OK;
}
