#include "passes/input_shapes.h"

#include <inttypes.h>

#include "anekit/inspect.h"
#include "base/memory.h"
#include "base/text.h"

#define SHAPES_LISTED 12

/* An entry of an enumeration. Core ML pairs the entries of all enumerated inputs by position. */
typedef struct enumerated_choice {
    size_t index;
    size_t count; /* of the enumeration; 0 until a choice is made */
} enumerated_choice;

static void append_shape(ak_text *text, const anekit_type *shape) {
    for (int axis = 0; axis < shape->rank; axis++) {
        ak_text_format(text, "%s%" PRId64, axis == 0 ? "" : "x", shape->dims[axis]);
    }
}

static anekit_status check_range(const anekit_flexibility *flexible, const anekit_type *type) {
    for (int axis = 0; flexible->low != NULL && axis < type->rank; axis++) {
        int64_t size = type->dims[axis];
        bool is_short = size < flexible->low[axis];
        if (is_short || (flexible->high[axis] >= 0 && size > flexible->high[axis])) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT,
                           "axis %d has size %" PRId64
                           ", but the model's range allows at %s %" PRId64,
                           axis, size, is_short ? "least" : "most",
                           is_short ? flexible->low[axis] : flexible->high[axis]);
        }
    }
    return ANEKIT_OK;
}

static anekit_status check_enumeration(const anekit_flexibility *flexible, const anekit_type *type,
                                       enumerated_choice *choice) {
    for (size_t i = 0; i < flexible->enumerated_count; i++) {
        if (ak_same_shape(&flexible->enumerated[i], type)) {
            *choice = (enumerated_choice){i, flexible->enumerated_count};
            return ANEKIT_OK;
        }
    }
    if (flexible->enumerated_count == 0 ||
        (flexible->default_shape != NULL && ak_same_shape(flexible->default_shape, type))) {
        return ANEKIT_OK;
    }
    ak_text text = {0};
    append_shape(&text, type);
    ak_text_format(&text, " is not one of the model's enumerated shapes:");
    for (size_t i = 0; i < flexible->enumerated_count && i < SHAPES_LISTED; i++) {
        ak_text_format(&text, " ");
        append_shape(&text, &flexible->enumerated[i]);
    }
    ak_text_format(&text, "%s", flexible->enumerated_count > SHAPES_LISTED ? " ..." : "");
    anekit_status status =
        text.status != ANEKIT_OK ? text.status : ak_fail(ANEKIT_INVALID_ARGUMENT, "%s", text.data);
    ak_text_free(&text);
    return status;
}

static anekit_status apply_shape(anekit_type *type, const anekit_type *shape) {
    if (shape->rank < 0 || shape->rank > ANEKIT_MAX_RANK) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "a shape cannot have rank %d", shape->rank);
    }
    anekit_type wanted = *type;
    wanted.rank = shape->rank;
    for (int axis = 0; axis < shape->rank; axis++) {
        if (shape->dims[axis] < 0) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "axis %d cannot have size %" PRId64, axis,
                           shape->dims[axis]);
        }
        wanted.dims[axis] = shape->dims[axis];
    }
    AK_TRY(ak_type_validate(&wanted));
    if (!ak_type_refine(type, &wanted)) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "its type is %s, so it cannot take the shape of %s",
                       AK_TYPE_TEXT(type), AK_TYPE_TEXT(&wanted));
    }
    return ANEKIT_OK;
}

static anekit_status take_request(const anekit_flexibility *flexible, const anekit_type *shape,
                                  anekit_type *type, enumerated_choice *choice) {
    AK_TRY(apply_shape(type, shape));
    AK_TRY(check_range(flexible, type));
    return check_enumeration(flexible, type, choice);
}

static anekit_status take_default(const anekit_flexibility *flexible, anekit_type *type,
                                  const enumerated_choice *choice) {
    if (choice->count > 0 && choice->count == flexible->enumerated_count) {
        return apply_shape(type, &flexible->enumerated[choice->index]);
    }
    if (flexible->default_shape != NULL) {
        return apply_shape(type, flexible->default_shape);
    }
    return ak_fail(ANEKIT_INVALID_ARGUMENT,
                   "%s has unknown dimensions and no default shape; give one (--shape NAME=1x3x8)",
                   AK_TYPE_TEXT(type));
}

static anekit_status choose(const ak_graph *graph, const anekit_port *shapes, size_t shape_count,
                            bool *is_given, anekit_type *types) {
    enumerated_choice choice = {0};
    for (size_t i = 0; i < shape_count; i++) {
        size_t index = 0;
        AK_TRY(anekit_function_find_input(graph, shapes[i].name, &index));
        if (is_given[index]) {
            return ak_fail(ANEKIT_INVALID_ARGUMENT, "input '%s' is given two shapes",
                           shapes[i].name);
        }
        is_given[index] = true;
        anekit_flexibility flexible = anekit_function_flexibility(graph, index);
        AK_TRY(ak_with_context(take_request(&flexible, &shapes[i].type, &types[index], &choice),
                               "input '%s'", shapes[i].name));
    }
    for (size_t i = 0; i < graph->body.param_count; i++) {
        if (!ak_type_is_static(&types[i])) {
            anekit_flexibility flexible = anekit_function_flexibility(graph, i);
            AK_TRY(ak_with_context(take_default(&flexible, &types[i], &choice), "input '%s'",
                                   graph->body.params[i]->name));
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_choose_input_types(const ak_graph *graph, const anekit_port *shapes,
                                    size_t shape_count, anekit_type *out_types) {
    if (shapes == NULL && shape_count > 0) {
        return ak_fail(ANEKIT_INVALID_ARGUMENT, "shape_count is %zu, but shapes is null",
                       shape_count);
    }
    for (size_t i = 0; i < graph->body.param_count; i++) {
        out_types[i] = graph->body.params[i]->array.type;
    }
    bool *is_given = ak_alloc(graph->body.param_count, sizeof(bool));
    if (is_given == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    anekit_status status = choose(graph, shapes, shape_count, is_given, out_types);
    ak_free(is_given);
    return status;
}
