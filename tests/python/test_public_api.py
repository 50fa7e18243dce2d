"""The conventions of docs/api.md, held against every function that the headers declare."""

import os
import re
import subprocess

import pytest

from bench.paths import BUILD, ROOT

HEADERS = sorted((ROOT / "include/anekit").glob("*.h"))
SOURCE = re.sub(r"/\*.*?\*/", "", "\n".join(path.read_text() for path in HEADERS), flags=re.S)
FUNCTIONS = {
    name: (result.strip(), [each.strip() for each in parameters.split(",") if each != "void"])
    for result, name, parameters in re.findall(
        r"^ANEKIT_API ([\w\s*]+?)(anekit_\w+)\((.*?)\);", SOURCE, re.S | re.M
    )
}

pytestmark = pytest.mark.unsanitized  # its program links the shared library

# Null means the defaults to these, so they would do their work.
NEED_NO_ARGUMENT = {
    "anekit_bench_create",
    "anekit_builder_create",
    "anekit_diagnose",
    "anekit_queue_create",
}

# These only read the caller's own struct or name, and have no way to fail.
TRUST_THEIR_ARGUMENT = {
    "anekit_activation_apply",
    "anekit_array_get",
    "anekit_array_set",
    "anekit_npy_file_name",
    "anekit_type_count",
    "anekit_type_format",
}

PROGRAM = """
#include <anekit/anekit.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static void attempt(const char *name, const char *(*call)(void)) {{
    int status = 0;
    if (fork() == 0) {{
        const char *fault = call();
        if (fault != NULL) {{
            dprintf(STDOUT_FILENO, "%s %s\\n", name, fault);
        }}
        _exit(0);
    }}
    if (wait(&status) < 0 || status != 0) {{
        dprintf(STDOUT_FILENO, "%s crashes\\n", name);
    }}
}}

{definitions}

int main(void) {{
    {attempts}
}}
"""


def null_call(name, gives_handles):
    """C statements that pass zero for all, but perhaps for places to put new handles."""
    result, parameters = FUNCTIONS[name]
    types = [re.sub(r"\w+$", "", each) for each in parameters]
    handles = [i for i, each in enumerate(parameters) if gives_handles and "**out_" in each]
    arguments = [f"&h{i}" if i in handles else f"({each}){{0}}" for i, each in enumerate(types)]
    call = f"{name}({', '.join(arguments)})"
    lines = [f"{types[i][:-1]}h{i} = (void *)1;" for i in handles]
    if result == "anekit_status":
        lines.append(f'if ({call} == ANEKIT_OK) return "succeeds";')
    else:
        lines.append(f"{call};")
    lines += [f'if (h{i} != NULL) return "leaves its handle set";' for i in handles]
    return "\n".join(lines)


def test_null_pointers_are_refused_and_handles_cleared(tmp_path):
    calls = [
        (name, null_call(name, False)) for name in FUNCTIONS if name not in TRUST_THEIR_ARGUMENT
    ]
    calls += [
        (name, null_call(name, True))
        for name, (_, parameters) in FUNCTIONS.items()
        if len(parameters) > 1 and "**out_" in "".join(parameters) and name not in NEED_NO_ARGUMENT
    ]
    source = PROGRAM.format(
        definitions="\n".join(
            f"static const char *call{i}(void) {{\n{body}\nreturn NULL;\n}}"
            for i, (_, body) in enumerate(calls)
        ),
        attempts="\n".join(f'attempt("{name}", call{i});' for i, (name, _) in enumerate(calls)),
    )
    program = tmp_path / "nulls"
    command = [os.environ.get("CC", "cc"), f"-I{ROOT / 'include'}", "-xc", "-", "-o", program]
    command += [f"-L{BUILD}", "-lanekit", f"-Wl,-rpath,{BUILD}"]
    subprocess.run(command, input=source, text=True, check=True)
    faults = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    assert not faults, faults


def test_the_one_header_includes_all_others():
    included = re.findall(r'#include "anekit/(.+)"', (ROOT / "include/anekit/anekit.h").read_text())
    assert included == [path.name for path in HEADERS if path.name != "anekit.h"]


def test_the_reference_names_every_header_and_function():
    assert len(FUNCTIONS) == SOURCE.count("\nANEKIT_API ")
    named = set(re.findall(r"`([\w.]+)", (ROOT / "docs/api.md").read_text()))
    assert {path.name for path in HEADERS} - named <= {"anekit.h"}
    assert set(FUNCTIONS) - named == set()
    declared = set(re.findall(r"\banekit_\w+", SOURCE))
    assert {name for name in named if name.startswith("anekit_")} <= declared
