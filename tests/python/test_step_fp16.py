"""Training in the Neural Engine's arithmetic follows training in fp32, thanks to loss scaling."""

import functools

import numpy as np
import pytest

from anekit import Tokenizer
from support.train_runs import Run, write_text
from support.trainer import Trainer

LOSS_TOLERANCE = 0.03
# Of the whole gradient's length, after up to 30 layers of the engine's tables and sums.
PRETRAINED_GRADIENT_TOLERANCE = 0.15
SHORT_STEPS = 6
LONG_STEPS = 300
# Single batches differ by more than whole runs do, since each run has its own spikes.
WINDOW = 50


def train(tool, folder, data, steps, *flags):
    flags = ("--preset", "tiny", "--data", data, "--steps", steps, "--threads", 1, *flags)
    run = Run(tool, folder / "run", (*flags, "--val-every", steps))
    summary = run(timeout=3600)
    return summary, np.array([line["loss"] for line in run.metrics()])


@pytest.fixture(scope="module")
def short_run(tmp_path_factory):
    data = write_text(tmp_path_factory.mktemp("data") / "data.txt")
    sizes = ("--seq", 32, "--batch", 4, "--val-tokens", 128)
    return lambda tool, engine: train(
        tool, tmp_path_factory.mktemp(engine), data, SHORT_STEPS, *sizes, "--engine", engine
    )


def test_a_few_steps_follow_cpu(short_run, anekit, standin):
    (_, expected), (summary, losses) = short_run(anekit, "cpu"), short_run(anekit, "sim")

    assert summary["ane_flop_share"] == 1
    assert expected[-1] < 0.9 * expected[0]
    np.testing.assert_allclose(losses, expected, rtol=LOSS_TOLERANCE)
    np.testing.assert_array_equal(short_run(standin, "ane")[1], losses)


def gradient_error(trainer, expected):
    """The distance between two trainers' gradients, relative to the second's length."""
    pairs = [(trainer.gradient(name), expected.gradient(name)) for name in expected.trained_names()]
    distance = sum(np.square(actual - wanted).sum() for actual, wanted in pairs)
    return np.sqrt(distance / sum(np.square(wanted).sum() for _, wanted in pairs))


def test_gradients_need_the_loss_scale():
    tokens = np.random.default_rng(0).integers(256, size=769)
    settings = [{"engine": "cpu"}, {"engine": "sim"}, {"engine": "sim", "loss_scale": 1.0}]
    trainers = [Trainer(preset="tiny", sequence=64, batch=12, **options) for options in settings]
    for trainer in trainers:
        trainer.accumulate(tokens[:-1], tokens[1:])
    expected, scaled, unscaled = trainers

    assert gradient_error(scaled, expected) < 0.03
    assert gradient_error(unscaled, expected) > 0.3


@pytest.fixture(scope="module")
def long_run(corpus, tmp_path_factory):
    @functools.cache
    def run(tool, *flags):
        data = corpus / "data/text/tinyshakespeare.txt"
        sizes = ("--seq", 64, "--batch", 12, "--val-tokens", 8192)
        folder = tmp_path_factory.mktemp("long")
        summary, losses = train(tool, folder, data, LONG_STEPS, *sizes, *flags)
        curve = np.append(losses.reshape(-1, WINDOW).mean(axis=1), summary["val_loss"])
        print(*flags, curve)
        return curve

    return run


@pytest.mark.long
@pytest.mark.parametrize(("tool", "engine"), [("anekit", "sim"), ("standin", "ane")])
def test_300_steps_stay_within_3_percent_of_cpu(tool, engine, long_run, anekit, request):
    losses = long_run(request.getfixturevalue(tool), "--engine", engine)
    np.testing.assert_allclose(losses, long_run(anekit, "--engine", "cpu"), rtol=LOSS_TOLERANCE)


@pytest.mark.long
def test_300_steps_without_loss_scaling_do_not(long_run, anekit):
    losses = long_run(anekit, "--engine", "sim", "--loss-scale", 1)
    assert losses[-1] > (1 + LOSS_TOLERANCE) * long_run(anekit, "--engine", "cpu")[-1]


@pytest.mark.long
@pytest.mark.unsanitized
@pytest.mark.parametrize(("name", "rank"), [("smollm2", 0), ("gpt2", 8)])
def test_pretrained_models_survive_fp16(name, rank, corpus, language_model):
    """Their first token's residual stream is in the thousands, and most tokens are unlikely."""
    model = language_model(name)
    text = (corpus / "data/text/tinyshakespeare.txt").read_text()[:1000]
    tokens = np.array(Tokenizer(model.folder).encode(text))[:33]
    expected, trainer = (
        Trainer(model=model.folder, engine=engine, sequence=32, batch=1, lora_rank=rank)
        for engine in ("cpu", "sim")
    )
    for each in (expected, trainer):
        each.accumulate(tokens[:-1], tokens[1:])

    error = gradient_error(trainer, expected)
    print(name, error)
    assert error < PRETRAINED_GRADIENT_TOLERANCE
    update = trainer.update(0)
    assert update.skipped is None
    assert update.loss == pytest.approx(expected.update(0).loss, rel=0.01)
