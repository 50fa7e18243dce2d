"""The emulator gives Apple's programs their stated meaning, and repeats what hardware returned."""

import re

import numpy as np
import pytest

from support.arithmetic import gelu, sigmoid, softmax
from support.corpus import corpus_rows
from support.hwx import Tensor, container, correlate, pack_weights

HALF_ULP = 2.0**-11


def space_to_depth(x):
    _, c, h, w = x.shape
    return (
        x.reshape(c, h // 4, 4, w // 4, 4).transpose(2, 4, 0, 1, 3).reshape(1, -1, h // 4, w // 4)
    )


def depth_to_space(x):
    _, _, h, w = x.shape
    return x.reshape(4, 4, -1, h, w).transpose(2, 3, 0, 4, 1).reshape(1, -1, 4 * h, 4 * w)


def quantize(x):
    return np.clip(np.sign(x) * np.floor(np.abs(x) * 8 + 0.5), -128, 127)


def error(actual, expected):
    assert actual.size == expected.size
    return np.max(np.abs(actual.reshape(expected.shape) - expected) / np.maximum(1, abs(expected)))


@pytest.fixture
def emulate(anekit, tmp_path):
    def run(program, inputs):
        if isinstance(program, bytes):
            (tmp_path / "program.hwx").write_bytes(program)
            program = tmp_path / "program.hwx"
        (output,) = anekit.run_model(program, inputs, engine="auto").values()
        return output.astype(np.float64)

    return run


def grid(rng, shape, steps):
    """Multiples of 1 / steps up to 1, whose products the accumulator holds exactly."""
    return (rng.integers(-steps, steps + 1, shape) / steps).astype(np.float16)


def conv_case(operation, rng):
    shape = [int(size) for size in re.search(r"w\[([\d,]+)\]", operation)[1].split(",")]
    weights = grid(rng, shape, 64) / 4
    lanes = 1 if "groups" in operation else shape[0] // 16
    floor = 0 if "relu" in operation else -np.inf
    pads = [(shape[2] // 2,) * 2] * 2
    return pack_weights(weights, lanes), lambda x: np.maximum(correlate(x[0], weights, pads), floor)


def shuffled_conv_case(_, rng):
    weights = grid(rng, (128, 128, 1, 1), 64) / 4
    order = np.arange(32) // 4 + 8 * (np.arange(32) % 4)
    packed = b"".join(pack_weights(weights[32 * block + order], 2) for block in range(4))
    return packed, lambda x: depth_to_space(
        correlate(space_to_depth(x)[0], weights, [(0, 0)] * 2)[None]
    )


def chain_case(_, rng):
    layers = rng.integers(-2, 3, (4, 64, 64, 1, 1)).astype(np.int8)

    def meaning(x):
        x = x[0]
        for index, codes in enumerate(layers):
            x = correlate(quantize(x) / 8 if index else x, codes / 8, [(0, 0)] * 2)
        return x

    return b"".join(pack_weights(codes, 4) for codes in layers), meaning


def matvec_case(_, rng):
    weights = grid(rng, (256, 256), 64)
    return pack_weights(weights, 16), lambda x: x @ weights.astype(np.float64).T


def offset_case(_, rng):
    offsets = grid(rng, (64, 1, 1), 64)
    return offsets.tobytes() + np.ones(64, np.float16).tobytes(), lambda x: x + offsets


# By the start of the stated operation: the program's constants, and its meaning.
WITH_CONSTANTS = {
    "y = relu(conv": conv_case,
    "y = conv": conv_case,
    "y = depth_to_space(conv": shuffled_conv_case,
    "four 1x1": chain_case,
    "y = x @ transpose": matvec_case,
    "y = x + c": offset_case,
}
PLAIN = {
    "y = add(a, b)": lambda a, b: a + b,
    "y = sub(a, b)": lambda a, b: a - b,
    "y = mul(a, b)": lambda a, b: a * b,
    "y = div(a, b)": lambda a, b: a / b,
    "y = max(a, b)": lambda a, b: np.maximum(a, b),
    "y = a @ b": lambda a, b: a @ b,
    "y = gelu(a @ b)": lambda a, b: gelu(a @ b),
    "y = x * 0.08838834764831845": lambda x: x * 0.08838834764831845,
    "y = x + 0.5": lambda x: x + 0.5,
    "y = sigmoid(x)": sigmoid,
    "y = relu(x)": lambda x: np.maximum(x, 0),
    "y = exp(x)": lambda x: np.exp(x),
    "y = rsqrt(x + 1e-6)": lambda x: (x + 1e-6) ** -0.5,
    "y = log(x + 1e-6)": lambda x: np.log(x + 1e-6),
    "y = space_to_depth(x, 4)": space_to_depth,
    "y = depth_to_space(x, 4)": depth_to_space,
    "y = quantize(x, scale=1/8) to int8": quantize,
    "y = dequantize(x, scale=1/8)": lambda x: x / 8,
}


def meaning_of(operation, rng):
    if reduction := re.match(r"y = reduce_(\w+)\(x, axis=(\d)", operation):
        return None, lambda x: getattr(np, reduction[1])(x, int(reduction[2]), keepdims=True)
    if operation in PLAIN:
        return None, PLAIN[operation]
    (case,) = [case for start, case in WITH_CONSTANTS.items() if operation.startswith(start)]
    return case(operation, rng)


def draw(rng, tensor, operation):
    if tensor.dtype == "int8":
        return rng.integers(-128, 128, tensor.shape).astype(np.int8)
    if re.search("conv|@", operation):
        return grid(rng, tensor.shape, 16)
    is_positive = re.search("rsqrt|log", operation) or ("div" in operation and tensor.name == "b")
    return rng.uniform(0.25 if is_positive else -4, 4, tensor.shape).astype(np.float16)


def allowed(row):
    """The corpus's figure comes from exact interpolation; a table rounds twice more."""
    figure = float(row["reference_error"])
    is_plain = figure <= 4.9e-4
    return 0 if figure == 0 else HALF_ULP if is_plain else figure + 2 * HALF_ULP


@pytest.mark.parametrize("row", corpus_rows("corpus/hwx/h16g-facts/streams.tsv", "file"))
def test_h16g_stream(corpus, emulate, row):
    folder = corpus / "corpus/hwx/h16g-facts"
    rng = np.random.default_rng(5)
    constants, meaning = meaning_of(row["operation"], rng)
    tensors = [
        Tensor(name, int(slot), tuple(map(int, dims.split(","))), name == "y", dtype or "float16")
        for slot, name, dtype, dims in re.findall(r"(\d)=(\w):?(int8)?\[([\d,]+)\]", row["slots"])
    ]
    data = {int(slot): constants for slot in re.findall(r"(\d)=(?:weights|64 fp16)", row["slots"])}
    for slot, table in re.findall(r"(\d)=table:(\w+)", row["slots"]):
        data[int(slot)] = (folder / "tables" / f"{table}.lut").read_bytes()
    text = (folder / "streams" / row["file"]).read_bytes()
    program = container(text, int(row["tasks"]), tensors, data, int(row["scratch_bytes"], 16))
    inputs = {t.name: draw(rng, t, row["operation"]) for t in tensors if not t.is_output}
    expected = meaning(**{name: x.astype(np.float64) for name, x in inputs.items()})
    assert error(emulate(program, inputs), expected) <= allowed(row)


H13_MEANINGS = {
    "abs(a)": np.abs,
    "a+b": np.add,
    "a-b": np.subtract,
    "a*b": np.multiply,
    "a/b": np.divide,
    "min(a,b)": np.minimum,
    "(a+b)/2": lambda a, b: (a + b) / 2,
    "b - a*sign(b)": lambda a, b: b - a * np.sign(b),
    "atan(a)": np.arctan,
    "exp(a)": np.exp,
    "gelu(a)": gelu,
    "1/a": np.reciprocal,
    "a<0 ? 0.01*a : a": lambda a: np.where(a < 0, 0.01 * a, a),
    "log(a)": np.log,
    "log2(a)": np.log2,
    "a / L2 norm along W": lambda a: a / np.linalg.norm(a, axis=-1, keepdims=True),
    "relu(a)": lambda a: np.maximum(a, 0),
    "clamp(a,0,6)": lambda a: np.clip(a, 0, 6),
    "rsqrt(a)": lambda a: a**-0.5,
    "sqrt(a)": np.sqrt,
    "sigmoid(a)": sigmoid,
    "sign(a)": np.sign,
    "silu(a)": lambda a: a * sigmoid(a),
    "softmax along W": softmax,
    "a^2": np.square,
    "tanh(a)": np.tanh,
}


@pytest.mark.long
@pytest.mark.parametrize("row", corpus_rows("corpus/hwx/h13-streams/cases.tsv", "file"))
def test_h13_stream(anekit, corpus, emulate, tmp_path, row):
    stream = (corpus / "corpus/hwx/h13-streams" / row["file"]).read_bytes()
    names = "ab"[: int(row["inputs"])]
    tensors = [Tensor(name, 5 + index, (2560, 1600)) for index, name in enumerate(names)]
    program = container(
        stream[: int(row["task_bytes"], 16)],
        int(row["tasks"]),
        [*tensors, Tensor("y", 4, (2560, 1600), True)],
        {1: stream[int(row["constants_offset"], 16) :]},
        int(row["scratch_bytes"], 16),
        subtype=4,
    )
    if row["reference_error"] == "-":
        (tmp_path / "refused.hwx").write_bytes(program)
        result = anekit("run", tmp_path / "refused.hwx", "--random-inputs", status=2)
        assert re.search(r"task \d: .* not modelled", result.stderr)
        return
    # 37 rows repeat down the image, so that every row is checked at little cost.
    rng = np.random.default_rng(13)
    # exp rounds x * log2(e) to fp16, so its error grows with x; the others must pass 6.
    high = 4 if row["expected"] == "exp(a)" else 7
    low = 0.25 if re.search("sqrt|log|1/a|a/b", row["expected"]) else -high
    rows = {name: rng.uniform(low, high, (37, 1600)).astype(np.float16) for name in names}
    expected = H13_MEANINGS[row["expected"]](*(x.astype(np.float64) for x in rows.values()))
    actual = emulate(program, {name: np.resize(x, (2560, 1600)) for name, x in rows.items()})[0, 0]
    assert np.array_equal(actual[37:], actual[:-37])
    scale = np.abs(expected).max() if "along" in row["expected"] else 1
    assert error(actual[:37] / scale, expected / scale) <= allowed(row)


def run_file(anekit, emulate, path, *arrays):
    """Gives the arrays to the inputs in the order of their names."""
    tensors = anekit.json("hwx", "dump", path)["tensors"]
    shapes = sorted((t["name"], t["shape"]) for t in tensors if t["direction"] == "input")
    pairs = zip(shapes, arrays, strict=True)
    inputs = {name: np.resize(np.float16(x), shape) for (name, shape), x in pairs}
    return emulate(path, inputs).ravel()


RAMP = np.arange(16384) / 8 % 251 - 100


@pytest.mark.parametrize(
    ("name", "inputs", "expected"),
    [
        # What an M1 returned.
        ("conv1x1_c3_w2", [3], [18] * 3),
        ("relu_w77", [3], [3] * 77),
        ("relu_w77", [[-3, 5]], np.resize([0, 5], 77)),
        ("sigmoid_w77", [3], [0.95263671875] * 77),
        ("add_c64", [3, 2], [5] * 64),
        ("mul_c64_macos12", [3, 2], [6] * 64),
        ("gemm_512", [3], [0] * 512),
        # What the other files were compiled from.
        ("conv1x1_c3_w3", [[1, 2, 4]], [21] * 3),
        ("conv1x1_c3_ramp", [[256, 512, 1024]], np.array([10, 31, 52]) * 2.0**-16),
        ("fc_3to2_bias", [[1, 2, 4]], [22] * 2),
        ("copy_c3", [[1, -2, 4]], [1, -2, 4]),
        ("mul_c64_macos26", [RAMP, 2], RAMP[:64] * 2),
        ("mul_c64_macos26_debug", [RAMP, 2], RAMP[:64] * 2),
        ("concat_16384_16", [RAMP, -RAMP], np.concatenate([RAMP, -RAMP[:16]])),
    ],
)
def test_h13_file(anekit, corpus, emulate, name, inputs, expected):
    actual = run_file(anekit, emulate, corpus / f"corpus/hwx/h13/{name}.hwx", *inputs)
    assert np.array_equal(actual, expected)


def test_h13_product_with_weights_written_in(anekit, corpus, emulate, tmp_path):
    path = corpus / "corpus/hwx/h13/gemm_512.hwx"
    sections = anekit.json("hwx", "dump", path)["sections"]
    (start,) = [
        s["file_offset"] for s in sections if (s["segment"], s["name"]) == ("__TEXT", "__const")
    ]
    rng = np.random.default_rng(2)
    weights, x = grid(rng, (512, 512), 16), grid(rng, 512, 16)
    program = bytearray(path.read_bytes())
    program[start : start + weights.nbytes] = pack_weights(weights, 32)
    (tmp_path / "gemm.hwx").write_bytes(program)
    actual = run_file(anekit, emulate, tmp_path / "gemm.hwx", x)
    assert error(actual, weights.astype(np.float64) @ x) <= HALF_ULP


CHANNEL, PIXEL = np.ogrid[:64, :4096]


def test_m4_convolution(anekit, corpus, emulate):
    x = ((3 * CHANNEL + PIXEL) % 7 - 3) / 4
    weights = (np.arange(4096).reshape(64, 64) % 7 - 3) / 8
    path = corpus / "corpus/hwx/h16g-facts/ran-on-m4/conv1x1_relu_c64_s64.hwx"
    assert np.array_equal(run_file(anekit, emulate, path, x), np.maximum(weights @ x, 0).ravel())


@pytest.mark.parametrize(("step", "period"), [(2, 7), (3, 11)])
def test_m4_int8_chain(anekit, corpus, emulate, step, period):
    x = ((3 * CHANNEL + step * PIXEL) % period - period // 2) / 8
    path = corpus / "corpus/hwx/h16g-facts/ran-on-m4/w8a8_chain_c64_s64.hwx"
    assert np.array_equal(run_file(anekit, emulate, path, x), np.roll(x, -10, axis=0).ravel())


def test_m4_gelu_error(corpus, emulate):
    """An M4 erred by at most 0.00610352, on inputs that were not recorded."""
    folder = corpus / "corpus/hwx/h16g-facts"
    tensors = [Tensor(name, 6 + i, (128, 128), name == "y") for i, name in enumerate("aby")]
    text = (folder / "streams/matmul_gelu_128.td").read_bytes()
    program = container(text, 2, tensors, {9: (folder / "tables/gelu.lut").read_bytes()}, 0x8000)
    b = (np.arange(-8192, 8192).reshape(128, 128) // 8 / 256).astype(np.float16)
    actual = emulate(program, {"a": np.eye(128, dtype=np.float16), "b": b})
    largest = np.abs(actual - gelu(b.astype(np.float64))).max()
    assert largest == pytest.approx(0.00610352, abs=1e-4)
