"""Downloads and converts workloads into the cache: `python -m bench.prepare [NAME]...`."""

import subprocess
import sys
from collections.abc import Iterable

from bench.language_models import LANGUAGE_MODELS
from bench.paths import ROOT
from bench.workload import HUB_MODELS, Workload


def is_ready(name: str) -> bool:
    return (LANGUAGE_MODELS.get(name) or Workload.cached(name)).is_ready()


def missing(names: Iterable[str]) -> list[str]:
    return [name for name in names if not is_ready(name)]


def prepare(names: Iterable[str]) -> None:
    """Makes those not yet cached, in another process so that PyTorch's threads end with it."""
    if absent := missing(names):
        subprocess.run([sys.executable, "-m", "bench.prepare", *absent], cwd=ROOT, check=True)


def main() -> None:
    for name in missing(sys.argv[1:] or (*HUB_MODELS, *LANGUAGE_MODELS)):
        workload = Workload.cached(name)
        print(f"Converting {name} into {workload.folder}", file=sys.stderr)
        if name in LANGUAGE_MODELS:
            LANGUAGE_MODELS[name].make()
            continue
        # Imported here because they take many seconds, which a full cache should not cost.
        from bench.export import export
        from bench.networks import network

        export(network(name), workload)


if __name__ == "__main__":
    main()
