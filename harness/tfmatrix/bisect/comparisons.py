"""Two environments measured in turn against each other, on one workload's own cost."""

import math
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from tfmatrix import privacy
from tfmatrix.bisect import candidates
from tfmatrix.console import say
from tfmatrix.errors import Failure, UsageError
from tfmatrix.judge import troubles, verdicts
from tfmatrix.judge.metric import Metric
from tfmatrix.judge.search import Unrunnable
from tfmatrix.judge.statistics import Estimate
from tfmatrix.model import figures
from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.record import Record
from tfmatrix.model.states import Direction, MetricName, Question, Verdict
from tfmatrix.releases import mixes
from tfmatrix.releases.locks import Lock
from tfmatrix.releases.targets import Target
from tfmatrix.run.jobs import Job, against, as_written
from tfmatrix.run.results import Results
from tfmatrix.run.runner import Runner, is_finished
from tfmatrix.store import private
from tfmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class Comparison:
    before: Target
    after: Target
    direction: Direction
    not_worse: bool = False  # shown to be, on enough runs
    runs: int = 0  # on each side
    reason: str = ""
    estimate: Estimate | None = None  # of the logarithm of after / before
    costs: tuple[float | None, float | None] = (None, None)
    cut_off: tuple[bool, bool] = (False, False)  # by a time-out, so that the cost is only a bound
    metric: Metric | None = None

    @property
    def unit(self) -> str | None:
        return self.metric.unit if self.metric else None

    @property
    def ratio(self) -> float | None:
        return math.exp(self.estimate.value) if self.estimate else None

    @property
    def interval(self) -> list[float | None] | None:
        return list(self.estimate.as_ratios) if self.estimate else None


class Comparer:
    def __init__(
        self, runner: Runner, results: Results, workload: Workload, threshold: float
    ) -> None:
        self.runner = runner
        self.workload = workload
        self.threshold = threshold
        self.made: dict[tuple[Target, Target, Question, bool], Comparison] = {}
        self.logs: list[Path] = []  # of the comparisons in which something went wrong
        self._results = results

    def lock(self, target: Target) -> Lock:
        try:
            _ = target.wheels
            return self.runner.lock(self.workload, target)
        except (Failure, UsageError) as failure:
            raise Unrunnable(target, privacy.scrub(str(failure))) from failure

    def on_one_python(
        self, before: Target, after: Target, question: Question, *, fresh: bool = False
    ) -> Comparison:
        """Falls back on each side's own Python if the workload cannot run on the shared one."""
        for side in (before, after):
            self.lock(side)
        try:
            return self.compare(*candidates.on_one_python(before, after), question, fresh=fresh)
        except Unrunnable as failure:
            if failure.item in (before, after):
                raise
        return self.compare(before, after, question, fresh=fresh)

    def compare(
        self, before: Target, after: Target, question: Question, *, fresh: bool = False
    ) -> Comparison:
        key = before, after, question, fresh
        if key not in self.made:
            by_symptom = self.workload.description.metric is MetricName.SYMPTOM
            method = self._by_symptom if by_symptom else self._by_cost
            found = self.made[key] = method(before, after, question, int(fresh))
            exact = found.ratio and not any(found.cut_off)
            ratio = f", {figures.times(found.ratio)}" if found.ratio and exact else ""
            if question is not Question.UPGRADE:
                say(f"{self._named(before, after)}{', afresh' * fresh}: {found.direction}{ratio}")
        return self.made[key]

    def costs(self, unit: str | None) -> dict[str, float]:
        """By version: the median of what each plain release cost in its comparisons."""
        seen = defaultdict(list)
        for found in self.made.values():
            for side, cost in zip((found.before, found.after), found.costs, strict=True):
                if cost is not None and not side.lock and found.unit == unit:
                    seen[side.release.version].append(cost)
        return {str(version): median(seen[version]) for version in sorted(seen)}

    def _named(self, before: Target, after: Target) -> str:
        old, new = self.lock(before), self.lock(after)
        moved = mixes.differences(old, new) if before.release == after.release else []
        if len(moved) != 1 or old.python != new.python:
            return f"{before} to {after}"
        versions = " to ".join(lock.packages.get(moved[0], "absent") for lock in (old, new))
        return f"on {before.release}, {moved[0]} {versions}"

    def _by_cost(
        self, before: Target, after: Target, question: Question, attempt: int
    ) -> Comparison:
        alike = self.lock(before).digest == self.lock(after).digest
        if alike and (before.lock or after.lock):  # a swap that changed nothing
            return Comparison(before, after, Direction.SAME)
        job = Job(self.workload, against(after, before), question, None, self.threshold, attempt)
        record = self._record(job)
        judged = verdicts.judge(record)
        if judged.verdict in (Verdict.ERROR, Verdict.NOT_APPLICABLE):
            earlier = judged.at_fault == CONTROL or self.runner.cannot_drive(before)
            raise Unrunnable(before if earlier else after, judged.reason)
        cut_off = (
            bool(troubles.timed_out(record, CONTROL)),
            bool(troubles.timed_out(record, SUSPECT)),
        )
        # The same environment on both sides: if it really runs, any difference is noise.
        if alike and not any(cut_off) and not verdicts.doubt(record, judged.findings[0]):
            return Comparison(before, after, Direction.SAME, True, len(record.rounds))
        direction, found = verdicts.direction(record, judged)
        if found.metric.is_growth:  # a rate is as real for having been watched only so long
            cut_off = False, False
        return Comparison(
            before,
            after,
            direction,
            not_worse=judged.verdict is Verdict.UNAFFECTED,
            runs=found.runs or len(record.rounds),
            reason=judged.reason,
            estimate=found.shown,
            costs=(
                found.metric.cost(record.samples(CONTROL)),
                found.metric.cost(record.samples(SUSPECT)),
            ),
            cut_off=cut_off,
            metric=found.metric,
        )

    def _by_symptom(
        self, before: Target, after: Target, question: Question, attempt: int
    ) -> Comparison:
        seen, runs = [], []
        for side in (before, after):
            self.lock(side)
            record = self._record(
                Job(self.workload, as_written(self.workload, side), question, attempt=attempt)
            )
            judged = verdicts.judge(record)
            if judged.verdict not in (Verdict.AFFECTED, Verdict.UNAFFECTED):
                raise Unrunnable(side, judged.reason)
            seen.append(judged.verdict is Verdict.AFFECTED)
            runs.append(len(record.rounds))
        changed = Direction.WORSE if seen[1] else Direction.BETTER
        direction = Direction.SAME if seen[0] == seen[1] else changed
        return Comparison(before, after, direction, direction is not Direction.WORSE, min(runs))

    def _record(self, job: Job) -> Record:
        planned = self.runner.plan(job)
        record = self._results.resume(planned) or planned
        if is_finished(job, record):
            return record
        locks = self.runner.locks(job, record)
        self.runner.workers.build(locks)
        for side, lock in zip(job.targets, locks, strict=True):
            try:
                self.runner.workers.start(self.workload, side, lock)
            except Failure as failure:
                raise Unrunnable(side, privacy.scrub(str(failure))) from failure
        record = self.runner.finish(job, record)
        self._results.keep(job, record)
        self.logs += [private.log_path(record)] if record.log else []
        if record.error:  # both sides started, so this is no fault of either
            raise Failure(f"{record.error}; run the command again to go on from here")
        return record
