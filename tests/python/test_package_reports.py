"""The package's reports, against the tool's."""

import copy

import numpy as np
import pytest

import anekit as ak
from support.small_models import BLOB, FUNCTIONS, SLICE, write_model

SQUARE = """\
program(1.3)
{
    func main<ios18>(tensor<fp16, [1, 32, 1, 32]> x) {
        tensor<fp16, [1, 32, 1, 32]> small = relu(x = x);
        tensor<fp16, [1, 32, 1, 32]> y = mul(x = small, y = small);
    } -> (y);
}
"""

# Its weights are absent.
WIDE = f"""\
program(1.3)
{{
    func main<ios18>(tensor<fp16, [1, 512, 1, 4]> x) {{
        tensor<fp16, [512, 512, 1, 1]> w = const()[val = tensor<fp16, [512, 512, 1, 1]>({BLOB})];
        tensor<fp16, [1, 512, 1, 4]> y = conv(x = x, weight = w);
    }} -> (y);
}}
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


def test_plan_and_advice_are_the_tools_and_need_no_weights(anekit, tmp_path):
    path = tmp_path / "wide.mil"
    path.write_text(WIDE)
    expected = anekit.json("plan", path, "--chip", "m1")
    plan = ak.plan(path, chip="m1")
    assert (plan.latency_us, plan.watts, plan.engines) == pytest.approx(
        (expected["latency_us"], expected["watts"], expected["engines"])
    )
    assert sum(plan.time_by_bound_us.values()) == pytest.approx(plan.latency_us)
    assert [(layer.ops[0].name, layer.bound) for layer in plan.layers] == [
        (layer["name"], layer["bound"]) for layer in expected["layers"]
    ]
    assert plan.layers[0].result == (1, 512, 1, 4)

    advised = [item.summary for item in ak.advise(path, chip="m1").items if item.is_advised]
    assert advised and advised == [item["summary"] for item in expected["advice"]]
    assert ak.advise(path, chip="m1").plan.latency_us == ak.plan(path, chip="m1").latency_us
    # The conv leaves out parameters that the compiler wants.
    assert {finding.rule.id for finding in ak.check(path).errors} == {"T3"}
    with pytest.raises(ak.NotFoundError, match="absent.json"):
        ak.plan(path, costs=tmp_path / "absent.json")


def test_plan_takes_shapes(tmp_path):
    path = write_model(tmp_path / "m", FUNCTIONS)
    assert ak.plan(path, shapes={"x": (2, 9)}).layers[-1].result[-2:] == (2, 9)


@pytest.mark.parametrize(
    ("call", "options"),
    [
        (ak.compare, {"data": np.ones((2, 7))}),
        (ak.compare, {"data": [{"x": 1}]}),
        (ak.check, {"shapes": [2, 8]}),
        (ak.check, {"shapes": {"x": 5}}),
        (ak.plan, {"zero_share": None}),
        (ak.plan, {"zero_share": np.ones(2)}),
        (ak.plan, {"costs": 1}),
        (ak.load, {"cached_shapes": "a"}),
    ],
)
def test_an_argument_of_the_wrong_kind_is_the_packages_error(tmp_path, call, options):
    with pytest.raises(ak.InputTypeError, match="must be"):
        call(write_model(tmp_path / "m", FUNCTIONS), **options)


def test_a_state_is_not_aliased_by_a_copy(tmp_path):
    state = ak.load(write_model(tmp_path / "m", FUNCTIONS), function_name="count").make_state()
    with pytest.raises(TypeError, match="read_state"):
        copy.copy(state)
