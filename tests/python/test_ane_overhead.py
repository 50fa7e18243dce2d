"""What one steady evaluation costs anekit itself, counted by callgrind. Run with -s to see it."""

import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support.mil_text import Program

BUDGET = 5000
ALLOCATORS = {"malloc", "calloc", "realloc", "posix_memalign", "aligned_alloc"}


def own_cost(profile, tool):
    """Instructions in the tool and in what it calls outside the stand-in; and its allocations."""
    cost = Counter()
    field = {}
    calls = 0
    for line in profile.read_text().splitlines():
        key, is_field, value = line.partition("=")
        if is_field and key == "calls":
            calls = int(value.split()[0])
        elif is_field:
            field[key] = value
        elif line[:1].isdigit() and len(line.split()) == 2:
            callee = Path(field.pop("cob", field["ob"]))
            is_ours = Path(field["ob"]) == tool and field["fn"] != "(below main)"
            if is_ours and (not calls or (callee != tool and callee.parent.name != "standin")):
                # The allocator's instructions depend on the heap's layout, so only its calls count.
                if calls and field["cfn"].split("@")[0] in ALLOCATORS:
                    cost["allocations"] += calls
                else:
                    cost["instructions"] += int(line.split()[1])
            calls = 0
    return cost


def profile_runs(standin, model, runs):
    profile = model / f"callgrind-{runs}"
    options = ["--compress-strings=no", "--compress-pos=no", f"--callgrind-out-file={profile}"]
    command = ["run", model, "--engine=ane", "--random-inputs", "--threads=1", f"--repeat={runs}"]
    subprocess.run(
        ["valgrind", "--tool=callgrind", "--toggle-collect=anekit_run", *options, standin.path]
        + command,
        check=True,
        capture_output=True,
    )
    return own_cost(profile, standin.path.resolve())


def cost_of_a_run(standin, folder, shape, input_count):
    program = Program()
    total = program.input(shape)
    for _ in range(input_count - 1):
        total = program.same("add", total, y=program.input(shape))
    model = program.returns(program.same("relu", total)).save(folder)
    few, many = (profile_runs(standin, model, runs) for runs in (2, 12))
    assert few["allocations"] > 0, "compiling allocates, and the profile must show it"
    assert many["allocations"] == few["allocations"]
    return (many["instructions"] - few["instructions"]) / 10


@pytest.mark.long
@pytest.mark.skipif(shutil.which("valgrind") is None, reason="needs valgrind")
@pytest.mark.parametrize(("rank", "input_count"), [(4, 1), (4, 8), (2, 1), (2, 8)])
def test_a_steady_run_is_cheap_whatever_its_size(standin, tmp_path, rank, input_count):
    small, large = (
        cost_of_a_run(standin, tmp_path / str(rows), (1, 1, rows, 50)[-rank:], input_count)
        for rows in (4, 400)
    )
    print(f"\nrank {rank}, {input_count} inputs and 1 output: {large:.0f} instructions")
    assert 100 < large < BUDGET
    assert large == pytest.approx(small, abs=20), "so no tensor is copied"
