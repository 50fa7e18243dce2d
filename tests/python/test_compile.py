"""`anekit compile`: the emulated program against `sim`, the evidence label, and refusals."""

import numpy as np
import pytest

from bench.arrays import cosine
from support.apple_programs import int8_weights, requantize
from support.hwx_compile import compile_program
from support.mil_text import Program, Type
from support.random_graphs import RandomGraph

QUICK_GRAPHS = 60
ALL_GRAPHS = 1000
BATCH = 20

# Sums may be added in another order, which moves a result by a step or two of fp16.
TOLERANCE = 2e-3


def normal(seed, *shape, scale=1.0):
    return (np.random.default_rng(seed).standard_normal(shape) * scale).astype(np.float16)


def assert_same(actual, expected):
    """Bit for bit, but for the sign of a zero."""
    np.testing.assert_array_equal(actual.reshape(expected.shape), expected)


def assert_close(actual, expected):
    expected = expected.astype(np.float32)
    least = TOLERANCE * np.abs(expected[np.isfinite(expected)]).max(initial=0)
    np.testing.assert_allclose(actual.reshape(expected.shape), expected, rtol=0, atol=least)


def check_against_sim(anekit, program, inputs, check=assert_same):
    compiled = compile_program(anekit, program)
    actual, expected = compiled.emulate(inputs), compiled.simulate(inputs, "--as-written")
    for name in program.outputs:
        assert np.count_nonzero(expected[name]) > expected[name].size // 10
        check(actual[name], expected[name])
    return compiled.report


def check_random_graph(anekit, seed):
    graph = RandomGraph(seed)
    compiled = compile_program(anekit, graph.program)
    actual = compiled.emulate(graph.inputs)
    expected = compiled.simulate(graph.inputs, "--as-written")
    for output in graph.exact:
        assert_same(actual[output.name], expected[output.name])
    for output in graph.close:
        assert_close(actual[output.name], expected[output.name])


@pytest.mark.parametrize(
    "first",
    [
        pytest.param(first, marks=[] if first < QUICK_GRAPHS else [pytest.mark.long])
        for first in range(0, ALL_GRAPHS, BATCH)
    ],
)
def test_random_graphs(anekit, first):
    for seed in range(first, first + BATCH):
        try:
            check_random_graph(anekit, seed)
        except AssertionError as error:
            raise AssertionError(f"graph {seed}") from error


def chain(shape, depth, is_int8):
    program = Program()
    x = program.input(shape, name="x")
    rng = np.random.default_rng(depth)
    for layer in range(depth):
        weight = rng.standard_normal((shape[1], shape[1], 1, 1)) / np.sqrt(shape[1])
        if is_int8:
            x = requantize(program, x, np.float16(0.037)) if layer else x
            scale = np.abs(weight).max() / 127
            x = program.conv(x, int8_weights(program, np.int8(np.round(weight / scale)), scale))
        else:
            x = program.conv(x, weight)
    return program.returns(x), {"x": normal(0, *shape)}


@pytest.mark.parametrize("is_int8", [False, True])
@pytest.mark.parametrize(
    ("shape", "depth"),
    [
        ((1, 24, 299, 201), 3),
        ((1, 70, 1, 16001), 3),
        pytest.param((1, 512, 64, 64), 64, marks=pytest.mark.long),
    ],
)
@pytest.mark.unsanitized
def test_a_chain_too_large_for_the_chip_stays_there_in_strips(anekit, shape, depth, is_int8):
    report = check_against_sim(anekit, *chain(shape, depth, is_int8))
    assert len(report["tasks"]) > depth
    assert (report["spilled"], report["scratch_bytes"]) == (0, 0)
    assert report["weight_bytes"] < 1.3 * depth * shape[1] ** 2 * (1 if is_int8 else 2) + 4096


@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(2, 7, 301, 277), (1, 90, 2, 9001)])
def test_strips_carry_residuals_and_broadcasts(anekit, shape):
    program = Program()
    batch, channels, height, width = shape
    inputs = {"x": normal(0, *shape), "rows": normal(1, batch, 1, height, 1)}
    x, rows = (program.input(array.shape, name=name) for name, array in inputs.items())
    first = program.same("tanh", x)
    y = program.conv(
        first, normal(2, channels, channels, 1, 1, scale=0.3), bias=normal(3, channels)
    )
    y = program.same("mul", program.same("add", y, y=normal(4, channels, 1, 1)), y=rows)
    y = program.same("sub", program.same("add", y, y=first), y=normal(5, width))
    report = check_against_sim(anekit, program.returns(y), inputs)
    assert all("strip" in task["form"] for task in report["tasks"])


@pytest.mark.long
@pytest.mark.unsanitized
@pytest.mark.parametrize("name", ["resnet18", "whisper-tiny-encoder"])
def test_real_models_match_pytorch(anekit, hub_model, tmp_path, name):
    model = hub_model(name)
    anekit("compile", model.package, "-o", tmp_path / "model.hwx")
    inputs = anekit.save_inputs(model.inputs())
    anekit("run", tmp_path / "model.hwx", "--inputs", inputs, "-o", tmp_path / "outputs")
    for output, expected in model.expected().items():
        actual = np.load(tmp_path / "outputs" / f"{output}.npy").reshape(expected.shape)
        assert cosine(actual, expected) > 0.999


@pytest.mark.parametrize("alpha", [-3, -2, -1e-6, 0, 1e-7, 0.1, 1, 65504, -65504])
def test_a_thresholded_relu_is_exact_for_every_number(anekit, alpha):
    numbers = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    numbers = numbers[np.isfinite(numbers)].reshape(-1, 64)
    program = Program()
    y = program.same("thresholded_relu", program.input(numbers.shape, name="x"), alpha=alpha * 1.0)
    actual = compile_program(anekit, program.returns(y)).emulate({"x": numbers})[y.name]
    assert_same(actual, np.where(numbers < np.float16(alpha), np.float16(0), numbers))


@pytest.mark.parametrize(("mode", "numpy_mode"), [("reflect", "reflect"), ("replicate", "edge")])
@pytest.mark.parametrize(
    ("shape", "widths"),
    [
        ((2, 3, 9, 37), [(0, 0), (0, 0), (4, 8), (3, 1)]),
        ((1, 1, 5, 64), [(0, 0), (0, 0), (0, 0), (32, 0)]),
        ((1, 1, 70), [(0, 0), (0, 0), (5, 33)]),
        ((7, 2), [(0, 6), (1, 1)]),
        ((1, 3), [(1, 1), (3, 3)]),
    ],
)
def test_padding_from_inside(anekit, mode, numpy_mode, shape, widths):
    array = normal(0, *shape)
    expected = np.pad(array, widths, numpy_mode)
    program = Program()
    x = program.input(shape, name="x")
    y = program.op("pad", expected.shape, x=x, pad=np.ravel(widths[-2:]), mode=mode)
    assert_same(compile_program(anekit, program.returns(y)).emulate({"x": array})[y.name], expected)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((2, 3, 9, 37), [1, 3]), ((1, 1, 70), [0, 2]), ((4, 1, 64), [0]), ((33,), [0])],
)
def test_reverse(anekit, shape, axes):
    array = normal(0, *shape)
    program = Program()
    y = program.same("reverse", program.input(shape, name="x"), axes=axes)
    actual = compile_program(anekit, program.returns(y)).emulate({"x": array})[y.name]
    assert_same(actual, np.flip(array, axes))


@pytest.mark.parametrize("op", ["upsample", "resize"])
@pytest.mark.parametrize(
    ("shape", "factors"),
    [
        ((2, 5, 7, 19), (2, 2)),
        ((1, 1, 1, 40), (1, 3)),
        ((3, 1, 1), (4, 5)),
        ((1, 8, 6, 32), (7, 1)),
    ],
)
def test_nearest_pixels_by_whole_factors(anekit, op, shape, factors):
    array = normal(0, *shape)
    expected = array.repeat(factors[0], -2).repeat(factors[1], -1)
    name, sizes = (
        ("scale_factor", factors) if op == "upsample" else ("target_size", expected.shape[-2:])
    )
    args = {f"{name}_height": sizes[0], f"{name}_width": sizes[1]}
    program = Program()
    y = program.op(
        f"{op}_nearest_neighbor", expected.shape, x=program.input(shape, name="x"), **args
    )
    compiled = compile_program(anekit, program.returns(y))
    assert_same(compiled.emulate({"x": array})[y.name], expected)
    assert_same(compiled.simulate({"x": array})[y.name], expected)


def test_what_no_few_copies_can_do_is_refused(anekit, tmp_path):
    program = Program()
    x = program.input((1, 1, 4, 1025))
    refusals = {
        "whole factors": program.op(
            "resize_nearest_neighbor",
            (1, 1, 6, 1025),
            x=x,
            target_size_height=6,
            target_size_width=1025,
        ),
        "the limit is 1024": program.same("reverse", x, axes=[3]),
    }
    for message, y in refusals.items():
        model = program.returns(y).save(tmp_path)
        assert message in anekit("compile", model, "-o", tmp_path / "m.hwx", status=2).stderr


@pytest.mark.parametrize("excludes", [False, True])
@pytest.mark.parametrize("size", [1, 60000 / 5])
@pytest.mark.parametrize(
    ("plane", "kernel", "stride", "pad", "ceil_mode"),
    [
        ((8, 34), (2, 2), (2, 2), (0, 0), False),
        ((9, 11), (3, 3), (1, 1), (1, 1), False),
        ((10, 13), (3, 5), (2, 3), (1, 2), True),
        ((7, 9), (2, 1), (2, 2), (0, 0), True),
        ((29, 29), (29, 29), (1, 1), (0, 0), False),
    ],
)
def test_an_average_pool_matches_pytorch(
    anekit, plane, kernel, stride, pad, ceil_mode, size, excludes
):
    import torch

    array = np.abs(normal(0, 2, 3, *plane, scale=size))
    expected = torch.nn.functional.avg_pool2d(
        torch.from_numpy(array).float(), kernel, stride, pad, ceil_mode, not excludes
    ).numpy()
    program = Program()
    y = program.op(
        "avg_pool",
        expected.shape,
        x=program.input(array.shape, name="x"),
        kernel_sizes=list(kernel),
        strides=list(stride),
        pad_type="custom",
        pad=np.repeat(pad, 2),
        ceil_mode=ceil_mode,
        exclude_padding_from_average=excludes,
    )
    assert_close(
        compile_program(anekit, program.returns(y)).emulate({"x": array})[y.name], expected
    )


def test_large_windows_go_through_scratch_memory(anekit):
    program = Program()
    x = program.input((1, 9, 400, 333), name="x")
    for seed in range(2):
        x = program.same("relu", program.conv(x, normal(seed, 9, 9, 3, 3, scale=0.15)))
    report = check_against_sim(anekit, program.returns(x), {"x": normal(2, 1, 9, 400, 333)})
    assert (len(report["tasks"]), report["spilled"]) == (2, 1)


def test_a_transformer_block(anekit):
    tokens, heads, size = 37, 3, 20
    width = heads * size
    program = Program()
    seeds = iter(range(100))

    def linear(x, count):
        weight = normal(next(seeds), count, x.shape[-1], scale=x.shape[-1] ** -0.5)
        bias = normal(next(seeds), count)
        return program.op("linear", (1, tokens, count), x=x, weight=weight, bias=bias)

    def by_head(x):
        shape = [1, tokens, heads, size]
        split = program.op("reshape", shape, x=linear(x, width), shape=shape)
        return program.op("transpose", (1, heads, tokens, size), x=split, perm=[0, 2, 1, 3])

    x = program.input((1, tokens, width), name="x")
    gain, offset = normal(next(seeds), width), normal(next(seeds), width)
    normed = program.same("layer_norm", x, axes=[-1], gamma=gain, beta=offset, epsilon=1e-5)
    scores = program.matmul(by_head(normed), by_head(normed), transpose_y=True)
    scores = program.same("mul", scores, y=size**-0.5)
    scores = program.same("add", scores, y=np.triu(np.full((tokens, tokens), -1e4), 1))
    mixed = program.matmul(program.same("softmax", scores, axis=-1), by_head(normed))
    mixed = program.op("transpose", (1, tokens, heads, size), x=mixed, perm=[0, 2, 1, 3])
    mixed = program.op("reshape", x.shape, x=mixed, shape=list(x.shape))
    x = program.same("add", x, y=linear(mixed, width))
    squares = program.same("mul", x, y=x)
    mean = program.op("reduce_mean", (1, tokens, 1), x=squares, axes=[-1], keep_dims=True)
    normed = program.same("mul", x, y=program.same("rsqrt", mean, epsilon=1e-5))
    hidden = program.same("gelu", linear(normed, 4 * width), mode="EXACT")
    program.returns(program.same("add", x, y=linear(hidden, width)))
    check_against_sim(anekit, program, {"x": normal(0, 1, tokens, width)}, assert_close)


def test_attention_and_the_other_norms(anekit):
    program = Program()
    inputs = {name: normal(seed, 2, 3, 11, 11) for seed, name in enumerate("qkvm")}
    query, key, value, mask = (program.input((2, 3, 11, 11), name=name) for name in inputs)
    operands = {"query": query, "key": key, "value": value, "attn_mask": mask}
    statistics = {"mean": normal(1, 3), "variance": np.abs(normal(2, 3)) + 1}
    program.returns(
        program.op("scaled_dot_product_attention", query.shape, **operands),
        program.same("instance_norm", query, gamma=normal(3, 3), beta=normal(4, 3), epsilon=1e-3),
        program.same("batch_norm", query, gamma=normal(5, 3), epsilon=1e-3, **statistics),
        program.same("l2_norm", query, epsilon=1e-3),
    )
    check_against_sim(anekit, program, inputs, assert_close)


def test_axes_longer_than_a_task_takes_are_cut(anekit):
    program = Program()
    x = program.input((2, 40_001), name="x")
    y = program.op("transpose", (40_001, 2), x=program.same("mul", x, y=x), perm=[1, 0])
    inputs = {"x": normal(0, 2, 40_001)}
    result = compile_program(anekit, program.returns(y)).emulate(inputs)[y.name]
    assert_close(result, (inputs["x"].astype(np.float32) ** 2).T)


def test_split_stack_and_interleave_move_the_right_elements(anekit):
    program = Program()
    x = program.input((3, 4, 70), name="x")
    split = {"x": x, "num_splits": 2, "axis": -1}
    halves = tuple(reversed(program.results("split", [Type("fp16", (3, 4, 35))] * 2, split)))
    stacked = program.op("stack", (3, 2, 4, 35), values=halves, axis=1)
    woven = program.op("concat", x.shape, values=halves, axis=2, interleave=True)
    data = normal(0, *x.shape)
    outputs = compile_program(anekit, program.returns(stacked, woven)).emulate({"x": data})
    swapped = [data[..., 35:], data[..., :35]]
    assert_same(outputs[stacked.name], np.stack(swapped, 1))
    assert_same(outputs[woven.name], np.stack(swapped, -1).reshape(x.shape))


@pytest.mark.parametrize("interleave", [False, True])
def test_a_concat_of_scalars_stacks_them(anekit, interleave):
    program = Program()
    x = program.input((4, 8), name="x")
    ends = tuple(program.op(op, (), x=x) for op in ("reduce_min", "reduce_max"))
    y = program.op("concat", (2,), values=ends, axis=0, interleave=interleave)
    inputs = {"x": normal(0, *x.shape)}
    compiled = compile_program(anekit, program.returns(y))
    expected = np.array([inputs["x"].min(), inputs["x"].max()])
    assert_same(compiled.emulate(inputs)[y.name], expected)
    assert_same(compiled.simulate(inputs)[y.name], expected)


@pytest.mark.parametrize("target", ["pow", "cube"])
def test_a_cube_as_a_custom_table(anekit, tmp_path, target):
    grid = np.linspace(-2, 2, 801)
    np.savetxt(tmp_path / "cube.txt", np.stack([grid, grid**3], 1))
    program = Program()
    x = program.conv(program.input((1, 5, 9, 41), name="x"), np.eye(5)[::-1, :, None, None])
    program.returns(program.same("pow", x, y=3.0, name="cube"))
    compiled = compile_program(anekit, program, "--activation", f"{target}={tmp_path}/cube.txt")
    inputs = {"x": np.linspace(-2, 2, 5 * 9 * 41).astype(np.float16).reshape(1, 5, 9, 41)}
    error = np.abs(compiled.emulate(inputs)["cube"] - inputs["x"][:, ::-1].astype(float) ** 3).max()
    assert len(compiled.report["tasks"]) == 1
    assert error <= compiled.report["activations"][0]["fit"]["max_error"] + 1e-4 < 0.012


def test_fp32_ports_that_are_only_cast_become_fp16(anekit):
    program = Program()
    x = program.op("cast", (3, 5), x=program.input((3, 5), "fp32", "x"), dtype="fp16")
    y = program.op("cast", (3, 5), "fp32", x=program.same("relu", x), dtype="fp32")
    compiled = compile_program(anekit, program.returns(y))
    assert_same(compiled.emulate({"x": normal(0, 3, 5)})[y.name], np.maximum(normal(0, 3, 5), 0))
    assert len(compiled.report["tasks"]) == 1


@pytest.mark.parametrize(
    ("filters", "extra", "evidence"),
    [
        (256, {}, "apple-forms"),
        (250, {}, "emulator-only"),
        (256, {"bias": np.ones(256)}, "emulator-only"),
        (256, {"strides": [2, 2], "result": (1, 256, 12, 20)}, "emulator-only"),
    ],
)
def test_the_label_follows_the_form_and_not_the_shape(anekit, filters, extra, evidence):
    program = Program()
    y = program.conv(program.input((1, 48, 24, 40)), normal(0, filters, 48, 3, 3), **extra)
    compiled = compile_program(anekit, program.returns(y))
    assert compiled.report["evidence"] == evidence
    assert f"Evidence: {evidence}".encode() in compiled.file.read_bytes()
    text = anekit("compile", compiled.model, "-o", compiled.file, "--tasks").stdout
    assert ("may hang" in text) == (evidence == "emulator-only")


@pytest.mark.parametrize(
    ("op", "args", "flags", "words"),
    [
        ("softplus", {}, [], ["softplus", "--activation softplus=FILE"]),
        ("cumsum", {"axis": 1}, [], ["cumsum", "no lowering"]),
        ("conv", {"weight": np.ones((4, 4, 1, 17)), "pad_type": "same"}, [], ["17 columns", "15"]),
        ("relu", {}, ["--chip", "m1"], ["only for M4"]),
        ("relu", {}, ["--activation", "relu"], ["OP=FILE"]),
        ("relu", {}, ["--activation", "gelu=line.txt"], ["'gelu' is neither"]),
    ],
)
def test_refusals_name_the_op_and_the_reason(anekit, tmp_path, op, args, flags, words):
    program = Program()
    model = program.returns(program.same(op, program.input((1, 4, 5, 30)), **args)).save(tmp_path)
    (tmp_path / "line.txt").write_text("0 0\n1 1\n")
    result = anekit("compile", model, "-o", "out.hwx", *flags, status=None, cwd=tmp_path)
    assert result.returncode == 2
    assert all(word in result.stderr for word in words), result.stderr
    assert not (tmp_path / "out.hwx").exists()


def test_absent_weights_can_be_random(anekit, tmp_path):
    program = Program()
    y = program.conv(program.input((1, 8, 4, 4)), program.absent((8, 8, 1, 1)))
    command = ["compile", program.returns(y).save(tmp_path), "-o", tmp_path / "out.hwx"]
    anekit(*command, status=2)
    assert anekit.json(*command, "--random-weights")["weight_bytes"] > 0
