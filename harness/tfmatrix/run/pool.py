"""Finishing many jobs: reuse what stands, build what is missing, and measure the rest."""

import itertools
import math
import queue
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Protocol

from tfmatrix.console import Progress, count, say
from tfmatrix.interrupts import in_threads
from tfmatrix.judge import verdicts
from tfmatrix.model import figures
from tfmatrix.model.experiment import SUSPECT
from tfmatrix.model.machine import Gpu
from tfmatrix.model.record import Record
from tfmatrix.model.states import Rule, Verdict
from tfmatrix.run.jobs import Job
from tfmatrix.run.results import Results
from tfmatrix.run.runner import Runner, is_finished


class Pool(Protocol):
    """Whatever measures: this machine, sets of its cores, or a cluster."""

    arch: str
    gpu: Gpu | None

    def finish(self, jobs: Sequence[Job]) -> list[Record]: ...

    def close(self) -> None: ...


class LocalPool:
    def __init__(self, runners: Sequence[Runner], results: Results) -> None:
        """The runners have as many cores each, so any of them plans the same experiment."""
        self._runners = runners
        self._results = results
        self.arch, self.gpu = runners[0].arch, runners[0].gpu

    def finish(self, jobs: Sequence[Job]) -> list[Record]:
        first = self._runners[0]
        planned = [first.plan(job) for job in jobs]
        stored = [self._results.resume(record) for record in planned]
        records, left = reuse(jobs, stored, self._results)
        waiting = [(jobs[index], stored[index] or planned[index]) for index in left]
        first.workers.build(lock for job, record in waiting for lock in first.locks(job, record))
        progress = Progress([job.workload.id for job, _ in waiting])
        idle: queue.SimpleQueue[Runner] = queue.SimpleQueue()
        for runner in self._runners:
            runner.workers.include(job.workload for job in jobs)
            idle.put(runner)

        def measure(batch: list[tuple[Job, Record]]) -> None:
            runner = idle.get()
            try:
                for job, record in batch:
                    records.append(finished := runner.finish(job, record))
                    keep(job, finished, self._results, progress)
            finally:
                idle.put(runner)

        # A release stays with one runner, where one import serves all its cells.
        batches = [list(batch) for _, batch in itertools.groupby(waiting, lambda x: x[0].target)]
        if len(batches) < len(self._runners):
            batches = [[each] for each in waiting]
        with in_threads(measure, batches, len(self._runners)) as done:
            for _, future in done:
                future.result()
        return records

    def close(self) -> None:
        for runner in self._runners:
            runner.workers.close()


def reuse(
    jobs: Sequence[Job], stored: Sequence[Record | None], results: Results
) -> tuple[list[Record], list[int]]:
    """The records that need no more samples, and the places of the other jobs."""
    records, left = [], []
    for index, (job, record) in enumerate(zip(jobs, stored, strict=True)):
        if record is None or not is_finished(job, record):
            left.append(index)
            continue
        records.append(record)
        if job.workload.is_users and record.rule is Rule.REPEATED_LOOKS:
            # A report takes the form of a user's file that was run last for the current one.
            record.asked = datetime.now(UTC)
            results.keep(job, record)
    if records:
        say(f"reusing {count(len(records), 'stored cell')}; --fresh measures them again")
    return records, left


def keep(job: Job, record: Record, results: Results, progress: Progress) -> None:
    results.keep(job, record)
    progress.done(job.workload.id, f"{job.target} {job.workload.id}: {_brief(record)}")


def _brief(record: Record) -> str:
    cell = verdicts.judge(record)
    if cell.verdict in (Verdict.ERROR, Verdict.NOT_APPLICABLE):
        return f"{cell.verdict}: {cell.reason[:200]}"
    found = cell.deciding
    if found and cell.verdict is Verdict.COST_ONLY:
        return figures.amount(found.metric.cost(record.samples(SUSPECT)) or 0, found.metric.unit)
    if cell.by_symptom or not found or not found.estimate or math.inf in found.estimate.blur:
        return cell.verdict
    if found.metric.is_ratio:
        return f"{cell.verdict} {figures.times(math.exp(found.estimate.value))}"
    return f"{cell.verdict} {figures.amount(found.estimate.value, found.metric.unit)}"
