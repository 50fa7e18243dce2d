"""A worker process that runs only when it is its turn."""

import json
import os
import signal
import subprocess
import sys
from statistics import median
from typing import Any

from bench.paths import ROOT
from bench.report import Options
from bench.workload import Workload

MINIMUM_COSINE = 0.999

# A peer that is this much slower than another sits out the remaining rounds.
CLEAR_LOSS = 1.5


class BenchError(Exception):
    """A measurement that could not be made, or that computed the wrong thing."""


class Contender:
    """`engine` is "anekit", "anekit-w8a8", or the precision that ONNX Runtime is to use.

    Between turns the process is stopped, so that its idle threads cannot spin on another's cores.
    """

    def __init__(self, engine: str, workload: Workload, threads: int) -> None:
        self.engine = engine
        self.label = f"{engine} on {workload.folder.name}"
        self.times: list[float] = []
        self.process = subprocess.Popen(
            [sys.executable, "-m", "bench.worker", engine, workload.folder, str(threads)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=1,
            text=True,
            cwd=ROOT,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )
        start = self.receive()
        self.startup_seconds: float = start["seconds"]
        self.startup_bytes: int = start["memory"]
        self.cosines: list[float] = start["cosines"]

    def __enter__(self) -> "Contender":
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.kill()
        self.process.communicate()

    def receive(self) -> Any:
        assert self.process.stdout
        line = self.process.stdout.readline()
        if not line:
            raise BenchError(f"{self.label} ended with status {self.process.wait()}")
        self.process.send_signal(signal.SIGSTOP)
        return json.loads(line)

    def check_outputs(self, minimum: float = MINIMUM_COSINE) -> None:
        if not all(value >= minimum for value in self.cosines):
            raise BenchError(f"{self.label} differs from PyTorch: cosine {self.cosines}")

    def take_turn(self, seconds: float) -> None:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(f"{seconds}\n")
        self.times += self.receive()


def race_peers(ours: Contender, peers: list[Contender], options: Options) -> Contender:
    """Lets them all take turns, and gives the fastest peer."""
    for round_index in range(options.rounds):
        order = [ours, *peers]
        for contender in reversed(order) if round_index % 2 else order:
            contender.take_turn(options.seconds)
        best = min(min(peer.times) for peer in peers)
        peers = [peer for peer in peers if min(peer.times) < CLEAR_LOSS * best]
    return min(peers, key=lambda peer: median(peer.times))
