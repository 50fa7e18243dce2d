"""Where the repository, its build and its cache are."""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / os.environ.get("ANEKIT_BUILD", "build")
CLI = Path(os.environ.get("ANEKIT") or BUILD / "anekit").absolute()
CORPUS = ROOT / (os.environ.get("ANEKIT_CORPUS") or "../shared")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "anekit"
