"""Time for one run on `sim`, beside `cpu`."""

import time
from contextlib import ExitStack
from statistics import median

from bench.arrays import cosine
from bench.binding import Program
from bench.prepare import prepare
from bench.report import Options, Table, milliseconds, verdict
from bench.workload import HUB_MODELS, Chain, Workload

CHAINS = ("conv1x1-c512-64x64", "conv1x1-c500-61x67", "conv3x3-c64-64x64")
POINTWISE_TARGET = 0.25


def time_run(program: Program) -> float:
    start = time.perf_counter()
    program.run()
    return time.perf_counter() - start


def measure(workload: Workload, options: Options) -> tuple[float, float, float]:
    """The median times of `sim` and `cpu`, which take turns, and `sim`'s cosine with PyTorch."""
    with ExitStack() as stack:
        programs = []
        for engine in ("sim", "cpu"):
            programs.append(Program(workload.package, options.threads, engine))
            stack.callback(programs[-1].close)
            programs[-1].write(workload.inputs())
            programs[-1].run()
        rounds = [[time_run(program) for program in programs] for _ in range(options.rounds)]
        results = programs[0].read()
    sim_time, cpu_time = map(median, zip(*rounds, strict=True))
    likeness = min(cosine(results[name], array) for name, array in workload.expected().items())
    return sim_time, cpu_time, likeness


def run(options: Options) -> None:
    names = options.workloads or (*CHAINS, *HUB_MODELS)
    prepare(names)
    table = Table(
        "The simulator beside the CPU engine: one run, in ms.",
        ["workload".ljust(20), "     sim", "     cpu", " speed", "  cosine", "target", " " * 6],
    )
    for name in names:
        sim_time, cpu_time, likeness = measure(Workload.cached(name), options)
        speed = cpu_time / sim_time
        cells = [milliseconds(sim_time), milliseconds(cpu_time), f"{speed:.2f}x", f"{likeness:.6f}"]
        chain = Chain.from_name(name)
        if chain is not None and chain.kernel == 1:
            cells += [f"{POINTWISE_TARGET:.2f}x", verdict(speed >= POINTWISE_TARGET)]
        table.row(name, *cells)
