/* Reading and writing state. A cache that is only ever updated by a slice is never copied. */
#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "ir/emit.h"
#include "ir/slice.h"

/* Whether the node's state is read once, and written back once as a slice_update of that read. */
static bool is_updated_in_place(const ak_plan *plan, const ak_node *read) {
    const ak_value_plan *state = &plan->values[ak_node_input(read, "input")->id];
    if (state->use_count != 2 || state->users->node != read || state->users->next == NULL ||
        state->users->next->node->op->id != AK_OP_write_state) {
        return false;
    }
    const ak_node *update =
        ak_made_by(ak_node_input(state->users->next->node, "data"), AK_OP_slice_update);
    return update != NULL && ak_node_input(update, "x") == read->results[0] &&
           plan->values[read->results[0]->id].use_count == 1;
}

bool ak_lower_state(ak_plan *plan, const ak_node *node) {
    ak_view state = ak_plan_input(plan, node, "input");
    if (node->op->id == AK_OP_write_state) {
        ak_view data = ak_plan_input(plan, node, "data");
        if (!ak_view_equal(&state, &data)) {
            ak_plan_copy(plan, &state, &data);
        }
        return true;
    }
    /* Otherwise a read is a copy, since a later write must not change it. */
    bool is_only_read = plan->values[ak_node_input(node, "input")->id].use_count == 1;
    if (!is_only_read && !is_updated_in_place(plan, node)) {
        ak_view contents = ak_plan_storage(plan, &state.type, AK_HOME_ARENA);
        ak_plan_copy(plan, &contents, &state);
        state = contents;
    }
    ak_plan_bind(plan, node->results[0], &state);
    return true;
}

#define MOST_OPERANDS 8

typedef struct update_job {
    const ak_node *node;
    ak_view operands[MOST_OPERANDS]; /* the state, the update, and the slice's bounds */
} update_job;

static anekit_status update_slice(const update_job *job) {
    anekit_array arrays[MOST_OPERANDS];
    for (size_t i = 0; i < job->node->input_count; i++) {
        arrays[i] = (anekit_array){job->operands[i].type, ak_view_at(&job->operands[i], 0)};
    }
    ak_slice slice;
    AK_TRY(ak_slice_resolve(&(ak_call){job->node, arrays}, &slice));
    const ak_view *update = &job->operands[1];
    ak_view target = job->operands[0];
    target.type.rank = 0;
    for (int axis = 0; axis < slice.rank; axis++) {
        target.offset += slice.begin[axis] * job->operands[0].strides[axis];
        if (!slice.squeeze[axis]) {
            target.type.dims[target.type.rank] = slice.count[axis];
            target.strides[target.type.rank++] = job->operands[0].strides[axis] * slice.step[axis];
        }
    }
    if (!ak_same_shape(&target.type, &update->type)) {
        return ak_fail(ANEKIT_INVALID_DATA, "the update is %s, but the slice is %s",
                       AK_TYPE_TEXT(&ak_node_input(job->node, "update")->array.type),
                       AK_TYPE_TEXT(&target.type));
    }
    ak_copy_strided(target.type.rank, target.type.dims, ak_view_strided(&target, 0),
                    ak_view_strided(update, 0));
    return ANEKIT_OK;
}

static anekit_status run_update(const void *context, const ak_machine *machine) {
    (void)machine;
    const update_job *job = context;
    return ak_with_node(update_slice(job), job->node);
}

bool ak_lower_slice_update(ak_plan *plan, const ak_node *node) {
    const ak_node *read = ak_made_by(ak_node_input(node, "x"), AK_OP_read_state);
    if (read == NULL || node->input_count > MOST_OPERANDS || !is_updated_in_place(plan, read)) {
        return false;
    }
    update_job job = {node};
    for (size_t i = 0; i < node->input_count; i++) {
        ak_view view = ak_plan_view(plan, node->inputs[i].value);
        job.operands[i] = i < 2 ? view : ak_arrange_dense(plan, &view, view.type.dtype);
    }
    for (size_t i = 0; i < node->input_count; i++) {
        ak_plan_use(plan, &job.operands[i]);
    }
    ak_plan_add(plan, NULL, &(ak_step){.run = run_update, .job = &job, .job_size = sizeof job});
    ak_plan_bind(plan, node->results[0], &job.operands[0]);
    return true;
}
