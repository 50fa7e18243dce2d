"""Runs the suites in bench/suites."""

import argparse
import importlib
import os
import pkgutil
import sys

from bench import suites
from bench.contender import BenchError
from bench.presets import PRESETS
from bench.report import Options
from bench.workload import HUB_MODELS, Chain

SUITES = sorted(module.name for module in pkgutil.iter_modules(suites.__path__))


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> tuple[list[str], Options]:
    parser = argparse.ArgumentParser(
        prog="python -m bench",
        description="Measures anekit beside its peers. With no names, runs every suite; with only "
        "workloads, runs the speed suite on those.",
        epilog=f"Suites: {', '.join(SUITES)}. Workloads: {', '.join(HUB_MODELS)}, and any chain "
        "of eight convolutions, named like conv3x3-c64-64x64. The train suite alone takes "
        f"{', '.join(PRESETS)}.",
    )
    parser.add_argument("names", nargs="*", metavar="SUITE|WORKLOAD")
    parser.add_argument("--threads", type=positive, default=os.cpu_count() or 1)
    parser.add_argument("--rounds", type=positive, default=7, help="turns for each engine")
    parser.add_argument("--seconds", type=float, default=0.3, help="the length of a turn")
    args = parser.parse_intermixed_args()

    workloads = [name for name in args.names if name not in SUITES]
    chosen = [name for name in args.names if name in SUITES] or (["speed"] if workloads else SUITES)
    for name in workloads:
        if chosen == ["train"] and name not in PRESETS:
            parser.error(f"no preset is called {name}; see --help")
        if chosen != ["train"] and name not in HUB_MODELS and not Chain.from_name(name):
            parser.error(f"no suite or workload is called {name}; see --help")
    return chosen, Options(workloads, args.threads, args.rounds, args.seconds)


def main() -> int:
    chosen, options = parse_arguments()
    print(f"Threads: {options.threads}. Rounds: {options.rounds}.")
    status = 0
    for name in chosen:
        try:
            importlib.import_module(f"bench.suites.{name}").run(options)
        except BenchError as error:
            print(f"{name}: {error}", file=sys.stderr)
            status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
