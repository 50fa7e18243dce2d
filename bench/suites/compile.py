"""How the time and the memory of `anekit compile` grow with layers and with weights."""

import resource
import struct
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bench.paths import CLI
from bench.process import run_measured
from bench.report import GROWTH_TARGET, Options, Table, milliseconds, verdict

SIDE = 64
RECORD = 64
TIME_TARGET = 0.5


@dataclass(frozen=True)
class Chain:
    layers: int
    channels: int
    side: int = SIDE

    def save(self, folder: Path) -> None:
        image = f"tensor<fp16, [1, {self.channels}, {self.side}, {self.side}]>"
        matrix = f"tensor<fp16, [{self.channels}, {self.channels}, 1, 1]>"
        row = struct.pack("<e", 1 / self.channels) * self.channels
        lines = []
        with (folder / "weight.bin").open("wb") as blobs:
            blobs.write(struct.pack("<II56x", self.layers, 2))
            for index in range(self.layers):
                blobs.write(bytes(-blobs.tell() % RECORD))
                offset = blobs.tell()
                size = len(row) * self.channels
                blobs.write(struct.pack("<IIQQ40x", 0xDEADBEEF, 1, size, offset + RECORD))
                blobs.writelines([row] * self.channels)
                place = f'path = string("@model_path/weight.bin"), offset = uint64({offset})'
                lines += [
                    f"{matrix} w{index} = const()[val = {matrix}(BLOBFILE({place}))];",
                    f"{image} v{index + 1} = conv(x = v{index}, weight = w{index});",
                ]
        body = "\n".join(lines)
        function = f"func main<ios18>({image} v0) {{\n{body}\n}} -> (v{self.layers});"
        (folder / "model.mil").write_text(f"program(1.3)\n{{\n{function}\n}}\n")


PAIRS = {
    "layers, 512 channels": (Chain(64, 512), Chain(640, 512)),
    "layers, 16 channels": (Chain(2000, 16, 8), Chain(20000, 16, 8)),
    "weights, 8 layers": (Chain(8, 1024, 8), Chain(8, 3238, 8)),
}


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(chain: Chain, options: Options) -> tuple[float, int]:
    """The least processor time and peak memory of the whole command."""
    results = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        chain.save(folder)
        for _ in range(options.rounds):
            start = children_seconds()
            finished = run_measured(CLI, "compile", folder, "-o", folder / "model.hwx")
            results.append((children_seconds() - start, finished.peak_bytes))
    return min(seconds for seconds, _ in results), min(peak for _, peak in results)


def run(options: Options) -> None:
    table = Table(
        f"anekit compile on chains of 1x1 conv, at one and ten times the size: at most "
        f"{GROWTH_TARGET}x, and {TIME_TARGET} s for the first.",
        [
            "growth in".ljust(22),
            "     ms",
            "ms at 10x",
            " ratio",
            " MiB",
            "at 10x",
            " ratio",
            " " * 6,
        ],
    )
    for name, chains in PAIRS.items():
        (time, peak), (long_time, high_peak) = (measure(chain, options) for chain in chains)
        ratios = (long_time / time, high_peak / peak)
        table.row(
            name,
            *(milliseconds(time), milliseconds(long_time), f"{ratios[0]:.1f}x"),
            *(str(peak >> 20), str(high_peak >> 20), f"{ratios[1]:.1f}x"),
            verdict(max(ratios) <= GROWTH_TARGET and time <= TIME_TARGET),
        )
