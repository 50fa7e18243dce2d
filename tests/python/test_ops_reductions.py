"""Reductions, normalizations and sorting against NumPy and PyTorch."""

import itertools

import numpy as np
import torch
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

INF = float("inf")
REDUCTIONS = {
    "reduce_l1_norm": lambda x, **how: np.abs(x).sum(**how),
    "reduce_l2_norm": lambda x, **how: np.sqrt(np.square(x).sum(**how)),
    "reduce_log_sum": lambda x, **how: np.log(x.sum(**how)),
    "reduce_log_sum_exp": np.logaddexp.reduce,
    "reduce_max": np.max,
    "reduce_mean": np.mean,
    "reduce_min": np.min,
    "reduce_prod": np.prod,
    "reduce_sum": np.sum,
    "reduce_sum_square": lambda x, **how: np.square(x).sum(**how),
}


def reduction(op, x, **args):
    def oracle(x, axes=None, keep_dims=False):
        return REDUCTIONS[op](x, axis=axes and tuple(axes), keepdims=keep_dims)

    return Case(op, oracle, x=x, **args)


def reduction_cases(numbers):
    for op in REDUCTIONS:
        is_positive = op in ["reduce_log_sum", "reduce_prod"]
        x = numbers.uniform(0.9 if is_positive else -1, 1.1, 2, 5, 3, 19)
        yield reduction(op, x).long_sums()
        yield reduction(op, x, keep_dims=True).long_sums()
        for axes, keep_dims in [([-1], True), ([1], False), ([3, 0], True), ([2, 3], False)]:
            yield reduction(op, x, axes=axes, keep_dims=keep_dims)
    for op in ["max", "min", "prod", "sum", "sum_square", "l1_norm"]:
        yield reduction(f"reduce_{op}", numbers.integers(-9, 10, 4, 7), axes=[0])
    yield reduction("reduce_sum", Data(np.int32([2**30, 2**24, 1])))
    yield reduction("reduce_log_sum_exp", Data([[900.0, 901.0], [-INF, -INF]]), axes=[1])
    for op in ["reduce_max", "reduce_min", "reduce_sum"]:
        yield reduction(op, Data([[1.0, np.nan, 2.0], [-INF, -5.0, -7.0]]), axes=[1])
    for op in ["reduce_sum", "reduce_prod"]:
        yield reduction(op, numbers.normal(3, 0), axes=[1])
        yield reduction(op, numbers.normal(3, 0), axes=[0])
    yield reduction("reduce_mean", Data(np.full(5000, 1000.0))).long_sums()  # the sum exceeds fp16


def index_cases(numbers):
    def arg_reduce(function):
        def oracle(x, axis=-1, keep_dims=False, output_dtype="int32"):
            return function(x, axis=axis, keepdims=keep_dims).astype(output_dtype)

        return oracle

    def argsort(x, axis=-1, ascending=False):
        return torch.sort(x, dim=axis, descending=not ascending, stable=True).indices

    def topk(x, k=1, axis=-1, ascending=False, return_indices=True, output_indices_dtype="int32"):
        indices = argsort(x, axis, ascending).narrow(axis, 0, k)
        both = x.gather(axis, indices), indices.numpy().astype(output_indices_dtype)
        return both if return_indices else both[0]

    tied = numbers.integers(0, 6, 4, 9, 23)
    for x in [numbers.normal(4, 9, 23), tied, Data(tied.values - 2.0)]:
        for op, function in {"reduce_argmax": np.argmax, "reduce_argmin": np.argmin}.items():
            yield Case(op, arg_reduce(function), x=x)
            yield Case(op, arg_reduce(function), x=x, axis=1, keep_dims=True)
            yield Case(op, arg_reduce(function), x=x, axis=-3, output_dtype="uint16")
        yield Case("argsort", on_tensors(argsort), x=x)
        yield Case("argsort", on_tensors(argsort), x=x, axis=1, ascending=True)
        yield Case("topk", on_tensors(topk), x=x).at(15)
        yield Case("topk", on_tensors(topk), x=x, k=9, axis=1, ascending=True)
        yield Case("topk", on_tensors(topk), x=x, k=5, output_indices_dtype="uint16")
        yield Case("topk", on_tensors(topk), x=x, k=2, axis=0, return_indices=False)
    special = Data([1.0, np.nan, INF, -INF, np.nan, 0.0])
    yield Case("argsort", on_tensors(argsort), x=special)
    yield Case("reduce_argmax", arg_reduce(np.argmax), x=special)
    yield Case("reduce_argmax", arg_reduce(np.argmax), x=Data([-INF, -INF]))


def cumsum(x, axis=0, exclusive=False, reverse=False):
    sums = np.flip(np.flip(x, axis).cumsum(axis), axis) if reverse else x.cumsum(axis)
    return sums - x if exclusive else sums


def softmax(x, axis=-1):
    return torch.softmax(x, axis)


def layer_norm(x, axes=None, gamma=None, beta=None, epsilon=1e-5):
    axes = sorted(axis % x.ndim for axis in axes or range(x.ndim))
    last = list(range(-len(axes), 0))
    moved = x.movedim(axes, last)
    return F.layer_norm(moved, moved.shape[-len(axes) :], gamma, beta, epsilon).movedim(last, axes)


def normalization_cases(numbers):
    def batch_norm(x, mean, variance, gamma=None, beta=None, epsilon=1e-5):
        return F.batch_norm(x, mean, variance, gamma, beta, eps=epsilon)

    def instance_norm(x, gamma=None, beta=None, epsilon=1e-5):
        return F.instance_norm(x, weight=gamma, bias=beta, eps=epsilon)

    def l2_norm(x, epsilon=1e-6):
        return x / np.sqrt(np.square(x).sum((-3, -2, -1), keepdims=True) + epsilon)

    def response_norm(x, size, alpha=1e-4, beta=0.75, k=1.0):
        return F.local_response_norm(x, size, alpha, beta, k)

    x = numbers.normal(2, 7, 3, 21)
    for axis in range(-1, 3):
        yield Case("softmax", on_tensors(softmax), x=x, axis=axis)
    yield Case("softmax", on_tensors(softmax), x=Data([[6e4, 6e4, -6e4], [-INF, -999.0, -998.0]]))
    yield Case("layer_norm", on_tensors(layer_norm), x=x)
    for axes, shape in [([-1], (21,)), ([1], (7,)), ([2, 3], (3, 21)), ([1, 3], (7, 21))]:
        gamma, beta = numbers.normal(*shape).values, numbers.normal(*shape).values
        yield Case("layer_norm", on_tensors(layer_norm), x=x, axes=axes, gamma=gamma, beta=beta)
        yield Case("layer_norm", on_tensors(layer_norm), x=x, axes=axes, beta=beta, epsilon=0.5)
    tiny = Data(x.values * 2e-4)
    yield Case("layer_norm", on_tensors(layer_norm), x=tiny, axes=[1], epsilon=6e-8)
    offset = Data(x.values + 50)  # ruins a variance taken as E[x^2] - E[x]^2
    yield Case("layer_norm", on_tensors(layer_norm), x=offset, axes=[-1]).long_sums()
    for shape in [(2, 6, 11), (1, 6, 5, 6), (2, 6, 2, 3, 4)]:
        x = numbers.normal(*shape)
        affine = {"gamma": numbers.weight(6), "beta": numbers.weight(6), "epsilon": 0.1}
        moments = {"mean": numbers.weight(6), "variance": numbers.uniform(0.1, 2, 6).values}
        for args in [{}, affine]:
            yield Case("batch_norm", on_tensors(batch_norm), x=x, **moments, **args)
            yield Case("instance_norm", on_tensors(instance_norm), x=x, **args)
        yield Case("l2_norm", l2_norm, x=x)
        yield Case("l2_norm", l2_norm, x=x, epsilon=3.0)
        yield Case("local_response_norm", on_tensors(response_norm), x=x, size=3)
        for size in [2, 5, 8]:
            args = {"size": size, "alpha": 0.7, "beta": 0.6, "k": 2.0}
            yield Case("local_response_norm", on_tensors(response_norm), x=x, **args)


def cases():
    numbers = Numbers(2)
    yield from reduction_cases(numbers)
    yield from index_cases(numbers)
    yield from normalization_cases(numbers)
    yield Case("cumsum", cumsum, x=numbers.normal(6, 3))
    for exclusive, reverse in itertools.product([False, True], repeat=2):
        for x in [numbers.normal(3, 17, 4), numbers.integers(-(2**26), 2**26, 17, 2)]:
            yield Case("cumsum", cumsum, x=x, axis=-2, exclusive=exclusive, reverse=reverse)


def large_cases():
    numbers = Numbers(3)
    for shape in [(3, 1031), (1, 131, 1, 77), (2, 67, 19, 23)]:
        x = numbers.normal(*shape)
        for axis in [1, -1]:
            gamma = numbers.weight(shape[axis])
            yield Case("softmax", on_tensors(softmax), x=x, axis=axis)
            yield Case("layer_norm", on_tensors(layer_norm), x=x, axes=[axis], gamma=gamma)
            for op in ["reduce_max", "reduce_mean", "reduce_sum_square"]:
                yield reduction(op, x, axes=[axis], keep_dims=True).long_sums()
        yield reduction("reduce_mean", x, axes=[-2, -1]).long_sums()


@each_precision
@each_source
def test_reductions_and_normalizations(anekit, tmp_path, precision, folded):
    check_cases(anekit, tmp_path, cases(), precision, folded)


@each_precision_fp16_long
def test_large_reductions_and_normalizations(anekit, tmp_path, precision):
    check_cases(anekit, tmp_path, large_cases(), precision, environments=EACH_INSTRUCTION_SET)
