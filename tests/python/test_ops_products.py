"""Matrix products, attention and recurrent layers against NumPy and PyTorch."""

import itertools

import numpy as np
import torch
import torch.nn.functional as F

from support.oracle import (
    EACH_INSTRUCTION_SET,
    Case,
    Data,
    Numbers,
    check_cases,
    each_precision,
    each_precision_fp16_long,
    each_source,
)
from support.oracle import torch_oracle as on_tensors

ACTIVATIONS = {
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "scaled_tanh": torch.tanh,
    "relu": torch.relu,
    "linear": lambda x: x,
    "hard_sigmoid": lambda x: (0.2 * x + 0.5).clamp(0, 1),
}
GATES = {"lstm": 4, "gru": 3, "rnn": 1}
# Where PyTorch's gates stand among MIL's, which are (i, f, o, cell) and (reset, new, update).
TORCH_GATE_ORDER = {"lstm": [0, 1, 3, 2], "gru": [0, 2, 1], "rnn": [0]}


def linear(x, weight, bias=0):
    return x @ weight.T + bias


def matmul(x, y, transpose_x=False, transpose_y=False):
    return (x.swapaxes(-1, -2) if transpose_x else x) @ (y.swapaxes(-1, -2) if transpose_y else y)


def matmul_cases(numbers, batches, rows, depth, columns):
    for (x_batch, y_batch), flip_x, flip_y in itertools.product(batches, *[[False, True]] * 2):
        x = numbers.normal(*x_batch, *((depth, rows) if flip_x else (rows, depth)))
        y = numbers.normal(*y_batch, *((columns, depth) if flip_y else (depth, columns)))
        for left, right in [(x, y), (x, y.values), (x.values, y)]:
            flips = {"transpose_x": flip_x, "transpose_y": flip_y}
            yield Case("matmul", matmul, x=left, y=right, **flips).long_sums()


def attention_case(numbers, batch, queries, keys, depth, value_depth, **mask):
    return Case(
        "scaled_dot_product_attention",
        on_tensors(F.scaled_dot_product_attention),
        query=numbers.normal(*batch, queries, depth),
        key=numbers.normal(*batch, keys, depth),
        value=numbers.normal(*batch, keys, value_depth),
        **mask,
    ).long_sums()


def product_cases(numbers):
    def einsum(values, equation):
        return np.einsum(equation, *values)

    weight = numbers.weight(7, 13)
    for shape in [(13,), (5, 13), (2, 3, 13), (0, 13)]:
        yield Case("linear", linear, x=numbers.normal(*shape), weight=weight)
        yield Case(
            "linear", linear, x=numbers.normal(*shape), weight=weight, bias=numbers.weight(7)
        )
    yield from matmul_cases(numbers, [((), ()), ((2, 1), (3,)), ((), (2,))], 5, 9, 4)
    for left, right in [((6,), (6,)), ((6,), (2, 6, 3)), ((2, 3, 6), (6,)), ((3, 0), (0, 2))]:
        yield Case("matmul", matmul, x=numbers.normal(*left), y=numbers.normal(*right)).long_sums()
    integers = numbers.integers(-9999, 9999, 4, 4)
    yield Case("matmul", matmul, x=integers, y=integers, transpose_y=True)
    yield Case("linear", linear, x=integers, weight=integers.values, bias=np.int32([1, 2, 3, 4]))
    for equation, left, right in [
        ("nchw,nwhu->nchu", (2, 3, 4, 5), (2, 5, 4, 6)),
        ("nchw,nwhu->nchu", (1, 3, 4, 5), (2, 5, 1, 6)),
        ("chw,whr->chr", (3, 1, 5), (5, 4, 2)),
    ]:
        values = (numbers.normal(*left), numbers.normal(*right))
        yield Case("einsum", einsum, values=values, equation=equation)
    causal = np.tri(5, 7, dtype=bool)
    masks = [Data(causal), Data(np.where(causal, 0, -np.inf)), causal, numbers.normal(2, 1, 1, 7)]
    yield attention_case(numbers, (2,), 5, 7, 6, 3)
    for mask in [*masks, numbers.normal(3, 5, 7)]:
        yield attention_case(numbers, (2, 3), 5, 7, 6, 4, attn_mask=mask)


def torch_layer(op):
    """PyTorch's own module, for what it can express."""

    def reorder(rows):
        gates = rows.chunk(GATES[op])
        return torch.cat([gates[gate] for gate in TORCH_GATE_ORDER[op]])

    def oracle(x, initial_h, direction="forward", output_sequence=False, **args):
        directions = 2 if direction == "bidirectional" else 1
        extra = {"nonlinearity": args["activation"]} if "activation" in args else {}
        hidden = args["weight_hh"].shape[1]
        layer = getattr(torch.nn, op.upper())(
            x.shape[2], hidden, bidirectional=directions == 2, **extra
        ).double()
        for name, parameter in layer.named_parameters():
            stem = name.split("_l0")[0]
            source = {"bias_hh": "bias", "bias_ih": "input_bias"}.get(stem, stem)
            source += "_back" if name.endswith("_reverse") else ""
            parameter.copy_(reorder(args[source]) if source in args else 0)
        initial = [initial_h, args["initial_c"]] if op == "lstm" else [initial_h]
        initial = [torch.stack(state.chunk(directions, dim=1)) for state in initial]
        # A reversed layer lists its outputs in the order that it computes them.
        steps = x.flip(0) if direction == "reverse" else x
        sequence, final = layer(steps, tuple(initial) if op == "lstm" else initial[0])
        final = [torch.cat(list(state), dim=1) for state in (final if op == "lstm" else [final])]
        return sequence if output_sequence else final[0][None], *final

    return on_tensors(oracle)


def stepped_lstm(x, initial_h, initial_c, weight_ih, weight_hh, bias, peephole, clip, **args):
    gate, cell, output = (
        ACTIVATIONS[args[name]]
        for name in ["recurrent_activation", "cell_activation", "activation"]
    )
    h, c = initial_h, initial_c
    peep_i, peep_f, peep_o = peephole.chunk(3)
    for step in x:
        i, f, o, z = (F.linear(step, weight_ih, bias) + F.linear(h, weight_hh)).chunk(4, dim=1)
        c = (gate(f + peep_f * c) * c + gate(i + peep_i * c) * cell(z)).clamp(-clip, clip)
        h = gate(o + peep_o * c) * output(c)
    return h[None], h, c


def stepped_gru(x, initial_h, weight_ih, weight_hh, bias, **args):
    """The form before ios18, which resets the state and not its product."""
    gate = ACTIVATIONS[args.get("recurrent_activation", "sigmoid")]
    output = ACTIVATIONS[args.get("activation", "tanh")]
    h = initial_h
    on_reset, on_new, on_update = weight_hh.chunk(3)
    for step in x:
        reset, new, update = F.linear(step, weight_ih, bias).chunk(3, dim=1)
        candidate = output(new + F.linear(gate(reset + F.linear(h, on_reset)) * h, on_new))
        h = torch.lerp(candidate, h, gate(update + F.linear(h, on_update)))
    return h[None], h


def layer_case(numbers, op, oracle=None, sizes=(5, 2, 7, 6), has_bias=True, **args):
    steps, batch, inputs, hidden = sizes
    suffixes = ["", "_back"] if args.get("direction") == "bidirectional" else [""]
    for suffix in suffixes:
        args[f"weight_ih{suffix}"] = numbers.weight(GATES[op] * hidden, inputs)
        args[f"weight_hh{suffix}"] = numbers.weight(GATES[op] * hidden, hidden)
        if has_bias:
            args[f"bias{suffix}"] = numbers.weight(GATES[op] * hidden)
    for state in ["initial_h", "initial_c"] if op == "lstm" else ["initial_h"]:
        args[state] = numbers.normal(batch, len(suffixes) * hidden)
    oracle = on_tensors(oracle) if oracle else torch_layer(op)
    return Case(op, oracle, x=numbers.normal(steps, batch, inputs), **args).long_sums()


def recurrent_cases(numbers):
    yield layer_case(numbers, "lstm", has_bias=False).at(15)
    yield layer_case(numbers, "rnn", has_bias=False, activation="relu").at(15)
    for output_sequence in [False, True]:
        yield layer_case(
            numbers, "lstm", direction="bidirectional", output_sequence=output_sequence
        )
        for direction in ["forward", "reverse"]:
            args = {"direction": direction, "output_sequence": output_sequence}
            yield layer_case(numbers, "lstm", **args)
            yield layer_case(numbers, "rnn", **args)
            yield layer_case(
                numbers, "gru", reset_after=True, input_bias=numbers.weight(18), **args
            )
    yield layer_case(numbers, "gru", stepped_gru).at(15)
    yield layer_case(numbers, "gru", stepped_gru, recurrent_activation="tanh", activation="sigmoid")
    for gate, cell, output in [
        ("sigmoid", "tanh", "tanh"),
        ("hard_sigmoid", "relu", "scaled_tanh"),
        ("tanh", "linear", "sigmoid"),
    ]:
        activations = {"recurrent_activation": gate, "cell_activation": cell, "activation": output}
        peephole = numbers.weight(18)
        yield layer_case(numbers, "lstm", stepped_lstm, peephole=peephole, clip=0.6, **activations)


def cases():
    numbers = Numbers(6)
    yield from product_cases(numbers)
    yield from recurrent_cases(numbers)


def large_cases():
    numbers = Numbers(7)
    for rows, depth, columns in [(1, 517, 263), (3, 1100, 65), (77, 389, 131), (205, 3, 17)]:
        x, weight = numbers.normal(1, rows, depth), numbers.weight(columns, depth)
        yield Case("linear", linear, x=x, weight=weight, bias=numbers.weight(columns)).long_sums()
    yield from matmul_cases(numbers, [((2, 1), (1, 3))], 37, 71, 53)
    yield from matmul_cases(numbers, [((), ())], 1, 300, 70)
    yield attention_case(numbers, (1, 3), 131, 301, 40, 24)
    yield attention_case(numbers, (2, 2), 1, 97, 64, 64, attn_mask=numbers.normal(1, 97))
    yield attention_case(numbers, (1, 2), 75, 75, 33, 33, attn_mask=Data(np.tri(75, dtype=bool)))
    for direction, batch in [("forward", 1), ("reverse", 3), ("bidirectional", 2)]:
        args = {"direction": direction, "output_sequence": True}
        yield layer_case(numbers, "lstm", sizes=(9, batch, 45, 67), **args)


@each_precision
@each_source
def test_products_and_recurrent_layers(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(), precision, folded)


@each_precision_fp16_long
def test_large_products_and_recurrent_layers(anekit, tmp_path, precision):
    check_cases(anekit, tmp_path, large_cases(), precision, environments=EACH_INSTRUCTION_SET)
