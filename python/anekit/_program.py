"""A function compiled for one shape of each input. One thread at a time may use it."""

from collections.abc import Mapping, Sequence
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t, c_void_p
from dataclasses import dataclass
from typing import Any

from anekit import _buffers
from anekit._arrays import (
    UNKNOWN_DIM,
    Array,
    CPort,
    Kind,
    Shapes,
    dtype_code,
    dtype_name,
    empty,
    numpy_dtype,
    shape_of,
    shape_options,
)
from anekit._function import Function
from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    decode,
    encode,
    fallible,
    function,
    struct,
    whole,
)
from anekit._values import in_context
from anekit.errors import Error

CCompileOptions = struct(
    "anekit_compile_options",
    engine=c_char_p,
    function=c_char_p,
    shapes=POINTER(CPort),
    shape_count=c_size_t,
    threads=c_int,
    chip=c_char_p,
    as_written=c_bool,
    state_owner=HANDLE,
)
CSegment = struct("anekit_segment", engine=c_char_p, op_count=c_size_t, flops=c_double)

_compile = fallible("anekit_compile", HANDLE, POINTER(CCompileOptions), OUT_HANDLE)
_free = function("anekit_program_free", None, HANDLE)
_engine = function("anekit_program_engine", c_char_p, HANDLE)
_segment_count = function("anekit_program_segment_count", c_size_t, HANDLE)
_segment = function("anekit_program_segment", CSegment, HANDLE, c_size_t)
_note_count = function("anekit_program_note_count", c_size_t, HANDLE)
_note = function("anekit_program_note", c_char_p, HANDLE, c_size_t)
_input_count = function("anekit_program_input_count", c_size_t, HANDLE)
_input = function("anekit_program_input", CPort, HANDLE, c_size_t)
_output_count = function("anekit_program_output_count", c_size_t, HANDLE)
_output = function("anekit_program_output", CPort, HANDLE, c_size_t)
_bind_state = fallible("anekit_program_bind_state", HANDLE, c_char_p, HANDLE)
run = fallible("anekit_run", HANDLE, POINTER(HANDLE), POINTER(HANDLE))


@dataclass(frozen=True)
class Target:
    """What to compile for."""

    engine: str
    chip: str | None = None
    threads: int = 0
    as_written: bool = False

    def options(self, function: Function, shapes: Shapes) -> Any:
        return CCompileOptions(
            engine=encode(self.engine),
            function=encode(function.name),
            threads=whole("threads", self.threads),
            chip=encode(self.chip),
            as_written=self.as_written,
            **shape_options(shapes),
        )


class Port:
    """An input or output, with a buffer of the engine's for when an array cannot serve."""

    def __init__(self, program: Handle, c_port: Any) -> None:
        self.name = decode(c_port.name)
        self._program = program
        self._type = c_port.type
        self._shape = shape_of(c_port.type)
        self._buffer: Handle | None = None
        self._dtype = numpy_dtype(self._type.dtype, keep_fp16=True)
        self._can_share = (
            self._type.kind == Kind.TENSOR
            and UNKNOWN_DIM not in self._shape
            and dtype_name(self._type.dtype) != "string"
            and dtype_code(self._dtype) == self._type.dtype
        )

    def buffer(self) -> Handle:
        if self._buffer is None:
            self._buffer = _buffers.create(self._program, self.name)
        return self._buffer

    def copy_in(self, array: Array) -> Handle:
        try:
            _buffers.write(self.buffer(), array)
        except Error as error:
            raise in_context(error, "input", self.name) from None
        return self.buffer()

    def for_input(self, array: Array) -> Handle:
        if self._can_share and array.dtype == self._dtype and array.shape == self._shape:
            return _buffers.wrap(array, self._type)
        return self.copy_in(array)

    def for_output(self, keep_fp16: bool) -> tuple[Handle, Array | None]:
        """Where a run writes, and the new array that this is, if it can be one."""
        if self._can_share and numpy_dtype(self._type.dtype, keep_fp16) == self._dtype:
            array = empty(self._shape, self._dtype)
            return _buffers.wrap(array, self._type), array
        return self.buffer(), None


def addresses(buffers: Sequence[Handle]) -> Any:
    return (c_void_p * len(buffers))(*[buffer.address for buffer in buffers])


class Program:
    def __init__(self, function: Function, target: Target, shapes: Shapes) -> None:
        handle = Handle(_compile, _free, function.model, target.options(function, shapes))
        self.handle = handle
        self.engine = decode(_engine(handle))
        self.notes = [decode(_note(handle, index)) for index in range(_note_count(handle))]
        self.inputs = [Port(handle, _input(handle, i)) for i in range(_input_count(handle))]
        self.outputs = [Port(handle, _output(handle, i)) for i in range(_output_count(handle))]
        self.placement: dict[str, int] = {}
        for index in range(_segment_count(handle)):
            segment = _segment(handle, index)
            engine = decode(segment.engine)
            self.placement[engine] = self.placement.get(engine, 0) + segment.op_count
        self._states: dict[str, Handle] = {}

    def bind_state(self, name: str, buffer: Handle) -> None:
        _bind_state(self.handle, encode(name), buffer)
        self._states[name] = buffer  # which must last until the next is bound

    def predict(self, arrays: Mapping[str, Array], keep_fp16: bool) -> dict[str, Array]:
        inputs = [port.for_input(arrays[port.name]) for port in self.inputs]
        outputs = [port.for_output(keep_fp16) for port in self.outputs]
        run(self.handle, addresses(inputs), addresses([buffer for buffer, _ in outputs]))
        return {
            port.name: _buffers.read(buffer, keep_fp16) if array is None else array
            for port, (buffer, array) in zip(self.outputs, outputs, strict=True)
        }
