/* Ops that sample images at coordinates that are data: crop_resize, resample and affine. */
#include "kernels/reference/kernel.h"
#include "kernels/reference/sampling.h"

typedef struct plane {
    const anekit_array *array;
    int64_t offset;
    int64_t height;
    int64_t width;
    double outside;
} plane;

static plane plane_of(const anekit_array *x, int64_t index, double outside) {
    int64_t height = ak_dim_from_end(x, 2);
    int64_t width = ak_dim_from_end(x, 1);
    return (plane){x, index * height * width, height, width, outside};
}

static inline double pixel(const plane *image, int64_t row, int64_t column) {
    if (row < 0 || column < 0) {
        return image->outside;
    }
    return ak_load(image->array, image->offset + row * image->width + column);
}

static inline double sample_row(const plane *image, int64_t row, ak_pixel_pair x) {
    double left = pixel(image, row, x.low);
    if (x.fraction == 0) {
        return left;
    }
    return left * (1 - x.fraction) + pixel(image, row, x.high) * x.fraction;
}

static double sample(const plane *image, ak_pixel_pair y, ak_pixel_pair x) {
    double top = sample_row(image, y.low, x);
    if (y.fraction == 0) {
        return top;
    }
    return top * (1 - y.fraction) + sample_row(image, y.high, x) * y.fraction;
}

/* The samples of a box along its height (axis 0) or width (axis 1). */
static ak_sample_points box_samples(const ak_job *job, const double *box, int axis) {
    const char *layout = ak_call_string(job->call, "box_coordinate_mode");
    int column = strstr(layout, "WIDTH_FIRST") != NULL ? 1 - axis : axis;
    double first = box[column];
    double last = box[column + 2];
    if (strstr(layout, "CENTER_SIZE") != NULL) {
        first = box[column] - box[column + 2] / 2;
        last = box[column] + box[column + 2] / 2;
    }
    double scale = ak_call_number(job->call, "spatial_scale");
    if (ak_call_bool(job->call, "normalized_coordinates")) {
        scale *= (double)(ak_dim_from_end(ak_operand(job, "x"), 2 - axis) - 1);
    }
    return ak_place_samples(ak_call_string(job->call, "sampling_mode"), first * scale, last * scale,
                            ak_dim_from_end(job->results, 2 - axis));
}

/* A sample that lies outside the image takes the pad value whole. The margin is how far past the
 * last pixel's centre the sampling mode itself reaches. */
static ak_pixel_pair crop_pixels(ak_sample_points points, int64_t i, int64_t size, double margin) {
    double coordinate = ak_sample_point(points, i);
    if (coordinate >= -fmin(margin, 0.5) && coordinate <= (double)(size - 1) + margin) {
        return ak_pixels_within(coordinate, size);
    }
    return (ak_pixel_pair){-1, -1, 0};
}

static void crop_one(const ak_job *job, const double *box, int64_t image_index, int64_t crop) {
    const anekit_array *x = ak_operand(job, "x");
    const double rounding_margin = 1e-5;
    double margin = rounding_margin;
    if (ak_string_is(job, "sampling_mode", "DEFAULT")) {
        margin = 1 - rounding_margin;
    } else if (ak_string_is(job, "sampling_mode", "UNALIGN_CORNERS")) {
        margin = 0.5;
    }
    ak_sample_points rows = box_samples(job, box, 0);
    ak_sample_points columns = box_samples(job, box, 1);
    double pad = ak_call_number(job->call, "pad_value");
    int64_t channels = x->type.dims[1];
    int64_t height = ak_dim_from_end(job->results, 2);
    int64_t width = ak_dim_from_end(job->results, 1);
    int64_t next = crop * channels * height * width;
    for (int64_t channel = 0; channel < channels; channel++) {
        plane image = plane_of(x, image_index * channels + channel, pad);
        for (int64_t row = 0; row < height; row++) {
            ak_pixel_pair vertical = crop_pixels(rows, row, image.height, margin);
            for (int64_t column = 0; column < width; column++) {
                ak_pixel_pair horizontal = crop_pixels(columns, column, image.width, margin);
                ak_store(job->results, next++, sample(&image, vertical, horizontal));
            }
        }
    }
}

/* Before ios17 a row of `roi` is a box for every image, or an image's index and then a box. */
anekit_status ak_run_crop_resize(const ak_job *job) {
    enum {
        BOX = 4
    };
    const anekit_array *roi = ak_operand(job, "roi");
    const anekit_array *boxes = roi != NULL ? roi : ak_operand(job, "boxes");
    const anekit_array *indices = ak_operand(job, "box_indices");
    int64_t images = ak_operand(job, "x")->type.dims[0];
    int64_t row_length = ak_span(boxes, 1, boxes->type.rank);
    int64_t crops_per_box = roi != NULL && row_length == BOX ? images : 1;
    for (int64_t crop = 0; crop < boxes->type.dims[0] * crops_per_box; crop++) {
        int64_t row = crop / crops_per_box;
        double image = (double)(crop % crops_per_box);
        if (roi == NULL) {
            image = ak_load_or(indices, row, (double)row);
        } else if (row_length > BOX) {
            image = ak_load(roi, row * row_length);
        }
        if (!(image >= 0 && image < (double)images)) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "box %" PRId64 " names image %g, but x has %" PRId64, row, image,
                           images);
        }
        double box[BOX];
        ak_load_run(box, boxes, (row + 1) * row_length - BOX, BOX);
        crop_one(job, box, (int64_t)image, crop);
    }
    return ANEKIT_OK;
}

typedef enum padding {
    PAD_CONSTANT,
    PAD_BORDER,
    PAD_REFLECTION,
    PAD_SYMMETRIC,
} padding;

/* How resample and affine turn a coordinate into pixels. */
typedef struct sampler {
    bool is_normalized;
    double low; /* the normalized coordinate of the image's start; its end is at 1 */
    bool align_corners;
    bool is_nearest;
    padding padding;
    double outside;
} sampler;

static sampler read_sampler(const ak_job *job) {
    static const char *const paddings[] = {"constant", "border", "reflection", "symmetric"};
    sampler rule = {
        .is_normalized = !ak_string_is(job, "coordinates_mode", "unnormalized"),
        .low = ak_string_is(job, "coordinates_mode", "normalized_zero_to_one") ? 0 : -1,
        .align_corners = ak_call_bool(job->call, "align_corners"),
        .is_nearest = ak_string_is(job, "sampling_mode", "nearest"),
        .outside = ak_call_number(job->call, "padding_value"),
    };
    for (size_t i = 0; i < AK_COUNT_OF(paddings); i++) {
        if (ak_string_is(job, "padding_mode", paddings[i])) {
            rule.padding = (padding)i;
        }
    }
    return rule;
}

/* Folds a coordinate back and forth between two mirrors. */
static double reflect(double coordinate, double low, double high) {
    double span = high - low;
    if (span <= 0) {
        return low;
    }
    return high - fabs(fmod(fabs(coordinate - low), 2 * span) - span);
}

static ak_pixel_pair sampler_pixels(const sampler *rule, double coordinate, int64_t size) {
    double last = (double)(size - 1);
    if (rule->is_normalized) {
        double share = (coordinate - rule->low) / (1 - rule->low);
        coordinate = rule->align_corners ? share * last : share * (double)size - 0.5;
    }
    if (rule->padding == PAD_REFLECTION) {
        coordinate = reflect(coordinate, 0, last);
    } else if (rule->padding == PAD_SYMMETRIC) {
        coordinate = reflect(coordinate, -0.5, last + 0.5);
    }
    if (rule->is_nearest) {
        coordinate = rint(coordinate);
    }
    return rule->padding == PAD_CONSTANT ? ak_pixels_around(coordinate, size)
                                         : ak_pixels_within(coordinate, size);
}

/* Writes every channel of one pixel of image n, sampled at (x, y). */
static void sample_pixel(const ak_job *job, const anekit_array *images, const sampler *rule,
                         int64_t n, int64_t position, double x, double y) {
    ak_pixel_pair vertical = sampler_pixels(rule, y, images->type.dims[2]);
    ak_pixel_pair horizontal = sampler_pixels(rule, x, images->type.dims[3]);
    int64_t channels = images->type.dims[1];
    int64_t area = ak_span(job->results, 2, 4);
    for (int64_t index = n * channels; index < (n + 1) * channels; index++) {
        plane image = plane_of(images, index, rule->outside);
        ak_store(job->results, index * area + position, sample(&image, vertical, horizontal));
    }
}

anekit_status ak_run_resample(const ak_job *job) {
    const anekit_array *images = ak_operand(job, "x");
    const anekit_array *coordinates = ak_operand(job, "coordinates");
    sampler rule = read_sampler(job);
    int64_t area = ak_span(job->results, 2, 4);
    for (int64_t i = 0; i < images->type.dims[0] * area; i++) {
        sample_pixel(job, images, &rule, i / area, i % area, ak_load(coordinates, 2 * i),
                     ak_load(coordinates, 2 * i + 1));
    }
    return ANEKIT_OK;
}

/* The place of an output pixel in [-1, 1]. */
static double normalized_position(const sampler *rule, int64_t i, int64_t size) {
    int64_t span = rule->align_corners ? size - 1 : size;
    return span > 0 ? (double)(2 * i + 1 - size) / (double)span : 0;
}

anekit_status ak_run_affine(const ak_job *job) {
    enum {
        TERMS = 6
    };
    const anekit_array *images = ak_operand(job, "x");
    const anekit_array *transforms = ak_operand(job, "transform_matrix");
    sampler rule = read_sampler(job);
    int64_t height = job->results->type.dims[2];
    int64_t width = job->results->type.dims[3];
    for (int64_t n = 0; n < images->type.dims[0]; n++) {
        double m[TERMS];
        ak_load_run(m, transforms, n % transforms->type.dims[0] * TERMS, TERMS);
        for (int64_t i = 0; i < height * width; i++) {
            double x = normalized_position(&rule, i % width, width);
            double y = normalized_position(&rule, i / width, height);
            sample_pixel(job, images, &rule, n, i, m[0] * x + m[1] * y + m[2],
                         m[3] * x + m[4] * y + m[5]);
        }
    }
    return ANEKIT_OK;
}
