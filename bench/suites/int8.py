"""Time for one run in W8A8, beside ONNX Runtime's QLinearConv."""

import subprocess
import sys
from contextlib import ExitStack
from statistics import median

from bench.contender import BenchError, Contender, race_peers
from bench.paths import CLI, ROOT
from bench.prepare import prepare
from bench.report import Options, Table, milliseconds, verdict
from bench.workload import INT8_PRECISIONS, Chain, Workload

# The first is the headline; its neighbours show that the speed is not the shape's.
CHAINS = ("conv1x1-c512-64x64", "conv1x1-c500-61x67", "conv1x1-c384-56x56")
TARGET = 1.0
MINIMUM_COSINE = 0.98


def quantize(workload: Workload) -> None:
    """Each side uses its own tool, and calibrates on the input that it will run."""
    options = ("--calibration", workload.inputs_folder, "-o", workload.quantized)
    subprocess.run(
        [CLI, "quantize", workload.package, *options], check=True, stdout=subprocess.DEVNULL
    )
    if not all(workload.onnx(precision).exists() for precision in INT8_PRECISIONS):
        command = [sys.executable, "-m", "bench.onnx_int8", str(workload.folder)]
        subprocess.run(command, cwd=ROOT, check=True)


def race(workload: Workload, options: Options) -> tuple[Contender, Contender]:
    """anekit, and ONNX Runtime at the faster of the precisions that it gets right."""
    with ExitStack() as stack:
        ours, *peers = (
            stack.enter_context(Contender(engine, workload, options.threads))
            for engine in ("anekit-w8a8", *INT8_PRECISIONS)
        )
        ours.check_outputs(MINIMUM_COSINE)
        # Without VNNI its u8s8 sums saturate, which can spoil the result.
        peers = [peer for peer in peers if min(peer.cosines) >= MINIMUM_COSINE]
        if not peers:
            raise BenchError(f"ONNX Runtime differs from PyTorch on {workload.folder.name}")
        return ours, race_peers(ours, peers, options)


def run(options: Options) -> None:
    names = options.workloads or CHAINS
    prepare(names)
    table = Table(
        "One run in W8A8, in ms: medians, then minimums, then cosines against PyTorch.",
        ["workload".ljust(20), "  anekit", "     ORT", "  at", " ratio"]
        + ["  anekit", "     ORT", " ratio", " anekit", "    ORT", " GOP/s", "target", " " * 6],
    )
    for name in names:
        workload = Workload.cached(name)
        quantize(workload)
        ours, peer = race(workload, options)
        our_time, peer_time = median(ours.times), median(peer.times)
        chain = Chain.from_name(name)
        rate = [f"{chain.flops / our_time / 1e9:.0f}"] if chain else []
        has_target = chain is not None and chain.kernel == 1
        table.row(
            name,
            milliseconds(our_time),
            milliseconds(peer_time),
            peer.engine,
            f"{peer_time / our_time:.2f}x",
            milliseconds(min(ours.times)),
            milliseconds(min(peer.times)),
            f"{min(peer.times) / min(ours.times):.2f}x",
            f"{min(ours.cosines):.4f}",
            f"{min(peer.cosines):.4f}",
            *rate,
            *([f"{TARGET:.2f}x", verdict(peer_time >= TARGET * our_time)] if has_target else []),
        )
