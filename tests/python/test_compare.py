"""`anekit compare` against figures worked out with NumPy."""

import numpy as np
import pytest

from support.arithmetic import draw
from support.corpus import model_in
from support.mil_text import Program

SHAPE = (1, 64, 1, 32)


def compare(anekit, program, folder, x, *flags, **options):
    inputs = anekit.save_inputs({"x000": x})
    return anekit.json("compare", program.save(folder), "--inputs", inputs, *flags, **options)


def exponents(values):
    return np.maximum(np.frexp(values.astype(np.float64))[1] - 1, -14)


def test_underflow_share_and_error_match_numpy(anekit, run_model, tmp_path):
    x, weight = draw(0, SHAPE, 0.01), draw(1, (48, 64, 1, 1), 0.01)
    p = Program()
    p.returns(p.conv(p.same("relu", p.input(SHAPE)), weight, name="y"))
    report = compare(anekit, p, tmp_path, x)

    w, a = weight[:, :, 0], np.maximum(x[0, :, 0], 0)
    counted = (w != 0) & (a != 0)
    lost = counted & (exponents(w) + exponents(a) < -16)
    relu, conv = report["ops"]
    assert conv["products"] == counted.sum()
    assert (
        conv["underflow_share"]
        == report["underflow_share"]
        == pytest.approx(lost.sum() / counted.sum())
    )

    exact = w[:, :, 0].astype(np.float64) @ a
    on_sim = run_model(tmp_path, {"x000": x}, engine="sim")["y"][0, :, 0]
    error = np.linalg.norm(on_sim - exact) / np.linalg.norm(exact)
    for measured in (
        conv["own_error"],
        conv["relative_error"],
        report["outputs"][0]["relative_error"],
    ):
        assert measured == pytest.approx(error, rel=1e-3)
    assert relu["own_error"] == 0
    assert report["error_sources"][0]["name"] == "y"
    assert report["first_overflow"] is None


def test_the_first_overflow_is_named_though_the_output_is_finite(anekit, tmp_path):
    # The sum passes 32768 on its way back to 0, and sigmoid hides the infinity.
    weight = np.repeat([2000.0, -2000.0], 32).reshape(1, 64, 1, 1)
    p = Program()
    total = p.conv(p.same("relu", p.input(SHAPE)), weight, name="total")
    p.returns(p.same("sigmoid", p.same("add", total, y=1.0)))
    report = compare(anekit, p, tmp_path, np.ones(SHAPE, np.float16))
    assert [op["starts_overflow"] for op in report["ops"]] == [False, True, False, False]
    first = report["first_overflow"]
    assert (first["name"], first["overflows"], first["max_abs_reference"]) == ("total", 32, 0)
    assert "total = conv(" in p.text().splitlines()[first["line"] - 1]
    assert report["outputs"][0]["overflows"] == 0
    assert report["outputs"][0]["relative_error"] > 0.3

    inputs = anekit.save_inputs({"x000": np.ones(SHAPE)})
    result = anekit("compare", tmp_path, "--inputs", inputs, "--tolerance", "0.01", status=1)
    assert f"First overflow: line {first['line']}, conv 'total'" in result.stdout
    assert "above the tolerance" in result.stderr


def test_own_error_leaves_out_what_an_op_inherits(anekit, tmp_path):
    p = Program()
    p.returns(p.same("tan", p.same("abs", p.same("sigmoid", p.input(SHAPE)))))
    sigmoid, absolute, tangent = compare(anekit, p, tmp_path, draw(2, SHAPE))["ops"]
    assert sigmoid["own_error"] > 1e-3
    assert absolute["own_error"] == 0
    assert absolute["relative_error"] == sigmoid["relative_error"]
    assert [op["engine"] for op in (sigmoid, tangent)] == ["sim", "cpu"]


def test_an_op_that_magnifies_error_is_where_it_grows(anekit, tmp_path):
    p = Program()
    p.returns(p.same("sub", p.same("sigmoid", p.input(SHAPE)), y=0.5))
    report = compare(anekit, p, tmp_path, draw(3, SHAPE, 0.1))
    sigmoid, difference = report["ops"]
    assert report["error_sources"][0] == difference
    assert difference["own_error"] == 0
    assert difference["inherited_error"] == sigmoid["relative_error"]


def test_a_sum_of_int8_codes_keeps_its_own_arithmetic(anekit, tmp_path):
    """Its result of 40000 would overflow if the conv were run apart from its dequantize."""
    p = Program()
    codes = p.op("quantize", SHAPE, "int8", input=p.input(SHAPE), scale=1.0, output_dtype="int8")
    data, scale = np.full((8, 64, 1, 1), 25, np.int8), np.ones((8, 1, 1, 1))
    weight = p.op("constexpr_blockwise_shift_scale", data.shape, data=data, scale=scale)
    p.returns(p.conv(p.op("dequantize", SHAPE, input=codes, scale=1.0), weight))
    report = compare(anekit, p, tmp_path, np.full(SHAPE, 25, np.float16))
    assert report["first_overflow"] is None
    for measured in report["ops"][-1], report["outputs"][0]:
        assert (measured["max_abs_reference"], measured["max_abs_error"]) == (40000, 0)


def test_chip_engine_and_as_written_are_obeyed(anekit, tmp_path):
    p = Program()
    size = [1, 64, 1, 16]
    p.returns(p.op("slice_by_size", size, x=p.input(SHAPE), begin=[0, 0, 0, 1], size=size))
    x = np.full(SHAPE, 5000, np.float16)
    assert compare(anekit, p, tmp_path, x, "--chip", "m1", "--as-written")["first_overflow"]
    for flags in ("--chip", "m1"), ("--as-written",), ("--engine", "cpu"):
        assert compare(anekit, p, tmp_path, x, *flags)["outputs"][0]["max_abs_error"] == 0


def test_bad_inputs_are_refused(anekit, tmp_path):
    p = Program()
    model = p.returns(p.same("relu", p.input(SHAPE))).save(tmp_path)
    assert "x000" in anekit("compare", model, status=2).stderr
    wrong = anekit.save_inputs({"x000": np.zeros((2, 2))})
    assert "x000" in anekit("compare", model, "--inputs", wrong, status=2).stderr


@pytest.mark.parametrize(
    "name",
    [
        "pkg-dtln-aec-1",
        "pkg-text-classifier",
        "silero-vad-pruned-int8",
        "tiny-flexible-gather",
        "tiny-two-states",
        "token-duration-a",
    ],
)
def test_cpu_agrees_with_itself_on_the_corpus(anekit, corpus, name):
    """Covers what pieces must get right: state, lists, loops, compressed weights and integers."""
    model = model_in(corpus / "corpus/mil" / name)
    report = anekit.json("compare", model, "--random-inputs", "--engine", "cpu")
    errors = [op["own_error"] for op in report["ops"] if op["max_abs_reference"] > 0.01]
    assert None not in errors
    assert max(errors) < 2e-3


def test_what_is_not_finite_on_cpu_is_counted(anekit, tmp_path):
    """The root of a negative number is NaN on cpu, and 0 on sim."""
    x = np.ones(SHAPE, np.float16)
    x[0, :3, 0, 0] = -1
    p = Program()
    p.returns(p.same("sqrt", p.input(SHAPE)))
    (output,) = compare(anekit, p, tmp_path, x, "--tolerance", 0.01, status=1)["outputs"]
    assert (output["relative_error"], output["unmeasured"], output["unmatched"]) == (0, 3, 3)
    (output,) = compare(anekit, p, tmp_path, x, "--tolerance", 0, "--engine", "cpu")["outputs"]
    assert (output["unmeasured"], output["unmatched"]) == (3, 0)
    text = anekit("compare", tmp_path, "--inputs", anekit.save_inputs({"x000": x})).stdout
    assert "3 of its elements are not finite on cpu" in text
    assert "stays finite" not in text
