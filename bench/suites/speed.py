"""Time for one run, beside ONNX Runtime."""

import subprocess
from contextlib import ExitStack
from statistics import geometric_mean, median

from bench.contender import Contender, race_peers
from bench.paths import BUILD
from bench.prepare import prepare
from bench.report import Options, Table, milliseconds, verdict
from bench.workload import HUB_MODELS, PRECISIONS, Chain, Workload

# The first of each kind is the headline; its neighbours show that the speed is not the shape's.
CHAINS = (
    "conv1x1-c512-64x64",
    "conv1x1-c500-61x67",
    "conv1x1-c384-56x56",
    "conv3x3-c64-64x64",
    "conv3x3-c60-61x67",
    "conv3x3-c96-56x56",
)
CHAIN_TARGETS = {1: 1.05, 3: 1.4}
MODEL_TARGET = 1.0
MEAN_TARGET = 1.15

# A product this near the peak has no room for 5% more, and need only draw level.
PEAK_SHARE = 0.9
PEAK_READINGS = 2


def fma_peak(threads: int) -> tuple[float, str]:
    """Floating-point operations a second, and the instruction set that reached them."""
    output = subprocess.check_output([BUILD / "bench_fma_peak", str(threads)], text=True)
    gigaflops, instruction_set = output.split()
    return float(gigaflops) * 1e9, instruction_set


def race(workload: Workload, options: Options) -> tuple[Contender, Contender]:
    """anekit, and ONNX Runtime at its faster precision, after they have taken turns."""
    with ExitStack() as stack:
        ours, *peers = (
            stack.enter_context(Contender(engine, workload, options.threads))
            for engine in ("anekit", *PRECISIONS)
        )
        for contender in (ours, *peers):
            contender.check_outputs()
        return ours, race_peers(ours, peers, options)


def judge(chain: Chain | None, seconds: float, ratio: float, peak: float) -> list[str]:
    """The cells from the arithmetic rate to the verdict."""
    if chain is None:
        return ["", "", f"{MODEL_TARGET:.2f}x", verdict(ratio >= MODEL_TARGET)]
    rate = chain.flops / seconds
    cells = [f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"]
    target = CHAIN_TARGETS.get(chain.kernel)
    if target is None:
        return cells
    if chain.kernel == 1 and rate >= PEAK_SHARE * peak:
        target = 1.0
    return [*cells, f"{target:.2f}x", verdict(ratio >= target)]


def run(options: Options) -> None:
    names = options.workloads or (*CHAINS, *HUB_MODELS)
    prepare(names)
    # The best of several readings: a low one would flatter every share of it.
    peak, instruction_set = max(fma_peak(options.threads) for _ in range(PEAK_READINGS))
    table = Table(
        f"One run, in ms: medians, then minimums. FMA peak {peak / 1e9:.0f} GFLOP/s "
        f"({instruction_set}).",
        ["workload".ljust(20), "  anekit", "     ORT", "  at", " ratio"]
        + ["  anekit", "     ORT", " ratio", "GFLOP/s", "of peak", "target", " " * 6],
    )
    ratios = {}
    for name in names:
        ours, peer = race(Workload.cached(name), options)
        our_time, peer_time = median(ours.times), median(peer.times)
        ratios[name] = peer_time / our_time
        table.row(
            name,
            milliseconds(our_time),
            milliseconds(peer_time),
            peer.engine,
            f"{ratios[name]:.2f}x",
            milliseconds(min(ours.times)),
            milliseconds(min(peer.times)),
            f"{min(peer.times) / min(ours.times):.2f}x",
            *judge(Chain.from_name(name), our_time, ratios[name], peak),
        )
    if ratios.keys() >= set(HUB_MODELS):
        mean = geometric_mean(ratios[name] for name in HUB_MODELS)
        outcome = [f"{MEAN_TARGET:.2f}x", verdict(mean >= MEAN_TARGET)]
        table.row("models, geom. mean", *[""] * 3, f"{mean:.2f}x", *[""] * 5, *outcome)
