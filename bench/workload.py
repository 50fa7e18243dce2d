"""A model in the forms that anekit and its peers read, with inputs and PyTorch's outputs.

Reading one needs only NumPy. Making one (bench/export.py) needs the oracles.
"""

from dataclasses import dataclass
from pathlib import Path

from bench.arrays import Arrays, load_arrays
from bench.paths import CACHE

MODELS = CACHE / "models"
HUB_MODELS = ("resnet18", "minilm", "whisper-tiny-encoder")
PRECISIONS = ("fp32", "fp16")

# Raise this when the files of a workload change, so that caches are made again.
VERSION = "1"


@dataclass(frozen=True)
class Workload:
    folder: Path

    @classmethod
    def cached(cls, name: str) -> "Workload":
        return cls(MODELS / name)

    @property
    def package(self) -> Path:
        return self.folder / "model.mlpackage"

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
