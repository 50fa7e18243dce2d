"""Compiles a program to HWX, and looks inside the file with none of anekit's own code."""

import struct
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.arrays import load_arrays
from support.cli import Cli
from support.mil_text import Program

SEGMENT_COMMAND = 0x19
PORT_RANK = 4


@dataclass(frozen=True)
class Compiled:
    anekit: Cli
    model: Path
    file: Path
    report: Any

    def section(self, name: str) -> bytes:
        data = self.file.read_bytes()
        place = 32
        for _ in range(struct.unpack_from("<I", data, 16)[0]):
            kind, size = struct.unpack_from("<II", data, place)
            headers = range(place + 72, place + size, 80) if kind == SEGMENT_COMMAND else []
            for header in headers:
                found, length, offset = struct.unpack_from("<16s24xQI", data, header)
                if found.rstrip(b"\0") == name.encode():
                    return data[offset : offset + length]
            place += size
        raise KeyError(name)

    def run(self, target: Path, inputs: Path, *flags: str) -> tuple[Any, dict[str, np.ndarray]]:
        outputs = Path(tempfile.mkdtemp(dir=self.file.parent))
        report = self.anekit.json("run", target, "--inputs", inputs, "-o", outputs, *flags)
        return report, load_arrays(outputs)

    def emulate(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """The emulator must find no read of unwritten memory, and no buffers that overlap."""
        ports = {
            name: array.reshape(-1, *array.shape[-3:]) if array.ndim > PORT_RANK else array
            for name, array in inputs.items()
        }
        report, outputs = self.run(self.file, self.anekit.save_inputs(ports))
        assert report["hazards"] == [], report["hazards"][:3]
        return outputs

    def simulate(self, inputs: Mapping[str, np.ndarray], *flags: str) -> dict[str, np.ndarray]:
        folder = self.anekit.save_inputs(inputs)
        report, outputs = self.run(self.model, folder, "--engine", "sim", "--chip", "m4", *flags)
        assert report["placement"].get("cpu", 0) == 0, report["placement"]
        return outputs


def compile_program(anekit: Cli, program: Program, *flags: object) -> Compiled:
    folder = Path(tempfile.mkdtemp(dir=anekit.scratch))
    model = program.save(folder / "model")
    file = folder / "model.hwx"
    return Compiled(anekit, model, file, anekit.json("compile", model, "-o", file, *flags))


def first_task(stream: bytes) -> tuple[list[int], dict[int, int]]:
    """The header words, and the registers by address."""
    words = list(struct.unpack(f"<{len(stream) // 4}I", stream))[4:]
    body = iter(words[9 : words[0] >> 16 & 0x7FF])
    registers = {}
    for packet in body:
        if packet >> 31:
            steps = [0, *(bit + 1 for bit in range(16) if packet >> (15 + bit) & 1)]
        else:
            steps = list(range((packet >> 15 & 63) + 1))
        registers.update({4 * ((packet & 0x7FFF) + step): next(body) for step in steps})
    return words[:9], registers
