"""An engine against `cpu`, op by op."""

from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_char_p, c_size_t, c_uint64
from dataclasses import dataclass, field
from typing import Any

from anekit._arrays import CArray, Shapes, describe
from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    by_name,
    encode,
    fallible,
    function,
    struct,
    whole,
)
from anekit._model import Model, function_of
from anekit._program import CCompileOptions, Target
from anekit._records import Int, Int64, from_report, record
from anekit._sources import Source, Weights
from anekit._values import input_arrays

CNamedArray = struct("anekit_named_array", name=c_char_p, array=CArray)
CCompareOptions = struct(
    "anekit_compare_options",
    compile=CCompileOptions,
    inputs=POINTER(CNamedArray),
    input_count=c_size_t,
    random_inputs=c_bool,
    seed=c_uint64,
)

_compare = fallible("anekit_compare", HANDLE, POINTER(CCompareOptions), OUT_HANDLE)
_free = function("anekit_comparison_free", None, HANDLE)


@record("anekit_difference")
@dataclass(frozen=True)
class Difference:
    """How far a tensor is from the reference's, where the reference is finite."""

    relative_error: float  # in L2; infinite after an overflow
    max_abs_error: float
    max_abs_reference: float
    overflows: Int64
    unmeasured: Int64  # elements where the reference is not finite
    unmatched: Int64  # those of them that differ from it


@record("anekit_op_comparison")
@dataclass(frozen=True)
class OpComparison:
    """One op, run by itself on what the engine gave for those before it."""

    op: str
    name: str
    line: Int
    engine: str
    total: Difference  # with the error of every op before it
    own: Difference  # against the reference on the same operands
    inherited_error: float
    starts_overflow: bool
    products: Int64
    lost_products: Int64  # too small to add anything to their sum


@record("anekit_output_comparison")
@dataclass(frozen=True)
class OutputComparison:
    """One output of a run of the whole program."""

    name: str
    difference: Difference


@record("anekit_comparison")
@dataclass(frozen=True)
class Comparison:
    """What `compare` found."""

    engine: str
    chip: str
    ops: tuple[OpComparison, ...] = field(repr=False)
    outputs: tuple[OutputComparison, ...]


def compare(
    model: Model | Source,
    data: Mapping[str, Any] | None = None,
    *,
    engine: str = "sim",
    chip: str | None = None,
    function_name: str | None = None,
    shapes: Shapes | None = None,
    threads: int = 0,
    as_written: bool = False,
    random_inputs: bool = False,
    seed: int = 0,
) -> Comparison:
    """Finds where an engine overflows, underflows and drifts, against `cpu` in fp32.

    `data` is as for `Model.predict`, and may set states too. `random_inputs` draws what it lacks.
    """
    compared = function_of(model, function_name, Weights.REQUIRED)
    arrays = input_arrays(
        compared.inputs | compared.states, by_name("data", data), allows_missing=True
    )
    given_shapes = {name: arrays[name].shape for name in compared.flexible if name in arrays}
    target = Target(engine, chip, threads, as_written)
    named = [CNamedArray(encode(name), describe(array)) for name, array in arrays.items()]
    options = CCompareOptions(
        compile=target.options(compared, {**given_shapes, **by_name("shapes", shapes)}),
        inputs=(CNamedArray * len(named))(*named),
        input_count=len(named),
        random_inputs=random_inputs,
        seed=whole("seed", seed, 64),
    )
    return from_report(Comparison, Handle(_compare, _free, compared.model, options))
