"""Quantization against PyTorch, and compressed constants against coremltools' own expansion."""

import coremltools as ct
import numpy as np
import pytest
import torch
from coremltools.converters.mil import Builder
from coremltools.converters.mil.mil import Function, types

from support.mil_text import Narrow, Program, Type, pack_bits, type_of
from support.oracle import (
    Case,
    Data,
    Numbers,
    check_cases,
    check_refused,
    each_precision,
    each_source,
    in_precision,
)


def for_coremltools(value, precision):
    if isinstance(value, Narrow):
        return value.values.astype(types.string_to_nptype(value.dtype))
    array = np.asarray(value)
    return array.astype(precision)[()] if array.dtype == np.float64 else value


def expanded(op, opset, precision):
    def oracle(**args):
        with Function({}, opset_version=getattr(ct.target, f"iOS{opset}")):
            given = {name: for_coremltools(value, precision) for name, value in args.items()}
            results = getattr(Builder, op)(**given)
        first = results[0] if isinstance(results, tuple | list) else results
        return first.op.materialized_val_inference()

    return oracle


def narrow(numbers, dtype, *shape):
    bits = int(dtype[-1])
    low = 0 if dtype.startswith("u") else -(2 ** (bits - 1))
    return Narrow(numbers.rng.integers(low, low + 2**bits, shape), dtype)


def quantization_cases(numbers):
    def along(values, x, axis):
        return np.reshape(values, [-1 if i == axis % x.ndim else 1 for i in range(x.ndim)])

    def quantize(input, scale, output_dtype, zero_point=0, axis=0):
        limits = np.iinfo(output_dtype)
        steps = torch.round(torch.tensor(input / along(scale, input, axis))).numpy()
        steps = np.clip(steps + along(zero_point, input, axis), limits.min, limits.max)
        return steps.astype(output_dtype)

    def dequantize(input, scale, zero_point=0, axis=0):
        return along(scale, input, axis) * (input.astype(int) - along(zero_point, input, axis))

    x = Data(numbers.integers(-400, 400, 3, 5, 41).values / 8)  # many fall half way between steps
    for dtype in ["int8", "uint8"]:
        limits = np.iinfo(dtype)
        stored = numbers.integers(limits.min, limits.max + 1, 3, 5, 41, dtype=dtype)
        zero_points = numbers.integers(limits.min, limits.max + 1, 41, dtype=dtype).values
        for args in [
            {"scale": 0.25},
            {"scale": 0.3, "zero_point": zero_points[0]},
            {"scale": numbers.uniform(0.1, 1, 5).values, "axis": 1},
            {"scale": numbers.uniform(0.1, 1, 41).values, "zero_point": zero_points, "axis": -1},
        ]:
            yield Case("quantize", quantize, input=x, output_dtype=dtype, **args)
            yield Case("dequantize", dequantize, input=stored, **args)


def ios16_cases(numbers, precision):
    def case(op, **args):
        return Case(op, expanded(op, 16, precision), **args).at(16).in_attributes()

    for dtype in [np.int8, np.uint8]:
        data = numbers.integers(0, 256, 7, 3, 301).values.astype(dtype)
        for axis, zero_point, scale in [
            (0, data.flat[0], 0.1),
            (0, data[:, 0, 0], numbers.weight(7)),
            (1, data.flat[1], numbers.weight(3)),
            (-1, data[0, 0], numbers.weight(301)),
            (1, data[0, :, 0], 0.5),
        ]:
            args = {"quantized_data": data, "zero_point": zero_point, "scale": scale, "axis": axis}
            yield case("constexpr_affine_dequantize", **args)
    yield case("constexpr_affine_dequantize", **args).at(18)
    shape = np.uint32([7, 3, 59])
    for bits in [1, 2, 4, 6, 8]:
        indices = pack_bits(numbers.rng.integers(0, 2**bits, shape), bits)
        yield case(
            "constexpr_lut_to_dense", indices=indices, lut=numbers.weight(2**bits), shape=shape
        )
    mask = numbers.flags(*shape).values
    args = {"mask": pack_bits(mask, 1), "shape": shape}
    yield case("constexpr_sparse_to_dense", nonzero_data=numbers.weight(mask.sum()), **args)
    signed = numbers.integers(-128, 128, mask.sum(), dtype=np.int8).values
    yield case("constexpr_sparse_to_dense", nonzero_data=signed, **args)
    yield case(
        "constexpr_cast", source_val=numbers.weight(5, 9).astype(np.float16), output_dtype="fp32"
    )


def ios18_cases(numbers, precision):
    def case(op, **args):
        return Case(op, expanded(op, 18, precision), **args)

    shape = (6, 174, 3)
    grids = [(1, 1, 1), (6, 1, 1), (3, 29, 1), (1, 1, 3), (2, 2, 3), shape]
    for grid, dtype in zip(grids, ["int4", "uint4", "int8", "int4", "uint8", "uint4"], strict=True):
        args = {"data": narrow(numbers, dtype, *shape), "scale": numbers.normal(*grid).values}
        yield case("constexpr_blockwise_shift_scale", **args)
        for offset in [narrow(numbers, dtype, *grid), numbers.integers(-9, 9, *grid).values / 4]:
            yield case("constexpr_blockwise_shift_scale", offset=offset, **args)
    for grid, bits in zip(grids, [8, 6, 4, 3, 2, 1], strict=True):
        indices = narrow(numbers, f"uint{bits}", *shape)
        yield case(
            "constexpr_lut_to_dense", indices=indices, lut=numbers.normal(*grid, 2**bits, 1).values
        )
        for axis in [0, 1, -1]:
            lut = numbers.normal(*grid, 2**bits, 2).values
            yield case("constexpr_lut_to_dense", indices=indices, lut=lut, vector_axis=axis)
    lut = numbers.integers(-128, 128, 2, 1, 1, 2, 1, dtype=np.int8).values
    yield case("constexpr_lut_to_dense", indices=indices, lut=lut)
    mask = narrow(numbers, "uint1", *shape)
    yield case(
        "constexpr_sparse_to_dense", nonzero_data=numbers.weight(mask.values.sum()), mask=mask
    )


def cases(precision="float32"):
    numbers = Numbers(11)
    yield from ios16_cases(numbers, precision)
    yield from ios18_cases(numbers, precision)


def joint_program(precision):
    """Sparse weights that are also palettized or quantized: two ops, joined by a mask."""
    numbers = Numbers(12)
    mask = narrow(numbers, "uint1", 6, 300)
    count = mask.values.sum()
    palette = {"indices_mask": mask, "indices_nonzero_data": narrow(numbers, "uint3", count)}
    blocks = {"data_mask": mask, "nonzero_data": narrow(numbers, "int4", count)}
    listed = [
        ("constexpr_lut_to_sparse", palette | {"lut": numbers.normal(3, 2, 8, 1).values}),
        *(
            (
                "constexpr_lut_to_sparse",
                palette | {"lut": numbers.normal(*grid, 8, 3).values, "vector_axis": axis},
            )
            for grid, axis in [((1, 1), 0), ((1, 1), 1), ((2, 1), 0)]
        ),
        ("constexpr_sparse_blockwise_shift_scale", blocks | {"scale": numbers.weight(1, 1)}),
        (
            "constexpr_sparse_blockwise_shift_scale",
            blocks | {"scale": numbers.weight(6, 10), "offset": narrow(numbers, "int4", 6, 10)},
        ),
    ]
    program = Program()
    dtype = {"float16": "fp16", "float32": "fp32"}[precision]
    expected = {}
    for op, args in listed:
        new_mask, values = expanded(op, 18, precision)(**args)
        dense = np.zeros(new_mask.shape, precision)
        dense[new_mask != 0] = values
        declared = [Type("uint1", dense.shape), Type(dtype, values.shape)]
        rounded = {
            name: value if isinstance(value, Narrow) else in_precision(value, precision)
            for name, value in args.items()
        }
        mask_result, data = program.results(op, declared, rounded)
        expected[
            program.typed(
                "constexpr_sparse_to_dense", type_of(dense), nonzero_data=data, mask=mask_result
            )
        ] = dense
    return program, expected


@each_precision
@each_source
def test_quantize_and_dequantize(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, quantization_cases(Numbers(13)), precision, folded)


@each_precision
def test_compressed_constants(anekit, tmp_path, precision):
    check_cases(anekit, tmp_path, cases(precision), precision)


@each_precision
def test_jointly_compressed_constants(run_model, tmp_path, precision):
    program, expected = joint_program(precision)
    outputs = run_model(program.returns(*expected).save(tmp_path), {})
    for result, dense in expected.items():
        np.testing.assert_array_equal(outputs[result.name], dense, result.name)


@pytest.mark.parametrize(("stored", "message"), [(2, "more bits set"), (4, "has 3 bits set")])
def test_a_mask_must_match_its_values(anekit, tmp_path, stored, message):
    args = {"nonzero_data": np.ones(stored), "mask": Narrow(np.array([1, 0, 1, 1]), "uint1")}
    case = Case("constexpr_sparse_to_dense", lambda **_: np.zeros(4), **args)
    check_refused(anekit, tmp_path, case, message, folded=True)
