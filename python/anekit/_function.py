"""One function of a loaded model, and what it takes and gives."""

from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from anekit._arrays import (
    UNKNOWN_DIM,
    CArray,
    CPort,
    CType,
    Kind,
    copy_vector,
    dtype_name,
    shape_of,
)
from anekit._library import HANDLE, OUT_HANDLE, decode, encode, enum, fallible, function, struct
from anekit._sources import Source, Weights, load_source


@enum("ANEKIT_IMAGE_")
class ImageLayout(IntEnum):
    NONE = 0
    GRAY = 1
    GRAY_FP16 = 2
    RGB = 3
    BGR = 4


@dataclass(frozen=True)
class Feature:
    """An input, output or state."""

    name: str
    dtype: str  # as MIL names it, such as "fp16"
    shape: tuple[int | None, ...]  # None for a flexible or unknown size
    default_shape: tuple[int, ...] | None  # the shape itself, if it is fixed
    image: ImageLayout
    default_value: float | None  # what fills an optional input; None for one that is needed
    is_dictionary: bool
    classes: tuple[str | int, ...] = field(repr=False)  # of a classifier's label and dictionary


CFeature = struct(
    "anekit_feature", image=c_int, is_optional=c_bool, default_value=c_double, classes=CArray
)
CFlexibility = struct(
    "anekit_flexibility",
    default_shape=POINTER(CType),
    low=POINTER(c_int64),
    high=POINTER(c_int64),
    enumerated=POINTER(CType),
    enumerated_count=c_size_t,
)

_find = fallible("anekit_model_find_function", HANDLE, c_char_p, OUT_HANDLE)
_name = function("anekit_function_name", c_char_p, HANDLE)
_input_count = function("anekit_function_input_count", c_size_t, HANDLE)
_input = function("anekit_function_input", CPort, HANDLE, c_size_t)
_output_count = function("anekit_function_output_count", c_size_t, HANDLE)
_output = function("anekit_function_output", CPort, HANDLE, c_size_t)
_flexibility = function("anekit_function_flexibility", CFlexibility, HANDLE, c_size_t)
_feature = function("anekit_model_feature", CFeature, HANDLE, HANDLE, c_char_p)


class Function:
    """It never changes, so threads may share it."""

    def __init__(self, source: Source, name: str | None, weights: Weights) -> None:
        self.model = load_source(source, weights)
        self._handle = c_void_p()
        name = getattr(source, "function_name", None) if name is None else name
        _find(self.model, encode(name), byref(self._handle))
        self.name = decode(_name(self._handle))

        self.inputs: dict[str, Feature] = {}
        self.states: dict[str, Feature] = {}
        self.state_types: dict[str, Any] = {}
        for index in range(_input_count(self._handle)):
            port = _input(self._handle, index)
            feature = self._describe(port, _flexibility(self._handle, index).default_shape)
            if port.type.kind == Kind.STATE:
                self.states[feature.name] = feature
                self.state_types[feature.name] = port.type
            else:
                self.inputs[feature.name] = feature
        ports = (_output(self._handle, index) for index in range(_output_count(self._handle)))
        self.outputs = {decode(port.name): self._describe(port, None) for port in ports}
        self.flexible = [name for name, feature in self.inputs.items() if None in feature.shape]

    def _describe(self, port: Any, default_type: Any) -> Feature:
        stated = _feature(self.model, self._handle, port.name)
        shape = shape_of(port.type)
        default_shape = shape_of(default_type.contents) if default_type else shape
        return Feature(
            name=decode(port.name),
            dtype=dtype_name(port.type.dtype),
            shape=tuple(None if size == UNKNOWN_DIM else size for size in shape),
            default_shape=None if UNKNOWN_DIM in default_shape else default_shape,
            image=ImageLayout(stated.image),
            default_value=stated.default_value if stated.is_optional else None,
            is_dictionary=port.type.kind == Kind.DICT,
            classes=tuple(copy_vector(stated.classes)) if stated.classes.data else (),
        )
