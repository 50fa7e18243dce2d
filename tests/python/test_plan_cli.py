"""`plan` as a user meets it: reports, tables, the page, and names that try to be more than text."""

import json
import shutil
import subprocess
from html.parser import HTMLParser

import pytest

from support.planned import conv_chain, interrupted
from support.raw_package import write_named_package

HEADER = "id\tchip\tos\tfamily\tparams\tlatency_us\twatts\tapi\tsource\tflags\n"
HOSTILE = [
    b"</script><img src=x>",
    b"<!--<script>\"'&amp;@PLAN@",
    b"\x1b[2J\x07\nlatency  0 us",
    b"bad\xff\xc0 \xc2\x9b \xe2\x80\xa8",
    b"%s%n\\u003c__proto__",
]


def row(name, depth, latency="-", chip="M4"):
    params = f"n=1 c=512 h=32 w=32 k=1 depth={depth} prec=fp16 weights=distinct io=fp16"
    return f"{name}\t{chip}\t-\tconv_chain\t{params}\t{latency}\t-\tinmem\t-\t-\n"


class Page(HTMLParser):
    """The elements of a page, its text outside scripts, and the plan that it holds."""

    def __init__(self, text):
        super().__init__()
        self.elements, self.text, self.plan = [], "", None
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
        elif self.elements[-1][1].get("id") == "plan":
            self.plan = json.loads(data)

    def count(self, tag):
        return sum(name == tag for name, _ in self.elements)


def test_the_parts_of_a_plan_add_up(anekit, tmp_path):
    report = anekit.json("plan", interrupted("asin").save(tmp_path), "--chip", "M2 Pro")
    assert (report["evidence"], report["chip"], report["engines"]) == ("predicted", "M2 Pro", 1)
    assert [segment["engine"] for segment in report["segments"]] == ["ane", "cpu", "ane"]
    assert [layer["sources"] for layer in report["layers"]] == [[], [0], [1]]
    latency = report["latency_us"]
    assert report["latency_low_us"] < latency < report["latency_high_us"]
    assert sum(segment["latency_us"] for segment in report["segments"]) == pytest.approx(latency)
    assert sum(report["time_by_bound_us"].values()) == pytest.approx(latency)
    assert report["energy_mj"] == pytest.approx(report["watts"] * latency / 1000)


def test_the_search_for_advice_leaves_the_plan_as_it_is(anekit, corpus):
    model = corpus / "corpus" / "mil" / "silero-vad"
    alone, advised = anekit.json("plan", model, "--no-advice"), anekit.json("plan", model)
    assert alone["segments"] == advised["segments"]
    lines = [[layer["line"] for layer in report["layers"]] for report in (alone, advised)]
    assert lines[0] == lines[1]


def test_the_report_stays_short_unless_it_is_verbose(anekit, tmp_path):
    model = conv_chain(128, (8, 32), 100).save(tmp_path)
    short = anekit("plan", model).stdout
    assert short.startswith("Predicted") and short.count("\n") < 50
    assert anekit("plan", model, "--verbose").stdout.count(" +relu") == 100


def test_all_chips_agree_with_each_alone(anekit, tmp_path):
    model = conv_chain(1024, (1, 32), 4).save(tmp_path)
    flags = ("--api", "coreml")
    chips = anekit.json("plan", model, "--chip", "all", *flags)["chips"]
    latencies = {plan["chip"]: plan["latency_us"] for plan in chips}
    assert {"M1", "M1 Ultra", "M4 Max", "M6"} <= latencies.keys()
    assert (
        latencies["M3 Max"] == anekit.json("plan", model, "--chip", "m3-max", *flags)["latency_us"]
    )
    assert latencies["M4"] != anekit.json("plan", model, "--chip", "m4")["latency_us"]
    assert "M5 Pro" in anekit("plan", model, "--chip", "all").stdout


def test_a_table_is_predicted_beside_its_measurements(anekit, tmp_path):
    table = tmp_path / "table.tsv"
    table.write_text(HEADER + row("shallow", 4) + row("deep", 32, 2000))
    report = anekit.json("plan", "--workloads", table)
    shallow, deep = report["workloads"]
    assert (shallow["id"], shallow["measured_latency_us"], shallow["engines"]) == (
        "shallow",
        None,
        1,
    )
    assert shallow["latency_us"] < deep["latency_us"] and shallow["watts"] > 0
    error = abs(deep["latency_us"] / deep["measured_latency_us"] - 1)
    assert report["accuracy"]["latency_median"] == pytest.approx(error)
    assert f"{100 * error:.1f}% at the median" in anekit("plan", "--workloads", table).stdout


def test_a_malformed_row_is_named_by_line(anekit, tmp_path):
    table = tmp_path / "table.tsv"
    table.write_text(HEADER + row("good", 4) + row("bad", "many"))
    result = anekit("plan", "--workloads", table, "--json", status=2)
    assert "table.tsv:3" in result.stderr and result.stdout == ""


def test_a_fit_changes_the_plans_that_load_it(anekit, tmp_path):
    table, costs = tmp_path / "slow.tsv", tmp_path / "costs.json"
    table.write_text(HEADER + "".join(row(f"r{d}", d, 300 + 60 * d) for d in (2, 8, 16, 32, 64)))
    fit = anekit.json("plan", "--fit", table, "-o", costs)
    assert fit["accuracy"]["latency_median"] < fit["accuracy_before"]["latency_median"] / 2
    again = anekit.json("plan", "--workloads", table, "--costs", costs)
    assert again["accuracy"] == pytest.approx(fit["accuracy"], abs=1e-3)
    plan = ("plan", conv_chain(512, (32, 32), 24).save(tmp_path / "model"), "--chip", "m4")
    assert (
        anekit.json(*plan, "--costs", costs)["latency_us"] > anekit.json(*plan)["latency_us"] * 1.3
    )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "one of MODEL"),
        ("MODEL --workloads t.tsv", "takes no MODEL"),
        ("--fit t.tsv", "needs -o"),
        ("--workloads t.tsv -o f", "needs --fit"),
        ("--workloads t.tsv --html f", "is for a MODEL"),
        ("--workloads t.tsv --cross-validate day", "not 'day'"),
        ("MODEL --chip all --html f", "one chip"),
        ("MODEL --chip m9", "m9"),
        ("MODEL --api fax", "fax"),
        ("MODEL --costs absent.json", "absent.json"),
    ],
)
def test_bad_usage_is_explained(anekit, tmp_path, words, message):
    conv_chain(16, (4, 4), 1).save(tmp_path / "MODEL")
    assert message in anekit("plan", *words.split(), status=2, cwd=tmp_path).stderr


@pytest.mark.parametrize("group", ["source", "workload"])
def test_cross_validation_needs_something_to_fit(anekit, tmp_path, group):
    header = "chip\tfamily\tparams\tapi\tlatency_us\n"
    (tmp_path / "t.tsv").write_text(header + "M4\tconv_chain\th=8 w=8 c=64\tinmem\t500\n" * 2)
    result = anekit("plan", "--workloads", tmp_path / "t.tsv", "--cross-validate", group, status=2)
    assert f"one {group}" in result.stderr


def test_the_page_holds_the_plan_and_the_findings_and_loads_nothing(anekit, tmp_path):
    model = interrupted("tan").save(tmp_path / "model")
    report = anekit.json("plan", model, "--html", tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text("ascii")
    page = Page(text)
    assert report.items() <= page.plan.items()
    assert page.plan["findings"] == anekit.json("check", model, status=1)["findings"] != []
    assert not any({"src", "href"} & attributes.keys() for _, attributes in page.elements)
    assert not any(word in text for word in ("innerHTML", "url(", "@import", "fetch(", ".js@"))


@pytest.fixture
def hostile_model(tmp_path):
    return write_named_package(tmp_path / "<b>'\".mlpackage", HOSTILE)


def test_names_stay_text(anekit, hostile_model, tmp_path):
    output = anekit("plan", hostile_model, "-v", "--html", tmp_path / "page.html").stdout
    assert all(
        character.isprintable() for character in output.replace("\u2028", "").replace("\n", "")
    )
    assert "\ufffd" not in output and "\nlatency  0 us" not in output
    page = Page((tmp_path / "page.html").read_text("ascii"))
    assert (page.count("script"), page.count("img"), page.count("b")) == (2, 0, 0)
    expected = [name.replace(b"\xff\xc0", b"??").decode() for name in HOSTILE]
    for report in (page.plan, anekit.json("plan", hostile_model)):
        assert [layer["name"] for layer in report["layers"]] == expected


@pytest.mark.long
def test_a_browser_draws_the_page_with_names_as_text(anekit, hostile_model, tmp_path):
    browser = shutil.which("chromium")
    if browser is None:
        pytest.skip("needs chromium")
    path = tmp_path / "page.html"
    anekit("plan", hostile_model, "--html", path)
    flags = ["--headless", "--no-sandbox", "--disable-background-networking", "--dump-dom"]
    command = [browser, *flags, f"--user-data-dir={tmp_path / 'profile'}", path.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, check=True, text=True).stdout)
    assert (page.count("svg"), page.count("script"), page.count("img")) == (3, 2, 0)
    assert HOSTILE[0].decode() in page.text and "Remedy" in page.text
