"""Checks that includes point up the list of layers, and that the library never prints or exits.

Usage: python scripts/layers.py FILE..., from the top of the repository.
"""

import posixpath
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

# A layer may include itself and those before it. "anekit" is the public API.
LAYERS = (
    "anekit",
    "base",
    "ir",
    "formats",
    "kernels",
    "passes",
    "target",
    "hwx",
    "engines",
    "runtime",
    "analysis",
    "llm",
    "train",
)
PUBLIC_API_USERS = ("cli", "examples")

INCLUDE = re.compile(r'^\s*#\s*include\s*["<]([^">]+)[">]')
COMMENT_OR_LITERAL = re.compile(
    r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.DOTALL
)
PRINT_OR_EXIT = re.compile(
    r"(?<![\w.])(?<!->)"
    r"(?:(?:v?d?printf|puts|putchar|perror|exit|_exit|_Exit|quick_exit|abort|assert|__builtin_trap)"
    r"(?=\s*\()|(?:stdout|stderr|STDOUT_FILENO|STDERR_FILENO)\b)"
)
INTERNAL_NAME = re.compile(r"\b(?:ak|AK)_\w+")


def layer_of(path: str) -> str | None:
    """The layer of a path from the top of the repository; None for tests and benchmarks."""
    top, _, rest = path.partition("/")
    if top in ("src", "include"):
        return rest.partition("/")[0]
    return top if top in PUBLIC_API_USERS else None


def included_layer(path: str, header: str) -> str | None:
    """The layer that an include reaches; None for the system's headers and a file's neighbours."""
    if ".." in header.split("/"):
        return layer_of(posixpath.normpath(posixpath.join(posixpath.dirname(path), header)))
    top = header.partition("/")[0]
    return top if top in (*LAYERS, *PUBLIC_API_USERS) else None


def code_of(text: str) -> str:
    """C without its comments and literals, on the same lines."""
    return COMMENT_OR_LITERAL.sub(lambda match: " " + "\n" * match[0].count("\n"), text)


def may_include(layer: str, other: str) -> bool:
    if layer in LAYERS and other in LAYERS:
        return LAYERS.index(other) <= LAYERS.index(layer)
    return other in (layer, "anekit")


def problems(path: str, text: str) -> Iterator[str]:
    layer = layer_of(path)
    if layer is None:
        return
    if layer not in (*LAYERS, *PUBLIC_API_USERS):
        yield f"{path}: {layer} is not a layer; add it to scripts/layers.py"
        return

    for number, line in enumerate(text.split("\n"), 1):
        include = INCLUDE.match(line)
        other = included_layer(path, include[1]) if include else None
        if other and not may_include(layer, other):
            yield f"{path}:{number}: {layer} may not include {other}"

    code = code_of(text)
    for number, line in enumerate(code.split("\n"), 1):
        if layer in LAYERS and (found := PRINT_OR_EXIT.search(line)):
            yield f"{path}:{number}: {found[0]}: the library never prints, exits or aborts"
        if layer in PUBLIC_API_USERS and (found := INTERNAL_NAME.search(line)):
            yield f"{path}:{number}: {found[0]} is not in the public API"


def report(check: Callable[[str, str], Iterator[str]]) -> int:
    """Prints what `check` finds in the files on the command line, and gives the exit status."""
    found = [line for path in sys.argv[1:] for line in check(path, Path(path).read_text())]
    for line in found:
        print(line)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(report(problems))
