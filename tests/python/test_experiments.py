"""`anekit bench` at its tiny size, on cpu, sim and the stand-in. No test judges a time."""

import csv
import json
import signal
import subprocess

import pytest

BRIEF = ["--size", "tiny", "--time", "1e-4", "--power", "0.05", "--threads", "1"]
HASTY = [*BRIEF, "--warm-up", "1e-4"]
NAMES = [
    *("dispatch", "depth", "precision", "operands", "conv", "fusion"),
    *("geometry", "planes", "branches", "queue", "cpu", "power"),
]
COLUMNS = ["id", "chip", "os", "family", "params", "latency_us", "watts", "api", "source", "flags"]
RIGHT = ("exact", "close")


def points_of(report):
    return {point["id"]: point for each in report["experiments"] for point in each["points"]}


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        reader = csv.DictReader(file, delimiter="\t")
        assert reader.fieldnames == COLUMNS
        return {row["id"]: row for row in reader}


def settings(**values):
    return {f"ANEKIT_STANDIN_{name.upper()}": str(value) for name, value in values.items()}


@pytest.fixture(scope="module", params=["cpu", "sim", "ane-standin"])
def whole(request, anekit, tmp_path_factory):
    """The engine, the report and the folder of one run of every experiment."""
    engine = request.param
    tool = request.getfixturevalue("standin") if engine == "ane-standin" else anekit
    folder = tmp_path_factory.mktemp("my données")
    env = settings(report=folder / "totals.json")
    report = tool.json("bench", "--engine", engine, *HASTY, "-o", folder / "rows.tsv", env=env)
    return engine, report, folder


def test_list_names_every_experiment(anekit):
    assert [line.split()[0] for line in anekit("bench", "--list").stdout.splitlines()] == NAMES
    assert [each["name"] for each in anekit.json("bench", "--list")["experiments"]] == NAMES


def test_every_point_is_timed_checked_and_predicted(whole):
    engine, report, _ = whole
    assert (report["engine"], report["measured_on_ane"], report["failures"]) == (engine, False, 0)
    assert [each["name"] for each in report["experiments"]] == NAMES
    for name, point in points_of(report).items():
        is_cpu_twice = engine == "cpu" and point["label"].endswith("on cpu")
        if name == "power.1" or is_cpu_twice:
            assert (point["outcome"], point["latency_us"]) == ("skipped", None)
            continue
        assert point["outcome"] in RIGHT and point["error"] <= point["tolerance"], point
        assert point["oracle"] != point["engine"]
        assert 0 < point["latency_low_us"] <= point["latency_us"] <= point["latency_high_us"]
        assert point["runs"] >= 3 and point["predicted_latency_us"] > 0
    for each in report["experiments"]:
        assert each["predicted"]
        assert bool(each["measured"]) != (engine == each["name"] == "cpu")


def test_rows_are_single_calls_and_say_where_they_ran(whole):
    engine, report, folder = whole
    points = points_of(report)
    rows = rows_of(folder / "rows.tsv")
    unfit = {"fusion.2", "fusion.4", "power.1", "cpu.2", "cpu.4", "cpu.6", "cpu.8"}
    assert set(rows) == set(points) - unfit - {f"queue.{i}" for i in range(2, 7)}
    for name, row in rows.items():
        assert (row["chip"], row["api"], row["flags"]) == ("M4", "inmem", f"not_ane={engine}")
        assert (row["family"], row["params"]) == (points[name]["family"], points[name]["params"])
        assert float(row["latency_us"]) == pytest.approx(points[name]["latency_us"], abs=1e-3)
        assert f"engine {engine}" in row["source"]


def test_plan_reads_the_rows_and_predicts_the_same(anekit, whole):
    _, report, folder = whole
    result = anekit("plan", "--workloads", folder / "rows.tsv", "--json")
    planned = json.loads(result.stdout)
    assert "not measured on a Neural Engine" in result.stderr
    assert planned["not_ane_rows"] == len(planned["workloads"]) > 0
    for row in planned["workloads"]:
        predicted = points_of(report)[row["id"]]["predicted_latency_us"]
        assert row["latency_us"] == pytest.approx(predicted)


def test_power_comes_only_from_the_engines_meter(whole):
    engine, report, folder = whole
    rows = rows_of(folder / "rows.tsv")
    metered = {"power.2", "power.3"} if engine == "ane-standin" else set()
    assert {name for name, row in rows.items() if row["watts"] != "-"} == metered
    for point in report["experiments"][-1]["points"]:
        assert (point["watts"] is None) == ("unavailable" in (point["power_problem"] or ""))


@pytest.mark.parametrize("whole", ["ane-standin"], indirect=True)
def test_a_whole_run_stays_below_the_limit_on_compiles(whole):
    _, _, folder = whole
    assert 0 < json.loads((folder / "totals.json").read_text())["compiles"] < 100


def test_a_fit_to_another_engine_is_marked_for_good(anekit, tmp_path):
    rows, costs, again = tmp_path / "rows.tsv", tmp_path / "costs.json", tmp_path / "again.json"
    before = anekit.json("bench", "dispatch", "--engine", "cpu", *HASTY, "-o", rows)
    assert "describe no chip" in anekit("plan", "--fit", rows, "-o", costs).stderr
    assert json.loads(costs.read_text())["not_ane"] is True

    result = anekit("bench", "dispatch", "--engine", "cpu", *HASTY, "--costs", costs, "--json")
    assert "describe no chip" in result.stderr
    after = json.loads(result.stdout)
    assert after["experiments"][0]["predicted"] != before["experiments"][0]["predicted"]

    rows.write_text(rows.read_text().replace("not_ane=cpu", "-"))
    assert "warning" not in anekit("plan", "--fit", rows, "-o", again).stderr
    assert "not_ane" not in json.loads(again.read_text())
    anekit("plan", "--fit", rows, "--costs", costs, "-o", again)
    assert json.loads(again.read_text())["not_ane"] is True


def test_the_text_says_what_was_not_measured(anekit):
    result = anekit("bench", "power", "dispatch", "power", "--engine", "sim", *HASTY)
    for words in [
        "sim, which is NOT a Neural Engine",
        "Sizes are scaled down",
        "Measured on sim: power is unavailable.",
        "Predicted for M4: a call costs",
        "Published, at full size: about 90 us",
    ]:
        assert words in result.stdout
    assert [line.split()[0] for line in result.stderr.splitlines()] == [
        f"[{i}/6]" for i in range(1, 7)
    ]


@pytest.mark.parametrize(("chip", "label"), [("m1", "M1"), ("m5-max", "M5 Max"), ("m6", "M6")])
def test_other_chips(anekit, tmp_path, chip, label):
    rows = tmp_path / "rows.tsv"
    anekit("bench", "precision", "geometry", "--engine", "sim", "--chip", chip, *HASTY, "-o", rows)
    assert {row["chip"] for row in rows_of(rows).values()} == {label}


def test_quick_is_smaller_but_outlasts_the_clock_ramp(standin):
    report = standin.json("bench", "dispatch", "--quick", "--threads", "1")
    assert (report["engine"], report["size"]) == ("ane-standin", "tiny")
    assert all(point["warm_up_s"] > 0.3 for point in points_of(report).values())


@pytest.mark.parametrize(
    ("fault", "outcome", "struck"),
    [
        (settings(miscompute="relu"), "wrong", {"dispatch.1", "dispatch.2"}),
        (settings(refuse_ops="relu"), "failed", {"dispatch.1", "dispatch.2"}),
        (settings(fault="TIMEOUT:2:1"), "failed", {"dispatch.1"}),
    ],
)
def test_a_bad_point_is_reported_and_the_rest_go_on(standin, tmp_path, fault, outcome, struck):
    rows = tmp_path / "rows.tsv"
    arguments = ["dispatch", "planes", "--engine", "ane", *HASTY, "-o", rows, "--json"]
    result = standin("bench", *arguments, env=fault, status=1)
    report = json.loads(result.stdout)
    points = points_of(report)
    assert report["failures"] == len(struck)
    for name in struck:
        assert (points[name]["outcome"], points[name]["latency_us"]) == (outcome, None)
        assert f"error: {name}: " in result.stderr
    assert set(rows_of(rows)) == set(points) - struck
    assert [each["measured"] is None for each in report["experiments"]] == [True, False]


def test_every_check_can_fail_and_then_no_row_is_written(standin, tmp_path):
    rows = tmp_path / "rows.tsv"
    rows.write_text("earlier")
    env = settings(miscompute="all")
    report = standin.json("bench", "--engine", "ane", *HASTY, "-o", rows, env=env, status=1)
    for point in points_of(report).values():
        if point["family"] is not None and point["engine"] != "cpu":
            assert (point["outcome"], point["watts"]) == ("wrong", None), point
    assert rows.read_text() == "earlier"


def test_counters_that_stay_still_are_not_zero_watts(standin):
    result = standin("bench", "power", "--engine", "ane", *HASTY, env=settings(watts=0))
    assert "the energy counters did not move" in result.stdout
    assert "Measured on ane-standin: power is unavailable." in result.stdout


def test_ctrl_c_keeps_the_rows_so_far(standin, tmp_path):
    rows = tmp_path / "rows.tsv"
    # Only the signal can end power.2, which would read the meter for an hour.
    arguments = ["dispatch", "power", "depth", "--engine", "ane", "--size", "tiny", "--json"]
    times = ["--time", "1e-4", "--warm-up", "1e-4", "--power", "3600"]
    with subprocess.Popen(
        [standin.path, "bench", *arguments, *times, "-o", rows],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert any("power.2" in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        report = json.loads(process.communicate(timeout=120)[0])
    assert process.returncode == -signal.SIGINT
    assert report["interrupted"] and len(report["experiments"]) == 2
    assert points_of(report)["power.2"]["message"] == "interrupted"
    assert list(rows_of(rows)) == ["dispatch.1", "dispatch.2", "dispatch.3"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["dispatch", "speed"], "no experiment 'speed'; choose from dispatch, depth"),
        (["--size", "huge"], "use full, small or tiny"),
        (["--engine", "gpu"], "no engine 'gpu'"),
        (["--chip", "m99"], "unknown chip"),
        (["--time", "0"], "--time takes a number of seconds above 0"),
        (["--warm-up", "1e9"], "at most 3600"),
    ],
)
def test_bad_usage_measures_nothing(anekit, arguments, words):
    result = anekit("bench", *arguments, status=2)
    assert words in result.stderr and result.stdout == ""


def test_a_file_that_cannot_be_written_stops_the_run_at_once(anekit, tmp_path):
    result = anekit("bench", *HASTY, "-o", tmp_path / "absent" / "rows.tsv", status=1)
    assert "absent" in result.stderr and "[2/" not in result.stderr
