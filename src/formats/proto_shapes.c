#include "formats/proto_shapes.h"

/* Field numbers of Core ML's Model.proto and FeatureTypes.proto. Arrays and images share the
 * numbers of their two kinds of flexibility. */
enum {
    FEATURE_NAME = 1,
    FEATURE_TYPE = 3,
    TYPE_IMAGE = 4,
    TYPE_ARRAY = 5,
    ARRAY_SHAPE = 1,
    IMAGE_WIDTH = 1,
    IMAGE_HEIGHT = 2,
    FLEXIBLE_ENUMERATED = 21,
    FLEXIBLE_RANGES = 31,
    ENUMERATED_CHOICES = 1,
    RANGES_OF_AXES = 1,
    RANGE_LOW = 1,
    RANGE_HIGH = 2,
};

typedef struct feature_reader {
    ak_flexible_shapes *shapes;
    const char *name;
    const anekit_type *type;
    bool is_image;
} feature_reader;

/* An image is a tensor whose last two axes are its height and width. This gives the others. */
static ak_shape image_leading_axes(const anekit_type *type) {
    ak_shape shape = {0};
    for (; shape.rank < type->rank - 2; shape.rank++) {
        int64_t dim = type->dims[shape.rank];
        shape.dims[shape.rank] = dim == ANEKIT_UNKNOWN_DIM ? 1 : dim;
    }
    return shape;
}

static anekit_status read_shape(const feature_reader *reader, ak_proto sized, ak_shape *out_shape) {
    if (reader->is_image) {
        *out_shape = image_leading_axes(reader->type);
        AK_TRY(ak_shape_append(out_shape, (int64_t)ak_proto_integer(sized, IMAGE_HEIGHT)));
        return ak_shape_append(out_shape, (int64_t)ak_proto_integer(sized, IMAGE_WIDTH));
    }
    *out_shape = (ak_shape){0};
    ak_proto_numbers dims = {sized, ARRAY_SHAPE, AK_WIRE_VARINT};
    uint64_t dim = 0;
    while (ak_proto_next_number(&dims, &dim)) {
        AK_TRY(ak_shape_append(out_shape, (int64_t)dim));
    }
    return ANEKIT_OK;
}

static anekit_status append_range(ak_proto range, ak_shape *low, ak_shape *high) {
    AK_TRY(ak_shape_append(low, (int64_t)ak_proto_integer(range, RANGE_LOW)));
    return ak_shape_append(high, (int64_t)ak_proto_integer(range, RANGE_HIGH));
}

static anekit_status read_ranges(const feature_reader *reader, ak_proto ranges) {
    ak_shape low = reader->is_image ? image_leading_axes(reader->type) : (ak_shape){0};
    ak_shape high = low;
    if (reader->is_image) {
        AK_TRY(append_range(ak_proto_get(ranges, IMAGE_HEIGHT), &low, &high));
        AK_TRY(append_range(ak_proto_get(ranges, IMAGE_WIDTH), &low, &high));
    } else {
        ak_proto range;
        while (ak_proto_next(&ranges, RANGES_OF_AXES, &range)) {
            AK_TRY(append_range(range, &low, &high));
        }
    }
    return ak_flexible_set_range(reader->shapes, reader->name, &low, &high);
}

static anekit_status read_flexibility(const feature_reader *reader, ak_proto sized) {
    ak_shape shape;
    AK_TRY(read_shape(reader, sized, &shape));
    if (shape.rank > 0) {
        AK_TRY(ak_flexible_set_default(reader->shapes, reader->name, &shape));
    }
    ak_proto choices = ak_proto_get(sized, FLEXIBLE_ENUMERATED);
    ak_proto choice;
    while (ak_proto_next(&choices, ENUMERATED_CHOICES, &choice)) {
        AK_TRY(read_shape(reader, choice, &shape));
        AK_TRY(ak_flexible_enumerate(reader->shapes, reader->name, &shape));
    }
    ak_proto ranges = ak_proto_get(sized, FLEXIBLE_RANGES);
    return ranges.present ? read_ranges(reader, ranges) : ANEKIT_OK;
}

anekit_status ak_proto_read_input_shapes(ak_proto feature, ak_assembler *assembler) {
    const char *name = NULL;
    ak_value *input = NULL;
    AK_TRY(ak_proto_string(ak_proto_get(feature, FEATURE_NAME), &assembler->arena, &name));
    if (ak_assembler_lookup(assembler, name, &input) != ANEKIT_OK) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "the description has an input '%s', which the program lacks", name);
    }
    ak_proto type = ak_proto_get(feature, FEATURE_TYPE);
    ak_proto image = ak_proto_get(type, TYPE_IMAGE);
    if (ak_type_is_static(&input->array.type)) {
        return ANEKIT_OK;
    }
    feature_reader reader = {&assembler->flexible, name, &input->array.type, image.present};
    return read_flexibility(&reader, image.present ? image : ak_proto_get(type, TYPE_ARRAY));
}
