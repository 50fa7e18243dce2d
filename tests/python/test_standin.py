"""Through the stand-in, the ane engine gives the very bits that sim gives."""

import shutil

import pytest

from bench.arrays import load_arrays
from bench.workload import HUB_MODELS
from support.corpus import corpus_rows, model_in

LAYOUTS = [
    {},
    {"ANEKIT_STANDIN_SHUFFLE": "1", "ANEKIT_STANDIN_WIDEN": "1"},
    {"ANEKIT_STANDIN_SHUFFLE": "1", "ANEKIT_STANDIN_WIDEN": "2"},
]

# Each takes minutes on sim.
LARGEST = {"parakeet-encoder", "whisper-large-decoder", "whisper-large-encoder"}


def cases():
    """The table has a row for each output of a case."""
    rows = corpus_rows("corpus/mil/CASES.tsv", "name")
    return list({row.values[0] and (row.id, row.values[0]["case"]): row for row in rows}.values())


def programs():
    return [row for row in corpus_rows("corpus/mil/MANIFEST.tsv", "name") if row.id not in LARGEST]


def check_against_sim(anekit, standin, folder, model, *flags, layouts=LAYOUTS, chip="m4"):
    """Returns how many ops ran on the stand-in."""
    flags = (*flags, "--chip", chip)
    report = anekit.json("run", model, "--engine", "sim", *flags, "-o", folder / "sim")
    expected = load_arrays(folder / "sim")
    assert expected
    for layout in layouts:
        settings = {**layout, "ANEKIT_STANDIN_CHIP": chip, "ANEKIT_STANDIN_TRACE": "1"}
        command = ("run", model, "--engine", "ane", *flags, "-o", folder / "ane")
        placement = standin.json(*command, env=settings)["placement"]
        assert placement.get("ane-standin") == report["placement"].get("sim")
        outputs = load_arrays(folder / "ane")
        shutil.rmtree(folder / "ane")
        assert outputs.keys() == expected.keys()
        for name, array in expected.items():
            assert outputs[name].shape == array.shape
            assert outputs[name].tobytes() == array.tobytes(), (name, layout)
    return report["placement"].get("sim", 0)


@pytest.mark.unsanitized
@pytest.mark.parametrize("case", cases())
def test_corpus_case(anekit, standin, corpus, case, tmp_path):
    folder = corpus / "corpus/mil" / case["name"]
    inputs = folder / "cases" / case["case"] / "input"
    check_against_sim(anekit, standin, tmp_path, model_in(folder), "--inputs", inputs)


@pytest.mark.long
@pytest.mark.parametrize("row", programs())
def test_corpus_program_on_an_m1(anekit, standin, corpus, row, tmp_path):
    model = model_in(corpus / "corpus/mil" / row["name"])
    flags = ("--random-inputs", "--random-weights")
    check_against_sim(anekit, standin, tmp_path, model, *flags, layouts=LAYOUTS[-1:], chip="m1")


@pytest.mark.long
@pytest.mark.parametrize("name", HUB_MODELS)
def test_hub_model(anekit, standin, hub_model, name, tmp_path):
    model = hub_model(name)
    inputs = anekit.save_inputs(model.inputs())
    assert check_against_sim(anekit, standin, tmp_path, model.package, "--inputs", inputs) > 0
