"""Uses of every op that has a gradient, by family."""

import itertools
import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch.nn import functional as F

from support.gradients import Traced, Tracer

Function = Callable[..., Any]
FAMILIES: list[Callable[[Tracer], None]] = []


def family(function: Callable[[Tracer], None]) -> Callable[[Tracer], None]:
    FAMILIES.append(function)
    return function


@family
def arithmetic(t: Tracer) -> None:
    curves = ("atan", "cos", "cosh", "erf", "exp", "exp2", "sin", "sinh", "square", "tanh")
    for op in (*curves, "abs", "ceil", "floor", "round", "sign"):
        t(op, getattr(torch, op), x=t.normal(3, 5))
    for op in ("acos", "asin", "atanh", "tan"):
        t(op, getattr(torch, op), x=t.uniform(-0.9, 0.9, 7))
    t("sqrt", torch.sqrt, x=t.uniform(0.1, 9, 7))
    t("rsqrt", lambda x: (x + 0.25).rsqrt(), x=t.uniform(0.1, 9, 7), epsilon=0.25)
    t("inverse", lambda x: 1 / (x + 0.25), x=t.uniform(0.1, 9, 7), epsilon=0.25)
    t("log", lambda x: (x + 0.25).log(), x=t.uniform(0.1, 9, 7), epsilon=0.25)
    t("cast", torch.clone, x=t.normal(4), dtype="fp32")


@family
def activations(t: Tracer) -> None:
    def use(op: str, oracle: Function, **settings: Any) -> None:
        corners = [0, 6, -0.5, 1.5, 40, -40]
        t(op, oracle, x=t.given(np.append(t.rng.standard_normal(40) * 3, corners)), **settings)

    for op in ("relu", "relu6", "sigmoid", "silu", "softplus", "softsign", "gelu"):
        use(op, torch.sigmoid if op == "sigmoid" else getattr(F, op))
    use("gelu", partial(F.gelu, approximate="tanh"), mode="TANH_APPROXIMATION")
    use("gelu", lambda x: x * torch.sigmoid(1.702 * x), mode="SIGMOID_APPROXIMATION")
    use("clip", lambda x: x.clamp(-0.5, 1.5), alpha=-0.5, beta=1.5)
    use("threshold", lambda x: x.clamp(min=1.5), alpha=1.5)
    use("thresholded_relu", lambda x: x * (x >= 1.5), alpha=1.5)
    use("elu", partial(F.elu, alpha=0.75), alpha=0.75)
    use("leaky_relu", partial(F.leaky_relu, negative_slope=0.25), alpha=0.25)
    use("clamped_relu", lambda x: F.leaky_relu(x, 0.25).clamp(max=2), alpha=0.25, beta=2.0)
    use("linear_activation", lambda x: 3 * x + 1, alpha=3.0, beta=1.0)
    use("scaled_tanh", lambda x: 3 * torch.tanh(x / 2), alpha=3.0, beta=0.5)
    use("sigmoid_hard", lambda x: F.hardtanh(x / 4 + 0.5, 0, 1), alpha=0.25, beta=0.5)
    t("prelu", F.prelu, x=t.normal(2, 3, 4, 5), alpha=t.weight(3))
    a, b = torch.tensor([[0.5], [2.0]]), torch.tensor([[1.5], [-1.0]])
    settings = {"alpha": [0.5, 2.0], "beta": [1.5, -1.0]}
    t("softplus_parametric", lambda x: a * F.softplus(b * x), x=t.normal(3, 2, 5), **settings)


@family
def broadcasts(t: Tracer) -> None:
    pairs = [((3, 5), (3, 5)), ((2, 1, 5), (3, 1)), ((), (4, 3)), ((2, 3, 4), (4,))]
    for left, right in pairs:
        for op in ("add", "sub", "mul", "maximum", "minimum"):
            t(op, getattr(torch, op), x=t.normal(*left), y=t.normal(*right))
        t("real_div", torch.div, x=t.normal(*left), y=t.uniform(0.5, 2, *right))
        t("pow", torch.pow, x=t.uniform(0.5, 2, *left), y=t.normal(*right))
        mask = t.given(t.rng.random(right) < 0.5)
        t("select", torch.where, cond=mask, a=t.normal(*left), b=t.normal(*right))
    t("maximum", torch.maximum, x=t.given([1.0, 2.0]), y=t.given([1.0, 3.0]))
    t("mod", torch.remainder, x=t.uniform(1, 9, 6), y=t.uniform(1, 2, 6))
    t("floor_div", lambda x, y: (x / y).floor(), x=t.uniform(1, 9, 6), y=t.uniform(1, 2, 6))
    for power in (0.0, 1.0, 2.0, 3.0, 0.5, -0.5):
        t("pow", partial(torch.pow, exponent=power), x=t.uniform(0.5, 2, 5), y=power)
    for op in ("add", "sub", "mul"):
        x = t.normal(3, 4)
        t(op, getattr(torch, op), x=x, y=x)
    # The gradient of a sum is constant along the axes that the operands were broadcast on.
    for op in ("add", "mul"):
        both = t(op, getattr(torch, op), x=t.normal(3, 1, 5), y=t.normal(4, 1))
        t("reduce_sum", lambda x: x.sum((0, 1)), x=both, axes=[0, 1])


def matmul(t: Tracer, x: Traced, y: Traced, flip_x: bool = False, flip_y: bool = False) -> Traced:
    def oracle(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
        return (a.mT if flip_x else a) @ (b.mT if flip_y else b)

    return t("matmul", oracle, x=x, y=y, transpose_x=flip_x, transpose_y=flip_y)


@family
def products(t: Tracer) -> None:
    batches = [((), ()), ((2,), ()), ((), (3,)), ((2, 3), (2, 1)), ((2, 1), (3,)), ((1, 3), (2, 3))]
    for (left, right), flip_x, flip_y in itertools.product(batches, (False, True), (False, True)):
        x = t.normal(*left, *((7, 5) if flip_x else (5, 7)))
        matmul(t, x, t.normal(*right, *((4, 7) if flip_y else (7, 4))), flip_x, flip_y)
    for x_shape, y_shape in [((7,), (2, 7, 3)), ((2, 3, 7), (7,)), ((7,), (7,))]:
        matmul(t, t.normal(*x_shape), t.normal(*y_shape))
    twice = t.normal(5, 3)
    matmul(t, twice, twice, flip_y=True)
    for shape in [(7,), (3, 7), (2, 3, 7)]:
        t("linear", F.linear, x=t.normal(*shape), weight=t.weight(5, 7), bias=t.weight(5))
    equation = "nchw,nwhu->nchu"
    operands = (t.normal(2, 3, 4, 5), t.normal(2, 5, 4, 6))
    t("einsum", partial(torch.einsum, equation), values=operands, equation=equation)
    causal = np.tril(np.ones((5, 6), bool))
    for mask in ({}, {"attn_mask": t.normal(5, 6)}, {"attn_mask": t.given(causal)}):
        parts = {"query": (2, 3, 5, 4), "key": (2, 3, 6, 4), "value": (2, 3, 6, 7)}
        heads = {name: t.normal(*shape) for name, shape in parts.items()}
        t("scaled_dot_product_attention", F.scaled_dot_product_attention, **heads, **mask)


def mean_square(t: Tracer, x: Traced) -> Traced:
    squares = t("mul", torch.mul, x=x, y=x)
    return t("reduce_mean", lambda v: v.mean(-1, True), x=squares, axes=[-1], keep_dims=True)


def rms_norm(t: Tracer, x: Traced) -> Traced:
    root = t("rsqrt", lambda v: (v + 2**-10).rsqrt(), x=mean_square(t, x), epsilon=2**-10)
    return t("mul", torch.mul, x=x, y=root)


@family
def norms(t: Tracer) -> None:
    for axis in (0, 1, -1):
        t("softmax", partial(torch.softmax, dim=axis), x=t.normal(3, 4, 5), axis=axis)
    t("layer_norm", lambda x: F.layer_norm(x, [7]), x=t.normal(3, 7), axes=[-1])
    affine = {"gamma": t.weight(3, 7), "beta": t.weight(3, 7), "axes": [1, 2]}
    t("layer_norm", lambda x, g, b: F.layer_norm(x, [3, 7], g, b), x=t.normal(2, 3, 7), **affine)
    affine = {"gamma": t.weight(5), "axes": [1], "epsilon": 0.5}
    x = t.normal(2, 5, 3)
    t("layer_norm", lambda x, g: F.layer_norm(x.mT, [5], g, eps=0.5).mT, x=x, **affine)
    affine = {"gamma": t.weight(3), "beta": t.weight(3)}
    x = t.normal(2, 3, 4, 5)
    t("instance_norm", lambda x, g, b: F.instance_norm(x, weight=g, bias=b), x=x, **affine)
    mean, variance = np.array([0.5, -1.0, 2.0]), np.array([0.25, 1.0, 3.0])
    stored = lambda x, g, b: F.batch_norm(x, torch.tensor(mean), torch.tensor(variance), g, b)  # noqa: E731
    t("batch_norm", stored, x=t.normal(2, 3, 4, 5), mean=mean, variance=variance, **affine)
    oracle = lambda x: x / (x.square().sum((1, 2, 3), True) + 0.5).sqrt()  # noqa: E731
    t("l2_norm", oracle, x=t.normal(2, 3, 4, 5), epsilon=0.5)
    t("mul", torch.mul, x=rms_norm(t, t.normal(2, 3, 9)), y=t.weight(9))
    x = t.normal(3, 9)
    root = t("sqrt", torch.sqrt, x=t("add", lambda v: v + 0.5, x=mean_square(t, x), y=0.5))
    t("real_div", torch.div, x=x, y=root)
    t("exp", torch.exp, x=root)
    # With the axis dropped, the root lines up with columns, so this is no norm.
    x = t.normal(4, 4)
    sums = t("reduce_sum_square", lambda v: v.square().sum(1), x=x, axes=[1])
    t("mul", torch.mul, x=t("rsqrt", torch.rsqrt, x=sums), y=x)


@family
def reductions(t: Tracer) -> None:
    oracles: dict[str, Function] = {
        "sum": torch.sum,
        "mean": torch.mean,
        "max": torch.amax,
        "min": torch.amin,
        "log_sum_exp": torch.logsumexp,
        "l1_norm": lambda x, **how: x.abs().sum(**how),
        "l2_norm": torch.linalg.vector_norm,
        "sum_square": lambda x, **how: x.square().sum(**how),
        "log_sum": lambda x, **how: x.sum(**how).log(),
    }
    for (name, oracle), (axes, keeps) in itertools.product(
        oracles.items(), [([1], True), ([0, -1], False), ([0, 1, 2], False)]
    ):
        x = t.uniform(0.1, 2, 3, 4, 5) if name == "log_sum" else t.normal(3, 4, 5)
        bound = partial(oracle, dim=axes, keepdim=keeps)
        t(f"reduce_{name}", bound, x=x, axes=axes, keep_dims=keeps)
    rows = [[2.0, 3.0, -1.0], [0.0, 3.0, 3.0], [0.0, 0.0, 0.0]]
    for name, oracle in {"prod": torch.prod, "max": torch.amax, **oracles}.items():
        if name in ("prod", "max", "l2_norm"):
            t(f"reduce_{name}", partial(oracle, dim=1), x=t.given(rows), axes=[1])
    t("cumsum", lambda x: x.cumsum(1) - x, x=t.normal(3, 5), axis=1, exclusive=True)


@family
def rearrangements(t: Tracer) -> None:
    def use(op: str, oracle: Function, **settings: Any) -> None:
        t(op, oracle, x=t.normal(2, 8, 4, 6), **settings)

    use("identity", torch.clone)
    use("reshape", lambda x: x.reshape(3, -1), shape=[3, -1])
    use("flatten2d", lambda x: x.reshape(16, 24), axis=2)
    use("transpose", lambda x: x.permute(2, 0, 3, 1), perm=[2, 0, 3, 1])
    use("reverse", lambda x: x.flip(1, 3), axes=[1, 3])
    use("tile", lambda x: x.tile(3, 1, 2, 1), reps=[3, 1, 2, 1])
    use("band_part", lambda x: x.tril(1), lower=-1, upper=1)
    use("pixel_shuffle", lambda x: F.pixel_shuffle(x, 2), upscale_factor=2)
    use("pixel_unshuffle", lambda x: F.pixel_unshuffle(x, 2), downscale_factor=2)
    spread = lambda x: x.view(2, 2, 2, 2, 4, 6).permute(0, 3, 4, 1, 5, 2).reshape(2, 2, 8, 12)  # noqa: E731
    use("depth_to_space", spread, block_size=2)
    packed = lambda x: x.view(2, 8, 2, 2, 3, 2).permute(0, 3, 5, 1, 2, 4).reshape(2, 32, 2, 3)  # noqa: E731
    use("space_to_depth", packed, block_size=2)
    wider = t("expand_dims", lambda x: x[:, None], x=t.normal(3, 4), axes=[1])
    t("squeeze", torch.squeeze, x=wider)
    like = {"ref_tensors": (t.normal(4, 3),), "begins": (0,), "ends": (0,), "end_masks": (True,)}
    t("reshape_like", torch.Tensor.reshape_as, x=t.normal(2, 6), **like)
    t("fill_like", lambda x: x * 0 + 2, ref_tensor=t.normal(3), value=2.0)
    a, b = t.normal(3, 2), t.normal(3, 5)
    t("concat", lambda *parts: torch.cat(parts, 1), values=(a, b, a), axis=-1)
    a, b = t.normal(3, 2), t.normal(3, 2)
    t("concat", lambda *v: torch.stack(v, 2).view(3, 4), values=(a, b), axis=1, interleave=True)
    t("stack", lambda *parts: torch.stack(parts, -1), values=(a, b, b), axis=-1)
    sizes = [2, 1, 4]
    parts = t.results(
        "split", lambda x: x.split(sizes, 1), x=t.normal(3, 7), split_sizes=sizes, axis=1
    )
    del t.unused[parts[1].var.name]


@family
def indexing(t: Tracer) -> None:
    def use(op: str, oracle: Function, **settings: Any) -> None:
        t(op, oracle, x=t.normal(2, 3, 7, 8), **settings)

    use("slice_by_size", lambda x: x[1:, :, 2:5, :3], begin=[1, 0, 2, 0], size=[1, 3, 3, 3])
    bounds = {"begin": [0, 1, 1, 6], "end": [2, 2, 7, 0], "stride": [1, 1, 3, -2]}
    oracle = lambda x: x[:, 1, 1::3, [6, 4, 2]]  # noqa: E731
    use("slice_by_index", oracle, squeeze_mask=[False, True, False, False], **bounds)
    use("crop", lambda x: x[..., 1:5, 3:], crop_height=[1, 2], crop_width=[3, 0])
    for mode in ("constant", "reflect", "replicate"):
        use("pad", partial(F.pad, pad=[3, 1, 0, 2], mode=mode), pad=[0, 2, 3, 1], mode=mode)
    update = {"update": t.normal(3, 2), "begin": [0, 1], "end": [3, 5], "stride": [1, 2]}
    t("slice_update", lambda x, u: x.slice_scatter(u, 1, 1, 5, 2), x=t.normal(3, 6), **update)
    tokens = t.given([[1, 4, 1], [0, -1, 1]])
    t("gather", lambda x, i: x[i], x=t.weight(6, 5), indices=tokens)
    use("gather", lambda x, i: x[:, :, i], indices=tokens, axis=2)
    use("gather", lambda x: x[..., 3], indices=3, axis=-1)
    picks = t.given([[2, 2], [0, 4], [1, 1]])
    t("gather_along_axis", lambda x, i: x.gather(1, i), x=t.normal(3, 5), indices=picks, axis=1)
    t("gather_nd", lambda x, i: x[i[:, 0], i[:, 1]], x=t.normal(3, 5, 2), indices=picks)


def conv(t: Tracer, x: Traced, shape: tuple[int, ...], pad: list[int], **settings: Any) -> Traced:
    """`pad` is before and after for each axis, in MIL's order."""

    def oracle(image: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        padded = F.pad(image, np.reshape(pad, (-1, 2))[::-1].flatten().tolist())
        steps = settings.get("strides", 1), 0, settings.get("dilations", 1)
        function = getattr(F, f"conv{len(shape) - 2}d")
        return function(padded, weight, bias, *steps, settings.get("groups", 1))

    weights = {"weight": t.weight(*shape), "bias": t.weight(shape[0])}
    return t("conv", oracle, x=x, **weights, pad_type="custom", pad=pad, **settings)


@family
def convolutions(t: Tracer) -> None:
    conv(t, t.normal(2, 3, 7, 9), (4, 3, 3, 3), [1, 1, 1, 1])
    conv(t, t.normal(1, 3, 4, 5), (5, 3, 1, 1), [0, 0, 0, 0])
    conv(t, t.normal(2, 3, 8, 8), (4, 3, 3, 3), [1, 1, 1, 1], strides=[2, 2])
    conv(t, t.normal(2, 3, 8, 9), (5, 3, 1, 2), [0, 0, 3, 0], strides=[2, 3])
    conv(
        t,
        t.normal(3, 4, 9, 12),
        (6, 2, 2, 3),
        [2, 0, 1, 3],
        strides=[3, 2],
        dilations=[2, 2],
        groups=2,
    )
    conv(t, t.normal(2, 3, 6, 5), (6, 1, 3, 3), [1, 1, 1, 1], groups=3)
    conv(t, t.normal(2, 3, 11), (4, 3, 4), [2, 1], strides=[2])
    conv(t, t.normal(1, 2, 4, 5, 6), (3, 2, 2, 3, 2), [0, 1, 1, 1, 0, 0], strides=[1, 2, 2])
    for stride, pad, extra, groups, dilation in [(2, 1, 1, 1, 1), (3, 0, 2, 2, 1), (1, 1, 0, 1, 2)]:
        how = {"stride": stride, "padding": pad, "output_padding": extra, "dilation": dilation}
        oracle = partial(F.conv_transpose2d, groups=groups, **how)
        parts = {"x": t.normal(2, 4, 3, 5), "weight": t.weight(4, 3, 3, 2)}
        parts["bias"] = t.weight(3 * groups)
        shape = list(oracle(*(part.tensor for part in parts.values())).shape)
        window = {"strides": [stride] * 2, "dilations": [dilation] * 2, "pad": [pad] * 4}
        t(
            "conv_transpose",
            oracle,
            **parts,
            **window,
            pad_type="custom",
            groups=groups,
            output_shape=shape,
        )


@family
def images(t: Tracer) -> None:
    for size, stride, pad, ceil in [
        (2, 2, 0, False),
        (3, 2, 1, True),
        (3, 1, 1, False),
        (7, 7, 0, False),
    ]:
        window = {"kernel_sizes": [size] * 2, "strides": [stride] * 2, "pad": [pad] * 4}
        settings = {**window, "pad_type": "custom", "ceil_mode": ceil}
        how: dict[str, Any] = {
            "kernel_size": size,
            "stride": stride,
            "padding": pad,
            "ceil_mode": ceil,
        }
        with_ties = t.given(np.round(t.rng.standard_normal((2, 3, 7, 8)) * 2))
        t("max_pool", partial(F.max_pool2d, **how), x=with_ties, **settings)
        for skips in (False, True):
            oracle = partial(F.avg_pool2d, count_include_pad=not skips, **how)
            t(
                "avg_pool",
                oracle,
                x=t.normal(2, 3, 7, 8),
                exclude_padding_from_average=skips,
                **settings,
            )
    t(
        "max_pool",
        partial(F.max_pool1d, kernel_size=3, stride=1),
        x=t.normal(2, 3, 7),
        kernel_sizes=[3],
    )

    def use(op: str, mode: str, corners: bool | None, **settings: Any) -> None:
        oracle = partial(F.interpolate, size=[8, 15], mode=mode, align_corners=corners)
        t(op, oracle, x=t.normal(2, 3, *settings.pop("source", (4, 5))), **settings)

    factors = {"scale_factor_height": 2, "scale_factor_width": 3}
    sizes = {"target_size_height": 8, "target_size_width": 15, "source": (11, 4)}
    use("upsample_nearest_neighbor", "nearest", None, **factors)
    use("upsample_bilinear", "bilinear", True, align_corners=True, **factors)
    use("upsample_bilinear", "bilinear", False, align_corners=False, **factors)
    use("resize_bilinear", "bilinear", False, sampling_mode="UNALIGN_CORNERS", **sizes)
    use("resize_nearest_neighbor", "nearest-exact", None, **{**sizes, "source": (3, 4)})
    use("resize", "bilinear", False, shape=[8, 15], resized_dims=2, sampling_mode="UNALIGN_CORNERS")


@family
def transformer(t: Tracer) -> None:
    """Two heads share keys and values, and the stream is used twice."""
    tokens, width, size = 32, 48, 24
    x = t.normal(tokens, width)
    normal = t("mul", torch.mul, x=rms_norm(t, x), y=t.weight(width))

    def project(rows: Traced, outputs: int) -> Traced:
        scale = 2 / math.sqrt(rows.tensor.shape[-1])
        rows = t("linear", F.linear, x=rows, weight=t.weight(outputs, rows.tensor.shape[-1]))
        return t("mul", lambda v: v * scale, x=rows, y=scale)

    heads = t(
        "reshape",
        lambda v: v.view(tokens, 2, size),
        x=project(normal, width),
        shape=[tokens, 2, size],
    )
    heads = t("transpose", lambda v: v.transpose(0, 1), x=heads, perm=[1, 0, 2])
    scores = matmul(t, heads, project(normal, size), flip_y=True)
    mask = np.triu(np.full((tokens, tokens), -1e4), 1)
    scores = t("add", lambda v: v + torch.tensor(mask), x=scores, y=mask)
    mixed = matmul(t, t("softmax", lambda v: v.softmax(-1), x=scores), project(normal, size))
    mixed = t("transpose", lambda v: v.transpose(0, 1), x=mixed, perm=[1, 0, 2])
    mixed = t("reshape", lambda v: v.reshape(tokens, width), x=mixed, shape=[tokens, width])
    x = t("add", torch.add, x=x, y=project(mixed, width))
    normal = t("layer_norm", lambda v: F.layer_norm(v, [width]), x=x, axes=[1])
    hidden = t("mul", torch.mul, x=t("silu", F.silu, x=project(normal, 64)), y=project(normal, 64))
    t("add", torch.add, x=x, y=project(hidden, width))


@family
def cnn(t: Tracer) -> None:
    x = t("relu", F.relu, x=conv(t, t.normal(2, 3, 16, 16), (8, 3, 3, 3), [1] * 4))
    x = t(
        "max_pool", partial(F.max_pool2d, kernel_size=2), x=x, kernel_sizes=[2, 2], strides=[2, 2]
    )
    x = t("add", torch.add, x=x, y=conv(t, x, (8, 8, 3, 3), [1] * 4))
    x = conv(t, x, (4, 8, 3, 3), [1] * 4, strides=[2, 2])
    x = t("reduce_mean", lambda v: v.mean((2, 3)), x=x, axes=[2, 3])
    t("linear", F.linear, x=x, weight=t.weight(5, 4), bias=t.weight(5))
