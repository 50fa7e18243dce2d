"""Rearrangement, slicing, indexing and generated tensors against NumPy and PyTorch."""

import numpy as np
import pytest
import torch.nn.functional as F

from support.oracle import (
    Case,
    Data,
    Numbers,
    check_cases,
    check_refused,
    each_precision,
    each_precision_fp16_long,
    each_source,
)
from support.oracle import torch_oracle as on_tensors

SCATTER_MODES = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "div": np.divide,
    "max": np.maximum,
    "min": np.minimum,
}


def reshaped(op, x, to, **args):
    return Case(op, lambda x, **_: x.reshape(to), x=x, **args)


def python_slices(begin, end, stride=None, begin_mask=None, end_mask=None, squeeze_mask=None):
    def is_set(mask, axis):
        return mask is not None and mask[axis]

    return tuple(
        int(begin[axis])
        if is_set(squeeze_mask, axis)
        else slice(
            None if is_set(begin_mask, axis) else begin[axis],
            None if is_set(end_mask, axis) else end[axis],
            None if stride is None else stride[axis],
        )
        for axis in range(len(begin))
    )


def slice_by_index(x, **bounds):
    return x[python_slices(**bounds)]


def slice_by_size(x, begin, size):
    pairs = zip(begin, size, strict=True)
    rest = x[tuple(slice(start, None) for start, _ in pairs)]
    return rest[tuple(slice(None if count == -1 else count) for count in size)]


def slice_update(x, update, **bounds):
    result = x.copy()
    result[python_slices(**bounds)] = update
    return result


def pad(x, pad, mode="constant", constant_val=0):
    pairs = [(0, 0)] * (x.ndim - len(pad) // 2) + np.reshape(pad, (-1, 2)).tolist()
    if mode == "constant":
        return np.pad(x, pairs, constant_values=constant_val)
    return np.pad(x, pairs, {"replicate": "edge"}.get(mode, mode))


def concat(values, axis, interleave=False):
    if not interleave:
        return np.concatenate(values, axis)
    axis %= values[0].ndim
    return np.stack(values, axis + 1).reshape(np.concatenate(values, axis).shape)


def split(x, axis, num_splits=None, split_sizes=None):
    return np.split(x, np.cumsum(split_sizes)[:-1] if split_sizes else num_splits, axis)


def transpose(x, perm):
    return x.transpose(perm)


def tile(x, reps):
    return np.tile(x, reps)


def reverse_sequence(x, lengths, seq_axis=0, batch_axis=0):
    result = x.copy()
    for member, length in zip(
        np.moveaxis(result, (batch_axis, seq_axis), (0, 1)), lengths, strict=True
    ):
        member[:length] = member[:length][::-1].copy()
    return result


def sliding_windows(x, axis, size, stride=1):
    return x.unfold(axis, size, stride).movedim(-1, axis % x.ndim + 1)


def space_to_depth(x, block_size):
    places = np.ndindex(block_size, block_size)
    return np.concatenate([x[:, :, i::block_size, j::block_size] for i, j in places], axis=1)


def space_to_batch(x, block_shape, paddings):
    x = np.pad(x, [(0, 0), (0, 0), *paddings])
    rows, columns = block_shape
    return np.concatenate([x[:, :, i::rows, j::columns] for i, j in np.ndindex(rows, columns)])


def view_cases(x):
    """x is [2, 3, 4, 5]."""
    yield reshaped("identity", x, (2, 3, 4, 5))
    yield reshaped("reshape", x, (6, 20), shape=[-1, 20])
    yield reshaped("reshape", x, (2, 3, 10, 2), shape=[0, 0, -1, 2]).at(15)
    yield reshaped("reshape", x, (6, 4, 5), shape=[-1, 0, 0])  # zeros match from the right
    yield reshaped("reshape", x, (8, 15), shape=Data([8, -1]))
    yield reshaped("reshape", x, (8, 15), shape=Data([8, -1])).of_unknown_shape()
    yield reshaped("expand_dims", x, (2, 1, 3, 4, 5, 1), axes=[-1, 1])
    yield reshaped("flatten2d", x, (2, 60))
    yield reshaped("flatten2d", x, (24, 5), axis=-1)
    ones = Data(x.values.reshape(1, 6, 1, 20, 1))
    yield reshaped("squeeze", ones, (6, 20))
    yield reshaped("squeeze", ones, (1, 6, 20), axes=[-1, 2])
    like = {"begins": (1, 0), "ends": (3, 0), "end_masks": (False, True)}
    references = (Data(np.zeros((7, 5, 2, 9))), Data(np.zeros((3, 4))))
    yield reshaped("reshape_like", x, (5, 2, 3, 4), ref_tensors=references, **like)
    for perm in [[0, 1, 2, 3], [3, 2, 1, 0], [0, -1, 1, -2], [1, 0, 2, 3]]:
        yield Case("transpose", transpose, x=x, perm=perm)
    yield Case("reverse", lambda x: np.flip(x), x=x)
    yield Case("reverse", lambda x, axes: np.flip(x, axes), x=x, axes=[-1, 1])
    yield Case(
        "reverse_sequence",
        reverse_sequence,
        x=x,
        lengths=Data([5, 0, 3]),
        seq_axis=-1,
        batch_axis=1,
    )
    yield Case("reverse_sequence", reverse_sequence, x=x, lengths=[1, 2, 2, 0], batch_axis=2)
    yield Case("tile", tile, x=x, reps=[3, 1, 2, 5])
    yield Case("tile", tile, x=x, reps=Data([1, 2, 1, 1])).of_unknown_shape()
    yield Case("sliding_windows", on_tensors(sliding_windows), x=x, axis=-1, size=2, stride=2)
    yield Case("sliding_windows", on_tensors(sliding_windows), x=x, axis=1, size=2)


def slice_cases(x):
    """x is [2, 3, 4, 5]."""
    no, yes = False, True
    for bounds in [
        {"begin": [0, 1, -3, 2], "end": [2, 99, -1, 5]},
        {"begin": [0, -99, 3, 4], "end": [1, 3, 0, -99], "stride": [1, 2, -1, -2]},
        {"begin": [1, 2, 0, 0], "end": [0, 0, 0, 0], "stride": [1, -1, -1, 3],
         "begin_mask": [yes, no, yes, no], "end_mask": [yes, yes, yes, yes]},
        {"begin": [-1, 0, 2, 0], "end": [0, 3, 0, 5], "squeeze_mask": [yes, no, yes, no]},
        {"begin": [1, 2, 3, -2], "end": [0, 0, 0, 0], "squeeze_mask": [yes] * 4},
        {"begin": [0, 2, 0, 0], "end": [2, 1, 4, 5]},
    ]:  # fmt: skip
        at_run_time = bounds | {"begin": Data(bounds["begin"]), "end": Data(bounds["end"])}
        update = Data(np.flip(slice_by_index(x.values, **bounds)).copy())
        for args in [bounds, at_run_time]:
            yield Case("slice_by_index", slice_by_index, x=x, **args)
            yield Case("slice_update", slice_update, x=x, update=update, **args)
        yield Case("slice_by_index", slice_by_index, x=x, **at_run_time).of_unknown_shape()
    yield Case("slice_by_size", slice_by_size, x=x, begin=[0, 1, -3, 2], size=[-1, 1, 2, -1])
    yield Case("slice_by_size", slice_by_size, x=x, begin=Data([1, 0, 2, 1]), size=[1, 3, 2, 3])
    yield Case("split", split, x=x, axis=2, num_splits=2)
    yield Case("split", split, x=x, axis=-1, split_sizes=[1, 0, 3, 1])
    other, thin = Data(np.flip(x.values).reshape(x.values.shape)), x.values[:, :1]
    yield Case("concat", concat, values=(x, thin, Data(thin[:, :0]), other), axis=1)
    yield Case("concat", concat, values=(x,), axis=0)
    for axis in [0, 2, -1]:
        yield Case("concat", concat, values=(x, other, x), axis=axis, interleave=True)
        yield Case(
            "stack", lambda values, axis: np.stack(values, axis), values=(x, other), axis=axis
        )
    yield Case("pad", pad, x=x, pad=[1, 0, 2, 3])
    yield Case("pad", pad, x=x, pad=Data([0, 1, 0, 0, 2, 0, 1, 1])).of_unknown_shape()
    for mode in ["reflect", "replicate"]:
        yield Case("pad", pad, x=x, pad=[3, 1, 0, 4], mode=mode)
        yield Case("pad", pad, x=x, pad=[1, 1, 2, 0, 0, 0, 1, 2], mode=mode)
        yield Case("pad", pad, x=x, pad=[9, 4, 5, 23], mode=mode)
        yield Case("pad", pad, x=Data(x.values[..., :1]), pad=[7, 0, 3, 2], mode=mode)


def block_cases(numbers):
    def inverse(op, forward, wide, **args):
        """The op must undo `forward`, which the cases beside it check."""
        return Case(op, lambda **_: wide, x=Data(forward), **args)

    wide = numbers.integers(-999, 999, 2, 3, 6, 12).values / 4
    x = Data(wide)
    for size in [2, 3]:
        yield Case("space_to_depth", space_to_depth, x=x, block_size=size)
        yield inverse("depth_to_space", space_to_depth(wide, size), wide, block_size=size)
        yield Case(
            "pixel_unshuffle",
            on_tensors(lambda x, downscale_factor: F.pixel_unshuffle(x, downscale_factor)),
            x=x,
            downscale_factor=size,
        )
        yield Case(
            "pixel_shuffle",
            on_tensors(lambda x, upscale_factor: F.pixel_shuffle(x, upscale_factor)),
            x=numbers.normal(2, 36, 3, 2),
            upscale_factor=size,
        )
    for block, margins in [([2, 3], [[0, 0], [0, 0]]), ([4, 5], [[5, 1], [1, 2]])]:
        yield Case("space_to_batch", space_to_batch, x=x, block_shape=block, paddings=margins)
        tall = space_to_batch(wide, block, margins)
        yield inverse("batch_to_space", tall, wide, block_shape=block, crops=margins)
    yield Case("crop", lambda x, **_: x[..., 1:-2, 3:], x=x, crop_height=[1, 2], crop_width=[3, 0])


def gather(x, indices, axis=0, batch_dims=0, **_):
    if batch_dims == 0:
        return np.take(x, indices, axis)
    pairs = zip(x, indices, strict=True)
    return np.stack([gather(*pair, axis % x.ndim - 1, batch_dims - 1) for pair in pairs])


def gather_nd(x, indices, batch_dims=0, **_):
    if batch_dims == 0:
        return x[tuple(np.moveaxis(indices, -1, 0))]
    return np.stack([gather_nd(*pair, batch_dims - 1) for pair in zip(x, indices, strict=True)])


def gather_along_axis(x, indices, axis=0, **_):
    return np.take_along_axis(x, indices, axis)


def scatter(op):
    def oracle(data, indices, updates, axis=0, mode="add", **_):
        axis %= data.ndim
        if op == "scatter":
            places = (slice(None),) * axis + (indices,)
        elif op == "scatter_nd":
            places = tuple(np.moveaxis(indices, -1, 0))
        else:
            grid = list(np.indices(indices.shape))
            places = (*grid[:axis], indices, *grid[axis + 1 :])
        result = data.copy()
        if mode == "update":
            result[places] = updates
        else:
            SCATTER_MODES[mode].at(result, places, updates)
        return result

    return oracle


def indexing_cases(numbers):
    x = numbers.normal(3, 4, 5, 6)
    for axis in [0, 2, -1]:
        for shape in [(), (7,), (2, 3), (0,)]:
            yield Case("gather", gather, x=x, indices=numbers.integers(0, 3, *shape), axis=axis)
    yield Case("gather", gather, x=x, indices=Data([-1, -3, 2])).at(15)
    yield Case("gather", gather, x=x.values, indices=numbers.integers(0, 3, 5, dtype=np.uint16))
    for axis, batch in [(1, (3,)), (3, (3,)), (-2, (3, 4))]:
        indices = numbers.integers(0, 4, *batch, 2, dtype=np.int16)
        yield Case("gather", gather, x=x, indices=indices, axis=axis, batch_dims=len(batch))
    for depth in [1, 2, 4]:
        yield Case("gather_nd", gather_nd, x=x, indices=numbers.integers(-3, 3, 2, 5, depth)).at(15)
    yield Case("gather_nd", gather_nd, x=x, indices=numbers.integers(0, 4, 3, 7, 2), batch_dims=1)
    along = numbers.integers(0, 5, 3, 4, 2, 6)
    yield Case(
        "gather_along_axis", gather_along_axis, x=x, indices=along, axis=-2, validate_indices=True
    )
    yield Case(
        "gather_along_axis", gather_along_axis, x=x, indices=numbers.integers(-3, 3, 1, 4, 5, 6)
    ).at(15)

    # Small powers of two keep repeated updates exact in every mode and precision.
    data = Data(numbers.integers(-40, 40, 3, 4, 5, 6).values / 4)
    for mode in [*SCATTER_MODES, "update"]:
        for op, indices, shape, args in [
            ("scatter", Data([3, 0, 3]), (3, 3, 5, 6), {"axis": 1}),
            ("scatter_nd", Data([[[2, 1], [0, 3]], [[2, 1], [1, 0]]]), (2, 2, 5, 6), {}),
            ("scatter_along_axis", along, along.values.shape, {"axis": -2}),
        ]:
            updates = Data(numbers.rng.choice([-2, 0.5, 2, 4], shape))
            yield Case(
                op, scatter(op), data=data, indices=indices, updates=updates, mode=mode, **args
            )
    counts = {"data": numbers.integers(0, 2**30, 5), "updates": numbers.integers(0, 9, 4)}
    yield Case("scatter", scatter("scatter"), indices=Data([-1, 4, 0, -1]), **counts).at(15)


def generated_cases(numbers):
    def one_hot(indices, one_hot_vector_size, axis=-1, on_value=1, off_value=0):
        is_on = indices[..., None] == np.arange(one_hot_vector_size)
        return np.moveaxis(np.where(is_on, on_value, off_value), -1, axis)

    def band_part(x, lower=-1, upper=-1):
        x = x if lower < 0 else np.triu(x, -lower)
        return x if upper < 0 else np.tril(x, upper)

    def fill(shape, value):
        return np.full(shape, value)

    x = numbers.normal(2, 5, 7)
    for value in [1.5, -7, True]:
        yield Case("fill", fill, shape=Data([3, 11]), value=value).of_unknown_shape()
        yield Case(
            "fill_like",
            lambda ref_tensor, value: fill(ref_tensor.shape, value),
            ref_tensor=x,
            value=value,
        )
    yield Case("fill", lambda shape: np.zeros(shape, np.float32), shape=[2, 3])
    for start, end, step in [(2, 11, 3), (5, -4, -2), (0.5, 3.0, 0.75), (3, 3, 1)]:
        bounds = {"start": Data(start), "end": Data(end), "step": step}
        yield Case(
            "range_1d", lambda start, end, step: np.arange(start, end, step), **bounds
        ).of_unknown_shape()
    yield Case("shape", lambda x: np.array(x.shape), x=x)
    indices = numbers.integers(-1, 6, 3, 4)
    yield Case("one_hot", one_hot, indices=indices, one_hot_vector_size=5)
    yield Case(
        "one_hot",
        one_hot,
        indices=indices,
        one_hot_vector_size=Data(4),
        axis=1,
        on_value=2.5,
        off_value=-1.0,
    )
    for lower, upper in [(0, -1), (-1, 0), (0, 0), (1, 2), (9, 9)]:
        yield Case("band_part", band_part, x=x, lower=lower, upper=upper)
    yield Case("band_part", band_part, x=numbers.normal(7, 2), lower=1)
    for sparse in [Data(np.maximum(x.values, 0)), numbers.flags(9), Data(np.zeros((2, 2)))]:
        yield Case("non_zero", lambda x: np.argwhere(x), x=sparse).of_unknown_shape()
    yield Case("pad", pad, x=x, pad=[1, 2], constant_val=-float("inf"))
    yield Case("concat", lambda values, axis: np.stack(values), values=(Data(3), 4), axis=0)


def cases():
    numbers = Numbers(8)
    shape = (2, 3, 4, 5)
    for x in [
        numbers.normal(*shape),
        numbers.integers(-(2**31), 2**31, *shape),
        numbers.flags(*shape),
    ]:
        yield from view_cases(x)
        yield from slice_cases(x)
    yield from block_cases(numbers)
    yield from indexing_cases(numbers)
    yield from generated_cases(numbers)


def large_cases():
    numbers = Numbers(9)
    x = numbers.normal(2, 67, 19, 35)
    for perm in [[0, 2, 3, 1], [0, 3, 1, 2], [3, 1, 0, 2], [0, 1, 3, 2]]:
        yield Case("transpose", transpose, x=x, perm=perm)
    yield Case(
        "slice_by_index",
        slice_by_index,
        x=x,
        begin=[0, 3, 18, 1],
        end=[2, 60, 0, 34],
        stride=[1, 1, -1, 1],
    )
    yield Case("concat", concat, values=(x, x.values, x), axis=-1)
    yield Case("pad", pad, x=x, pad=[2, 17, 33, 20], mode="reflect")
    yield Case("tile", tile, x=numbers.normal(3, 1, 17), reps=[2, 37, 3])
    yield Case(
        "gather", gather, x=numbers.weight(3001, 67), indices=numbers.integers(0, 3001, 2, 41)
    )


@each_precision
@each_source
def test_shape_and_index_ops(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(), precision, folded)


@each_precision_fp16_long
def test_large_copies(anekit, tmp_path, precision):
    check_cases(anekit, tmp_path, large_cases(), precision)


@each_source
def test_unchecked_indices_out_of_range_gather_zeros_and_scatter_nothing(anekit, tmp_path, folded):
    x, wild = Data([1.0, 2.0, 3.0]), Data([3, 1, -4, 2**31 - 1, -(2**31)])
    column, updates = Data(np.array(wild.values)[:, None]), Data([5.0] * 5)
    listed = [
        Case(op, lambda **_: np.array([0, 2.0, 0, 0, 0]), x=x, indices=indices)
        for op, indices in [("gather", wild), ("gather_along_axis", wild), ("gather_nd", column)]
    ] + [
        Case(op, lambda **_: np.array([1, 7.0, 3]), data=x, indices=indices, updates=updates)
        for op, indices in [("scatter", wild), ("scatter_along_axis", wild), ("scatter_nd", column)]
    ]
    check_cases(anekit, tmp_path, listed, "float32", folded)


def two_floats(**_):
    return np.zeros(2)


def four_floats(**_):
    return np.zeros(4)


PAIR = Data([1.0, 2.0])
CHECKED = {"validate_indices": True}
REFUSALS = {
    "index 2 is out of range": Case("gather", two_floats, x=PAIR, indices=Data([0, 2]), **CHECKED),
    "index -1 is out of range": Case(
        "scatter_nd", two_floats, data=PAIR, indices=Data([[-1]]), updates=[1.0], **CHECKED
    ),
    "<fp32, [1]>": Case("slice_by_index", two_floats, x=PAIR, begin=Data([1]), end=[2]),
    "<fp32, [6]>": Case("tile", four_floats, x=PAIR, reps=Data([3])),
    "<fp32, [5]>": Case("pad", four_floats, x=PAIR, pad=Data([1, 2])),
    "length 3 is not from 0 to 2": Case(
        "reverse_sequence",
        lambda x, **_: x,
        x=Data([[1.0], [2.0]]),
        lengths=Data([3]),
        batch_axis=1,
    ),
}


@each_source
@pytest.mark.parametrize("message", REFUSALS)
def test_bad_run_time_operands_are_errors(anekit, tmp_path, message, folded):
    check_refused(anekit, tmp_path, REFUSALS[message], message, folded)
