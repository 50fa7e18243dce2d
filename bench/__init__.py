"""anekit beside its peers. Run `python -m bench --help`."""

import sys

from bench.paths import ROOT

# What is measured is this checkout, whether or not a package is installed.
sys.path.insert(0, str(ROOT / "python"))
