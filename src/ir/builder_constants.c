/* The ways of making a constant. */
#include <inttypes.h>
#include <string.h>

#include "base/checked.h"
#include "ir/builder_state.h"

/* Larger data is counted, so that passes share it; smaller data is copied from arena to arena. */
#define INLINE_BYTES 256

ak_value *ak_builder_shared(anekit_builder *builder, const anekit_type *type, const void *data,
                            ak_bytes *owner) {
    ak_value *value = ak_builder_new_value(builder, type);
    if (value == NULL) {
        return NULL;
    }
    if (!ak_type_is_static(type) || type->kind == ANEKIT_STATE) {
        ak_builder_note(builder, ak_fail(ANEKIT_INVALID_DATA, "a constant cannot have the type %s",
                                         AK_TYPE_TEXT(type)));
        return NULL;
    }
    value->is_constant = true;
    value->block = &builder->graph->body;
    value->array.data = (void *)data;
    value->owner = ak_bytes_retain(owner);
    return value;
}

/* A list's elements lie one after another. */
static size_t data_size(const anekit_type *type) {
    int64_t length = type->kind == ANEKIT_LIST ? ak_max(type->length, 1) : 1;
    int64_t size = 0;
    /* No machine has the stand-in size either, so the allocation refuses it. */
    return ak_checked_mul(ak_type_bytes(type), length, &size) ? (size_t)size : (size_t)1 << 60;
}

ak_value *ak_builder_blank(anekit_builder *builder, const anekit_type *type) {
    ak_value *value = ak_builder_shared(builder, type, NULL, NULL);
    if (value == NULL) {
        return NULL;
    }
    size_t size = data_size(type);
    if (size <= INLINE_BYTES) {
        value->array.data = ak_builder_alloc(builder, 1, size);
    } else if (ak_builder_note(builder, ak_bytes_create(size, &value->owner))) {
        value->array.data = memset(value->owner->data, 0, size);
    }
    return value->array.data != NULL ? value : NULL;
}

anekit_value *anekit_builder_constant(anekit_builder *builder, const anekit_type *type,
                                      const void *data) {
    if (!ak_builder_is_usable(builder)) {
        return NULL;
    }
    if (type == NULL || (data == NULL && anekit_type_count(type) != 0)) {
        ak_builder_note(builder,
                        ak_fail(ANEKIT_INVALID_ARGUMENT, "a constant needs a type and data"));
        return NULL;
    }
    ak_value *value = ak_builder_blank(builder, type);
    if (value == NULL || data == NULL) {
        return value;
    }
    size_t size = data_size(type);
    memcpy(value->array.data, data, size);
    if (type->dtype == ANEKIT_STRING) {
        const char **strings = value->array.data;
        for (size_t i = 0; i < size / sizeof(const char *); i++) {
            strings[i] = ak_builder_copy_string(builder, strings[i] != NULL ? strings[i] : "");
        }
    }
    return builder->status == ANEKIT_OK ? value : NULL;
}

ak_value *ak_builder_import(anekit_builder *builder, const ak_value *constant) {
    const anekit_array *array = &constant->array;
    bool must_copy =
        array->data != NULL && (constant->owner == NULL || array->type.dtype == ANEKIT_STRING);
    ak_value *value = must_copy
                          ? anekit_builder_constant(builder, &array->type, array->data)
                          : ak_builder_shared(builder, &array->type, array->data, constant->owner);
    if (value != NULL) {
        value->location = constant->location;
        value->blob = constant->blob;
        value->blob.path = ak_builder_copy_string(builder, constant->blob.path);
        ak_builder_name(builder, value, constant->name);
    }
    return value;
}

anekit_value *anekit_builder_scalar(anekit_builder *builder, anekit_dtype dtype, double value) {
    if (dtype == ANEKIT_STRING && ak_builder_is_usable(builder)) {
        ak_builder_note(builder, ak_fail(ANEKIT_INVALID_ARGUMENT, "a number cannot be a string"));
    }
    ak_value *constant = ak_builder_blank(builder, &(anekit_type){.dtype = dtype});
    if (constant != NULL) {
        anekit_array_set(&constant->array, 0, value);
    }
    return constant;
}

static ak_value *int32_constant(anekit_builder *builder, int rank, const int64_t *values,
                                int count) {
    anekit_type type = {.dtype = ANEKIT_INT32, .rank = rank, .dims = {rank > 0 ? count : 0}};
    ak_value *constant = ak_builder_blank(builder, &type);
    for (int i = 0; constant != NULL && i < count; i++) {
        if (values[i] < INT32_MIN || values[i] > INT32_MAX) {
            ak_builder_note(builder,
                            ak_fail(ANEKIT_LIMIT, "%" PRId64 " does not fit in int32", values[i]));
            return NULL;
        }
        ak_array_set_int(&constant->array, i, values[i]);
    }
    return constant;
}

anekit_value *anekit_builder_int(anekit_builder *builder, int64_t value) {
    return int32_constant(builder, 0, &value, 1);
}

anekit_value *anekit_builder_ints(anekit_builder *builder, const int64_t *values, int count) {
    return int32_constant(builder, 1, values, count);
}

anekit_value *anekit_builder_bool(anekit_builder *builder, bool value) {
    return anekit_builder_scalar(builder, ANEKIT_BOOL, value);
}

anekit_value *anekit_builder_string(anekit_builder *builder, const char *value) {
    return anekit_builder_constant(builder, &(anekit_type){.dtype = ANEKIT_STRING}, &value);
}
