"""Control flow, lists, state and classify, against the same computation in Python."""

import numpy as np
import pytest

from support.mil_text import Program, Type, mil_dtype, type_of
from support.oracle import each_precision

INT = Type("int32")
BOOL = Type("bool")


def counted_loop(program, count, variables, step):
    """Runs `step(index, *variables)` `count` times; it gives the variables' next values."""
    zero = program.const(0)
    with program.block(zero, *variables) as test:
        test.outputs = [program.typed("less", BOOL, x=test.params[0], y=count)]
    with program.block(zero, *variables) as body:
        body.outputs = [program.typed("add", INT, x=body.params[0], y=1), *step(*body.params)]
    initial = (zero, *variables)
    return program.results(
        "while_loop", [v.type for v in initial], {"loop_vars": initial}, [test, body]
    )[1:]


def make_list(program, row, length, grows=True):
    dtype = mil_dtype(row)
    args = {
        "init_length": length,
        "dynamic_length": grows,
        "elem_shape": list(row.shape),
        "dtype": dtype,
    }
    return program.typed("make_list", Type(f"list<{type_of(row)}, ?>"), **args)


def branches(precision, flag):
    x = np.array([1.5, -2, 3], precision)
    program = Program()
    outer = program.given(x)
    with program.block() as then:
        then.outputs = [program.typed("mul", outer.type, x=outer, y=outer), outer]
    with program.block() as otherwise:
        otherwise.outputs = [program.const(x[::-1]), program.typed("relu", outer.type, x=outer)]
    first, second = program.results(
        "cond", [outer.type] * 2, {"pred": program.given(np.array(flag))}, [then, otherwise]
    )
    total = program.typed("add", outer.type, x=first, y=second)
    return program, {
        first: x * x if flag else x[::-1],
        total: x * x + x if flag else x[::-1] + x.clip(0),
    }


def nested_loops(precision, count):
    """The inner loop swaps its variables, so each must be read before any is written."""
    a, b = np.array([1, 0], precision), np.array([1, 2], precision)
    program = Program()

    def fibonacci(_, first, second):
        return second, program.typed("add", first.type, x=first, y=second)

    def outer(index, first, second):
        return reversed(counted_loop(program, index, [first, second], fibonacci))

    results = counted_loop(
        program, program.given(np.int32(count)), [program.given(a), program.const(b)], outer
    )
    for index in range(count):
        for _ in range(index):
            a, b = b, a + b
        a, b = b, a
    return program, dict(zip(results, [a, b], strict=True))


def growing_tensor(precision):
    x = np.array([3, 0, -1, 0], precision)
    dtype = mil_dtype(x)
    vector = Type(dtype, ("?",))
    program = Program()
    source = program.given(x)
    places = program.typed("non_zero", Type("int32", ("?", 1)), x=source)
    kept = program.typed("gather_nd", vector, x=source, indices=places)

    def double(_, values):
        return [program.typed("concat", vector, values=(values, kept), axis=0)]

    (grown,) = counted_loop(program, 3, [kept], double)
    total = program.typed("reduce_sum", Type(dtype), x=grown)
    doubled = program.typed("add", source.type, x=source, y=total)
    return program, {grown: np.tile(x[x != 0], 4), doubled: x + 8}


def running_sums(precision, steps=5):
    """A recurrence over a list, as converters write a dynamic RNN."""
    x = (np.arange(steps * 3).reshape(steps, 3) % 5 - 2).astype(precision)
    program = Program()
    every = np.arange(steps)
    rows = make_list(program, x[0], steps, grows=False)
    rows = program.typed("list_scatter", rows.type, ls=rows, indices=every, value=program.given(x))

    def step(index, total, sums):
        row = program.typed("list_read", total.type, ls=rows, index=index)
        total = program.typed("add", total.type, x=total, y=row)
        return total, program.typed("list_write", sums.type, ls=sums, index=index, value=total)

    _, sums = counted_loop(
        program, steps, [program.const(x[0] * 0), make_list(program, x[0], 1)], step
    )
    return program, {
        program.typed("list_gather", type_of(x), ls=sums, indices=every[::-1]): x.cumsum(0)[::-1],
        program.typed("list_length", INT, ls=sums): np.int32(steps),
    }


def list_versions(precision):
    """A write leaves the list that it was given as it was, in a loop too."""
    row = np.array([1, 2], precision)
    program = Program()
    before = make_list(program, row, 2)
    before = program.typed("list_write", before.type, ls=before, index=0, value=program.given(row))

    def step(_, items, total):
        newer = program.typed("list_write", items.type, ls=items, index=0, value=row * 5)
        older = program.typed("list_read", total.type, ls=items, index=0)
        return newer, program.typed("add", total.type, x=total, y=older)

    after, total = counted_loop(program, 3, [before, program.const(row * 0)], step)
    both = type_of(np.stack([row, row]))
    return program, {
        total: row * 11,
        program.typed("list_gather", both, ls=before, indices=[0, 1]): np.stack([row, row * 0]),
        program.typed("list_read", type_of(row), ls=after, index=0): row * 5,
    }


def accumulator():
    """What was read before a write must not change with it."""
    x = np.array([1, -2.5, 4], np.float16)
    program = Program()
    memory, step = program.state("fp16", x.shape), program.given(x)
    before = program.typed("read_state", step.type, input=memory)
    for _ in range(2):
        present = program.typed("read_state", step.type, input=memory)
        program.results(
            "write_state",
            [],
            {"input": memory, "data": program.typed("add", step.type, x=present, y=step)},
        )
    after = program.typed("read_state", step.type, input=memory)
    change = program.typed("sub", step.type, x=after, y=before)
    return program, {before: x * 0, after: x * 2, change: x * 2}


def classifier():
    probabilities = np.array([[0.25, 0.5, 0.125]], np.float32)
    program = Program()
    args = {"probabilities": program.given(probabilities), "classes": np.int32([7, 11, 13])}
    label, table = program.results("classify", [INT, Type("dict<int32, fp64>")], args)
    return program, {label: np.int32(11), table: probabilities[0].astype(np.float64)}


def programs(precision="float32"):
    yield from (branches(precision, flag) for flag in [False, True])
    yield from (nested_loops(precision, count) for count in [0, 5])
    yield growing_tensor(precision)
    yield running_sums(precision)
    yield list_versions(precision)
    yield accumulator()
    yield classifier()


def check(run_model, folder, program, expected, **options):
    outputs = run_model(program.returns(*expected).save(folder), program.arrays, **options)
    for result, value in expected.items():
        np.testing.assert_array_equal(outputs[result.name], value, result.name, strict=True)


@each_precision
def test_control_flow_lists_and_state(run_model, tmp_path, precision):
    for number, (program, expected) in enumerate(programs(precision)):
        check(run_model, tmp_path / str(number), program, expected)


@pytest.mark.long
@pytest.mark.unsanitized
def test_a_long_list_fills_in_linear_time(run_model, tmp_path):
    """Copying the list at each write would take many minutes, and so time out."""
    check(run_model, tmp_path, *running_sums("float32", steps=200_000))


def refusal(anekit, folder, program, result):
    model = program.returns(result).save(folder)
    run = anekit("run", model, "--inputs", anekit.save_inputs(program.arrays), status=2)
    return run.stderr


@pytest.mark.unsanitized
def test_an_endless_loop_is_stopped(anekit, tmp_path):
    program = Program()
    flag = program.given(np.array(True))
    with program.block(flag) as test:
        test.outputs = test.params
    with program.block(flag) as body:
        body.outputs = body.params
    (result,) = program.results("while_loop", [BOOL], {"loop_vars": flag}, [test, body])
    assert "has not ended after 1000000 iterations" in refusal(anekit, tmp_path, program, result)


@pytest.mark.parametrize(
    ("index", "grows", "message"),
    [
        (2, False, "index 2 is outside a list of length 2"),
        (-1, True, "index -1 is outside"),
        (2**31 - 1, True, "the limit is 1000000"),
    ],
)
def test_a_bad_list_index_is_an_error(anekit, tmp_path, index, grows, message):
    row = np.float32([1])
    program = Program()
    items = make_list(program, row, 2, grows)
    place = program.given(np.int32(index))
    items = program.typed("list_write", items.type, ls=items, index=place, value=row)
    assert message in refusal(
        anekit, tmp_path, program, program.typed("list_length", INT, ls=items)
    )
