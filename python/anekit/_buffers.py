"""The library's buffers: over an array's own memory, or an engine's, reached by copies."""

import math
from ctypes import POINTER, addressof, c_char_p
from typing import Any

import numpy as np

from anekit._arrays import (
    Array,
    CArray,
    CType,
    describe,
    dtype_name,
    empty,
    numpy_dtype,
    shape_of,
    tensor_type,
)
from anekit._library import HANDLE, OUT_HANDLE, Handle, decode, encode, fallible, function

_create = fallible("anekit_buffer_create", HANDLE, c_char_p, OUT_HANDLE)
_wrap = fallible("anekit_buffer_wrap", POINTER(CArray), OUT_HANDLE)
_free = function("anekit_buffer_free", None, HANDLE)
_type = function("anekit_buffer_type", POINTER(CType), HANDLE)
_write = fallible("anekit_buffer_write", HANDLE, POINTER(CArray))
_read = fallible("anekit_buffer_read", HANDLE, POINTER(CArray))


def create(program: Handle, name: str) -> Handle:
    return Handle(_create, _free, program, encode(name))


def wrap(array: Array, c_type: Any) -> Handle:
    """The caller has made sure that the array holds as many bytes as the type."""
    return Handle(_wrap, _free, CArray(c_type, array.ctypes.data), borrowed=array)


def write(buffer: Handle, array: Array) -> None:
    _write(buffer, describe(array))


def read(buffer: Handle, keep_fp16: bool) -> Array:
    """A new array. That of a dictionary holds its values."""
    c_type = _type(buffer).contents
    shape = shape_of(c_type)
    if dtype_name(c_type.dtype) == "string":
        texts = (c_char_p * math.prod(shape))()
        _read(buffer, CArray(tensor_type(c_type.dtype, shape), addressof(texts)))
        return np.array([decode(text or b"") for text in texts], np.str_).reshape(shape)
    array = empty(shape, numpy_dtype(c_type.dtype, keep_fp16))
    _read(buffer, describe(array))
    return array
