"""How long `anekit plan` takes, advice included, and how that grows with the number of ops."""

import tempfile
from pathlib import Path

from bench.paths import CLI, CORPUS
from bench.process import run_measured
from bench.report import GROWTH_TARGET, Options, Table, milliseconds, verdict
from bench.suites.compile import Chain, children_seconds

TIME_TARGET = 0.5
CORPUS_MODELS = ("whisper-large-encoder", "whisper-large-decoder", "parakeet-encoder")

# With few channels, and an odd number of them, most kinds of advice have something to try.
PAIRS = {
    "512 channels": (Chain(64, 512), Chain(640, 512)),
    "12 channels": (Chain(100, 12, 8), Chain(1000, 12, 8)),
}


def measure(model: Path, options: Options, *flags: str) -> float:
    """The least processor time of the whole command."""
    times = []
    for _ in range(options.rounds):
        start = children_seconds()
        run_measured(CLI, "plan", model, *flags)
        times.append(children_seconds() - start)
    return min(times)


def measure_chain(chain: Chain, options: Options) -> float:
    with tempfile.TemporaryDirectory() as name:
        chain.save(Path(name))
        return measure(Path(name), options)


def run(options: Options) -> None:
    table = Table(
        f"anekit plan on chains of 1x1 conv, with ten times the layers: at most {GROWTH_TARGET}x.",
        ["chain".ljust(22), " layers", "     ms", "ms at 10x", " ratio", " " * 6],
    )
    for name, chains in PAIRS.items():
        short, long = (measure_chain(chain, options) for chain in chains)
        cells = (str(chains[0].layers), milliseconds(short), milliseconds(long))
        table.row(name, *cells, f"{long / short:.1f}x", verdict(long / short <= GROWTH_TARGET))

    table = Table(
        f"anekit plan on models of the corpus, in ms: at most {TIME_TARGET} s with advice.",
        ["model".ljust(22), "plan alone", "with advice", " " * 6],
    )
    for name in CORPUS_MODELS:
        model = CORPUS / "corpus" / "mil" / name
        if not model.is_dir():
            table.row(name, "-", "no corpus", "")
            continue
        alone, advised = measure(model, options, "--no-advice"), measure(model, options)
        table.row(name, milliseconds(alone), milliseconds(advised), verdict(advised <= TIME_TARGET))
