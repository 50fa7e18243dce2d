"""`anekit check` and `anekit rules` as a user meets them."""

import re

import numpy as np
import pytest

from bench.paths import ROOT
from support.corpus import corpus_rows, model_in
from support.mil_text import Program

CHIPS = ["m1", "m2", "m3", "m4", "m5", "m6"]
PROGRAMS = corpus_rows("corpus/mil/MANIFEST.tsv", "name")


@pytest.fixture
def mixed_model(tmp_path):
    """A conv, `tan`, another conv, and `sin`, which only M1 and M2 lack."""
    p = Program()
    weight = p.const(np.full((32, 32, 1, 1), 0.5))
    middle = p.same("tan", p.conv(p.input((1, 32, 1, 32)), weight), name="middle")
    return p.returns(p.same("sin", p.conv(middle, weight))).save(tmp_path / "modèle 1")


def errors(report):
    return [finding for finding in report["findings"] if finding["severity"] == "error"]


def test_a_finding_says_where_what_and_how_to_mend(anekit, mixed_model):
    [finding] = errors(anekit.json("check", mixed_model, status=1))
    line = (mixed_model / "model.mil").read_text().splitlines()[finding["line"] - 1]
    assert "middle = tan(" in line
    assert (finding["rule"], finding["op"], finding["name"]) == ("O1", "tan", "middle")
    assert finding["chips"] == CHIPS
    text = anekit("check", mixed_model, status=1).stdout
    for part in (f"line {finding['line']}", finding["message"], finding["remedy"], "predicted"):
        assert part in text


def test_placement_is_reported(anekit, mixed_model):
    report = anekit.json("check", mixed_model, "--as-written", status=1)
    assert (report["segments"], report["cpu_ops"], report["ane_ops"]) == (2, 1, 3)
    assert 0.98 < report["ane_flop_share"] < 1


def test_all_chips_give_a_matrix(anekit, mixed_model):
    text = anekit("check", mixed_model, "--chip", "all", status=1).stdout
    assert re.search(r"^rule +M1 +M2 +M3 +M4 +M5 +M6$", text, re.MULTILINE)
    assert re.search(r"^O3( +error){2}( +note){4}$", text, re.MULTILINE)
    report = anekit.json("check", mixed_model, "--chip", "all", status=1)
    assert [(chip["chip"], chip["errors"]) for chip in report["chips"]] == list(
        zip(CHIPS, [2, 2, 1, 1, 1, 1], strict=True)
    )


def test_repeated_findings_are_cut_short_unless_asked_for(anekit, tmp_path):
    p = Program()
    value = p.input((1, 32), "fp32")
    for _ in range(10):
        value = p.same("relu", value)
    model = p.returns(value).save(tmp_path)
    assert "and 7 more" in anekit("check", model, status=1).stdout
    assert anekit("check", model, "-v", status=1).stdout.count("is fp32") == 10


def test_a_given_shape_is_checked_in_place_of_a_flexible_one(anekit, tmp_path):
    p = Program()
    model = p.returns(p.same("relu", p.input((1, "?"), name="x"))).save(tmp_path)
    assert {finding["rule"] for finding in errors(anekit.json("check", model, status=1))} == {"B6"}
    assert anekit.json("check", model, "--shape", "x=1x65536")["segments"] == 1
    report = anekit.json("check", model, "--shape", "x=1x65537", status=1)
    assert {finding["rule"] for finding in errors(report)} == {"S2"}


@pytest.mark.parametrize(
    "flags", [("--chip", "m9"), ("--function", "absent"), ("--shape", "x000=2x2"), ("--macos", "x")]
)
def test_bad_usage(anekit, mixed_model, flags):
    result = anekit("check", mixed_model, *flags, status=2)
    assert not result.stdout
    assert "error" in result.stderr


@pytest.mark.parametrize("row", PROGRAMS)
def test_corpus(anekit, corpus, row):
    name = row["name"]
    model = model_in(corpus / "corpus/mil" / name)
    report = anekit.json("check", model, status=None)
    rules = {finding["rule"] for finding in errors(report)}
    assert 0 <= report["ane_flop_share"] <= 1
    if name == "hwx-affine-scan":
        assert rules == {"T8"}, "Apple's compiler refused this one"
    elif name.startswith(("espresso-", "hwx-")):
        assert not rules, "these were written for the Neural Engine and ran on it"
    else:
        assert not rules & {"T1", "T8", "T10"}, "Apple's own tools wrote this file"
        assert "T3" not in rules or name.startswith("tiny-"), "coremltools wrote every argument"


def test_one_rule_is_explained(anekit):
    assert anekit("rules", "s2").stdout.startswith("S2 (firm): Height and width")
    assert "no rule 'Z9'" in anekit("rules", "Z9", status=2).stderr


def test_the_page_of_rules_is_current(anekit):
    page = ROOT / "docs/rules.md"
    remedy = "run `build/anekit rules --markdown > docs/rules.md`"
    assert page.read_text() == anekit("rules", "--markdown").stdout, remedy
