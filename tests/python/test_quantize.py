"""`quantize`: the models that it writes against NumPy and PyTorch, and what it reports."""

import numpy as np
import pytest

from bench.arrays import cosine, save_arrays
from support.mil_text import Program

SHAPE = (1, 32, 6, 7)
RANDOM = np.random.default_rng


def weights(seed, *shape, dtype=np.float16):
    values = RANDOM(seed).standard_normal(shape) * np.sqrt(2 / np.prod(shape[1:]))
    return values.astype(dtype)


def sample(seed, shape=SHAPE):
    return {"x000": RANDOM(seed).standard_normal(shape).astype(np.float16)}


def write_samples(folder, samples):
    for index, arrays in enumerate(samples):
        save_arrays(folder / str(index), arrays)
    return folder


@pytest.fixture
def quantize(anekit, tmp_path):
    """Quantizes a program into tmp_path/out, calibrated on inputs of `shape` if that is given."""

    def run(program, *flags, shape=None, **options):
        if shape is not None:
            samples = write_samples(tmp_path / "samples", [sample(i, shape) for i in range(4)])
            flags = (*flags, "--calibration", samples)
        model = program.save(tmp_path / "model") if isinstance(program, Program) else program
        return anekit.json("quantize", model, "-o", tmp_path / "out", *flags, **options)

    return run


def residual_network(dtype="fp16", opset="ios18"):
    """Three layers in a row, the last sharing the second's weights; an add; and one more."""
    kind = np.float16 if dtype == "fp16" else np.float32
    program = Program(opset=opset)
    x = program.input(SHAPE, dtype)
    shared = program.const(weights(1, 32, 32, 3, 3, dtype=kind))
    first = program.conv(x, weights(0, 32, 32, 1, 1, dtype=kind), into=dtype, name="first")
    skip = program.same("relu", first)
    second = program.conv(skip, shared, into=dtype, name="second")
    third = program.conv(program.same("relu", second), shared, into=dtype, name="third")
    total = program.same("add", third, y=skip)
    last = program.conv(total, weights(2, 32, 32, 1, 1, dtype=kind), into=dtype, name="y")
    return program.returns(last)


def test_each_weight_is_within_half_a_step_of_its_own_row(quantize, run_model, tmp_path):
    weight = (weights(0, 24, 40) * 2.0 ** np.arange(-12, 12)[:, None]).astype(np.float16)
    weight[5] = 0
    weight[7, 3] = 65504
    program = Program()
    x = program.input((40, 40))
    report = quantize(program.returns(program.op("linear", (40, 24), name="y", x=x, weight=weight)))
    rounded = run_model(tmp_path / "out", {"x000": np.eye(40)})["y"].T.astype(np.float64)
    exact = weight.astype(np.float64)
    steps = np.abs(exact).max(axis=1, keepdims=True) / 127
    assert np.all(np.abs(rounded - exact) <= 0.6 * steps + 2.0**-24)
    error = np.linalg.norm(rounded - exact) / np.linalg.norm(exact)
    assert report["layers"][0]["weight_error"] == pytest.approx(error, rel=0.1)
    assert (report["mode"], report["measured_on"], report["chains"]) == ("w8", "random", [])


@pytest.mark.parametrize(("dtype", "opset"), [("fp16", "ios18"), ("fp32", "ios15")])
@pytest.mark.parametrize("engine", ["cpu", "sim"])
def test_the_report_is_what_running_shows(quantize, run_model, tmp_path, dtype, opset, engine):
    held_out = [sample(seed) for seed in (10, 11)]
    flags = ("--validation", write_samples(tmp_path / "held", held_out), "--engine", engine)
    report = quantize(residual_network(dtype, opset), *flags, "--chip", "m4", shape=SHAPE)
    assert report["chains"] == [["first", "second", "third"], ["y"]]
    assert report["packed_share"] > 0.98
    results = [run_model(tmp_path / "out", x, "--chip", "m4", engine=engine) for x in held_out]
    lowest = min(
        cosine(result["y"], run_model(tmp_path / "model", x)["y"])
        for result, x in zip(results, held_out, strict=True)
    )
    assert 0.999 < lowest < 0.99999
    assert report["outputs"][0]["cosine"] == pytest.approx(lowest, abs=1e-6)
    assert (tmp_path / "out" / "model.mil").read_text().count("constexpr_affine_dequantize(") == 3


def test_legalizing_keeps_the_packed_form(anekit, quantize, tmp_path):
    program = Program()
    hidden = program.matmul(program.input((2, 9, 32)), weights(0, 32, 48))
    active = program.same("relu", hidden)
    result = program.op("linear", (2, 9, 16), x=active, weight=weights(1, 16, 48))
    report = quantize(program.returns(result), "--chip", "m4", shape=(2, 9, 32))
    assert report["chains"] == [[hidden.name, result.name]]
    assert report["outputs"][0]["cosine"] > 0.999
    anekit("convert", tmp_path / "out", "--legalize", "-o", tmp_path / "legal")
    anekit("check", tmp_path / "legal")
    lines = (tmp_path / "legal" / "model.mil").read_text().splitlines()
    edges = [line.split(" = ")[0].split()[-1] for line in lines if " dequantize(" in line]
    convs = [line for line in lines if " conv(" in line]
    assert len(convs) == 2
    assert all(f"x = {edge}" in conv for edge, conv in zip(edges, convs, strict=True))


def test_nothing_is_packed_on_a_chip_without_the_mode(quantize):
    report = quantize(residual_network(), "--chip", "m2", shape=SHAPE)
    assert (report["chains"], report["packed_share"]) == ([], 0)
    assert {layer["note"] for layer in report["layers"]} == {"this chip has no packed mode"}


def test_quantizing_in_two_steps_or_twice_changes_no_code(quantize, tmp_path):
    quantize(residual_network())
    report = quantize((tmp_path / "out").rename(tmp_path / "w8"), "--chip", "m4", shape=SHAPE)
    assert all(layer["packed"] and layer["weight_error"] == 0 for layer in report["layers"])
    report = quantize((tmp_path / "out").rename(tmp_path / "w8a8"), "--chip", "m4", shape=SHAPE)
    assert len(report["chains"]) == 2
    assert report["outputs"][0]["relative_error"] == 0


def test_compressed_weights_are_rounded_again_only_to_be_packed(quantize):
    program = Program()
    x = program.input(SHAPE)
    codes = RANDOM(0).integers(-128, 128, (32, 32, 1, 1)).astype(np.int8)
    scale = RANDOM(1).uniform(0.001, 0.002, (32, 4, 1, 1))
    weight = program.op("constexpr_blockwise_shift_scale", codes.shape, data=codes, scale=scale)
    program.returns(program.conv(x, weight))
    assert quantize(program)["layers"][0]["note"] == "its weights are compressed already"
    report = quantize(program, "--chip", "m4", shape=SHAPE)
    assert report["layers"][0]["packed"]
    assert report["outputs"][0]["cosine"] > 0.9995


def test_functions_keep_sharing_their_weights(anekit, quantize, tmp_path):
    model = residual_network().save(tmp_path / "model")
    text = (model / "model.mil").read_text()
    function = text[text.index("  func main") : text.rindex("}")]
    (model / "model.mil").write_text(
        text.replace(function, function + function.replace("main", "other"))
    )
    report = quantize(model, "--function", "other", shape=SHAPE)
    kinds = {(layer["function"], layer["int8_input"]) for layer in report["layers"]}
    assert kinds == {("main", False), ("other", True)}
    before, after = (path / "weights" / "weight.bin" for path in (model, tmp_path / "out"))
    assert after.stat().st_size < 0.6 * before.stat().st_size
    anekit("run", tmp_path / "out", "--function", "main", "--random-inputs")


def test_shapes_stay_flexible(quantize, run_model, tmp_path):
    program = Program()
    x = program.input(("?", 32))
    program.returns(program.op("linear", ("?", 16), name="y", x=x, weight=weights(0, 16, 32)))
    assert quantize(program, "--shape", "x000=50x32", shape=(50, 32))["layers"][0]["int8_input"]
    x = sample(9, (3, 32))
    assert cosine(run_model(tmp_path / "out", x)["y"], x["x000"] @ weights(0, 16, 32).T) > 0.999


def test_weights_that_are_not_finite_stay(quantize):
    weight = weights(0, 32, 32, 1, 1)
    weight[3, 4] = -np.inf
    program = Program()
    program.returns(program.conv(program.input(SHAPE), weight))
    (layer,) = quantize(program, shape=SHAPE)["layers"]
    assert (layer["int8_weights"], layer["int8_input"]) == (False, False)


def test_samples_of_zeros_set_no_scale(anekit, quantize):
    zeros = anekit.save_inputs({"x000": np.zeros(SHAPE)})
    layers = quantize(residual_network(), "--calibration", zeros)["layers"]
    assert not any(layer["int8_input"] for layer in layers)


def test_an_input_with_outliers_stays_float(anekit, quantize):
    x = sample(0, (4000, 32))
    x["x000"][0, 0] = 400
    program = Program()
    layer = program.op("linear", (4000, 8), x=program.input((4000, 32)), weight=weights(0, 8, 32))
    flags = ("--calibration", anekit.save_inputs(x))
    careful = quantize(program.returns(layer), *flags)
    forced = quantize(program, *flags, "--max-input-error", 1)
    assert [report["layers"][0]["int8_input"] for report in (careful, forced)] == [False, True]
    assert careful["outputs"][0]["relative_error"] < 0.01
    estimate = careful["layers"][0]["input_error"]
    assert forced["outputs"][0]["relative_error"] == pytest.approx(estimate, rel=0.3)


def test_skipping(anekit, quantize, tmp_path):
    report = quantize(residual_network(), "--skip", "sec*", "--skip", "y", shape=SHAPE)
    assert [layer["int8_weights"] for layer in report["layers"]] == [True, False, True, False]
    result = anekit("quantize", tmp_path / "model", "--skip", "sec", "-o", tmp_path, status=2)
    assert "no layer to skip is called 'sec'" in result.stderr


def test_a_result_below_the_least_cosine_is_not_written(anekit, tmp_path):
    command = ("quantize", residual_network().save(tmp_path / "model"), "-o", tmp_path / "out")
    assert "nothing was written" in anekit(*command, "--min-cosine", 0.9999999, status=1).stderr
    assert not (tmp_path / "out").exists()
    assert "lowest cosine 0.999" in anekit(*command, "--min-cosine", 0.99).stdout
    assert (tmp_path / "out" / "model.mil").exists()


@pytest.mark.long
@pytest.mark.unsanitized
def test_resnet18_keeps_its_logits_on_pictures_it_has_not_seen(
    quantize, run_model, hub_model, tmp_path
):
    import skimage.data
    import timm
    import torch
    from PIL import Image

    package = hub_model("resnet18").package
    network = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def picture(name):
        image = Image.fromarray(getattr(skimage.data, name)()).convert("RGB")
        return {"image": prepare(image)[None].numpy()}

    seen = map(picture, ("astronaut", "rocket", "grass", "immunohistochemistry"))
    report = quantize(package, "--calibration", write_samples(tmp_path / "s", seen), "--chip", "m4")
    assert report["packed_share"] > 0.9
    for name in ("chelsea", "coffee", "camera", "coins", "brick", "hubble_deep_field"):
        inputs = picture(name)
        with torch.no_grad():
            expected = network(torch.from_numpy(inputs["image"])).numpy()
        for engine in ("cpu", "sim"):
            logits = run_model(tmp_path / "out", inputs, engine=engine)["logits"]
            # All logits share a large offset, which alone would make any cosine high.
            assert cosine(logits - logits.mean(), expected - expected.mean()) >= 0.98
            assert cosine(logits, expected) >= 0.98
