"""Runs clang-tidy, but not on a file that has passed with the same text, headers and settings.

Usage: tidy.py CACHE JOBS BUILD FILE...
"""

import hashlib
import json
import platform
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TIDY = ["clang-tidy", "--quiet", "--extra-arg=-fno-caret-diagnostics"]
IS_X86 = platform.machine() == "x86_64"
# The build has no command for these. On x86-64 they are read as arm64, and elsewhere left out.
FOREIGN = re.compile(r"_neon\.c$" if IS_X86 else r"_avx(2|512)\.c$")
ARM64 = ["aarch64-linux-gnu-gcc", "-std=c11", "-D_GNU_SOURCE", f"-I{ROOT}/include", f"-I{ROOT}/src"]
PLAIN = ["cc", *ARM64[1:], f"-I{ROOT}/tests"]


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def compilers(build: Path) -> dict[Path, list[str]]:
    """The compiler and the flags for each source."""
    found: dict[Path, list[str]] = {}
    for entry in json.loads((build / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        found.setdefault(Path(entry["file"]).resolve(), words[: words.index("-o")])
    return found


def fingerprint(source: Path, compiler: list[str], version: str) -> str:
    """Covers all that clang-tidy reads, but not where the repository is."""
    rule = output_of(*compiler, "-M", str(source))
    inputs = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    inputs += [folder / ".clang-tidy" for folder in source.parents]
    settings = " ".join([version, *TIDY, *compiler, str(source)])
    digest = hashlib.sha256(settings.replace(str(ROOT), "").encode())
    for path in filter(Path.exists, inputs):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def passes(source: Path, compiler: list[str], version: str, cache: Path) -> bool:
    stamp = cache / fingerprint(source, compiler, version)
    if stamp.exists():
        return True
    target = ["--target=aarch64-linux-gnu"] if compiler is ARM64 else []
    if subprocess.run([*TIDY, str(source), "--", *target, *compiler[1:]]).returncode != 0:
        return False
    # A file edited meanwhile may not be the one that was checked.
    if stamp.name == fingerprint(source, compiler, version):
        stamp.touch()
    return True


def main() -> None:
    cache, jobs, build, *names = sys.argv[1:]
    Path(cache).mkdir(parents=True, exist_ok=True)
    known = compilers(Path(build))
    version = output_of(TIDY[0], "--version")

    def check(name: str) -> bool:
        source = Path(name).resolve()
        compiler = ARM64 if FOREIGN.search(name) else known.get(source, PLAIN)
        return passes(source, compiler, version, Path(cache))

    names = [name for name in names if IS_X86 or not FOREIGN.search(name)]
    with ThreadPoolExecutor(int(jobs)) as pool:
        results = list(pool.map(check, names))
    if failed := [name for name, passed in zip(names, results, strict=True) if not passed]:
        sys.exit(f"clang-tidy rejects {' '.join(failed)}")


if __name__ == "__main__":
    main()
