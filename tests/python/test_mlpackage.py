"""Packages that coremltools writes, and weight files that it reads."""

import re

import coremltools as ct
import numpy as np
import pytest
from coremltools.converters.mil import Builder as mb
from coremltools.converters.mil.mil import get_new_symbol, types
from coremltools.libmilstoragepython import _BlobStorageReader

IOS18 = ct.target.iOS18
PROTOBUF = "Data/com.apple.CoreML/model.mlmodel"


def save(program, path, **options):
    """Writes the program as it stands, with no passes."""
    options.setdefault("pass_pipeline", ct.PassPipeline.EMPTY)
    options.setdefault("minimum_deployment_target", IOS18)
    options.setdefault("compute_precision", ct.precision.FLOAT32)
    ct.convert(program, skip_model_load=True, **options).save(str(path))
    return path


def relu(*shape):
    dims = tuple(get_new_symbol() if dim is None else dim for dim in shape)

    @mb.program([mb.TensorSpec(dims)], opset_version=IOS18)
    def program(x):
        return mb.relu(x=x, name="y")

    return program


def as_text(anekit, package):
    folder = package.with_suffix(".text")
    anekit("convert", package, "-o", folder)
    return (folder / "model.mil").read_text()


@pytest.mark.parametrize(
    ("given", "sections"),
    [
        (
            ct.TensorType("x", (1, 3, ct.RangeDim(2, 9, default=4), ct.RangeDim(5, 7, default=6))),
            ['{"x", [1, 3, 4, 6]}', '"RangeDims", {{"x", [[1, 1], [3, 3], [2, 9], [5, 7]]}}'],
        ),
        (
            ct.ImageType("x", (1, 3, ct.RangeDim(2, 9, default=4), ct.RangeDim(5, 7, default=6))),
            ['{"x", [1, 3, 4, 6]}', '"RangeDims", {{"x", [[1, 1], [3, 3], [2, 9], [5, 7]]}}'],
        ),
        (
            ct.TensorType("x", ct.EnumeratedShapes([(1, 3, 8, 2), (1, 3, 4, 6)], (1, 3, 4, 6))),
            ['"DefaultShapes", {{"x", [1, 3, 4, 6]}}', '{{"x", [1, 3, 8, 2]}}'],
        ),
        (
            ct.ImageType("x", ct.EnumeratedShapes([(1, 3, 8, 2), (1, 3, 4, 6)], (1, 3, 4, 6))),
            ['"DefaultShapes", {{"x", [1, 3, 4, 6]}}', '{{"x", [1, 3, 8, 2]}}'],
        ),
    ],
    ids=["range", "image range", "enumerated", "enumerated images"],
)
def test_flexible_shapes_come_from_the_description(anekit, tmp_path, given, sections):
    package = save(relu(1, 3, None, None), tmp_path / "m.mlpackage", inputs=[given])
    text = as_text(anekit, package)
    for section in sections:
        assert section in text


def test_several_functions_and_their_default(anekit, run_model, tmp_path):
    descriptor = ct.utils.MultiFunctionDescriptor()
    for name, size in [("first", 2), ("second", 3)]:
        given = ct.TensorType("x", (ct.RangeDim(1, 9, default=size),))
        package = save(relu(None), tmp_path / f"{name}.mlpackage", inputs=[given])
        descriptor.add_function(str(package), "main", name)
    for default, size in [("first", 2), ("second", 3)]:
        descriptor.default_function_name = default
        package = tmp_path / f"default-{default}.mlpackage"
        ct.utils.save_multifunction(descriptor, str(package))
        as_text(anekit, package)
        for model in [package, package.with_suffix(".text")]:
            assert run_model(model, {}, "--random-inputs")["y"].shape == (size,)


def test_state_and_branches(anekit, run_model, tmp_path):
    specs = [mb.TensorSpec((2,), types.fp16), mb.StateTensorSpec((2,), types.fp16)]

    @mb.program(specs, opset_version=IOS18)
    def program(x, total):
        new = mb.add(x=mb.read_state(input=total), y=x)
        new = mb.coreml_update_state(state=total, value=new)
        return mb.cond(
            pred=mb.greater(x=mb.reduce_sum(x=new), y=np.float16(0)),
            _true_fn=lambda: mb.mul(x=new, y=np.float16(2)),
            _false_fn=lambda: mb.abs(x=new),
        )

    package = save(program, tmp_path / "m.mlpackage")
    assert "state<tensor<fp16, [2]>> total" in as_text(anekit, package)
    for model in [package, package.with_suffix(".text")]:
        for x, expected in [([1, 2], [2, 4]), ([1, -2], [1, 2])]:
            (result,) = run_model(model, {"x": np.array(x, np.float16)}).values()
            assert result.tolist() == expected


@pytest.mark.parametrize("labels", [['say "a"', "b\\", "ç"], [7, -8, 2**40]])
def test_classifiers(anekit, run_model, tmp_path, labels):
    config = ct.ClassifierConfig(labels)
    package = save(relu(1, 3), tmp_path / "m.mlpackage", classifier_config=config)
    as_text(anekit, package)
    for model in [package, package.with_suffix(".text")]:
        for index, label in enumerate(labels):
            outputs = run_model(model, {"x": np.eye(3, dtype=np.float32)[[index]]})
            assert outputs["classLabel"].item() == label


# Below ten elements a constant is in the protobuf, and from there on in the weight file.
@pytest.mark.parametrize("count", [3, 21])
def test_constants_of_every_type(anekit, run_model, tmp_path, count):
    rng = np.random.default_rng(count)
    plain = {
        name: rng.integers(low, high, count).astype(name)
        for name, low, high in [
            ("float16", -99, 99),
            ("float32", -(2**20), 2**20),
            ("int8", -128, 128),
            ("uint8", 0, 256),
            ("int16", -(2**15), 2**15),
            ("uint16", 0, 2**16),
            ("int32", -(2**20), 2**20),
            ("bool", 0, 2),
        ]
    }
    indices = {bits: rng.integers(0, 2**bits, count) for bits in [1, 2, 3, 4, 6]}
    signed = rng.integers(-8, 8, count)

    @mb.program([mb.TensorSpec((count,))], opset_version=IOS18)
    def program(x):
        values = {name: mb.cast(x=array, dtype="fp32") for name, array in plain.items()}
        for bits, array in indices.items():
            dtype = types.nptype_from_builtin(types.string_to_builtin(f"uint{bits}"))
            table = np.arange(2**bits, dtype=np.float32).reshape(1, -1, 1)
            values[f"uint{bits}"] = mb.constexpr_lut_to_dense(
                indices=array.astype(dtype), lut=table
            )
        values["int4"] = mb.constexpr_blockwise_shift_scale(
            data=signed.astype(types.np_int4_dtype), scale=np.ones(1, np.float32)
        )
        return [mb.add(x=x, y=value, name=f"of_{name}") for name, value in values.items()]

    package = save(program, tmp_path / "m.mlpackage")
    text = as_text(anekit, package)
    expected = {**plain, **{f"uint{bits}": a for bits, a in indices.items()}, "int4": signed}
    for model in [package, package.with_suffix(".text")]:
        outputs = run_model(model, {"x": np.zeros(count, np.float32)})
        for name, array in expected.items():
            np.testing.assert_array_equal(outputs[f"of_{name}"], array, name)

    if count >= 10:
        reader = _BlobStorageReader(str(package.with_suffix(".text") / "weights/weight.bin"))
        for name in ["uint1", "uint2", "uint3", "uint4", "uint6", "int4", "int16", "uint16"]:
            offset = re.search(rf"<{name}, \[{count}\]>\(BLOBFILE.*?uint64\((\d+)", text)[1]
            stored = getattr(reader, f"read_{name}_data")(int(offset))
            np.testing.assert_array_equal(stored, expected[name], name)


def test_an_old_neural_network_is_named(anekit, tmp_path):
    @mb.program([mb.TensorSpec((2,))])
    def program(x):
        return mb.relu(x=x)

    model = ct.convert(program, convert_to="neuralnetwork", skip_model_load=True)
    for name in ["old.mlmodel", "old.mlpackage"]:
        model.save(str(tmp_path / name))
        assert "old neural-network kind" in anekit("info", tmp_path / name, status=2).stderr


def test_a_damaged_package_gives_the_place(anekit, tmp_path):
    package = save(relu(2), tmp_path / "my modèle.mlpackage")
    anekit("info", f"{package}/")
    protobuf = package / PROTOBUF
    content = protobuf.read_bytes()
    for damaged, cause in [
        (content[:-9], r"at byte \d+: .* truncated"),
        (content.replace(b"relu", b"rulu"), r"at byte \d+: unknown op 'rulu'"),
    ]:
        protobuf.write_bytes(damaged)
        assert re.search(f"model.mlmodel: {cause}", anekit("info", package, status=2).stderr)
