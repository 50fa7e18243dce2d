"""`sim` against results recorded on Apple's hardware."""

import re
from functools import cache

import numpy as np
import pytest

from support.arithmetic import erf, gelu, sigmoid
from support.corpus import corpus_rows, read_table
from support.mil_text import Program
from support.sim import run_on_sim

TABLE = "data/numerics-probes.tsv"
PROBES_A_PROGRAM = 100
PADDED_CHANNELS = 64

# Observations that no known rule explains, with what `sim` gives. docs/numerics.md lists them.
KNOWN_DIFFERENCES = {
    "p204": 16.015625,
    "p212": 4100,
    "p346": -0.059906005859375,
    "p347": 5120,
    "p352": 16,
    "p353": 16,
    "p354": 16,
    "p355": 16,
    "p359": 2050,
    "p383": -0.000754,
    "p384": -0.001704,
}

# Legalizing rewrites these to avoid a fault, so only the program as written matches.
MENDED = {"slice", "softplus", "layer_norm"}


def rows_where(condition):
    rows = corpus_rows(TABLE, "id")
    return [row for row in rows if row.values[0] is None or condition(row.values[0])]


def is_vector(row):
    return not row["inputs"].startswith(("grid=", "recipe="))


def arguments_of(row):
    return dict(item.split("=") for item in row["inputs"].split())


def chips_of(row):
    return sorted({name.split()[0].lower() for name in row["chip"].split(",")})


def half(text):
    return np.uint16(int(text, 16)).view(np.float16) if text.startswith("0x") else np.float16(text)


def vector(text):
    """Reads `1,2*3,(4,5)*2`."""
    parts = []
    for group, single, count in re.findall(r"(?:\(([^)]*)\)|([^,*]+))(?:\*(\d+))?", text):
        parts.append(
            np.tile([half(item) for item in (group or single).split(",")], int(count or 1))
        )
    return np.concatenate(parts)


def padded(values):
    return np.pad(values, (0, max(PADDED_CHANNELS - len(values), 0)))


class Probes:
    """A program with one independent branch for each probe."""

    def __init__(self):
        self.program = Program()
        self.inputs = {}

    def input(self, values, shape):
        variable = self.program.input(shape)
        self.inputs[variable.name] = values.reshape(shape)
        return variable

    def conv(self, x, weights, bias):
        extra = {"bias": vector(bias)} if bias else {}
        x = self.input(x, (1, len(x), 1, 1))
        return self.program.conv(x, weights.reshape(x.shape), **extra)

    def quantized(self, x, scale):
        scale = np.float16(scale)
        codes = self.program.op(
            "quantize", x.shape, "int8", input=x, scale=scale, output_dtype="int8"
        )
        return self.program.op("dequantize", x.shape, input=codes, scale=scale)

    def conv_w8a8(self, given):
        """Sums over more than 8192 terms put the rest in kernel rows."""
        codes = vector(given["wq"]).astype(np.int8)
        shape = (1, 8192, len(codes) // 8192, 1)
        x = self.quantized(self.input(vector(given["xq"]) / 256, shape), 1 / 256)
        scale = np.full((1, 1, 1, 1), float(given["scale"]) * 256, np.float16)
        weights = self.program.op(
            "constexpr_blockwise_shift_scale", shape, data=codes.reshape(shape), scale=scale
        )
        return self.program.conv(x, weights, pad_type="valid", result=(1, 1, 1, 1))

    def add(self, op, given):
        if op == "conv_w8a8":
            return self.conv_w8a8(given)
        values = vector(given["x"])
        if op == "conv":
            return self.conv(padded(values), padded(vector(given["w"])), given.get("bias"))
        if op == "conv_one_input_channel":
            return self.conv(values, vector(given["w"]), None)
        program = self.program
        x = self.input(values, (1, len(values)))
        if op == "linear":
            weights = vector(given["w"])[None]
            return program.op(op, (1, 1), x=x, weight=weights, bias=np.zeros(1))
        if op == "matmul":
            return program.matmul(x, vector(given["w"])[:, None])
        if op in ("reduce_sum", "sum_route_unknown"):
            return program.op("reduce_sum", (1, 1), x=x, axes=[1], keep_dims=True)
        if op == "slice":
            begin = int(given["begin_w"])
            size = [1, len(values) - begin]
            return program.op("slice_by_size", size, x=x, begin=[0, begin], size=size)
        if op == "quantize_dequantize":
            return self.quantized(x, given["scale"])
        if "y" in given:
            return program.same(op, x, y=self.input(vector(given["y"]), x.shape))
        return unary(program, op, x, given)


def unary(program, op, x, given):
    settings = {"gelu": {"mode": "EXACT"}, "softmax": {"axis": -1}}.get(op, {})
    if op in ("log", "rsqrt", "inverse"):
        settings = {"epsilon": float(given.get("epsilon", 0))}
    return program.same(op, x, **settings)


@pytest.fixture(scope="module")
def results_on(anekit, corpus):
    table = list(filter(is_vector, read_table(corpus / TABLE)))

    @cache
    def run(chip, flags):
        rows = [row for row in table if chip in chips_of(row)]
        results = {}
        for first in range(0, len(rows), PROBES_A_PROGRAM):
            probes = Probes()
            part = rows[first : first + PROBES_A_PROGRAM]
            outputs = [probes.add(row["op"], arguments_of(row)) for row in part]
            program = probes.program.returns(*outputs)
            arrays = run_on_sim(anekit, program, probes.inputs, "--chip", chip, *flags)
            results.update(
                {row["id"]: array.ravel() for row, array in zip(part, arrays, strict=True)}
            )
        return results

    return run


def check_observation(row, result):
    if row["id"] in KNOWN_DIFFERENCES:
        assert row["status"] in ("open", "disputed")
        assert result[0] == np.float16(KNOWN_DIFFERENCES[row["id"]])
    elif row["observed"] == "finite":
        assert np.isfinite(result).all()
    elif row["observed"] == "inf at the large element":
        given = arguments_of(row)
        assert np.array_equal(np.isinf(result), vector(given["x"])[int(given["begin_w"]) :] != 0)
    else:
        assert result.view(np.uint16).tolist() == vector(row["observed"]).view(np.uint16).tolist()


@pytest.mark.parametrize("row", rows_where(is_vector))
def test_single_values(row, results_on):
    for chip in chips_of(row):
        check_observation(row, results_on(chip, ("--as-written",))[row["id"]])
        if row["op"] not in MENDED:
            check_observation(row, results_on(chip, ())[row["id"]])


FUNCTIONS = {
    "sigmoid": sigmoid,
    "gelu": gelu,
    "silu": lambda x: x * sigmoid(x),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "inverse": lambda x: 1 / x,
    "erf": erf,
}


@pytest.mark.parametrize("row", rows_where(lambda row: row["inputs"].startswith("grid=")))
def test_largest_error_of_each_table(row, anekit):
    given = arguments_of(row)
    spacing, low, high = given["grid"].split(":")
    spread = np.linspace if spacing == "lin" else np.geomspace
    points = np.unique(spread(float(low), float(high), 524288).astype(np.float16))
    points = np.resize(points, (1, 16, 64, 64))
    program = Program()
    x = program.input(points.shape)
    program.returns(unary(program, row["op"], x, given))
    (result,) = run_on_sim(anekit, program, {x.name: points}, "--chip", chips_of(row)[0])
    exact = (FUNCTIONS.get(row["op"]) or getattr(np, row["op"]))(points.astype(float))
    error = np.abs(result - exact).max()
    assert float(f"{error:.3e}") == float(row["observed"].removeprefix("max_abs_err="))


def draw(generator, shape, kept=None):
    """The first `kept` items of a draw, made an item at a time to spare memory."""
    items = np.empty((kept or shape[0], *shape[1:]), np.float32)
    for index in range(shape[0]):
        item = generator.standard_normal(shape[1:])
        if index < len(items):
            items[index] = item
    return items


def gemm_recipe(program, _, given):
    size = int(given["n"])
    generator = np.random.default_rng(0)
    root = np.float32(np.sqrt(size))
    x = draw(generator, (size, size), 256) / root
    weights = draw(generator, (size, size)) / root
    program.returns(
        program.op(
            "linear",
            x.shape,
            x=program.input(x.shape),
            weight=weights.astype(np.float16),
            bias=np.zeros(size),
        )
    )
    return x, np.hstack([x @ part.T.astype(float) for part in np.split(weights, 8)])


def conv3_recipe(program, _, given):
    channels = int(given["c"])
    generator = np.random.default_rng(1)
    x = draw(generator, (int(given["batch"]), channels, 64, 64), 1)
    weights = draw(generator, (channels, channels, 3, 3)) * np.sqrt(2 / (9 * channels))
    program.returns(program.conv(program.input(x.shape), weights))
    image = np.pad(x[0].astype(float), ((0, 0), (1, 1), (1, 1)))
    return x, sum(
        np.tensordot(weights[:, :, row, column], image[:, row : row + 64, column : column + 64], 1)
        for row in range(3)
        for column in range(3)
    )


def rows_recipe(program, op, given):
    generator = np.random.default_rng(11)
    x = {count: draw(generator, (count, 4096)) for count in (64, 256)}[int(given["rows"])]
    variable = program.input(x.shape)
    if op == "reduce_sum":
        program.returns(program.op(op, (len(x),), x=variable, axes=[1], keep_dims=False))
        return x, x.sum(-1)
    if op == "layer_norm":
        gain, offset = 0.1 * draw(np.random.default_rng(13), (2, 4096))
        gain += 1
        affine = {"gamma": gain.astype(np.float16), "beta": offset.astype(np.float16)}
        program.returns(program.same(op, variable, axes=[1], epsilon=1e-5, **affine))
        centred = x - x.mean(-1, keepdims=True)
        return x, centred / np.sqrt(x.var(-1, keepdims=True) + 1e-5) * gain + offset
    program.returns(unary(program, op, variable, given))
    if op == "softmax":
        return x, np.exp(x) / np.exp(x).sum(-1, keepdims=True)
    wide = x.astype(float)
    if op == "gelu":
        return x, wide * (1 + np.tanh(np.sqrt(2 / np.pi) * (wide + 0.044715 * wide**3))) / 2
    return x, np.maximum(wide, 0)


RECIPES = {"gemm": gemm_recipe, "conv3": conv3_recipe, "rows": rows_recipe}

# The hardware's sums are rounded in an unknown order, which `sim` leaves out. These are the shares
# of the recorded error that `sim` accounts for, as docs/numerics.md gives them.
OPEN_SHARES = {"reduce_sum": (0.35, 0.40), "softmax": (0.79, 0.81), "layer_norm": (0.97, 1.03)}


def recipe_rows():
    for row in rows_where(lambda row: row["inputs"].startswith("recipe=")):
        given = arguments_of(row.values[0]) if row.values[0] else {}
        is_long = int(given.get("n", 0)) > 1024 or int(given.get("c", 0)) > 64
        marks = [pytest.mark.long] if is_long else []
        yield pytest.param(*row.values, id=row.id, marks=[*row.marks, *marks])


@pytest.mark.parametrize("row", list(recipe_rows()))
def test_error_on_seeded_random_data(row, anekit):
    given = arguments_of(row)
    program = Program()
    x, exact = RECIPES[given["recipe"]](program, row["op"], given)
    inputs = {program.inputs[0].name: x.astype(np.float16)}
    exact = exact.astype(float)
    chips = chips_of(row)
    flags = ["--as-written"] if row["op"] in MENDED else []
    for chip in {chips[0], chips[-1]}:
        (result,) = run_on_sim(anekit, program, inputs, "--chip", chip, *flags)
        error = np.linalg.norm(result - exact) / np.linalg.norm(exact)
        share = error / float(row["observed"].removeprefix("rel_l2="))
        if row["status"] == "open":
            low, high = OPEN_SHARES[row["op"]]
            assert low < share < high
        else:
            assert abs(share - 1) < (1e-7 if row["op"] == "gelu" else 1e-12)


@pytest.mark.parametrize("flags", [(), ("--as-written",)])
def test_recorded_backward_pass_bit_for_bit(flags, corpus, run_model):
    folder = corpus / "corpus/mil/espresso-fused-bwd"
    case = folder / "cases/recorded"
    inputs = {"x": np.load(case / "input/x.npy")}
    result = run_model(folder, inputs, "--chip", "m3", *flags, engine="sim")["y"]
    recorded = np.load(case / "ane/y.npy")
    assert result.size == 49152
    assert result.tobytes() == recorded.tobytes()
