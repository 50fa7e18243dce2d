"""The package's reports, against the tool's."""

import numpy as np
import pytest

import anekit as ak
from support.small_models import FUNCTIONS, SLICE, write_model

SQUARE = """\
program(1.3)
{
    func main<ios18>(tensor<fp16, [1, 32, 1, 32]> x) {
        tensor<fp16, [1, 32, 1, 32]> small = relu(x = x);
        tensor<fp16, [1, 32, 1, 32]> y = mul(x = small, y = small);
    } -> (y);
}
"""


def test_check_finds_what_the_tool_does(anekit, tmp_path):
    path = tmp_path / "slice.mil"
    path.write_text(SLICE)
    report = ak.check(path, chip="all")
    expected = anekit.json("check", path, "--chip", "all", status=None)
    assert report.findings
    assert [(f.rule.id, f.severity, f.line, f.message) for f in report.findings] == [
        (f["rule"], f["severity"], f["line"], f["message"]) for f in expected["findings"]
    ]
    assert report.outlook.ane_flop_share == pytest.approx(expected["ane_flop_share"])
    assert report.outlooks[0].chip == "m1" and "m1" in report.findings[0].chips


def test_compare_finds_where_an_overflow_starts(tmp_path):
    model = ak.load(write_model(tmp_path / "m", SQUARE))
    comparison = ak.compare(model, {"x": np.full((1, 32, 1, 32), 300)}, threads=1)
    assert comparison.engine == "sim"
    assert [(op.name, op.line) for op in comparison.ops if op.starts_overflow] == [("y", 5)]
    assert comparison.outputs[0].difference.overflows == 32 * 32
    assert ak.compare(model, random_inputs=True).outputs[0].difference.relative_error < 1e-3
    with pytest.raises(ak.InvalidArgumentError, match="'x'"):
        ak.compare(model)


def test_compare_takes_flexible_shapes_and_states(tmp_path):
    path = write_model(tmp_path / "m", FUNCTIONS)
    ranged = ak.compare(path, {"x": np.full((2, 7), 3.0)})
    assert ranged.outputs[0].difference.max_abs_reference == 3
    counted = ak.compare(path, {"total": [5, 1], "step": [1, 1]}, function_name="count")
    assert counted.outputs[0].difference.max_abs_reference == 6
