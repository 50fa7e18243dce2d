"""Every public name of the package."""

from anekit._check import CheckReport, Finding, Outlook, Rule, check
from anekit._compare import Comparison, Difference, OpComparison, OutputComparison, compare
from anekit._function import Feature, ImageLayout
from anekit._library import version
from anekit._llm import LanguageModel, generate
from anekit._model import Model, load
from anekit._plan import Advice, AdviceReport, Plan, PlanLayer, PlanOp, PlanSegment, advise, plan
from anekit._state import State
from anekit._stream import Generation, Stream
from anekit._tokenizer import Tokenizer
from anekit.errors import (
    Error,
    FailedError,
    InputNameError,
    InputTypeError,
    InvalidArgumentError,
    InvalidDataError,
    LimitError,
    ModelWarning,
    NotFoundError,
    OutOfMemoryError,
    TimedOutError,
    UnavailableError,
    UnsupportedError,
    WriteError,
)

__version__ = version()

__all__ = [
    "Advice",
    "AdviceReport",
    "CheckReport",
    "Comparison",
    "Difference",
    "Error",
    "FailedError",
    "Feature",
    "Finding",
    "Generation",
    "ImageLayout",
    "InputNameError",
    "InputTypeError",
    "InvalidArgumentError",
    "InvalidDataError",
    "LanguageModel",
    "LimitError",
    "Model",
    "ModelWarning",
    "NotFoundError",
    "OpComparison",
    "OutOfMemoryError",
    "Outlook",
    "OutputComparison",
    "Plan",
    "PlanLayer",
    "PlanOp",
    "PlanSegment",
    "Rule",
    "State",
    "Stream",
    "TimedOutError",
    "Tokenizer",
    "UnavailableError",
    "UnsupportedError",
    "WriteError",
    "__version__",
    "advise",
    "check",
    "compare",
    "generate",
    "load",
    "plan",
]
