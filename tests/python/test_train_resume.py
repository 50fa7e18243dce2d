"""Checkpoints: a run survives kills and full disks, and never harms another."""

import os
import random
import resource
import shutil
import signal
import time

import numpy as np
import pytest

from bench.paths import ROOT
from support.train_runs import CHECKPOINT, speck_run, tiny_run, write_speck, write_text

# Step 3 of speck_run, as the first release wrote it.
VERSION_1 = ROOT / "tests/data/checkpoint_v1.safetensors"


def assert_same_outcome(run, expected):
    assert run.read() == expected.read()
    assert run.read("model.safetensors") == expected.read("model.safetensors")
    assert run.history() == expected.history()
    assert [path.name for path in sorted(run.files())] == [
        path.name for path in sorted(expected.files())
    ]


def stop_in_a_write(run, process):
    """Looks only while the run stands still, so that a write cannot end before the kill."""
    stale = set(run.out.rglob(".*.tmp"))
    while process.poll() is None:
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.001)
        if set(run.out.rglob(".*.tmp")) - stale:
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.0005)


def kill_and_resume(run, steps, kills):
    """Returns how many of the kills came in the middle of writing a file."""
    expected = run.into("unbroken")
    expected()
    rng = random.Random(0)
    in_a_write = 0
    for step in [0, *sorted(rng.sample(range(1, steps - 1), kills - 1))]:
        with run.started("--resume") as process:
            run.wait_for_step(process, step)
            if step % 2 == 0:
                time.sleep(rng.uniform(0, 0.02))
            else:
                stop_in_a_write(run, process)
        assert process.returncode in (0, -signal.SIGKILL)
        in_a_write += any(run.out.rglob(".*.tmp"))
        if process.returncode == 0:
            break
    run("--resume")
    assert_same_outcome(run, expected)
    return in_a_write


def test_a_run_killed_at_random_moments_ends_in_the_same_bits(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=30).having("--save-every", 2)
    assert kill_and_resume(run, 30, kills=10) > 0


@pytest.mark.parametrize("flags", [("--engine", "sim"), ("--lora-rank", 2), ("--accumulate", 3)])
def test_so_do_other_kinds_of_run(anekit, tmp_path, flags):
    run = speck_run(anekit, tmp_path, steps=120).having("--save-every", 7).having(*flags)
    kill_and_resume(run, 60, kills=3)


@pytest.mark.long
def test_many_kills_with_a_save_at_every_step(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=200).having("--save-every", 1).having("--threads", 2)
    assert kill_and_resume(run, 200, kills=80) > 10


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_saves(anekit, tmp_path, number):
    run = speck_run(anekit, tmp_path, steps=10**8)
    with run.started() as process:
        run.wait_for_step(process, 3)
        process.send_signal(number)
        assert "--resume" in process.communicate(timeout=60)[0]
    assert process.returncode == -number

    done = len(run.metrics())
    anekit("generate", run.out, "--tokens", 1, "-n", 1)
    summary = run.having("--steps", done + 2)("--resume")
    assert summary["resumed_from"] == done
    assert [line["step"] for line in run.metrics()] == list(range(1, done + 3))


def test_one_ctrl_c_that_arrives_several_times_still_saves(anekit, tmp_path):
    """As it does under `timeout`, which passes on what the terminal has also sent."""
    run = tiny_run(anekit, tmp_path, steps=10**8)
    with run.started() as process:
        run.wait_for_step(process, 2)
        deadline = time.monotonic() + 0.02
        while True:
            process.send_signal(signal.SIGINT)
            if time.monotonic() > deadline:
                break
        assert "--resume" in process.communicate(timeout=60)[0]
    assert process.returncode == -signal.SIGINT


def test_closed_streams_do_not_spill_into_the_metrics(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path)
    run(preexec_fn=lambda: (os.close(0), os.close(2)))
    assert [line["step"] for line in run.metrics()] == [1, 2, 3, 4]


def test_a_run_killed_before_its_first_save_starts_again(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=5)
    with run.having("--steps", 10**8).started() as process:
        run.wait_for_step(process, 9)

    assert "already holds a run" in run.refusal()
    assert run("--resume")["resumed_from"] == 0
    run.into("unbroken")()
    assert_same_outcome(run, run.into("unbroken"))


def test_lost_exports_and_a_torn_line_are_mended(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path)
    run()
    shutil.copytree(run.out, run.into("whole").out)
    for name in ("model.safetensors", "tokenizer.json", "loss.svg"):
        (run.out / name).unlink()
    with (run.out / "metrics.jsonl").open("a") as metrics:
        metrics.write('{"step": 5, "loss": 1}\n{"step": 6, "lo')

    run("--resume")
    assert_same_outcome(run, run.into("whole"))


def file_size_limit(size):
    return lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))


@pytest.mark.parametrize("room", [2000, 1_000_000], ids=["for metrics", "for the checkpoint"])
def test_a_full_disk_keeps_the_last_checkpoint(anekit, tmp_path, room):
    run = tiny_run(anekit, tmp_path)
    run()
    saved, names = run.read(), set(run.files())
    longer = run.having("--steps", 20)
    failure = anekit(*longer.arguments("--resume"), status=1, preexec_fn=file_size_limit(room))

    assert "cannot write" in failure.stderr
    assert "the checkpoint of step 4 is intact" in failure.stderr
    assert (run.read(), set(run.files())) == (saved, names)
    assert len(run.metrics()) > 4
    assert longer("--resume")["resumed_from"] == 4
    assert [line["step"] for line in run.metrics()] == list(range(1, 21))


def test_divergence_keeps_the_last_checkpoint(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=2)
    run()
    saved = run.read()
    wild = run.having("--steps", 100).having("--lr", 1e6).having("--weight-decay", 1000)
    failure = anekit(*wild.arguments("--resume"), status=1)

    assert "step 2 is intact" in failure.stderr
    assert run.read() == saved


def test_a_run_replaces_another_only_when_told_to(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=3)
    run("--lora")
    (run.out / "notes.txt").write_text("mine")
    assert "--overwrite" in run.refusal()
    assert "only one" in run.refusal("--resume", "--overwrite")

    run.having("--steps", 2)("--overwrite")
    assert len(run.metrics()) == 2
    assert not (run.out / "adapter").exists()
    assert (run.out / "notes.txt").read_text() == "mine"

    (run.out / CHECKPOINT).unlink()
    assert "holds model.safetensors" in run.refusal("--resume")
    assert "would write over it" in run.having("--model", run.out).refusal("--overwrite")


def test_two_processes_cannot_share_a_folder(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=10**8)
    with run.started() as process:
        run.wait_for_step(process, 1)
        process.send_signal(signal.SIGSTOP)
        for flags in [(), ("--resume",), ("--overwrite",)]:
            assert "another process" in anekit(*run.arguments(*flags), status=2).stderr


def test_a_checkpoint_of_another_run_is_refused(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path)
    run()
    other_text = write_text(tmp_path / "other.txt", seed=1)
    changes = {
        ("--preset", "stories15m"): "another model: its width is",
        ("--data", other_text): "other data",
        ("--seq", 8): "its seq is 16, not 8",
        ("--seed", 5): "its seed is 0, not 5",
        ("--steps", 3): "at step 4, beyond",
    }
    for change, complaint in changes.items():
        assert complaint in run.having(*change).refusal("--resume")
    assert "another model" in speck_run(anekit, tmp_path, steps=9).refusal("--resume")


def test_so_is_one_of_other_weights_or_adapters(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=2)
    run("--lora", "--lora-targets", "q,v")
    twin = write_speck(tmp_path / "twin.bin", stride=38)

    assert "another model: its weights" in run.having("--model", twin).refusal("--resume")
    assert "q,v, not q" in run.refusal("--resume", "--lora-targets", "q")
    assert "lora-rank is 8, not 2" in run.refusal("--resume", "--lora-rank", 2)
    assert run.having("--steps", 3)("--resume")["trained_parameters"] == 4 * 8 * 4


def test_other_changes_are_followed_and_told(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=2)
    run("--clip", 0.5)
    notes = run.having("--steps", 4).having("--lr", 0.001)("--resume")["notes"]

    assert [note for note in notes if note.startswith("from here on")] == [
        "from here on, steps is 4; it was 2",
        "from here on, lr is 0.001; it was 0.01",
    ]
    assert run.metrics()[-1]["lr"] < 0.001


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda content: content[:-1], "the file is cut"),
        (lambda content: b"", "not safetensors"),
        (lambda content: content[:-9] + bytes([content[-9] ^ 1]) + content[-8:], "checksum"),
        (lambda content: content.replace(b'position\\":4', b'position\\":6'), "checksum"),
        (lambda content: content.replace(b'checkpoint":"1', b'checkpoint":"2'), "version 2"),
        (lambda content: content.replace(b"anekit_", b"others_"), "not a checkpoint"),
    ],
)
def test_a_damaged_checkpoint_is_refused(anekit, tmp_path, damage, complaint):
    run = speck_run(anekit, tmp_path, steps=2)
    run()
    (run.out / CHECKPOINT).write_bytes(damage(run.read()))

    assert complaint in run.refusal("--resume")


def test_a_checkpoint_of_version_1_still_resumes(anekit, tmp_path):
    fresh = speck_run(anekit, tmp_path, steps=3)
    fresh()
    old = fresh.into("old")
    old.out.mkdir()
    shutil.copy(VERSION_1, old.out / CHECKPOINT)
    for run in (fresh, old):
        assert run.having("--steps", 6)("--resume")["resumed_from"] == 3

    np.testing.assert_allclose(old.weights(), fresh.weights(), atol=1e-5)
