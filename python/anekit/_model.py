"""Models that predict as coremltools' do."""

import threading
import warnings
from collections.abc import Mapping, Sequence
from enum import Enum
from typing import Any, overload

from anekit._arrays import Array
from anekit._function import Feature, Function
from anekit._library import whole
from anekit._program import Program, Target
from anekit._sources import Source, Weights
from anekit._state import State
from anekit._values import input_arrays, output_value
from anekit.errors import InputTypeError, InvalidArgumentError, ModelWarning

_ENGINES_BY_UNITS = {"ALL": "auto", "CPU_AND_NE": "auto", "CPU_AND_GPU": "cpu", "CPU_ONLY": "cpu"}


class Model:
    """Made by `load`. Threads may share it, and their predictions take turns."""

    def __init__(
        self, function: Function, target: Target, keep_fp16: bool, cached_shapes: int
    ) -> None:
        self.function_name: str = function.name
        self.inputs: Mapping[str, Feature] = dict(function.inputs)
        self.outputs: Mapping[str, Feature] = dict(function.outputs)
        self.states: Mapping[str, Feature] = dict(function.states)
        # These describe the latest program. A model with no default shapes has none at first.
        self.engine: str = target.engine
        self.placement: Mapping[str, int] = {}

        self._function: Function | None = function
        self._target = target
        self._keep_fp16 = keep_fp16
        self._cached_shapes = cached_shapes
        self._programs: dict[tuple[Any, ...], Program] = {}  # the least recently used first
        self._lock = threading.Lock()
        defaults = [function.inputs[name].default_shape for name in function.flexible]
        if None not in defaults:
            self._program_for(function, tuple(defaults))

    def _open_function(self) -> Function:
        function = self._function
        if function is None:
            raise InvalidArgumentError("the model is closed")
        return function

    def _program_for(self, function: Function, shapes: tuple[Any, ...]) -> Program:
        program = self._programs.pop(shapes, None)
        is_new = program is None
        if program is None:
            named = dict(zip(function.flexible, shapes, strict=True))
            program = Program(function, self._target, named)
        self._programs[shapes] = program
        if len(self._programs) > self._cached_shapes:
            del self._programs[next(iter(self._programs))]
        self.engine, self.placement = program.engine, program.placement
        for note in program.notes if is_new else ():
            warnings.warn(note, ModelWarning, stacklevel=2)
        return program

    def _run(self, arrays: Mapping[str, Array], state: State | None) -> dict[str, Array]:
        with self._lock:
            function = self._open_function()
            shapes = tuple(arrays[name].shape for name in function.flexible)
            program = self._program_for(function, shapes)
            if state is None:
                return program.predict(arrays, self._keep_fp16)
            with state._lock:
                for name in function.states:
                    program.bind_state(name, state._buffer(name))
                return program.predict(arrays, self._keep_fp16)

    def _predict(self, data: Mapping[str, Any], state: State | None) -> dict[str, Any]:
        if state is None and self.states:
            raise InvalidArgumentError(
                f"the model has the states {list(self.states)}; pass state=model.make_state()"
            )
        results = self._run(input_arrays(self.inputs, data), state)
        return {name: output_value(self.outputs[name], array) for name, array in results.items()}

    @overload
    def predict(self, data: Mapping[str, Any], state: State | None = None) -> dict[str, Any]: ...

    @overload
    def predict(self, data: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]: ...

    def predict(self, data: Any, state: State | None = None) -> Any:
        """The outputs by name for the inputs by name, or a list of those for a list.

        An input is an array, a PyTorch tensor, a list, a number or a PIL image. `data` is left as
        it is, and every result is the caller's to keep.
        """
        if state is not None and not isinstance(state, State):
            raise InputTypeError(f"state must come from make_state, not be {type(state).__name__}")
        if isinstance(data, Mapping):
            return self._predict(data, state)
        if not isinstance(data, list | tuple) or not all(isinstance(x, Mapping) for x in data):
            raise InputTypeError("data must be a dict of inputs by name, or a list of such dicts")
        if state is not None:
            raise InvalidArgumentError("a state cannot be used with a batch")
        return [self._predict(item, None) for item in data]

    def make_state(self) -> State:
        """New states for `predict`, all zero."""
        return State(self._open_function().state_types, self._keep_fp16)

    def close(self) -> None:
        """Frees the model now, after any prediction in progress. Results and states stay valid."""
        with self._lock:
            self._function = None
            self._programs.clear()

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *_exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        ports = f"({', '.join(self.inputs)}) -> ({', '.join(self.outputs)})"
        return f"<anekit.Model {self.function_name}{ports} on {self.engine}>"


def _engine_for(compute_units: Enum | str | None) -> str:
    name = "ALL" if compute_units is None else getattr(compute_units, "name", compute_units)
    if name not in _ENGINES_BY_UNITS:
        raise InvalidArgumentError(
            f"compute_units is {compute_units!r}, but must be one of {list(_ENGINES_BY_UNITS)}"
        )
    return _ENGINES_BY_UNITS[str(name)]


def load(
    model: Source,
    engine: str | None = None,
    *,
    compute_units: Enum | str | None = None,
    function_name: str | None = None,
    chip: str | None = None,
    threads: int = 0,
    as_written: bool = False,
    keep_fp16: bool = False,
    cached_shapes: int = 8,
) -> Model:
    """Loads and compiles a .mil file, an .mlmodelc, an .mlpackage, an MLModel or a MIL Program.

    `engine` is "auto", "ane", "sim" or "cpu". Without it, `compute_units` chooses, or else those of
    the MLModel. `keep_fp16` gives fp16 outputs as they are, where coremltools gives float32.
    A program is kept for each of the latest `cached_shapes` shapes of the flexible inputs.
    """
    if compute_units is None:
        compute_units = getattr(model, "compute_unit", None)
    implied = _engine_for(compute_units)
    if whole("cached_shapes", cached_shapes) < 1:
        raise InvalidArgumentError(f"cached_shapes is {cached_shapes}, but must be at least 1")
    target = Target(implied if engine is None else engine, chip, threads, as_written)
    return Model(Function(model, function_name, Weights.REQUIRED), target, keep_fp16, cached_shapes)


def function_of(model: Model | Source, name: str | None, weights: Weights) -> Function:
    """The function that a loaded model runs, or one loaded for the occasion."""
    if not isinstance(model, Model):
        return Function(model, name, weights)
    if name not in (None, model.function_name):
        raise InvalidArgumentError(f"the model was loaded as '{model.function_name}', not '{name}'")
    return model._open_function()
