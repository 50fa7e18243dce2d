"""What the Neural Engine would refuse or miscompute in a model."""

from ctypes import POINTER, c_bool, c_char_p, c_int, c_size_t, c_uint32
from dataclasses import dataclass
from typing import Annotated

from anekit._arrays import CPort, Shapes, shape_options
from anekit._library import (
    HANDLE,
    OUT_HANDLE,
    Handle,
    decode,
    encode,
    fallible,
    function,
    struct,
    whole,
)
from anekit._model import Model, function_of
from anekit._records import Int, Member, Size, from_report, named, record
from anekit._sources import Source, Weights

CCheckOptions = struct(
    "anekit_check_options",
    chip=c_char_p,
    function=c_char_p,
    shapes=POINTER(CPort),
    shape_count=c_size_t,
    macos=c_int,
    as_written=c_bool,
)

_check = fallible("anekit_check", HANDLE, POINTER(CCheckOptions), OUT_HANDLE)
_free = function("anekit_check_report_free", None, HANDLE)
_chip_name = function("anekit_chip_name", c_char_p, c_size_t)
_severity_name = function("anekit_severity_name", c_char_p, c_int)


def _chip_names(chips: int) -> tuple[str, ...]:
    names = (_chip_name(index) for index in range(chips.bit_length()) if chips >> index & 1)
    return tuple(decode(name) for name in names if name is not None)


Chips = Annotated[tuple[str, ...], Member(c_uint32, _chip_names)]


@record("anekit_rule")
@dataclass(frozen=True)
class Rule:
    """Something that is reported of the hardware."""

    id: str
    verdict: str  # "firm", "single", "disputed" or "misdiagnosis"
    chips: Chips
    seen_on: str | None
    statement: str
    symptom: str | None
    remedy: str | None
    unchecked_because: str | None


@record("anekit_finding")
@dataclass(frozen=True)
class Finding:
    """A place where a rule applies."""

    rule: Rule
    severity: Annotated[str, named(_severity_name)]  # "note", "warning" or "error"
    chips: Chips
    line: Int  # 0 for a model that was not read from text
    column: Int
    op: str | None
    name: str | None
    message: str


@record("anekit_chip_outlook")
@dataclass(frozen=True)
class Outlook:
    """How a model would be divided between one chip's Neural Engine and the CPU."""

    chip: Annotated[str, named(_chip_name)]
    unplaced: str | None  # why the figures are not known
    segments: Size
    ane_ops: Size
    cpu_ops: Size
    ane_flop_share: float


@record("anekit_check_report")
@dataclass(frozen=True)
class CheckReport:
    """What `check` found."""

    findings: tuple[Finding, ...]
    outlooks: tuple[Outlook, ...]
    main_outlook: Size

    @property
    def outlook(self) -> Outlook:
        """That of the only chip, or of the default one."""
        return self.outlooks[self.main_outlook]

    @property
    def errors(self) -> tuple[Finding, ...]:
        """Why the model as written would be refused or miscomputed."""
        return tuple(finding for finding in self.findings if finding.severity == "error")


def check(
    model: Model | Source,
    *,
    chip: str | None = None,
    function_name: str | None = None,
    shapes: Shapes | None = None,
    macos: int = 0,
    as_written: bool = False,
) -> CheckReport:
    """Holds a model against the rules of a chip, or of "all". It needs no weights."""
    checked = function_of(model, function_name, Weights.OPTIONAL)
    options = CCheckOptions(
        chip=encode(chip),
        function=encode(checked.name),
        macos=whole("macos", macos),
        as_written=as_written,
        **shape_options(shapes),
    )
    return from_report(CheckReport, Handle(_check, _free, checked.model, options))
