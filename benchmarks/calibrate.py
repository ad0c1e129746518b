"""`nox -s calibrate`: how often a verdict is wrong, in real environments.

planted     slowdowns of a known size, on a quiet machine and beside a CPU hog
forks       every scenario with fresh interpreters, against the forked results in a folder
flips       two folders of results against each other
"""

import argparse
import itertools
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tabulate import tabulate

from benchmarks import planted
from tfmatrix.backends import choose
from tfmatrix.model.record import Record
from tfmatrix.model.states import BackendName, Device, Verdict
from tfmatrix.releases import spec
from tfmatrix.releases.targets import Target
from tfmatrix.report import tables
from tfmatrix.report.cells import cells_of
from tfmatrix.run.jobs import Job, as_written
from tfmatrix.run.runner import Runner
from tfmatrix.store.store import Store
from tfmatrix.workloads import scenario


def flips(one: Iterable[Record], other: Iterable[Record]) -> bool:
    sides = [{(c.scenario, c.tensorflow): c for c in cells_of(side)} for side in (one, other)]
    pairs = [(cell, sides[1][key]) for key, cell in sides[0].items() if key in sides[1]]
    print(
        tabulate([[a.scenario, a.tensorflow, tables.entry(a), tables.entry(b)] for a, b in pairs])
    )
    flipped = sum(
        {a.verdict, b.verdict} == {Verdict.AFFECTED, Verdict.UNAFFECTED} for a, b in pairs
    )
    differ = sum(a.verdict is not b.verdict for a, b in pairs)
    print(f"{len(pairs)} cells in both: {flipped} flipped; {differ} differ in any way")
    return bool(pairs) and not flipped


def main() -> bool:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("what", nargs="?", choices=["planted", "forks", "flips"], default="planted")
    parser.add_argument("folders", nargs="*", type=Path)
    parser.add_argument("--tf", default="1.14,1.15", help="for planted, two with the same Python")
    parser.add_argument("--trials", type=int, default=216)
    parser.add_argument("--backend", type=BackendName, choices=BackendName, default="local")
    options = parser.parse_intermixed_args()
    stored = [list(Store(folder).records()) for folder in options.folders]
    if len(stored) != (needed := ["planted", "forks", "flips"].index(options.what)):
        parser.error(f"{options.what} takes {needed} folders of results")
    if options.what == "flips":
        return flips(*stored)
    with Runner(choose.backend(choose.Where(backend=options.backend)), None) as runner:
        targets = [Target(release, runner.arch, Device.CPU) for release in spec.resolve(options.tf)]
        if options.what == "planted":
            if len(targets) != 2 or targets[0].python_version != targets[1].python_version:
                parser.error("planted takes two releases that have the same Python")
            return planted.calibrate(runner, targets, options.trials)
        bare: dict[str, object] = {"workarounds": {}, "comparisons": {}}
        workloads = [
            replace(w, preload=False, description=w.description.model_copy(update=bare))
            for w in scenario.suite("all")
        ]
        runner.workers.include(workloads)
        jobs = (Job(w, as_written(w, t)) for t, w in itertools.product(targets, workloads))
        return flips(stored[0], (runner.finish(job, runner.plan(job)) for job in jobs))


if __name__ == "__main__":
    sys.exit(not main())
