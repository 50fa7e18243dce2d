"""Replays the fuzz targets' seeds and past findings, and fails each of their allocations."""

import os
import re

import pytest

from support.cli import Cli
from tests.fuzz.parts import FINDINGS
from tests.fuzz.seeds import TARGETS, write_seeds

# The time grows with the square of the allocations, and the sanitizers make many more of them.
SMALL = ["blob/fp16", "data/examples", "hwx/convolution", "mil/classifier.mil", "npy/float32"]
SMALL += ["tables/costs.json", "tokenizer/sentencepiece"]
LARGE = ["gguf/f32", "mil/convolution.mil", "package/layer", "safetensors/llama"]
STARVED = SMALL + [pytest.param(seed, marks=pytest.mark.unsanitized) for seed in LARGE]
MOST_STARVED = 5


def replay(anekit, name, *arguments):
    program = Cli(anekit.path.parent / "fuzz" / f"fuzz_{name}", anekit.scratch)
    # The targets write and flush files for every input.
    folder = {"TMPDIR": "/dev/shm"} if os.access("/dev/shm", os.W_OK) else {}
    return program(*arguments, env=folder).stdout


def test_every_target_has_seeds():
    sources = FINDINGS.parent.glob("fuzz_*.c")
    assert {source.stem.removeprefix("fuzz_") for source in sources} == set(TARGETS)


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_are_accepted(anekit, tmp_path, name):
    seeds = write_seeds(name, tmp_path)
    lines = replay(anekit, name, *seeds).splitlines()
    assert lines == [f"accepted {seed}" for seed in seeds]


@pytest.mark.parametrize("path", sorted(FINDINGS.glob("*/*")), ids=lambda path: path.name)
def test_past_findings_stay_mended(anekit, path):
    """The name of each starts with what its reader must do: `accepted` or `refused`."""
    verdict = replay(anekit, path.parent.name, path).split()[0]
    assert path.name.startswith(verdict)


def starve(anekit, name, seeds):
    report = replay(anekit, name, "--starve", *seeds)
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
def test_so_it_is_with_more_seeds(anekit, tmp_path, name):
    """The last seeds are those under inputs/, where there are any."""
    starve(anekit, name, write_seeds(name, tmp_path)[-MOST_STARVED:])
