"""One engine on one workload, in a process of its own: `python -m bench.worker`.

It prints a line of JSON about its start. Then it answers each line of input, a number of seconds,
with a line that lists the times of the runs it made in that while.
"""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from bench.arrays import Arrays, cosine
from bench.workload import Workload

MINIMUM_RUNS = 3


class Session(Protocol):
    def write(self, inputs: Arrays) -> None: ...
    def run(self) -> None: ...
    def read(self) -> Arrays: ...


def import_engine(engine: str, workload: Workload, threads: int) -> Callable[[], Session]:
    """Loads the engine's code, and returns what opens the model."""
    if engine in ("anekit", "anekit-w8a8"):
        from bench.binding import Program

        path = workload.package if engine == "anekit" else workload.quantized
        return lambda: Program(path, threads)

    from bench.onnx_session import OnnxSession

    return lambda: OnnxSession(workload.onnx(engine), threads)


def peak_bytes() -> int:
    """The most memory that has been resident, mapped files included."""
    if sys.platform == "linux":
        # getrusage would report the parent's peak where that is higher.
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def time_runs(session: Session, seconds: float) -> list[float]:
    session.run()  # refills the caches and wakes the threads after the other engine's turn
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < MINIMUM_RUNS or time.perf_counter() < end:
        start = time.perf_counter()
        session.run()
        times.append(time.perf_counter() - start)
    return times


def main() -> None:
    engine, folder, threads = sys.argv[1:]
    workload = Workload(Path(folder))
    open_session = import_engine(engine, workload, int(threads))
    inputs = workload.inputs()

    bytes_before = peak_bytes()
    start = time.perf_counter()
    session = open_session()
    session.write(inputs)
    session.run()
    outputs = session.read()
    seconds = time.perf_counter() - start
    memory = peak_bytes() - bytes_before

    cosines = [cosine(outputs[name], values) for name, values in workload.expected().items()]
    print(json.dumps({"seconds": seconds, "memory": memory, "cosines": cosines}), flush=True)
    for line in sys.stdin:
        print(json.dumps(time_runs(session, float(line))), flush=True)


if __name__ == "__main__":
    main()
