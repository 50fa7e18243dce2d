"""What legalization mends, on the simulated engine and at the chips' real limits."""

import re
from collections import Counter

import numpy as np
import pytest

from support.arithmetic import error
from support.mil_text import Program


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def normal(rng, shape, size=1.0):
    return (rng.standard_normal(shape) * size).astype(np.float16)


class Trial:
    """A program of one output, with what the tool makes of it for one chip."""

    def __init__(self, anekit, folder, program, output, arrays, chip):
        self.anekit = anekit
        self.model = program.returns(output).save(folder / "source")
        self.legal = folder / "legal"
        self.inputs = {var.name: array for var, array in zip(program.inputs, arrays, strict=True)}
        self.output = output.name
        self.chip = ["--chip", chip]
        anekit("convert", self.model, "--legalize", "--segments", *self.chip, "-o", self.legal)
        self.report = anekit.json("check", self.model, *self.chip, status=None)
        functions = (self.legal / "model.mil").read_text().split("func ")[2:]
        self.on_ane = Counter(re.findall(r"^[^=\n]*= (\w+)\(", "".join(functions), re.MULTILINE))
        self.segments = "".join(functions)
        for text in functions:
            anekit("check", self.legal, "--function", text.split("<")[0], *self.chip)

    def run(self, *flags, engine="sim", model=None):
        outputs = self.anekit.run_model(model or self.model, self.inputs, *flags, engine=engine)
        return outputs[self.output]

    def sim_error(self, *flags):
        return error(self.run(*self.chip, *flags), self.run(engine="cpu"))

    def assert_kept_on_ane(self, tolerance=3e-3):
        assert error(self.run(engine="cpu", model=self.legal), self.run(engine="cpu")) < 1e-3
        assert self.sim_error() < tolerance
        assert self.report["ane_flop_share"] == 1
        assert self.report["segments"] == 1

    def assert_mended(self, tolerance=3e-3):
        assert self.sim_error("--as-written") > 0.1
        self.assert_kept_on_ane(tolerance)


@pytest.fixture
def trial(anekit, tmp_path):
    def make(program, output, *arrays, chip="m1"):
        return Trial(anekit, tmp_path, program, output, arrays, chip)

    return make


@pytest.mark.parametrize("begin", [3, 20, 33])
def test_lossy_slice(trial, rng, begin):
    program = Program()
    x = program.input((1, 2, 4, 64))
    y = program.op("slice_by_size", (1, 2, 3, 16), x=x, begin=[0, 0, 1, begin], size=[1, 2, 3, 16])
    subject = trial(program, y, normal(rng, x.shape, 8000))
    subject.assert_mended()
    assert subject.sim_error() == 0


def test_safe_slice_is_left_alone(trial, rng):
    program = Program()
    x = program.input((1, 2, 4, 64))
    y = program.op("slice_by_size", (1, 2, 4, 16), x=x, begin=[0, 0, 0, 3], size=[1, 2, 4, 16])
    assert trial(program, y, normal(rng, x.shape), chip="m4").on_ane["transpose"] == 0


def test_softplus(trial, rng):
    program = Program()
    x = program.input((4, 64))
    trial(program, program.same("softplus", x), normal(rng, x.shape, 20)).assert_mended()


def spelled_out_rms_norm(program, x):
    squares = program.same("mul", x, y=x)
    mean = program.op("reduce_mean", (x.shape[0], 1), x=squares, axes=[1], keep_dims=True)
    inverse = program.same("pow", program.same("add", mean, y=1e-5), y=-0.5)
    return program.same("mul", x, y=inverse)


NORMS = {
    "layer_norm": lambda program, x: program.same("layer_norm", x, axes=[1], epsilon=1e-5),
    "rms_norm": spelled_out_rms_norm,
    "reduce_l2_norm": lambda program, x: program.op(
        "reduce_l2_norm", x.shape[:1], x=x, axes=[1], keep_dims=False
    ),
}


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("size", [1e-3, 1, 1000])
def test_norms_hold_at_any_size(trial, rng, norm, size):
    program = Program()
    x = program.input((8, 768))
    trial(program, NORMS[norm](program, x), normal(rng, x.shape, size)).assert_kept_on_ane()


def test_layer_norm_with_a_large_mean(trial, rng):
    program = Program()
    x = program.input((8, 768))
    y = NORMS["layer_norm"](program, x)
    trial(program, y, normal(rng, x.shape, 500) + np.float16(1000)).assert_kept_on_ane()


def test_log_sum_exp_of_a_masked_row(trial):
    program = Program()
    x = program.input((2, 2))
    y = program.op("reduce_log_sum_exp", (2,), x=x, axes=[1], keep_dims=False)
    subject = trial(program, y, np.array([[900, 900], [-np.inf, -np.inf]], np.float16))
    assert subject.run(engine="cpu", model=subject.legal).tolist() == [900.5, -np.inf]


def test_squares_overflow_as_written(trial, rng):
    program = Program()
    x = program.input((8, 768))
    trial(program, spelled_out_rms_norm(program, x), normal(rng, x.shape, 1000)).assert_mended()


def test_norm_of_zeros_is_zero(trial):
    program = Program()
    x = program.input((2, 64), "fp32")
    y = program.same("layer_norm", x, axes=[1], epsilon=np.float32(1e-12))
    subject = trial(program, y, np.zeros(x.shape, np.float32))
    assert not subject.run(*subject.chip).any()
    assert not subject.run(engine="cpu", model=subject.legal).any()


@pytest.mark.parametrize("kind", ["infinite", "boolean"])
def test_constant_attention_mask(trial, rng, kind):
    program = Program()
    query, key, value = (program.input((1, 2, 4, 32)) for _ in range(3))
    kept = np.tril(np.ones((4, 4), bool))
    mask = kept if kind == "boolean" else np.where(kept, 0, -np.inf)
    y = program.op(
        "scaled_dot_product_attention",
        query.shape,
        query=query,
        key=key,
        value=value,
        attn_mask=mask,
    )
    subject = trial(program, y, *(normal(rng, query.shape) for _ in range(3)))
    subject.assert_mended()
    assert "inf" not in subject.segments.replace("Info", "")


def test_huge_mask_factor_in_fp32(trial, rng):
    program = Program()
    scores = program.input((4, 32), "fp32")
    mask = program.input((1, 32), "fp32")
    dropped = program.op("sub", mask.shape, "fp32", x=np.float32(1), y=mask)
    masked = program.same("add", scores, y=program.same("mul", dropped, y=np.float32(-3.4e38)))
    y = program.same("softmax", masked, axis=-1)
    trial(program, y, normal(rng, scores.shape), rng.random(mask.shape) < 0.5).assert_kept_on_ane()


def test_constants_beyond_fp16_keep_their_ops_in_fp32(trial, rng):
    program = Program()
    x = program.input((4, 32), "fp32")
    power = program.same("add", program.same("square", x), y=np.float32(1e-12))
    y = program.same("abs", program.same("log", power, epsilon=np.float32(0)))
    subject = trial(program, y, rng.uniform(1e-6, 1e-5, x.shape).astype(np.float32))
    assert subject.sim_error() < 1e-3
    assert subject.on_ane["abs"] == 1


def test_index_arithmetic_stays_exact(trial):
    program = Program()
    positions = program.input((3,), "int32")
    real = program.op("cast", (3,), "fp32", x=positions, dtype="fp32")
    y = program.op(
        "cast", (3,), "int32", x=program.same("mul", real, y=np.float32(3)), dtype="int32"
    )
    subject = trial(program, y, np.array([1, 2049, 100001], np.int32))
    assert subject.run().tolist() == [3, 6147, 300003]


@pytest.mark.parametrize(
    ("size", "kernel", "stride", "dilation", "convs"),
    [
        ((64, 64), (16, 16), (16, 16), (1, 1), 1),  # a patch embedding
        ((1, 4000), (1, 400), (1, 160), (1, 1), 1),  # a short-time transform
        ((8, 60), (3, 27), (1, 1), (1, 1), 1),  # turned onto the height
        ((1, 200), (1, 39), (1, 1), (1, 1), 3),
        ((40, 40), (31, 31), (1, 1), (1, 1), 6),
        ((1, 200), (1, 3), (1, 1), (1, 32), 3),  # a dilation that M1 refuses
        ((1, 40000), (1, 5), (1, 1), (1, 2), 3),  # too wide an input
    ],
)
def test_kernels_that_do_not_fit(trial, rng, size, kernel, stride, dilation, convs):
    program = Program()
    x = program.input((1, 3, *size))
    weight = normal(rng, (4, 3, *kernel), 1 / np.sqrt(np.prod(kernel)))
    result = (1, 4, *(-(-length // step) for length, step in zip(size, stride, strict=True)))
    y = program.conv(
        x,
        weight,
        bias=normal(rng, 4),
        strides=list(stride),
        dilations=list(dilation),
        result=result,
    )
    subject = trial(program, y, normal(rng, x.shape))
    subject.assert_kept_on_ane()
    assert subject.on_ane["conv"] == convs


def test_large_vocabulary(trial, rng):
    program = Program()
    x = program.input((2, 8))
    logits = program.op("linear", (2, 70000), x=x, weight=normal(rng, (70000, 8)))
    subject = trial(program, program.same("softmax", logits, axis=-1), normal(rng, x.shape))
    subject.assert_kept_on_ane(tolerance=1e-2)
    assert subject.on_ane["conv"] == 5


@pytest.mark.parametrize("is_constant", [True, False])
def test_long_contraction(trial, rng, is_constant):
    program = Program()
    x = program.input((4, 40000))
    weight = normal(rng, (40000, 4), 0.25)
    y = program.matmul(x, weight if is_constant else program.input(weight.shape))
    subject = trial(program, y, *[normal(rng, x.shape), weight][: len(program.inputs)])
    subject.assert_kept_on_ane()
    assert subject.on_ane["conv" if is_constant else "matmul"] == 3


def test_wide_depthwise_conv(trial, rng):
    program = Program()
    x = program.input((1, 5000, 2, 2))
    y = program.conv(x, normal(rng, (5000, 1, 3, 3)), groups=5000)
    subject = trial(program, y, normal(rng, x.shape))
    subject.assert_kept_on_ane()
    assert subject.on_ane["conv"] == 2


@pytest.mark.parametrize(("kernel", "op", "count"), [(1, "matmul", 1), (3, "conv", 2)])
def test_conv_weight_as_input(trial, rng, kernel, op, count):
    program = Program()
    x = program.input((2, 8, 6, 6))
    weight = program.input((4, 8, kernel, kernel))
    y = program.conv(x, weight)
    subject = trial(program, y, normal(rng, x.shape), normal(rng, weight.shape))
    subject.assert_kept_on_ane()
    assert subject.on_ane[op] == count


@pytest.mark.parametrize("are_inputs", [False, True])
def test_layers_stay_channel_first(trial, rng, are_inputs):
    program = Program()
    x = hidden = program.input((1, 16, 32))
    arrays = [normal(rng, x.shape)]
    for _ in range(6):
        weight = normal(rng, (32, 32), 0.1)
        if are_inputs:
            arrays.append(weight)
            weight = program.input(weight.shape)
        layer = program.matmul(NORMS["layer_norm"](program, hidden), weight, transpose_y=True)
        hidden = program.same("add", hidden, y=program.same("relu", layer))
    subject = trial(program, hidden, *arrays)
    subject.assert_kept_on_ane()
    assert subject.on_ane["transpose"] <= 3
    assert subject.on_ane["matmul" if are_inputs else "conv"] == 6


def test_int8_chain_stays_packed(trial, rng):
    program = Program()
    x = hidden = program.input((1, 16, 32))
    for _ in range(2):
        codes = program.op(
            "quantize", x.shape, "int8", input=hidden, scale=0.0625, output_dtype="int8"
        )
        hidden = program.op("dequantize", x.shape, input=codes, scale=0.0625)
        weight = program.op(
            "constexpr_blockwise_shift_scale",
            (32, 32),
            data=rng.integers(-127, 127, (32, 32), dtype=np.int8),
            scale=np.full((32, 1), 2.0**-9),
        )
        hidden = program.op("linear", x.shape, x=hidden, weight=weight)
    subject = trial(program, hidden, normal(rng, x.shape))
    # Sums of codes are exact, so the new layout changes no bit.
    assert np.array_equal(subject.run(), subject.run("--as-written"))
    makers = dict(re.findall(r"(\w+) = (\w+)\(", subject.segments))
    convs = re.findall(r"= conv\(x = (\w+), weight = (\w+)", subject.segments)
    assert [(makers[x], makers[weight]) for x, weight in convs] == [
        ("dequantize", "constexpr_affine_dequantize")
    ] * 2


def test_warnings_that_have_a_rewrite_are_mended(anekit, trial, rng):
    program = Program()
    x = program.input((1, 1, 32, 32))
    gram = program.matmul(x, x, transpose_y=True)
    root = program.same("sqrt", program.same("exp", x))
    ratio = program.same("real_div", gram, y=root)
    parts = [program.same("add", ratio, y=float(i + 1)) for i in range(12)]
    parts += [
        program.op("slice_by_size", (1, 1, rows, 32), x=x, begin=[0] * 4, size=[1, 1, rows, 32])
        for rows in (8, 24)
    ]
    joined = program.op("concat", (1, 1, 416, 32), values=tuple(parts), axis=2, interleave=False)
    y = program.op("pad", (1, 1, 416, 34), x=joined, pad=[1, 1], mode="constant", constant_val=0.0)
    subject = trial(program, y, normal(rng, x.shape))
    subject.assert_kept_on_ane()
    mended = {"O11", "O12", "O14", "O18", "S9"}
    after = anekit.json("check", subject.legal, *subject.chip)
    assert mended <= {finding["rule"] for finding in subject.report["findings"]}
    assert not mended & {finding["rule"] for finding in after["findings"]}
