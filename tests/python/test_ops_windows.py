"""Convolutions and pools against PyTorch."""

import math

import numpy as np
import torch.nn.functional as F

from support.oracle import (
    EACH_INSTRUCTION_SET,
    Case,
    Data,
    Numbers,
    check_cases,
    each_precision,
    each_precision_fp16_long,
    each_source,
)
from support.oracle import torch_oracle as on_tensors


def padding(sizes, kernel, strides, dilations, pad_type, pad):
    """(before, after) for each spatial axis."""
    if pad_type == "custom":
        return list(zip(pad[::2], pad[1::2], strict=True))
    pairs = []
    for size, taps, stride, dilation in zip(sizes, kernel, strides, dilations, strict=True):
        reach = (math.ceil(size / stride) - 1) * stride + (taps - 1) * dilation + 1
        total = 0 if pad_type == "valid" else max(reach - size, 0)
        before = (total + (pad_type == "same_lower")) // 2
        pairs.append((before, total - before))
    return pairs


def padded(x, pairs, value=0.0):
    return F.pad(x, [amount for pair in reversed(pairs) for amount in pair], value=value)


def conv(x, weight, bias=None, strides=None, pad_type="valid", pad=None, dilations=None, groups=1):
    rank = x.ndim - 2
    strides, dilations = strides or [1] * rank, dilations or [1] * rank
    pairs = padding(x.shape[2:], weight.shape[2:], strides, dilations, pad_type, pad)
    return getattr(F, f"conv{rank}d")(padded(x, pairs), weight, bias, strides, 0, dilations, groups)


def conv_transpose(x, weight, bias=None, pad_type="valid", pad=None, output_shape=None, **args):
    """The whole transposed convolution, less the padding that conv would add to the result."""
    rank = x.ndim - 2
    strides, dilations = args.get("strides", [1] * rank), args.get("dilations", [1] * rank)
    function = getattr(F, f"conv_transpose{rank}d")
    whole = function(x, weight, None, strides, 0, 0, args.get("groups", 1), dilations)
    sizes = output_shape[2:] if output_shape else np.multiply(x.shape[2:], strides).tolist()
    pairs = padding(sizes, weight.shape[2:], strides, dilations, pad_type, pad)
    margins = [(-before, -after) for before, after in pairs]
    if output_shape or pad_type == "same":
        margins = [
            (-before, size + before - full)
            for (before, _), size, full in zip(pairs, sizes, whole.shape[2:], strict=True)
        ]
    return padded(whole, margins) + (0 if bias is None else bias.reshape(-1, *[1] * rank))


def pool(op):
    def oracle(x, kernel_sizes, pad_type, strides=None, pad=None, ceil_mode=False, **args):
        rank = x.ndim - 2
        strides = strides or [1] * rank
        pairs = padding(x.shape[2:], kernel_sizes, strides, [1] * rank, pad_type, pad)
        excludes = args.get("exclude_padding_from_average", False)
        largest, average = getattr(F, f"max_pool{rank}d"), getattr(F, f"avg_pool{rank}d")
        if ceil_mode:  # the padding is symmetric, and PyTorch has all the rules
            how = (kernel_sizes, strides, [before for before, _ in pairs])
            if op == "max_pool":
                return largest(x, *how, ceil_mode=True)
            return average(x, *how, ceil_mode=True, count_include_pad=not excludes)
        if op == "max_pool":
            return largest(padded(x, pairs, -math.inf), kernel_sizes, strides)
        if op == "l2_pool":
            return getattr(F, f"lp_pool{rank}d")(
                padded(x, pairs), 2, *pool_args(kernel_sizes, strides)
            )
        share = average(padded(x * 0 + 1, pairs), kernel_sizes, strides) if excludes else 1
        return average(padded(x, pairs), kernel_sizes, strides) / share

    return on_tensors(oracle)


def pool_args(kernel_sizes, strides):
    """lp_pool1d takes numbers, not lists."""
    return (kernel_sizes[0], strides[0]) if len(strides) == 1 else (kernel_sizes, strides)


def conv_case(numbers, x_shape, weight_shape, has_bias=True, op="conv", **args):
    if has_bias:
        channels = weight_shape[0] if op == "conv" else weight_shape[1] * args.get("groups", 1)
        args["bias"] = numbers.weight(channels)
    oracle = on_tensors(conv if op == "conv" else conv_transpose)
    x, weight = numbers.normal(*x_shape), numbers.weight(*weight_shape)
    return Case(op, oracle, x=x, weight=weight, **args).long_sums()


def conv_cases(numbers):
    def case(*shapes, **args):
        return conv_case(numbers, *shapes, **args)

    yield case((2, 3, 11), (4, 3, 3), has_bias=False).at(15)
    yield case((1, 4, 29), (6, 2, 5), groups=2, strides=[3], pad_type="custom", pad=[4, 1])
    yield case((1, 3, 20), (2, 3, 3), dilations=[4], pad_type="same")
    yield case((1, 2, 5), (3, 2, 1), pad_type="custom", pad=[3, 2])  # some outputs see only padding
    yield case((2, 3, 9, 8), (5, 3, 2, 3), pad_type="custom", pad=[0, 1, 2, 3])
    yield case((1, 3, 9, 8), (5, 3, 3, 3), pad_type="valid", pad=[1, 1, 1, 1])  # pad is ignored
    yield case((1, 6, 9, 11), (12, 1, 3, 3), groups=6, strides=[2, 1], dilations=[1, 2])
    yield case((1, 3, 4, 5), (7, 3, 4, 5))
    yield case((2, 4, 5, 6, 7), (6, 2, 2, 3, 2), groups=2, strides=[1, 2, 3], pad_type="same")
    yield case(
        (1, 2, 5, 4, 5),
        (3, 2, 2, 1, 3),
        dilations=[2, 1, 1],
        pad_type="custom",
        pad=[1, 0, 0, 2, 1, 1],
    )
    for pad_type in ["same", "same_lower"]:
        yield case((1, 3, 8, 9), (4, 3, 2, 4), pad_type=pad_type)
        yield case((1, 3, 8, 9), (4, 3, 3, 3), pad_type=pad_type, strides=[2, 2])
        yield case((1, 3, 8, 9), (4, 3, 1, 2), pad_type=pad_type, strides=[4, 3], dilations=[1, 3])
    x = numbers.normal(2, 5, 6, 7)
    for kernel in [(1, 1), (3, 2)]:
        yield Case("conv", on_tensors(conv), x=x, weight=Data(numbers.weight(4, 5, *kernel)))
    yield Case(
        "conv",
        lambda **_: np.zeros((0, 4, 3)),
        x=numbers.normal(0, 2, 5),
        weight=numbers.weight(4, 2, 3),
    )


def conv_transpose_cases(numbers):
    def case(*shapes, **args):
        return conv_case(numbers, *shapes, op="conv_transpose", **args)

    yield case((2, 3, 7), (3, 4, 3), has_bias=False).at(15)
    yield case((1, 4, 7), (4, 3, 5), groups=2, strides=[3], pad_type="custom", pad=[2, 1])
    yield case((1, 3, 5, 4), (3, 2, 2, 2), strides=[3, 2])  # some outputs have only the bias
    yield case((2, 3, 5, 4), (3, 1, 3, 2), groups=3, strides=[2, 1], dilations=[2, 3])
    yield case((1, 3, 5, 4), (3, 2, 3, 4), strides=[2, 2], pad_type="same")
    yield case(
        (1, 3, 5, 4), (3, 2, 3, 3), strides=[2, 2], pad_type="same", output_shape=[1, 2, 9, 8]
    )
    yield case((1, 3, 5, 4), (3, 2, 3, 3), strides=[2, 3], output_shape=[1, 2, 12, 14])
    one = {"pad_type": "custom", "pad": [1, 1, 1, 1]}
    yield case((1, 3, 5, 4), (3, 2, 3, 3), strides=[2, 2], output_shape=[1, 2, 10, 8], **one)
    yield case(
        (1, 2, 3, 4, 3),
        (2, 3, 2, 3, 2),
        strides=[2, 1, 2],
        pad_type="custom",
        pad=[0, 1, 1, 1, 1, 0],
    )


def pool_cases(numbers):
    def each_pool(x, ops=("max_pool", "avg_pool", "l2_pool"), **args):
        for op in ops:
            yield Case(op, pool(op), x=x, **args)
        yield Case("avg_pool", pool("avg_pool"), x=x, exclude_padding_from_average=True, **args)

    line = numbers.uniform(-3, -1, 2, 3, 13)  # negative, so that padding would win a max_pool
    image = numbers.uniform(-3, 1, 1, 5, 8, 9)
    no_l2 = ("max_pool", "avg_pool")
    for pad_type in ["valid", "same", "same_lower"]:
        yield from each_pool(line, kernel_sizes=[4], pad_type=pad_type)
        yield from each_pool(image, kernel_sizes=[3, 2], strides=[2, 2], pad_type=pad_type)
    yield from each_pool(image, kernel_sizes=[3, 4], pad_type="custom", pad=[2, 0, 1, 3])
    yield from each_pool(image, kernel_sizes=[8, 9], pad_type="valid")
    volume = numbers.normal(2, 2, 5, 6, 7)
    yield from each_pool(volume, no_l2, kernel_sizes=[2, 3, 2], strides=[2, 1, 3], pad_type="same")
    ceil = {"pad_type": "custom", "ceil_mode": True}
    yield from each_pool(image, no_l2, kernel_sizes=[3, 2], strides=[2, 2], pad=[0] * 4, **ceil)
    yield from each_pool(image, no_l2, kernel_sizes=[3, 4], strides=[2, 3], pad=[1] * 4, **ceil)
    # The last window would start in the padding, and is dropped.
    yield from each_pool(line, no_l2, kernel_sizes=[2], strides=[2], pad=[1, 1], **ceil)


def cases():
    numbers = Numbers(4)
    yield from conv_cases(numbers)
    yield from conv_transpose_cases(numbers)
    yield from pool_cases(numbers)


def large_cases():
    numbers = Numbers(5)

    def case(*shapes, **args):
        return conv_case(numbers, *shapes, **args)

    yield case((2, 131, 13, 11), (77, 131, 1, 1))
    yield case((1, 600, 1, 37), (35, 600, 1, 1), has_bias=False)
    yield case((1, 97, 1, 1), (203, 97, 1, 1))
    yield case((1, 40, 15, 15), (50, 40, 1, 1), strides=[2, 2])
    yield case((2, 35, 21, 27), (49, 35, 3, 3), pad_type="same")
    yield case((1, 64, 30, 34), (64, 64, 3, 3))
    yield case((1, 130, 7, 7), (70, 130, 3, 3), pad_type="custom", pad=[1, 0, 2, 1])
    yield case((1, 33, 19, 18), (40, 33, 3, 3), pad_type="same", strides=[2, 2])
    yield case((1, 32, 17, 17), (32, 32, 3, 3), pad_type="same", dilations=[2, 2])
    yield case((1, 3, 45, 51), (19, 3, 7, 7), pad_type="custom", pad=[3] * 4, strides=[2, 2])
    yield case((2, 51, 19, 23), (51, 1, 3, 3), pad_type="same", groups=51)
    yield case((1, 37, 20, 21), (37, 1, 5, 5), pad_type="same", groups=37, strides=[2, 2])
    yield case((1, 72, 11, 13), (60, 24, 3, 3), pad_type="same", groups=3)
    yield case((1, 80, 301), (53, 80, 3), pad_type="custom", pad=[1, 1], strides=[2])
    yield case((1, 1, 2000), (34, 1, 256), strides=[128])
    yield case((1, 70, 211), (70, 1, 9), pad_type="same", groups=70)
    yield case((1, 9, 6, 11, 10), (18, 9, 3, 3, 3), pad_type="same")
    yield case((1, 34, 9, 11), (34, 21, 4, 4), op="conv_transpose", strides=[2, 2], pad_type="same")
    x = numbers.normal(2, 37, 25, 31)
    for op in ["max_pool", "avg_pool"]:
        yield Case(op, pool(op), x=x, kernel_sizes=[3, 3], strides=[2, 2], pad_type="same")
        yield Case(op, pool(op), x=x, kernel_sizes=[25, 31], pad_type="valid").long_sums()


@each_precision
@each_source
def test_convolutions_and_pools(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(), precision, folded)


@each_precision_fp16_long
def test_large_convolutions_and_pools(anekit, tmp_path, precision):
    check_cases(anekit, tmp_path, large_cases(), precision, environments=EACH_INSTRUCTION_SET)
