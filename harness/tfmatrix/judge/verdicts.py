"""What a record's samples say."""

import math
from dataclasses import dataclass

from tfmatrix.judge import troubles
from tfmatrix.judge.metric import Metric
from tfmatrix.judge.metrics import metrics_of
from tfmatrix.judge.statistics import FEWEST_PAIRS, Estimate
from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.record import Record
from tfmatrix.model.states import Direction, Kind, MetricName, Question, Rule, Verdict
from tfmatrix.worker.protocol import Handling

# If one run in four is slow, nine runs miss all of them in 7.5% of tries. No statistic does better.
FEWEST_TO_PASS = 9


@dataclass(frozen=True)
class Finding:
    """What one metric says."""

    metric: Metric
    estimate: Estimate | None

    @property
    def verdict(self) -> Verdict:
        if self.estimate and self.estimate.above(self.metric.limit):
            return Verdict.AFFECTED
        below = self.estimate and self.estimate.below(self.metric.limit)
        return Verdict.UNAFFECTED if below else Verdict.INCONCLUSIVE

    @property
    def runs(self) -> int:
        """On each side, that could be read."""
        return self.estimate.pairs if self.estimate else 0

    @property
    def shown(self) -> Estimate | None:
        """The estimate, unless it is a bound that says nothing, such as "at least 0.01x"."""
        is_bound = self.estimate and math.inf in self.estimate.blur
        return None if is_bound and self.verdict is Verdict.INCONCLUSIVE else self.estimate


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str = ""
    findings: tuple[Finding, ...] = ()  # the workload's own metric comes first
    by_symptom: bool = False  # or by a hang: no figure decided
    at_fault: str | None = None  # the variant that could not run

    @property
    def deciding(self) -> Finding | None:
        agreeing = (found for found in self.findings if found.verdict is self.verdict)
        return next(agreeing, self.findings[0] if self.findings else None)


def judge(record: Record) -> Judgement:
    if unrunnable := _unrunnable(record):
        return unrunnable
    findings = tuple(_finding(record, metric) for metric in metrics_of(record))
    if record.change and troubles.hangs(record, SUSPECT):
        seconds = troubles.timed_out(record, SUSPECT)
        why = f"it hangs: no run finished within {seconds:g} s"
        return Judgement(Verdict.AFFECTED, why, findings, by_symptom=True)
    if by_symptom := _by_symptom(record, findings):
        return by_symptom
    if CONTROL not in record.experiment.variants and not findings[0].metric.is_growth:
        return Judgement(Verdict.COST_ONLY, "there is nothing to compare it with", findings)
    verdicts = {found.verdict for found in findings}
    if Verdict.AFFECTED in verdicts:
        return Judgement(Verdict.AFFECTED, "", findings)
    if unsure := _why_not_clear(record, findings) or doubt(record, findings[0]):
        return Judgement(Verdict.INCONCLUSIVE, unsure, findings)
    if findings[0].runs < fewest_to_pass(record):
        return Judgement(Verdict.INCONCLUSIVE, "too few runs to rule out a rare slow one", findings)
    seconds = troubles.timed_out(record, SUSPECT)
    watched = f"it never ends, and was watched for {seconds:g} s" if seconds else ""
    return Judgement(Verdict.UNAFFECTED, watched, findings)


def is_error(record: Record) -> bool:
    found = _unrunnable(record)
    return found is not None and found.verdict is Verdict.ERROR


def direction(record: Record, judged: Judgement) -> tuple[Direction, Finding]:
    """Of a comparison that could run, its suspect against its control; and what shows it."""
    assert judged.deciding
    if judged.verdict is Verdict.AFFECTED:
        return Direction.WORSE, judged.deciding
    if troubles.hangs(record, CONTROL):
        return Direction.BETTER, judged.findings[0]
    for found in judged.findings:
        cheaper = found.estimate and found.estimate.below(-found.metric.limit)
        if cheaper and not _skipped_work(record, found):
            return Direction.BETTER, found
    same = judged.verdict is Verdict.UNAFFECTED and all(
        found.estimate and found.estimate.above(-found.metric.limit) for found in judged.findings
    )
    return Direction.SAME if same else Direction.UNCLEAR, judged.deciding


def fewest_to_pass(record: Record) -> int:
    if record.rule is Rule.SINGLE_LOOK or record.question is Question.CHANGE:
        return FEWEST_PAIRS
    rare = any(metric.has_rare_runs for metric in metrics_of(record))
    return FEWEST_TO_PASS if rare or record.question is Question.UPGRADE else FEWEST_PAIRS


def doubt(record: Record, found: Finding) -> str | None:
    """Why a low cost would not show that all is well."""
    ours, theirs = record.samples(SUSPECT), record.samples(CONTROL)
    finished_there = record.experiment.baseline and not all(s.timed_out for s in theirs)
    if any(s.timed_out and (finished_there or not s.endless) for s in ours):
        return _cut_off(record)
    if not found.metric.is_ratio and not stands_alone(record, found.metric):
        control = found.metric.level(theirs)
        if control and control.above(found.metric.limit):
            return "the control leaks too, so it cannot clear the suspect"
    return _skipped_work(record, found)


def _unrunnable(record: Record) -> Judgement | None:
    if record.error:
        return Judgement(Verdict.ERROR, record.error)
    if record.not_applicable:
        return Judgement(Verdict.NOT_APPLICABLE, record.not_applicable)
    for variant in (SUSPECT, CONTROL):
        if why := troubles.unavailable(record, variant):
            return Judgement(Verdict.NOT_APPLICABLE, why, at_fault=variant)
    for variant in (SUSPECT, CONTROL):
        if why := troubles.failure(record, variant):
            if variant == CONTROL and not record.change:
                baseline = record.experiment.baseline
                why = (
                    f"on the baseline, {baseline.version}: {why}"
                    if baseline
                    else f"the control: {why}"
                )
            return Judgement(Verdict.ERROR, why, at_fault=variant)
    return None


def stands_alone(record: Record, metric: Metric) -> bool:
    """Growth needs no baseline. Only a scenario about growth has a control made to subtract."""
    subtracts = record.workload.kind is Kind.SCENARIO and record.workload.metric is metric.name
    return not metric.is_ratio and not subtracts


def _finding(record: Record, metric: Metric) -> Finding:
    if stands_alone(record, metric):
        return Finding(metric, metric.level(record.samples(SUSPECT)))
    return Finding(metric, metric.contrast(record.pairs(SUSPECT, CONTROL)))


def _by_symptom(record: Record, findings: tuple[Finding, ...]) -> Judgement | None:
    seen, seen_in_control = (troubles.symptom(record, name) for name in (SUSPECT, CONTROL))
    if seen and not seen_in_control:
        return Judgement(Verdict.AFFECTED, seen, findings, by_symptom=True)
    only_symptom = record.workload.metric is MetricName.SYMPTOM
    if seen_in_control and (only_symptom or not findings[0].estimate):
        why = f"the control shows the symptom: {seen_in_control}"
        return Judgement(Verdict.INCONCLUSIVE, why, by_symptom=True)
    if not only_symptom:
        return None
    if troubles.unobserved(record, SUSPECT):
        why = "this release does not show its kernels"
        return Judgement(Verdict.INCONCLUSIVE, why, findings, by_symptom=True)
    return Judgement(Verdict.UNAFFECTED, "", findings, by_symptom=True)


def _why_not_clear(record: Record, findings: tuple[Finding, ...]) -> str | None:
    found = next((found for found in findings if found.verdict is Verdict.INCONCLUSIVE), None)
    if not found:
        return None
    unreadable = not found.estimate or found.estimate.blurs(found.metric.limit)
    cut_off = troubles.timed_out(record, SUSPECT) or troubles.timed_out(record, CONTROL)
    if cut_off and (unreadable or not found.metric.is_growth):
        return _cut_off(record)
    if unreadable:
        return "too short to tell whether its memory grows; let it run for longer"
    return f"too near the threshold to call in {len(record.rounds)} runs; --fresh tries again"


def _cut_off(record: Record) -> str:
    seconds = troubles.timed_out(record, SUSPECT) or troubles.timed_out(record, CONTROL)
    return (
        f"a run was cut off after {seconds:g} s, so its reading is only a bound; "
        "raise --timeout, or give the script less to do"
    )


def _skipped_work(record: Record, found: Finding) -> str | None:
    """Scripts catch a named exception to bridge versions. That is suspect only if it saved work."""
    cheaper = found.metric.is_ratio and found.estimate and found.estimate.value < -math.log(1.1)
    suspicious = [
        each
        for each in troubles.survived_alone(record, SUSPECT)
        if cheaper or each.handling is Handling.CAUGHT_BLINDLY
    ]
    # Whatever the other side did, a script that gave up has not shown what its work costs.
    sides = (SUSPECT, CONTROL) if record.experiment.baseline else (SUSPECT,)
    telling = [Handling.LAST_ACT, *([] if record.samples(CONTROL) else [Handling.PRINTED])]
    suspicious += [
        x for side in sides for x in troubles.survived(record, side) if x.handling in telling
    ]
    if not suspicious:
        return None
    if suspicious[0].handling is Handling.EXITED:
        return f"it alone exits at {suspicious[0].place}, so it may have skipped its work"
    where = f" at {suspicious[0].place}" if suspicious[0].place else ""
    return (
        f"it caught {suspicious[0].exception}{where}, so it may have skipped its work; "
        "run it without that handler to see"
    )
