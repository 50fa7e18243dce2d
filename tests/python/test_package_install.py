"""pip installs the package into a fresh environment, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from tempfile import gettempdir

import numpy as np
import pytest

import anekit as ak
from bench.arrays import cosine
from bench.paths import ROOT

pytestmark = pytest.mark.long

PREDICT = """
import importlib.metadata, sys
import anekit, numpy as np

assert anekit.__file__.startswith(sys.prefix)
assert anekit.__version__ == importlib.metadata.version("anekit")
np.savez("outputs.npz", **anekit.load(sys.argv[1]).predict(dict(np.load("inputs.npz"))))
"""


def run(*command, cwd, status=0):
    environment = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    if shutil.which("ccache"):
        # Each build has a folder of its own, and they should still share their objects.
        environment |= {"CMAKE_C_COMPILER_LAUNCHER": "ccache", "CCACHE_BASEDIR": gettempdir()}
        environment |= {"CCACHE_NOHASHDIR": "1", "SKBUILD_BUILD_DIR": "build"}
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


def pip(*args, cwd, status=0):
    return run(sys.executable, "-m", "pip", *args, cwd=cwd, status=status)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of one commit."""
    folder = tmp_path_factory.mktemp("repository")
    listed = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", "--force", ".", cwd=folder)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run("git", *identity, "commit", "--no-gpg-sign", "--message=Test", cwd=folder)
    return folder


def install_and_run(requirement, folder, workload):
    """Gives the installed package's folder."""
    run(sys.executable, "-m", "venv", "--without-pip", "an env", cwd=folder)
    python, command = folder / "an env/bin/python", folder / "an env/bin/anekit"
    pip("--python", python, "install", requirement, cwd=folder)

    np.savez(folder / "inputs.npz", **workload.inputs())
    run(python, "-c", PREDICT, workload.package, cwd=folder)
    outputs = np.load(folder / "outputs.npz")
    for name, array in workload.inputs().items():
        np.save(folder / f"{name}.npy", array)
    run(command, "run", workload.package, "--inputs", ".", "-o", "out", cwd=folder)
    for name, expected in workload.expected().items():
        assert cosine(outputs[name], expected) > 0.9999
        np.testing.assert_array_equal(np.load(folder / f"out/{name}.npy"), outputs[name])
    assert ak.__version__ in run(python, "-m", "anekit", "--version", cwd=folder)
    return next(folder.glob("an env/lib/*/site-packages/anekit"))


def test_a_wheel(repository, hub_model, tmp_path):
    workload = hub_model("resnet18")
    pip("wheel", "--no-deps", repository, cwd=tmp_path)
    (wheel,) = tmp_path.glob(f"anekit-{ak.__version__}-py3-none-*.whl")
    names = zipfile.ZipFile(wheel).namelist()
    assert "anekit/py.typed" in names
    assert all(name.startswith(("anekit/", "anekit-")) for name in names)

    native = install_and_run(wheel, tmp_path, workload) / "native"
    if sys.platform == "linux":
        # Of the machine, it needs only the C library.
        for binary in ("libanekit.so", "anekit"):
            lines = run("ldd", native / binary, cwd=tmp_path).splitlines()
            outside = {line.split(".")[0].strip() for line in lines if "=> /" in line}
            outside -= {path.name.split(".")[0] for path in native.glob("*.so*")}
            assert outside <= {"libc", "libm", "libdl", "libpthread"}
            assert sum(str(native) in line for line in lines) == 3


def test_a_git_url(repository, hub_model, tmp_path):
    install_and_run(f"git+{repository.as_uri()}", tmp_path, hub_model("minilm"))


def test_a_build_says_what_to_install(repository, tmp_path):
    settings = {
        "build-dir": tmp_path / "build",
        "cmake.define.CMAKE_FIND_ROOT_PATH": tmp_path,
        "cmake.define.CMAKE_FIND_ROOT_PATH_MODE_INCLUDE": "ONLY",
    }
    flags = [f"--config-settings={key}={value}" for key, value in settings.items()]
    output = pip("wheel", "--no-deps", *flags, repository, cwd=tmp_path, status=1)
    assert "apt install libjansson-dev" in output
