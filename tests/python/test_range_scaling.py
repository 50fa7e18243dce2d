"""`convert --legalize --calibration`: scaled programs on sim against NumPy in float64."""

import re

import numpy as np
import pytest

from bench.arrays import save_arrays
from support.arithmetic import draw, error
from support.corpus import model_in
from support.mil_text import Program

SHAPE = (1, 64, 1, 32)


def convolve(weight, x):
    return np.einsum("oi,nihw->nohw", weight[:, :, 0, 0].astype(np.float64), x)


@pytest.fixture
def errors(anekit, run_model, tmp_path):
    """The errors on sim before and after scaling, which is calibrated on `samples`."""

    def measure(program, inputs, exact, samples=None, chip="m4"):
        model, scaled = program.save(tmp_path / "model"), tmp_path / "scaled"
        for index, sample in enumerate(samples or [inputs]):
            save_arrays(tmp_path / "samples" / str(index), sample)
        flags = ("--legalize", "--calibration", tmp_path / "samples", "--chip", chip)
        assert "warning" not in anekit("convert", model, *flags, "-o", scaled).stderr
        anekit("check", scaled, "--chip", chip)
        results = [
            run_model(path, inputs, "--chip", chip, engine="sim") for path in (model, scaled)
        ]
        return [error(result["y"], exact) for result in results]

    return measure


def gemm(n, rows):
    """The seeded product whose error has been published for seven chips."""
    generator = np.random.default_rng(0)
    x, weight = (generator.standard_normal((n, n)).astype(np.float32) for _ in range(2))
    x, weight = x[:rows] / np.float32(np.sqrt(n)), weight / np.float32(np.sqrt(n))
    p = Program()
    p.returns(
        p.op("linear", (rows, n), name="y", x=p.input((rows, n)), weight=weight.astype(np.float16))
    )
    return p, {"x000": x.astype(np.float16)}, x.astype(np.float64) @ weight.astype(np.float64).T


@pytest.mark.parametrize(
    ("n", "on_hardware"),
    [(512, 0.00257800397), pytest.param(4096, 0.02723762113, marks=pytest.mark.long)],
)
def test_small_products_are_raised(errors, n, on_hardware):
    before, after = errors(*gemm(n, 256))
    assert before == pytest.approx(on_hardware, rel=1e-6)
    assert after < 4e-4


def test_no_constant_factor_is_left_for_the_compiler_to_fold(errors, tmp_path):
    errors(*gemm(512, 32))
    text = (tmp_path / "scaled" / "model.mil").read_text()
    constants = set(re.findall(r"(\w+) = const\(", text))
    products = re.findall(r"= mul\(x = (\w+), y = (\w+)\)", text)
    assert products
    assert not constants & {name for pair in products for name in pair}


def test_a_partial_sum_that_overflows_is_lowered(errors):
    weight = np.repeat([2000.0, -1990.0], 32).reshape(1, 64, 1, 1)
    x = (1 + draw(0, SHAPE, 0.01)).astype(np.float16)
    p = Program()
    p.returns(p.conv(p.input(SHAPE), weight, bias=[100.0], name="y"))
    before, after = errors(p, {"x000": x}, convolve(weight, x) + 100)
    assert np.isinf(before)
    assert after < 1e-3


def rms_norm(p, value):
    mean = p.op(
        "reduce_mean", (1, 1, 1, 32), x=p.same("mul", value, y=value), axes=[1], keep_dims=True
    )
    return p.same("mul", value, y=p.same("pow", p.same("add", mean, y=1e-5), y=-0.5), name="y")


def exact_rms_norm(value):
    return value / np.sqrt(np.mean(value**2, axis=1, keepdims=True) + 1e-5)


NORMS = {
    "layer_norm": (
        lambda p, value: p.same("layer_norm", value, axes=[1], epsilon=1e-5, name="y"),
        lambda value: exact_rms_norm(value - value.mean(axis=1, keepdims=True)),
    ),
    "written_out": (rms_norm, exact_rms_norm),
    "instance_norm": (
        lambda p, value: p.same("instance_norm", value, epsilon=1e-5, name="y"),
        lambda value: (value - value.mean(3, keepdims=True)) / value.std(3, keepdims=True),
    ),
    "l2_norm": (
        lambda p, value: p.same("l2_norm", value, epsilon=1e-6, name="y"),
        lambda value: value / np.linalg.norm(value),
    ),
}


@pytest.mark.parametrize("norm", NORMS)
def test_a_residual_stream_beyond_fp16_reaches_its_norm(errors, norm):
    """As in T5: the feed-forward block gives about a million. Calibration sees other data."""
    up, down, x = draw(1, (128, 64, 1, 1), 60), draw(2, (64, 128, 1, 1), 100), draw(3, SHAPE)
    build, exact = NORMS[norm]
    p = Program()
    stream = p.input(SHAPE)
    block = p.conv(p.same("relu", p.conv(stream, up)), down)
    p.returns(build(p, p.same("add", p.same("leaky_relu", block, alpha=0.25), y=stream)))
    wide = convolve(down, np.maximum(convolve(up, x), 0))
    assert np.abs(wide).max() > 1e6
    samples = [{"x000": draw(seed, SHAPE)} for seed in (4, 5)]
    before, after = errors(p, {"x000": x}, exact(np.maximum(wide, wide / 4) + x), samples)
    assert not before < 0.5
    assert after < 3e-3


@pytest.mark.parametrize("size", [0.002, 100])
def test_products_of_two_run_time_tensors(errors, size):
    a, b = np.abs(draw(6, (1, 2, 32, 64), size)), draw(7, (1, 2, 64, 32), size)
    factor = 256.0 if size < 1 else 1 / 256
    p = Program()
    p.returns(p.same("mul", p.matmul(p.input(a.shape), p.input(b.shape)), y=factor, name="y"))
    before, after = errors(p, {"x000": a, "x001": b}, a.astype(np.float64) @ b * factor)
    assert not before < 0.1
    assert after < 1e-3


def test_attention_keeps_its_mask(errors):
    shape = (1, 2, 64, 32)
    q, k, v = draw(8, shape), draw(9, shape), draw(10, shape, 0.002)
    mask = np.triu(np.full((1, 1, 64, 64), -65504.0), 1)
    p = Program()
    operands = {name: p.input(shape) for name in ("query", "key", "value")}
    p.returns(p.op("scaled_dot_product_attention", shape, name="y", attn_mask=mask, **operands))
    weights = np.exp(q.astype(np.float64) @ k.swapaxes(2, 3) / np.sqrt(32) + mask)
    exact = weights / weights.sum(-1, keepdims=True) @ v
    before, after = errors(p, {"x000": q, "x001": k, "x002": v}, exact)
    assert before > 0.02
    assert after < 3e-3


def test_fp32_weights_beyond_fp16_are_scaled_before_they_are_rounded(errors):
    first, second = (
        draw(11, (64, 64, 1, 1), 1e-8, np.float32),
        draw(12, (64, 64, 1, 1), 1e6, np.float32),
    )
    x = draw(13, SHAPE, dtype=np.float32)
    p = Program()
    hidden = p.same("relu", p.conv(p.input(SHAPE, "fp32"), first, into="fp32"))
    p.returns(p.conv(hidden, second, into="fp32", name="y"))
    _, after = errors(p, {"x000": x}, convolve(second, np.maximum(convolve(first, x), 0)))
    assert after < 2e-3


def test_compressed_weights_stay_compressed(errors, tmp_path):
    codes = np.random.default_rng(14).integers(-127, 128, (64, 64, 1, 1)).astype(np.int8)
    scale, x = np.full((64, 1, 1, 1), 2.0**-12), draw(15, SHAPE, 0.002)
    p = Program()
    weight = p.op("constexpr_blockwise_shift_scale", codes.shape, data=codes, scale=scale)
    p.returns(p.conv(p.input(SHAPE), weight, name="y"))
    before, after = errors(p, {"x000": x}, convolve(codes * scale, x))
    assert before > 0.02
    assert after < 1e-3
    assert "constexpr_" in (tmp_path / "scaled" / "model.mil").read_text()


def test_a_sum_ahead_of_a_logarithm_keeps_its_small_elements(errors):
    """As in a mel spectrogram, whose quiet frames are a million times below its loud ones."""
    x = (np.abs(draw(19, SHAPE)) * np.logspace(-5, 1, 32)).astype(np.float16)
    weight = np.abs(draw(20, (8, 64, 1, 1), 0.05))
    p = Program()
    p.returns(p.same("log", p.conv(p.input(SHAPE), weight), epsilon=1e-7, name="y"))
    before, after = errors(p, {"x000": x}, np.log(convolve(weight, x) + 1e-7))
    assert before > 0.1
    assert after < 2e-3


def random_step(p, generator, values):
    """Adds one op on values taken from `values`, and gives it with its exact result."""
    (a, exact_a), (b, exact_b) = values[-1], values[generator.integers(len(values))]
    size = np.sqrt(np.mean(exact_a**2))
    weight = draw(generator, (64, 64, 1, 1), 10 ** generator.uniform(-3.5, 2.5))
    bias = draw(generator, 64, min(size * np.abs(weight).mean(), 1000))
    factor = float(np.float16(10 ** generator.uniform(-3, 3)))
    limit = float(np.float16(np.clip(size, 1e-3, 6e4)))
    steps = [
        lambda: (p.conv(a, weight), convolve(weight, exact_a)),
        lambda: (p.conv(a, weight, bias=bias), convolve(weight, exact_a) + bias[:, None, None]),
        lambda: (p.same("relu", a), np.maximum(exact_a, 0)),
        lambda: (p.same("add", a, y=b), exact_a + exact_b),
        lambda: (p.same("maximum", a, y=b), np.maximum(exact_a, exact_b)),
        lambda: (p.same("mul", a, y=factor), exact_a * factor),
        lambda: (p.same("real_div", a, y=factor), exact_a / factor),
        lambda: (p.same("mul", a, y=values[0][0]), exact_a * values[0][1]),
        lambda: (p.same("clip", a, alpha=-limit, beta=limit), np.clip(exact_a, -limit, limit)),
        lambda: (p.same("reverse", a, axes=[1]), exact_a[:, ::-1]),
    ]
    return steps[generator.integers(len(steps))]()


@pytest.mark.parametrize("seed", range(20))
def test_random_graphs_of_wild_sizes(errors, seed):
    generator = np.random.default_rng(seed)
    p = Program()
    x = draw(generator, SHAPE)
    values = [(p.input(SHAPE), x.astype(np.float64))]
    while len(values) < 10 or np.abs(values[-1][1]).max() < 0.01:
        values.append(random_step(p, generator, values))
    last, exact = values[-1]
    _, after = errors(p.returns(rms_norm(p, last)), {"x000": x}, exact_rms_norm(exact))
    assert after < 5e-3


def one_layer(folder, size):
    p = Program()
    return p.returns(p.conv(p.input(SHAPE), draw(16, (64, 64, 1, 1), size), name="y")).save(folder)


def test_a_model_that_is_in_range_is_left_alone(anekit, tmp_path):
    model, samples = (
        one_layer(tmp_path / "model", 0.1),
        anekit.save_inputs({"x000": draw(17, SHAPE)}),
    )
    anekit("convert", model, "--legalize", "-o", tmp_path / "plain")
    anekit("convert", model, "--legalize", "--calibration", samples, "-o", tmp_path / "scaled")
    plain, scaled = (anekit.json("info", tmp_path / name) for name in ("plain", "scaled"))
    assert plain == scaled
    assert len({path.read_bytes() for path in tmp_path.glob("[ps]*/weights/weight.bin")}) == 1


def test_an_output_beyond_fp16_is_reported(anekit, tmp_path):
    model = one_layer(tmp_path / "model", 1000)
    samples = anekit.save_inputs({"x000": draw(18, SHAPE, 100)})
    result = anekit(
        "convert", model, "--legalize", "--calibration", samples, "-o", tmp_path / "out"
    )
    assert "'y' reaches" in result.stderr


@pytest.mark.parametrize("name", ["pkg-dtln-aec-1", "silero-vad-int8", "tiny-two-states"])
def test_scaling_keeps_the_result_on_cpu(anekit, run_model, corpus, tmp_path, name):
    """Small inputs bring scales up against loops, lists, state and recurrent layers."""
    model = model_in(corpus / "corpus/mil" / name)
    ports = anekit.json("info", model)["functions"][0]["inputs"]
    inputs = {
        port["name"]: np.abs(draw(21, [size or 1 for size in port["shape"]], 0.001))
        for port in ports
        if port["kind"] != "state"
    }
    samples = anekit.save_inputs(inputs)
    anekit("convert", model, "--legalize", "--calibration", samples, "-o", tmp_path)
    scaled = run_model(tmp_path, inputs)
    for output, expected in run_model(model, inputs).items():
        assert error(scaled[output], expected) < 3e-3


GOOD = np.ones(SHAPE, np.float32)


def spoiled(value):
    array = GOOD.copy()
    array.flat[70] = value
    return array


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (None, "cannot open"),
        ({}, "empty"),
        ({"notes.txt": b"samples go here"}, "empty"),
        ({"other.npy": GOOD}, "x000.npy"),
        ({"x000.npy": b""}, "x000.npy"),
        ({"x000.npy": np.zeros((0, 64, 1, 32))}, "empty"),
        ({"x000.npy": np.ones((1, 64, 32, 1))}, "[1, 64, 1, 32]"),
        ({"x000.npy": spoiled(np.nan)}, "element 70 is nan"),
        ({"x000.npy": spoiled(1e6)}, "not finite in fp16"),
        ({"a/x000.npy": GOOD, "b/x000.npy": spoiled(-np.inf)}, "b/x000.npy"),
        ({"a/x000.npy": GOOD, "b/notes.txt": b""}, "b/x000.npy"),
        ({"a/x000.npy": GOOD, "x000.npy": GOOD}, "both"),
    ],
)
@pytest.mark.parametrize(
    "command",
    ["convert --legalize --calibration", "quantize --calibration", "quantize --validation"],
)
def test_bad_samples_are_refused_and_nothing_is_written(anekit, tmp_path, command, files, cause):
    folder = tmp_path / "samples"
    if files is not None:
        folder.mkdir()
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            if isinstance(content, bytes):
                (folder / name).write_bytes(content)
            else:
                np.save(folder / name, content)
    model = one_layer(tmp_path / "model", 0.1)
    result = anekit(*command.split(), folder, model, "-o", tmp_path / "out", status=2)
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()


def test_samples_as_people_save_them_give_the_same_model(anekit, tmp_path):
    model, x = one_layer(tmp_path / "model", 0.001), draw(22, SHAPE)
    untidy = tmp_path / "données 1"
    save_arrays(untidy / "first one", {"x000": np.asfortranarray(x.astype(">f8")), "label": x})
    for litter in ".ipynb_checkpoints", "__MACOSX":
        (untidy / litter).mkdir()
    (untidy / "README.txt").write_text("one folder a sample")
    texts = []
    for samples in anekit.save_inputs({"x000": x}), f"{untidy}/":
        anekit("convert", model, "--legalize", "--calibration", samples, "-o", tmp_path / "out")
        texts.append((tmp_path / "out" / "model.mil").read_text())
    assert "minimum" in texts[0]
    assert texts[0] == texts[1]


def test_calibration_needs_legalize(anekit, tmp_path):
    model = one_layer(tmp_path / "model", 0.1)
    result = anekit("convert", model, "--calibration", tmp_path, "-o", tmp_path / "out", status=2)
    assert "--legalize" in result.stderr
