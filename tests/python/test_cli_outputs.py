"""What the tool writes over, and what it spares."""

import shutil

import pytest

from support.bigram import script, write_bigram
from support.small_models import write_model


@pytest.fixture
def layer(tmp_path):
    return write_model(tmp_path / "layer")


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("has_target", [False, True])
def test_a_named_output_is_written_through_links(anekit, layer, tmp_path, has_target):
    (tmp_path / "pages").mkdir()
    target = tmp_path / "pages/target.html"
    if has_target:
        target.write_text("old")
    (tmp_path / "pages/near").symlink_to("target.html")
    (tmp_path / "far.html").symlink_to(tmp_path / "pages/near")
    anekit("plan", layer, "--html", tmp_path / "far.html")
    assert (tmp_path / "far.html").is_symlink()
    assert (tmp_path / "pages/near").is_symlink()
    assert "<html" in target.read_text()


def test_a_loop_of_links_and_an_empty_name_are_errors(anekit, layer, tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    assert "cannot write" in anekit("plan", layer, "--html", tmp_path / "loop", status=1).stderr
    assert (tmp_path / "loop").is_symlink()
    assert "name is empty" in anekit("plan", layer, "--html", "", status=2).stderr


def test_saving_a_model_spares_the_cache_that_its_links_lead_to(anekit, layer, tmp_path):
    cached = (layer / "model.mil").rename(tmp_path / "cached")
    (layer / "model.mil").symlink_to(cached)
    before = cached.read_bytes()
    anekit("convert", layer, "--legalize", "-o", layer)
    assert cached.read_bytes() == before != (layer / "model.mil").read_bytes()


@pytest.mark.parametrize(
    "command",
    [
        "compile layer/model.mil -o layer/model.mil",
        "compile layer -o layer/weights/weight.bin",
        "plan layer/ --html ./layer/model.mil",
        "plan layer --html linked/model.mil",
        "plan linked --html linked/model.mil",
        "plan --fit samples.txt -o samples.txt",
        "hwx fit samples.txt -o samples.txt",
        "compile layer/model.mil -o layer/weights/weight.bin",
        "compile layer/model.mil -o link.hwx",
        "compile odd[1] -o odd[1]/model.mil",
        "compile layer --activation relu=samples.txt -o samples.txt",
        "bench --costs samples.txt -o samples.txt",
        "quantize layer/other.mil -o layer",
        "quantize layer -o layer/",
        "quantize layer/model.mil -o layer",
        "generate llm -p a -n 1 --logits llm/model.safetensors",
    ],
)
def test_an_input_is_not_written_over(anekit, layer, tmp_path, command):
    write_bigram(tmp_path / "llm", script(1, 2))
    (tmp_path / "samples.txt").write_text("0 0\n1 1\n")
    (tmp_path / "linked").mkdir()
    (tmp_path / "linked/model.mil").symlink_to(layer / "model.mil")
    (tmp_path / "link.hwx").symlink_to(layer / "model.mil")
    shutil.copy(layer / "model.mil", layer / "other.mil")
    write_model(tmp_path / "odd[1]")
    before = files_in(tmp_path)
    assert "would write over it" in anekit(*command.split(), status=2, cwd=tmp_path).stderr
    assert files_in(tmp_path) == before


def test_an_output_may_live_in_the_models_folder(anekit, layer):
    for _ in range(2):
        anekit("plan", layer, "--html", layer / "plan.htm")
    assert "<html" in (layer / "plan.htm").read_text()


def test_a_refit_may_replace_its_costs(anekit, tmp_path):
    header = "chip\tfamily\tparams\tapi\tlatency_us\n"
    (tmp_path / "rows").write_text(header + "M4\tconv_chain\th=8 w=8 c=64\tinmem\t500\n")
    anekit("plan", "--fit", "rows", "-o", "costs", cwd=tmp_path)
    first = (tmp_path / "costs").read_text()
    anekit("plan", "--fit", "rows", "--costs", "costs", "-o", "costs", cwd=tmp_path)
    assert (tmp_path / "costs").read_text() != first
