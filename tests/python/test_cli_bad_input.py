"""Bad usage and bad input: exit status 2, with the place and the cause."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from support.small_models import FUNCTIONS, LAYER, layer_inputs, mil, weight_file, write_model


@pytest.fixture
def layer(tmp_path):
    return write_model(tmp_path / "layer")


@pytest.fixture
def refusal(anekit):
    """Runs a command that must be refused, and gives its message."""

    def run(*args):
        result = anekit(*args, status=2)
        assert result.stdout == ""
        assert result.stderr.strip()
        return result.stderr

    return run


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "usage:"),
        ("walk", "no command 'walk'"),
        ("run", "needs MODEL"),
        ("info MODEL extra", "unexpected argument 'extra'"),
        ("info MODEL --frobnicate", "no option '--frobnicate'"),
        ("info MODEL --json=1", "takes no value"),
        ("info MODEL --function other", "other"),
        ("convert MODEL", "needs --output DIR"),
        ("run MODEL", "input 'x' (tensor<fp32, [2, 4]>) is not given"),
        ("run MODEL --repeat", "needs a value"),
        ("run MODEL --repeat 0", "from 1 to"),
        ("run MODEL --threads 2x", "not '2x'"),
        ("run MODEL --seed 99999999999999999999", "whole number"),
        ("run MODEL --seed 1 --seed 2", "given twice"),
        ("run MODEL -i x", "NAME=FILE.npy"),
        ("run MODEL -i z=z.npy", "no input 'z'; its inputs are x, rows"),
        ("run MODEL -i x=a.npy -i x=b.npy", "given twice"),
        ("run MODEL -i x=absent.npy", "absent.npy"),
        ("run MODEL --inputs absent --random-inputs", "no such folder"),
        ("run MODEL --random-inputs --engine gpu", "no engine 'gpu'"),
        ("run MODEL --random-inputs --chip m0", "m0"),
        ("run MODEL --random-inputs --shape x=2x", "a shape is"),
        ("run MODEL --random-inputs --shape x=1x1x1x1x1x1x1x1x1", "a shape is"),
        ("run MODEL --random-inputs --shape x=2x5", "tensor<fp32, [2, 4]>"),
    ],
)
def test_bad_usage(refusal, layer, words, message):
    assert message in refusal(*(layer if word == "MODEL" else word for word in words.split()))


@pytest.mark.parametrize(
    ("name", "array", "message"),
    [
        ("x", np.zeros((4, 2)), "expected the shape of tensor<fp32, [2, 4]>"),
        ("x", np.zeros(8), "expected the shape of tensor<fp32, [2, 4]>"),
        ("x", np.zeros((2, 4), complex), "complex"),
        ("rows", np.array([0, 0.5, 1]), "element 1 of the fp64 data is 0.5"),
        ("rows", np.array([0, 1, 2**32]), "4294967296, which int32 cannot hold"),
    ],
)
def test_wrong_shape_or_type(anekit, refusal, layer, tmp_path, name, array, message):
    folder = anekit.save_inputs(layer_inputs() | {name: array})
    text = refusal("run", layer, "--inputs", folder, "-o", tmp_path / "out")
    assert f"{name}.npy" in text
    assert message in text
    assert not (tmp_path / "out").exists()


def test_a_file_outside_the_range_of_a_flexible_input(anekit, refusal, tmp_path):
    model = write_model(tmp_path, FUNCTIONS)
    folder = anekit.save_inputs({"x": np.zeros((2, 10), np.float32)})
    assert "input 'x': axis 1 has size 10" in refusal("run", model, "--inputs", folder)


def test_a_mil_error_shows_the_line_and_a_caret(refusal, tmp_path):
    model = write_model(tmp_path, LAYER.replace("weight = w", "weight = undefined"))
    place, line, caret = refusal("info", model).splitlines()
    assert "model.mil:5:" in place
    assert caret.index("^") == line.index("undefined")


def test_cut_text(refusal, layer):
    for size in range(0, len(LAYER) - 2, 23):
        (layer / "model.mil").write_text(LAYER[:size])
        assert "model.mil" in refusal("info", layer)


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (b"", "weight.bin"),
        (weight_file()[:100], "weight.bin"),
        (weight_file()[:-1], "weight.bin"),
        (weight_file().replace(b"\xef\xbe\xad\xde", b"oops"), "64"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 176\n", "LFS"),
    ],
    ids=["empty", "cut record", "cut data", "no sentinel", "lfs pointer"],
)
def test_bad_weights(refusal, layer, contents, message):
    (layer / "weights/weight.bin").write_bytes(contents)
    assert message in refusal("run", layer, "--random-inputs")


def test_absent_weights(refusal, layer, tmp_path):
    (layer / "weights/weight.bin").unlink()
    assert "weight.bin" in refusal("run", layer, "--random-inputs")
    assert "weight.bin" in refusal("convert", layer, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_cut_protobuf(refusal, corpus, tmp_path):
    package = tmp_path / "model.mlpackage"
    source = corpus / "corpus/mil/pkg-silero-vad/model.mlpackage"
    shutil.copytree(source, package, copy_function=shutil.copyfile)
    (spec,) = package.rglob("*.mlmodel")
    whole = spec.read_bytes()
    for size in (1, 100, len(whole) // 2, len(whole) - 1):
        spec.write_bytes(whole[:size])
        assert spec.name in refusal("info", package)


@pytest.mark.parametrize("path", ["@model_path/../outside.bin", "OUTSIDE"])
def test_a_path_that_leaves_the_bundle(refusal, tmp_path, path):
    outside = tmp_path / "outside.bin"
    outside.write_bytes(weight_file())
    text = LAYER.replace("@model_path/weights/weight.bin", path.replace("OUTSIDE", str(outside)))
    message = refusal("run", write_model(tmp_path / "model", text), "--random-inputs")
    assert "model.mil:4:" in message
    assert "outside.bin" in message


HUGE = "tensor<fp32, [1000000, 1000000, 100]>"
HUGE_FILL = f"{HUGE} h = fill(shape = tensor<int32, [3]>([1000000, 1000000, 100]));"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (mil(f"{HUGE} y", ""), "memory"),
        (mil("", f"{HUGE_FILL} fp32 y = reduce_sum(x = h);"), "memory"),
        (mil("tensor<fp32, [4294967296, 4294967296]> y", ""), "model.mil:1:"),
        (mil("tensor<fp32, [1, 1, 1, 1, 1, 1, 1, 1, 1]> y", ""), "rank"),
    ],
    ids=["input", "intermediate", "overflow", "rank"],
)
def test_absurd_sizes(refusal, tmp_path, text, message):
    assert message in refusal("run", write_model(tmp_path, text), "--random-inputs")


def test_a_file_in_the_way_of_the_output_is_kept(refusal, layer, tmp_path):
    (tmp_path / "out").write_text("mine")
    assert "in the way" in refusal("run", layer, "--random-inputs", "-o", tmp_path / "out")
    assert (tmp_path / "out").read_text() == "mine"


def test_names_from_a_model_stay_text(anekit, corpus, tmp_path):
    """A protobuf can hold any bytes as a name. The new one is as long as the one it replaces."""
    package = tmp_path / "model.mlpackage"
    source = corpus / "corpus/mil/pkg-silero-vad/model.mlpackage"
    shutil.copytree(source, package, copy_function=shutil.copyfile)
    (spec,) = package.rglob("*.mlmodel")
    spec.write_bytes(spec.read_bytes().replace(b"vad_output", b'../\x1b[2J"%x'))
    out = tmp_path / "deep/out"
    shown = anekit("run", package, "--random-inputs", "-o", out).stdout
    report = anekit("info", package, "--json").stdout
    assert "\x1b" not in shown + report + anekit("info", package).stdout
    assert '../\x1b[2J"%x' in [
        port["name"] for port in json.loads(report)["functions"][0]["outputs"]
    ]
    assert (out / '..%2F%1B[2J"%25x.npy').is_file()
    assert [path.relative_to(tmp_path) for path in out.parent.iterdir()] == [Path("deep/out")]
