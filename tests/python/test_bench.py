"""The benchmark harness runs both engines, and refuses to time a wrong result."""

import shutil

import numpy as np
import pytest

from bench.arrays import save_arrays
from bench.contender import BenchError
from bench.report import Options
from bench.suites import scaling, speed, train
from bench.workload import PRECISIONS, Chain, Workload

OPTIONS = Options(workloads=(), threads=1, rounds=2, seconds=0)


@pytest.fixture(scope="module")
def chain(tmp_path_factory):
    from bench.export import export
    from bench.networks import network

    workload = Workload(tmp_path_factory.mktemp("bench") / "chain")
    export(network("conv3x3-c10-9x7"), workload)
    return workload


def test_chain_names():
    assert Chain.from_name("conv3x3-c64-32x16").flops == 8 * 2 * 9 * 64 * 64 * 32 * 16
    assert Chain.from_name("conv3x5-c64-32x16") is None


@pytest.mark.parametrize(
    ("kernel", "share", "ratio", "expected"),
    [(1, 0.8, 1.06, "met"), (1, 0.8, 1.02, "MISSED"), (1, 0.95, 1.02, "met")]
    + [(1, 0.95, 0.99, "MISSED"), (3, 0.95, 1.2, "MISSED")],
)
def test_targets(kernel, share, ratio, expected):
    chain = Chain(kernel, 64, 64, 64)
    assert speed.judge(chain, 1.0, ratio, chain.flops / share)[-1] == expected


@pytest.mark.parametrize("shape", [scaling.deep, scaling.wide])
def test_generated_programs_run(shape, run_model, tmp_path):
    (tmp_path / "model.mil").write_text(shape(1))
    x = np.array([[1, 0, -2, 0.5]], np.float16)

    outputs = run_model(tmp_path, {"v0": x})

    np.testing.assert_allclose(outputs["v1"], x + np.tanh(0.25 + np.arange(4) / 16), atol=2e-3)


@pytest.mark.long
def test_both_engines_take_turns(chain):
    ours, peer = speed.race(chain, OPTIONS)

    assert peer.engine in PRECISIONS
    assert len(ours.times) == 6
    assert ours.process.returncode is not None


@pytest.mark.long
def test_a_wrong_result_is_not_timed(chain, tmp_path):
    wrong = Workload(shutil.copytree(chain.folder, tmp_path / "wrong"))
    save_arrays(wrong.expected_folder, {"y": np.flip(chain.expected()["y"], axis=1)})

    with pytest.raises(BenchError, match="anekit on wrong differs from PyTorch"):
        speed.race(wrong, OPTIONS)


@pytest.mark.long
def test_training_follows_pytorch_and_a_wrong_loss_is_noticed():
    ours, peer, _ = train.race("tiny", OPTIONS, modes=("eager",))

    assert len(ours.times) == len(peer.times) == 2
    assert ours.losses[-1] < ours.losses[0] - 10 * train.LOSS_TOLERANCE
    peer.losses[2] += 2 * train.LOSS_TOLERANCE
    with pytest.raises(BenchError, match="step 3 has loss"):
        ours.check_losses(peer)
