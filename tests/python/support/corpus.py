"""Finds things in the corpus."""

import csv
from pathlib import Path
from typing import Any

import pytest

from bench.paths import CORPUS

HAS_CORPUS = (CORPUS / "corpus").is_dir()
NO_CORPUS = f"no corpus in {CORPUS}; set ANEKIT_CORPUS"


def read_table(path: Path) -> list[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))


def corpus_rows(table: str, key: str) -> list[Any]:
    """The rows of a TSV file as parameters named by column `key`, or one skip without it."""
    if not HAS_CORPUS:
        return [pytest.param(None, marks=pytest.mark.skip(reason=NO_CORPUS), id="no-corpus")]
    return [pytest.param(row, id=row[key]) for row in read_table(CORPUS / table)]


def model_in(folder: Path) -> Path:
    """A folder of the corpus holds a package, or is itself a model."""
    return next(folder.glob("*.mlpackage"), folder)
