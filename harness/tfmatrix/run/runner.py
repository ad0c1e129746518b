"""From a job to its record, on one machine or on some of its cores."""

import random
import time
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from tfmatrix.backends import machine
from tfmatrix.backends.backend import Backend
from tfmatrix.errors import Failure
from tfmatrix.judge import sampling
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.model.digests import digest
from tfmatrix.model.experiment import CONTROL, Environment, Experiment, Variant
from tfmatrix.model.machine import Card
from tfmatrix.model.record import Record, Round
from tfmatrix.model.states import Device, Purpose
from tfmatrix.releases import cuda, locks
from tfmatrix.releases.locks import Lock
from tfmatrix.releases.resolve import lock_for
from tfmatrix.releases.targets import Target
from tfmatrix.run import jobs
from tfmatrix.run.jobs import Job
from tfmatrix.run.samples import sample_of, scrubbed
from tfmatrix.run.workers import Workers
from tfmatrix.store import private
from tfmatrix.worker.protocol import Meter, Reply, Request
from tfmatrix.workloads import secrets
from tfmatrix.workloads.workload import Workload

# What TensorFlow says when it knows that it is being slow.
RELEVANT_WARNINGS = [
    "triggered tf.function retracing",
    "will not use cuDNN kernel",
    "was changed by setting attribute after it was run",
    "AutoGraph could not transform",
    "exceeds 10% of (free )?system memory",
]


class Runner:
    def __init__(self, backend: Backend, card: Card | None, cores: tuple[int, ...] = ()) -> None:
        """`cores` are those that it may use, if it has not the whole machine."""
        self.backend = backend
        self.card = card
        self.machine = machine.describe(backend.shell).model_copy(
            update={"share": len(cores) or None}
        )
        self.arch, self.gpu = self.machine.arch, card.gpu if card else None
        self.workers = Workers(backend, card, cores)
        self._locks: dict[tuple[Target, tuple[str, ...]], Lock | Failure] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.workers.close()

    def lock(self, workload: Workload, target: Target) -> Lock:
        key = target, workload.requirements_on(target.release)
        if key not in self._locks:
            try:
                self._locks[key] = lock_for(*key)
            except Failure as failure:
                self._locks[key] = failure
        found = self._locks[key]
        if isinstance(found, Failure):
            raise found
        return found

    def locks(self, job: Job, record: Record) -> list[Lock]:
        """The environments that finishing the record takes."""
        return [] if is_finished(job, record) else [self.lock(job.workload, t) for t in job.targets]

    def cannot_drive(self, target: Target) -> str | None:
        gpu = self.gpu if target.device is Device.GPU else None
        return cuda.cannot_drive(target.release.version, gpu) if gpu else None

    def plan(self, job: Job) -> Record:
        """The record before any sample. It may be final: not applicable, or unresolvable."""
        workload, target = job.workload, job.target
        absent = next(filter(None, map(self.cannot_drive, job.targets)), None)
        if workload.needs_gpu and target.device is Device.CPU:
            absent = "it needs a GPU"
        try:
            used, failure = {t: self.lock(workload, t) for t in job.targets if not absent}, None
        except Failure as unresolved:
            used, failure = {}, unresolved
        gpu = self.gpu if target.device is Device.GPU else None
        experiment = Experiment(
            invocation=workload.invocation,
            code=workload.code,
            method=sampled_as(workload.description).method,
            variants={
                name: Variant(runs=runs, environment=_environment(where, used.get(where)))
                for name, (runs, where) in job.variants.items()
            },
            timeout=workload.timeout,
            memory=workload.memory,
            device=target.device,
            backend=self.backend.name,
            machine=self.machine.model_copy(update={"gpu": gpu}),
            system=digest(self.backend.identity(), self.workers.conditions(workload)),
            purpose=Purpose.COMPARISON if job.change else Purpose.MATRIX,
            attempt=job.attempt,
        )
        options = ["--tf", str(target.release)]
        options += ["--baseline", str(job.variants[CONTROL][1].release)] if job.targets[1:] else []
        options += [f"--threshold={job.threshold:g}"] if job.threshold else []
        return Record(
            key=experiment.key,
            created=datetime.now(UTC),
            experiment=experiment,
            workload=workload.description,
            question=job.question,
            change=job.change,
            command=jobs.command("matrix", workload, target, self.backend.name, *options),
            packages={lock.digest: lock.packages for lock in used.values()},
            not_applicable=absent,
            error=str(failure) if failure else None,
            log=failure.log if failure else "",
        ).with_threshold(job.threshold or workload.description.threshold)

    def finish(self, job: Job, record: Record) -> Record:
        """Add the samples that the record lacks. What it returns is safe to publish."""
        record, began = record.model_copy(deep=True), time.monotonic()
        try:
            self.workers.build(self.locks(job, record))
            self._sample(job, record)
        except Failure as failure:
            record.error, record.log = str(failure), failure.log
        record.created = datetime.now(UTC)
        record.seconds = round(record.seconds + time.monotonic() - began, 1)
        return scrubbed(record)

    def ask(
        self,
        workload: Workload,
        target: Target,
        request: Request,
        extra: dict[str, Path] | None = None,
    ) -> Reply:
        timeout = workload.timeout or sampled_as(workload.description).default_timeout
        lock = self.lock(workload, target)
        reply = self.workers.ask(workload, target, lock, replace(request, timeout=timeout), extra)
        secrets.hide_values_in(map(Path, reply.read or {}))
        return reply

    def _sample(self, job: Job, record: Record) -> None:
        read = private.reads(record.read)
        while names := _next_round(job, record):
            taken: Round = {}
            for group in _by_worker(job, names):
                reply = self._take(job, record, group, taken)
                read = None if read is None or reply.read is None else reply.read | read
            record.rounds.append(taken)
        if edited := private.edited(read):
            raise Failure(f"{edited[0]} changed while it was being measured; run it again")
        record.read = private.keep_reads(read)
        if names := sampling.needs_evidence(record):
            request = replace(
                job.workload.request, meter=Meter.EVIDENCE, variants=names, watch=RELEVANT_WARNINGS
            )
            for name, result in self.ask(job.workload, job.target, request).results.items():
                warnings = {"warnings": list(result.seen.values())}
                record.evidence[name] = result.evidence | warnings if result.evidence else {}

    def _take(self, job: Job, record: Record, names: list[str], taken: Round) -> Reply:
        """One worker's part of a round."""
        here = {job.variants[name][0]: name for name in names}
        target = job.variants[names[0]][1]
        request = replace(
            job.workload.request,
            meter=sampled_as(record.workload).meter,
            variants=random.sample(list(here), len(here)),
            limits=sampling.limits(record),
            watch=[symptom.warning for symptom in record.workload.symptoms if symptom.warning],
        )
        reply = self.ask(job.workload, target, request)
        for runs, result in reply.results.items():
            taken[here[runs]] = sample_of(result, record)
            if result.log and (heading := f"--- {runs} on {target}\n") not in record.log:
                record.log += f"{heading}{result.log}\n"
        return reply


def is_finished(job: Job, record: Record) -> bool:
    return not _next_round(job, record) and not sampling.needs_evidence(record)


def _next_round(job: Job, record: Record) -> list[str]:
    """A report holds a claim against the scenario's own threshold, so that is settled too."""
    own = job.workload.description
    names = sampling.next_round(record)
    if names or not (job.threshold and own.claimed):
        return names
    return sampling.next_round(record.with_threshold(own.threshold))


def _by_worker(job: Job, names: list[str]) -> list[list[str]]:
    """In a random order. A workload compared with itself in one environment makes two groups."""
    groups: dict[tuple[Target, bool], list[str]] = {}
    for name in names:
        runs, target = job.variants[name]
        groups.setdefault((target, runs == name), []).append(name)
    return random.sample(list(groups.values()), len(groups))


def _environment(target: Target, lock: Lock | None) -> Environment:
    version = str(target.release)
    if lock is None:
        return Environment(version=version, label=target.label)
    base = None if target.label else locks.base(version, lock.python, lock.arch, target.device)
    return Environment(
        version=version, label=target.label, python=lock.python, lock=lock.digest, base=base
    )
