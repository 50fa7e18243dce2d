"""The C library, and the means to declare its functions, structs and enums.

Each module declares what it uses. The declarations are recorded here, and a test holds them against
the headers. ctypes releases the GIL around every call.
"""

import ctypes
import operator
import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_void_p
from enum import IntEnum
from typing import Any, NoReturn, TypeVar

import anekit.errors as errors
from anekit._files import find_built

PathLike = str | os.PathLike[str]
EnumType = TypeVar("EnumType", bound=type[IntEnum])

HANDLE = c_void_p
OUT_HANDLE = POINTER(c_void_p)

FUNCTIONS: dict[str, Any] = {}
STRUCTS: dict[str, Any] = {}
CONSTANTS: dict[str, int] = {}

_library = ctypes.CDLL(
    str(find_built(f"libanekit.{'dylib' if sys.platform == 'darwin' else 'so'}"))
)


def function(name: str, result: Any, *parameters: Any) -> Any:
    declared = FUNCTIONS[name] = _library[name]
    declared.restype = result
    declared.argtypes = parameters
    return declared


def fallible(name: str, *parameters: Any) -> Any:
    """A function that returns a status. A failure raises its exception."""
    declared = function(name, c_int, *parameters)
    declared.errcheck = _raise_on_failure
    return declared


def struct(name: str, /, **members: Any) -> Any:
    # Without a __dict__, a misspelt member is an error.
    attributes = {"_fields_": list(members.items()), "__slots__": ()}
    STRUCTS[name] = type(name, (ctypes.Structure,), attributes)
    return STRUCTS[name]


def constant(name: str, value: int) -> int:
    CONSTANTS[name] = value
    return value


def enum(prefix: str) -> Callable[[EnumType], EnumType]:
    """Marks an enum whose members, after `prefix`, are constants of the headers."""

    def record(members: EnumType) -> EnumType:
        CONSTANTS.update({prefix + member.name: member.value for member in members})
        return members

    return record


_EXCEPTIONS = {
    constant("ANEKIT_INVALID_ARGUMENT", 1): errors.InvalidArgumentError,
    constant("ANEKIT_INVALID_DATA", 2): errors.InvalidDataError,
    constant("ANEKIT_UNSUPPORTED", 3): errors.UnsupportedError,
    constant("ANEKIT_NOT_FOUND", 4): errors.NotFoundError,
    constant("ANEKIT_LIMIT", 5): errors.LimitError,
    constant("ANEKIT_OUT_OF_MEMORY", 6): errors.OutOfMemoryError,
    constant("ANEKIT_IO_ERROR", 7): errors.WriteError,
    constant("ANEKIT_UNAVAILABLE", 8): errors.UnavailableError,
    constant("ANEKIT_FAILED", 9): errors.FailedError,
    constant("ANEKIT_TIMEOUT", 10): errors.TimedOutError,
}

_error_message = function("anekit_error_message", c_char_p)
_version = function("anekit_version", c_char_p)


def _raise_on_failure(status: int, _function: object, _arguments: object) -> None:
    if status != 0:
        raise _EXCEPTIONS.get(status, errors.Error)(_error_message().decode(errors="replace"))


def version() -> str:
    return decode(_version())


def decode(text: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through `encode`."""
    return text.decode(errors="surrogateescape")


def encode(text: str | None) -> bytes | None:
    """A C string."""
    if text is None:
        return None
    if not isinstance(text, str):
        raise errors.InputTypeError(f"expected a str, not {type(text).__name__}")
    encoded = text.encode(errors="surrogateescape")
    if b"\0" in encoded:
        raise errors.InvalidArgumentError(f"{text!r} holds a zero byte")
    return encoded


def encode_path(path: PathLike) -> bytes | None:
    if not isinstance(path, str | bytes | os.PathLike):
        raise errors.InputTypeError(f"a path must be a str or a Path, not {type(path).__name__}")
    return encode(decode(os.fsencode(os.path.expanduser(path))))


def whole(name: str, value: int, bits: int = 31) -> int:
    """Checks a count, which ctypes would wrap around in silence."""
    try:
        count = operator.index(value)
    except TypeError:
        kind = type(value).__name__
        raise errors.InputTypeError(f"{name} must be a whole number, not {kind}") from None
    if not 0 <= count < 1 << bits:
        raise errors.InvalidArgumentError(
            f"{name} is {value}, but must be from 0 to {(1 << bits) - 1}"
        )
    return count


def real(name: str, value: float) -> float:
    try:
        return c_double(value).value
    except TypeError:
        raise errors.InputTypeError(
            f"{name} must be a number, not {type(value).__name__}"
        ) from None


def listed(name: str, items: Any) -> list[Any]:
    """Refuses what could be iterated, but is not meant as a list."""
    if not isinstance(items, str | bytes | bytearray | Mapping):
        with suppress(TypeError):
            return list(items)
    raise errors.InputTypeError(f"{name} must be a list, not {type(items).__name__}")


def by_name(name: str, items: Any) -> Mapping[str, Any]:
    """None stands for an empty dict."""
    if items is not None and not isinstance(items, Mapping):
        raise errors.InputTypeError(f"{name} must be a dict, not {type(items).__name__}")
    return items or {}


class Handle:
    """Owns an object of the library, which is freed with the last reference.

    A call in progress holds a reference, so no other thread can free the object under it.
    """

    __slots__ = ("_as_parameter_", "_free", "_borrowed")

    def __init__(self, create: Any, free: Any, *arguments: Any, borrowed: object = None) -> None:
        """`create` puts the object in its last parameter. `borrowed` is what must outlive it."""
        self._as_parameter_ = c_void_p()
        self._free = free
        self._borrowed = borrowed
        create(*arguments, byref(self._as_parameter_))

    @property
    def address(self) -> int | None:
        return self._as_parameter_.value

    def __del__(self) -> None:
        self._free(self._as_parameter_)

    def __reduce__(self) -> NoReturn:
        raise TypeError("anekit's objects cannot be copied or pickled; load the model again")
