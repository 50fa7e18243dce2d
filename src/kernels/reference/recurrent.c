/* lstm, gru and rnn. x is [time, batch, input]; states are [batch, directions * hidden]. */
#include "kernels/reference/kernel.h"

/* One direction of a layer, working on one member of the batch. */
typedef struct cell {
    const anekit_array *weight_ih; /* [gates * hidden, input] */
    const anekit_array *weight_hh; /* [gates * hidden, hidden] */
    const anekit_array *bias;      /* these three may be null */
    const anekit_array *input_bias;
    const anekit_array *peephole;
    ak_op_id gate_activation;
    ak_op_id cell_activation;
    ak_op_id activation;
    double clip;
    bool reset_after;
    int64_t input;
    int64_t hidden;
    double *x;     /* [input] */
    double *h;     /* [hidden] */
    double *c;     /* [hidden]: lstm's cell state, and working space for gru */
    double *gates; /* [MOST_GATES * hidden] */
} cell;

enum {
    MOST_GATES = 4
};

static ak_op_id read_activation(const ak_job *job, const char *param) {
    static const struct {
        const char *name;
        ak_op_id op;
    } activations[] = {
        {"sigmoid", AK_OP_sigmoid},
        {"tanh", AK_OP_tanh},
        {"scaled_tanh", AK_OP_tanh}, /* both of its scales are 1 */
        {"relu", AK_OP_relu},
        {"hard_sigmoid", AK_OP_sigmoid_hard},
        {"sigmoid_hard", AK_OP_sigmoid_hard},
    };
    for (size_t i = 0; i < AK_COUNT_OF(activations); i++) {
        if (ak_string_is(job, param, activations[i].name)) {
            return activations[i].op;
        }
    }
    return AK_OP_identity;
}

static double activate(ak_op_id op, double x) {
    const double hard_slope = 0.2;
    const double hard_offset = 0.5;
    return op == AK_OP_identity ? x : ak_apply_unary(op, x, hard_slope, hard_offset);
}

static double row_product(const anekit_array *matrix, int64_t row, const double *vector) {
    int64_t columns = matrix->type.dims[1];
    double sum = 0;
    for (int64_t i = 0; i < columns; i++) {
        sum += ak_load(matrix, row * columns + i) * vector[i];
    }
    return sum;
}

static double from_input(const cell *layer, int64_t row) {
    return row_product(layer->weight_ih, row, layer->x) + ak_load_or(layer->input_bias, row, 0);
}

static double from_state(const cell *layer, int64_t row, const double *state) {
    return row_product(layer->weight_hh, row, state) + ak_load_or(layer->bias, row, 0);
}

static void compute_gates(const cell *layer, int64_t first_gate, int64_t gate_count) {
    int64_t end = (first_gate + gate_count) * layer->hidden;
    for (int64_t row = first_gate * layer->hidden; row < end; row++) {
        layer->gates[row] = from_input(layer, row) + from_state(layer, row, layer->h);
    }
}

static void step_rnn(const cell *layer) {
    compute_gates(layer, 0, 1);
    for (int64_t i = 0; i < layer->hidden; i++) {
        layer->h[i] = activate(layer->activation, layer->gates[i]);
    }
}

static double lstm_gate(const cell *layer, int gate, int64_t unit) {
    int64_t row = gate * layer->hidden + unit;
    double peek = layer->peephole != NULL ? ak_load(layer->peephole, row) * layer->c[unit] : 0;
    return activate(layer->gate_activation, layer->gates[row] + peek);
}

static void step_lstm(const cell *layer) {
    enum {
        INPUT,
        FORGET,
        OUTPUT,
        CELL
    };
    compute_gates(layer, 0, MOST_GATES);
    for (int64_t i = 0; i < layer->hidden; i++) {
        double candidate = activate(layer->cell_activation, layer->gates[CELL * layer->hidden + i]);
        double kept = lstm_gate(layer, FORGET, i) * layer->c[i];
        double added = lstm_gate(layer, INPUT, i) * candidate;
        layer->c[i] = ak_apply_unary(AK_OP_clip, kept + added, -layer->clip, layer->clip);
        layer->h[i] = lstm_gate(layer, OUTPUT, i) * activate(layer->activation, layer->c[i]);
    }
}

/* The reset gate scales the state before its product with the weights; with `reset_after` it
 * scales the product and its bias, as PyTorch does. */
static void step_gru(const cell *layer) {
    enum {
        RESET,
        OUTPUT,
        UPDATE
    };
    int64_t hidden = layer->hidden;
    double *reset = layer->gates + RESET * hidden;
    double *output = layer->gates + OUTPUT * hidden;
    compute_gates(layer, RESET, 1);
    compute_gates(layer, UPDATE, 1);
    for (int64_t i = 0; i < hidden; i++) {
        reset[i] = activate(layer->gate_activation, reset[i]);
        layer->c[i] = layer->reset_after ? layer->h[i] : reset[i] * layer->h[i];
    }
    for (int64_t i = 0; i < hidden; i++) {
        int64_t row = OUTPUT * hidden + i;
        double recurrent = from_state(layer, row, layer->c) * (layer->reset_after ? reset[i] : 1);
        output[i] = activate(layer->activation, from_input(layer, row) + recurrent);
    }
    for (int64_t i = 0; i < hidden; i++) {
        double update = activate(layer->gate_activation, layer->gates[UPDATE * hidden + i]);
        layer->h[i] = (1 - update) * output[i] + update * layer->h[i];
    }
}

static cell read_cell(const ak_job *job, bool is_back) {
    cell layer = {
        .weight_ih = ak_operand(job, is_back ? "weight_ih_back" : "weight_ih"),
        .weight_hh = ak_operand(job, is_back ? "weight_hh_back" : "weight_hh"),
        .bias = ak_operand(job, is_back ? "bias_back" : "bias"),
        .input_bias = ak_operand(job, "input_bias"),
        .peephole = ak_operand(job, is_back ? "peephole_back" : "peephole"),
        .gate_activation = read_activation(job, "recurrent_activation"),
        .cell_activation = read_activation(job, "cell_activation"),
        .activation = read_activation(job, "activation"),
        .clip = ak_load_or(ak_operand(job, "clip"), 0, INFINITY),
        .reset_after = ak_call_bool(job->call, "reset_after"),
        .x = job->scratch,
    };
    layer.input = layer.weight_ih->type.dims[1];
    layer.hidden = layer.weight_hh->type.dims[1];
    layer.h = layer.x + layer.input;
    layer.c = layer.h + layer.hidden;
    layer.gates = layer.c + layer.hidden;
    return layer;
}

static void step(ak_op_id op, const cell *layer) {
    if (op == AK_OP_lstm) {
        step_lstm(layer);
    } else if (op == AK_OP_gru) {
        step_gru(layer);
    } else {
        step_rnn(layer);
    }
}

/* The backward half of a bidirectional layer is stored by time, but a layer that only runs in
 * reverse stores its steps in the order it takes them. */
static void run_sequence(const ak_job *job, const cell *layer, int64_t member, bool is_back) {
    const anekit_array *x = ak_operand(job, "x");
    const anekit_array *initial_h = ak_operand(job, "initial_h");
    const anekit_array *initial_c = ak_operand(job, "initial_c");
    bool is_reversed = is_back || ak_string_is(job, "direction", "reverse");
    bool keeps_all = ak_call_bool(job->call, "output_sequence");
    int64_t steps = x->type.dims[0];
    int64_t state_size = ak_count(initial_h);
    int64_t state = member * initial_h->type.dims[1] + (is_back ? layer->hidden : 0);

    ak_load_run(layer->h, initial_h, state, layer->hidden);
    if (initial_c != NULL) {
        ak_load_run(layer->c, initial_c, state, layer->hidden);
    }
    for (int64_t taken = 0; taken < steps; taken++) {
        int64_t time = is_reversed ? steps - 1 - taken : taken;
        ak_load_run(layer->x, x, (time * x->type.dims[1] + member) * layer->input, layer->input);
        step(job->op, layer);
        if (keeps_all) {
            int64_t row = is_back ? time : taken;
            ak_store_run(&job->results[0], row * state_size + state, layer->h, layer->hidden);
        }
    }
    if (!keeps_all) {
        ak_store_run(&job->results[0], state, layer->h, layer->hidden);
    }
    ak_store_run(&job->results[1], state, layer->h, layer->hidden);
    if (initial_c != NULL) {
        ak_store_run(&job->results[2], state, layer->c, layer->hidden);
    }
}

int64_t ak_recurrent_scratch(const ak_job *job) {
    int64_t input = ak_operand(job, "weight_ih")->type.dims[1];
    int64_t hidden = ak_operand(job, "weight_hh")->type.dims[1];
    return input + (2 + MOST_GATES) * hidden;
}

anekit_status ak_run_recurrent(const ak_job *job) {
    int directions = ak_string_is(job, "direction", "bidirectional") ? 2 : 1;
    int64_t batch = ak_operand(job, "x")->type.dims[1];
    for (int direction = 0; direction < directions; direction++) {
        cell layer = read_cell(job, direction == 1);
        for (int64_t member = 0; member < batch; member++) {
            run_sequence(job, &layer, member, direction == 1);
        }
    }
    return ANEKIT_OK;
}
