#include "kernels/reference/held.h"

#include "base/memory.h"
#include "kernels/reference/move.h"

static void release_list(ak_list *list) {
    if (list == NULL || --list->references > 0) {
        return;
    }
    for (size_t i = 0; i < list->length; i++) {
        ak_bytes_release(list->items[i].owner);
    }
    ak_free(list->items);
    ak_free(list);
}

void ak_held_release(ak_held *held) {
    ak_bytes_release(held->owner);
    release_list(held->list);
    *held = (ak_held){0};
}

anekit_status ak_held_allocate(ak_held *held, const anekit_type *type) {
    AK_TRY(ak_type_validate(type));
    int64_t bytes = ak_type_bytes(type);
    if (bytes < 0) {
        return ak_fail(ANEKIT_INVALID_DATA, "the shape of %s is still unknown", AK_TYPE_TEXT(type));
    }
    bool can_reuse = held->owner != NULL && atomic_load(&held->owner->references) == 1 &&
                     held->owner->size >= (size_t)bytes;
    if (!can_reuse) {
        ak_held_release(held);
        AK_TRY(ak_check_memory(bytes, "the result"));
        AK_TRY(ak_bytes_create((size_t)bytes, &held->owner));
    }
    if (ak_dtype_size(type->dtype) == 0 && bytes > 0) {
        ((uint8_t *)held->owner->data)[bytes - 1] = 0; /* no element covers the last bits */
    }
    held->array = (anekit_array){*type, held->owner->data};
    held->is_set = true;
    return ANEKIT_OK;
}

anekit_status ak_held_assign(ak_held *to, const ak_held *from, anekit_dtype dtype) {
    const anekit_type *type = &from->array.type;
    bool is_dense = type->kind == ANEKIT_TENSOR || type->kind == ANEKIT_DICT;
    if (is_dense && (from->owner == NULL || type->dtype != dtype)) {
        anekit_type wanted = *type;
        wanted.dtype = dtype;
        AK_TRY(ak_held_allocate(to, &wanted));
        ak_move_run(&to->array, 0, &from->array, 0, anekit_type_count(type));
        return ANEKIT_OK;
    }
    if (to->owner == from->owner && to->list == from->list) {
        *to = *from; /* it has its references already, as a loop's unchanged variable does */
        return ANEKIT_OK;
    }
    ak_held shared = *from;
    ak_bytes_retain(shared.owner);
    if (shared.list != NULL) {
        shared.list->references++;
    }
    ak_held_move(to, &shared);
    return ANEKIT_OK;
}

void ak_held_move(ak_held *to, ak_held *from) {
    ak_held_release(to);
    *to = *from;
    *from = (ak_held){0};
}
