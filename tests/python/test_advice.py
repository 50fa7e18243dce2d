"""Advice: its rewrites against NumPy, and its gains against plans of the models that result."""

import re
import shlex

import numpy as np
import pytest

from bench.arrays import load_arrays, save_arrays
from support.arithmetic import sigmoid
from support.mil_text import Program
from support.planned import conv_chain, interrupted

RANDOM = np.random.default_rng


def draw(seed, *shape):
    fan_in = np.prod(shape[1:]) if len(shape) > 1 else 4
    return (RANDOM(seed).standard_normal(shape) / np.sqrt(fan_in)).astype(np.float32)


def convolve(x, weight, bias=0.0, pad=(0, 0, 0, 0), dilations=(1, 1)):
    padded = np.pad(x.astype(np.float64), [(0, 0), (0, 0), pad[:2], pad[2:]])
    height, width = x.shape[2:]
    result = np.reshape(bias, (-1, 1, 1))
    for row, column in np.ndindex(weight.shape[2:]):
        taps = padded[:, :, row * dilations[0] :, column * dilations[1] :][..., :height, :width]
        result = result + np.einsum("nchw,fc->nfhw", taps, weight[:, :, row, column])
    return result


def conv32(program, x, weight, **args):
    return program.conv(x, weight, into="fp32", pad_type="custom", **args)


def ops_in(folder):
    return re.findall(r" = (\w+)\(", (folder / "model.mil").read_text())


def advice_of(report, kind):
    return next((advice for advice in report["advice"] if advice["kind"] == kind), None)


@pytest.fixture
def rewrite(anekit, run_model, tmp_path):
    """Forces a rewrite, checks both models against `expected`, and gives the new one's folder."""

    def run(program, kind, x, expected, *flags, tolerance=2e-5):
        before, after = program.save(tmp_path / "before"), tmp_path / "after"
        anekit("convert", before, "--advice", kind, "--force", "-o", after, *flags)
        for model in (before, after):
            outputs = run_model(model, {"x000": x}, "--threads", 1)
            for name, values in zip(program.outputs, expected, strict=True):
                np.testing.assert_allclose(outputs[name], values, atol=tolerance, rtol=tolerance)
        return after

    return run


@pytest.mark.parametrize(
    ("shape", "kernel", "pad", "dilations"),
    [
        ((1, 3, 8, 12), (1, 1), (0, 0, 0, 0), (1, 1)),
        ((2, 1, 16, 64), (1, 1), (0, 0, 0, 0), (1, 1)),
        ((2, 5, 4, 20), (3, 3), (1, 1, 1, 1), (1, 1)),
        ((1, 1, 64, 256), (3, 3), (1, 1, 1, 1), (1, 1)),
        ((1, 2, 12, 8), (2, 5), (1, 0, 1, 3), (1, 1)),
        ((1, 2, 16, 24), (3, 3), (5, 5, 4, 0), (5, 2)),
    ],
)
def test_space_to_depth_keeps_the_function(rewrite, shape, kernel, pad, dilations):
    channels = shape[1]
    first, bias = draw(1, 7, channels, *kernel), draw(2, 7)
    second = draw(3, channels, 7, 1, 1)
    program = Program()
    x = program.input(shape, "fp32")
    inner = conv32(program, x, first, bias=bias, pad=list(pad), dilations=list(dilations))
    inner = program.same("sigmoid", inner)
    scaled = program.same("mul", conv32(program, inner, second), y=np.float32(1.5))
    program.returns(program.same("add", scaled, y=x), inner)

    data = draw(0, *shape) * 20
    hidden = sigmoid(convolve(data, first, bias, pad, dilations))
    after = rewrite(
        program, "space-to-depth", data, [convolve(hidden, second) * 1.5 + data, hidden]
    )
    assert ops_in(after).count("depth_to_space") == 2  # one for each output, and none between
    moved = re.findall(
        r"\[\d+, (\d+), .*\]> \S+ = space_to_depth", (after / "model.mil").read_text()
    )
    assert moved and min(map(int, moved)) >= 16 * channels  # blocks of 4 or more


def test_padded_channels_keep_the_function(rewrite):
    weights = [draw(1, 21, 5, 3, 3), draw(2, 33, 21, 1, 1), draw(3, 7, 33, 1, 1)]
    bias = draw(4, 21)
    program = Program()
    x = program.input((2, 5, 3, 7), "fp32")
    # The sigmoid makes the added channels a half, which the next layer must ignore.
    inner = program.same("sigmoid", conv32(program, x, weights[0], bias=bias, pad=[1, 1, 1, 1]))
    deeper = program.same("relu", conv32(program, inner, weights[1]))
    program.returns(conv32(program, deeper, weights[2]), program.same("softmax", inner, axis=1))

    data = draw(0, 2, 5, 3, 7) * 10
    hidden = sigmoid(convolve(data, weights[0], bias, (1, 1, 1, 1)))
    last = convolve(np.maximum(convolve(hidden, weights[1]), 0), weights[2])
    softmax = np.exp(hidden) / np.exp(hidden).sum(1, keepdims=True)
    text = (rewrite(program, "pad-channels", data, [last, softmax]) / "model.mil").read_text()
    filters = [int(size) for size in re.findall(r"\[2, (\d+), 3, 7\]> \S+ = conv", text)]
    assert [size % 16 for size in filters] == [0, 0, 7]


def test_padded_linear_layers_may_share_a_weight(rewrite):
    weight, bias = draw(1, 19, 19), draw(2, 19)
    program = Program()
    value = program.input((3, 2, 19), "fp32")
    shared = {"weight": program.const(weight), "bias": program.const(bias)}
    data = expected = draw(0, 3, 2, 19) * 5
    for _ in range(4):
        value = program.same("tanh", program.same("linear", value, **shared))
        expected = np.tanh(expected @ weight.T + bias)
    after = rewrite(program.returns(value), "pad-channels", data, [expected])
    text = (after / "model.mil").read_text()
    widths = [int(size) for size in re.findall(r"\[3, 2, (\d+)\]> \S+ = linear", text)]
    assert [width % 16 for width in widths] == [0, 0, 0, 3]


@pytest.mark.parametrize("form", ["conv", "linear", "matmul"])
def test_stepping_off_the_notch_keeps_the_function(anekit, rewrite, form):
    """A core's share is 128 filters of 4096 halves: 1 MiB."""
    weight = (RANDOM(1).integers(-8, 9, (2048, 4096), np.int8) / np.float32(256)).astype(np.float16)
    bias = draw(2, 2048).astype(np.float16)
    data = RANDOM(0).standard_normal((1, 4096)).astype(np.float16)
    expected = data.astype(np.float32) @ weight.astype(np.float32).T
    program = Program()
    if form == "conv":
        x = program.input((1, 4096, 1, 1))
        y = program.conv(x, weight.reshape(2048, 4096, 1, 1), bias=bias)
    elif form == "linear":
        x = program.input((1, 4096))
        y = program.op("linear", (1, 2048), x=x, weight=weight, bias=bias)
    else:
        x = program.input((1, 4096))
        y, bias = program.matmul(x, np.ascontiguousarray(weight.T)), 0
    expected = (expected + bias).reshape(y.shape)
    arguments = ("notch", data.reshape(x.shape), [expected], "--chip", "m4-max")
    after = rewrite(program.returns(y), *arguments, tolerance=2e-3)
    assert ops_in(after).count(form) == 2
    layers = anekit.json("plan", after, "--chip", "m4-max", "--no-advice")["layers"]
    assert not any(layer.get("in_notch") for layer in layers)


def running_sum(x, axis, exclusive, reverse):
    sums = np.flip(np.cumsum(np.flip(x, axis), axis), axis) if reverse else np.cumsum(x, axis)
    return sums - x if exclusive else sums


@pytest.mark.parametrize(
    ("op", "args"),
    [
        ("tan", {}),
        ("sinh", {}),
        ("cosh", {}),
        ("cumsum", {"axis": -1, "exclusive": False, "reverse": False}),
        ("cumsum", {"axis": 1, "exclusive": True, "reverse": False}),
        ("cumsum", {"axis": 2, "exclusive": False, "reverse": True}),
        ("cumsum", {"axis": 3, "exclusive": True, "reverse": True}),
    ],
)
def test_fusing_keeps_the_function(anekit, rewrite, op, args):
    weight = draw(1, 6, 6, 1, 1)
    program = Program()
    x = program.input((1, 6, 5, 7), "fp32")
    program.returns(conv32(program, program.same(op, conv32(program, x, weight), **args), weight))
    data = draw(0, 1, 6, 5, 7) * 4
    function = running_sum if op == "cumsum" else getattr(np, op)
    expected = convolve(function(convolve(data, weight), **args), weight)
    assert anekit.json("plan", rewrite(program, "fuse", data, [expected]))["calls"] == 1


def strided(program, x):
    return program.conv(x, np.ones((4, 4, 1, 1)), strides=[2, 2], result=(1, 4, 4, 4))


def grouped(program, x):
    return program.conv(
        program.conv(x, np.ones((4, 1, 1, 1)), groups=4), np.ones((4, 1, 1, 1)), groups=4
    )


def ragged(program, x):
    cut = program.op("slice_by_size", (1, 4, 8, 6), x=x, begin=[0] * 4, size=[1, 4, 8, 6])
    return program.conv(cut, np.ones((4, 4, 1, 1)))


def across(op, **args):
    """Two layers, with an op between them that zeros in further channels would upset."""

    def build(program, x):
        inner = program.same(op, program.conv(x, np.ones((5, 4, 1, 1))), **args)
        return program.conv(inner, np.ones((4, 5, 1, 1)))

    return build


@pytest.mark.parametrize(
    ("kind", "build"),
    [
        ("space-to-depth", strided),
        ("space-to-depth", grouped),
        ("space-to-depth", ragged),
        ("pad-channels", grouped),
        ("pad-channels", across("softmax", axis=1)),
        ("pad-channels", across("log", epsilon=0.0)),
        ("pad-channels", across("add", y=np.ones((1, 5, 1, 1)))),
        ("notch", across("relu")),
        ("fuse", across("relu")),
        ("fuse", across("asin")),
        ("fuse", lambda program, x: program.same("tan", strided(program, x))),
    ],
)
def test_what_a_rewrite_does_not_fit_stays_unchanged(anekit, tmp_path, kind, build):
    program = Program()
    model = program.returns(build(program, program.input((1, 4, 8, 8)))).save(tmp_path / "model")
    anekit("convert", model, "-o", tmp_path / "plain")
    result = anekit("convert", model, "--advice", kind, "--force", "-o", tmp_path / "advised")
    assert "unchanged" in result.stderr
    assert (tmp_path / "advised/model.mil").read_text() == (
        tmp_path / "plain/model.mil"
    ).read_text()


def widening(*channels):
    program = Program()
    x = program.input((1, channels[0], 1, 32))
    for filters in channels[1:]:
        x = program.conv(x, program.absent((filters, x.shape[1], 1, 1), file=f"{filters}.bin"))
    return program.returns(x)


@pytest.mark.parametrize(
    ("kind", "program"),
    [
        ("fuse", interrupted("cosh")),
        ("notch", conv_chain(4096, (1, 32), 1)),
        ("pad-channels", widening(4096, 2048, 4096)),
        ("space-to-depth", conv_chain(4, (256, 256), 8)),
    ],
)
def test_the_gain_is_that_of_the_converted_model(anekit, tmp_path, kind, program):
    model = program.save(tmp_path / "model")
    before = anekit.json("plan", model, "--chip", "m4-max")
    advice = advice_of(before, kind)
    assert advice["automatic"] and advice["speedup"] > 1.3
    places = {"MODEL": model, "DIR": tmp_path / "out"}
    command = [places.get(word, word) for word in shlex.split(advice["remedy"])[1:]]
    assert f"applied {kind}" in anekit(*command, "--random-weights").stderr
    after = anekit.json("plan", tmp_path / "out", "--chip", "m4-max")
    assert after["latency_us"] == pytest.approx(advice["latency_us"], rel=0.01)
    assert advice["saved_us"] == pytest.approx(before["latency_us"] - advice["latency_us"])
    assert advice_of(after, kind) is None


def test_a_chip_without_the_notch_gets_no_such_advice(anekit, tmp_path):
    model = conv_chain(4096, (1, 32), 1).save(tmp_path)
    assert advice_of(anekit.json("plan", model, "--chip", "m5-max"), "notch") is None


def test_a_higher_rate_alone_is_not_advised(anekit, tmp_path):
    """The chain whose published rate rose fourfold through space_to_depth, and its time too."""
    report = anekit.json("plan", conv_chain(64, (128, 128), 32).save(tmp_path), "--chip", "m4")
    assert advice_of(report, "space-to-depth") is None
    assert "space-to-depth" in [advice["kind"] for advice in report["not_advised"]]


def test_an_op_with_no_equivalent_is_named(anekit, tmp_path):
    report = anekit.json("plan", interrupted("asin").save(tmp_path))
    advice = advice_of(report, "fuse")
    assert report["calls"] == 2 and not advice["automatic"] and advice["speedup"] > 1.3
    (op,) = advice["ops"]
    assert "asin(" in (tmp_path / "model.mil").read_text().splitlines()[op["line"] - 1]


def test_the_gain_of_quantizing_is_that_of_the_quantized_model(anekit, tmp_path):
    model = conv_chain(256, (32, 32), 8, kernel=3).save(tmp_path / "model")
    advice = advice_of(anekit.json("plan", model, "--chip", "m4"), "quantize")
    assert "--calibration" in advice["remedy"] and len(advice["ops"]) == 8
    save_arrays(tmp_path / "samples", {"x000": draw(0, 1, 256, 32, 32) * 500})
    flags = ("--calibration", tmp_path / "samples", "--random-weights", "--threads", 1)
    anekit("quantize", model, *flags, "-o", tmp_path / "out")
    after = anekit.json("plan", tmp_path / "out", "--chip", "m4")
    assert after["latency_us"] == pytest.approx(advice["latency_us"], rel=0.03)
    assert advice_of(after, "quantize") is None


def test_streamed_weights_need_no_calibration(anekit, tmp_path):
    report = anekit.json("plan", conv_chain(3072, (1, 1), 4).save(tmp_path), "--chip", "m4")
    assert advice_of(report, "quantize")["remedy"] == "anekit quantize MODEL -o DIR"


def attention(batch):
    program = Program()
    x = program.input((batch, 4, 768))
    mixed = program.same("linear", x, weight=program.absent((768, 768)))
    heads = program.op("reshape", (batch, 4, 12, 64), x=mixed, shape=[batch, 4, 12, 64])
    heads = program.op("transpose", (batch, 12, 4, 64), x=heads, perm=[0, 2, 1, 3])
    size = [batch, 12, 4, 32]
    half = program.op("slice_by_size", size, x=heads, begin=[0] * 4, size=size)
    return program.returns(program.matmul(half, half, transpose_y=True))


@pytest.mark.parametrize("build", [attention, lambda tokens: conv_chain(1024, (1, tokens), 4)])
def test_the_gain_of_batching_is_that_of_the_larger_model(anekit, tmp_path, build):
    advice = advice_of(anekit.json("plan", build(1).save(tmp_path / "one")), "batch")
    larger = anekit.json("plan", build(int(advice["batch"])).save(tmp_path / "many"))
    assert advice["latency_us"] == pytest.approx(larger["latency_us"])


def test_a_flexible_input_is_batched_within_its_range(anekit, tmp_path):
    (tmp_path / "model.mil").write_text("""program(1.3) {
        func main<ios18>(tensor<fp16, [?, 64]> x)
            [FlexibleShapeInformation = tuple<tuple<string, dict<string, tensor<int32, [?]>>>,
                 tuple<string, dict<string, list<tensor<int32, [2]>, ?>>>>(
                 (("DefaultShapes", {{"x", [2, 64]}}),
                  ("RangeDims", {{"x", [[1, 10], [64, 64]]}})))] {
            tensor<fp16, [?, 64]> y = softmax(x = x, axis = int32(-1));
        } -> (y);
    }""")
    advice = advice_of(anekit.json("plan", tmp_path), "batch")
    assert advice["batch"] == 5 and "--shape x=10x64" in advice["remedy"]
    larger = anekit.json("plan", tmp_path, "--shape", "x=10x64")
    assert advice["latency_us"] == pytest.approx(larger["latency_us"])


def test_a_model_that_fills_the_engine_is_not_batched(anekit, tmp_path):
    report = anekit.json("plan", conv_chain(512, (64, 64), 32).save(tmp_path))
    assert advice_of(report, "batch") is None


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--advice", "quantize"], "anekit quantize"),
        (["--advice", "batch"], "--shape"),
        (["--advice", "faster"], "not 'faster'"),
        (["--force"], "need --advice"),
    ],
)
def test_convert_says_what_it_cannot_apply(anekit, tmp_path, flags, message):
    model = interrupted("relu").save(tmp_path / "model")
    assert message in anekit("convert", model, *flags, "-o", tmp_path / "out", status=2).stderr
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["basic-pitch", "beat-tcn", "silero-vad-stateless"])
def test_real_models_keep_their_results(anekit, corpus, tmp_path, name):
    """These are fp16 in part, so a sum in another order may round to a neighbouring value."""
    model = corpus / "corpus" / "mil" / name
    result = anekit("convert", model, "--advice", "all", "--force", "-o", tmp_path / "out")
    assert result.stderr.startswith("applied")
    inputs = load_arrays(next((model / "cases").iterdir()) / "input")
    before, after = (anekit.run_model(path, inputs) for path in (model, tmp_path / "out"))
    for output, values in before.items():
        np.testing.assert_allclose(after[output], values, atol=2e-3 * np.abs(values).max())


def test_int8_weights_stay_int8_off_the_notch(anekit, tmp_path):
    """A core's share is 128 filters of 8192 bytes."""
    model = widening(8192, 2048).save(tmp_path / "model")
    anekit("quantize", model, "--random-weights", "-o", tmp_path / "int8")
    anekit(
        "convert", tmp_path / "int8", "--advice", "notch", "--chip", "m4", "-o", tmp_path / "out"
    )
    assert ops_in(tmp_path / "out").count("constexpr_affine_dequantize") == 2
    inputs = {"x000": draw(0, 1, 8192, 1, 32) * 500}
    before, after = (anekit.run_model(tmp_path / name, inputs) for name in ("int8", "out"))
    np.testing.assert_allclose(*before.values(), *after.values(), rtol=1e-3, atol=1e-3)
