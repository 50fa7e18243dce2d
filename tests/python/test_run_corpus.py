"""Every corpus program, the largest included, runs through the command line."""

import numpy as np
import pytest

from bench.arrays import load_arrays
from support.corpus import corpus_rows, model_in

COMPUTES_NAN = {
    "minilm",  # multiplies a mask of zeros by -inf
    "minilm-w8a8",  # does too, and has NaN scales
    "parakeet-preprocessor",  # takes the logarithm of a product with signed random weights
}


@pytest.mark.long
@pytest.mark.parametrize("row", corpus_rows("corpus/mil/MANIFEST.tsv", "name"))
def test_runs_on_random_data(anekit, corpus, row, tmp_path):
    folder = corpus / "corpus/mil" / row["name"]
    model = model_in(folder)
    flags = ["--random-inputs", "--random-weights", "-o", tmp_path]
    report = anekit.json("run", model, *flags, timeout=1200)
    outputs = load_arrays(tmp_path)
    assert {name: list(array.shape) for name, array in outputs.items()} == {
        port["name"]: port["shape"] for port in report["outputs"]
    }
    for name, array in outputs.items():
        if array.dtype.kind == "f" and row["name"] not in COMPUTES_NAN:
            assert not np.isnan(array).any(), name
