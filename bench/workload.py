"""A model in the forms that anekit and its peers read, with inputs and PyTorch's outputs.

Reading one needs only NumPy. Making one (bench/export.py) needs the oracles.
"""

import re
from dataclasses import dataclass
from pathlib import Path

from bench.arrays import Arrays, load_arrays
from bench.paths import CACHE

MODELS = CACHE / "models"
HUB_MODELS = ("resnet18", "minilm", "whisper-tiny-encoder")
PRECISIONS = ("fp32", "fp16")
INT8_PRECISIONS = ("u8s8", "s8s8")  # of activations, then of weights

# Raise this when the files of a workload change, so that caches are made again.
VERSION = "1"


@dataclass(frozen=True)
class Chain:
    """Convolutions in a row, each with a bias and a ReLU, named like conv3x3-c64-64x64."""

    kernel: int
    channels: int
    height: int
    width: int
    depth: int = 8

    @classmethod
    def from_name(cls, name: str) -> "Chain | None":
        match = re.fullmatch(r"conv([13579])x\1-c([1-9]\d*)-([1-9]\d*)x([1-9]\d*)", name)
        return cls(*map(int, match.groups())) if match else None

    @property
    def flops(self) -> int:
        """Those of the direct algorithm, whichever one an engine uses."""
        return 2 * self.depth * (self.kernel * self.channels) ** 2 * self.height * self.width


@dataclass(frozen=True)
class Workload:
    folder: Path

    @classmethod
    def cached(cls, name: str) -> "Workload":
        return cls(MODELS / name)

    @property
    def package(self) -> Path:
        return self.folder / "model.mlpackage"

    @property
    def quantized(self) -> Path:
        return self.folder / "w8a8"

    def onnx(self, precision: str) -> Path:
        return self.folder / f"{precision}.onnx"

    @property
    def inputs_folder(self) -> Path:
        return self.folder / "inputs"

    @property
    def expected_folder(self) -> Path:
        return self.folder / "expected"

    @property
    def stamp(self) -> Path:
        return self.folder / "version"

    def is_ready(self) -> bool:
        return self.stamp.exists() and self.stamp.read_text() == VERSION

    def inputs(self) -> Arrays:
        return load_arrays(self.inputs_folder)

    def expected(self) -> Arrays:
        return load_arrays(self.expected_folder)
