/* The usual LSTM: one product for the inputs of all time steps, then a small one for each step. */
#include <string.h>

#include "engines/cpu/arrange.h"
#include "engines/cpu/lower.h"
#include "engines/cpu/pack.h"
#include "engines/cpu/product.h"
#include "ir/emit.h"

enum {
    INPUT_GATE,
    FORGET_GATE,
    OUTPUT_GATE,
    CELL_GATE,
    GATES
};

typedef struct direction {
    ak_view gates; /* [steps, batch, 4 * hidden]: the inputs' share, then the gates themselves */
    ak_view packed;
    bool is_backward;
} direction;

typedef struct lstm_job {
    int64_t steps;
    int64_t batch;
    int64_t hidden;
    int64_t direction_count;
    direction directions[2];
    ak_view sequence; /* [steps or 1, batch, directions * hidden] */
    ak_view h;        /* [batch, directions * hidden] */
    ak_view c;
} lstm_job;

static void add_recurrence(const lstm_job *job, const ak_task_context *task, float *gates) {
    const ak_view *packed = &job->directions[task->index].packed;
    int64_t width = task->kernels->panel_width;
    int64_t columns = GATES * job->hidden;
    for (int64_t column = 0; column < columns; column += width) {
        task->kernels->panel_product(&(ak_panel_product){
            .rows = job->batch,
            .depth = job->hidden,
            .columns = (int)ak_min(width, columns - column),
            .a = ak_view_floats(&job->h, task->index * job->hidden),
            .a_stride = job->direction_count * job->hidden,
            .b = ak_view_at(packed, column * job->hidden),
            .format = ak_format_of(packed),
            .widened = task->scratch,
            .c = gates + column,
            .c_stride = columns,
            .addend = gates + column,
            .addend_stride = columns,
        });
    }
}

static void apply(const ak_kernels *kernels, ak_map_op op, int64_t count, float *out,
                  const float *x, const float *y) {
    kernels->map(&(ak_map){op, .rows = 1, .columns = count, .x = {x}, .y = {y}, .out = out});
}

static void update_cell(const ak_kernels *kernels, int64_t hidden, float *gates, float *h,
                        float *c) {
    float *candidate = gates + CELL_GATE * hidden;
    apply(kernels, AK_MAP_SIGMOID, CELL_GATE * hidden, gates, gates, NULL);
    apply(kernels, AK_MAP_TANH, hidden, candidate, candidate, NULL);
    apply(kernels, AK_MAP_MUL, hidden, candidate, candidate, gates + INPUT_GATE * hidden);
    apply(kernels, AK_MAP_MUL, hidden, c, c, gates + FORGET_GATE * hidden);
    apply(kernels, AK_MAP_ADD, hidden, c, c, candidate);
    apply(kernels, AK_MAP_TANH, hidden, h, c, NULL);
    apply(kernels, AK_MAP_MUL, hidden, h, h, gates + OUTPUT_GATE * hidden);
}

/* Each direction is a task. A lone reverse direction writes its sequence in the order in which it
 * works, while the second of two writes it in the order of time. */
static void run_lstm(const void *context, const ak_task_context *task) {
    const lstm_job *job = context;
    const direction *own = &job->directions[task->index];
    int64_t row_size = job->direction_count * job->hidden;
    for (int64_t step = 0; step < job->steps; step++) {
        int64_t time = own->is_backward ? job->steps - 1 - step : step;
        int64_t slot = ak_min(task->index == 0 ? step : time, job->sequence.type.dims[0] - 1);
        float *gates = ak_view_floats(&own->gates, time * job->batch * GATES * job->hidden);
        add_recurrence(job, task, gates);
        for (int64_t row = 0; row < job->batch; row++) {
            int64_t at = row * row_size + task->index * job->hidden;
            float *h = ak_view_floats(&job->h, at);
            update_cell(task->kernels, job->hidden, gates + row * GATES * job->hidden, h,
                        ak_view_floats(&job->c, at));
            memcpy(ak_view_floats(&job->sequence, slot * job->batch * row_size + at), h,
                   (size_t)job->hidden * sizeof(float));
        }
    }
}

/* From [outputs, inputs] to what ak_plan_pack takes. */
static ak_view weight_matrix(ak_plan *plan, const ak_node *node, const char *param) {
    ak_view view = ak_plan_input(plan, node, param);
    view = ak_view_swap(&view, 0, 1);
    return ak_arrange_reshaped(plan, &view, AK_DIMS(1, 1, view.type.dims[0], view.type.dims[1]));
}

static direction plan_direction(ak_plan *plan, const ak_node *node, const lstm_job *job,
                                bool is_second) {
    int64_t rows = job->steps * job->batch;
    ak_view x = ak_plan_input(plan, node, "x");
    x = ak_arrange_along(plan, &x, 2);
    ak_product_operands operands = {
        .a = ak_arrange_reshaped(plan, &x, AK_DIMS(1, rows, 1, x.type.dims[2])),
        .b = weight_matrix(plan, node, is_second ? "weight_ih_back" : "weight_ih"),
        .bias = ak_plan_input(plan, node, is_second ? "bias_back" : "bias")};
    anekit_type type = ak_tensor_type(ANEKIT_FP32, AK_DIMS(1, rows, 1, GATES * job->hidden));
    direction result = {ak_plan_storage(plan, &type, AK_HOME_ARENA)};
    ak_epilogue epilogue = ak_plain_epilogue(&result.gates);
    ak_plan_product_into(plan, &operands, &epilogue);
    ak_view recurrent = weight_matrix(plan, node, is_second ? "weight_hh_back" : "weight_hh");
    result.packed = ak_plan_pack(plan, &recurrent);
    result.is_backward =
        is_second || strcmp(ak_call_string(&(ak_call){node}, "direction"), "reverse") == 0;
    return result;
}

static ak_view plan_result(ak_plan *plan, const ak_node *node, size_t index, const char *initial) {
    anekit_type type = ak_stored_type(node->results[index]);
    ak_view view = ak_plan_storage(plan, &type, AK_HOME_ARENA);
    ak_plan_bind(plan, node->results[index], &view);
    if (initial != NULL) {
        ak_view start = ak_plan_input(plan, node, initial);
        ak_plan_copy(plan, &view, &start);
    }
    return view;
}

static bool is_usual(const ak_call *call) {
    return ak_call_operand(call, "peephole") == NULL && ak_call_operand(call, "clip") == NULL &&
           ak_call_operand(call, "peephole_back") == NULL &&
           strcmp(ak_call_string(call, "recurrent_activation"), "sigmoid") == 0 &&
           strcmp(ak_call_string(call, "cell_activation"), "tanh") == 0 &&
           strcmp(ak_call_string(call, "activation"), "tanh") == 0;
}

bool ak_lower_lstm(ak_plan *plan, const ak_node *node) {
    ak_call call = {node};
    if (!is_usual(&call)) {
        return false;
    }
    const int64_t *dims = ak_call_operand(&call, "x")->type.dims;
    lstm_job job = {dims[0], dims[1], ak_call_operand(&call, "weight_hh")->type.dims[1]};
    job.direction_count = strcmp(ak_call_string(&call, "direction"), "bidirectional") == 0 ? 2 : 1;
    for (int64_t i = 0; i < job.direction_count; i++) {
        job.directions[i] = plan_direction(plan, node, &job, i == 1);
    }
    job.sequence = plan_result(plan, node, 0, NULL);
    job.h = plan_result(plan, node, 1, "initial_h");
    job.c = plan_result(plan, node, 2, "initial_c");
    for (int64_t i = 0; i < job.direction_count; i++) {
        ak_plan_use(plan, &job.directions[i].gates);
        ak_plan_use(plan, &job.directions[i].packed);
    }
    ak_plan_use(plan, &job.h);
    ak_plan_use(plan, &job.c);
    size_t scratch = (size_t)(job.hidden * plan->machine.kernels->panel_width) * sizeof(float);
    ak_plan_add(plan, &job.sequence,
                &(ak_step){run_lstm, job.direction_count, .job = &job, .job_size = sizeof job,
                           .scratch_size = scratch});
    return true;
}
