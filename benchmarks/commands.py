"""Each command that measures nothing, on the reference results and on 10,000 cells."""

import itertools
import tempfile
from pathlib import Path

from tabulate import tabulate

from benchmarks.running import TFMATRIX, timed
from tfmatrix import paths
from tfmatrix.store.store import Store

CELLS = 10_000


def large_store(folder: Path) -> None:
    """The reference cells over and over, as if from other machines."""
    reference, store = list(Store(paths.REFERENCE).records()), Store(folder)
    for number, record in zip(range(CELLS), itertools.cycle(reference)):
        cpu = f"CPU {number // len(reference)}"
        machine = record.experiment.machine.model_copy(update={"cpu": cpu})
        experiment = record.experiment.model_copy(update={"machine": machine})
        store.put(record.model_copy(update={"key": experiment.key, "experiment": experiment}))


def time_all() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        large_store(Path(temporary) / "large")
        commands = ["--help", "list", "doctor", "export recompile", "merge large --results merged"]
        commands += [
            f"report {source} {form}"
            for source in ("--reference", "--results large")
            for form in ("", "--json", "--format html", "--from 2.15 --to 2.16")
        ]
        ran = [timed(*TFMATRIX, *command.split(), cwd=Path(temporary)) for command in commands]
    rows = [[command, *one[:2]] for command, one in zip(commands, ran, strict=True)]
    print(tabulate(rows, ["tfmatrix", "seconds", "MB"], "github", floatfmt=("", ".2f", ".0f")))
