"""The package's models: values, memory, states, threads and errors. It needs only NumPy."""

import copy
import gc
import subprocess
import sys
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import anekit as ak
from anekit import _buffers, _program
from bench.paths import ROOT
from support.small_models import FUNCTIONS, LAYER, WEIGHT, layer_inputs, mil, write_model


def relu(dtype, size):
    tensor = f"tensor<{dtype}, [{size}]>"
    return mil(f"{tensor} x", f"{tensor} y = relu(x = x);")


@pytest.fixture
def load(tmp_path_factory):
    def write_and_load(text, engine="cpu", **options):
        folder = write_model(tmp_path_factory.mktemp("model") / "modèle 1", text)
        return ak.load(folder, engine, threads=1, **options)

    return write_and_load


@pytest.mark.parametrize("engine", ["auto", "cpu", "sim"])
def test_predicts_what_numpy_does(load, engine):
    data = layer_inputs()
    model = load(LAYER, engine)
    outputs = model.predict(data)
    np.testing.assert_array_equal(outputs["y"], data["x"] @ WEIGHT.T, strict=True)
    np.testing.assert_array_equal(outputs["picked"], outputs["y"][data["rows"]], strict=True)
    assert model.engine in model.placement
    assert model.inputs["rows"].dtype == "int32" and model.outputs["y"].shape == (2, 3)


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


LAYOUTS = {
    "list": np.ndarray.tolist,
    "float64": lambda array: array.astype(np.float64),
    "float16": lambda array: array.astype(np.float16),
    "int64": lambda array: array.astype(np.int64),
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "fortran": np.asfortranarray,
    "strided": lambda array: np.repeat(array, 2, -1)[..., ::2],
    "reversed": lambda array: array[::-1].copy()[::-1],
    "misaligned": misaligned,
    "read-only": read_only,
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_takes_any_layout_and_leaves_the_dict_alone(load, layout):
    data = {name: LAYOUTS[layout](array) for name, array in layer_inputs().items()}
    given = dict(data)
    picked = load(LAYER).predict(data)["picked"]
    np.testing.assert_array_equal(picked, (layer_inputs()["x"] @ WEIGHT.T)[[1, 0, 1]])
    assert all(data[name] is given[name] for name in given)


def test_a_list_is_a_batch(load):
    model = load(relu("fp32", 1))
    assert [each["y"].tolist() for each in model.predict([{"x": 2.0}, {"x": [-1]}])] == [[2], [0]]
    assert model.predict([]) == []


@pytest.mark.parametrize("engine", ["cpu", "sim"])
@pytest.mark.parametrize(("keep_fp16", "dtype"), [(False, np.float32), (True, np.float16)])
def test_fp16_outputs_are_widened_unless_kept(load, engine, keep_fp16, dtype):
    model = load(relu("fp16", 2), engine, keep_fp16=keep_fp16)
    y = model.predict({"x": np.float16([-1, 1.5])})["y"]
    np.testing.assert_array_equal(y, np.array([0, 1.5], dtype), strict=True)


@pytest.mark.parametrize(("name", "dtype"), [("fp32", np.float32), ("fp16", np.float16)])
def test_arrays_of_the_ports_type_are_not_copied(load, monkeypatch, name, dtype):
    model = load(relu(name, 100_001), keep_fp16=True)
    x = np.linspace(-1, 1, 100_002).astype(dtype)[1:]
    for copier in ("create", "read", "write"):
        monkeypatch.delattr(_buffers, copier)
    tracemalloc.start()
    y = model.predict({"x": x})["y"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(y, np.maximum(x, 0), strict=True)
    assert peak < 1.5 * y.nbytes


@pytest.mark.parametrize("dtype", ["fp32", "fp16"])
def test_results_outlast_later_predictions_and_the_model(load, dtype):
    with load(relu(dtype, 50_000)) as model:
        results = [model.predict({"x": np.full(50_000, n, np.float32)})["y"] for n in range(3)]
    with pytest.raises(ak.InvalidArgumentError, match="closed"):
        model.predict({"x": results[0]})
    model.close()
    del model
    gc.collect()
    assert all((y == n).all() and y.flags.writeable for n, y in enumerate(results))


def test_a_shape_that_depends_on_the_data(load):
    model = load(mil("tensor<fp32, [3]> x", "tensor<int32, [?, 1]> y = non_zero(x = x);"))
    results = model.predict([{"x": [1, 0, 1]}, {"x": [0, 0, 0]}, {"x": [0, 1, 0]}])
    assert [each["y"].tolist() for each in results] == [[[0], [2]], [], [[1]]]


def test_flexible_shapes_are_compiled_once_while_they_are_cached(load, monkeypatch):
    model = load(FUNCTIONS, cached_shapes=2)
    compiled = []
    original = _program._compile
    monkeypatch.setattr(_program, "_compile", lambda *args: compiled.append(original(*args)))
    counts = []
    for width in (4, 7, 4, 7, 9, 7, 4):
        x = np.arange(-width, width, dtype=np.float32).reshape(2, width)
        np.testing.assert_array_equal(model.predict({"x": x})["y"], np.maximum(x, 0), strict=True)
        counts.append(len(compiled))
    assert counts == [0, 1, 1, 1, 2, 2, 3]
    with pytest.raises(ak.InvalidArgumentError, match="input 'x'.*9"):
        model.predict({"x": np.zeros((2, 10))})


@pytest.mark.parametrize("engine", ["cpu", "sim"])
def test_each_state_is_its_own_sequence(load, engine):
    model = load(FUNCTIONS, engine, function_name="count")
    first, second = model.make_state(), model.make_state()
    second.write_state("total", np.float32([10, 20]))
    for _ in range(3):
        outputs = [model.predict({"step": [1, 2]}, state)["after"] for state in (first, second)]
    assert [each.tolist() for each in outputs] == [[3, 6], [13, 26]]

    before = first.read_state("total")
    model.close()
    other = load(FUNCTIONS, function_name="count")
    assert other.predict({"step": [1, 1]}, state=first)["after"].tolist() == [4, 7]
    np.testing.assert_array_equal(before, np.float32([3, 6]), strict=True)


def test_misused_states(load):
    model = load(FUNCTIONS, function_name="count")
    state = model.make_state()
    wider = load(FUNCTIONS.replace("fp16, [2]", "fp16, [3]"), function_name="count").make_state()
    for call, message in [
        (lambda: model.predict({"step": [1, 2]}), "make_state"),
        (lambda: model.predict({"step": [1, 2]}, {}), "make_state"),
        (lambda: model.predict([{"step": [1, 2]}], state), "batch"),
        (lambda: model.predict({"step": [1, 2]}, wider), r"state 'total' is .*\[2\].*\[3\]"),
        (lambda: model.predict({"step": [1, 2]}, load(LAYER).make_state()), "no state 'total'"),
        (lambda: state.read_state("sum"), "no state 'sum'.*total"),
        (lambda: state.write_state("total", [1, 2, 3]), "state 'total': expected the shape"),
    ]:
        with pytest.raises(ak.InvalidArgumentError, match=message):
            call()


BAD_INPUTS = {
    "no input 'z'; it takes ..x., .rows..": (KeyError, {"z": 1}),
    r"input 'x': expected the shape of tensor<fp32, \[2, 4\]>": (ValueError, {"x": np.zeros(8)}),
    "input 'rows': element 1 .* is 0.5": (ValueError, {"rows": [1, 0.5, 0]}),
    "input 'x': expected numbers, not str": (TypeError, {"x": "text"}),
    "input 'x': expected numbers, not NoneType": (TypeError, {"x": None}),
    "input 'x': expected numbers.*complex": (TypeError, {"x": np.zeros((2, 4), complex)}),
    "input 'x': .*inhomogeneous": (TypeError, {"x": [[1], [1, 2]]}),
    "input 'x': the rank is 9": (ak.LimitError, {"x": np.zeros((1,) * 9)}),
}


@pytest.mark.parametrize("message", BAD_INPUTS)
def test_a_bad_input_is_named_and_harms_nothing(load, message):
    model = load(LAYER)
    kind, change = BAD_INPUTS[message]
    with pytest.raises(kind, match=message) as caught:
        model.predict(layer_inputs() | change)
    assert isinstance(caught.value, ak.Error)
    assert model.predict(layer_inputs())["y"][0, 0] == 13


def test_other_errors(load, tmp_path):
    model = load(LAYER)
    for call, kind, message in [
        (lambda: model.predict({"x": np.zeros((2, 4))}), KeyError, "^input 'rows' is missing"),
        (lambda: model.predict(np.zeros(3)), TypeError, "dict"),
        (lambda: ak.load(tmp_path / "absent"), FileNotFoundError, "absent"),
        (lambda: ak.load(f"{tmp_path}\0x"), ValueError, "zero byte"),
        (lambda: ak.load(3), TypeError, "not int"),
        (lambda: load(LAYER.replace("linear", "(")), ak.InvalidDataError, r"model\.mil:5:"),
        (lambda: load(LAYER, "gpu"), ak.InvalidArgumentError, "gpu"),
        (lambda: load(LAYER, function_name="f"), ak.InvalidArgumentError, "main"),
        (lambda: load(LAYER, compute_units="TPU"), ak.InvalidArgumentError, "CPU_ONLY"),
        (lambda: copy.deepcopy(model), TypeError, "load the model again"),
    ]:
        with pytest.raises(kind, match=message):
            call()


def test_threads_share_a_model_until_it_is_closed(load):
    model = load(FUNCTIONS, cached_shapes=2)
    all_have_worked = threading.Barrier(5, timeout=60)

    def work(width):
        x = np.full((2, width), width, np.float32)
        with pytest.raises(ak.InvalidArgumentError, match="closed"):
            for count in range(10**9):
                assert (model.predict({"x": x + count})["y"] == x + count).all()
                if count == 50:
                    all_have_worked.wait()

    with ThreadPoolExecutor(4) as pool:
        results = pool.map(work, range(1, 5))
        try:
            all_have_worked.wait()
        finally:
            model.close()
            list(results)


def test_other_threads_run_during_a_prediction(load, monkeypatch):
    square = "tensor<fp32, [384, 384]>"
    model = load(mil(f"{square} x", f"{square} y = matmul(x = x, y = x);"))
    x = np.ones((384, 384), np.float32)
    may_start, has_run = threading.Event(), threading.Event()
    witness = threading.Thread(target=lambda: may_start.wait() and has_run.set())
    original = _program.run

    def run_until_witnessed(*args):
        may_start.set()
        for _ in range(1000):
            if not has_run.is_set():
                original(*args)
        assert has_run.is_set()

    monkeypatch.setattr(_program, "run", run_until_witnessed)
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so the witness runs only if the call gives up the GIL
    try:
        witness.start()
        model.predict({"x": x})
    finally:
        sys.setswitchinterval(interval)
        may_start.set()
        witness.join()


def test_the_module_is_the_command(anekit, tmp_path):
    for args in (["info", write_model(tmp_path / "m")], ["info", tmp_path / "absent"]):
        ours = subprocess.run(
            [sys.executable, "-m", "anekit", *args],
            cwd=ROOT / "python",
            capture_output=True,
            text=True,
        )
        tool = anekit(*args, status=ours.returncode)
        assert (ours.stdout, ours.stderr) == (tool.stdout, tool.stderr)
