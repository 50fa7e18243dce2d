"""The cost model against the published measurements, the HWX compiler, and its own page."""

import re
import subprocess

import numpy as np
import pytest

from bench.paths import ROOT
from support.mil_text import Program

PAGE = (ROOT / "docs" / "cost-model.md").read_text(encoding="utf-8")
M4_PEAK_FLOPS = 19.4e12


def page_row(title, text=PAGE):
    """The cells after the first of the table row that starts with `title`."""
    (line,) = (line for line in text.splitlines() if line.startswith(f"| {title} |"))
    return [cell.strip(" `") for cell in line.split("|")[2:-1]]


def numbers(text):
    return [float(number) for number in re.findall(r"(?<![\w.])\d+(?:\.\d+)?(?:e-?\d+)?", text)]


def tool_output(anekit, name, *args):
    command = [anekit.path.with_name(name), *args]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def table(corpus):
    return corpus / "data" / "measurements.tsv"


def check_accuracy_row(title, accuracy):
    errors = [100 * accuracy[key] for key in ("latency_median", "latency_p90", "power_median")]
    splits = [accuracy["splits_right"], accuracy["split_rows"]]
    inside = 100 * accuracy["within_interval"] / accuracy["latency_rows"]
    assert numbers(" ".join(page_row(title))) == pytest.approx([*errors, *splits, inside], abs=0.9)


@pytest.mark.unsanitized
def test_held_out_rows_are_predicted_well(anekit, table):
    report = anekit.json("plan", "--workloads", table, "--from-priors", "--cross-validate=workload")
    held_out = report["cross_validation"]
    assert held_out["latency_median"] <= 0.08
    assert held_out["latency_p90"] <= 0.25
    assert held_out["power_median"] <= 0.20
    assert held_out["splits_right"] >= 0.9 * held_out["split_rows"] > 0
    assert all(row["watts"] > 0 for row in report["workloads"])
    check_accuracy_row("None", report["accuracy"])
    check_accuracy_row("By workload", held_out)


@pytest.mark.long
@pytest.mark.unsanitized
def test_the_page_gives_the_error_on_unseen_sources(anekit, table):
    report = anekit.json("plan", "--workloads", table, "--from-priors", "--cross-validate=source")
    check_accuracy_row("By source", report["cross_validation"])


@pytest.mark.unsanitized
def test_the_built_in_values_are_the_fit(anekit, table):
    built_in = (ROOT / "src" / "target" / "cost" / "fitted.def").read_text(encoding="utf-8")
    fitted = tool_output(anekit, "fit_costs", table)
    assert re.findall(r"\((\w+)", fitted) == re.findall(r"\((\w+)", built_in)
    # Another C library's logarithm may end the descent a step apart.
    assert numbers(fitted) == pytest.approx(numbers(built_in), rel=0.02, abs=0.006)


def test_predictions_ignore_what_was_measured(anekit, table, tmp_path):
    header, *rows = table.read_text(encoding="utf-8").splitlines()
    kept = [name in ("chip", "family", "params", "api") for name in header.split("\t")]
    rows = rows[::8]
    blank = [
        "\t".join(cell if keeps else "-" for cell, keeps in zip(row.split("\t"), kept, strict=True))
        for row in rows
    ]

    def predict(lines):
        (tmp_path / "rows.tsv").write_text("\n".join([header, *lines]), encoding="utf-8")
        report = anekit.json("plan", "--workloads", tmp_path / "rows.tsv")
        return [(row["latency_us"], row["watts"], row["engines"]) for row in report["workloads"]]

    assert predict(blank) == predict(rows)


def test_the_page_gives_the_predictions_for_m4(anekit, tmp_path):
    def plan(workload):
        family, params = workload.split(" ", 1)
        path = tmp_path / "row.tsv"
        path.write_text(f"chip\tapi\tfamily\tparams\nM4\tinmem\t{family}\t{params}\n")
        return anekit.json("plan", "--workloads", path)["workloads"][0]

    def us(workload):
        return plan(workload)["latency_us"]

    def rate(workload):
        return plan(workload)["flops"] / us(workload) * 1e6

    def fusion_gain(product):
        rows, _, columns = (int(size) for size in re.findall(r"=(\d+)", product))
        stages = [f"fused graph={op} rows={rows} cols={columns}" for op in ("bias", "relu")]
        fused = product.replace("matmul", "fused graph=matmul_bias_relu")
        return sum(map(us, [product, *stages])) / us(fused)

    figures = {
        "Deep fp16 chain, TFLOPS": lambda workload: rate(workload) / 1e12,
        "Its power, W": lambda workload: plan(workload)["watts"],
        "Deep W8A8 chain, TOPS": lambda workload: rate(workload) / 1e12,
        "Lone matmul, % of 19.4 TFLOPS": lambda workload: 100 * rate(workload) / M4_PEAK_FLOPS,
        "Gain from int8 weights alone": lambda workload: us(workload) / us(f"{workload} prec=w8"),
        "Gain from fusion, small": fusion_gain,
        "Gain from fusion, large": fusion_gain,
        "Empty call, us": us,
    }
    for title, predict in figures.items():
        _, stated, workload = page_row(title)
        assert f"{predict(workload):.{len(stated.partition('.')[2])}f}" == stated, title


@pytest.mark.long
@pytest.mark.unsanitized
def test_the_page_gives_the_predictions_for_language_models(anekit):
    printed = tool_output(anekit, "bench_predict")
    titles = re.findall(r"^\| ((?:Training|Prefill)[^|]*) \|", printed, re.MULTILINE)
    assert titles
    for title in titles:
        stated, predicted = (numbers(" ".join(page_row(title, text))) for text in (PAGE, printed))
        assert stated == pytest.approx(predicted, rel=0.02, abs=1), title


@pytest.mark.unsanitized
@pytest.mark.parametrize("shape", [(1, 24, 299, 201), (1, 70, 1, 16001), (1, 32, 32, 32)])
def test_a_plan_has_the_tiles_of_the_hwx_compiler(anekit, tmp_path, shape):
    depth = 3
    program = Program()
    x = program.input(shape)
    for _ in range(depth):
        x = program.conv(x, np.full((shape[1], shape[1], 1, 1), 1 / shape[1]))
    model = program.returns(x).save(tmp_path / "chain")
    compiled = anekit.json("compile", model, "-o", tmp_path / "chain.hwx")
    layers = anekit.json("plan", model, "--chip", "m4", "--no-advice")["layers"]
    assert sum(layer["tiles"] for layer in layers) == len(compiled["tasks"])
