#include "formats/flexible_shapes.h"

#include <inttypes.h>
#include <string.h>

#include "base/checked.h"

typedef struct ak_input_shapes {
    anekit_type type;
    ak_flexible_input flexible;
    bool has_default;
    anekit_type *enumerated;
    size_t enumerated_capacity;
    struct ak_input_shapes *next;
} input_shapes;

anekit_status ak_shape_append(ak_shape *shape, int64_t dim) {
    if (shape->rank == ANEKIT_MAX_RANK) {
        return ak_fail(ANEKIT_LIMIT, "the rank is above the limit of %d", ANEKIT_MAX_RANK);
    }
    shape->dims[shape->rank++] = dim;
    return ANEKIT_OK;
}

anekit_status ak_flexible_declare(ak_flexible_shapes *shapes, const char *input,
                                  const anekit_type *type) {
    input_shapes *entry = ak_arena_alloc(&shapes->arena, 1, sizeof *entry);
    if (entry == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    entry->type = *type;
    entry->flexible.name = input;
    *(shapes->last == NULL ? &shapes->first : &shapes->last->next) = entry;
    shapes->last = entry;
    return ak_name_map_put(&shapes->inputs, input, strlen(input), entry);
}

static anekit_status find_input(const ak_flexible_shapes *shapes, const char *input,
                                input_shapes **out_entry) {
    *out_entry = ak_name_map_get(&shapes->inputs, input, strlen(input));
    if (*out_entry == NULL) {
        return ak_fail(ANEKIT_INVALID_DATA, "shapes are given for '%s', which is not an input",
                       input);
    }
    return ANEKIT_OK;
}

static anekit_status type_with_shape(const input_shapes *entry, const ak_shape *shape,
                                     anekit_type *out_type) {
    *out_type = entry->type;
    out_type->rank = shape->rank;
    memcpy(out_type->dims, shape->dims, sizeof shape->dims);
    AK_TRY(ak_type_validate(out_type));
    if (!ak_type_is_static(out_type) || !ak_type_refine(out_type, &entry->type)) {
        return ak_fail(ANEKIT_INVALID_DATA, "input '%s' is a %s, and cannot take the shape of %s",
                       entry->flexible.name, AK_TYPE_TEXT(&entry->type), AK_TYPE_TEXT(out_type));
    }
    return ANEKIT_OK;
}

anekit_status ak_flexible_set_default(ak_flexible_shapes *shapes, const char *input,
                                      const ak_shape *shape) {
    input_shapes *entry = NULL;
    AK_TRY(find_input(shapes, input, &entry));
    entry->has_default = true;
    return type_with_shape(entry, shape, &entry->flexible.default_shape);
}

anekit_status ak_flexible_enumerate(ak_flexible_shapes *shapes, const char *input,
                                    const ak_shape *shape) {
    input_shapes *entry = NULL;
    AK_TRY(find_input(shapes, input, &entry));
    size_t index = entry->flexible.enumerated_count;
    AK_TRY(ak_arena_reserve(&shapes->arena, (void *)&entry->enumerated, &entry->enumerated_capacity,
                            index + 1, sizeof *entry->enumerated));
    AK_TRY(type_with_shape(entry, shape, &entry->enumerated[index]));
    entry->flexible.enumerated = entry->enumerated;
    entry->flexible.enumerated_count++;
    return entry->has_default ? ANEKIT_OK : ak_flexible_set_default(shapes, input, shape);
}

anekit_status ak_flexible_set_range(ak_flexible_shapes *shapes, const char *input,
                                    const ak_shape *low, const ak_shape *high) {
    input_shapes *entry = NULL;
    AK_TRY(find_input(shapes, input, &entry));
    if (low->rank != entry->type.rank) {
        return ak_fail(ANEKIT_INVALID_DATA, "input '%s' has %d axes, but %d ranges", input,
                       entry->type.rank, low->rank);
    }
    ak_shape least = *low;
    for (int axis = 0; axis < low->rank; axis++) {
        int64_t lowest = low->dims[axis];
        int64_t highest = ak_max(high->dims[axis], -1);
        if (lowest < 0 || (highest >= 0 && highest < lowest)) {
            return ak_fail(ANEKIT_INVALID_DATA,
                           "axis %d of input '%s' has the impossible range %" PRId64 " to %" PRId64,
                           axis, input, lowest, highest);
        }
        entry->flexible.low[axis] = lowest;
        entry->flexible.high[axis] = highest;
        least.dims[axis] = ak_max(lowest, entry->type.dims[axis]);
    }
    entry->flexible.has_range = true;
    return entry->has_default ? ANEKIT_OK : ak_flexible_set_default(shapes, input, &least);
}

void ak_flexible_apply(const ak_flexible_shapes *shapes, anekit_builder *builder) {
    for (const input_shapes *entry = shapes->first; entry != NULL; entry = entry->next) {
        if (entry->has_default) {
            ak_builder_flexible(builder, &entry->flexible);
        }
    }
}

void ak_flexible_free(ak_flexible_shapes *shapes) {
    ak_name_map_free(&shapes->inputs);
    ak_arena_free(&shapes->arena);
    *shapes = (ak_flexible_shapes){0};
}
