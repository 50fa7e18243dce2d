"""Runs llama.cpp's own benchmark, which warms up before each measurement."""

import json
import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from bench.contender import BenchError
from bench.paths import ROOT
from bench.process import run_measured

VERSION = "9222"


@dataclass(frozen=True)
class Setting:
    flash_attention: int
    micro_batch: int

    def __str__(self) -> str:
        return f"-fa {self.flash_attention} -ub {self.micro_batch}"


SETTINGS = [Setting(flash, batch) for flash in (0, 1) for batch in (128, 512)]


def find_programs() -> Path:
    if folder := os.environ.get("ANEKIT_LLAMA_CPP"):
        return Path(folder)
    install = [str(ROOT / "scripts/conda.sh"), "llama.cpp", VERSION, "cpu"]
    result = subprocess.run(install, stdout=subprocess.PIPE, text=True)
    if result.returncode != 0:
        raise BenchError("llama.cpp could not be installed")
    return Path(result.stdout.strip())


@dataclass(frozen=True)
class LlamaCpp:
    programs: Path
    model: Path
    threads: int

    def bench(self, setting: Setting, *lengths: object) -> tuple[float, int]:
        """Tokens a second, and peak bytes."""
        options = ["-t", self.threads, "-r", 1, "-o", "jsonl", *str(setting).split(), *lengths]
        result = run_measured(self.programs / "llama-bench", "-m", self.model, *options)
        return json.loads(result.output)["avg_ts"], result.peak_bytes

    def prefill(self, setting: Setting, prompt_tokens: int) -> tuple[float, int]:
        return self.bench(setting, "-p", prompt_tokens, "-n", 0)

    def decode(self, setting: Setting, prompt_tokens: int, new_tokens: int) -> tuple[float, int]:
        return self.bench(setting, "-p", 0, "-d", prompt_tokens, "-n", new_tokens)

    def complete(self, prompt: str, new_tokens: int) -> tuple[str, list[str]]:
        """The prompt with its greedy continuation, and the features that the build reports."""
        options = ["-p", prompt, "-n", new_tokens, "-t", self.threads, "-c", 256, "--temp", 0]
        result = run_measured(
            self.programs / "llama-completion", "-m", self.model, "-no-cnv", *options
        )
        return result.output.strip(), re.findall(r"(\w+) = 1 \|", result.errors)
