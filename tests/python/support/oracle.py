"""Runs many single-op cases as one program, and compares each with an independent oracle.

In a case, float64 values stand for "the float type under test". They are rounded to it, and the
oracle computes in float64 from the rounded values. Every other dtype is kept as it is.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pytest
import torch

from support.cli import Cli
from support.mil_text import Narrow, Program, Type, Var, mil_dtype

# Relative to each element: one unit in the last place of fp16, and a few dozen of fp32.
RELATIVE_ERROR = {"float16": 2.0**-10, "float32": 4e-6}
# fp16 must keep its subnormals. Those of fp32 may become 0, as in PyTorch's sigmoid(-90).
UNDERFLOW = {"float16": 2.0**-24, "float32": 2.0**-126}
# Relative to the largest element, for what cancels in fp32.
NOISE = 1e-6
NOISE_OF_LONG_SUMS = 2e-5

# A set that the processor lacks leaves the choice to anekit.
EACH_INSTRUCTION_SET = [{"ANEKIT_ISA": name} for name in ("scalar", "avx2", "avx512")]

each_precision = pytest.mark.parametrize("precision", ["float32", "float16"])
each_precision_fp16_long = pytest.mark.parametrize(
    "precision", ["float32", pytest.param("float16", marks=pytest.mark.long)]
)
each_source = pytest.mark.parametrize("folded", [False, True], ids=["inputs", "constants"])


@dataclass(frozen=True)
class Data:
    """An operand that is a run-time input, or a constant when folding is being tested."""

    values: Any


class Case:
    """`oracle` takes the op's arguments by name, and gives its result or a tuple of them."""

    def __init__(self, op: str, oracle: Callable[..., Any], /, **args: Any) -> None:
        self.op = op
        self.oracle = oracle
        self.args = args
        self.opset = 18
        self.noise = NOISE
        self.declares_shape = True
        self.as_attributes = False

    def at(self, opset: int) -> "Case":
        self.opset = opset
        return self

    def long_sums(self) -> "Case":
        self.noise = NOISE_OF_LONG_SUMS
        return self

    def of_unknown_shape(self) -> "Case":
        self.declares_shape = False
        return self

    def in_attributes(self) -> "Case":
        self.as_attributes = True
        return self

    def __str__(self) -> str:
        listed = ", ".join(f"{name}={describe(value)}" for name, value in self.args.items())
        return f"{self.op}<ios{self.opset}>({listed})"


def describe(value: Any) -> str:
    if isinstance(value, Data | Narrow):
        return describe(value.values)
    if isinstance(value, tuple):
        return "(" + ", ".join(map(describe, value)) + ")"
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    return repr(value)


class Numbers:
    """Seeded operands."""

    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def weight(self, *shape: int) -> np.ndarray:
        """Scaled so that a sum over all axes but the first stays near 1."""
        return self.rng.standard_normal(shape) / math.sqrt(max(math.prod(shape[1:]), 1))

    def normal(self, *shape: int) -> Data:
        return Data(self.rng.standard_normal(shape))

    def uniform(self, low: float, high: float, *shape: int) -> Data:
        return Data(self.rng.uniform(low, high, shape))

    def integers(self, low: int, high: int, *shape: int, dtype: Any = np.int32) -> Data:
        return Data(np.asarray(self.rng.integers(low, high, shape), dtype))

    def flags(self, *shape: int) -> Data:
        return Data(np.asarray(self.rng.random(shape) < 0.5))


def in_precision(value: Any, precision: str) -> np.ndarray:
    array = np.asarray(value)
    if array.dtype == np.int64:
        return array.astype(np.int32)
    return array.astype(precision) if array.dtype == np.float64 else array


def for_oracle(value: Any, precision: str) -> Any:
    if isinstance(value, tuple):
        return tuple(for_oracle(item, precision) for item in value)
    if isinstance(value, Data):
        return for_oracle(np.asarray(value.values), precision)
    if isinstance(value, float):
        return float(in_precision(value, precision))
    if isinstance(value, np.ndarray) and value.dtype == np.float64:
        return value.astype(precision).astype(np.float64)
    return value


def for_program(value: Any, program: Program, precision: str, folded: bool) -> Any:
    if isinstance(value, tuple):
        return tuple(for_program(item, program, precision, folded) for item in value)
    if isinstance(value, Data):
        array = in_precision(value.values, precision)
        return array if folded else program.given(array)
    return value if isinstance(value, Narrow) else in_precision(value, precision)


def torch_oracle(function: Callable[..., Any]) -> Callable[..., Any]:
    """Lets an oracle take tensors in place of arrays."""

    def convert(value: Any) -> Any:
        return torch.from_numpy(value.copy()) if isinstance(value, np.ndarray) else value

    return lambda **args: function(**{name: convert(value) for name, value in args.items()})


def expected_results(case: Case, precision: str) -> list[np.ndarray]:
    with np.errstate(all="ignore"), torch.no_grad():
        results = case.oracle(**{key: for_oracle(v, precision) for key, v in case.args.items()})
    listed = results if isinstance(results, tuple | list) else [results]
    return [r.numpy() if isinstance(r, torch.Tensor) else np.asarray(r) for r in listed]


def mismatch(got: np.ndarray, want: np.ndarray, precision: str, noise: float) -> str | None:
    """What is wrong with a result, if anything."""
    with np.errstate(over="ignore"):
        rounded = in_precision(want, precision)
    if got.shape != want.shape or got.dtype != rounded.dtype:
        return f"is {describe(got)}, not {describe(rounded)}"
    wrong = got != rounded
    if got.dtype.kind == "f":
        finite = np.isfinite(rounded)
        exact = np.where(finite, want, 0).astype(np.float64)
        allowed = RELATIVE_ERROR[got.dtype.name] * np.abs(exact)
        allowed += noise * np.abs(exact).max(initial=0) + UNDERFLOW[got.dtype.name]
        close = finite & (np.abs(got - exact) <= allowed)
        wrong &= ~(close | (np.isnan(got) & np.isnan(rounded)))
    if not wrong.any():
        return None
    first = tuple(int(index) for index in np.argwhere(wrong)[0])
    return f"{wrong.sum()} of {wrong.size} differ; at {first} is {got[first]}, not {want[first]}"


def add_case(
    program: Program, case: Case, precision: str, folded: bool
) -> list[tuple[Var, np.ndarray]]:
    """Gives each result of the op with its expected value."""
    expected = expected_results(case, precision)
    types = [
        Type(
            mil_dtype(in_precision(np.zeros(0, result.dtype), precision)),
            result.shape if case.declares_shape else ("?",) * result.ndim,
        )
        for result in expected
    ]
    args = {key: for_program(v, program, precision, folded) for key, v in case.args.items()}
    results = program.results(case.op, types, args, as_attributes=case.as_attributes)
    return list(zip(results, expected, strict=True))


def check_cases(
    anekit: Cli,
    folder: Path,
    cases: Iterable[Case],
    precision: str,
    folded: bool = False,
    environments: Sequence[Mapping[str, str]] = ({},),
) -> None:
    """Runs one program for each opset, and fails with a list of every case that is wrong."""
    listed = list(cases)
    failures = []
    for opset in sorted({case.opset for case in listed}):
        program = Program(opset=f"ios{opset}")
        checks = [
            (case, result, want)
            for case in listed
            if case.opset == opset
            for result, want in add_case(program, case, precision, folded)
        ]
        model = program.returns(*(result for _, result, _ in checks)).save(folder / program.opset)
        for environment in environments:
            outputs = anekit.run_model(model, program.arrays, env=environment)
            for case, result, want in checks:
                if problem := mismatch(outputs[result.name], want, precision, case.noise):
                    failures.append(f"{result.name} {environment or ''} = {case}: {problem}")
    if failures:
        pytest.fail(f"in {folder}:\n" + "\n".join(failures), pytrace=False)


def check_refused(anekit: Cli, folder: Path, case: Case, message: str, folded: bool) -> None:
    """The run must fail with `message`. The oracle only gives the types to declare."""
    program = Program(opset=f"ios{case.opset}")
    results = [result for result, _ in add_case(program, case, "float32", folded)]
    model = program.returns(*results).save(folder)
    run = anekit("run", model, "--inputs", anekit.save_inputs(program.arrays), status=2)
    assert case.op in run.stderr
    assert message in run.stderr
