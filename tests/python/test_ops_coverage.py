"""Every op that the manual lists has a case with an oracle."""

import re

import test_ops_compression
import test_ops_control
import test_ops_elementwise
import test_ops_images
import test_ops_products
import test_ops_reductions
import test_ops_shapes
import test_ops_windows
from bench.paths import ROOT
from support.oracle import Numbers

FAMILIES = [
    test_ops_compression,
    test_ops_elementwise,
    test_ops_images,
    test_ops_products,
    test_ops_reductions,
    test_ops_shapes,
    test_ops_windows,
]


def documented_ops():
    rows = re.findall(r"^\| (.*?) \| ios\d+ \|", (ROOT / "docs/ops.md").read_text(), re.MULTILINE)
    return {name for row in rows for name in re.findall(r"`(\w+)`", row)}


def ops_with_a_case():
    ops = {case.op for family in FAMILIES for case in family.cases()}
    ops |= {case.op for case in test_ops_compression.quantization_cases(Numbers(0))}
    for program, _ in [*test_ops_control.programs(), test_ops_compression.joint_program("float32")]:
        ops |= program.ops
    return ops


def test_the_documented_ops_are_those_with_a_case():
    assert documented_ops() == ops_with_a_case()
