"""Loading a model from a path, a coremltools model or a MIL program."""

import copy
import os
import tempfile
import warnings
from collections.abc import Mapping
from ctypes import POINTER, c_char_p, c_int, c_size_t, c_uint64
from enum import IntEnum
from typing import Any, Protocol

from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    PathLike,
    decode,
    encode_path,
    enum,
    fallible,
    function,
    struct,
)
from anekit.errors import InputTypeError, ModelWarning


class MLModel(Protocol):
    """coremltools.models.MLModel"""

    def get_spec(self) -> Any: ...
    def save(self, save_path: str) -> None: ...


class MILProgram(Protocol):
    """coremltools.converters.mil.Program"""

    @property
    def functions(self) -> Mapping[str, Any]: ...


Source = PathLike | MLModel | MILProgram


@enum("ANEKIT_WEIGHTS_")
class Weights(IntEnum):
    REQUIRED = 0
    OPTIONAL = 1


CLoadOptions = struct("anekit_load_options", weights=c_int, seed=c_uint64)

_load = fallible("anekit_model_load", c_char_p, POINTER(CLoadOptions), OUT_HANDLE)
_free = function("anekit_model_free", None, HANDLE)
_warning = function("anekit_model_warning", c_char_p, HANDLE, c_size_t)
_warning_count = function("anekit_model_warning_count", c_size_t, HANDLE)


def _load_path(path: PathLike, weights: Weights) -> Handle:
    model = Handle(_load, _free, encode_path(path), CLoadOptions(weights))
    for index in range(_warning_count(model)):
        warnings.warn(decode(_warning(model, index)), ModelWarning, stacklevel=2)
    return model


def _load_ml_model(model: Any, weights: Weights) -> Handle:
    # This is the copy that Core ML would run. Its weights stay mapped after it is deleted.
    if model.package_path is not None:
        return _load_path(model.package_path, weights)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.mlmodel")
        model.save(path)
        return _load_path(path, weights)


def _convert(program: Any) -> Any:
    """Keeps the program's own precision, and leaves the caller's object as it is."""
    import coremltools as ct

    targets = [each.opset_version for each in program.functions.values() if each.opset_version]
    return ct.convert(
        copy.deepcopy(program),
        convert_to="mlprogram",
        minimum_deployment_target=max(targets, default=None),
        compute_precision=ct.precision.FLOAT32,
        skip_model_load=True,
    )


def load_source(source: Source, weights: Weights) -> Handle:
    if isinstance(source, str | os.PathLike):
        return _load_path(source, weights)
    if hasattr(source, "get_spec"):
        return _load_ml_model(source, weights)
    if hasattr(source, "functions"):
        return _load_ml_model(_convert(source), weights)
    raise InputTypeError(
        f"a model is a path, a coremltools MLModel or a MIL Program, not {type(source).__name__}"
    )
