"""Writes MIL programs exactly as a test means them, faults and all, with no help from anekit."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

BUILD_INFO = '[buildInfo = dict<string, string>({{"coremlc-version", "3505.4.1"}})]'
DTYPES = {"float16": "fp16", "float32": "fp32"}
BLOB_CODES = {
    "fp16": 1,
    "fp32": 2,
    "uint8": 3,
    "int8": 4,
    "int16": 6,
    "uint16": 7,
    "int4": 8,
    "uint1": 9,
    "uint2": 10,
    "uint4": 11,
    "uint3": 12,
    "uint6": 13,
    "int32": 14,
}
BLOB_VERSION = 2
RECORD_SIZE = 64
MOST_INLINE_ELEMENTS = 16

Shape = Sequence[int | str]


@dataclass(frozen=True)
class Type:
    """Without a shape, `dtype` may spell any type, such as that of a list."""

    dtype: str
    shape: Shape = ()

    def __str__(self) -> str:
        dims = ", ".join(map(str, self.shape))
        return f"tensor<{self.dtype}, [{dims}]>" if dims else self.dtype


@dataclass(frozen=True)
class Var:
    name: str
    shape: Shape
    dtype: str = "fp16"

    @property
    def type(self) -> Type:
        return Type(self.dtype, self.shape)

    def declaration(self) -> str:
        return f"{self.type} {self.name}"


@dataclass(frozen=True)
class Narrow:
    """Integers of a MIL type that is narrower than a byte, such as "uint4"."""

    values: np.ndarray
    dtype: str


def mil_dtype(array: np.ndarray) -> str:
    return "string" if array.dtype.kind == "U" else DTYPES.get(array.dtype.name, array.dtype.name)


def type_of(array: np.ndarray) -> Type:
    return Type(mil_dtype(array), array.shape)


def pack_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """One stream of `bits`-wide fields, low bits first."""
    columns = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(columns[:, :bits], bitorder="little")


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return f'"{value}"' if isinstance(value, str) else str(value).lower()


def declarations(variables: Sequence[Var]) -> str:
    return ", ".join(var.declaration() for var in variables)


def block_text(params: Sequence[Var], lines: Sequence[str], outputs: Sequence[str]) -> str:
    body = "".join(f"    {line}\n" for line in lines)
    return f"({declarations(params)}) {{\n{body}  }} -> ({', '.join(outputs)})"


@dataclass
class Block:
    params: list[Var]
    lines: list[str] = field(default_factory=list)
    outputs: list[Var] = field(default_factory=list)

    def __str__(self) -> str:
        return block_text(self.params, self.lines, [output.name for output in self.outputs])


@dataclass
class Program:
    """One function. Arguments that are not a Var become named constants; tuples are variadic."""

    header: str = f"program(1.3)\n{BUILD_INFO}"
    opset: str = "ios18"
    inputs: list[Var] = field(default_factory=list)
    arrays: dict[str, np.ndarray] = field(default_factory=dict)
    lines: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    ops: set[str] = field(default_factory=set)
    blobs: bytearray = field(default_factory=lambda: bytearray(RECORD_SIZE))
    blob_count: int = 0
    name_count: int = 0

    def input(self, shape: Shape, dtype: str = "fp16", name: str | None = None) -> Var:
        self.inputs.append(Var(name or f"x{len(self.inputs):03}", shape, dtype))
        return self.inputs[-1]

    def given(self, array: np.ndarray) -> Var:
        """An input whose value is kept in `arrays`, for the run."""
        var = self.input(array.shape, mil_dtype(array))
        self.arrays[var.name] = array
        return var

    def state(self, dtype: str, shape: Shape) -> Var:
        return self.input((), f"state<{Type(dtype, shape)}>")

    def variable(self, of: Type, name: str | None = None) -> Var:
        self.name_count += 1
        return Var(name or f"v{self.name_count - 1:05}", of.shape, of.dtype)

    def define(self, shape: Shape, dtype: str, call: str, name: str | None = None) -> Var:
        result = self.variable(Type(dtype, shape), name)
        self.lines.append(f"{result.declaration()} = {call};")
        return result

    def stored(self, shape: Shape, dtype: str, file: str, offset: int) -> str:
        place = f'path = string("@model_path/weights/{file}"), offset = uint64({offset})'
        return f"{Type(dtype, shape)}(BLOBFILE({place}))"

    def absent(self, shape: Shape, dtype: str = "fp16", file: str = "absent.bin") -> Var:
        """A constant whose weight file is not written."""
        return self.define(shape, dtype, f"const()[val = {self.stored(shape, dtype, file, 64)}]")

    def blob(self, shape: Shape, dtype: str, data: bytes, spare_bits: int = 0) -> str:
        self.blobs += bytes(-len(self.blobs) % RECORD_SIZE)
        offset = len(self.blobs)
        record = (0xDEADBEEF, BLOB_CODES[dtype], len(data), offset + RECORD_SIZE, spare_bits)
        self.blobs += struct.pack("<IIQQQ32x", *record) + data
        self.blob_count += 1
        self.blobs[:8] = struct.pack("<II", self.blob_count, BLOB_VERSION)
        return self.stored(shape, dtype, "weight.bin", offset)

    def value(self, value: Any) -> tuple[Shape, str, str]:
        """The shape, type and text of a constant. Python's floats mean fp16."""
        if isinstance(value, Narrow):
            shape, bits = value.values.shape, int(value.dtype[-1])
            packed = pack_bits(value.values, bits).tobytes()
            spare_bits = -value.values.size * bits % 8
            return shape, value.dtype, self.blob(shape, value.dtype, packed, spare_bits)
        array = np.asarray(value)
        narrower = {"float64": np.float16, "int64": np.int32}
        array = array.astype(narrower.get(array.dtype.name, array.dtype))
        dtype = mil_dtype(array)
        if array.size <= MOST_INLINE_ELEMENTS or dtype not in BLOB_CODES:
            return array.shape, dtype, f"{type_of(array)}({literal(array.tolist())})"
        return array.shape, dtype, self.blob(array.shape, dtype, array.tobytes())

    def const(self, value: Any) -> Var:
        shape, dtype, text = self.value(value)
        return self.define(shape, dtype, f"const()[val = {text}]")

    def binding(self, value: Any) -> str:
        if isinstance(value, tuple):
            return f"({', '.join(map(self.binding, value))})"
        return value.name if isinstance(value, Var) else self.const(value).name

    def call(self, op: str, args: Mapping[str, Any], as_attributes: bool = False) -> str:
        self.ops.add(op)
        listed = ", ".join(
            f"{key} = {self.value(value)[2] if as_attributes else self.binding(value)}"
            for key, value in args.items()
        )
        return f"{op}()[{listed}]" if as_attributes else f"{op}({listed})"

    def op(
        self, op: str, result: Shape, into: str = "fp16", name: str | None = None, **args: Any
    ) -> Var:
        """Adds an op with a result of shape `result` and type `into`."""
        return self.define(result, into, self.call(op, args), name)

    def typed(self, op: str, result: Type, /, **args: Any) -> Var:
        return self.define(result.shape, result.dtype, self.call(op, args))

    def results(
        self,
        op: str,
        types: Sequence[Type],
        args: Mapping[str, Any],
        blocks: Sequence[Block] = (),
        as_attributes: bool = False,
    ) -> list[Var]:
        """An op with any number of results."""
        call = " ".join([self.call(op, args, as_attributes), *map(str, blocks)])
        results = [self.variable(of) for of in types]
        self.lines.append(f"{declarations(results)} = {call};" if results else f"{call};")
        return results

    @contextmanager
    def block(self, *like: Var) -> Iterator[Block]:
        """Takes the ops that are added while it is open. Its parameters are typed as `like`."""
        block = Block([self.variable(var.type) for var in like])
        outer, self.lines = self.lines, block.lines
        yield block
        self.lines = outer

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
        function = block_text(self.inputs, self.lines, self.outputs)
        return f"{self.header}\n{{\n  func main<{self.opset}>{function};\n}}\n"

    def save(self, folder: Path) -> Path:
        (folder / "weights").mkdir(parents=True, exist_ok=True)
        (folder / "model.mil").write_text(self.text())
        if len(self.blobs) > RECORD_SIZE:
            (folder / "weights" / "weight.bin").write_bytes(self.blobs)
        return folder
