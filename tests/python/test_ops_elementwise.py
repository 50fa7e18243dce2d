"""Elementwise ops, activations and casts against NumPy and PyTorch."""

import numpy as np
import torch
import torch.nn.functional as F

from support.oracle import Case, Data, Numbers, check_cases, each_precision, each_source
from support.oracle import torch_oracle as on_tensors

INF = float("inf")
INT_MIN = -(2**31)
INT_MAX = 2**31 - 1
EDGES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 6.0]
EXTREMES = Data([-INF, -6e4, -200.0, -90.0, -20.0, 20.0, 90.0, 200.0, 6e4, INF, np.nan])
SHAPE_PAIRS = [
    ((3, 5, 37), (3, 5, 37)),
    ((2, 1, 19), (7, 1)),
    ((), (4, 9)),
    ((2, 17, 3, 3), (1, 17, 1, 1)),
    ((2, 1, 3, 1, 2), (4, 1, 5, 1)),
    ((), ()),
    ((3, 0, 2), (1, 2)),
]

PLAIN = {
    "abs": torch.abs,
    "acos": torch.acos,
    "asin": torch.asin,
    "atan": torch.atan,
    "atanh": torch.atanh,
    "ceil": torch.ceil,
    "cos": torch.cos,
    "cosh": torch.cosh,
    "erf": torch.erf,
    "exp": torch.exp,
    "exp2": torch.exp2,
    "floor": torch.floor,
    "gelu": F.gelu,
    "relu": F.relu,
    "relu6": F.relu6,
    "round": torch.round,
    "sigmoid": torch.sigmoid,
    "sign": torch.sign,
    "silu": F.silu,
    "sin": torch.sin,
    "sinh": torch.sinh,
    "softplus": lambda x: F.softplus(x, threshold=40),
    "softsign": F.softsign,
    "sqrt": torch.sqrt,
    "square": torch.square,
    "tan": torch.tan,
    "tanh": torch.tanh,
}
WITH_ALPHA = {
    "elu": lambda x, alpha: F.elu(x, alpha),
    "leaky_relu": lambda x, alpha: F.leaky_relu(x, alpha),
    "threshold": lambda x, alpha: x.clamp(min=alpha),
    "thresholded_relu": lambda x, alpha: x * (x >= alpha),
}
WITH_ALPHA_AND_BETA = {
    "clamped_relu": lambda x, alpha, beta: F.leaky_relu(x, alpha).clamp(max=beta),
    "clip": lambda x, alpha, beta: x.clamp(alpha, beta),
    "linear_activation": lambda x, alpha, beta: alpha * x + beta,
    "scaled_tanh": lambda x, alpha, beta: alpha * torch.tanh(beta * x),
    "sigmoid_hard": lambda x, alpha, beta: (alpha * x + beta).clamp(0, 1),
}
WITH_EPSILON = {
    "inverse": (np.reciprocal, 1e-4),
    "log": (np.log, 1e-45),
    "rsqrt": (lambda x: x**-0.5, 1e-12),
}
GELU_MODES = {
    "EXACT": F.gelu,
    "TANH_APPROXIMATION": lambda x: F.gelu(x, approximate="tanh"),
    "SIGMOID_APPROXIMATION": lambda x: x * torch.sigmoid(1.702 * x),
}
ARITHMETIC = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "floor_div": np.floor_divide,
    "mod": np.mod,
    "maximum": np.maximum,
    "minimum": np.minimum,
}
COMPARISONS = {
    "equal": np.equal,
    "not_equal": np.not_equal,
    "greater": np.greater,
    "greater_equal": np.greater_equal,
    "less": np.less,
    "less_equal": np.less_equal,
}
LOGIC = {"logical_and": np.logical_and, "logical_or": np.logical_or, "logical_xor": np.logical_xor}
NUMPY_DTYPES = {"fp16": "float16", "fp32": "float32"}


def unary(op, function, x, **fixed):
    return Case(op, on_tensors(lambda x, **_: function(x)), x=x, **fixed)


def binary(op, function, x, y):
    return Case(op, lambda x, y: function(x, y), x=x, y=y)


def unary_cases(numbers, precision):
    x = Data(np.append(numbers.rng.uniform(-7, 7, 123), EDGES).reshape(7, 19))
    small = numbers.uniform(-1, 1, 67)
    for op, function in PLAIN.items():
        yield unary(op, function, x)
        yield unary(op, function, small)
    for op in ["exp", "erf", "relu", "relu6", "sigmoid", "softplus", "tanh", "abs", "sqrt"]:
        for value in EXTREMES.values:  # each alone, so that a large result excuses no other
            yield unary(op, PLAIN[op], Data([value]))
    for op in ["gelu", "silu"]:
        yield unary(op, PLAIN[op], Data([-6e4, -200.0, -90.0, 1.0]))
        yield unary(op, PLAIN[op], Data([90.0, 200.0, 6e4]))
    for mode, function in GELU_MODES.items():
        yield unary("gelu", function, x, mode=mode)
    for op, function in WITH_ALPHA.items():
        for alpha in [0.5, 1.5, -0.3]:
            yield Case(op, on_tensors(function), x=x, alpha=alpha)
    for op, function in WITH_ALPHA_AND_BETA.items():
        for alpha, beta in [(0.2, 0.5), (-1.3, 2.0)]:
            yield Case(op, on_tensors(function), x=x, alpha=alpha, beta=beta)
    for alpha, beta in [(-INF, 1.0), (0.0, INF), (-INF, INF)]:
        yield Case("clip", on_tensors(WITH_ALPHA_AND_BETA["clip"]), x=x, alpha=alpha, beta=beta)
    for op, (function, default) in WITH_EPSILON.items():
        rounded = float(np.array(default, precision))  # 0 for log and rsqrt in fp16
        for operand in [numbers.uniform(0.01, 9, 45), Data([0.0])]:
            yield Case(op, lambda x, f=function, e=rounded: f(x + e), x=operand)
            yield Case(op, lambda x, epsilon, f=function: f(x + epsilon), x=operand, epsilon=0.25)
    integers = Data(np.array([INT_MIN, -70000, -3, 0, 1, 46341, INT_MAX], np.int32))
    for op, function in {"abs": np.abs, "sign": np.sign, "square": np.square}.items():
        yield Case(op, lambda x, f=function: f(x), x=integers)
    yield unary("logical_not", torch.logical_not, numbers.flags(3, 11))
    yield unary("relu", F.relu, numbers.normal(2, 0, 3))
    yield unary("tanh", torch.tanh, numbers.normal())


def channel_cases(numbers):
    def softplus(x, alpha, beta):
        shape = (-1,) + (1,) * (x.ndim - 2)
        return alpha.reshape(shape) * np.logaddexp(0, beta.reshape(shape) * x)

    for shape in [(2, 5, 7), (1, 5, 5, 5), (2, 5, 2, 3, 4)]:
        x, alpha, beta = numbers.normal(*shape), numbers.weight(5), numbers.weight(5)
        yield Case("prelu", on_tensors(lambda x, alpha: F.prelu(x, alpha)), x=x, alpha=alpha)
        yield Case("softplus_parametric", softplus, x=x, alpha=alpha, beta=beta)


def cast_cases(numbers, precision):
    def cast(x, dtype):
        return x.astype(NUMPY_DTYPES.get(dtype, dtype))

    for dtype in ["fp16", "fp32", "int32", "int16", "int8", "bool"]:
        yield Case("cast", cast, x=Data([-100.7, -1.5, -0.9, 0.0, 0.9, 2.5, 99.99]), dtype=dtype)
        yield Case("cast", cast, x=numbers.integers(-128, 128, 3, 13), dtype=dtype)
        yield Case("cast", cast, x=numbers.flags(9), dtype=dtype)
    for dtype in ["uint8", "uint16"]:
        yield Case("cast", cast, x=numbers.uniform(0, 255, 41), dtype=dtype)
        yield Case("cast", cast, x=numbers.integers(0, 256, 41, dtype=dtype), dtype="fp32")
    ties = np.array([1 + 2**-11, 1 + 3 * 2**-11, 65519, 65520, 2**-25, 1e-7], np.float32)
    for value in ties:
        yield Case("cast", cast, x=Data(value), dtype="fp16")
    # MIL leaves these open; anekit saturates, and takes NaN as 0.
    unbounded = Data(np.array([np.nan, INF, -INF], precision))
    yield Case("cast", lambda **_: [np.int32([0, INT_MAX, INT_MIN])], x=unbounded, dtype="int32")


def binary_cases(numbers):
    for left, right in SHAPE_PAIRS:
        x, y = numbers.normal(*left), numbers.uniform(0.5, 2, *right)
        for op in ["add", "sub", "mul", "maximum", "minimum"]:
            yield binary(op, ARITHMETIC[op], x, y)
            yield binary(op, ARITHMETIC[op], y, x.values)
        yield binary("real_div", np.divide, x, y)
        yield binary("pow", np.power, y, x)
        yield binary("less", np.less, x, y)
        for op, function in LOGIC.items():
            yield binary(op, function, numbers.flags(*left), numbers.flags(*right))
    quarters = numbers.integers(-30, 30, 23, 1).values / 4
    divisors = Data([-2.5, -1.0, 0.5, 2.0, 3.25])
    special = np.array([-INF, -1.0, 0.0, 2.0, INF, np.nan])
    integers = np.array([INT_MIN, -7, -2, -1, 0, 1, 2, 7, 2**24 + 1, INT_MAX], np.int32)
    for op, function in (ARITHMETIC | COMPARISONS).items():
        yield binary(op, function, Data(quarters), divisors)
        for row in integers:
            yield binary(op, function, Data(row), Data(integers))
        if op not in ["floor_div", "mod"]:
            yield binary(op, function, Data(special[:, None]), Data(special))
    yield binary("real_div", np.divide, Data(special[:, None]), Data(special))
    yield binary("equal", np.equal, numbers.flags(17), numbers.flags(17))
    for exponent in [2.0, 3.0, -1.0, 1.0, 0.0, 0.5, -0.5]:
        yield binary("pow", np.power, Data(np.append(quarters, 0.0)), exponent)
    yield binary("pow", np.power, numbers.integers(-9, 9, 12, 1), numbers.integers(0, 14, 5))


def select_cases(numbers):
    def select(cond, a, b):
        return np.where(cond, a, b)

    yield Case("select", select, cond=numbers.flags(5, 1, 9), a=numbers.normal(3, 1), b=0.5)
    yield Case("select", select, cond=numbers.flags(33), a=-INF, b=numbers.normal(4, 33))
    yield Case("select", select, cond=numbers.flags(), a=EXTREMES, b=numbers.normal(2, 1))
    integers = numbers.integers(INT_MIN, INT_MAX, 2, 21)
    yield Case("select", select, cond=numbers.flags(21), a=integers, b=7)
    yield Case("select", select, cond=numbers.flags(9), a=numbers.flags(9), b=numbers.flags(9))


def cases(precision="float32"):
    numbers = Numbers(1)
    yield from unary_cases(numbers, precision)
    yield from channel_cases(numbers)
    yield from cast_cases(numbers, precision)
    yield from binary_cases(numbers)
    yield from select_cases(numbers)


@each_precision
@each_source
def test_elementwise_ops(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(precision), precision, folded)
