"""Apple's compiler and the loading of an HWX file, against the stand-in."""

import json

import numpy as np
import pytest

INSTALL = ("--engine", "ane", "--install")


@pytest.fixture
def mul(corpus):
    return corpus / "corpus/hwx/h13/mul_c64_macos12.hwx"


@pytest.fixture
def m1(tmp_path):
    (tmp_path / "home").mkdir()
    return {"ANEKIT_STANDIN_CHIP": "m1", "ANEKIT_STANDIN_HOME": str(tmp_path / "home")}


def test_an_installed_program_runs_and_is_removed(standin, mul, m1, tmp_path):
    env = m1 | {"ANEKIT_STANDIN_REPORT": str(tmp_path / "counts.json")}
    a = np.arange(64, dtype=np.float16).reshape(64, 1, 1)
    outputs = standin.run_model(
        mul,
        {"image": a, "image2": 1 - a % 3},
        "--install",
        "--repeat",
        3,
        engine="ane",
        env=env,
        umask=0o077,
    )
    assert np.array_equal(outputs["probs"][0], a * (1 - a % 3))
    assert json.loads((tmp_path / "counts.json").read_text())["evaluations"] == 3
    assert list((tmp_path / "home/installed").iterdir()) == []
    assert standin.json("run", mul, "--random-inputs", *INSTALL, env=m1)["engine"] == "ane-standin"


@pytest.mark.parametrize("flags", [INSTALL[:2], INSTALL[2:]], ids=["engine", "install"])
def test_the_hardware_takes_both_flags(standin, mul, m1, tmp_path, flags):
    assert "needs root" in standin("run", mul, "--random-inputs", *flags, env=m1, status=2).stderr
    assert not (tmp_path / "home/installed").exists()


def test_a_cache_that_cannot_be_written_explains_root(standin, mul, m1, tmp_path):
    (tmp_path / "home/installed").touch()
    assert "sudo" in standin("run", mul, "--random-inputs", *INSTALL, env=m1, status=1).stderr


@pytest.mark.parametrize(
    ("setting", "value", "message"),
    [
        ("CHIP", "m4", "the program is for h13"),
        ("HIDE", "_ANEClient", "+[_ANEClient sharedConnection]"),
        ("FAULT", "NO_RESOURCES", "load"),
    ],
)
def test_failures_leave_nothing_behind(standin, mul, m1, tmp_path, setting, value, message):
    env = m1 | {f"ANEKIT_STANDIN_{setting}": value}
    assert message in standin("run", mul, "--random-inputs", *INSTALL, env=env, status=1).stderr
    assert list((tmp_path / "home").rglob("model.hwx")) == []


def test_a_program_with_hazards_stays_off_the_hardware(standin, mul, m1, tmp_path):
    standin("hwx", "patch", mul, "src2.l2_base=0", "-o", tmp_path / "bad.hwx")
    result = standin("run", tmp_path / "bad.hwx", "--random-inputs", *INSTALL, env=m1, status=1)
    assert "not put on the hardware" in result.stderr


@pytest.fixture
def model(tmp_path):
    (tmp_path / "model.mil").write_text(
        """program(1.3) {
    func main<ios18>(tensor<fp16, [1, 8, 4, 5]> x) {
        tensor<fp16, [1, 8, 4, 5]> y = tanh(x = x)[name = string("y")];
    } -> (y);
}"""
    )
    return tmp_path / "model.mil"


def test_apples_compiler_gets_the_program_and_the_target(standin, model, tmp_path):
    path = tmp_path / "apple.hwx"
    report = standin.json("compile", model, "--apple", "--chip", "m2", "-o", path)
    assert report["evidence"] == "apple-compiler"
    dump = standin.json("hwx", "dump", path)
    assert "stand-in for h14" in dump["identification"]
    assert [(t["name"], t["shape"]) for t in dump["tensors"]] == [(n, [1, 8, 4, 5]) for n in "xy"]


def test_apples_refusal_is_reported(standin, model, tmp_path):
    env = {"ANEKIT_STANDIN_REFUSE_OPS": "tanh"}
    result = standin("compile", model, "--apple", "-o", tmp_path / "out.hwx", env=env, status=1)
    assert "Apple's compiler refused the program" in result.stderr
    assert not (tmp_path / "out.hwx").exists()
