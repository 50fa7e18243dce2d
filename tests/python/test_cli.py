"""info, run and convert, as people use them."""

import codecs
import re
import sys

import numpy as np
import pytest

from bench.arrays import load_arrays
from support.small_models import FUNCTIONS, LAYER, SLICE, WEIGHT, layer_inputs, write_model


@pytest.fixture
def layer(tmp_path):
    return write_model(tmp_path / "layer")


@pytest.fixture
def functions(tmp_path):
    return write_model(tmp_path / "functions", FUNCTIONS)


def assert_layer_result(outputs):
    inputs = layer_inputs()
    expected = inputs["x"] @ WEIGHT.T
    np.testing.assert_array_equal(outputs["y"], expected, strict=True)
    np.testing.assert_array_equal(outputs["picked"], expected[inputs["rows"]], strict=True)


def test_every_command_has_help(anekit):
    commands = anekit.commands()
    assert {"info", "run", "convert"} <= set(commands)
    for command in commands:
        text = anekit(*command.split(), "--help").stdout
        assert text.startswith(f"usage: anekit {command}")
        assert anekit("help", *command.split()).stdout == text
    assert re.fullmatch(r"anekit \d+\.\d+\.\d+\n", anekit("--version").stdout)


def test_info_describes_a_model_without_its_weights(anekit, layer):
    (layer / "weights/weight.bin").unlink()
    (function,) = anekit.json("info", layer)["functions"]
    assert (function["name"], function["opset"], function["ops"]) == ("main", "ios18", 2)
    assert [(port["name"], port["dtype"], port["shape"]) for port in function["inputs"]] == [
        ("x", "fp32", [2, 4]),
        ("rows", "int32", [3]),
    ]
    assert [port["name"] for port in function["outputs"]] == ["y", "picked"]
    assert function["histogram"] == {"gather": 1, "linear": 1}
    assert function["absent_bytes"] == WEIGHT.nbytes
    assert "picked: tensor<fp32, [3, 3]>" in anekit("info", layer).stdout


def test_info_shows_flexible_shapes_and_states(anekit, functions):
    main, count = anekit.json("info", functions)["functions"]
    x = main["inputs"][0]
    assert (x["shape"], x["default_shape"], x["ranges"]) == ([2, None], [2, 4], [[2, 2], [1, 9]])
    assert count["inputs"][0]["kind"] == "state"
    assert "ranges: 2..2, 1..9" in anekit("info", functions).stdout
    (fixed,) = anekit.json("info", functions, "--shape", "x=2x7")["functions"]
    assert fixed["outputs"][0]["shape"] == [2, 7]


def test_run_reports_placement_and_time(anekit, layer):
    report = anekit.json("run", layer, "--engine=cpu", "--random-inputs", "--repeat", 5)
    assert (report["engine"], report["placement"], report["runs"]) == ("cpu", {"cpu": 2}, 5)
    assert 0 < report["min_ms"] <= report["median_ms"]
    assert report["load_ms"] > 0
    text = anekit("run", layer, "--engine", "cpu", "--inputs", anekit.save_inputs(layer_inputs()))
    assert "y: tensor<fp32, [2, 3]> = 13 37 61 16 56 96" in text.stdout
    assert "2 ops on cpu" in text.stdout


def test_a_named_file_overrides_the_folder(anekit, layer, tmp_path):
    folder = anekit.save_inputs({**layer_inputs(), "x": np.zeros((2, 4), np.float32)})
    np.save(tmp_path / "a=b.npy", layer_inputs()["x"])
    out = tmp_path / "new/nested"
    anekit("run", layer, "--inputs", folder, "-i", f"x={tmp_path}/a=b.npy", f"-o{out}")
    assert_layer_result(load_arrays(out))


def test_random_data_follows_the_seed(run_model, layer):
    (layer / "weights/weight.bin").unlink()
    first, again, other = (
        run_model(layer, {}, "--random-inputs", "--random-weights", "--seed", seed)["y"]
        for seed in (1, 1, 2)
    )
    np.testing.assert_array_equal(first, again)
    assert (first != other).all()


def test_a_flexible_input_takes_its_file_or_the_option_or_its_default(run_model, functions):
    x = np.linspace(-1, 1, 18, dtype=np.float32).reshape(2, 9)
    np.testing.assert_array_equal(run_model(functions, {"x": x})["y"], np.maximum(x, 0))
    assert run_model(functions, {}, "--random-inputs", "--shape", "x=2x1")["y"].shape == (2, 1)
    assert run_model(functions, {}, "--random-inputs")["y"].shape == (2, 4)


def test_state_starts_from_a_file_and_carries_over(run_model, functions):
    step = {"step": np.array([1, 2], np.float16)}
    flags = ["--function", "count", "--repeat", 3]
    assert run_model(functions, step, *flags)["after"].tolist() == [3, 6]
    start = {"total": np.array([10, 20], np.float16)}
    assert run_model(functions, step | start, *flags)["after"].tolist() == [13, 26]


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has the engine")
def test_without_a_mac(anekit, layer):
    assert "macOS" in anekit("run", layer, "--random-inputs", "--engine", "ane", status=1).stderr
    assert anekit.json("run", layer, "--random-inputs")["placement"] == {"cpu": 2}


def test_convert_writes_a_model_that_computes_the_same(anekit, run_model, layer, tmp_path):
    anekit("convert", layer, "-o", tmp_path / "copy")
    assert (tmp_path / "copy/weights/weight.bin").is_file()
    assert_layer_result(run_model(tmp_path / "copy", layer_inputs()))
    anekit("convert", layer, "-o", layer)
    assert_layer_result(run_model(layer, layer_inputs()))


def test_sim_takes_the_legal_ops_and_leaves_the_rest(anekit, run_model, layer):
    assert_layer_result(run_model(layer, layer_inputs(), "--chip", "m1", engine="sim"))
    report = anekit.json("run", layer, "--random-inputs", "--engine", "sim")
    assert (report["engine"], report["segments"]) == ("sim", 2)
    assert report["placement"].keys() == {"sim", "cpu"}


def test_the_chip_and_as_written_reach_the_simulator(run_model, tmp_path):
    """On an M1, a slice from inside the last axis cannot carry a value this large."""
    model = write_model(tmp_path, SLICE)
    x = {"x": np.full((1, 1, 1, 64), 5000, np.float16)}
    for chip, flags, survives in [
        ("m4", ["--as-written"], True),
        ("m1", ["--as-written"], False),
        ("m1", [], True),
    ]:
        y = run_model(model, x, "--chip", chip, *flags, engine="sim")["y"]
        assert (y == 5000).all() == survives, (chip, flags)


def test_convert_legalizes(anekit, run_model, layer, tmp_path):
    anekit("convert", layer, "--legalize", "--segments", "--chip", "m2", "-o", tmp_path / "legal")
    assert_layer_result(run_model(tmp_path / "legal", layer_inputs()))
    whole, segment = anekit.json("info", tmp_path / "legal")["functions"]
    assert "conv" in whole["histogram"]
    assert "gather" not in segment["histogram"]


def test_convert_keeps_one_function_or_one_shape(anekit, functions, tmp_path):
    anekit("convert", functions, "--function", "main", "-o", tmp_path / "one")
    (function,) = anekit.json("info", tmp_path / "one")["functions"]
    assert function["inputs"][0]["ranges"] == [[2, 2], [1, 9]]
    anekit("convert", functions, "--shape", "x=2x3", "-o", tmp_path / "fixed")
    (function,) = anekit.json("info", tmp_path / "fixed")["functions"]
    assert function["inputs"][0]["shape"] == [2, 3]


TEXT_VARIANTS = {
    "crlf": LAYER.replace("\n", "\r\n"),
    "byte-order mark": codecs.BOM_UTF8 + LAYER.encode(),
    "tabs": LAYER.replace("    ", "\t"),
    "comments": "// café\n" + LAYER.replace(";\n", "; // a remark\n"),
    "one line": LAYER.replace("\n", " "),
}


@pytest.mark.parametrize("variant", TEXT_VARIANTS)
def test_ordinary_variants_of_the_text(run_model, tmp_path, variant):
    model = write_model(tmp_path / "model", TEXT_VARIANTS[variant])
    assert_layer_result(run_model(model, layer_inputs()))


def test_ordinary_variants_of_the_path(run_model, tmp_path):
    model = write_model(tmp_path / "modèle à 100% sûr.mlmodelc")
    blob = tmp_path / "cached blob"
    (model / "weights/weight.bin").rename(blob)
    (model / "weights/weight.bin").symlink_to(blob)
    for path in (model, f"{model}/", model / "model.mil"):
        assert_layer_result(run_model(path, layer_inputs()))
    assert_layer_result(run_model("model.mil", layer_inputs(), cwd=model))


@pytest.mark.parametrize(
    ("dtype", "order", "version"),
    [(">f4", "C", 1), ("<f8", "F", 2), (">i8", "F", 3), ("<f2", "C", 1), ("u1", "C", 1)],
)
def test_ordinary_variants_of_the_arrays(anekit, layer, tmp_path, dtype, order, version):
    for name, array in layer_inputs().items():
        with (tmp_path / f"{name}.npy").open("wb") as file:
            np.lib.format.write_array(file, array.astype(dtype, order=order), (version, 0))
    anekit("run", layer, "--inputs", tmp_path, "-o", tmp_path / "out")
    assert_layer_result(load_arrays(tmp_path / "out"))
