"""As much of anekit's public C API as the benchmarks need, through ctypes."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

import numpy as np

from bench.arrays import Arrays
from bench.paths import BUILD

MAX_RANK = 8
DTYPE_NAMES = {"float32": "fp32", "float16": "fp16", "float64": "fp64"}

# Room for the members of anekit_compile_options that keep their defaults, which are zero.
OPTIONS_PADDING = 256


class Type(ctypes.Structure):
    _fields_ = [
        ("dtype", c_int),
        ("rank", c_int),
        ("dims", c_int64 * MAX_RANK),
        ("kind", c_int),
        ("key_dtype", c_int),
        ("length", c_int64),
    ]


class Array(ctypes.Structure):
    _fields_ = [("type", Type), ("data", c_void_p)]


class Port(ctypes.Structure):
    _fields_ = [("name", c_char_p), ("type", Type)]


class CompileOptions(ctypes.Structure):
    _fields_ = [
        ("engine", c_char_p),
        ("function", c_char_p),
        ("shapes", POINTER(Port)),
        ("shape_count", c_size_t),
        ("threads", c_int),
        ("rest", ctypes.c_char * OPTIONS_PADDING),
    ]


library = ctypes.CDLL(str(BUILD / f"libanekit.{'dylib' if sys.platform == 'darwin' else 'so'}"))
library.anekit_error_message.restype = c_char_p
library.anekit_dtype_from_name.restype = ctypes.c_bool
library.anekit_buffer_type.restype = POINTER(Type)
library.anekit_program_input.restype = Port
library.anekit_program_output.restype = Port
library.anekit_program_input_count.restype = c_size_t
library.anekit_program_output_count.restype = c_size_t


def check(status: int) -> None:
    if status != 0:
        raise RuntimeError(library.anekit_error_message().decode(errors="replace"))


def create(function: Any, *args: Any) -> c_void_p:
    """Calls a function whose last parameter receives a handle."""
    handle = c_void_p()
    check(function(*args, byref(handle)))
    return handle


def describe(array: np.ndarray) -> Array:
    """A view of a contiguous array, which must outlive it."""
    dtype = c_int()
    name = DTYPE_NAMES.get(array.dtype.name, array.dtype.name)
    if not library.anekit_dtype_from_name(name.encode(), byref(dtype)):
        raise TypeError(f"anekit has no type {name}")
    return Array(Type(dtype, array.ndim, array.shape), array.ctypes.data)


class Program:
    """A model, loaded and compiled, with a buffer for each of its inputs and outputs."""

    def __init__(self, path: Path, threads: int, engine: str = "cpu") -> None:
        model = create(library.anekit_model_load, bytes(path), None)
        try:
            options = CompileOptions(engine=engine.encode(), threads=threads)
            self.handle = create(library.anekit_compile, model, byref(options))
        finally:
            library.anekit_model_free(model)
        self.inputs = self.buffers(library.anekit_program_input_count, library.anekit_program_input)
        self.outputs = self.buffers(
            library.anekit_program_output_count, library.anekit_program_output
        )
        self.arguments = [
            (c_void_p * len(buffers))(*buffers.values()) for buffers in (self.inputs, self.outputs)
        ]

    def buffers(self, count: Any, port: Any) -> dict[str, c_void_p]:
        names = [port(self.handle, c_size_t(index)).name for index in range(count(self.handle))]
        return {
            name.decode(): create(library.anekit_buffer_create, self.handle, name) for name in names
        }

    def write(self, inputs: Arrays) -> None:
        for name, buffer in self.inputs.items():
            array = np.asarray(inputs[name], order="C")
            check(library.anekit_buffer_write(buffer, byref(describe(array))))

    def run(self) -> None:
        check(library.anekit_run(self.handle, *self.arguments))

    def read(self) -> Arrays:
        """The outputs, as fp32."""
        results = {}
        for name, buffer in self.outputs.items():
            shape = library.anekit_buffer_type(buffer).contents
            results[name] = np.empty(shape.dims[: shape.rank], np.float32)
            check(library.anekit_buffer_read(buffer, byref(describe(results[name]))))
        return results

    def close(self) -> None:
        for buffer in (*self.inputs.values(), *self.outputs.values()):
            library.anekit_buffer_free(buffer)
        library.anekit_program_free(self.handle)
