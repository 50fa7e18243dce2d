"""The form of a fuzz input that stands for several files; see harness.h."""

import json
from pathlib import Path
from typing import Any

INPUTS = Path(__file__).parent / "inputs"
FINDINGS = Path(__file__).parent / "findings"
SEPARATOR = b"\n--8<--\n"

Seeds = dict[str, bytes]


def as_bytes(part: Any) -> bytes:
    if isinstance(part, bytes):
        return part
    if isinstance(part, str):
        return part.encode()
    return json.dumps(part, separators=(",", ":"), ensure_ascii=False).encode()


def join(*parts: Any) -> bytes:
    """A part is bytes, text, or anything else as JSON."""
    return SEPARATOR.join(map(as_bytes, parts))
