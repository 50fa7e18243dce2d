"""Rejects every way of calling objc_msgSend other than through an exact function type.

Apple's arm64 passes variadic arguments on the stack while a method looks in registers. Linux passes
both kinds in registers, so no test that runs here can see the mistake.

Usage: python -m scripts.objc_calls FILE..., from the top of the repository.
"""

import re
import sys
from collections.abc import Iterator

from scripts.layers import code_of, layer_of, report

# A parameter list that ends in "..." or is empty, which in C11 leaves the parameters unknown.
INEXACT_LIST = r"\((?:(?:[^()]|\([^()]*\))*\.\.\.)?\s*\)"

IN_CODE = (
    (rf"\(\s*\*[\s\w*\[\]#]*\)\s*{INEXACT_LIST}", "a function pointer needs exact parameters"),
    (rf"\btypedef\b[^;{{}}()]*{INEXACT_LIST}\s*;", "a function type needs exact parameters"),
    (r"\bobjc_msgSend\w*\s*\(", "cast objc_msgSend to the method's exact type"),
    (r"(?:(?<!define )\bAK_TAKES\s*\(|\bak_selector\s*,)[^()]*\.\.\.", "no method is variadic"),
)
VARIADIC_SELECTOR = re.compile(r'"\w+(?:WithObjects|AndKeys|WithFormat|Format):"')


def line_of(text: str, match: re.Match[str]) -> int:
    return text.count("\n", 0, match.start()) + 1


def problems(path: str, text: str) -> Iterator[str]:
    if layer_of(path) is None:
        return
    code = code_of(text)
    for pattern, advice in IN_CODE:
        for match in re.finditer(pattern, code):
            yield f"{path}:{line_of(code, match)}: {advice}"
    for match in VARIADIC_SELECTOR.finditer(text):
        yield f"{path}:{line_of(text, match)}: {match[0]} is a variadic method"


if __name__ == "__main__":
    sys.exit(report(problems))
