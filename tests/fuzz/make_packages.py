"""Writes the seeds in inputs/package with coremltools. They are committed, since it is large.

Usage: python -m tests.fuzz.make_packages
"""

import tempfile
from pathlib import Path
from typing import Any

import coremltools as ct
import numpy as np
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types

from tests.fuzz.parts import INPUTS, join

IOS18 = ct.target.iOS18
MANIFEST = {"rootModelIdentifier": "a", "itemInfoEntries": {"a": {"path": "model.mlmodel"}}}


def layer(x: Any) -> Any:
    weight = np.linspace(-1, 1, 12, dtype=np.float16).reshape(3, 4)
    return mb.relu(x=mb.linear(x=x, weight=weight))


def compressed(x: Any) -> Any:
    indices = np.array([0, 3, 2, 1]).astype(types.np_uint2_dtype)
    table = np.arange(4, dtype=np.float16).reshape(1, -1, 1)
    return mb.add(x=x, y=mb.constexpr_lut_to_dense(indices=indices, lut=table))


def branches(x: Any, total: Any) -> Any:
    new = mb.coreml_update_state(state=total, value=mb.add(x=mb.read_state(input=total), y=x))
    is_positive = mb.greater(x=mb.reduce_sum(x=new), y=np.float16(0))
    return mb.cond(pred=is_positive, _true_fn=lambda: mb.exp(x=new), _false_fn=lambda: mb.abs(x=x))


def relu(x: Any) -> Any:
    return mb.relu(x=x)


def convert(path: Path, body: Any, *specs: Any, **options: Any) -> Path:
    program = mb.program(list(specs), opset_version=IOS18)(body)
    settings = {"minimum_deployment_target": IOS18, "pass_pipeline": ct.PassPipeline.EMPTY}
    ct.convert(program, skip_model_load=True, **settings, **options).save(str(path))
    return path


def write_packages(folder: Path) -> None:
    half = mb.TensorSpec((1, 4), types.fp16)
    convert(folder / "layer.mlpackage", layer, half)
    convert(folder / "compressed.mlpackage", compressed, half)
    convert(folder / "branches.mlpackage", branches, half, mb.StateTensorSpec((1, 4), types.fp16))
    labels = ct.ClassifierConfig(["a", "b"])
    convert(folder / "classifier.mlpackage", relu, mb.TensorSpec((1, 2)), classifier_config=labels)
    flexible = {
        "image": ct.ImageType("x", (1, 3, ct.RangeDim(2, 9, default=4), 2)),
        "enumerated": ct.TensorType("x", ct.EnumeratedShapes([(1, 3, 8, 2), (1, 3, 4, 2)])),
    }
    functions = ct.utils.MultiFunctionDescriptor()
    for name, given in flexible.items():
        spec = mb.TensorSpec((1, 3, get_new_symbol(), 2))
        package = convert(folder / f"{name}.mlpackage", relu, spec, inputs=[given])
        functions.add_function(str(package), "main", name)
    functions.default_function_name = "enumerated"
    ct.utils.save_multifunction(functions, str(folder / "functions.mlpackage"))


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_packages(Path(folder))
        for package in Path(folder).iterdir():
            data = package / "Data/com.apple.CoreML"
            parts: list[Any] = [(data / "model.mlmodel").read_bytes()]
            if package.stem == "layer":
                parts += [(data / "weights/weight.bin").read_bytes(), MANIFEST]
            (INPUTS / "package" / package.stem).write_bytes(join(*parts))


if __name__ == "__main__":
    main()
