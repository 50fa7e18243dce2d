/* What an input or output means beyond its type: an image, an optional input, a class. */
#ifndef ANEKIT_FEATURES_H
#define ANEKIT_FEATURES_H

#include "anekit/model.h"

/* An image is a tensor [1, channels, height, width]. Its values are from 0 to 255, but for
 * ANEKIT_IMAGE_GRAY_FP16, whose values are any. */
typedef enum anekit_image_layout {
    ANEKIT_IMAGE_NONE,
    ANEKIT_IMAGE_GRAY,
    ANEKIT_IMAGE_GRAY_FP16,
    ANEKIT_IMAGE_RGB,
    ANEKIT_IMAGE_BGR,
} anekit_image_layout;

typedef struct anekit_feature {
    anekit_image_layout image;
    bool is_optional;     /* an input that a caller of Core ML may leave out... */
    double default_value; /* ...and that is then filled with this */
    /* For a classifier's label and its dictionary: a vector of strings or integers, in the order of
     * the dictionary's values. It belongs to the model. For any other port its data is null. */
    anekit_array classes;
} anekit_feature;

/* Describes the input or output of that name in one of the model's functions. All is zero for a
 * plain tensor. Images and optional inputs are known only from an .mlpackage. */
ANEKIT_API anekit_feature anekit_model_feature(const anekit_model *model,
                                               const anekit_function *function, const char *name);

#endif
