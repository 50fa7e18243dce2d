#include "formats/proto_features.h"

#include <string.h>

#include "ir/features.h"
#include "ir/model.h"

/* Field numbers and values of Core ML's Model.proto and FeatureTypes.proto. */
enum {
    FEATURE_NAME = 1,
    FEATURE_TYPE = 3,
    TYPE_IMAGE = 4,
    TYPE_ARRAY = 5,
    TYPE_IS_OPTIONAL = 1000,
    IMAGE_COLOR_SPACE = 3,
    ARRAY_INT_DEFAULT = 41,
    ARRAY_FLOAT_DEFAULT = 51,
    ARRAY_DOUBLE_DEFAULT = 61,
    COLOR_GRAY = 10,
    COLOR_RGB = 20,
    COLOR_BGR = 30,
    COLOR_GRAY_FP16 = 40,
};

static anekit_image_layout read_layout(ak_proto image) {
    switch (ak_proto_integer(image, IMAGE_COLOR_SPACE)) {
    case COLOR_GRAY:
        return ANEKIT_IMAGE_GRAY;
    case COLOR_RGB:
        return ANEKIT_IMAGE_RGB;
    case COLOR_BGR:
        return ANEKIT_IMAGE_BGR;
    case COLOR_GRAY_FP16:
        return ANEKIT_IMAGE_GRAY_FP16;
    default:
        return ANEKIT_IMAGE_NONE;
    }
}

static double read_default(ak_proto array) {
    ak_proto_numbers doubles = {array, ARRAY_DOUBLE_DEFAULT, AK_WIRE_FIXED64};
    ak_proto_numbers floats = {array, ARRAY_FLOAT_DEFAULT, AK_WIRE_FIXED32};
    uint64_t bits = 0;
    if (ak_proto_next_number(&doubles, &bits)) {
        double value = 0;
        memcpy(&value, &bits, sizeof value);
        return value;
    }
    if (ak_proto_next_number(&floats, &bits)) {
        uint32_t low_bits = (uint32_t)bits;
        float value = 0;
        memcpy(&value, &low_bits, sizeof value);
        return value;
    }
    return (int32_t)ak_proto_integer(array, ARRAY_INT_DEFAULT);
}

static anekit_status read_feature(ak_proto described, const char *function, anekit_model *model) {
    ak_proto type = ak_proto_get(described, FEATURE_TYPE);
    anekit_feature feature = {
        .image = read_layout(ak_proto_get(type, TYPE_IMAGE)),
        .is_optional = ak_proto_integer(type, TYPE_IS_OPTIONAL) != 0,
        .default_value = read_default(ak_proto_get(type, TYPE_ARRAY)),
    };
    if (feature.image == ANEKIT_IMAGE_NONE && !feature.is_optional) {
        return ANEKIT_OK;
    }
    const char *name = NULL;
    AK_TRY(ak_proto_string(ak_proto_get(described, FEATURE_NAME), &model->arena, &name));
    return ak_model_add_feature(model, function, name, &feature);
}

anekit_status ak_proto_read_features(ak_proto description, int field, const char *function,
                                     anekit_model *model) {
    ak_proto described;
    while (ak_proto_next(&description, field, &described)) {
        AK_TRY(ak_proto_at(read_feature(described, function, model), described));
    }
    return ANEKIT_OK;
}
