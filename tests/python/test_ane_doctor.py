"""`doctor`, the self-test behind `auto`, refused ops and power: off a Mac, and on the stand-in."""

import json
import resource
import signal
import sys
from pathlib import Path

import numpy as np
import pytest

from support.mil_text import Program

ANE = "ane-standin"
SHAPE = (1, 256, 4, 128)
ESSENTIAL_COMPILES = 5
off_a_mac = pytest.mark.skipif(sys.platform == "darwin", reason="this is a Mac")


def network(folder, middle, shape=SHAPE):
    """Convolutions that are worth a dispatch, on each side of the ops in `middle`."""
    random = np.random.default_rng(0)
    program = Program()
    x = program.input(shape, name="x")
    for op in [None, None, *middle, None, None]:
        weight = random.normal(0, shape[1] ** -0.5, (shape[1], shape[1], 1, 1))
        x = program.conv(x, weight) if op is None else program.same(op, x, name=f"the_{op}")
    return program.returns(x).save(folder)


class Mac:
    """One stand-in machine, whose caches outlast each process."""

    def __init__(self, standin, folder):
        self.standin = standin
        self.cache = folder / "cache"
        self.report = folder / "report.json"
        (folder / "home").mkdir()
        self.env = {
            "ANEKIT_CACHE_DIR": str(self.cache),
            "ANEKIT_STANDIN_HOME": str(folder / "home"),
            "ANEKIT_STANDIN_REPORT": str(self.report),
        }

    def __call__(self, *args, status=0, **settings):
        env = {f"ANEKIT_STANDIN_{name.upper()}": str(value) for name, value in settings.items()}
        return self.standin(*args, status=status, env={**self.env, **env})

    def json(self, *args, **settings):
        return json.loads(self(*args, "--json", **settings).stdout)

    def run(self, model, *args, **settings):
        return self.json("run", model, "--random-inputs", *args, **settings)

    def compiles(self):
        """In the latest process."""
        return json.loads(self.report.read_text())["compiles"]

    def learnt_file(self):
        (path,) = self.cache.iterdir()
        return path


@pytest.fixture
def mac(standin, tmp_path):
    return Mac(standin, tmp_path)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return network(tmp_path_factory.mktemp("model"), ["relu", "abs", "sigmoid", "tanh", "square"])


def outcomes(report, engine=ANE):
    return {test["name"]: test["outcome"] for test in report["tests"] if test["engine"] == engine}


@off_a_mac
def test_off_a_mac_ane_is_an_error_and_auto_is_cpu(anekit, model):
    failure = anekit("run", model, "--random-inputs", "--engine", "ane", status=1)
    assert "macOS 15" in failure.stderr
    report = anekit.json("run", model, "--random-inputs", "--power", 1)
    assert (report["engine"], list(report["placement"]), report["notes"]) == ("cpu", ["cpu"], [])
    assert report["watts"] is None


@off_a_mac
def test_no_setting_leads_the_shipped_tool_to_the_stand_in(anekit, standin):
    libraries = str(standin.path.parent / "standin")
    env = {"LD_LIBRARY_PATH": libraries, "ANEKIT_STANDIN_SYSTEM_VERSION": "26.0"}
    report = anekit.json("doctor", env=env)
    assert report["healthy"]
    assert report["auto"]["engine"] == "cpu"
    assert [engine["available"] for engine in report["engines"]] == [False, True, True]
    assert {test["engine"] for test in report["tests"]} == {"sim"}
    assert report["methods"] == []
    assert b"STANDIN" not in anekit.path.read_bytes()


@pytest.mark.parametrize("settings", [{}, {"shuffle": 1, "widen": 2, "system_version": 15}])
def test_doctor_passes_and_says_that_it_is_a_stand_in(mac, settings):
    report = mac.json("doctor", **settings)
    assert report["healthy"]
    assert report["auto"] == {"engine": ANE, "problem": None}
    assert "stand-in" in report["machine"]["processor"]
    assert report["machine"]["ane_architecture"].startswith("h16")
    assert set(outcomes(report).values()) == {"exact"}
    assert len(outcomes(report)) == len(outcomes(report, "sim")) > 20
    assert all(method["encoding"] for method in report["methods"] if method["required"])


def test_doctor_prints_one_block(mac):
    text = mac("doctor").stdout
    assert text.startswith("```") and text.endswith("```\n") and text.count("```") == 2
    assert "-[_ANEInMemoryModel evaluateWithQoS:options:request:error:]  B" in text


def test_doctor_names_the_feature_that_is_wrong_or_refused(mac):
    report = mac.json("doctor", status=1, miscompute="tile", refuse_ops="concat")
    bad = {name: outcome for name, outcome in outcomes(report).items() if outcome != "exact"}
    assert bad == {"tile": "wrong", "concat": "failed"}
    (message,) = [test["message"] for test in report["tests"] if test["outcome"] == "failed"]
    assert "CompilationFailure" in message
    assert report["auto"]["engine"] == ANE


def test_doctor_says_when_surfaces_must_be_equal(mac):
    report = mac.json("doctor", equal_sizes=1)
    noted = [test["name"] for test in report["tests"] if "equal sizes" in (test["message"] or "")]
    assert noted == ["unequal-sizes"]


def test_doctor_stops_when_nothing_runs(mac):
    report = mac.json("doctor", status=1, virtual_machine=2)
    assert set(outcomes(report).values()) == {"failed", "skipped"}
    assert "virtual machine" in report["auto"]["problem"]


def test_doctor_lists_what_an_update_removed(mac):
    result = mac("doctor", status=1, hide="loadWithQoS:options:error:,purgeCompiledModel")
    assert "loadWithQoS:options:error:]  ABSENT, and required" in result.stdout
    assert "purgeCompiledModel]  absent, not required" in result.stdout


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"hide": "_ANERequest"}, "no class _ANERequest"),
        ({"hide": "unloadWithQoS:error:"}, "no method -[_ANEInMemoryModel unloadWithQoS:error:]"),
        ({"system_version": 14}, "needs macOS 15"),
        ({"virtual_machine": 1}, "no Neural Engine in this virtual machine"),
    ],
)
def test_without_the_engine_auto_says_why_and_ane_fails(mac, model, settings, cause):
    report = mac.run(model, **settings)
    assert report["engine"] == "cpu"
    assert cause in report["notes"][0]
    assert (
        cause in mac("run", model, "--random-inputs", "--engine=ane", status=1, **settings).stderr
    )


def test_optional_methods_are_optional(mac, model):
    hidden = "localModelPath,compiledModelExists,purgeCompiledModel,_ANEDeviceInfo"
    assert list(mac.run(model, hide=hidden)["placement"]) == [ANE]


def test_auto_tests_once_for_each_build_of_the_system(mac, model):
    def evaluations(**settings):
        assert list(mac.run(model, **settings)["placement"]) == [ANE]
        return json.loads(mac.report.read_text())["evaluations"]

    assert evaluations() > 1
    assert mac.compiles() == ESSENTIAL_COMPILES + 1
    assert evaluations() == 1
    assert mac.compiles() == 0
    assert evaluations(system_build="next") > 1
    assert evaluations(chip="m1") > 1


def test_auto_distrusts_wrong_answers_until_doctor_passes(mac, model):
    result = mac("run", model, "--random-inputs", miscompute="all")
    assert "failed its self-test" in result.stderr
    assert "on cpu" in result.stdout and ANE not in result.stdout
    assert mac.run(model)["engine"] == "cpu"
    assert mac.run(model, "--engine=ane")["engine"] == ANE
    mac("doctor")
    assert mac.run(model)["engine"] == ANE


def test_a_passing_failure_of_the_self_test_is_not_kept(mac, model):
    assert "no room" in mac.run(model, pool=0)["notes"][0]
    assert mac.run(model)["engine"] == ANE


def test_explicit_ane_names_the_refused_op(mac, model):
    line = 1 + next(
        number
        for number, text in enumerate((model / "model.mil").read_text().split("\n"))
        if "the_tanh =" in text
    )
    for is_known in (False, True):
        error = mac("run", model, "--random-inputs", "--engine=ane", status=1, refuse_ops="tanh")
        assert f"line {line}: tanh 'the_tanh'" in error.stderr
        assert "CompilationFailure" in error.stderr
        assert (mac.compiles() == 1) == is_known


def test_auto_moves_refused_ops_to_cpu_and_remembers(mac, model, tmp_path):
    first = mac.run(model, "-o", tmp_path / "auto", refuse_ops="abs,tanh")
    assert sorted(note.split(": ")[1] for note in first["notes"]) == [
        "abs 'the_abs'",
        "tanh 'the_tanh'",
    ]
    assert 2 <= first["placement"]["cpu"] <= 3
    assert first["placement"][ANE] >= 4

    mac.run(model, "-o", tmp_path / "cpu", "--engine=cpu")
    (actual,), (expected,) = (map(np.load, (tmp_path / name).iterdir()) for name in ("auto", "cpu"))
    assert np.abs(actual - expected).max() < 0.02 * np.abs(expected).max()

    second = mac.run(model, refuse_ops="abs,tanh")
    assert (second["placement"], second["notes"]) == (first["placement"], first["notes"])
    assert mac.compiles() == 0

    # The same op in another model is known too, but not on another build of the system.
    other = network(tmp_path / "other", ["tanh"])
    assert len(mac.run(other)["notes"]) == 1
    assert mac.run(other, system_build="next")["notes"] == []

    assert mac.json("doctor")["cache"]["refusals"] == 2
    assert mac.json("doctor", "--forget")["cache"]["refusals"] == 0
    assert mac.run(model)["notes"] == []


def test_an_op_refused_only_in_company_is_blamed_only_there(mac, model, tmp_path):
    (note,) = mac.run(model, refuse_ops="abs+tanh")["notes"]
    assert "tanh 'the_tanh'" in note and "alone it compiles" in note
    assert mac.run(model, refuse_ops="abs+tanh")["notes"] == [note]
    assert mac.compiles() == 0
    assert mac.run(network(tmp_path / "other", ["tanh"]), refuse_ops="abs+tanh")["notes"] == []


def test_auto_moves_a_segment_that_will_not_load(mac, model):
    mac("doctor")
    report = mac.run(model, fault="TOO_LARGE")
    assert list(report["placement"]) == ["cpu"]
    assert "too large" in report["notes"][0]
    assert list(mac.run(model)["placement"]) == [ANE]


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: text.replace('"version": 1', '"version": 2'),
        lambda text: text.replace("macOS", "another"),
        lambda text: json.dumps({**json.loads(text), "learnt": [1]}),
        lambda text: "[]",
    ],
)
def test_a_damaged_or_foreign_cache_file_counts_as_empty(mac, model, damage):
    mac("run", model, "--random-inputs", miscompute="all")
    path = mac.learnt_file()
    path.write_text(damage(path.read_text()))
    assert mac.run(model)["engine"] == ANE
    assert json.loads(path.read_text())["learnt"] == {"self-test": "passed"}


def test_auto_works_where_nothing_can_be_stored(mac, model):
    mac.cache.write_text("a file, not a folder")
    (note,) = mac.run(model, refuse_ops="tanh")["notes"]
    assert "the_tanh" in note


def test_a_full_disk_fails_staging_and_leaves_nothing(mac, model):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    command = ("run", model, "--random-inputs", "--engine=ane")
    result = mac.standin(*command, status=1, env=mac.env, preexec_fn=limit_file_size)
    assert "cannot write" in result.stderr and "weight.bin" in result.stderr
    home = Path(mac.env["ANEKIT_STANDIN_HOME"])
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_run_reports_power_or_says_that_it_is_unavailable(mac, model):
    report = mac.run(model, "--engine=ane", "--power", 1, watts=4)
    assert report["watts"] == pytest.approx(4, rel=0.2)
    assert report["mj_per_run"] > 0
    result = mac("run", model, "--random-inputs", "--engine=ane", "--power", 1, watts=0)
    assert "power: unavailable" in result.stdout
    assert "did not move" in result.stderr
