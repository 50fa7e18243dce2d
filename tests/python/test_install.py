"""What `cmake --install` gives works outside the checkout, even after it is moved."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from bench import paths
from bench.arrays import cosine, load_arrays
from support.cli import Cli

pytestmark = pytest.mark.unsanitized

CONSUMER = """
cmake_minimum_required(VERSION 3.18)
project(consumer C)
find_package(anekit 0.1 REQUIRED)
add_executable(program program.c)
target_link_libraries(program PRIVATE {target})
"""


def call(*command, **options):
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stderr + result.stdout
    return result.stdout


def need(program):
    if shutil.which(program) is None:
        pytest.skip(f"needs {program}")
    return program


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    call("cmake", "--install", paths.BUILD, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def libraries(prefix):
    return next(prefix.rglob("libanekit.a")).parent


@pytest.fixture(params=["pkg-config", "pkg-config --static", "anekit::anekit", "anekit::static"])
def build(request, prefix, libraries, tmp_path):
    """Builds an installed example in one of the ways that a user may."""

    def through_pkg_config(source):
        environment = {**os.environ, "PKG_CONFIG_PATH": str(libraries / "pkgconfig")}
        query = [*request.param.split(), "--cflags", "--libs", "anekit"]
        flags = shlex.split(call(*query, env=environment))
        if "--static" in query:
            flags[flags.index("-lanekit")] = libraries / "libanekit.a"
        else:
            flags.append(f"-Wl,-rpath,{libraries}")
        call("cc", source, "-o", tmp_path / "program", *flags)

    def through_cmake(source):
        shutil.copy(source, tmp_path / "program.c")
        (tmp_path / "CMakeLists.txt").write_text(CONSUMER.format(target=request.param))
        call("cmake", ".", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
        call("cmake", "--build", tmp_path)

    def build_example(name):
        way = through_cmake if "::" in request.param else through_pkg_config
        way(prefix / "share/doc/anekit/examples" / name)
        return tmp_path / "program"

    return build_example


def assert_is_pytorchs(outputs, model):
    assert outputs.keys() == model.expected().keys()
    for name, values in model.expected().items():
        assert cosine(outputs[name], values) >= 0.999


def test_the_tool_runs_a_real_model(prefix, hub_model, tmp_path):
    model = hub_model("resnet18")
    tool = Cli(prefix / "bin/anekit", tmp_path)
    assert_is_pytorchs(tool.run_model(model.package, model.inputs(), cwd=tmp_path), model)


def test_a_program_builds_and_runs(build):
    assert "y = [9, 0]" in call(build("quickstart.c"))


def test_a_program_runs_a_real_model(build, hub_model, tmp_path):
    model = hub_model("resnet18")
    call(build("run_model.c"), model.package, model.inputs_folder, tmp_path, cwd=tmp_path)
    assert_is_pytorchs(load_arrays(tmp_path), model)


@pytest.mark.parametrize("kind", ["static", "shared"])
def test_a_library_exports_the_headers_functions_and_nothing_else(kind, prefix, libraries):
    shared = ["libanekit.dylib"] if sys.platform == "darwin" else ["-D", "libanekit.so"]
    file = shared if kind == "shared" else ["libanekit.a"]
    rows = map(str.split, call("nm", "-g", "--defined-only", *file, cwd=libraries).splitlines())
    exported = {row[2].removeprefix("_") for row in rows if len(row) == 3}

    headers = "".join(path.read_text() for path in (prefix / "include/anekit").glob("*.h"))
    assert exported == set(re.findall(r"^ANEKIT_API [^(;]*?(anekit_\w+)\(", headers, re.M))


def test_the_shared_library_has_a_version(prefix, libraries):
    version = call(prefix / "bin/anekit", "--version").split()[1]
    link = libraries / ("libanekit.dylib" if sys.platform == "darwin" else "libanekit.so")
    assert version in link.resolve().name


def test_each_header_stands_alone_and_is_part_of_the_whole(prefix):
    headers = sorted((prefix / "include/anekit").glob("*.h"))
    whole = (prefix / "include/anekit/anekit.h").read_text()
    assert [path.name for path in headers if f'/{path.name}"' not in whole] == ["anekit.h"]
    for compiler, language, standard in ("cc", "c", "c11"), ("c++", "c++", "c++11"):
        flags = [f"-std={standard}", "-Wall", "-Wextra", "-Werror", "-fsyntax-only"]
        call(need(compiler), "-x", language, *flags, "-I", prefix / "include", *headers)


def test_cpp_links_with_the_library(prefix, libraries, tmp_path):
    source = tmp_path / "main.cpp"
    source.write_text("#include <anekit/anekit.h>\nint main() { return !anekit_version(); }\n")
    flags = ["-I", prefix / "include", "-L", libraries, "-lanekit", f"-Wl,-rpath,{libraries}"]
    call(need("c++"), source, "-o", tmp_path / "main", *flags)
    call(tmp_path / "main")


def test_the_man_page_has_every_option(prefix, tmp_path):
    page = (prefix / "share/man/man1/anekit.1").read_text().replace("\\&", "").replace("\\-", "-")
    tool = Cli(prefix / "bin/anekit", tmp_path)
    commands = tool.commands()
    assert {"run", "hwx dump"} <= set(commands)
    for command in commands:
        section = page.split(f".SS anekit {command} ")[1].split("\n.S")[0]
        for option in tool.options(command):
            assert option in section, (command, option)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("qua", ["quantize"]),
        ("hw", ["hwx"]),
        ("hwx d", ["dump", "diff"]),
        ("run model --random-i", ["--random-inputs"]),
        ("run model --engine s", ["sim"]),
        ("run mod", []),
    ],
)
def test_bash_completes(line, expected, prefix):
    script = """
        source "$1/share/bash-completion/completions/anekit"
        COMP_WORDS=(anekit $2)
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _anekit "$1/bin/anekit"
        echo "${COMPREPLY[@]}"
    """
    assert call("bash", "-c", script, "bash", prefix, line).split() == expected
