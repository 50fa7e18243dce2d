/* The list ops. A write makes a new list, which takes over the old one's memory when nothing else
 * will read it, so that filling a list in a loop takes linear time. */
#include "base/memory.h"
#include "kernels/reference/held.h"
#include "kernels/reference/interpreter.h"
#include "kernels/reference/kernel.h"
#include "kernels/reference/move.h"

static const anekit_type *declared_result(const ak_list_job *job) {
    return &job->call->node->results[0]->array.type;
}

static anekit_status lengthen(ak_list *list, int64_t length) {
    if (length < 0 || length > AK_MAX_LIST_LENGTH) {
        return ak_fail(length < 0 ? ANEKIT_INVALID_DATA : ANEKIT_LIMIT,
                       "a list cannot have %" PRId64 " elements; the limit is %d", length,
                       AK_MAX_LIST_LENGTH);
    }
    AK_TRY(ak_reserve((void *)&list->items, &list->capacity, (size_t)length, sizeof(ak_held)));
    list->length = (size_t)length;
    return ANEKIT_OK;
}

static anekit_status make_list(const ak_list_job *job, int64_t length, bool can_grow) {
    ak_held_release(job->result);
    ak_list *list = ak_alloc(1, sizeof(ak_list));
    if (list == NULL) {
        return ANEKIT_OUT_OF_MEMORY;
    }
    *list = (ak_list){.references = 1, .can_grow = can_grow};
    *job->result = (ak_held){.array = {*declared_result(job)}, .list = list, .is_set = true};
    return lengthen(list, length);
}

/* Makes the result a list like the source, which nothing else refers to. */
static anekit_status begin_writing(const ak_list_job *job) {
    const ak_list *source = job->source->list;
    if (job->is_last_use && source->references == 1) {
        ak_held_move(job->result, job->source);
        return ANEKIT_OK;
    }
    AK_TRY(make_list(job, (int64_t)source->length, source->can_grow));
    for (size_t i = 0; i < source->length; i++) {
        job->result->list->items[i] = source->items[i];
        ak_bytes_retain(source->items[i].owner);
    }
    return ANEKIT_OK;
}

static anekit_status check_index(const ak_list *list, int64_t index) {
    if (index < 0 || index >= (int64_t)list->length) {
        return ak_fail(ANEKIT_INVALID_DATA, "index %" PRId64 " is outside a list of length %zu",
                       index, list->length);
    }
    return ANEKIT_OK;
}

static anekit_status find_for_writing(ak_list *list, int64_t index, ak_held **out_item) {
    if (list->can_grow && index >= (int64_t)list->length) {
        AK_TRY(lengthen(list, ak_min(index, INT64_MAX - 1) + 1));
    }
    AK_TRY(check_index(list, index));
    *out_item = &list->items[index];
    return ANEKIT_OK;
}

static anekit_status write_item(const ak_list_job *job) {
    AK_TRY(begin_writing(job));
    ak_held *item = NULL;
    AK_TRY(find_for_writing(job->result->list, ak_call_int(job->call, "index"), &item));
    return ak_held_assign(item, job->value, job->dtype);
}

/* The type of one slice of `type` along its first axis. */
static anekit_type row_type(const anekit_type *type, anekit_dtype dtype) {
    return ak_tensor_type(dtype, type->rank - 1, type->dims + 1);
}

static anekit_status scatter_items(const ak_list_job *job) {
    const anekit_array *indices = ak_call_operand(job->call, "indices");
    const anekit_array *rows = &job->value->array;
    if (rows->type.rank == 0 || rows->type.dims[0] != ak_count(indices)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "%s does not have a row for each of %" PRId64 " indices",
                       AK_TYPE_TEXT(&rows->type), ak_count(indices));
    }
    AK_TRY(begin_writing(job));
    anekit_type type = row_type(&rows->type, job->dtype);
    int64_t size = anekit_type_count(&type);
    for (int64_t i = 0; i < rows->type.dims[0]; i++) {
        ak_held *item = NULL;
        AK_TRY(find_for_writing(job->result->list, ak_array_get_int(indices, i), &item));
        AK_TRY(ak_held_allocate(item, &type));
        ak_move_run(&item->array, 0, rows, i * size, size);
    }
    return ANEKIT_OK;
}

/* Settles the unknown sizes of `element` from the items that are about to be read. */
static anekit_status settle_element(const ak_list *list, const anekit_array *indices,
                                    anekit_type *element) {
    for (int64_t i = 0; i < ak_count(indices); i++) {
        int64_t index = ak_array_get_int(indices, i);
        AK_TRY(check_index(list, index));
        anekit_type type = list->items[index].array.type;
        type.dtype = element->dtype;
        if (list->items[index].is_set && !ak_type_refine(element, &type)) {
            return ak_fail(ANEKIT_INVALID_DATA, "element %" PRId64 " of the list is %s, not %s",
                           index, AK_TYPE_TEXT(&type), AK_TYPE_TEXT(element));
        }
    }
    for (int axis = 0; axis < element->rank && ak_count(indices) == 0; axis++) {
        element->dims[axis] = ak_max(element->dims[axis], 0);
    }
    if (!ak_type_is_static(element)) {
        return ak_fail(ANEKIT_INVALID_DATA,
                       "it reads an element that was never written, and whose shape is unknown");
    }
    return ANEKIT_OK;
}

/* list_read and list_gather. An element that was never written reads as zeros. */
static anekit_status read_items(const ak_list_job *job, bool is_gather) {
    const ak_list *list = job->source->list;
    const anekit_array *indices = ak_call_operand(job->call, is_gather ? "indices" : "index");
    anekit_type type = *declared_result(job);
    type.dtype = job->dtype;
    anekit_type element = is_gather ? row_type(&type, type.dtype) : type;
    AK_TRY(settle_element(list, indices, &element));
    type.dims[0] = ak_count(indices);
    memcpy(type.dims + is_gather, element.dims, (size_t)element.rank * sizeof(int64_t));
    AK_TRY(ak_held_allocate(job->result, &type));
    int64_t size = anekit_type_count(&element);
    for (int64_t i = 0; i < ak_count(indices); i++) {
        const ak_held *item = &list->items[ak_array_get_int(indices, i)];
        if (item->is_set) {
            ak_move_run(&job->result->array, i * size, &item->array, 0, size);
        } else {
            ak_fill_run(&job->result->array, i * size, size, 0);
        }
    }
    return ANEKIT_OK;
}

anekit_status ak_run_list_op(const ak_list_job *job) {
    ak_op_id op = job->call->node->op->id;
    if (op == AK_OP_make_list) {
        return make_list(job, ak_call_int(job->call, "init_length"),
                         ak_call_bool(job->call, "dynamic_length"));
    }
    if (job->source->list == NULL) {
        return ak_fail(ANEKIT_UNSUPPORTED, "the list must come from make_list");
    }
    if (op == AK_OP_list_length) {
        AK_TRY(ak_held_allocate(job->result, declared_result(job)));
        ak_array_set_int(&job->result->array, 0, (int64_t)job->source->list->length);
        return ANEKIT_OK;
    }
    if (op == AK_OP_list_write) {
        return write_item(job);
    }
    return op == AK_OP_list_scatter ? scatter_items(job) : read_items(job, op == AK_OP_list_gather);
}
