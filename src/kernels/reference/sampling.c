#include "kernels/reference/sampling.h"

#include "kernels/reference/kernel.h"

ak_sample_points ak_place_samples(const char *mode, double first, double last, int64_t count) {
    double samples = (double)count;
    double length = last - first;
    double direction = length < 0 ? -1 : 1;
    double pixels = length + direction;
    if (strcmp(mode, "DEFAULT") == 0) {
        return (ak_sample_points){first * samples, pixels, samples};
    }
    if (strcmp(mode, "UNALIGN_CORNERS") == 0) {
        return (ak_sample_points){(first - direction / 2) * samples + pixels / 2, pixels, samples};
    }
    if (strcmp(mode, "OFFSET_CORNERS") == 0) {
        return (ak_sample_points){first * samples + length / 2, length, samples};
    }
    if (count > 1) {
        return (ak_sample_points){first * (samples - 1), length, samples - 1};
    }
    return (ak_sample_points){strcmp(mode, "ALIGN_CORNERS") == 0 ? first + length / 2 : first, 0,
                              1};
}

double ak_sample_point(ak_sample_points points, int64_t i) {
    return (points.start + (double)i * points.step) / points.divisor;
}

ak_pixel_pair ak_pixels_around(double coordinate, int64_t size) {
    coordinate = ak_confine(coordinate, -1, (double)size);
    int64_t low = (int64_t)floor(coordinate);
    return (ak_pixel_pair){low < size ? low : -1, low + 1 < size ? low + 1 : -1,
                           coordinate - (double)low};
}

ak_pixel_pair ak_pixels_within(double coordinate, int64_t size) {
    return ak_pixels_around(ak_confine(coordinate, 0, (double)(size - 1)), size);
}
