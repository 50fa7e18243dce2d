"""coremltools must agree with the op table, and with the cases that test_op_types.c checks."""

import ast
import re

import numpy as np
import pytest
from coremltools import target
from coremltools.converters.mil import Builder
from coremltools.converters.mil.mil import Function, get_new_symbol, types
from coremltools.converters.mil.mil.ops.registry import SSAOpRegistry
from coremltools.converters.mil.mil.types.symbolic import is_symbolic

from bench import paths

pytestmark = pytest.mark.long

LINES = (paths.ROOT / "tests/data/op_types.txt").read_text().splitlines()
CASES = [line for line in LINES if line.startswith("ios") and " => " in line]
TENSOR = re.compile(r"(\w+)\[(.*?)\](?:\{(.*)\})?")
VARIADIC = {"values", "ref_tensors", "begins", "ends", "end_masks"}


def placeholder(text):
    match = TENSOR.fullmatch(text)
    if match is None or match[3] is not None:
        return None
    shape = [get_new_symbol() if dim == "?" else int(dim) for dim in match[2].split(",") if dim]
    dtype = types.string_to_builtin(match[1])
    return Builder.placeholder(tuple(shape), dtype, allow_rank0_input=True)


def constant(text):
    match = TENSOR.fullmatch(text)
    if match is None:
        return ast.literal_eval(text.capitalize() if text in ("true", "false") else text)
    dtype = types.nptype_from_builtin(types.string_to_builtin(match[1]))
    array = np.zeros(ast.literal_eval(f"[{match[2]}]"), dtype)
    elements = ast.literal_eval(f"[{match[3]}]")
    array.flat[: len(elements)] = elements
    return array[()]


def describe(value):
    dims = ",".join("?" if is_symbolic(dim) else str(int(dim)) for dim in value.shape)
    return f"{types.builtin_to_string(value.dtype)}[{dims}]"


@pytest.mark.parametrize("line", CASES)
def test_coremltools_infers_the_same_types(line):
    call, expected = line.split(" => ")
    opset, op, *words = call.split()
    pairs = [word.split("=") for word in words]
    inputs = {f"input_{i}": placeholder(text) for i, (_, text) in enumerate(pairs)}
    inputs = {name: value for name, value in inputs.items() if value is not None}
    with Function(inputs, opset_version=target[f"iOS{opset[3:]}"]) as function:
        arguments = {}
        for i, (name, text) in enumerate(pairs):
            key = f"input_{i}"
            value = function.inputs[key] if key in inputs else constant(text)
            arguments[name] = (*arguments.get(name, ()), value) if name in VARIADIC else value
        results = getattr(Builder, op)(**arguments)
    results = results if isinstance(results, list | tuple) else [results]
    assert [describe(result) for result in results] == expected.split()


def documented_ops():
    """Each op's first opset and parameters, from the page that the op table generates."""
    page = (paths.ROOT / "docs/ops.md").read_text()
    ops = {}
    for names, since, params in re.findall(r"^\| (.*) \| ios(\d+) \| (.*) \|$", page, re.MULTILINE):
        for name in re.findall(r"`(\w+)`", names):
            ops[name] = (int(since), {part.split("`")[1] for part in params.split("<br>")})
    refused = re.search(r"refuses by name: (.*)", page)[1]
    return ops, set(re.findall(r"`(\w+)`", refused))


def test_the_table_has_every_op_and_parameter_of_coremltools():
    ops, refused = documented_ops()
    del ops["write_state"]  # coremltools keeps it in a dialect, under another name
    expected = {}
    for name, versions in SSAOpRegistry.core_ops.items():
        if name in refused or name == "const" or name.startswith("_"):
            continue
        opsets = [opset for opset in (15, 16, 17, 18) if target[f"iOS{opset}"] in versions]
        specs = [versions[target[f"iOS{opset}"]].input_spec.input_types for opset in opsets]
        params = {param for spec in specs for param in spec if not param.startswith("_")}
        expected[name] = (opsets[0], params)
    assert ops == expected
