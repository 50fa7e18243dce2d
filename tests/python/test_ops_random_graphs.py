"""Seeded random graphs against PyTorch, to catch faults in fusion, layouts and the memory plan.

A failure names a folder that holds the program, its inputs and the expected outputs.
"""

import math
from dataclasses import dataclass

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from bench.arrays import save_arrays
from support.mil_text import Program, Type, Var
from support.oracle import EACH_INSTRUCTION_SET

SIZES = [1, 1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 24, 33, 48]
MOST_ELEMENTS = 30_000
ACTIVATIONS = {
    "relu": F.relu,
    "relu6": F.relu6,
    "gelu": F.gelu,
    "silu": F.silu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "abs": torch.abs,
    "softsign": F.softsign,
    "identity": torch.clone,
}
ARITHMETIC = {"add": torch.add, "sub": torch.sub, "mul": torch.mul, "maximum": torch.maximum}
# Of the largest element. An engine may round each fp16 value, or keep it wider as the oracle does.
TOLERANCE = {"fp32": 2e-4, "fp16": 1e-2}


@dataclass(frozen=True, eq=False)
class Tensor:
    var: Var
    value: torch.Tensor

    @property
    def shape(self):
        return list(self.value.shape)


class Graph:
    """Each method named add_* extends the graph from `x`, or gives None if `x` does not suit it."""

    def __init__(self, program, seed, dtype):
        self.program = program
        self.rng = np.random.default_rng(seed)
        self.dtype = dtype
        self.tensors = []
        self.unused = []

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, probability=0.5):
        return bool(self.rng.random() < probability)

    def random(self, *shape, scale=1.0, is_input=False):
        array = np.asarray(
            self.rng.standard_normal(shape) * scale, self.dtype.replace("fp", "float")
        )
        var = self.program.given(array) if is_input else self.program.const(array)
        return Tensor(var, torch.from_numpy(array.astype(np.float64)))

    def emit_all(self, op, values, /, **args):
        def bind(arg):
            if isinstance(arg, tuple):
                return tuple(map(bind, arg))
            if isinstance(arg, Tensor):
                self.unused = [tensor for tensor in self.unused if tensor is not arg]
                return arg.var
            return (
                np.array(arg, self.dtype.replace("fp", "float")) if isinstance(arg, float) else arg
            )

        types = [Type(self.dtype, value.shape) for value in values]
        results = self.program.results(op, types, {name: bind(arg) for name, arg in args.items()})
        tensors = list(map(Tensor, results, values))
        self.tensors += tensors
        self.unused += tensors
        return tensors

    def emit(self, op, value, /, **args):
        return self.emit_all(op, [value], **args)[0]

    def axis(self, x):
        return int(self.rng.integers(len(x.shape)))

    def partner(self, x):
        """Something that broadcasts to `x`: an earlier value if there is one, as in a residual."""
        earlier = [tensor for tensor in self.tensors if tensor.shape == x.shape]
        if earlier and self.chance(0.6):
            return self.pick(earlier)
        shape = [self.pick([1, size]) for size in x.shape][self.pick([0, 0, 1, len(x.shape)]) :]
        return self.random(*shape, is_input=self.chance(0.3))

    def reshape(self, x, shape):
        return self.emit("reshape", x.value.reshape(shape), x=x, shape=shape)

    def transpose(self, x, perm):
        return self.emit("transpose", x.value.permute(perm), x=x, perm=perm)

    def linear(self, x, outputs):
        weight, bias = (
            self.random(outputs, x.shape[-1], scale=x.shape[-1] ** -0.5),
            self.random(outputs),
        )
        return self.emit(
            "linear", F.linear(x.value, weight.value, bias.value), x=x, weight=weight, bias=bias
        )

    def add_activation(self, x):
        op = self.pick(list(ACTIVATIONS))
        return self.emit(op, ACTIVATIONS[op](x.value), x=x)

    def add_clip(self, x):
        if self.chance():
            return self.emit("leaky_relu", F.leaky_relu(x.value, 0.25), x=x, alpha=0.25)
        return self.emit("clip", x.value.clamp(-1, 1.5), x=x, alpha=-1.0, beta=1.5)

    def add_arithmetic(self, x):
        op, other = self.pick(list(ARITHMETIC)), self.partner(x)
        left, right = (x, other) if self.chance() else (other, x)
        return self.emit(op, ARITHMETIC[op](left.value, right.value), x=left, y=right)

    def add_conv(self, x):
        rank = len(x.shape) - 2
        if rank not in (1, 2):
            return None
        channels = x.shape[1]
        groups = self.pick([1, 1, 1, channels, math.gcd(channels, 4)])
        outputs = self.pick([channels, groups * self.pick([1, 2, 3] if groups > 1 else SIZES)])
        taps, stride = self.pick([1, 1, 3, 3, 3, 5]), self.pick([1, 1, 1, 2])
        dilation = self.pick([1, 1, 1, 2])
        shape = (outputs, channels // groups, *[taps] * rank)
        args = {
            "weight": self.random(
                *shape, scale=math.prod(shape[1:]) ** -0.5, is_input=self.chance(0.1)
            )
        }
        if self.chance(0.7):
            args["bias"] = self.random(outputs)
        pad = taps // 2 * dilation
        value = getattr(F, f"conv{rank}d")(
            x.value,
            stride=stride,
            padding=pad,
            dilation=dilation,
            groups=groups,
            **{name: tensor.value for name, tensor in args.items()},
        )
        result = self.emit(
            "conv",
            value,
            x=x,
            strides=[stride] * rank,
            pad_type="custom",
            pad=[pad] * 2 * rank,
            dilations=[dilation] * rank,
            groups=groups,
            **args,
        )
        return self.with_epilogue(result)

    def with_epilogue(self, x):
        for step in [self.add_batch_norm, self.add_arithmetic, self.add_activation]:
            x = (self.chance(0.4) and step(x)) or x
        return x

    def add_batch_norm(self, x):
        if len(x.shape) < 3:
            return None
        mean, gamma, beta = (self.random(x.shape[1]) for _ in range(3))
        variance = self.rng.integers(2, 9, x.shape[1]) / 4
        value = F.batch_norm(
            x.value, mean.value, torch.tensor(variance), gamma.value, beta.value, eps=2**-10
        )
        variance = variance.astype(self.dtype.replace("fp", "float"))
        return self.emit(
            "batch_norm",
            value,
            x=x,
            mean=mean,
            variance=variance,
            gamma=gamma,
            beta=beta,
            epsilon=2.0**-10,
        )

    def add_pool(self, x):
        if len(x.shape) != 4:
            return None
        op, stride = self.pick(["max_pool", "avg_pool"]), self.pick([1, 2])
        value = getattr(F, f"{op}2d")(
            F.pad(x.value, [1] * 4, value=0 if op == "avg_pool" else -math.inf), 3, stride
        )
        return self.emit(
            op,
            value,
            x=x,
            kernel_sizes=[3, 3],
            strides=[stride] * 2,
            pad_type="custom",
            pad=[1] * 4,
        )

    def add_linear(self, x):
        return self.with_epilogue(self.linear(x, self.pick([*SIZES, *[x.shape[-1]] * 8])))

    def add_matmul(self, x):
        if len(x.shape) < 2:
            return None
        flip_x, flip_y = self.chance(0.3), self.chance()
        left = x.value.mT if flip_x else x.value
        shape = [*[self.pick([1, size]) for size in x.shape[:-2]], left.shape[-1], self.pick(SIZES)]
        if flip_y:
            shape[-2:] = shape[:-3:-1]
        y = self.random(*shape, scale=left.shape[-1] ** -0.5, is_input=self.chance())
        value = left @ (y.value.mT if flip_y else y.value)
        return self.with_epilogue(
            self.emit("matmul", value, x=x, y=y, transpose_x=flip_x, transpose_y=flip_y)
        )

    def add_attention(self, x):
        """Heads are split, attended to as one op or as its parts, and joined again."""
        x = self.add_layer_norm(x)
        batch, length = math.prod(x.shape[:-2]), math.prod(x.shape[-2:-1])
        if batch * length * length > MOST_ELEMENTS:
            return None
        heads, depth = self.pick([1, 2, 3]), self.pick([4, 16, 20])
        query, key, value = (
            self.transpose(
                self.reshape(self.linear(x, heads * depth), [batch, length, heads, depth]),
                [0, 2, 1, 3],
            )
            for _ in range(3)
        )
        mask = self.random(
            self.pick([1, batch]), 1, self.pick([1, length]), length, is_input=self.chance()
        )
        if self.chance(0.3):
            attended = F.scaled_dot_product_attention(
                query.value, key.value, value.value, mask.value
            )
            mixed = self.emit(
                "scaled_dot_product_attention",
                attended,
                query=query,
                key=key,
                value=value,
                attn_mask=mask,
            )
        else:
            scales_first = self.chance()
            if scales_first:
                query = self.emit("mul", query.value * 0.25, x=query, y=0.25)
            scores = self.emit(
                "matmul", query.value @ key.value.mT, x=query, y=key, transpose_y=True
            )
            if not scales_first:
                scores = self.emit("real_div", scores.value / 4, x=scores, y=4.0)
            if self.chance():
                scores = self.emit("add", scores.value + mask.value, x=scores, y=mask)
            weights = self.emit("softmax", scores.value.softmax(-1), x=scores, axis=-1)
            mixed = self.emit("matmul", weights.value @ value.value, x=weights, y=value)
        return self.reshape(self.transpose(mixed, [0, 2, 1, 3]), [batch, length, heads * depth])

    def add_layer_norm(self, x):
        axis = self.axis(x)
        gamma, beta = self.random(x.shape[axis], scale=0.7), self.random(x.shape[axis], scale=0.3)
        value = F.layer_norm(x.value.movedim(axis, -1), gamma.shape, gamma.value, beta.value, 0.125)
        return self.emit(
            "layer_norm",
            value.movedim(-1, axis),
            x=x,
            axes=[axis],
            gamma=gamma,
            beta=beta,
            epsilon=0.125,
        )

    def add_softmax(self, x):
        axis = self.axis(x)
        return self.emit("softmax", x.value.softmax(axis), x=x, axis=axis)

    def add_reduction(self, x):
        """The result goes back into `x`, as in a norm that is written out, or a gate."""
        axes = sorted({self.axis(x), self.axis(x)})
        op, function = self.pick([("reduce_mean", torch.mean), ("reduce_max", torch.amax)])
        reduced = self.emit(
            op, function(x.value, axes, keepdim=True), x=x, axes=axes, keep_dims=True
        )
        return self.emit("add", x.value + reduced.value, x=x, y=reduced)

    def add_transpose(self, x):
        return self.transpose(x, self.rng.permutation(len(x.shape)).tolist())

    def add_reshape(self, x):
        shape, axis = x.shape, self.axis(x)
        if len(shape) > 2 and self.chance():
            shape[axis : axis + 2] = [math.prod(shape[axis : axis + 2])]
        elif len(shape) < 5:
            factor = math.gcd(shape[axis], self.pick([1, 2, 3, 4]))
            shape[axis : axis + 1] = self.rng.permutation([factor, shape[axis] // factor]).tolist()
        return self.reshape(x, shape)

    def add_slice(self, x):
        axis = self.axis(x)
        begin, end, stride = [0] * len(x.shape), x.shape, [1] * len(x.shape)
        begin[axis] = int(self.rng.integers((end[axis] + 1) // 2))
        stride[axis] = self.pick([1, 1, 2])
        value = x.value[tuple(map(slice, begin, end, stride))]
        if self.chance(0.2):
            return self.emit("reverse", x.value.flip(axis), x=x, axes=[axis])
        return self.emit("slice_by_index", value, x=x, begin=begin, end=end, stride=stride)

    def add_split(self, x):
        axis = self.axis(x)
        if x.shape[axis] < 2:
            return None
        sizes = [x.shape[axis] // 2, (x.shape[axis] + 1) // 2]
        return self.pick(
            self.emit_all("split", x.value.split(sizes, axis), x=x, split_sizes=sizes, axis=axis)
        )

    def add_concat(self, x):
        axis = self.axis(x)

        def rest(tensor):
            return len(tensor.shape), tensor.shape[:axis], tensor.shape[axis + 1 :]

        other = self.pick([tensor for tensor in [x, *self.tensors] if rest(tensor) == rest(x)])
        return self.emit(
            "concat", torch.cat([other.value, x.value], axis), values=(other, x), axis=axis
        )

    def add_pad(self, x):
        return self.emit(
            "pad", F.pad(x.value, [1, 2], value=0.5), x=x, pad=[1, 2], constant_val=0.5
        )

    def grow(self, steps):
        """Gives the outputs: whatever has no user, and a few values that have."""
        methods = [name for name in dir(self) if name.startswith("add_")]
        methods += ["add_conv"] * 3 + ["add_arithmetic", "add_transpose"] * 2
        shape = [self.pick([1, 1, 2]), *(self.pick(SIZES[3:]) for _ in range(self.pick([2, 3, 3])))]
        x = first = self.random(*shape, is_input=True)
        for _ in range(steps):
            if self.chance(0.2) or x.value.numel() > MOST_ELEMENTS:
                x = self.pick(
                    [first, *(t for t in self.tensors if t.value.numel() <= MOST_ELEMENTS)]
                )
            if x.value.abs().max() > 12:  # keeps later ops from magnifying rounding
                x = self.emit("tanh", x.value.tanh(), x=x)
            x = getattr(self, self.pick(methods))(x) or x
        return [t for t in self.tensors if t in self.unused or self.chance(0.05)]


def check_graphs(run_model, folder, seeds, dtype, environments):
    """Several graphs share a program, since starting the tool costs more than running one."""
    program = Program()
    outputs = [(seed, t) for seed in seeds for t in Graph(program, seed, dtype).grow(steps=12)]
    model = program.returns(*(tensor.var for _, tensor in outputs)).save(folder)
    for environment in environments:
        results = run_model(model, program.arrays, env=environment)
        wrong = []
        for seed, tensor in outputs:
            want = tensor.value.numpy()
            error = np.abs(results[tensor.var.name] - want).max() / max(np.abs(want).max(), 1)
            if not error <= TOLERANCE[dtype]:
                wrong.append(f"seed {seed}: {tensor.var.name} is off by {error:.2g}")
        if wrong:
            save_arrays(folder / "inputs", program.arrays)
            save_arrays(folder / "expected", {t.var.name: t.value.numpy() for _, t in outputs})
            pytest.fail(f"in {folder} {environment}:\n" + "\n".join(wrong), pytrace=False)


@pytest.mark.parametrize(("dtype", "first_seed"), [("fp32", 0), ("fp16", 100)])
def test_random_graphs(run_model, tmp_path, dtype, first_seed):
    check_graphs(run_model, tmp_path, range(first_seed, first_seed + 25), dtype, [{}])


@pytest.mark.long
@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
@pytest.mark.parametrize("first_seed", range(1000, 1300, 25))
def test_many_random_graphs(run_model, tmp_path, dtype, first_seed):
    seeds = range(first_seed, first_seed + 25)
    check_graphs(run_model, tmp_path, seeds, dtype, EACH_INSTRUCTION_SET)
