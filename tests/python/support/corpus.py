"""Tests that take one case for each row of a table in the corpus."""

import csv
from typing import Any

import pytest

from bench.paths import CORPUS


def corpus_rows(table: str, key: str) -> list[Any]:
    """The rows of a TSV file as parameters named by column `key`, or one skip without it."""
    if not (CORPUS / "corpus").is_dir():
        skip = pytest.mark.skip(reason=f"no corpus in {CORPUS}; set ANEKIT_CORPUS")
        return [pytest.param(None, marks=skip, id="no-corpus")]
    with (CORPUS / table).open(newline="", encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [pytest.param(row, id=row[key]) for row in rows]
