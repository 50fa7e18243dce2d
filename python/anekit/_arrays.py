"""NumPy's arrays as the library's types, arrays and ports, and back."""

import ctypes
import math
from collections.abc import Mapping, Sequence
from ctypes import POINTER, byref, c_bool, c_char_p, c_int, c_int64, c_void_p
from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from anekit._library import by_name, constant, decode, encode, enum, function, listed, struct, whole
from anekit.errors import InputTypeError, LimitError

Array = NDArray[Any]
Shapes = Mapping[str, Sequence[int]]

MAX_RANK = constant("ANEKIT_MAX_RANK", 8)
UNKNOWN_DIM = constant("ANEKIT_UNKNOWN_DIM", -1)
CACHE_LINE = 64
LEAST_ALIGNED_BYTES = 1 << 14  # below this, aligning an array costs more than it saves


@enum("ANEKIT_")
class Kind(IntEnum):
    TENSOR = 0
    STATE = 1
    LIST = 2
    DICT = 3


CType = struct(
    "anekit_type",
    dtype=c_int,
    rank=c_int,
    dims=c_int64 * MAX_RANK,
    kind=c_int,
    key_dtype=c_int,
    length=c_int64,
)
CArray = struct("anekit_array", type=CType, data=c_void_p)
CPort = struct("anekit_port", name=c_char_p, type=CType)

free_array = function("anekit_array_free", None, POINTER(CArray))
_dtype_name = function("anekit_dtype_name", c_char_p, c_int)
_dtype_from_name = function("anekit_dtype_from_name", c_bool, c_char_p, POINTER(c_int))


@cache
def dtype_name(code: int) -> str:
    return decode(_dtype_name(code))


@cache
def dtype_code(dtype: np.dtype[Any]) -> int:
    code = c_int()
    if not _dtype_from_name(dtype.name.replace("float", "fp").encode(), byref(code)):
        raise InputTypeError(f"an array of {dtype} is not a tensor of real numbers")
    return code.value


@cache
def numpy_dtype(code: int, keep_fp16: bool = False) -> np.dtype[Any]:
    """What a user gets for an element type. Those that NumPy lacks are widened."""
    name = dtype_name(code)
    if name == "bf16" or (name == "fp16" and not keep_fp16):
        return np.dtype(np.float32)
    if name in ("int4", "uint1", "uint2", "uint3", "uint4", "uint6"):
        return np.dtype(name[:-1] + "8")
    return np.dtype(np.str_ if name == "string" else name.replace("fp", "float"))


def shape_of(c_type: Any) -> tuple[int, ...]:
    return tuple(c_type.dims[: c_type.rank])


def tensor_type(code: int, shape: Sequence[int]) -> Any:
    if len(shape) > MAX_RANK:
        raise LimitError(f"the rank is {len(shape)}, and the most is {MAX_RANK}")
    return CType(code, len(shape), tuple(shape))


def describe(array: Array) -> Any:
    """The library's view of a dense array, which must outlive the view."""
    return CArray(tensor_type(dtype_code(array.dtype), array.shape), array.ctypes.data)


def shape_options(shapes: Shapes | None) -> dict[str, Any]:
    """The members `shapes` and `shape_count`, as several structs of options have them."""
    ports = []
    for name, shape in by_name("shapes", shapes).items():
        sizes = [whole(f"a size of '{name}'", size, 63) for size in listed("a shape", shape)]
        ports.append(CPort(encode(name), tensor_type(0, sizes)))
    return {"shapes": (CPort * len(ports))(*ports), "shape_count": len(ports)}


def dense(value: Any) -> Array:
    """An array, tensor, list or number in the library's layout; a copy only if it is not so yet."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
        value = value.float() if str(value.dtype) == "torch.bfloat16" else value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InputTypeError(str(error)) from None
    if array.dtype.kind not in "biuf":
        if array.dtype.kind != "V" or not np.can_cast(array.dtype, np.float32):
            raise InputTypeError(f"expected numbers, not {type(value).__name__} of {array.dtype}")
        array = array.astype(np.float32)  # from an extension's type, such as bfloat16
    if array.flags.c_contiguous and array.flags.aligned and array.dtype.isnative:
        return array
    return np.array(array, array.dtype.newbyteorder("="), order="C")


def aligned_bytes(size: int, allocate: Any = np.empty) -> Array:
    """They start on a cache line, so that no vector of a kernel straddles two."""
    memory = allocate(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size]


def empty(shape: tuple[int, ...], dtype: np.dtype[Any]) -> Array:
    size = math.prod(shape) * dtype.itemsize
    if size < LEAST_ALIGNED_BYTES:
        return np.empty(shape, dtype)
    return aligned_bytes(size).view(dtype).reshape(shape)


def copy_vector(c_array: Any) -> list[Any]:
    """A vector of the library's, of strings or of a type that NumPy has."""
    count = c_array.type.dims[0]
    if count == 0:
        return []
    if dtype_name(c_array.type.dtype) == "string":
        return [decode(text) for text in ctypes.cast(c_array.data, POINTER(c_char_p))[:count]]
    dtype = numpy_dtype(c_array.type.dtype, keep_fp16=True)
    return np.frombuffer(ctypes.string_at(c_array.data, count * dtype.itemsize), dtype).tolist()
