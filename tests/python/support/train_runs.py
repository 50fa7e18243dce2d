"""Drives `anekit train`, and reads what it leaves."""

import json
import random
import struct
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from support.cli import TIMEOUT_SECONDS, Cli

CHECKPOINT = "checkpoint.safetensors"
QUICK = ("--engine", "cpu", "--threads", 1, "--val-tokens", 64)
WORDS = ("the", "cat", "dog", "sat", "ran", "on", "under", "a", "mat", "tree", "and", "slept")


@dataclass(frozen=True)
class Run:
    """One command line, and its folder."""

    tool: Cli
    out: Path
    flags: tuple[object, ...]

    def into(self, name: str) -> "Run":
        return replace(self, out=self.out.with_name(name))

    def having(self, flag: str, value: object) -> "Run":
        flags = list(self.flags)
        if flag in flags:
            del flags[flags.index(flag) : flags.index(flag) + 2]
        return replace(self, flags=(*flags, flag, value))

    def arguments(self, *more: object) -> list[str]:
        return [str(word) for word in ("train", "--out", self.out, *self.flags, *more)]

    def __call__(self, *more: object, **options: Any) -> Any:
        """The summary."""
        return self.tool.json(*self.arguments(*more), **options)

    def refusal(self, *more: object, **options: Any) -> str:
        """The error of a run that must end with status 2, having changed nothing."""
        before = self.files()
        message = self.tool(*self.arguments(*more), status=2, **options).stderr
        assert self.files() == before
        return message

    @contextmanager
    def started(
        self, *more: object, launcher: Sequence[str] = ()
    ) -> Iterator["subprocess.Popen[str]"]:
        """The run in the background. It is killed if it outlasts the block."""
        command = [*launcher, str(self.tool.path), *self.arguments(*more)]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True) as process:
            try:
                yield process
            finally:
                process.kill()

    def wait_for_step(self, process: "subprocess.Popen[str]", step: int) -> None:
        path = self.out / "metrics.jsonl"
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while not path.exists() or path.read_bytes().count(b"\n") < step:
            assert process.poll() is None, process.communicate()
            assert time.monotonic() < deadline
            time.sleep(0.001)

    def files(self) -> dict[Path, bytes] | None:
        if not self.out.exists():
            return None
        return {path: path.read_bytes() for path in self.out.rglob("*") if path.is_file()}

    def metrics(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in (self.out / "metrics.jsonl").read_text().splitlines()]

    def history(self) -> list[dict[str, Any]]:
        """The metrics without what depends on the clock."""
        return [{**line, "tokens_per_s": None} for line in self.metrics()]

    def read(self, name: str = CHECKPOINT) -> bytes:
        return (self.out / name).read_bytes()

    def weights(self) -> np.ndarray:
        """All of the exported model's, in one vector."""
        content = self.read("model.safetensors")
        return np.frombuffer(content, np.float32, offset=8 + struct.unpack_from("<Q", content)[0])


def sentences(count: int, seed: int = 0) -> list[str]:
    rng = random.Random(seed)
    return [" ".join(rng.choices(WORDS, k=rng.randint(3, 8))) + "." for _ in range(count)]


def write_text(path: Path, count: int = 200, seed: int = 0) -> Path:
    path.write_text("".join(f"{sentence}\n" for sentence in sentences(count, seed)))
    return path


def write_json_lines(path: Path, records: Sequence[Any]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def tiny_run(tool: Cli, folder: Path, steps: int = 4) -> Run:
    data = write_text(folder / "data.txt")
    sizes = ("--seq", 16, "--batch", 2, "--steps", steps)
    return Run(tool, folder / "run", ("--preset", "tiny", "--data", data, *sizes, *QUICK))


def write_speck(path: Path, stride: int = 37) -> Path:
    """A llama2.c model of 156 weights, which are the same bits on every machine."""
    width, hidden, vocabulary, context = 4, 4, 8, 8
    count = width * (vocabulary + 3 + 4 * width + 3 * hidden + context)
    header = np.array([width, hidden, 1, 1, 1, vocabulary, context], "<i4")
    weights = (np.arange(count) * stride % 101 - 50) / 64
    path.write_bytes(header.tobytes() + weights.astype("<f4").tobytes())
    return path


def speck_run(tool: Cli, folder: Path, steps: int) -> Run:
    """A run whose steps take next to no time."""
    data = folder / "tokens.bin"
    (np.arange(400) ** 2 % 7).astype("<u2").tofile(data)
    model = ("--model", write_speck(folder / "speck.bin"), "--lr", 0.01)
    sizes = ("--seq", 8, "--batch", 2, "--steps", steps)
    return Run(tool, folder / "run", (*model, "--data", data, *sizes, *QUICK))
