"""Runs a program on the simulator, making sure that no op falls back to the CPU."""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bench.arrays import load_arrays
from support.cli import Cli
from support.mil_text import Program


def run_on_sim(
    anekit: Cli, program: Program, inputs: Mapping[str, np.ndarray], *flags: object, **options: Any
) -> list[np.ndarray]:
    """The outputs, in the program's order."""
    with tempfile.TemporaryDirectory(dir=anekit.scratch) as name:
        folder = Path(name)
        ports = ["--inputs", anekit.save_inputs(inputs), "-o", folder / "outputs"]
        model = program.save(folder / "model")
        report = anekit.json("run", model, "--engine", "sim", *ports, *flags, **options)
        assert report["placement"].get("cpu", 0) == 0, report
        outputs = load_arrays(folder / "outputs")
    return [outputs[output] for output in program.outputs]
