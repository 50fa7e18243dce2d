"""A worker process that runs only when it is its turn."""

import json
import os
import signal
import subprocess
import sys
from abc import ABC, abstractmethod
from collections.abc import Sequence
from statistics import median
from typing import Any, TypeVar

from bench.paths import ROOT
from bench.report import Options
from bench.workload import Workload

MINIMUM_COSINE = 0.999

# A peer that is this much slower than another sits out the remaining rounds.
CLEAR_LOSS = 1.5


class BenchError(Exception):
    """A measurement that could not be made, or that computed the wrong thing."""


class TurnTaker(ABC):
    """A process that answers each line with one of JSON. Between turns it is stopped, so that its
    idle threads cannot spin on another's cores."""

    def __init__(self, engine: str, work: str, command: Sequence[object]) -> None:
        self.engine = engine
        self.label = f"{engine} on {work}"
        self.times: list[float] = []
        self.process = subprocess.Popen(
            [str(word) for word in command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=1,
            text=True,
            cwd=ROOT,
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        )

    def __enter__(self: "Taker") -> "Taker":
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

    def ask(self, request: object) -> Any:
        assert self.process.stdin
        self.process.send_signal(signal.SIGCONT)
        self.process.stdin.write(f"{request}\n")
        return self.receive()

    @abstractmethod
    def take_turn(self, seconds: float) -> None:
        """Works for about that long, and adds to `times`."""


class Contender(TurnTaker):
    """`engine` is "anekit", "anekit-w8a8", or the precision that ONNX Runtime is to use."""

    def __init__(self, engine: str, workload: Workload, threads: int) -> None:
        command = [sys.executable, "-m", "bench.worker", engine, workload.folder, threads]
        super().__init__(engine, workload.folder.name, command)
        start = self.receive()
        self.startup_seconds: float = start["seconds"]
        self.startup_bytes: int = start["memory"]
        self.cosines: list[float] = start["cosines"]

    def check_outputs(self, minimum: float = MINIMUM_COSINE) -> None:
        if not all(value >= minimum for value in self.cosines):
            raise BenchError(f"{self.label} differs from PyTorch: cosine {self.cosines}")

    def take_turn(self, seconds: float) -> None:
        self.times += self.ask(seconds)


Taker = TypeVar("Taker", bound=TurnTaker)


def race_peers(ours: Taker, peers: list[Taker], options: Options) -> Taker:
    """Lets them all take turns, and gives the fastest peer."""
    for round_index in range(options.rounds):
        order = [ours, *peers]
        for contender in reversed(order) if round_index % 2 else order:
            contender.take_turn(options.seconds)
        best = min(min(peer.times) for peer in peers)
        peers = [peer for peer in peers if min(peer.times) < CLEAR_LOSS * best]
    return min(peers, key=lambda peer: median(peer.times))
