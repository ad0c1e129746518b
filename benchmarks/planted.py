"""Slowdowns of a known size: in a scenario, in a script, and between two releases."""

import contextlib
import itertools
import math
import multiprocessing
import random
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from tabulate import tabulate

from tfmatrix.judge.verdicts import judge
from tfmatrix.model.states import MetricName, Question, Verdict
from tfmatrix.releases.targets import Target
from tfmatrix.run.jobs import Job, against, as_written
from tfmatrix.run.runner import Runner
from tfmatrix.workloads import scenario, script

CALLS = 16  # of the control

# A step is a number of equal training calls, so the true ratio is known exactly.
SCENARIO = """\
# /// script
# [tool.tfmatrix]
# title = "planted"
# threshold = {threshold}
# ///
import numpy as np
from tfmatrix.worker.compat import keras, layers

def train(lap, calls):
    model = keras.Sequential([layers.Dense(8, input_shape=(8,)), layers.Dense(1)])
    model.compile("sgd", "mse")
    x, y = np.ones((32, 8)), np.zeros((32, 1))
    while True:
        for _ in range(calls):
            model.train_on_batch(x, y)
        lap()

def suspect(lap):
    train(lap, {calls})

def control(lap):
    train(lap, 16)
"""
# A script is timed whole, and two releases differ by an unknown amount in all that TensorFlow does.
# So its work is hashing, which costs the same in every environment of one Python.
SCRIPT = """\
import hashlib
import tensorflow as tf

block = bytes(100_000)
for _ in range(50 * ({calls})):
    hashlib.sha256(block).digest()
"""
KINDS = ("scenario", "script", "releases")
CASES = [(limit, ratio) for limit in (1.25, 2) for ratio in (1, 0.75 * limit, 1.5 * limit)]


def hog() -> None:
    while True:
        until = time.monotonic() + random.uniform(0.05, 1)
        while time.monotonic() < until:
            pass
        time.sleep(random.uniform(0.05, 1))


@contextlib.contextmanager
def hogs(number: int) -> Iterator[None]:
    processes = [multiprocessing.Process(target=hog, daemon=True) for _ in range(number)]
    for process in processes:
        process.start()
    try:
        yield
    finally:
        for process in processes:
            process.kill()


def job_for(kind: str, limit: float, ratio: float, targets: Sequence[Target], folder: Path) -> Job:
    """A scenario or a script against its control, as in a matrix; or a check of two releases."""
    before, after = targets
    calls, suspect, control = round(CALLS * ratio), folder / "planted.py", folder / "control.py"
    if kind == "scenario":
        suspect.write_text(SCENARIO.format(threshold=limit, calls=calls))
        workload = scenario.load(suspect)
    elif kind == "script":
        suspect.write_text(SCRIPT.format(calls=calls))
        control.write_text(SCRIPT.format(calls=CALLS))
        workload = script.load(suspect, script.ScriptOptions(MetricName.TIME, limit, control))
    else:
        by_release = f"{calls} if tf.__version__ == '{after.release}' else {CALLS}"
        suspect.write_text(SCRIPT.format(calls=by_release))
        workload = script.load(suspect, script.ScriptOptions(MetricName.TIME, limit))
        return Job(workload, against(after, before), Question.UPGRADE, change=limit)
    return Job(workload, as_written(workload, after))


def calibrate(runner: Runner, targets: Sequence[Target], trials: int) -> bool:
    tally: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    repeats = math.ceil(trials / (2 * len(KINDS) * len(CASES)))
    for load, number in (("quiet", 0), ("hogs", runner.machine.cores)):
        for kind, (limit, ratio) in itertools.product(KINDS, CASES):
            with tempfile.TemporaryDirectory() as folder, hogs(number):
                job = job_for(kind, limit, ratio, targets, Path(folder))
                records = [runner.finish(job, runner.plan(job)) for _ in range(repeats)]
            for record, cell in zip(records, map(judge, records), strict=True):
                decided = cell.verdict in (Verdict.AFFECTED, Verdict.UNAFFECTED)
                right = (cell.verdict is Verdict.AFFECTED) == (ratio > limit)
                found = cell.findings[0].estimate if cell.findings else None
                missed = not found or not found.low <= math.log(ratio) <= found.high
                outcome = "undecided" if not decided else "right" if right else "wrong"
                tally[kind, load].update(
                    {outcome: 1, "trials": 1, "missed": missed, "pairs": len(record.rounds)}
                )
    columns = ["trials", "wrong", "undecided", "missed"]
    rows = [
        [*case, *(counts[name] for name in columns), round(counts["pairs"] / counts["trials"], 1)]
        for case, counts in sorted(tally.items())
    ]
    print(tabulate(rows, ["planted in", "machine", *columns, "mean pairs"], "github"))
    total = sum(tally.values(), Counter[str]())
    quiet = sum((counts for case, counts in tally.items() if case[1] == "quiet"), Counter[str]())
    wrong, decided_share = (
        total["wrong"] / total["trials"],
        1 - quiet["undecided"] / quiet["trials"],
    )
    print(f"{total['trials']} trials: {wrong:.1%} wrong; {decided_share:.1%} decided when quiet")
    return wrong <= 0.01 and decided_share >= 0.95
