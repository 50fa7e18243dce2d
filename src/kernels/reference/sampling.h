/* Where along one axis of an image the samples lie, and which pixels each draws on. */
#ifndef AK_KERNELS_REFERENCE_SAMPLING_H
#define AK_KERNELS_REFERENCE_SAMPLING_H

#include <stdint.h>

/* Output pixel i is sampled at input coordinate (start + i * step) / divisor. Dividing last keeps
 * a coordinate that should be whole from falling just short. */
typedef struct ak_sample_points {
    double start;
    double step;
    double divisor;
} ak_sample_points;

/* Places `count` samples over the pixels whose centres run from `first` to `last`. */
ak_sample_points ak_place_samples(const char *mode, double first, double last, int64_t count);
double ak_sample_point(ak_sample_points points, int64_t i);

/* The one or two pixels that a coordinate draws on along one axis. -1 is outside the image. */
typedef struct ak_pixel_pair {
    int64_t low;
    int64_t high;
    double fraction; /* the weight of `high` */
} ak_pixel_pair;

ak_pixel_pair ak_pixels_around(double coordinate, int64_t size);

/* The same, with the coordinate first brought inside the image. */
ak_pixel_pair ak_pixels_within(double coordinate, int64_t size);

#endif
