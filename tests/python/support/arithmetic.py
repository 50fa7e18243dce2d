"""Seeded arrays, and the functions and the measure that many tests compute with NumPy."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def draw(seed: int, shape: Sequence[int], size: float = 1.0, dtype: Any = np.float16) -> Any:
    return (np.random.default_rng(seed).standard_normal(shape) * size).astype(dtype)


def error(actual: np.ndarray, expected: np.ndarray) -> float:
    """Relative L2; infinite if anything is not finite."""
    exact = expected.astype(np.float64)
    gap = np.linalg.norm(actual - exact)
    return float(gap / np.linalg.norm(exact)) if np.isfinite(gap) else math.inf


def sigmoid(x: np.ndarray) -> Any:
    return 1 / (1 + np.exp(-x))


def erf(x: np.ndarray) -> Any:
    return np.vectorize(math.erf)(x)


def gelu(x: np.ndarray) -> Any:
    return x * (1 + erf(x / math.sqrt(2))) / 2


def softmax(x: np.ndarray) -> Any:
    weights = np.exp(x.astype(np.float64) - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)
