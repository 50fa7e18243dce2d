"""Seeded random graphs of the ops that the HWX compiler lowers, with odd shapes."""

from collections.abc import Callable
from math import prod

import numpy as np

from support.apple_programs import int8_weights, requantize
from support.mil_text import Program, Var

SIZES = [1, 1, 2, 3, 4, 5, 6, 7, 8, 9, 12, 13, 17, 24, 33, 40, 67]
MOST_ELEMENTS = 20_000
MOST_REVERSED = 1024
PLAIN_FUNCTIONS = ["relu", "sigmoid", "tanh", "silu", "erf", "abs", "relu6", "softsign"]
REDUCTIONS = ["sum", "mean", "max", "min", "l1_norm", "l2_norm", "sum_square", "log_sum_exp"]


def dims(x: Var) -> list[int]:
    return [int(size) for size in x.shape]


class RandomGraph:
    """`exact` holds the outputs that must match bit for bit; `close` those that hold a sum."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)
        self.program = Program()
        self.inputs: dict[str, np.ndarray] = {}
        x = self.input(self.shape(self.pick([1, 2, 3, 4, 4, 4, 4, 5])))
        self.values = [x]
        steps: list[Callable[[Var], Var]] = [
            *(self.conv, self.conv, self.int8_chain, self.linear, self.matmul),
            *(self.binary, self.binary, self.unary, self.convert),
            *(self.transpose, self.reshape, self.blocks, self.slice, self.grow, self.mirror),
        ]
        for _ in range(self.number(2, 7)):
            if prod(dims(x)) > MOST_ELEMENTS:
                break
            x = steps[self.number(0, len(steps) - 1)](x)
            self.values.append(x)
        self.exact = list({y.name: y for y in (self.values[len(self.values) // 2], x)}.values())
        self.close = [self.along_axes(x)] if self.number(0, 1) else []
        if self.close and self.number(0, 1):
            self.exact.pop()
        self.program.returns(*self.exact, *self.close)

    def number(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def pick(self, choices: list[int]) -> int:
        return choices[self.number(0, len(choices) - 1)]

    def word(self, choices: list[str]) -> str:
        return choices[self.number(0, len(choices) - 1)]

    def shape(self, rank: int) -> list[int]:
        while prod(shape := [self.pick(SIZES) for _ in range(rank)]) > MOST_ELEMENTS // 4:
            pass
        return shape

    def normal(self, shape: list[int], scale: float = 1) -> np.ndarray:
        return np.asarray(self.rng.standard_normal(shape) * scale + 0.1 * scale, np.float16)

    def input(self, shape: list[int], scale: float = 1) -> Var:
        x = self.program.input(shape)
        self.inputs[x.name] = self.normal(shape, scale)
        return x

    def operand(self, shape: list[int], scale: float = 1) -> Var:
        if shape and self.number(0, 1):
            return self.input(shape, scale)
        return self.program.const(self.normal(shape, scale))

    def reshaped(self, x: Var, shape: list[int]) -> Var:
        return self.program.op("reshape", shape, x=x, shape=shape)

    def factors(self, count: int, rank: int) -> list[int]:
        shape = [1] * rank
        factor = 2
        while count > 1:
            while count % factor:
                factor += 1
            shape[self.number(0, rank - 1)] *= factor
            count //= factor
        return shape

    def image(self, x: Var) -> Var:
        return x if len(x.shape) == 4 else self.reshaped(x, self.factors(prod(dims(x)), 4))

    def bias(self, count: int) -> dict[str, np.ndarray]:
        return {"bias": self.normal([count])} if self.number(0, 1) else {}

    def conv(self, x: Var) -> Var:
        x = self.image(x)
        batch, channels, *sides = dims(x)
        groups = self.pick([1, 1, channels, self.factors(channels, 2)[0]])
        filters = groups * self.pick(SIZES if groups == 1 else [1, 1, 2, 3])
        taps = [self.pick([1, 1, 2, 3, 3, 5]) for _ in sides]
        strides = [self.pick([1, 1, 1, 2, 2, 3]) for _ in sides]
        dilations = [self.pick([1, 1, 1, 2]) for _ in sides]
        pads, result = [], [batch, filters]
        for side, tap, stride, dilation in zip(sides, taps, strides, dilations, strict=True):
            span = (tap - 1) * dilation + 1
            before = self.number(0, span - 1)
            after = max(self.number(0, span - 1), span - side - before)
            pads += [before, after]
            result.append((side + before + after - span) // stride + 1)
        shape = [filters, channels // groups, *taps]
        return self.program.conv(
            x,
            self.normal(shape, prod(shape[1:]) ** -0.5),
            op="conv",
            result=result,
            pad_type="custom",
            pad=pads,
            strides=strides,
            dilations=dilations,
            groups=groups,
            **self.bias(filters),
        )

    def step_size(self) -> np.float16:
        return np.float16(self.rng.uniform(0.01, 0.06))

    def int8_chain(self, x: Var) -> Var:
        x = self.image(x)
        for layer in range(self.number(1, 3)):
            if layer or self.number(0, 1):
                x = requantize(self.program, x, self.step_size())
            side = self.pick([1, 1, 3])
            shape = [self.pick(SIZES[2:]), dims(x)[1], side, side]
            scales = self.rng.uniform(0.5, 1, self.pick([1, shape[0]])) / 70
            codes = self.rng.integers(-127, 128, shape).astype(np.int8)
            weight = int8_weights(self.program, codes, scales * prod(shape[1:]) ** -0.5)
            x = self.program.conv(x, weight, "conv", **self.bias(shape[0]))
            x = self.program.same("relu", x) if self.number(0, 1) else x
        return x

    def linear(self, x: Var) -> Var:
        x = x if len(x.shape) < 5 else self.image(x)
        *outer, depth = dims(x)
        count = self.pick(SIZES)
        args = {"x": x, "weight": self.normal([count, depth], depth**-0.5), **self.bias(count)}
        return self.program.op("linear", [*outer, count], "fp16", None, **args)

    def matmul(self, x: Var) -> Var:
        x = x if 1 < len(x.shape) < 5 else self.image(x)
        *batch, rows, depth = dims(x)
        flips = [bool(self.number(0, 1)), bool(self.number(0, 1))]
        rows, depth = (depth, rows) if flips[0] else (rows, depth)
        count = self.pick(SIZES)
        outer = [self.pick([1, size]) for size in batch][self.number(0, len(batch)) :]
        y = self.operand(outer + ([count, depth] if flips[1] else [depth, count]), depth**-0.5)
        if self.number(0, 1):
            shape, flags = [*batch, rows, count], flips
        else:
            shape, flags, x, y = [*batch, count, rows], [not flips[1], not flips[0]], y, x
        return self.program.op(
            "matmul", shape, x=x, y=y, transpose_x=flags[0], transpose_y=flags[1]
        )

    def binary(self, x: Var) -> Var:
        op = self.word(["add", "sub", "mul", "maximum", "minimum", "real_div"])
        shape = [self.pick([1, size]) for size in dims(x)][self.pick([0, 0, 1, 9]) :]
        y = self.operand(shape)
        twins = [value for value in self.values if dims(value) == dims(x)]
        y = twins[0] if twins and self.number(0, 2) == 0 else y
        if op == "real_div":
            y = self.program.same("add", self.program.same("abs", self.input(shape or [1])), y=0.5)
        elif self.number(0, 1):
            return self.program.op(op, x.shape, x=y, y=x)
        return self.program.same(op, x, y=y)

    def unary(self, x: Var) -> Var:
        same = self.program.same
        match self.number(0, 8):
            case 0:
                return same("gelu", x, mode=self.word(["EXACT", "SIGMOID_APPROXIMATION"]))
            case 1:
                return same(self.word(["exp", "exp2", "square"]), same("tanh", x))
            case 2:
                return same(self.word(["log", "rsqrt", "inverse"]), same("abs", x), epsilon=0.25)
            case 3:
                op = self.word(["clip", "linear_activation", "scaled_tanh", "sigmoid_hard"])
                return same(op, x, alpha=0.3, beta=0.7)
            case 4:
                return same(
                    self.word(["leaky_relu", "threshold", "thresholded_relu"]), x, alpha=0.1
                )
            case 5:
                return same("sqrt", same("relu", x))
        return same(self.word(PLAIN_FUNCTIONS), x)

    def convert(self, x: Var) -> Var:
        dtype = self.word(["int8", "uint8"])
        axis = self.number(0, len(x.shape) - 1)
        zero = np.asarray(self.number(0, 100), dtype)
        args: dict[str, object] = {"scale": self.step_size(), "zero_point": zero}
        if self.number(0, 1) and dims(x)[axis] > 1:
            scales = np.array([self.step_size() for _ in range(dims(x)[axis])])
            args = {"scale": scales, "zero_point": np.full(scales.shape, zero), "axis": axis}
        codes = self.program.op(
            "quantize", x.shape, dtype, None, input=x, output_dtype=dtype, **args
        )
        y = self.program.op("dequantize", x.shape, "fp16", None, input=codes, **args)
        return self.program.same("add", y, y=0.25)

    def transpose(self, x: Var) -> Var:
        perm = [int(axis) for axis in self.rng.permutation(len(x.shape))]
        return self.program.op("transpose", [x.shape[axis] for axis in perm], x=x, perm=perm)

    def reshape(self, x: Var) -> Var:
        return self.reshaped(x, self.factors(prod(dims(x)), self.number(1, 5)))

    def blocks(self, x: Var) -> Var:
        x = self.image(x)
        block = self.pick([2, 2, 3, 4])
        batch, channels, height, width = dims(x)
        is_pixel = self.number(0, 3) == 0
        if height % block == 0 and width % block == 0:
            shape = [batch, channels * block**2, height // block, width // block]
            return self.program.op("space_to_depth", shape, x=x, block_size=block)
        count = self.pick([1, 2, 3])
        x = self.program.conv(x, self.normal([count * block**2, channels, 1, 1], channels**-0.5))
        x = self.program.same("abs", x) if self.number(0, 1) else x
        shape = [batch, count, height * block, width * block]
        if is_pixel:
            return self.program.op("pixel_shuffle", shape, x=x, upscale_factor=block)
        return self.program.op("depth_to_space", shape, x=x, block_size=block)

    def slice(self, x: Var) -> Var:
        begin = [self.pick([0, self.number(0, size - 1)]) for size in dims(x)]
        stride = [self.pick([1, 1, 2]) for _ in begin]
        shape = [len(range(*span)) for span in zip(begin, dims(x), stride, strict=True)]
        return self.program.op(
            "slice_by_index", shape, x=x, begin=begin, end=dims(x), stride=stride
        )

    def grow(self, x: Var) -> Var:
        shape = dims(x)
        axis = self.number(0, len(shape) - 1)
        match self.number(0, 3):
            case 0:
                reps = [1 + (other == axis) for other in range(len(shape))]
                shape[axis] *= 2
                return self.program.op("tile", shape, x=x, reps=reps)
            case 1:
                x = self.image(x)
                shape = [*dims(x)[:2], dims(x)[2] + 1, dims(x)[3] + 3]
                pad = [0, 0, 0, 0, 1, 0, 2, 1]
                return self.program.op(
                    "pad", shape, x=x, pad=pad, mode="constant", constant_val=0.0
                )
            case 2:
                x = self.image(x)
                shape = [*dims(x)[:2], *((side + 1) // 2 for side in dims(x)[2:])]
                window = {"kernel_sizes": [3, 3], "strides": [2, 2], "pad": [1, 1, 1, 1]}
                return self.program.op(
                    "max_pool",
                    shape,
                    "fp16",
                    None,
                    x=x,
                    pad_type="custom",
                    ceil_mode=False,
                    **window,
                )
        shape[axis] = self.pick(SIZES[:8])
        y = self.input(shape)
        shape = [*shape[:axis], shape[axis] + dims(x)[axis], *shape[axis + 1 :]]
        return self.program.op("concat", shape, values=(x, y), axis=axis, interleave=False)

    def mirror(self, x: Var) -> Var:
        """Ops that copy the tensor's own elements into another order, or more than once."""
        kind = self.word(["reverse", "reflect", "replicate", "upsample"])
        if kind == "reverse":
            axis = self.number(0, len(x.shape) - 1)
            return self.program.same(kind, x, axes=[axis]) if dims(x)[axis] <= MOST_REVERSED else x
        x = self.image(x)
        batch, channels, height, width = dims(x)
        if kind == "upsample":
            rows, columns = self.number(1, 3), self.number(1, 2)
            shape = [batch, channels, height * rows, width * columns]
            return self.program.op(
                "upsample_nearest_neighbor",
                shape,
                x=x,
                scale_factor_height=rows,
                scale_factor_width=columns,
            )
        pad = [self.number(0, min(side - 1, 3)) for side in (height, height, width, width)]
        shape = [batch, channels, height + sum(pad[:2]), width + sum(pad[2:])]
        return self.program.op("pad", shape, x=x, pad=pad, mode=kind)

    def along_axes(self, x: Var) -> Var:
        rank = len(x.shape)
        axes = sorted({self.number(0, rank - 1) for _ in range(self.number(1, 3))})
        match self.number(0, 3):
            case 0:
                return self.program.same("softmax", x, axis=axes[0])
            case 1:
                line = [dims(x)[axis] for axis in axes]
                gain, offset = self.normal(line), self.normal(line)
                return self.program.same(
                    "layer_norm", x, axes=axes, gamma=gain, beta=offset, epsilon=1e-3
                )
        keeps = bool(self.number(0, 1)) or len(axes) == rank
        shape = [1 if axis in axes else size for axis, size in enumerate(dims(x))]
        shape = shape if keeps else [size for axis, size in enumerate(shape) if axis not in axes]
        op = f"reduce_{self.word(REDUCTIONS)}"
        return self.program.op(op, shape, x=x, axes=axes, keep_dims=keeps)
