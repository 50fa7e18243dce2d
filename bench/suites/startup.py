"""Load to first result, and the memory that takes, in fresh processes beside ONNX Runtime."""

from statistics import median

from bench.contender import Contender
from bench.prepare import prepare
from bench.report import Options, Table, milliseconds, verdict
from bench.workload import HUB_MODELS, PRECISIONS, Workload

TIME_TARGET = 2.0
MEMORY_TARGET = 0.7


def measure(workload: Workload, options: Options) -> tuple[dict[str, float], dict[str, float]]:
    """Each engine's median seconds and bytes."""
    starts: dict[str, list[Contender]] = {engine: [] for engine in ("anekit", *PRECISIONS)}
    for _ in range(options.rounds):
        for engine, results in starts.items():
            with Contender(engine, workload, options.threads) as contender:
                contender.check_outputs()
                results.append(contender)
    return (
        {engine: median(c.startup_seconds for c in results) for engine, results in starts.items()},
        {engine: median(c.startup_bytes for c in results) for engine, results in starts.items()},
    )


def run(options: Options) -> None:
    names = options.workloads or HUB_MODELS
    prepare(names)
    table = Table(
        "Load to first result in ms, then peak memory in MiB; both counted from after the imports.",
        ["workload".ljust(20)] + ["  anekit", "     ORT", "  at", " ratio", "target", " " * 6] * 2,
    )
    for name in names:
        seconds, memory = measure(Workload.cached(name), options)
        # ONNX Runtime gets its better precision for each measure.
        faster = min(PRECISIONS, key=seconds.__getitem__)
        smaller = min(PRECISIONS, key=memory.__getitem__)
        speedup = seconds[faster] / seconds["anekit"]
        share = memory["anekit"] / memory[smaller]
        table.row(
            name,
            milliseconds(seconds["anekit"]),
            milliseconds(seconds[faster]),
            faster,
            f"{speedup:.2f}x",
            f"{TIME_TARGET:.2f}x",
            verdict(speedup >= TIME_TARGET),
            f"{memory['anekit'] / 2**20:.1f}",
            f"{memory[smaller] / 2**20:.1f}",
            smaller,
            f"{share:.2f}x",
            f"{MEMORY_TARGET:.2f}x",
            verdict(share <= MEMORY_TARGET),
        )
