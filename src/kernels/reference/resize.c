/* The resize and upsample ops. */
#include "kernels/reference/resize.h"

#include "kernels/reference/kernel.h"

typedef struct resize_rule {
    const char *mode;
    bool is_nearest;
    double nearest_shift; /* added to a coordinate before it is rounded down */
} resize_rule;

static const char *upsample_bilinear_mode(const ak_job *job) {
    if (ak_call_bool(job->call, "align_corners")) {
        return "STRICT_ALIGN_CORNERS";
    }
    bool half_pixel = ak_load_or(ak_operand(job, "half_pixel_centers"), 0, 1) != 0;
    return half_pixel ? "UNALIGN_CORNERS" : "DEFAULT";
}

/* upsample_nearest_neighbor takes the pixel under an output's corner, as PyTorch's "nearest" does;
 * the other two take the one under its centre, as "nearest-exact" does. */
static resize_rule read_resize_rule(const ak_job *job) {
    const resize_rule under_centre = {"UNALIGN_CORNERS", true, 0.5};
    if (job->op == AK_OP_upsample_nearest_neighbor) {
        return (resize_rule){"DEFAULT", true, 0};
    }
    if (job->op == AK_OP_resize_nearest_neighbor) {
        return under_centre;
    }
    if (job->op == AK_OP_upsample_bilinear) {
        return (resize_rule){upsample_bilinear_mode(job)};
    }
    bool is_nearest =
        job->op == AK_OP_resize && ak_string_is(job, "interpolation_mode", "NEAREST_NEIGHBOR");
    if (is_nearest && ak_string_is(job, "sampling_mode", "DEFAULT")) {
        return under_centre;
    }
    return (resize_rule){ak_call_string(job->call, "sampling_mode"), is_nearest, 0.5};
}

void ak_resize_pairs(const ak_call *call, int64_t size, int64_t count, ak_pixel_pair *out_pairs) {
    resize_rule rule = read_resize_rule(&(ak_job){call, call->node->op->id});
    ak_sample_points points = ak_place_samples(rule.mode, 0, (double)(size - 1), count);
    for (int64_t i = 0; i < count; i++) {
        double coordinate = ak_sample_point(points, i);
        if (rule.is_nearest) {
            coordinate = floor(coordinate + rule.nearest_shift);
        }
        out_pairs[i] = ak_pixels_within(coordinate, size);
    }
}

/* One row of the result, along its last axis, being summed from rows of x. */
typedef struct resized_row {
    const anekit_array *x;
    const ak_pixel_pair *tables[ANEKIT_MAX_RANK]; /* for each resized axis */
    const int64_t *position;                      /* of the row in the result */
    int64_t width;
    double *sums;
} resized_row;

static double blend(const anekit_array *x, int64_t first, ak_pixel_pair pair) {
    double low = ak_load(x, first + pair.low);
    if (pair.fraction == 0) {
        return low;
    }
    return low * (1 - pair.fraction) + ak_load(x, first + pair.high) * pair.fraction;
}

/* Adds the share of the part of x that `outer` numbers among the axes before `axis`. */
static void add_rows(const resized_row *row, int axis, int64_t outer, double weight) {
    int64_t first = outer * row->x->type.dims[axis];
    if (axis == row->x->type.rank - 1) {
        for (int64_t i = 0; i < row->width; i++) {
            row->sums[i] += weight * blend(row->x, first, row->tables[axis][i]);
        }
        return;
    }
    ak_pixel_pair here = row->tables[axis][row->position[axis]];
    add_rows(row, axis + 1, first + here.low, weight * (1 - here.fraction));
    if (here.fraction != 0) {
        add_rows(row, axis + 1, first + here.high, weight * here.fraction);
    }
}

int ak_first_resized_axis(const ak_call *call) {
    int count = call->node->op->id == AK_OP_resize ? (int)ak_call_int(call, "resized_dims") : 2;
    return ak_call_operand(call, "x")->type.rank - count;
}

int64_t ak_resize_scratch(const ak_job *job) {
    int64_t pair_count = 0;
    for (int axis = ak_first_resized_axis(job->call); axis < job->results->type.rank; axis++) {
        pair_count += job->results->type.dims[axis];
    }
    return ak_dim_from_end(job->results, 1) +
           pair_count * (int64_t)(sizeof(ak_pixel_pair) / sizeof(double));
}

anekit_status ak_run_resize(const ak_job *job) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_type *type = &job->results->type;
    int first_axis = ak_first_resized_axis(job->call);
    ak_walk rows = ak_walk_leading(type, type->rank - 1);
    resized_row row = {x, {0}, rows.index, ak_dim_from_end(job->results, 1), job->scratch};
    ak_pixel_pair *unused = (ak_pixel_pair *)(row.sums + row.width);
    for (int axis = first_axis; axis < type->rank; axis++) {
        ak_resize_pairs(job->call, x->type.dims[axis], type->dims[axis], unused);
        row.tables[axis] = unused;
        unused += type->dims[axis];
    }
    int64_t rows_per_image = ak_span(job->results, first_axis, type->rank - 1);
    AK_EACH_POSITION (i, &rows) {
        memset(row.sums, 0, (size_t)row.width * sizeof(double));
        add_rows(&row, first_axis, i / rows_per_image, 1);
        ak_store_run(job->results, i * row.width, row.sums, row.width);
    }
    return ANEKIT_OK;
}
