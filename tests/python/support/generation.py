"""Drives `anekit generate` with token ids, and judges its logits."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from support.cli import Cli

GREEDY = ("--temperature", 0, "--ignore-stop")


def random_tokens(count: int, vocabulary: int) -> list[int]:
    return np.random.default_rng(count).integers(vocabulary, size=count).tolist()


def token_list(tokens: list[int]) -> tuple[str, str]:
    return "--tokens", ",".join(map(str, tokens))


def generate(
    tool: Cli, model: Path, *flags: object, new: int = 0, engine: str = "cpu", **options: Any
) -> tuple[np.ndarray, Any]:
    """The prompt's logits, and the report on `new` greedy tokens."""
    path = Path(tempfile.mkdtemp(dir=tool.scratch)) / "logits.npy"
    flags = (*flags, "-n", new, *GREEDY, "--engine", engine, "--logits", path)
    report = tool.json("generate", model, *flags, **options)
    logits = np.load(path)
    path.unlink()
    return logits, report


def worst_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """The root-mean-square error of the worst position, as a share of the spread of its logits."""
    assert actual.shape == expected.shape
    errors = np.sqrt(np.mean(np.square(actual - expected), axis=1))
    return float(np.max(errors / expected.std(axis=1)))


def greedy_regret(logits: np.ndarray, chosen: list[int]) -> float:
    """How far below the best logit the worst choice was, as a share of the spread."""
    gaps = logits.max(axis=1) - logits[np.arange(len(chosen)), chosen]
    return float(np.max(gaps / logits.std(axis=1)))


def perplexity(logits: np.ndarray, tokens: list[int]) -> float:
    shifted = logits[:-1] - logits[:-1].max(axis=1, keepdims=True)
    log_totals = np.log(np.exp(shifted).sum(axis=1, dtype=np.float64))
    return float(np.exp(np.mean(log_totals - shifted[np.arange(len(shifted)), tokens[1:]])))
