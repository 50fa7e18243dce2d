"""The package's declarations against the headers, as judged by the C compiler."""

import ctypes
import os
import re
import subprocess

import pytest

import anekit as ak
from anekit import _library
from bench.paths import ROOT

HEADERS = sorted((ROOT / "include/anekit").glob("*.h"))
SOURCE = re.sub(r"/\*.*?\*/", "", "\n".join(path.read_text() for path in HEADERS), flags=re.S)
ENUMS = set(re.findall(r"typedef enum (\w+)", SOURCE))
ALIASES = {name: base for base, name in re.findall(r"typedef (\w+) (\w+);", SOURCE)}
SCALARS = {
    "void": None,
    "bool": ctypes.c_bool,
    "char": ctypes.c_char,
    "int": ctypes.c_int,
    "unsigned": ctypes.c_uint,
    "float": ctypes.c_float,
    "double": ctypes.c_double,
    "size_t": ctypes.c_size_t,
    "int32_t": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
    "sig_atomic_t": ctypes.c_int,
}


def parse_declaration(text):
    """The name and the ctypes type of, say, `const anekit_port *shapes`."""
    text = re.sub(r"\b(const|volatile)\b", "", text)
    base, stars, name, length = re.fullmatch(
        r"\s*(\w+)([\s*]+)(\w+)(?:\[(\w+)\])?\s*", text
    ).groups()
    depth = stars.count("*")
    base = ALIASES.get(base, base)
    if callback := re.search(rf"typedef ([\w *]+{base})\((.*?)\);", SOURCE, re.S):
        result, parameters = parse_signature(callback)
        # A callback's text comes with its size, and need not end in a zero.
        unended = {ctypes.c_char_p: ctypes.POINTER(ctypes.c_char)}
        return name, ctypes.CFUNCTYPE(result, *[unended.get(each, each) for each in parameters])
    is_unmirrored = base.startswith("anekit_") and base not in {*_library.STRUCTS, *ENUMS}
    if depth > 0 and (is_unmirrored or base in ("void", "char")):
        c_type, depth = (ctypes.c_char_p if base == "char" else ctypes.c_void_p), depth - 1
    elif base in ENUMS:
        c_type = ctypes.c_int
    else:
        c_type = (SCALARS | _library.STRUCTS)[base]
    for _ in range(depth):
        c_type = ctypes.POINTER(c_type)
    return name, c_type * _library.CONSTANTS[length] if length else c_type


def parse_signature(match):
    head, parameters = match.groups()
    types = [parse_declaration(each)[1] for each in parameters.split(",") if each != "void"]
    return parse_declaration(head)[1], types


def is_same_parameter(declared, wanted):
    """The package holds the address of a report, which it must free, as a handle."""
    freed = set(re.findall(r"_free\((\w+) \*", SOURCE)) - {"anekit_array"}
    for name in freed & set(_library.STRUCTS):
        report = ctypes.POINTER(_library.STRUCTS[name])
        handles = {report: _library.HANDLE, ctypes.POINTER(report): _library.OUT_HANDLE}
        wanted = handles.get(wanted, wanted)
    return declared is wanted


@pytest.fixture(autouse=True)
def whole_package():
    assert ak.load and "anekit_generate" in _library.FUNCTIONS


def test_structs_have_the_headers_members():
    for name, declared in _library.STRUCTS.items():
        body = re.search(rf"typedef struct {name} {{(.*?)}} {name};", SOURCE, re.S)[1]
        members = [parse_declaration(each) for each in body.split(";")[:-1]]
        assert declared._fields_ == members, name


def test_functions_have_the_headers_signatures():
    for name, declared in _library.FUNCTIONS.items():
        result, parameters = parse_signature(
            re.search(rf"ANEKIT_API ([\w\s*]+\b{name})\((.*?)\);", SOURCE, re.S)
        )
        assert declared.restype is result, name
        assert len(declared.argtypes) == len(parameters), name
        assert all(map(is_same_parameter, declared.argtypes, parameters)), name
        returns_status = re.search(rf"anekit_status\s+{name}\(", SOURCE) is not None
        assert (declared.errcheck is not None) == returns_status, name


def test_the_compiler_agrees_on_layouts_and_constants():
    facts = [f"{name} == {value}" for name, value in _library.CONSTANTS.items()]
    facts.append(f"sizeof(sig_atomic_t) == {ctypes.sizeof(ctypes.c_int)}")
    for name, declared in _library.STRUCTS.items():
        facts.append(f"sizeof({name}) == {ctypes.sizeof(declared)}")
        for member, _ in declared._fields_:
            facts.append(f"offsetof({name}, {member}) == {getattr(declared, member).offset}")
    lines = [f'#include "{path}"' for path in HEADERS]
    lines += [f'_Static_assert({fact}, "{fact}");' for fact in facts]
    command = [os.environ.get("CC", "cc"), "-fsyntax-only", f"-I{ROOT / 'include'}", "-xc", "-"]
    result = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_every_status_has_an_exception():
    body = re.search(r"typedef enum anekit_status {(.*?)}", SOURCE, re.S)[1]
    assert set(re.findall(r"ANEKIT_\w+", body)) - set(_library.CONSTANTS) == {"ANEKIT_OK"}


def test_the_version_is_the_headers():
    assert f'#define ANEKIT_VERSION "{ak.__version__}"' in SOURCE
