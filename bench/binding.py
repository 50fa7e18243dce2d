"""The benchmarks' use of the Python package, which is that of this checkout."""

from pathlib import Path

from anekit import _buffers, _program
from anekit._arrays import dense
from anekit._function import Function
from anekit._sources import Weights
from bench.arrays import Arrays


class Program:
    """A prediction taken apart, so that the run alone can be timed, as the peers' is."""

    def __init__(self, path: Path, threads: int, engine: str = "cpu") -> None:
        function = Function(path, None, Weights.REQUIRED)
        self.program = _program.Program(function, _program.Target(engine, threads=threads), {})
        self.arguments = [
            _program.addresses([port.buffer() for port in ports])
            for ports in (self.program.inputs, self.program.outputs)
        ]

    def write(self, inputs: Arrays) -> None:
        for port in self.program.inputs:
            port.copy_in(dense(inputs[port.name]))

    def run(self) -> None:
        _program.run(self.program.handle, *self.arguments)

    def read(self) -> Arrays:
        ports = self.program.outputs
        return {port.name: _buffers.read(port.buffer(), keep_fp16=False) for port in ports}

    def close(self) -> None:
        del self.program
