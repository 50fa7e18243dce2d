"""What a run of `anekit train` computes, prints and leaves."""

import contextlib
import math
import os
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest

from support.terminal import open_terminal
from support.train_runs import QUICK, Run, speck_run, tiny_run, write_text

SVG = "{http://www.w3.org/2000/svg}"


def test_a_run_learns_and_generate_reads_its_folder(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=80).into("é run")
    summary = run()
    metrics = run.metrics()

    assert [line["step"] for line in metrics] == list(range(1, 81))
    assert all(line["tokens_per_s"] > 0 for line in metrics)
    assert [line["step"] for line in metrics if "val_loss" in line] == [40, 80]
    assert summary["initial_val_loss"] == pytest.approx(math.log(256), abs=0.2)
    assert summary["val_loss"] == pytest.approx(metrics[-1]["val_loss"])
    assert summary["val_loss"] < 2.2
    assert summary["parameters"] < 1_000_000
    assert (summary["engine"], summary["ane_flop_share"], summary["finished"]) == ("cpu", 0, True)

    text = anekit.json("generate", run.out, "-p", "the ", "-n", 12, "--temperature", 0)["text"]
    assert len(text) == 12
    assert set(text) <= set((tmp_path / "data.txt").read_text())


def test_the_rate_warms_up_and_follows_a_cosine(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=14)
    run("--warmup", 4, "--final-lr", 0.002)

    climb = [0.01 * step / 4 for step in range(1, 5)]
    decay = [0.002 + 0.008 * (1 + math.cos(math.pi * step / 10)) / 2 for step in range(10)]
    assert [line["lr"] for line in run.metrics()] == pytest.approx(climb + decay)


def test_accumulating_equals_a_larger_batch(anekit, tmp_path):
    whole = speck_run(anekit, tmp_path, steps=8).having("--batch", 6)
    parts = whole.into("parts").having("--batch", 2).having("--accumulate", 3)
    half = whole.into("half").having("--batch", 3)

    assert parts()["val_loss"] == pytest.approx(whole()["val_loss"], rel=1e-5)
    half()
    np.testing.assert_allclose(parts.weights(), whole.weights(), atol=1e-5)
    assert np.abs(half.weights() - whole.weights()).max() > 1e-3


def test_the_seed_decides_everything_and_threads_nothing(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path)
    runs = [run, run.into("threads").having("--threads", 3), run.into("seed").having("--seed", 1)]
    for each in runs:
        each()

    assert runs[0].read() == runs[1].read()
    assert runs[0].read("model.safetensors") != runs[2].read("model.safetensors")


def test_validation_data_is_never_trained_on(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=12)
    text = (tmp_path / "data.txt").read_text()
    other = run.into("other").having("--data", tmp_path / "other.txt")
    (tmp_path / "other.txt").write_text(text[:-200] + "Z" * 200)

    assert run("--val-share", 0.1)["val_loss"] != other("--val-share", 0.1)["val_loss"]
    assert run.read("model.safetensors") == other.read("model.safetensors")


def test_a_separate_validation_file_or_none(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path)
    held_out = write_text(tmp_path / "held out.txt", 5, seed=1)
    summary = run("--val-data", held_out)
    assert summary["train_tokens"] == (tmp_path / "data.txt").stat().st_size + 1
    assert summary["val_tokens"] == held_out.stat().st_size + 1

    assert run("--val-share", 0, "--overwrite")["val_loss"] is None
    assert not any("val_loss" in line for line in run.metrics())


def test_the_curve_draws_both_losses(anekit, tmp_path):
    run = speck_run(anekit, tmp_path, steps=30)
    run("--val-every", 10)

    lines = ElementTree.parse(run.out / "loss.svg").getroot().iter(f"{SVG}polyline")
    training, validation = (
        np.array([point.split(",") for point in line.get("points").split()], float)
        for line in lines
    )
    losses = [line["loss"] for line in run.metrics()]
    assert np.corrcoef(training[:, 1], losses)[0, 1] == pytest.approx(-1, abs=1e-3)
    assert len(validation) == 4
    assert validation[-1, 0] == training[-1, 0]


def test_progress_is_calm_in_a_log(anekit, tmp_path):
    result = anekit(*speck_run(anekit, tmp_path, steps=200).arguments())

    lines = [line for line in result.stderr.splitlines() if line.startswith("step ")]
    assert 3 <= len(lines) < 20
    assert all(word in lines[-1] for word in ("200/200", "loss", "tokens/s", "left", "val_loss"))
    assert "\033" not in result.stderr
    assert "all on cpu" in result.stdout


def test_progress_on_a_terminal_ends_its_lines(anekit, tmp_path):
    reader, terminal = open_terminal()
    command = [anekit.path, *speck_run(anekit, tmp_path, steps=20).arguments()]
    subprocess.run(command, stdout=terminal, stderr=terminal, check=True)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError), open(reader, "rb", buffering=0) as stream:
        while part := stream.read(4096):
            shown += part

    assert b"\nfinished step 20 of 20" in shown


def test_the_simulated_engine_is_reported(anekit, tmp_path):
    summary = tiny_run(anekit, tmp_path, steps=2).having("--engine", "sim")()

    assert summary["engine"] == "sim"
    assert summary["ane_flop_share"] > 0.9


def test_trouble_during_a_run_is_told(anekit, tmp_path):
    run = tiny_run(anekit, tmp_path, steps=2).having("--engine", "sim")
    result = anekit(*run.arguments("--loss-scale", 2**-10), status=None)

    assert "vanish" in result.stderr.partition("steps: ")[2]


def test_a_large_preset_reads_bytes_unless_it_gets_tokens(anekit, tmp_path):
    summary = tiny_run(anekit, tmp_path, steps=1).having("--preset", "stories15m")()

    assert summary["initial_val_loss"] == pytest.approx(math.log(256), abs=0.5)
    assert "reads bytes" in summary["notes"][0]
    anekit("generate", tmp_path / "run", "-n", 2)


@pytest.mark.long
def test_a_large_preset_keeps_its_vocabulary_for_a_token_file(anekit, tmp_path):
    data = tmp_path / "tokens.bin"
    np.random.default_rng(0).integers(32000, size=500).astype("<u2").tofile(data)
    flags = ("--preset", "stories15m", "--data", data, "--steps", 1, "--seq", 16, "--batch", 1)
    summary = Run(anekit, tmp_path / "run", (*flags, *QUICK))()

    assert summary["parameters"] == 15_191_712
    assert summary["initial_val_loss"] == pytest.approx(math.log(32000), abs=0.5)
    anekit("generate", tmp_path / "run", "--tokens", 1, "-n", 2)


@pytest.mark.long
def test_tiny_learns_shakespeare(anekit, corpus, tmp_path):
    data = corpus / "data/text/tinyshakespeare.txt"
    flags = ("--preset", "tiny", "--data", data, "--steps", 2000, "--engine", "cpu")
    run = Run(anekit, tmp_path / "run", (*flags, "--val-tokens", 0, "--val-every", 2000))
    summary = run(timeout=1800)

    assert summary["step_tokens"] == 768
    assert summary["val_loss"] < 1.9
