"""`sim` against PyTorch, op by op. Whole numbers make products exact, so those must be equal."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from bench.arrays import cosine
from support.mil_text import Program
from support.sim import run_on_sim


class Cases:
    """Independent ops in one program, each with what PyTorch makes of the same operands."""

    def __init__(self, anekit):
        self.anekit = anekit
        self.generator = np.random.default_rng(5)
        self.program = Program()
        self.inputs = {}
        self.outputs = []
        self.expected = []

    def whole(self, *shape):
        return torch.tensor(self.generator.integers(-3, 4, shape), dtype=torch.float64)

    def normal(self, *shape):
        return torch.tensor(self.generator.standard_normal(shape)).half().double()

    def input(self, tensor):
        variable = self.program.input(tuple(tensor.shape))
        self.inputs[variable.name] = tensor.numpy().astype(np.float16)
        return variable

    def add(self, op, expected, **args):
        args = {
            name: value.numpy() if isinstance(value, torch.Tensor) else value
            for name, value in args.items()
        }
        self.outputs.append(self.program.op(op, tuple(expected.shape), **args))
        self.expected.append((op, expected.numpy()))

    def run(self, *flags, **options):
        self.program.returns(*self.outputs)
        return run_on_sim(self.anekit, self.program, self.inputs, "--as-written", *flags, **options)

    def check(self, tolerance, *flags):
        """The tolerance is a share of each result's largest magnitude."""
        for index, result in enumerate(self.run(*flags)):
            op, expected = self.expected[index]
            assert np.abs(result - expected).max() <= tolerance * np.abs(expected).max(), (
                index,
                op,
            )


@pytest.fixture
def cases(anekit):
    return Cases(anekit)


def add_convolutions(cases, draw):
    # Spatial size, kernel, stride, dilation, padding, groups.
    for size, kernel, stride, dilation, pad, groups in [
        ((9, 37), (3, 3), (1, 1), (1, 1), (1, 1), 1),
        ((6, 5), (3, 3), (1, 1), (1, 1), (0, 2), 2),
        ((11, 12), (2, 5), (2, 3), (1, 1), (1, 0), 1),
        ((11, 12), (3, 2), (1, 1), (2, 3), (0, 2), 6),
        ((7, 1), (1, 1), (1, 1), (1, 1), (0, 0), 3),
        ((41,), (4,), (2,), (1,), (3,), 2),
    ]:
        x, bias = draw(2, 6, *size), draw(12)
        settings = {
            "x": cases.input(x),
            "bias": bias,
            "strides": list(stride),
            "dilations": list(dilation),
            "groups": groups,
            "pad_type": "custom",
            "pad": np.repeat(pad, 2),
        }
        forward, backward = (
            getattr(functional, f"{name}{len(size)}d") for name in ("conv", "conv_transpose")
        )
        weight = draw(12, 6 // groups, *kernel)
        expected = forward(x, weight, bias, stride, pad, dilation, groups)
        cases.add("conv", expected, weight=weight, **settings)
        weight = draw(6, 12 // groups, *kernel)
        expected = backward(x, weight, bias, stride, pad, 0, groups, dilation)
        cases.add("conv_transpose", expected, weight=weight, **settings)


@pytest.mark.parametrize("chip", ["m4", "m5"])
def test_convolutions(cases, chip):
    add_convolutions(cases, cases.whole)
    cases.check(0, "--chip", chip)


def test_matrix_products(cases):
    for left, right in [((2, 3), (2, 3)), ((2, 1), (3,)), ((), (2, 3)), ((3, 2), ())]:
        for transposed in range(4):
            x, y = cases.whole(*left, 9, 40), cases.whole(*right, 40, 35)
            cases.add(
                "matmul",
                x @ y,
                x=cases.input(x.mT if transposed & 1 else x),
                y=cases.input(y.mT if transposed & 2 else y),
                transpose_x=bool(transposed & 1),
                transpose_y=bool(transposed & 2),
            )
    for shape in [(40,), (33, 40), (2, 5, 40)]:
        x, weight, bias = cases.whole(*shape), cases.whole(11, 40), cases.whole(11)
        cases.add("linear", x @ weight.T + bias, x=cases.input(x), weight=weight, bias=bias)
    for equation, batch in [("nchw,nwhu->nchu", (2,)), ("chw,whr->chr", ())]:
        x, y = cases.whole(*batch, 9, 3, 7), cases.whole(*batch, 7, 3, 35)
        values = (cases.input(x), cases.input(y))
        cases.add("einsum", torch.einsum(equation, x, y), values=values, equation=equation)
    cases.check(0)


def test_broadcasting(cases):
    functions = {"add": torch.add, "sub": torch.sub, "mul": torch.mul}
    functions |= {"maximum": torch.maximum, "minimum": torch.minimum}
    for left, right in [
        ((2, 3, 70, 90), (2, 3, 70, 90)),
        ((2, 3, 5, 37), (3, 1, 1)),
        ((2, 1, 5, 1), (3, 1, 37)),
        ((1,), (2, 2, 3, 4, 19)),
    ]:
        x, y = cases.whole(*left), cases.whole(*right)
        for op, function in functions.items():
            cases.add(op, function(x, y), x=cases.input(x), y=cases.input(y))
    cases.check(0)


def test_reductions(cases):
    x = cases.normal(2, 5, 3, 37).abs() + 0.25
    functions = {
        "sum": torch.sum,
        "mean": torch.mean,
        "max": torch.amax,
        "min": torch.amin,
        "l1_norm": lambda x, axes: x.abs().sum(axes),
        "sum_square": lambda x, axes: x.square().sum(axes),
        "l2_norm": lambda x, axes: x.square().sum(axes).sqrt(),
        "log_sum": lambda x, axes: x.sum(axes).log(),
        "log_sum_exp": torch.logsumexp,
    }
    variable = cases.input(x)
    for name, function in functions.items():
        for axes in ([3], [1], [1, 3], [0, 2], [1, 2, 3]):
            cases.add(f"reduce_{name}", function(x, axes), x=variable, axes=axes, keep_dims=False)
    cases.check(2e-3)


def test_norms_softmax_and_pools(cases):
    x = cases.normal(2, 5, 6, 37) * 2 + 1
    variable = cases.input(x)
    for axis in (1, 2, -1):
        cases.add("softmax", x.softmax(axis), x=variable, axis=axis)
    for axes in ([3], [1], [1, 3]):
        shape = [size if axis in axes else 1 for axis, size in enumerate(x.shape)]
        gain, offset = cases.normal(*shape), cases.normal(*shape)
        deviation = (x.var(axes, unbiased=False, keepdim=True) + 0.125).sqrt()
        expected = (x - x.mean(axes, keepdim=True)) / deviation * gain + offset
        affine = {"gamma": gain.squeeze(), "beta": offset.squeeze(), "epsilon": 0.125}
        cases.add("layer_norm", expected, x=variable, axes=axes, **affine)
    gain, offset, mean, variance = *cases.normal(3, 5), cases.normal(5).abs()
    affine = {"x": variable, "gamma": gain, "beta": offset, "epsilon": 0.125}
    expected = functional.instance_norm(x, weight=gain, bias=offset, eps=0.125)
    cases.add("instance_norm", expected, **affine)
    expected = functional.batch_norm(x, mean, variance, gain, offset, eps=0.125)
    cases.add("batch_norm", expected, mean=mean, variance=variance, **affine)
    expected = x / x.square().sum([1, 2, 3], keepdim=True).sqrt()
    cases.add("l2_norm", expected, x=variable, epsilon=1e-6)
    window = {"x": variable, "kernel_sizes": [2, 3], "strides": [2, 2], "pad_type": "valid"}
    cases.add("max_pool", functional.max_pool2d(x, (2, 3), 2), **window)
    cases.add("avg_pool", functional.avg_pool2d(x, (2, 3), 2), **window)
    cases.check(3e-3)


def test_activations(cases):
    x = torch.linspace(-6, 6, 1200).half().double().reshape(1, 4, 10, 30)
    pair = {"alpha": 0.25, "beta": 0.75}
    slopes = cases.normal(4)
    for op, expected, settings in [
        ("abs", x.abs(), {}),
        ("ceil", x.ceil(), {}),
        ("clamped_relu", functional.leaky_relu(x, 0.25).clamp(max=0.75), pair),
        ("clip", x.clamp(0.25, 0.75), pair),
        ("cos", x.cos(), {}),
        ("elu", functional.elu(x, 0.25), {"alpha": 0.25}),
        ("erf", x.erf(), {}),
        ("exp2", x.exp2(), {}),
        ("floor", x.floor(), {}),
        ("gelu", x * (1.702 * x).sigmoid(), {"mode": "SIGMOID_APPROXIMATION"}),
        ("leaky_relu", functional.leaky_relu(x, 0.25), {"alpha": 0.25}),
        ("linear_activation", x / 4 + 0.75, pair),
        ("pow", x.square(), {"y": 2.0}),
        ("pow", x**3, {"y": 3.0}),
        ("prelu", functional.prelu(x, slopes), {"alpha": slopes}),
        ("real_div", x / 3, {"y": 3.0}),
        ("real_div", x / (x + 7), {"y": cases.input(x + 7)}),
        ("relu6", x.clamp(0, 6), {}),
        ("scaled_tanh", (0.75 * x).tanh() / 4, pair),
        ("sigmoid_hard", (x / 4 + 0.75).clamp(0, 1), pair),
        ("sign", x.sign(), {}),
        ("softplus", functional.softplus(x), {}),
        ("softsign", functional.softsign(x), {}),
    ]:
        cases.add(op, expected, x=cases.input(x), **settings)
    for exponent in (0.5, -0.5, -1.0):
        cases.add("pow", (x + 7) ** exponent, x=cases.input(x + 7), y=exponent)
    cases.check(3e-3)


def test_attention_applies_a_mask_unless_it_is_constant(cases):
    query, key, value = (cases.normal(2, 3, *shape) for shape in [(9, 16), (37, 16), (37, 5)])
    operands = {"query": cases.input(query), "key": cases.input(key), "value": cases.input(value)}
    op = "scaled_dot_product_attention"
    attend = functional.scaled_dot_product_attention
    for shape in [(9, 37), (2, 1, 1, 37), (2, 3, 9, 37)]:
        mask = cases.normal(*shape) * 2
        cases.add(op, attend(query, key, value, mask), attn_mask=cases.input(mask), **operands)
    is_kept = cases.program.op("greater", shape, "bool", x=cases.input(mask), y=0.0)
    cases.add(op, attend(query, key, value, mask > 0), attn_mask=is_kept, **operands)
    cases.add(op, attend(query, key, value), attn_mask=mask, **operands)
    cases.check(5e-3)


def test_moving_data_keeps_every_bit(anekit):
    patterns = np.arange(65536, dtype=np.uint16).reshape(1, 16, 64, 64)
    program = Program()
    x = program.input(patterns.shape)
    moved = program.same("transpose", x, perm=[0, 1, 3, 2])
    moved = program.op("concat", (1, 16, 64, 128), values=(moved, x), axis=3, interleave=False)
    moved = program.op("reshape", (1, 32, 64, 64), x=moved, shape=[1, 32, 64, 64])
    size = [1, 32, 64, 61]
    moved = program.op("slice_by_size", size, x=moved, begin=[0, 0, 0, 3], size=size)
    (result,) = run_on_sim(anekit, program.returns(moved), {x.name: patterns.view(np.float16)})
    expected = np.concatenate([patterns.swapaxes(2, 3), patterns], 3).reshape(1, 32, 64, 64)
    assert np.array_equal(result.view(np.uint16), expected[..., 3:])


@pytest.mark.parametrize(("dtype", "zero_point"), [("int8", -5), ("uint8", 131)])
def test_w8a8_sums_exactly_beyond_the_fp16_limit(cases, dtype, zero_point):
    codes = torch.tensor(cases.generator.integers(-120, 120, (1, 64, 5, 7)), dtype=torch.float64)
    weights = cases.generator.integers(-128, 128, (8, 64, 3, 3)).astype(np.int8)
    scales = np.float16([0.5, 0.25, 3e-5, 0.01, 0.02, 0.03, 0.04, 0.3]).reshape(8, 1, 1, 1)
    bias = cases.normal(8)
    program = cases.program
    edge = {"scale": 0.25, "zero_point": np.dtype(dtype).type(zero_point)}
    x = cases.input(codes / 4)
    x = program.op("quantize", x.shape, dtype, input=x, output_dtype=dtype, **edge)
    x = program.op("dequantize", x.shape, input=x, **edge)
    dense = program.op("constexpr_blockwise_shift_scale", weights.shape, data=weights, scale=scales)
    cases.outputs.append(program.conv(x, dense, bias=bias.numpy()))
    exact = functional.conv2d(codes / 4, torch.tensor(weights * scales.astype(float)), bias, 1, 1)
    (result,) = cases.run("--chip", "m5")
    assert 32768 < exact.abs().max() < 65504
    assert np.all(np.abs(result - exact.numpy()) <= np.spacing(np.abs(result)).astype(float) / 2)


def test_quantize_along_an_axis_rounds_ties_away(cases):
    x = cases.whole(2, 3, 4, 5) * 33
    scales = torch.tensor([2, 0.5, 4], dtype=torch.float64)
    edge = {"scale": scales.numpy(), "axis": 1}
    variable = cases.input(x)
    codes = cases.program.op(
        "quantize", variable.shape, "int8", input=variable, output_dtype="int8", **edge
    )
    steps = x / scales[:, None, None]
    steps = (steps.sign() * (steps.abs() + 0.5).floor()).clamp(-128, 127)
    cases.add("dequantize", steps * scales[:, None, None], input=codes, **edge)
    cases.check(0)


def test_bits_do_not_depend_on_threads_or_instruction_set(cases):
    add_convolutions(cases, cases.normal)
    x = cases.normal(1, 70, 9, 301) * 30
    variable = cases.input(x)
    cases.add("softmax", x, x=variable, axis=1)
    cases.add("layer_norm", x, x=variable, axes=[3], epsilon=1e-5)
    cases.add("matmul", x @ x.mT, x=variable, y=cases.input(x), transpose_y=True)
    runs = [
        cases.run("--chip", "m6", "--threads", threads, env={"ANEKIT_ISA": isa})
        for threads, isa in [(1, "scalar"), (2, "avx2"), (3, "avx512"), (5, "neon")]
    ]
    assert len({b"".join(result.tobytes() for result in run) for run in runs}) == 1


@pytest.mark.long
@pytest.mark.parametrize("chip", ["m4", "m5"])
@pytest.mark.parametrize("name", ["resnet18", "minilm", "whisper-tiny-encoder"])
def test_real_models_match_pytorch(name, chip, hub_model, run_model):
    model = hub_model(name)
    results = run_model(model.package, model.inputs(), "--chip", chip, engine="sim")
    for output, expected in model.expected().items():
        assert cosine(results[output], expected) >= 0.995
