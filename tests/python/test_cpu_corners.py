"""Valid but unusual programs, aimed at the cpu engine's views, fusion and state."""

import numpy as np
import pytest

from support.arithmetic import softmax
from support.mil_text import Narrow, Program, Type, type_of
from support.oracle import NOISE_OF_LONG_SUMS, mismatch


def numbers(*shape, dtype=np.float32):
    """Small whole numbers, which every float type holds exactly."""
    return np.random.default_rng([*shape, 1]).integers(-4, 5, shape).astype(dtype)


class Script:
    """A program whose values are (Var, array) pairs, with the arrays computed by NumPy."""

    def __init__(self):
        self.program = Program()
        self.checks = []

    def input(self, array):
        return self.program.given(array), array

    def op(self, name, result, /, **args):
        def unpack(value):
            if isinstance(value, list) and value and isinstance(value[0], tuple):
                return tuple(item[0] for item in value)
            return value[0] if isinstance(value, tuple) else value

        result = np.asarray(result)
        unpacked = {key: unpack(value) for key, value in args.items()}
        return self.program.typed(name, type_of(result), **unpacked), result

    def read(self, state, contents):
        return self.op("read_state", contents, input=state)

    def write(self, state, data):
        self.program.results("write_state", [], {"input": state, "data": data[0]})

    def expect(self, *values):
        self.checks += values

    def check(self, anekit, folder, *flags):
        model = self.program.returns(*(var for var, _ in self.checks)).save(folder)
        outputs = anekit.run_model(model, self.program.arrays, *flags)
        for var, want in self.checks:
            problem = mismatch(outputs[var.name], want, want.dtype.name, NOISE_OF_LONG_SUMS)
            assert problem is None, var.name


def disguises(script, shape, dtype):
    """Tensors of one shape that reach a kernel reversed, repeated, transposed or with gaps."""
    rank = len(shape)
    x = script.input(numbers(*shape, dtype=dtype))
    yield x
    yield script.op("reverse", np.flip(x[1]), x=x, axes=list(range(rank)))
    x = script.input(numbers(*shape[::-1], dtype=dtype))
    yield script.op("transpose", x[1].T, x=x, perm=list(range(rank))[::-1])
    for axes in [[axis] for axis in range(rank)] + [range(rank)]:
        reps = [size if axis in axes else 1 for axis, size in enumerate(shape)]
        x = script.input(numbers(*np.floor_divide(shape, reps), dtype=dtype))
        yield script.op("tile", np.tile(x[1], reps), x=x, reps=reps)
    wide = [2 * size + 1 for size in shape]
    x = script.input(numbers(*wide, dtype=dtype))
    gaps = x[1][(slice(1, None, 2),) * rank]
    yield script.op("slice_by_index", gaps, x=x, begin=[1] * rank, end=wide, stride=[2] * rank)


def windows(x, size):
    return np.lib.stride_tricks.sliding_window_view(x, (size, size), axis=(2, 3))


@pytest.mark.parametrize("dtype", [np.float16, np.int32])
def test_elementwise_ops_and_stack_read_any_view(anekit, tmp_path, dtype):
    script = Script()
    views = list(disguises(script, (3, 43, 131), dtype))
    for x, y in zip(views, views[1:] + views[:1], strict=True):
        less = script.op("less", x[1] < y[1], x=x, y=y)
        same = script.op("equal", x[1] == x[1], x=x, y=x)
        script.expect(
            script.op("select", np.where(less[1], x[1], y[1]), cond=less, a=x, b=y),
            script.op("logical_xor", less[1] ^ same[1], x=less, y=same),
            script.op("sub", x[1] - y[1], x=x, y=y),
            script.op("cast", less[1].astype(np.float16), x=less, dtype="fp16"),
            script.op("stack", np.stack([x[1], y[1]], -2), values=[x, y], axis=-2),
        )
    script.check(anekit, tmp_path)


def test_windows_and_resizes_read_any_view(anekit, tmp_path):
    dtype = np.float32
    script = Script()
    for x in disguises(script, (2, 16, 14, 18), dtype):
        for size in (1, 2, 3):
            weight = numbers(16, 16, size, size, dtype=dtype)
            want = np.einsum("nchwyx,ocyx->nohw", windows(x[1], size), weight)
            script.expect(script.op("conv", want, x=x, weight=weight))
        pooled = windows(x[1], 3).max((4, 5))
        tall = x[1].repeat(3, 2)[..., ::2]
        script.expect(
            script.op("max_pool", pooled, x=x, kernel_sizes=[3, 3], pad_type="valid"),
            script.op("reduce_sum", x[1].sum((1, 3)), x=x, axes=[1, 3]),
            script.op(
                "upsample_nearest_neighbor",
                tall,
                x=x,
                scale_factor_height=np.float32(3),
                scale_factor_width=np.float32(0.5),
            ),
        )
    script.check(anekit, tmp_path, "--threads", 3)


@pytest.mark.parametrize("dtype", [np.float32, np.float16])
@pytest.mark.parametrize("size", [1, 5, 20])
def test_products_and_attention_read_any_view(anekit, tmp_path, dtype, size):
    script = Script()
    views = list(disguises(script, (2, 3, size, size), dtype))
    for i, query in enumerate(views):
        key, value, mask = (views[(i + shift) % len(views)] for shift in (1, 3, 4))
        for operands in ((query, key, value, mask), (query,) * 4):
            q, k, v, m = operands
            product = script.op("matmul", q[1] @ k[1], x=q, y=k)
            script.expect(script.op("add", product[1] + m[1], x=product, y=m))
            scores = script.op("matmul", q[1] @ k[1].swapaxes(2, 3), x=q, y=k, transpose_y=True)
            logits = script.op("add", m[1] + scores[1], x=m, y=scores)
            exact = softmax(logits[1])
            weights = script.op("softmax", exact.astype(dtype), x=logits, axis=-1)
            script.expect(script.op("matmul", (exact @ v[1]).astype(dtype), x=weights, y=v))
    script.check(anekit, tmp_path)


def test_states_swap_and_reads_keep_their_values(anekit, tmp_path):
    script = Script()
    zeros = np.zeros((3, 3), np.float16)
    first, second = (script.program.state("fp16", zeros.shape) for _ in range(2))
    x = script.input(numbers(3, 3, dtype=np.float16))
    before = script.read(first, zeros)
    script.write(first, x)
    a = script.read(first, x[1])
    b = script.read(second, zeros)
    script.write(second, script.op("transpose", a[1].T, x=a, perm=[1, 0]))
    script.write(first, b)
    script.expect(before, a, script.read(first, zeros), script.read(second, x[1].T))
    script.check(anekit, tmp_path)


def test_empty_tensors_pass_through(anekit, tmp_path):
    script = Script()
    x = script.input(numbers(2, 3))
    none = script.op("slice_by_size", x[1][:, :0], x=x, begin=[0, 0], size=[2, 0])
    state = script.program.state("fp32", (2, 0))
    script.write(state, none)
    script.expect(
        script.read(state, none[1]),
        script.op("concat", x[1], values=[none, x, none], axis=1),
        script.op("matmul", np.zeros((2, 2), np.float32), x=none, y=none, transpose_y=True),
        script.op("reduce_sum", np.zeros(2, np.float32), x=none, axes=[1]),
        script.op("add", none[1], x=none, y=np.zeros((0,), np.float32)),
        script.op("pad", np.zeros((2, 2), np.float32), x=none, pad=[1, 1]),
    )
    script.check(anekit, tmp_path)


def test_int8_values_serve_several_kinds_of_user(anekit, tmp_path):
    script = Script()
    half = np.float32(0.5)
    codes = numbers(8, 8, dtype=np.int8)
    weight = script.op(
        "constexpr_blockwise_shift_scale", codes * half, data=codes, scale=np.full((1, 1), half)
    )
    bias = numbers(8)
    for x in disguises(script, (5, 8), np.int8):
        real = script.op("dequantize", x[1] * half, input=x, scale=half)
        want = real[1] @ weight[1].T + bias
        script.expect(script.op("linear", want, x=real, weight=weight, bias=bias))
    script.check(anekit, tmp_path / "alone")
    script.expect(real, weight, script.op("matmul", real[1] @ weight[1], x=real, y=weight))
    script.check(anekit, tmp_path / "shared")


def test_narrow_weights_can_be_an_output(anekit, tmp_path):
    script = Script()
    codes = np.abs(numbers(3, 5, dtype=np.int8))
    scale = np.ones((1, 1), np.float16)
    want = codes.astype(np.float16)
    data = Narrow(codes, "uint4")
    script.expect(script.op("constexpr_blockwise_shift_scale", want, data=data, scale=scale))
    script.check(anekit, tmp_path)


@pytest.mark.parametrize(
    ("op", "param", "harmless", "other"),
    [
        ("tile", "reps", [1, 1], [2, 1]),
        ("pad", "pad", [0, 0, 0, 0], [0, 0, 1, 0]),
        ("reshape", "shape", [2, 3], [3, 2]),
    ],
)
def test_a_declared_shape_is_checked_at_each_run(anekit, tmp_path, op, param, harmless, other):
    script = Script()
    x = script.input(numbers(2, 3))
    operand = script.input(np.array(harmless, np.int32))
    script.expect(script.op(op, x[1], x=x, **{param: operand}))
    script.check(anekit, tmp_path)
    inputs = {**script.program.arrays, operand[0].name: np.array(other, np.int32)}
    run = anekit("run", tmp_path, "--inputs", anekit.save_inputs(inputs), status=2)
    assert "but it is declared" in run.stderr


@pytest.mark.parametrize("op", ["conv", "matmul", "max_pool", "resize_bilinear"])
def test_absurd_sizes_are_refused_at_once(anekit, tmp_path, op):
    program = Program()
    side = 1 << 24
    one = program.given(numbers(1, 1, 1, 1))
    huge = Type("fp32", [1, 1, side, side])
    x = program.typed("tile", huge, x=one, reps=[1, 1, side, side])
    args = {
        "conv": {"x": x, "weight": x, "pad_type": "same"},
        "matmul": {"x": x, "y": x},
        "max_pool": {"x": x, "kernel_sizes": [side, side], "pad_type": "same"},
        "resize_bilinear": {"x": one, "target_size_height": side, "target_size_width": side},
    }
    program.returns(program.typed(op, huge, **args[op])).save(tmp_path)
    run = anekit("run", tmp_path, "--engine", "cpu", "--random-inputs", status=2, timeout=20)
    assert "memory" in run.stderr or "elements" in run.stderr
