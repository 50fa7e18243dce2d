"""Runs every command that pages of the manual show, in order, as a new user would.

Usage: python scripts/follow_manual.py PAGE..., from the top of the repository.

The README's commands run in the repository, and each other page's in a new folder. All share a new
home folder and a new Python environment, which sees the packages of the one that runs this.
"""

import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.MULTILINE | re.DOTALL)

# CI has run these, in the same place, just before.
ALREADY_RUN = re.compile(r"^make (demo|test)\b.*$", re.MULTILINE)


def new_user(home: Path) -> dict[str, str]:
    """Makes the home folder, and gives the environment. Downloads and builds stay cached."""
    python = home / "python"
    venv.create(python, with_pip=True)
    packages = Path(sysconfig.get_path("purelib", vars={"base": str(python)}))
    (packages / "oracles.pth").write_text(sysconfig.get_path("purelib"))
    folders = [home / ".local/bin", python / "bin", sysconfig.get_path("scripts")]
    return {
        "XDG_CACHE_HOME": str(Path.home() / ".cache"),
        **os.environ,
        "HOME": str(home),
        "PATH": os.pathsep.join([*map(str, folders), os.environ["PATH"]]),
    }


def follow(page: Path, folder: Path, environment: dict[str, str]) -> None:
    text = page.read_text()
    blocks = list(BLOCK.finditer(text))
    if not blocks:
        sys.exit(f"{page} shows no commands")
    for block in blocks:
        language, code = block.groups()
        line = text.count("\n", 0, block.start()) + 1
        print(f"==> {page}:{line}", flush=True)
        if language == "sh":
            command = ["bash", "-exo", "pipefail", "-c", ALREADY_RUN.sub("", code)]
        else:
            command = ["env", "python", "-c", code]
        if subprocess.run(command, cwd=folder, env=environment).returncode != 0:
            sys.exit(f"{page}:{line}: these commands failed")


def main() -> None:
    with tempfile.TemporaryDirectory() as home:
        environment = new_user(Path(home))
        for page in map(Path, sys.argv[1:]):
            is_readme = page.name == "README.md"
            folder = Path.cwd() if is_readme else Path(tempfile.mkdtemp(dir=home))
            follow(page, folder, environment)


if __name__ == "__main__":
    main()
