"""Writes small MIL programs exactly as a test means them, faults and all."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

BUILD_INFO = '[buildInfo = dict<string, string>({{"coremlc-version", "3505.4.1"}})]'
DTYPES = {"float16": "fp16", "float32": "fp32"}
BLOB_CODES = {"fp16": 1, "fp32": 2, "uint8": 3, "int8": 4}
RECORD_SIZE = 64
MOST_INLINE_ELEMENTS = 16

Shape = Sequence[int | str]


def type_text(dtype: str, shape: Shape) -> str:
    return f"tensor<{dtype}, [{', '.join(map(str, shape))}]>" if len(shape) else dtype


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return str(value).lower()


@dataclass(frozen=True)
class Var:
    name: str
    shape: Shape
    dtype: str = "fp16"

    def declaration(self) -> str:
        return f"{type_text(self.dtype, self.shape)} {self.name}"


@dataclass
class Program:
    """One function. Arguments that are not a Var become named constants."""

    header: str = f"program(1.3)\n{BUILD_INFO}"
    opset: str = "ios18"
    inputs: list[Var] = field(default_factory=list)
    lines: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    blobs: bytearray = field(default_factory=lambda: bytearray(struct.pack("<II56x", 0, 2)))

    def input(self, shape: Shape, dtype: str = "fp16", name: str | None = None) -> Var:
        self.inputs.append(Var(name or f"x{len(self.inputs):03}", shape, dtype))
        return self.inputs[-1]

    def define(self, shape: Shape, dtype: str, call: str, name: str | None = None) -> Var:
        result = Var(name or f"v{len(self.lines):05}", shape, dtype)
        self.lines.append(f"{result.declaration()} = {call};")
        return result

    def stored(self, shape: Shape, dtype: str, file: str, offset: int) -> str:
        place = f'path = string("@model_path/weights/{file}"), offset = uint64({offset})'
        return f"{type_text(dtype, shape)}(BLOBFILE({place}))"

    def absent(self, shape: Shape, dtype: str = "fp16", file: str = "absent.bin") -> Var:
        """A constant whose weight file is not written."""
        return self.define(shape, dtype, f"const()[val = {self.stored(shape, dtype, file, 64)}]")

    def value(self, value: Any) -> tuple[Shape, str, str]:
        """The shape, type and text of a constant. Python's floats mean fp16."""
        if isinstance(value, str):
            return (), "string", f'string("{value}")'
        array = np.asarray(value)
        narrower = {"float64": np.float16, "int64": np.int32}
        array = array.astype(narrower.get(array.dtype.name, array.dtype))
        dtype = DTYPES.get(array.dtype.name, array.dtype.name)
        if array.size <= MOST_INLINE_ELEMENTS or dtype not in BLOB_CODES:
            return array.shape, dtype, f"{type_text(dtype, array.shape)}({literal(array.tolist())})"
        self.blobs += bytes(-len(self.blobs) % RECORD_SIZE)
        offset = len(self.blobs)
        record = (0xDEADBEEF, BLOB_CODES[dtype], array.nbytes, offset + RECORD_SIZE)
        self.blobs += struct.pack("<IIQQ40x", *record) + array.tobytes()
        return array.shape, dtype, self.stored(array.shape, dtype, "weight.bin", offset)

    def const(self, value: Any) -> Var:
        shape, dtype, text = self.value(value)
        return self.define(shape, dtype, f"const()[val = {text}]")

    def binding(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self.binding, value))})"
        return value.name if isinstance(value, Var) else self.const(value).name

    def op(
        self, op: str, result: Shape, into: str = "fp16", name: str | None = None, **args: Any
    ) -> Var:
        """Adds an op with a result of shape `result` and type `into`. Tuples are variadic."""
        arguments = ", ".join(f"{key} = {self.binding(value)}" for key, value in args.items())
        return self.define(result, into, f"{op}({arguments})", name)

    def same(self, op: str, x: Var, **args: Any) -> Var:
        """An op whose result is typed as `x`."""
        return self.op(op, x.shape, x.dtype, x=x, **args)

    def conv(self, x: Var, weight: Any, op: str = "conv", **args: Any) -> Var:
        """A 2-D convolution that keeps height and width, with every argument written."""
        settings: Mapping[str, Any] = {
            "strides": [1, 1],
            "dilations": [1, 1],
            "pad": [0, 0, 0, 0],
            "pad_type": "same",
            "groups": 1,
            "result": (x.shape[0], weight.shape[0], *x.shape[2:]),
        }
        return self.op(op, x=x, weight=weight, **{**settings, **args})

    def matmul(self, x: Var, y: Any, transpose_y: bool = False) -> Var:
        shape = (*x.shape[:-1], y.shape[-2 if transpose_y else -1])
        return self.op(
            "matmul", shape, x.dtype, x=x, y=y, transpose_x=False, transpose_y=transpose_y
        )

    def returns(self, *outputs: Var) -> "Program":
        self.outputs = [output.name for output in outputs]
        return self

    def text(self) -> str:
        inputs = ", ".join(var.declaration() for var in self.inputs)
        body = "".join(f"    {line}\n" for line in self.lines)
        function = (
            f"  func main<{self.opset}>({inputs}) {{\n{body}  }} -> ({', '.join(self.outputs)});"
        )
        return f"{self.header}\n{{\n{function}\n}}\n"

    def save(self, folder: Path) -> Path:
        (folder / "weights").mkdir(parents=True, exist_ok=True)
        (folder / "model.mil").write_text(self.text())
        if len(self.blobs) > RECORD_SIZE:
            (folder / "weights" / "weight.bin").write_bytes(self.blobs)
        return folder
