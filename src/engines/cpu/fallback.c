/* Steps for the nodes that have no tuned kernel. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "kernels/reference/reference.h"

/* Dense views, and the arrays that stand for them once memory is known. */
typedef struct dense_list {
    size_t count;
    const ak_value **values;
    ak_view *views;
    anekit_array *arrays;
} dense_list;

typedef struct fallback_job {
    const ak_node *node;
    dense_list operands;
    dense_list results;
    ak_view scratch;
} fallback_job;

static bool create_list(ak_plan *plan, size_t capacity, dense_list *out_list) {
    *out_list = (dense_list){0, ak_plan_alloc(plan, capacity, sizeof(ak_value *)),
                             ak_plan_alloc(plan, capacity, sizeof(ak_view)),
                             ak_plan_alloc(plan, capacity, sizeof(anekit_array))};
    return out_list->values != NULL && out_list->views != NULL && out_list->arrays != NULL;
}

static void append(dense_list *list, const ak_value *value, const ak_view *view) {
    list->values[list->count] = value;
    list->views[list->count] = *view;
    list->arrays[list->count++].type = view->type;
}

static void append_operand(ak_plan *plan, dense_list *list, const ak_value *value) {
    ak_view view = ak_plan_view(plan, value);
    view = ak_arrange_dense(plan, &view, view.type.dtype);
    append(list, value, &view);
}

static void append_result(ak_plan *plan, dense_list *list, const ak_value *value) {
    anekit_type type = ak_stored_type(value);
    ak_view view = ak_value_is_fixed(value)
                       ? ak_plan_storage(plan, &value->array.type, AK_HOME_PREPARED)
                       : ak_plan_storage(plan, &type, AK_HOME_ARENA);
    ak_plan_bind(plan, value, &view);
    append(list, value, &view);
}

static void locate(const dense_list *list) {
    for (size_t i = 0; i < list->count; i++) {
        list->arrays[i].data = ak_view_at(&list->views[i], 0);
    }
}

static void add_step(ak_plan *plan, const fallback_job *job,
                     anekit_status (*run)(const void *, const ak_machine *)) {
    for (size_t i = 0; i < job->operands.count; i++) {
        ak_plan_use(plan, &job->operands.views[i]);
    }
    for (size_t i = 0; i < job->results.count; i++) {
        ak_plan_use(plan, &job->results.views[i]);
    }
    ak_plan_use(plan, &job->scratch);
    const ak_view *written = job->results.count > 0 ? &job->results.views[0] : NULL;
    ak_plan_add(plan, written, &(ak_step){.run = run, .job = job, .job_size = sizeof *job});
}

static anekit_status run_reference(const void *context, const ak_machine *machine) {
    (void)machine;
    const fallback_job *job = context;
    locate(&job->operands);
    locate(&job->results);
    ak_call call = {job->node, job->operands.arrays};
    return ak_with_node(ak_reference_run(&call, job->results.arrays, ak_view_at(&job->scratch, 0)),
                        job->node);
}

static bool is_pointwise(const ak_node *node) {
    return (node->op->category == AK_CATEGORY_UNARY || node->op->category == AK_CATEGORY_BINARY ||
            node->op->id == AK_OP_select) &&
           anekit_type_count(&node->results[0]->array.type) > 0;
}

/* Along an axis that every operand repeats, the result is computed once and repeated too. */
static void append_distinct(ak_plan *plan, fallback_job *job) {
    const ak_value *result = job->node->results[0];
    anekit_type type = ak_stored_type(result);
    for (int axis = 0; axis < type.rank; axis++) {
        type.dims[axis] = 1;
    }
    for (size_t i = 0; i < job->node->input_count; i++) {
        const ak_value *value = job->node->inputs[i].value;
        ak_view view = ak_plan_view(plan, value);
        view = ak_view_distinct(&view);
        view = ak_arrange_dense(plan, &view, view.type.dtype);
        append(&job->operands, value, &view);
        for (int back = 1; back <= view.type.rank && back <= type.rank; back++) {
            int64_t *size = &type.dims[type.rank - back];
            *size = ak_max(*size, view.type.dims[view.type.rank - back]);
        }
    }
    ak_view out = ak_plan_storage(plan, &type, AK_HOME_ARENA);
    append(&job->results, result, &out);
    out = ak_view_broadcast(&out, &result->array.type);
    ak_plan_bind(plan, result, &out);
}

static void append_whole(ak_plan *plan, fallback_job *job) {
    for (size_t i = 0; i < job->node->input_count; i++) {
        append_operand(plan, &job->operands, job->node->inputs[i].value);
    }
    for (size_t i = 0; i < job->node->result_count; i++) {
        append_result(plan, &job->results, job->node->results[i]);
    }
}

void ak_lower_reference(ak_plan *plan, const ak_node *node) {
    fallback_job job = {node};
    if (!create_list(plan, node->input_count, &job.operands) ||
        !create_list(plan, node->result_count, &job.results)) {
        return;
    }
    if (is_pointwise(node)) {
        append_distinct(plan, &job);
    } else {
        append_whole(plan, &job);
    }
    int64_t bytes = (int64_t)ak_reference_scratch(&(ak_call){node}, job.results.arrays);
    anekit_type scratch_type = ak_tensor_type(ANEKIT_UINT8, 1, &bytes);
    job.scratch = ak_plan_derived_storage(plan, &job.results.views[0], &scratch_type);
    add_step(plan, &job, run_reference);
}

static anekit_status run_interpreted(const void *context, const ak_machine *machine) {
    const fallback_job *job = context;
    locate(&job->operands);
    locate(&job->results);
    for (size_t i = 0; i < job->operands.count; i++) {
        ak_interpreter_bind(machine->interpreter, job->operands.values[i],
                            &job->operands.arrays[i]);
    }
    AK_TRY(ak_interpreter_run(machine->interpreter, job->node));
    for (size_t i = 0; i < job->results.count; i++) {
        const anekit_array *to = &job->results.arrays[i];
        const anekit_array *from = ak_interpreter_get(machine->interpreter, job->results.values[i]);
        ak_convert(to->data, to->type.dtype, from->data, from->type.dtype,
                   anekit_type_count(&to->type));
    }
    return ANEKIT_OK;
}

typedef struct operand_finder {
    ak_plan *plan;
    size_t count;
    dense_list *list; /* null while counting */
} operand_finder;

/* The interpreter finds constants and its own results by itself. */
static void find_operand(void *context, const ak_value *value) {
    operand_finder *finder = context;
    if (!value->is_constant && ak_plan_has(finder->plan, value)) {
        finder->count++;
        if (finder->list != NULL) {
            append_operand(finder->plan, finder->list, value);
        }
    }
}

void ak_lower_interpreted(ak_plan *plan, const ak_node *node) {
    if (plan->machine.interpreter == NULL &&
        !ak_plan_note(plan, ak_interpreter_create(plan->graph, true, &plan->machine.interpreter))) {
        return;
    }
    fallback_job job = {node};
    operand_finder finder = {plan};
    ak_node_visit_uses(node, find_operand, &finder);
    if (!create_list(plan, finder.count, &job.operands) ||
        !create_list(plan, node->result_count, &job.results)) {
        return;
    }
    finder.list = &job.operands;
    ak_node_visit_uses(node, find_operand, &finder);
    for (size_t i = 0; i < node->result_count; i++) {
        const anekit_type *type = &node->results[i]->array.type;
        if (type->kind != ANEKIT_LIST && ak_type_is_static(type)) {
            append_result(plan, &job.results, node->results[i]);
        }
    }
    add_step(plan, &job, run_interpreted);
}
