"""The states of one sequence of predictions."""

import math
import threading
from collections.abc import Mapping
from ctypes import c_int
from typing import Any, NoReturn

import numpy as np

from anekit import _buffers
from anekit._arrays import Array, aligned_bytes, dense, shape_of
from anekit._library import Handle, function
from anekit._values import in_context
from anekit.errors import Error, InputNameError

_dtype_bits = function("anekit_dtype_bits", c_int, c_int)


def _zeroed_buffer(c_type: Any) -> Handle:
    bits = max(math.prod(shape_of(c_type)), 0) * _dtype_bits(c_type.dtype)
    return _buffers.wrap(aligned_bytes((bits + 7) // 8, np.zeros), c_type)


class State:
    """Made by `Model.make_state`. It serves every model whose states it has, by name and type."""

    def __init__(self, types: Mapping[str, Any], keep_fp16: bool) -> None:
        self._buffers = {name: _zeroed_buffer(c_type) for name, c_type in types.items()}
        self._keep_fp16 = keep_fp16
        self._lock = threading.Lock()

    def __copy__(self) -> NoReturn:
        raise TypeError("a copy would share the state's memory; use read_state and write_state")

    def _buffer(self, name: str) -> Handle:
        if name not in self._buffers:
            raise InputNameError(f"there is no state {name!r}; there are {list(self._buffers)}")
        return self._buffers[name]

    def read_state(self, name: str) -> Array:
        """A copy of one state."""
        with self._lock:
            return _buffers.read(self._buffer(name), self._keep_fp16)

    def write_state(self, name: str, value: Any) -> None:
        """Sets one state from an array of its shape."""
        buffer = self._buffer(name)
        try:
            with self._lock:
                _buffers.write(buffer, dense(value))
        except Error as error:
            raise in_context(error, "state", name) from None
