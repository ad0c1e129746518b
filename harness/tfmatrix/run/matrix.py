"""Every workload on every target: which jobs there are, and on which device."""

from collections.abc import Sequence
from dataclasses import replace

from tfmatrix.console import say
from tfmatrix.judge import verdicts
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.model.machine import Gpu
from tfmatrix.model.record import Record
from tfmatrix.model.states import Device, Kind, Verdict
from tfmatrix.releases import cuda
from tfmatrix.releases.targets import Target
from tfmatrix.run.jobs import Job, against, as_written
from tfmatrix.run.pool import Pool
from tfmatrix.workloads.workload import Workload


def place(
    gpu: Gpu | None, workload: Workload, targets: Sequence[Target], device: Device | None
) -> list[Target]:
    """With no `device`, each goes where it belongs."""
    on_gpu = [replace(target, device=Device.GPU) for target in targets]
    on_cpu = [replace(target, device=Device.CPU) for target in targets]
    if device or not gpu:
        return on_gpu if device is Device.GPU else on_cpu
    if workload.needs_gpu:
        return on_gpu
    described = workload.description
    if described.kind is Kind.SCENARIO and described.reported_on is Device.CPU:
        return on_cpu
    return [
        replace(target, device=Device.CPU)
        if cuda.cannot_drive(target.release.version, gpu)
        or not target.release.wheels(target.arch, Device.GPU)
        else target
        for target in on_gpu
    ]


def place_together(
    gpu: Gpu | None, workload: Workload, targets: Sequence[Target], device: Device | None
) -> list[Target]:
    """Releases that are compared with each other share a device."""
    placed = place(gpu, workload, targets, device)
    agreed = len({target.device for target in placed}) == 1
    return placed if agreed else place(gpu, workload, targets, Device.CPU)


def run(
    pool: Pool,
    workloads: Sequence[Workload],
    targets: Sequence[Target],
    device: Device | None,
    baseline: Target | None = None,
    threshold: float | None = None,
    shard: tuple[int, int] = (1, 1),
) -> list[Record]:
    """Shards divide the releases, so that no environment is built twice."""
    releases = list(dict.fromkeys(target.release for target in targets))
    ours = releases[shard[0] - 1 :: shard[1]]
    records: list[Record] = []
    jobs: list[Job] = []
    for workload in workloads if ours else ():
        limit = threshold if workload.description.threshold else None  # a symptom has none
        if workload.has_control or sampled_as(workload.description).is_growth:
            if baseline:
                say("growth needs no baseline, so --baseline is left out")
            placed = place(pool.gpu, workload, targets, device)
            jobs += [Job(workload, as_written(workload, t), threshold=limit) for t in placed]
        else:
            ready, rest = _against_a_baseline(pool, workload, targets, device, baseline, limit)
            records, jobs = records + ready, jobs + rest
    jobs = [job for job in jobs if job.target.release in ours]
    jobs.sort(key=lambda job: (job.target.release.version, job.target.label, job.target.device))
    return records + pool.finish(jobs)


def _against_a_baseline(
    pool: Pool,
    workload: Workload,
    targets: Sequence[Target],
    device: Device | None,
    baseline: Target | None,
    threshold: float | None,
) -> tuple[list[Record], list[Job]]:
    """Tries each candidate for the baseline until one runs the workload."""
    wanted = [*targets, *([baseline] if baseline else [])]
    placed = place_together(pool.gpu, workload, wanted, device)
    waiting = list(dict.fromkeys(placed))
    tried: list[Record] = []
    for candidate in placed[-1:] if baseline else placed:
        waiting.remove(candidate)
        tried += pool.finish([Job(workload, as_written(workload, candidate), threshold=threshold)])
        if baseline or verdicts.judge(tried[-1]).verdict is Verdict.COST_ONLY:
            return tried, [
                Job(workload, against(t, candidate), threshold=threshold) for t in waiting
            ]
    return tried, []
