"""Data-parallel training under mpirun, on this machine alone."""

import os
import shutil
import signal
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from support.train_runs import sentences, speck_run, tiny_run, write_json_lines

MODULE = "anekit-mpi.so"
# Open MPI keeps memory to the end, which the leak checker would report.
pytestmark = pytest.mark.unsanitized


def has_open_mpi():
    """Another MPI's mpirun takes other options."""
    if not shutil.which("mpirun"):
        return False
    return b"Open" in subprocess.run(["mpirun", "--version"], capture_output=True).stdout


@pytest.fixture(scope="module")
def mpirun(anekit):
    if not has_open_mpi() or not anekit.path.with_name(MODULE).exists():
        pytest.skip("needs Open MPI; run `scripts/install.sh mpi` and build again")
    if not shutil.which("ps"):
        pytest.skip("needs ps, to find the ranks")
    settings = {"pml": "ob1", "btl": "self,vader", "mpi_yield_when_idle": "1"}
    transport = [word for name, value in settings.items() for word in ("--mca", name, value)]
    return ["mpirun", "--allow-run-as-root", "--oversubscribe", "--bind-to", "none", *transport]


def launch(mpirun, run, *flags, status=0):
    with run.started(*flags, launcher=[*mpirun, "-n", "2"]) as process:
        output, errors = process.communicate(timeout=300)
    assert process.returncode == status, errors
    return output + errors


def ranks_of(process):
    listing = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, check=True)
    pairs = (map(int, line.split()) for line in listing.stdout.splitlines())
    return sorted(pid for pid, parent in pairs if parent == process.pid)


@pytest.mark.parametrize("has_prompts", [False, True])
def test_two_ranks_match_one_process_at_twice_the_batch(anekit, mpirun, tmp_path, has_prompts):
    pair = tiny_run(anekit, tmp_path, steps=6).having("--accumulate", 2)
    if has_prompts:  # the ranks then have different numbers of targets
        examples = [{"prompt": "say ", "completion": text[:11]} for text in sentences(30)]
        examples += [{"prompt": text[:12], "completion": "!"} for text in sentences(30)]
        pair = pair.having("--data", write_json_lines(tmp_path / "data.jsonl", examples))
    doubled = pair.into("doubled").having("--batch", 4)
    single = pair.into("single")
    assert launch(mpirun, pair).count("finished step 6") == 1
    doubled()
    single()

    for ours, theirs in zip(pair.metrics(), doubled.metrics(), strict=True):
        assert ours.keys() == theirs.keys()
        for key in ours.keys() - {"tokens_per_s"}:
            assert ours[key] == pytest.approx(theirs[key], rel=1e-4)
    difference = np.linalg.norm(pair.weights() - doubled.weights())
    assert difference < 1e-3 * np.linalg.norm(pair.weights() - single.weights())


def test_when_a_rank_dies_the_job_stops_and_resumes(anekit, mpirun, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=30).having("--save-every", 4)
    launch(mpirun, run.into("unbroken"))
    for victim, step in [(1, 5), (0, 10)]:
        with run.started("--resume", launcher=[*mpirun, "-n", "2"]) as process:
            while len(ranks := ranks_of(process)) < 2:
                assert process.poll() is None
            run.wait_for_step(process, step)
            os.kill(ranks[victim], signal.SIGKILL)
            process.communicate(timeout=60)
        assert process.returncode != 0

    assert "resuming after step" in launch(mpirun, run, "--resume")
    assert run.read() == run.into("unbroken").read()
    assert run.history() == run.into("unbroken").history()


def test_a_signal_to_any_rank_saves(anekit, mpirun, tmp_path):
    run = speck_run(anekit, tmp_path, steps=10**8)
    with run.started(launcher=[*mpirun, "-n", "2"]) as process:
        run.wait_for_step(process, 3)
        os.kill(ranks_of(process)[1], signal.SIGTERM)
        process.communicate(timeout=60)

    done = len(run.metrics())
    summary = run.having("--steps", done + 1)("--resume")
    assert summary["resumed_from"] == done
    assert "from here on, processes is 1; it was 2" in summary["notes"]


def test_an_error_of_one_rank_ends_the_job(anekit, mpirun, tmp_path):
    run = speck_run(anekit, tmp_path, steps=1)
    run()
    assert "already holds a run" in launch(mpirun, run, status=2)


def test_ranks_that_differ_are_refused(anekit, mpirun, tmp_path):
    run = speck_run(anekit, tmp_path, steps=1)
    first = ["-n", "1", str(anekit.path), *run.arguments("--seed", 1), ":", "-n", "1"]
    with run.started(launcher=[*mpirun, *first]) as process:
        assert "not the same in every process" in process.communicate(timeout=60)[1]
    assert not run.out.exists()


def test_a_build_without_mpi_refuses_a_launcher(anekit, tmp_path):
    (tmp_path / "bin").mkdir()
    alone = replace(anekit, path=shutil.copy(anekit.path, tmp_path / "bin"))
    run = speck_run(alone, tmp_path, steps=1)

    assert "without MPI" in run.refusal(env={"OMPI_COMM_WORLD_SIZE": "2"})
    assert run(env={"OMPI_COMM_WORLD_SIZE": "1"})["processes"] == 1
