"""Real models keep their results when legalized, and nearly all of them reaches the ANE."""

from functools import cache

import numpy as np
import pytest

from bench.arrays import cosine, load_arrays
from bench.workload import HUB_MODELS
from support.corpus import corpus_rows

# The corpus allows an fp32 program less than fp16 can give.
FP32_PROGRAMS = {"basic-pitch"}


@cache
def legalized(anekit, model, chip):
    folder = anekit.scratch / f"{model.name}-{chip}"
    anekit("convert", model, "--legalize", "--chip", chip, "-o", folder)
    return folder


@cache
def outputs_of(anekit, model, case):
    return anekit.run_model(model, load_arrays(case / "input"))


@pytest.mark.parametrize("chip", ["m1", "m4"])
@pytest.mark.parametrize("row", corpus_rows("corpus/mil/CASES.tsv", "name"))
def test_corpus_case_on_cpu(anekit, corpus, row, chip):
    model = corpus / "corpus/mil" / row["name"]
    case = model / "cases" / row["case"]
    name = row["output"]
    expected = np.load(case / "numpy" / f"{name}.npy").astype(np.float64)
    tolerance = float(row["tolerance"])
    if row["name"] in FP32_PROGRAMS:
        # Half as much again as it costs to round nothing but the inputs.
        rounded = {key: x.astype(np.float16) for key, x in load_arrays(case / "input").items()}
        tolerance = 1.5 * np.abs(anekit.run_model(model, rounded)[name] - expected).max()

    actual = outputs_of(anekit, legalized(anekit, model, chip), case)[name]

    assert actual.shape == expected.shape
    assert np.abs(actual - expected).max() <= tolerance


@pytest.mark.unsanitized
@pytest.mark.parametrize("name", HUB_MODELS)
def test_hub_model_is_on_the_ane(anekit, hub_model, name):
    report = anekit.json("check", hub_model(name).package, "--chip", "all", status=None)
    assert len(report["chips"]) == 6
    for chip in report["chips"]:
        assert chip["ane_flop_share"] >= 0.95
        assert 1 <= chip["segments"] <= 2


@pytest.mark.long
@pytest.mark.unsanitized
@pytest.mark.parametrize("chip", ["m1", "m4", "m6"])
@pytest.mark.parametrize("name", HUB_MODELS)
def test_hub_model_matches_pytorch_on_sim(hub_model, run_model, name, chip):
    model = hub_model(name)
    outputs = run_model(model.package, model.inputs(), "--chip", chip, engine="sim")
    assert outputs.keys() == model.expected().keys()
    for output, values in model.expected().items():
        assert cosine(outputs[output], values) >= 0.995, output
