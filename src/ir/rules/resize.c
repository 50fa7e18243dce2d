/* Type rules of the ops that crop, resize or sample images. */
#include "ir/axes.h"
#include "ir/rules/rules.h"

/* Gives an axis of `x` a new size. Samples cannot be taken from an empty axis. */
static anekit_status resize_axis(const ak_call *call, anekit_type *result, int axis, int64_t size) {
    result->dims[axis] = size;
    return size > 0 ? ak_expect_filled(call, "x", axis) : ANEKIT_OK;
}

static anekit_status resize_plane(const ak_call *call, const int64_t size[2],
                                  anekit_type *out_type) {
    *out_type = *ak_operand_type(call, "x");
    AK_TRY(resize_axis(call, out_type, out_type->rank - 2, size[0]));
    return resize_axis(call, out_type, out_type->rank - 1, size[1]);
}

/* The type of a batch of images, resized as two settings say. */
static anekit_status resize_batch(const ak_call *call, const char *height, const char *width,
                                  anekit_type *out_type) {
    int64_t size[2] = {0};
    AK_TRY(ak_expect_rank(call, "x", 4, 4));
    AK_TRY(ak_read_positive(call, height, &size[0]));
    AK_TRY(ak_read_positive(call, width, &size[1]));
    return resize_plane(call, size, out_type);
}

anekit_status ak_infer_resize_image(const ak_call *call, anekit_type *out_results) {
    int64_t size[2] = {0};
    AK_TRY(ak_resize_size(call, size));
    return resize_plane(call, size, out_results);
}

anekit_status ak_infer_resize(const ak_call *call, anekit_type *out_results) {
    anekit_type *result = out_results;
    anekit_type shape;
    int64_t resized = 0;
    *result = *ak_operand_type(call, "x");
    AK_TRY(ak_read_shape(call, "shape", result->dtype, &shape));
    AK_TRY(ak_read_positive(call, "resized_dims", &resized));
    if (resized > shape.rank || shape.rank > result->rank) {
        return ak_invalid("'shape' has %d elements, but needs from 'resized_dims' (%" PRId64
                          ") to the rank of 'x' (%d)",
                          shape.rank, resized, result->rank);
    }
    for (int distance = 1; distance <= resized; distance++) {
        int64_t size = shape.dims[shape.rank - distance];
        if (size != 0) { /* 0 keeps the size */
            AK_TRY(resize_axis(call, result, result->rank - distance, size));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_infer_crop(const ak_call *call, anekit_type *out_results) {
    static const char *const params[] = {"crop_height", "crop_width"};
    AK_TRY(ak_expect_rank(call, "x", 3, ANEKIT_MAX_RANK));
    out_results[0] = *ak_operand_type(call, "x");
    for (int i = 0; i < 2; i++) {
        int64_t amounts[2] = {0};
        AK_TRY(ak_read_sizes(call, params[i], 2, 0, amounts));
        AK_TRY(ak_crop_dim(out_results, out_results[0].rank - 2 + i, amounts, params[i]));
    }
    return ANEKIT_OK;
}

/* Before ios17: each region is cut from every image, unless a fifth number names one. */
static anekit_status crop_by_roi(const ak_call *call, anekit_type *result) {
    const int64_t pattern[] = {ANEKIT_UNKNOWN_DIM, 1, ANEKIT_UNKNOWN_DIM, 1, 1};
    AK_TRY(ak_expect_shape(call, "roi", 5, pattern));
    const anekit_type *roi = ak_operand_type(call, "roi");
    if (roi->dims[2] != 4 && roi->dims[2] != 5) {
        return ak_invalid("'roi' is %s, but axis 2 must have size 4 or 5", AK_TYPE_TEXT(roi));
    }
    if (roi->dims[2] == 5) {
        result->dims[0] = 1;
    }
    return ak_insert_dim(result, 0, roi->dims[0]);
}

static anekit_status crop_by_boxes(const ak_call *call, anekit_type *result) {
    AK_TRY(ak_expect_shape(call, "boxes", 2, (const int64_t[]){ANEKIT_UNKNOWN_DIM, 4}));
    int64_t boxes = ak_operand_type(call, "boxes")->dims[0];
    int64_t images = result->dims[0];
    if (ak_call_operand(call, "box_indices") == NULL && ak_dim_is_known(images) && boxes > images) {
        return ak_invalid("'boxes' has %" PRId64 " rows for %" PRId64 " images; give 'box_indices'",
                          boxes, images);
    }
    result->dims[0] = boxes;
    return ak_expect_vector(call, "box_indices", boxes);
}

anekit_status ak_infer_crop_resize(const ak_call *call, anekit_type *out_results) {
    bool has_roi = ak_call_operand(call, "roi") != NULL;
    if (has_roi == (ak_call_operand(call, "boxes") != NULL)) {
        return ak_invalid("give one of 'roi' (before ios17) and 'boxes' (from ios17)");
    }
    AK_TRY(resize_batch(call, "target_height", "target_width", out_results));
    AK_TRY(ak_expect_filled(call, "x", 0));
    return has_roi ? crop_by_roi(call, out_results) : crop_by_boxes(call, out_results);
}

anekit_status ak_infer_affine(const ak_call *call, anekit_type *out_results) {
    AK_TRY(resize_batch(call, "output_height", "output_width", out_results));
    AK_TRY(ak_expect_rank(call, "transform_matrix", 2, 2));
    bool is_shared = ak_operand_type(call, "transform_matrix")->dims[0] == 1;
    const int64_t expected[] = {is_shared ? 1 : out_results[0].dims[0], 6};
    return ak_expect_shape(call, "transform_matrix", 2, expected);
}

anekit_status ak_infer_resample(const ak_call *call, anekit_type *out_results) {
    AK_TRY(ak_expect_rank(call, "x", 4, 4));
    int64_t batch = ak_operand_type(call, "x")->dims[0];
    const int64_t pattern[] = {batch, ANEKIT_UNKNOWN_DIM, ANEKIT_UNKNOWN_DIM, 2};
    AK_TRY(ak_expect_shape(call, "coordinates", 4, pattern));
    return resize_plane(call, &ak_operand_type(call, "coordinates")->dims[1], out_results);
}
