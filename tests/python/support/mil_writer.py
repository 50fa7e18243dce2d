"""Writes MIL programs and their weight files, with no help from anekit."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

MIL_DTYPES = {"float16": "fp16", "float32": "fp32", "float64": "fp64"}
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
BLOB_ALIGNMENT = 64
LARGEST_LITERAL = 10


@dataclass(frozen=True)
class Var:
    name: str
    type: str


@dataclass(frozen=True)
class Narrow:
    """Integers of a MIL type that is narrower than a byte, such as "uint4"."""

    values: np.ndarray
    dtype: str


def mil_dtype(array: np.ndarray) -> str:
    return MIL_DTYPES.get(array.dtype.name, array.dtype.name)


def tensor_type(dtype: str, shape: Sequence[int | None]) -> str:
    dims = ", ".join("?" if size is None else str(size) for size in shape)
    return f"tensor<{dtype}, [{dims}]>"


def type_of(array: np.ndarray) -> str:
    return tensor_type(mil_dtype(array), array.shape)


def pack_bits(values: np.ndarray, bits: int) -> np.ndarray:
    """One stream of `bits`-wide fields, low bits first."""
    columns = np.unpackbits(values.astype(np.uint8).reshape(-1, 1), axis=1, bitorder="little")
    return np.packbits(columns[:, :bits], bitorder="little")


def literal(value: Any) -> str:
    if isinstance(value, list):
        return "[" + ", ".join(map(literal, value)) + "]"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, str):
        return f'"{value}"'
    return value.hex() if isinstance(value, float) else str(value)


@dataclass
class Block:
    params: list[Var]
    lines: list[str] = field(default_factory=list)
    outputs: list[Var] = field(default_factory=list)

    def body(self) -> str:
        results = ", ".join(output.name for output in self.outputs)
        return "{\n" + "\n".join(self.lines) + f"\n}} -> ({results})"


def declare(variables: Sequence[Var]) -> str:
    return ", ".join(f"{variable.type} {variable.name}" for variable in variables)


class Program:
    """One function. An argument of `op` is a Var, a constant, or a tuple of those."""

    def __init__(self, opset: int = 18) -> None:
        self.opset = opset
        self.main = Block([])
        self.current = self.main
        self.inputs: dict[str, np.ndarray] = {}
        self.ops: set[str] = set()
        self.weights = bytearray(BLOB_ALIGNMENT)
        self.blob_count = 0
        self.name_count = 0

    def variable(self, prefix: str, mil_type: str) -> Var:
        self.name_count += 1
        return Var(f"{prefix}_{self.name_count}", mil_type)

    def input(self, array: np.ndarray) -> Var:
        variable = self.variable("input", type_of(array))
        self.main.params.append(variable)
        self.inputs[variable.name] = array
        return variable

    def state(self, dtype: str, shape: Sequence[int]) -> Var:
        variable = self.variable("memory", f"state<{tensor_type(dtype, shape)}>")
        self.main.params.append(variable)
        return variable

    def blob(self, dtype: str, data: bytes, spare_bits: int = 0) -> str:
        offset = len(self.weights)
        record = struct.pack(
            "<IIQQQ", 0xDEADBEEF, BLOB_CODES[dtype], len(data), offset + BLOB_ALIGNMENT, spare_bits
        )
        for part in (record, data):
            self.weights += part + bytes(-len(part) % BLOB_ALIGNMENT)
        self.blob_count += 1
        path = 'string("@model_path/weights/weight.bin")'
        return f"BLOBFILE(path = {path}, offset = uint64({offset}))"

    def typed_value(self, value: Any) -> tuple[str, str]:
        """The type of a constant, and its contents as MIL writes them."""
        if isinstance(value, Narrow):
            bits = int(value.dtype[-1])
            packed = pack_bits(value.values, bits).tobytes()
            contents = self.blob(value.dtype, packed, -value.values.size * bits % 8)
            return tensor_type(value.dtype, value.values.shape), contents
        array = np.asarray(value)
        if array.dtype.kind == "U":
            return tensor_type("string", array.shape), literal(array.tolist())
        if array.dtype == np.int64:
            array = array.astype(np.int32)
        if array.size > LARGEST_LITERAL and mil_dtype(array) in BLOB_CODES:
            return type_of(array), self.blob(mil_dtype(array), array.tobytes())
        return type_of(array), literal(array.tolist())

    def inline(self, value: Any) -> str:
        mil_type, contents = self.typed_value(value)
        return f"{mil_type}({contents})"

    def const(self, value: Any) -> Var:
        mil_type, contents = self.typed_value(value)
        variable = self.variable("constant", mil_type)
        self.current.lines.append(f"{declare([variable])} = const()[val = {mil_type}({contents})];")
        return variable

    def binding(self, value: Any) -> str:
        if isinstance(value, tuple):
            return "(" + ", ".join(map(self.binding, value)) + ")"
        return (value if isinstance(value, Var) else self.const(value)).name

    def op(
        self,
        name: str,
        types: Sequence[str],
        args: Mapping[str, Any],
        blocks: Sequence[Block] = (),
        as_attributes: bool = False,
    ) -> list[Var]:
        write = self.inline if as_attributes else self.binding
        listed = ", ".join(f"{param} = {write(value)}" for param, value in args.items())
        call = f"{name}()[{listed}]" if as_attributes else f"{name}({listed})"
        call += "".join(f" ({declare(block.params)}) {block.body()}" for block in blocks)
        results = [self.variable(name, mil_type) for mil_type in types]
        self.current.lines.append(f"{declare(results)} = {call};" if results else f"{call};")
        self.ops.add(name)
        return results

    def one(self, name: str, mil_type: str, /, **args: Any) -> Var:
        """An op with a single result."""
        return self.op(name, [mil_type], args)[0]

    @contextmanager
    def block(self, *like: Var) -> Iterator[Block]:
        """A nested block with parameters of the same types. Set its outputs before it closes."""
        outer = self.current
        self.current = Block([self.variable("param", variable.type) for variable in like])
        yield self.current
        self.current = outer

    def save(self, folder: Path, outputs: Sequence[Var]) -> Path:
        self.main.outputs = list(outputs)
        header = f"func main<ios{self.opset}>({declare(self.main.params)})"
        (folder / "weights").mkdir(parents=True, exist_ok=True)
        (folder / "model.mil").write_text(f"program(1.3)\n{{\n{header} {self.main.body()};\n}}\n")
        self.weights[:8] = struct.pack("<II", self.blob_count, 2)
        (folder / "weights" / "weight.bin").write_bytes(self.weights)
        return folder
