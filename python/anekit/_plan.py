"""Predictions of where, how fast and at what power a model would run, and advice."""

from collections.abc import Mapping
from ctypes import POINTER, c_bool, c_char_p, c_double, c_int, c_size_t
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, TypedDict

from anekit._arrays import CPort, CType, Shapes, shape_of, shape_options
from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    PathLike,
    constant,
    decode,
    encode,
    encode_path,
    fallible,
    function,
    real,
    struct,
)
from anekit._model import Model, function_of
from anekit._records import Int, Int64, Member, Size, from_report, named, pointer_to, record
from anekit._sources import Source, Weights

if TYPE_CHECKING:
    from typing_extensions import Unpack

_BOUND_COUNT = constant("ANEKIT_BOUND_COUNT", 7)

CPlanOptions = struct(
    "anekit_plan_options",
    chip=c_char_p,
    api=c_char_p,
    engine=c_char_p,
    function=c_char_p,
    shapes=POINTER(CPort),
    shape_count=c_size_t,
    as_written=c_bool,
    zero_share=c_double,
    costs=HANDLE,
)

_load_costs = fallible("anekit_cost_model_load", c_char_p, OUT_HANDLE)
_free_costs = function("anekit_cost_model_free", None, HANDLE)
_plan = fallible("anekit_plan_create", HANDLE, POINTER(CPlanOptions), OUT_HANDLE)
_free_plan = function("anekit_plan_free", None, HANDLE)
_advise = fallible("anekit_advise", HANDLE, POINTER(CPlanOptions), OUT_HANDLE)
_free_advice = function("anekit_advice_report_free", None, HANDLE)
_bound_name = function("anekit_bound_name", c_char_p, c_int)
_split_name = function("anekit_split_name", c_char_p, c_int)
_advice_name = function("anekit_advice_name", c_char_p, c_int)


def _by_bound(times: Any) -> dict[str, float]:
    return {decode(_bound_name(bound)): time for bound, time in enumerate(times)}


Bound = Annotated[str, named(_bound_name)]


@record("anekit_plan_op")
@dataclass(frozen=True)
class PlanOp:
    """An op, by the name of its result."""

    op: str
    name: str
    line: Int


@record("anekit_plan_layer")
@dataclass(frozen=True)
class PlanLayer:
    """One pass over the data. anekit/plan.h explains each field."""

    segment: Size
    ops: tuple[PlanOp, ...]
    sources: tuple[Size, ...]
    result: Annotated[tuple[int, ...], Member(CType, shape_of)]
    in_channels: Int64
    out_channels: Int64
    groups: Int64
    taps: Int64
    positions: Int64
    channel_group: Int
    passes: Int64
    channel_use: float
    zero_share: float
    has_int8_weights: bool
    is_w8a8: bool
    uses_winograd: bool
    is_in_notch: bool
    chain: Size
    tiles: Int64
    is_input_resident: bool
    is_output_resident: bool
    are_weights_resident: bool
    split: Annotated[str, named(_split_name)]
    flops: float
    weight_bytes: float
    weight_traffic: float
    activation_traffic: float
    start_us: float
    time_us: float
    bound: Bound


@record("anekit_plan_segment")
@dataclass(frozen=True)
class PlanSegment:
    """One call to an engine."""

    engine: str
    first_layer: Size
    layer_count: Size
    engines: Int
    flops: float
    traffic: float
    start_us: float
    dispatch_us: float
    copy_us: float
    work_us: float
    latency_us: float
    bound: Bound


@record("anekit_plan")
@dataclass(frozen=True)
class Plan:
    """What `plan` predicts. None of it is measured."""

    chip: str
    api: str
    segments: tuple[PlanSegment, ...] = field(repr=False)
    layers: tuple[PlanLayer, ...] = field(repr=False)
    latency_us: float
    latency_low_us: float
    latency_high_us: float
    time_by_bound_us: Annotated[Mapping[str, float], Member(c_double * _BOUND_COUNT, _by_bound)]
    bound: Bound
    watts: float
    energy_mj: float
    engines: Int
    calls: Size
    flops: float
    ane_flops: float
    traffic: float
    peak_flops: float
    peak_int8_ops: float
    weight_bytes_per_s: float
    activation_bytes_per_s: float


@record("anekit_advice")
@dataclass(frozen=True)
class Advice:
    """A change to a model, with its predicted gain."""

    kind: Annotated[str, named(_advice_name)]
    is_advised: bool  # otherwise it was tried, and gains too little
    is_automatic: bool
    summary: str
    remedy: str | None
    ops: tuple[PlanOp, ...] = field(repr=False)
    latency_us: float
    batch: float
    saved_us: float
    speedup: float


@record("anekit_advice_report")
@dataclass(frozen=True)
class AdviceReport:
    """What `advise` tried, the largest advised gain first."""

    plan: Annotated[Plan, pointer_to(Plan)]  # of the model as it was given
    items: tuple[Advice, ...] = field(metadata={"count": "count"})


class PlanOptions(TypedDict, total=False):
    """The options of `plan` and `advise`."""

    chip: str | None  # such as "m4" or "M4 Pro"
    api: str | None  # the calling path: "inmem", "e5rt_py", "coreml" or "coreai"
    engine: str | None
    function_name: str | None
    shapes: Shapes | None
    as_written: bool
    zero_share: float  # of weights that are absent
    costs: PathLike | None  # a file of fitted parameters


def _report(
    create: Any,
    free: Any,
    model: Model | Source,
    *,
    chip: str | None = None,
    api: str | None = None,
    engine: str | None = None,
    function_name: str | None = None,
    shapes: Shapes | None = None,
    as_written: bool = False,
    zero_share: float = 0,
    costs: PathLike | None = None,
) -> Handle:
    planned = function_of(model, function_name, Weights.OPTIONAL)
    fitted = None if costs is None else Handle(_load_costs, _free_costs, encode_path(costs))
    options = CPlanOptions(
        chip=encode(chip),
        api=encode(api),
        engine=encode(engine),
        function=encode(planned.name),
        as_written=as_written,
        zero_share=real("zero_share", zero_share),
        costs=None if fitted is None else fitted.address,
        **shape_options(shapes),
    )
    return Handle(create, free, planned.model, options)


def plan(model: Model | Source, **options: "Unpack[PlanOptions]") -> Plan:
    """Predicts placement, latency and power on a chip. It needs no weights."""
    return from_report(Plan, _report(_plan, _free_plan, model, **options))


def advise(model: Model | Source, **options: "Unpack[PlanOptions]") -> AdviceReport:
    """Plans each change that might make a model faster. It needs no weights."""
    return from_report(AdviceReport, _report(_advise, _free_advice, model, **options))
