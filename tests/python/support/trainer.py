"""anekit_trainer, for tests that compare single steps with PyTorch's."""

import ctypes
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_uint64, c_void_p
from typing import Any

import numpy as np

from anekit._arrays import CArray, CType, describe, free_array, shape_of
from anekit._library import HANDLE, OUT_HANDLE, Handle, fallible, function, struct

NO_TARGET = -1
_TOKENS = POINTER(ctypes.c_int32)

_Options = struct(
    "anekit_trainer_options",
    preset=c_char_p,
    model=c_char_p,
    vocabulary=c_int64,
    seed=c_uint64,
    lora_rank=c_int64,
    lora_alpha=c_double,
    lora_targets=c_char_p,
    sequence=c_int64,
    batch=c_int64,
    beta1=c_double,
    beta2=c_double,
    epsilon=c_double,
    weight_decay=c_double,
    clip=c_double,
    loss_scale=c_double,
    engine=c_char_p,
    chip=c_char_p,
    threads=c_int,
    recompute=c_bool,
    group=c_void_p,
)
_Update = struct(
    "anekit_update",
    skipped=c_char_p,
    loss=c_double,
    targets=c_int64,
    gradient_norm=c_double,
    loss_scale=c_double,
)
_Parameter = struct("anekit_parameter", name=c_char_p, type=CType, is_trained=c_bool)

_create = fallible("anekit_trainer_create", POINTER(_Options), OUT_HANDLE)
_free = function("anekit_trainer_free", None, HANDLE)
_accumulate = fallible("anekit_trainer_accumulate", HANDLE, _TOKENS, _TOKENS)
_update = fallible("anekit_trainer_update", HANDLE, c_double, POINTER(_Update))
_parameter = function("anekit_trainer_parameter", _Parameter, HANDLE, ctypes.c_size_t)
_read = fallible("anekit_trainer_read", HANDLE, c_char_p, POINTER(CArray))
_gradient = fallible("anekit_trainer_gradient", HANDLE, c_char_p, POINTER(CArray))
_write = fallible("anekit_trainer_write", HANDLE, c_char_p, POINTER(CArray))


class Trainer:
    def __init__(self, **options: Any) -> None:
        """Takes the members of anekit_trainer_options."""
        options = {"engine": "cpu", "threads": 1, **options}
        members = {
            name: value if isinstance(value, int | float) else str(value).encode()
            for name, value in options.items()
        }
        self._handle = Handle(_create, _free, byref(_Options(**members)))

    def trained_names(self) -> list[str]:
        parameters: list[Any] = []
        while (parameter := _parameter(self._handle, len(parameters))).name is not None:
            parameters.append(parameter)
        return [parameter.name.decode() for parameter in parameters if parameter.is_trained]

    def accumulate(self, tokens: np.ndarray, targets: np.ndarray) -> None:
        arrays = [np.ascontiguousarray(array, np.int32) for array in (tokens, targets)]
        _accumulate(self._handle, *(array.ctypes.data_as(_TOKENS) for array in arrays))

    def update(self, learning_rate: float) -> Any:
        update = _Update()
        _update(self._handle, learning_rate, byref(update))
        return update

    def read(self, name: str) -> np.ndarray:
        return self._copy(_read, name)

    def gradient(self, name: str) -> np.ndarray:
        return self._copy(_gradient, name)

    def write(self, name: str, values: np.ndarray) -> None:
        _write(self._handle, name.encode(), byref(describe(values)))

    def _copy(self, getter: Any, name: str) -> np.ndarray:
        array = CArray()
        getter(self._handle, name.encode(), byref(array))
        data = ctypes.cast(array.data, POINTER(ctypes.c_float))
        copy = np.ctypeslib.as_array(data, shape_of(array.type)).copy()
        free_array(byref(array))
        return copy
