"""Prints the table of docs/performance.md. Run it on an idle machine."""

import argparse
import os
import pkgutil
from contextlib import ExitStack
from importlib import import_module

from benchmarks import suites
from benchmarks.harness import FOLDER, Bench

os.environ |= {"AIRFLOW_HOME": str(FOLDER / "airflow"), "AIRFLOW__LOGGING__LOGGING_LEVEL": "ERROR"}

names = [module.name for module in pkgutil.iter_modules(suites.__path__)]
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"Default: all of {', '.join(names)}.")
parser.add_argument("--scale", type=float, default=1, help="Multiplies the size of every input.")
parser.add_argument("--repeats", type=int, default=2, help="Runs of each job, of which the best counts.")
arguments = parser.parse_args()

print("| Job | Loadbay, s | Peak MB | Beside | Its time, s | Result | Goal |\n|---|--:|--:|---|--:|---|---|")
with ExitStack() as stack:
    bench = Bench(stack, arguments.scale, arguments.repeats)
    for name in arguments.suites or names:
        import_module(f"benchmarks.suites.{name}").run(bench)
