"""coremltools' conventions for the values that go into and come out of a prediction."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from anekit._arrays import Array, dense
from anekit._function import Feature, ImageLayout
from anekit.errors import Error, InputNameError, InputTypeError

_INPUT_MODES = {
    ImageLayout.GRAY: "L",
    ImageLayout.GRAY_FP16: "F",
    ImageLayout.RGB: "RGB",
    ImageLayout.BGR: "RGB",
}
_OPAQUE = 255


def in_context(error: Error, role: str, name: str) -> Error:
    """The same error, with the port's name before its message."""
    return type(error)(f"{role} '{name}': {error}")


def _from_image(feature: Feature, image: Any) -> Array:
    mode = _INPUT_MODES[feature.image]
    if getattr(image, "ndim", None) == len(feature.shape):
        return dense(image)
    if getattr(image, "mode", None) != mode:
        raise InputTypeError(
            f"it takes a PIL.Image.Image with mode '{mode}', or a tensor [1, channels, height, "
            f"width], not {getattr(image, 'mode', type(image).__name__)}"
        )
    planes = np.moveaxis(np.atleast_3d(np.asarray(image)), -1, 0)
    planes = planes[::-1] if feature.image == ImageLayout.BGR else planes
    leading = (1,) * (len(feature.shape) - planes.ndim)
    return np.ascontiguousarray(planes, np.float32).reshape(leading + planes.shape)


def _to_image(feature: Feature, array: Array) -> Any:
    from PIL import Image

    planes = array.reshape(-1, *array.shape[-2:])
    if feature.image == ImageLayout.GRAY_FP16:
        return Image.fromarray(planes[0].astype(np.float32))
    planes = np.rint(np.nan_to_num(planes).clip(0, _OPAQUE)).astype(np.uint8)
    if feature.image == ImageLayout.GRAY:
        return Image.fromarray(planes[0])
    colors = planes[::-1] if feature.image == ImageLayout.BGR else planes
    return Image.fromarray(np.dstack([*colors, np.full_like(planes[0], _OPAQUE)]))


def _to_array(feature: Feature, value: Any) -> Array:
    if feature.image:
        return _from_image(feature, value)
    array = dense(value)
    # coremltools gives a scalar input the shape [1].
    return array.reshape(1) if array.ndim == 0 and feature.shape == (1,) else array


def input_arrays(
    features: Mapping[str, Feature], data: Mapping[str, Any], *, allows_missing: bool = False
) -> dict[str, Array]:
    """Dense arrays for what was given, and for the optional inputs that were not."""
    for name in data:
        if name not in features:
            raise InputNameError(f"the model has no input {name!r}; it takes {list(features)}")
    arrays = {}
    for name, feature in features.items():
        if name in data:
            try:
                arrays[name] = _to_array(feature, data[name])
            except Error as error:
                raise in_context(error, "input", name) from None
        elif feature.default_value is not None and feature.default_shape is not None:
            arrays[name] = np.full(feature.default_shape, feature.default_value)
        elif not allows_missing:
            raise InputNameError(f"input '{name}' is missing; the model takes {list(features)}")
    return arrays


def output_value(feature: Feature, array: Array) -> Any:
    if feature.image:
        return _to_image(feature, array)
    if feature.is_dictionary and feature.classes:
        return dict(zip(feature.classes, array.tolist(), strict=True))
    if array.ndim == 0 and (feature.classes or feature.dtype == "string"):
        return array.item()
    return array
