"""What runs on a Dask worker. Each worker process keeps one runner for the length of a run."""

import functools
import threading
from collections.abc import Sequence
from dataclasses import dataclass

from tfmatrix import paths, privacy
from tfmatrix.backends import choose
from tfmatrix.backends.choose import Where
from tfmatrix.errors import UsageError
from tfmatrix.files import file_digest
from tfmatrix.model.digests import digest
from tfmatrix.model.machine import Gpu
from tfmatrix.model.record import Record
from tfmatrix.run.jobs import Job
from tfmatrix.run.runner import Runner
from tfmatrix.store import private


@dataclass(frozen=True)
class Order:
    """The options of one run."""

    run: str
    version: str
    where: Where


_one_at_a_time = threading.Lock()
_runners: dict[Order, Runner] = {}


@functools.cache
def version() -> str:
    return digest([file_digest(path) for path in sorted(paths.PACKAGE.glob("*/*.py"))])


def _runner(order: Order) -> Runner:
    if order.version != version():
        raise UsageError("a worker of the cluster has another version of tfmatrix")
    if order not in _runners:
        backend = choose.backend(order.where)
        _runners[order] = Runner(backend, choose.card(backend, order.where))
    return _runners[order]


def describe(order: Order) -> tuple[str, Gpu | None]:
    with _one_at_a_time:
        return _runner(order).arch, _runner(order).gpu


def survey(order: Order, jobs: Sequence[Job]) -> list[tuple[Record, bool]]:
    """Each job's plan on this machine, and whether its environments are here already."""
    with _one_at_a_time:
        runner = _runner(order)
        runner.workers.include(job.workload for job in jobs)
        plans = [(job, runner.plan(job)) for job in jobs]
        return [
            (plan, {runner.backend.has(lock) for lock in runner.locks(job, plan)} == {True})
            for job, plan in plans
        ]


def is_unchanged(order: Order, reads: str | None) -> bool:
    return private.is_unchanged(reads)


def measure(order: Order, job: Job, stored: Record | None) -> Record:
    """The record goes back to whoever asked, and is scrubbed again and kept there."""
    privacy.shown_arguments(job.workload.request.arguments)  # which also hides them in messages
    with _one_at_a_time:
        planned = _runner(order).plan(job)
        ours = stored and stored.key == planned.key and private.is_unchanged(stored.read)
        return _runner(order).finish(job, stored if stored and ours else planned)


def dismiss(order: Order) -> None:
    if runner := _runners.pop(order, None):
        runner.workers.close()
