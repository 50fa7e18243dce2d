"""Builds a MIL program and the same computation in PyTorch, and compares their gradients."""

import ctypes
import sys
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from anekit._compare import CNamedArray
from bench.paths import BUILD
from support.mil_text import Program, Type, Var

Arrays = dict[str, np.ndarray]

LIBRARY = ctypes.CDLL(str(BUILD / f"libanekit.{'dylib' if sys.platform == 'darwin' else 'so'}"))
LIBRARY.anekit_error_message.restype = c_char_p


class Names(ctypes.Structure):
    _fields_ = [("items", POINTER(c_char_p)), ("count", c_size_t)]


class Weights(ctypes.Structure):
    _fields_ = [("items", POINTER(CNamedArray)), ("count", c_size_t)]


class ExposeOptions(ctypes.Structure):
    _fields_ = [("names", Names), ("function", c_char_p)]


def c_names(names: Sequence[str]) -> Names:
    return Names((c_char_p * len(names))(*(name.encode() for name in names)), len(names))


def call(name: str, *args: Any) -> None:
    status = LIBRARY[name](*args)
    if status != 0 and not name.endswith("_free"):
        raise RuntimeError(LIBRARY.anekit_error_message().decode())


def expose_weights(path: Path, folder: Path, names: Sequence[str] = ()) -> tuple[Path, Arrays]:
    """Saves the model with its weights as inputs, and gives their values."""
    source, exposed, weights = c_void_p(), c_void_p(), Weights()
    try:
        call("anekit_model_load", bytes(path), None, byref(source))
        options = ExposeOptions(c_names(names))
        call("anekit_expose_weights", source, byref(options), byref(exposed), byref(weights))
        call("anekit_model_save", exposed, bytes(folder / "exposed"))
        values = {}
        for weight in weights.items[: weights.count]:
            call("anekit_npy_save", bytes(folder / "weight.npy"), byref(weight.array))
            values[weight.name.decode()] = np.load(folder / "weight.npy")
        return folder / "exposed", values
    finally:
        call("anekit_weights_free", byref(weights))
        call("anekit_model_free", source)
        call("anekit_model_free", exposed)


def differentiate(path: Path, folder: Path, as_pair: bool = False) -> list[Path]:
    """Saves the gradient model, or the forward and the backward one, by every float input."""
    source = c_void_p()
    made = [c_void_p() for _ in range(2 if as_pair else 1)]
    try:
        call("anekit_model_load", bytes(path), None, byref(source))
        function = "anekit_differentiate_pair" if as_pair else "anekit_differentiate"
        call(function, source, None, *map(byref, made))
        paths = [folder / f"part{index}" for index in range(len(made))]
        for model, saved in zip(made, paths, strict=True):
            call("anekit_model_save", model, bytes(saved))
        return paths
    finally:
        for model in (source, *made):
            call("anekit_model_free", model)


@dataclass(frozen=True)
class Traced:
    var: Var
    tensor: torch.Tensor


class Tracer:
    """PyTorch works in float64, from inputs that are rounded to `precision`."""

    def __init__(self, precision: str = "float32", exposes_weights: bool = False) -> None:
        self.program = Program()
        self.precision = precision
        self.exposes_weights = exposes_weights
        self.rng = np.random.default_rng(7)
        self.leaves: dict[str, torch.Tensor] = {}
        self.weights: list[str] = []
        self.unused: dict[str, Traced] = {}
        self.first_use: dict[str, str] = {}

    def leaf(self, var: Var, array: np.ndarray) -> Traced:
        self.leaves[var.name] = torch.tensor(array, dtype=torch.float64, requires_grad=True)
        return Traced(var, self.leaves[var.name])

    def given(self, values: Any) -> Traced:
        array = np.asarray(values)
        if array.dtype.kind != "f":
            narrow = array if array.dtype == bool else array.astype(np.int32)
            return Traced(self.program.given(narrow), torch.tensor(array))
        array = array.astype(self.precision)
        return self.leaf(self.program.given(array), array)

    def normal(self, *shape: int) -> Traced:
        return self.given(self.rng.standard_normal(shape))

    def uniform(self, low: float, high: float, *shape: int) -> Traced:
        return self.given(self.rng.uniform(low, high, shape))

    def weight(self, *shape: int) -> Traced:
        """A constant, which is trained if `exposes_weights`."""
        array = (self.rng.standard_normal(shape) / 2).astype(self.precision)
        var = self.program.const(array)
        if not self.exposes_weights:
            return Traced(var, torch.tensor(array, dtype=torch.float64))
        self.weights.append(var.name)
        return self.leaf(var, array)

    def for_program(self, value: Any, op: str) -> Any:
        if isinstance(value, tuple):
            return tuple(self.for_program(item, op) for item in value)
        if isinstance(value, Traced):
            self.unused.pop(value.var.name, None)
            self.first_use.setdefault(value.var.name, op)
            return value.var
        array = np.asarray(value)
        return array.astype(self.precision) if array.dtype.kind == "f" else value

    def results(self, op: str, oracle: Callable[..., Any], /, **args: Any) -> list[Traced]:
        """`oracle` takes the traced arguments, in order."""
        listed = [item for v in args.values() for item in (v if isinstance(v, tuple) else [v])]
        found = oracle(*(item.tensor for item in listed if isinstance(item, Traced)))
        tensors = list(found) if isinstance(found, tuple) else [found]
        dtype = "fp16" if self.precision == "float16" else "fp32"
        types = [Type(args.get("dtype", dtype), tensor.shape) for tensor in tensors]
        settings = {key: v for key, v in args.items() if isinstance(v, str | int | float | list)}
        bound = {key: self.for_program(v, f"{op} {settings}") for key, v in args.items()}
        results = list(map(Traced, self.program.results(op, types, bound), tensors))
        self.unused.update({result.var.name: result for result in results})
        return results

    def __call__(self, op: str, oracle: Callable[..., Any], /, **args: Any) -> Traced:
        return self.results(op, oracle, **args)[0]

    def finish(self, folder: Path) -> tuple[Path, Arrays, Arrays]:
        """Every result that nothing reads is an output. Gives the model, the inputs of its
        gradient model, and PyTorch's gradients."""
        outputs = list(self.unused.values())
        seeds = {
            f"{output.var.name}_grad": np.asarray(
                self.rng.standard_normal(tuple(output.tensor.shape)), self.precision
            )
            for output in outputs
        }
        loss = sum(
            (output.tensor * torch.tensor(seed)).sum()
            for output, seed in zip(outputs, seeds.values(), strict=True)
        )
        gradients = torch.autograd.grad(loss, list(self.leaves.values()), materialize_grads=True)
        expected = {
            name: g.detach().numpy() for name, g in zip(self.leaves, gradients, strict=True)
        }
        path = self.program.returns(*(output.var for output in outputs)).save(folder / "model")
        values: Arrays = {}
        if self.weights:
            path, values = expose_weights(path, folder, self.weights)
        return path, {**self.program.arrays, **values, **seeds}, expected

    def mismatches(self, got: Arrays, expected: Arrays, tolerance: float) -> list[str]:
        """The error of a gradient is relative to its largest element."""
        found = []
        for name, want in expected.items():
            have = got[f"{name}_grad"]
            error = np.abs(have - want).max() if have.shape == want.shape else np.inf
            if not error <= tolerance * np.abs(want).max():
                relative = error / max(np.abs(want).max(), 1e-30)
                found.append(f"{name} {want.shape} of {self.first_use.get(name)}: {relative:.2g}")
        return found
