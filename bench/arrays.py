"""Folders of NAME.npy files, and how close two arrays are."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]


def save_arrays(folder: Path, arrays: Mapping[str, np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, array in arrays.items():
        np.save(folder / f"{name}.npy", array)


def load_arrays(folder: Path) -> Arrays:
    return {path.stem: np.load(path) for path in sorted(folder.glob("*.npy"))}


def cosine(first: np.ndarray, second: np.ndarray) -> float:
    """The cosine of the angle between two arrays of one shape; NaN if either is all zero."""
    if first.shape != second.shape:
        raise ValueError(f"shapes differ: {first.shape} and {second.shape}")
    a = first.astype(np.float64)
    b = second.astype(np.float64)
    # Sums rather than dot products: BLAS would leave threads spinning beside a timed run.
    return float(np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b)))
