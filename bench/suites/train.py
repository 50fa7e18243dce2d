"""Time and memory for a training step on cpu, beside PyTorch."""

import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median

import numpy as np

from bench.contender import BenchError, TurnTaker, race_peers
from bench.paths import BUILD
from bench.presets import PRESETS
from bench.report import Options, Table, verdict
from bench.suites.speed import fma_peak

TOKENS = 256
TARGETS = {"stories15m": 1.5, "stories110m": 1.25}
BYTES_PER_PARAMETER = 20  # besides the activations

MODES = ("eager", "compiled")

# The first step compiles, and the second is the first to touch the moments.
WARM_UP_STEPS = 2
CHECKED_STEPS = 8
LOSS_TOLERANCE = 1e-3

# So few that the loss falls fast, which a wrong gradient or update would not match.
DISTINCT_TOKENS = 100


class Trainer(TurnTaker):
    def __init__(self, engine: str, preset: str, folder: Path, threads: int) -> None:
        peer = [sys.executable, "-m", "bench.torch_training", engine]
        program = [BUILD / "bench_train"] if engine == "anekit" else peer
        super().__init__(engine, preset, [*program, preset, folder, threads])
        self.losses: list[float] = []
        self.peak_bytes = 0

    def step(self) -> float:
        reading = self.ask("step")
        self.losses.append(reading["loss"])
        self.peak_bytes = reading["peak_bytes"]
        return reading["seconds"]

    def take_turn(self, seconds: float) -> None:
        turn = [self.step()]
        while sum(turn) < seconds:
            turn.append(self.step())
        self.times += turn

    def check_losses(self, peer: "Trainer") -> None:
        pairs = zip(self.losses[:CHECKED_STEPS], peer.losses, strict=False)
        for step, (ours, theirs) in enumerate(pairs, 1):
            if not abs(ours - theirs) <= LOSS_TOLERANCE:
                raise BenchError(f"step {step} has loss {ours}, but {theirs} for {peer.label}")


def save_tokens(folder: Path, vocabulary: int) -> None:
    generator = np.random.default_rng(0)
    words = generator.integers(vocabulary, size=DISTINCT_TOKENS, dtype=np.int32)
    np.save(folder / "tokens.npy", generator.choice(words, (64, TOKENS + 1)))


def race(
    preset: str, options: Options, modes: tuple[str, ...] = MODES
) -> tuple[Trainer, Trainer, int]:
    """anekit, PyTorch in its faster mode, and PyTorch's memory in its leaner one."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        save_tokens(folder, PRESETS[preset].vocabulary)
        trainers = []
        for engine in ("anekit", *modes):
            trainers.append(stack.enter_context(Trainer(engine, preset, folder, options.threads)))
            for _ in range(WARM_UP_STEPS):
                trainers[-1].step()
        ours, *peers = trainers
        fastest = race_peers(ours, peers, options)
        for peer in peers:
            ours.check_losses(peer)
        return ours, fastest, min(peer.peak_bytes for peer in peers)


def report_times(table: Table, preset: str, ours: Trainer, peer: Trainer, peak: float) -> None:
    ratio = median(peer.times) / median(ours.times)
    share = PRESETS[preset].step_flops(TOKENS) / median(ours.times) / peak
    target = TARGETS.get(preset)
    table.row(
        preset,
        *(f"{median(side.times) * 1000:.1f}" for side in (ours, peer)),
        peer.engine,
        f"{ratio:.2f}x",
        *(f"{min(side.times) * 1000:.1f}" for side in (ours, peer)),
        f"{min(peer.times) / min(ours.times):.2f}x",
        f"{share:.0%}",
        *([f"{target:.2f}x", verdict(ratio >= target)] if target else []),
    )


def report_memory(table: Table, preset: str, ours: int, theirs: int) -> None:
    sizes = PRESETS[preset]
    bound = BYTES_PER_PARAMETER * sizes.parameters + sizes.activation_bytes(TOKENS)
    cells = [f"{size / 2**20:.0f}" for size in (ours, theirs, bound)]
    table.row(preset, *cells, f"{ours / sizes.parameters:.1f}", verdict(ours <= min(theirs, bound)))


def run(options: Options) -> None:
    peak, instruction_set = fma_peak(options.threads)
    table = Table(
        f"One training step of {TOKENS} tokens, in ms: medians, then minimums. FMA peak "
        f"{peak / 1e9:.0f} GFLOP/s ({instruction_set}).",
        ["model".ljust(12), "  anekit", " PyTorch", "as".rjust(8), " ratio"]
        + ["  anekit", " PyTorch", " ratio", "of peak", "target", " " * 6],
    )
    memory = {}
    for preset in [name for name in options.workloads if name in PRESETS] or TARGETS:
        ours, peer, peer_bytes = race(preset, options)
        report_times(table, preset, ours, peer, peak)
        memory[preset] = ours.peak_bytes, peer_bytes
    table = Table(
        f"Peak memory, in MiB. The bound is {BYTES_PER_PARAMETER} bytes a parameter, and the "
        "activations.",
        ["model".ljust(12), "  anekit", " PyTorch", "   bound", "bytes a parameter", " " * 6],
    )
    for preset, (our_bytes, peer_bytes) in memory.items():
        report_memory(table, preset, our_bytes, peer_bytes)
