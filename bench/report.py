"""What a suite is given, and how it prints."""

from collections.abc import Sequence
from dataclasses import dataclass

# Ten times the work also outgrows the caches. A quadratic step would show as far more than this.
GROWTH_TARGET = 15


@dataclass(frozen=True)
class Options:
    workloads: Sequence[str]  # empty for a suite's usual ones
    threads: int
    rounds: int
    seconds: float  # of each turn


class Table:
    """Prints each row as it is measured. A heading's length is the width of its column."""

    def __init__(self, title: str, headings: Sequence[str]) -> None:
        self.widths = [len(heading) for heading in headings]
        print(f"\n{title}")
        self.row(*(heading.strip() for heading in headings))

    def row(self, first: str, *rest: str) -> None:
        cells = [cell.rjust(width) for cell, width in zip(rest, self.widths[1:], strict=False)]
        print("  ".join([first.ljust(self.widths[0]), *cells]).rstrip(), flush=True)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.2f}"
