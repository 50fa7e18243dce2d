/* space_to_depth and depth_to_space. Each is three copies, by way of a store with one element in
 * each row, from which any order can be read. */
#include "hwx/compile/lower.h"

#define INTERLEAVE 8

/* A view whose axes are the batch and a job's groups, channels, height and width. */
enum {
    BATCH,
    GROUP,
    CHANNEL,
    HEIGHT,
    WIDTH,
    AXES
};

typedef struct walk {
    int64_t of[AXES];
} walk;

static ak_strided view_of(ak_strided base, walk dims, walk steps, int column) {
    base.type = ak_tensor_type(base.type.dtype, AXES, dims.of);
    base.column = ak_column_for(&base.type, column);
    for (int axis = 0; axis < AXES; axis++) {
        base.steps[axis] = steps.of[axis];
    }
    return base;
}

/* An image, with its channels as groups and its rows running along `column`. */
static ak_strided view_of_image(ak_strided image, walk dims, int column) {
    return view_of(image, dims, (walk){{image.steps[0], image.steps[1], 0, image.steps[2]}},
                   column);
}

static ak_strided new_rows(ak_schedule *schedule, anekit_dtype dtype, int64_t rows, int64_t width) {
    anekit_type type = ak_tensor_type(dtype, 2, (const int64_t[]){rows, width});
    return ak_strided_new(schedule, &type, (ak_roles){1, AK_NO_AXIS, AK_NO_AXIS});
}

static void move(ak_schedule *schedule, ak_job job, ak_strided source, ak_strided target) {
    ak_schedule_over(schedule, job, (ak_roles){WIDTH, CHANNEL, HEIGHT},
                     (const ak_strided *[]){&source, NULL, &target, NULL});
}

ak_strided ak_hwx_to_depth(ak_lowering *lowering, ak_strided x, const ak_value *goal) {
    ak_schedule *schedule = lowering->schedule;
    const ak_job copy = ak_job_of(AK_HWX_TASK_NE);
    const int64_t *flat = x.type.dims;
    const int64_t *deep = goal->array.type.dims;
    int64_t block = flat[2] / deep[2];
    int64_t line = flat[3] * flat[1];

    /* [n][y][x][c] */
    ak_strided apart = new_rows(schedule, x.type.dtype, anekit_type_count(&x.type), 1);
    walk dims = {{flat[0], flat[1], 1, flat[2], flat[3]}};
    move(schedule, copy, view_of_image(ak_strided_along(schedule, x, 3), dims, WIDTH),
         view_of(apart, dims, (walk){{flat[2] * line, 1, 0, line, flat[1]}}, AK_NO_AXIS));

    /* [n][y][x in its block][c][the block's column], with the last interleaved */
    int64_t planes = block * flat[1];
    int64_t runs = ak_ceil_div(deep[3], INTERLEAVE);
    int64_t image = flat[2] * planes * runs;
    ak_strided sorted = new_rows(schedule, x.type.dtype, flat[0] * image, INTERLEAVE);
    ak_job job = copy;
    job.views[AK_HWX_DST].interleave = INTERLEAVE;
    dims = (walk){{flat[0], planes, deep[3], flat[2], 1}};
    move(schedule, job, view_of(apart, dims, (walk){{flat[2] * line, 1, planes, line}}, WIDTH),
         view_of(sorted, dims, (walk){{image, runs, 1, planes * runs}}, WIDTH));

    ak_strided result =
        ak_lowered_target(lowering, goal, &goal->array.type, (ak_roles){3, 1, 2}, false);
    job = copy;
    job.views[AK_HWX_SRC1].interleave = INTERLEAVE;
    dims = (walk){{flat[0], deep[1], deep[3], deep[2], 1}};
    move(schedule, job, view_of(sorted, dims, (walk){{image, runs, 1, deep[1] * runs}}, WIDTH),
         view_of_image(result, dims, CHANNEL));
    return result;
}

ak_strided ak_hwx_to_space(ak_lowering *lowering, ak_strided x, const ak_value *goal) {
    ak_schedule *schedule = lowering->schedule;
    const ak_job copy = ak_job_of(AK_HWX_TASK_NE);
    const int64_t *deep = x.type.dims;
    const int64_t *flat = goal->array.type.dims;
    int64_t block = flat[2] / deep[2];
    int64_t image = deep[2] * deep[1];

    /* [n][y][c] of whole rows, which is also [n][the result's y][x in its block][the result's c] */
    ak_strided rows = new_rows(schedule, x.type.dtype, deep[0] * image, deep[3]);
    walk dims = {{deep[0], deep[1], 1, deep[2], deep[3]}};
    move(schedule, copy, view_of_image(ak_strided_along(schedule, x, 3), dims, WIDTH),
         view_of(rows, dims, (walk){{image, 1, 0, deep[1]}}, WIDTH));

    /* The result as [n][y][x][c] */
    int64_t planes = block * flat[1];
    int64_t line = flat[3] * flat[1];
    ak_strided apart = new_rows(schedule, x.type.dtype, anekit_type_count(&x.type), 1);
    dims = (walk){{deep[0], planes, 1, flat[2], deep[3]}};
    move(schedule, copy, view_of(rows, dims, (walk){{image, 1, 0, planes}}, WIDTH),
         view_of(apart, dims, (walk){{flat[2] * line, 1, 0, line, planes}}, AK_NO_AXIS));

    ak_strided result =
        ak_lowered_target(lowering, goal, &goal->array.type, (ak_roles){3, 1, 2}, false);
    dims = (walk){{flat[0], flat[1], flat[3], flat[2], 1}};
    move(schedule, copy, view_of(apart, dims, (walk){{flat[2] * line, 1, flat[1], line}}, WIDTH),
         view_of_image(result, dims, CHANNEL));
    return result;
}
