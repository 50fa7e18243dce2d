"""The compiler against what Apple's compiler wrote: tasks, packed weights and tables."""

import hashlib
import re

import numpy as np
import pytest

from bench.paths import ROOT
from support.apple_programs import around_blocks, patterned, program_of
from support.corpus import corpus_rows, read_table
from support.hwx_compile import compile_program, first_task
from support.mil_text import Program

FACTS = "corpus/hwx/h16g-facts"
FORMS = ROOT / "src/hwx/compile/forms.def"
TABLES = ["exp", "gelu", "log", "reciprocal", "rsqrt", "sigmoid", "silu", "sqrt", "tanh"]


@pytest.mark.parametrize("row", corpus_rows(f"{FACTS}/streams.tsv", "file"))
def test_tasks_are_apples_bytes(anekit, corpus, row):
    compiled = compile_program(anekit, program_of(row))
    assert compiled.section("__text") == (corpus / FACTS / "streams" / row["file"]).read_bytes()
    assert compiled.report["evidence"] == "apple-forms"


def test_the_list_of_forms_holds_only_forms_of_those_streams(anekit, corpus):
    rows = read_table(corpus / FACTS / "streams.tsv")
    reports = [compile_program(anekit, program_of(row)).report for row in rows]
    seen = {task["form"] for report in reports for task in report["tasks"]}
    assert set(re.findall(r'^FORM\("(.*)"\)', FORMS.read_text(), re.MULTILINE)) == seen


@pytest.mark.parametrize("row", corpus_rows(f"{FACTS}/weight-hashes.tsv", "case"))
def test_weights_have_apples_hash(anekit, row):
    program = Program()
    channels = int(re.findall(r"\d+", row["case"])[-1])
    if "space_to_depth" in row["case"]:
        identity = np.eye(channels, dtype=np.float16)[:, :, None, None]
        y = around_blocks(program, program.input((1, channels // 16, 128, 128)), identity, "y")
    else:
        side = int(re.findall(r"\d+", row["case"])[0])
        groups = channels if "depthwise" in row["case"] else 1
        weight = patterned(channels, channels // groups, side, side)
        y = program.conv(program.input((1, channels, 64, 64)), weight, groups=groups)
    weights = compile_program(anekit, program.returns(y)).section("__kern_0")
    assert hashlib.sha256(weights).hexdigest() == row["sha256_of___kern_0"]


@pytest.mark.parametrize("name", TABLES)
def test_tables_are_apples_words(anekit, corpus, name):
    program = Program()
    y = program.same("inverse" if name == "reciprocal" else name, program.input((1, 3, 5, 7)))
    table = compile_program(anekit, program.returns(y)).section("__kern_0")
    assert table == (corpus / FACTS / "tables" / f"{name}.lut").read_bytes()


def test_weights_equal_those_of_a_file_that_ran_on_an_m4(anekit, corpus):
    """That file's packer stores the transpose of its matrix, which is symmetric."""
    program = Program()
    x = program.input((1, 64, 64, 64), name="x")
    y = program.same("relu", program.conv(x, patterned(64, 64, 1, 1)), name="y")
    ours = compile_program(anekit, program.returns(y))
    theirs = (corpus / FACTS / "ran-on-m4/conv1x1_relu_c64_s64.hwx").read_bytes()
    assert ours.section("__text") in theirs
    assert ours.section("__kern_0") in theirs


# Apple tiles these in ways that follow no rule yet found. The source of the first is unreliable.
IRREGULAR = {("32", "64"), ("448", "64")}


def test_tiling_follows_apples_published_registers(anekit, corpus):
    rows = read_table(corpus / FACTS / "conv1x1-parameters.tsv")
    different = set()
    for row in rows:
        program = Program()
        channels, filters, side = (int(row[key]) for key in ("cin", "cout", "side"))
        y = program.conv(
            program.input((1, channels, side, side)), np.ones((filters, channels, 1, 1))
        )
        header, registers = first_task(
            compile_program(anekit, program.returns(y)).section("__text")
        )
        published = {key: int(value, 16) for key, value in row.items() if key.startswith("0x")}
        ours = {key: registers[int(key[:6], 16)] for key in published}
        if ours != published or header[1] != int(row["header1_cycles"], 16):
            different.add((row["cin"], row["side"]))
    assert different == IRREGULAR
