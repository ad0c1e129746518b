"""Measuring on an existing Dask cluster. A cell runs whole on one worker."""

import contextlib
import functools
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from tfmatrix.backends.choose import Where
from tfmatrix.console import Progress, say
from tfmatrix.errors import UsageError
from tfmatrix.model.record import Record
from tfmatrix.run import pool, remote
from tfmatrix.run.jobs import Job
from tfmatrix.run.results import Results
from tfmatrix.run.samples import scrubbed
from tfmatrix.workloads.workload import Workload

LARGEST = 250 * 10**6  # bytes of a script's files and data, which travel through the scheduler
POLL = 0.1


class Cluster:
    def __init__(self, address: str, results: Results, where: Where) -> None:
        try:
            import distributed
        except ImportError:
            raise UsageError("--scheduler needs Dask: install tfmatrix's `dask` extra") from None
        try:
            self._client: Any = distributed.Client(address, timeout=10, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError):
            raise UsageError(f"no Dask scheduler answers at {address}") from None
        self._results = results
        self._order = remote.Order(uuid.uuid4().hex, remote.version(), where)
        try:
            if not self._workers():
                say("waiting for the cluster to get a worker")
            self.arch, self.gpu = self._submit(remote.describe, None).result()
        except BaseException:
            self.close()
            raise

    def finish(self, jobs: Sequence[Job]) -> list[Record]:
        portable = {id(job.workload): job.workload for job in jobs}
        portable = {key: _portable(workload) for key, workload in portable.items()}
        jobs = [replace(job, workload=portable[id(job.workload)]) for job in jobs]
        asked = {worker: self._submit(remote.survey, worker, jobs) for worker in self._workers()}
        surveys = {worker: future.result() for worker, future in asked.items()}
        stored = [
            self._resume({worker: survey[index][0] for worker, survey in surveys.items()})
            for index in range(len(jobs))
        ]
        records, left = pool.reuse(jobs, stored, self._results)
        waiting, earlier = [jobs[i] for i in left], {id(jobs[i]): stored[i] for i in left}
        has = {
            worker: {job.target for job, (_, built) in zip(jobs, survey, strict=True) if built}
            for worker, survey in surveys.items()
        }
        progress = Progress([job.workload.id for job in waiting])
        running: dict[str, tuple[Job, Any]] = {}
        while waiting or running:
            for worker in (worker for worker in self._workers() if worker not in running):
                if waiting:
                    ours, anyones = has.setdefault(worker, set()), set().union(*has.values())
                    # A release that it has; else one that nobody has; else any.
                    job = min(waiting, key=lambda j: (j.target not in ours, j.target in anyones))
                    waiting = [other for other in waiting if other is not job]
                    ours.add(job.target)
                    running[worker] = (
                        job,
                        self._submit(remote.measure, worker, job, earlier[id(job)]),
                    )
            time.sleep(POLL)
            for worker in [worker for worker, (_, future) in running.items() if future.done()]:
                job, future = running.pop(worker)
                records.append(scrubbed(future.result()))
                pool.keep(job, records[-1], self._results, progress)
        return records

    def close(self) -> None:
        with contextlib.suppress(OSError, ImportError):
            self._client.run(remote.dismiss, self._order, on_error="ignore")
        self._client.close()

    def _resume(self, plans: dict[str, Record]) -> Record | None:
        """From the samples of any worker's kind of machine."""

        def is_unchanged(reads: str | None) -> bool:  # only the machine that read them can tell
            return not reads or any(
                self._submit(remote.is_unchanged, w, reads).result() for w in plans
            )

        return next(
            filter(None, (self._results.resume(p, is_unchanged) for p in plans.values())), None
        )

    def _workers(self) -> list[str]:
        try:
            return list(self._client.nthreads())
        except (OSError, AttributeError):
            raise UsageError("the Dask scheduler has gone; the finished cells are kept") from None

    def _submit(
        self, function: Callable[..., object], worker: str | None, *arguments: object
    ) -> Any:
        """If the worker is lost, Dask runs the task again on another."""
        where = {"workers": [worker], "allow_other_workers": True} if worker else {}
        return self._client.submit(
            functools.partial(function, self._order, *arguments), pure=False, **where
        )


def _portable(whole: Workload) -> Workload:
    workload = whole.for_another_machine()
    if sum(f.stat().st_size for f in workload.files.values() if isinstance(f, Path)) > LARGEST:
        raise UsageError(
            f"{workload.id} has over {LARGEST // 10**6} MB of files, the limit on a cluster"
        )
    files = {
        name: b"" if name.endswith("/") else file.read_bytes() if isinstance(file, Path) else file
        for name, file in workload.files.items()
    }
    return replace(workload, files=files)
