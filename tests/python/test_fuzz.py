"""Replays the fuzz targets' seeds and past findings, and fails each of their allocations."""

import re

import pytest

from support.cli import Cli
from tests.fuzz.parts import FINDINGS
from tests.fuzz.seeds import TARGETS, write_seeds

STARVED = [
    "blob/fp16",
    "data/examples",
    "gguf/f32",
    "hwx/convolution",
    "llama2c/tied",
    "mil/classifier.mil",
    "mil/control.mil",
    "mil/convolution.mil",
    "npy/float32",
    "package/layer",
    "safetensors/llama",
    "tables/costs.json",
    "tokenizer/sentencepiece",
]


def target(anekit, name):
    return Cli(anekit.path.parent / "fuzz" / f"fuzz_{name}", anekit.scratch)


def test_every_target_has_seeds():
    sources = FINDINGS.parent.glob("fuzz_*.c")
    assert {source.stem.removeprefix("fuzz_") for source in sources} == set(TARGETS)


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted(anekit, tmp_path, name):
    seeds = write_seeds(name, tmp_path)
    lines = target(anekit, name)(*seeds).stdout.splitlines()
    assert lines == [f"accepted {seed}" for seed in seeds]


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*/*")), ids=lambda path: path.name)
def test_past_findings_stay_mended(anekit, path):
    """The name of each starts with what its reader must do: `accepted` or `refused`."""
    verdict = target(anekit, path.parent.name)(path).stdout.split()[0]
    assert path.name.startswith(verdict)


def starve(anekit, name, seeds):
    report = target(anekit, name)("--starve", *seeds, timeout=None).stdout
    counts = re.findall(r"^starved (\d+) of (\d+)", report, re.MULTILINE)
    assert len(counts) == len(seeds)
    for reported, failed in counts:
        assert int(reported) > int(failed) // 2


@pytest.mark.parametrize("seed", STARVED)
def test_a_failed_allocation_is_an_error_and_leaks_nothing(anekit, tmp_path, seed):
    name, file_name = seed.split("/")
    write_seeds(name, tmp_path)
    starve(anekit, name, [tmp_path / file_name])


@pytest.mark.long
@pytest.mark.parametrize("name", TARGETS)
def test_so_it_is_with_every_seed(anekit, tmp_path, name):
    starve(anekit, name, write_seeds(name, tmp_path))
