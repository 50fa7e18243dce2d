"""How the time to load and compile grows with the length of a program."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from bench.report import GROWTH_TARGET, Options, Table, milliseconds, verdict

BLOCKS = 2000
GROWTH = 10

ROW = "tensor<fp16, [1, 4]>"


def program(lines: list[str], output: str) -> str:
    body = "".join(f"        {line};\n" for line in lines)
    return f"program(1.0)\n{{\n    func main<ios17>({ROW} v0) {{\n{body}    }} -> ({output});\n}}\n"


def layer(index: int, source: str) -> list[str]:
    weights = ", ".join(f"[{index % 97 / 400}, 0.25, -0.125, {row / 8}]" for row in range(4))
    matrix = "tensor<fp16, [4, 4]>"
    return [
        f"{matrix} w{index} = const()[val = {matrix}([{weights}])]",
        f"{ROW} p{index} = linear(x = {source}, weight = w{index})",
        f"{ROW} a{index} = tanh(x = p{index})",
    ]


def deep(blocks: int) -> str:
    """Residual blocks in a row: each value dies young."""
    lines = []
    for index in range(blocks):
        lines += layer(index, f"v{index}")
        lines.append(f"{ROW} v{index + 1} = add(x = v{index}, y = a{index})")
    return program(lines, f"v{blocks}")


def wide(blocks: int) -> str:
    """Branches from one input, summed at the end: all their results are alive at once."""
    lines = [line for index in range(blocks) for line in layer(index, "v0")]
    lines += [f"{ROW} v{index + 1} = add(x = v{index}, y = a{index})" for index in range(blocks)]
    return program(lines, f"v{blocks}")


def load_seconds(text: str, options: Options) -> float:
    # Imported here so that the other suites and --help work before the library is built.
    from bench.binding import Program

    times = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.mil"
        path.write_text(text)
        for _ in range(options.rounds):
            start = time.process_time()
            loaded = Program(path, options.threads)
            times.append(time.process_time() - start)
            loaded.close()
    return min(times)


def run(options: Options) -> None:
    table = Table(
        f"Load and compile, in ms of CPU, for {BLOCKS} blocks of 4 lines and {GROWTH} times that.",
        ["program".ljust(20), "   short", "    long", " ratio", "at most", " " * 6],
    )
    shapes: list[Callable[[int], str]] = [deep, wide]
    for shape in shapes:
        short, long = (load_seconds(shape(size), options) for size in (BLOCKS, BLOCKS * GROWTH))
        ratio = long / short
        table.row(
            shape.__name__,
            milliseconds(short),
            milliseconds(long),
            f"{ratio:.1f}x",
            f"{GROWTH_TARGET}x",
            verdict(ratio <= GROWTH_TARGET),
        )
