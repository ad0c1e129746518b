"""Whether a workaround helps."""

from dataclasses import dataclass

from tfmatrix.judge import troubles
from tfmatrix.judge.statistics import FEWEST_PAIRS, Estimate
from tfmatrix.judge.verdicts import Finding, Judgement
from tfmatrix.model.experiment import SUSPECT
from tfmatrix.model.record import Record
from tfmatrix.model.states import Answer, Verdict

MOST_LEFT = 0.2  # of a leak: a workaround that leaves more of it has not cured it


@dataclass(frozen=True)
class Outcome:
    answer: Answer
    reason: str = ""
    estimate: Estimate | None = None  # against the suspect, by the workload's own metric


def judge_workaround(record: Record, name: str, cell: Judgement) -> Outcome:
    if reason := troubles.unavailable(record, name):
        return Outcome(Answer.NOT_AVAILABLE, reason)
    if reason := troubles.failure(record, name):
        return Outcome(Answer.BREAKS, reason)
    affected = cell.verdict is Verdict.AFFECTED
    if seen := troubles.symptom(record, name):
        fails = (troubles.declared_failure(record, variant) for variant in (SUSPECT, name))
        runs_again = list(map(bool, fails)) == [True, False]
        answer = Answer.HELPS if runs_again else Answer.DOES_NOT_HELP
        return Outcome(answer if affected else Answer.BREAKS, seen)
    found = cell.findings[0].metric.contrast(record.pairs(name, SUSPECT)) if cell.findings else None
    if cell.by_symptom and affected:
        unseen = troubles.unobserved(record, name)
        return Outcome(Answer.INCONCLUSIVE if unseen else Answer.HELPS, "", found)
    faults = [f for f in cell.findings if f.verdict is Verdict.AFFECTED] or cell.findings[:1]
    answers = set() if cell.by_symptom else {_answer(record, name, fault) for fault in faults}
    if answers == {Answer.HELPS}:
        return Outcome(Answer.HELPS, "", found)
    if cell.verdict is Verdict.UNAFFECTED:
        return Outcome(Answer.NOT_NEEDED, "", found)
    useless = Answer.DOES_NOT_HELP in answers
    return Outcome(Answer.DOES_NOT_HELP if useless else Answer.INCONCLUSIVE, "", found)


def _answer(record: Record, name: str, fault: Finding) -> Answer:
    metric = fault.metric
    found, limit = metric.contrast(record.pairs(name, SUSPECT)), metric.helpful_limit
    if not metric.is_ratio and fault.verdict is Verdict.AFFECTED:  # what matters is what is left
        leak = metric.cost(record.samples(SUSPECT)) or 0
        found, limit = metric.level(record.samples(name)), max(metric.limit, leak * MOST_LEFT)
    if not found or found.pairs < FEWEST_PAIRS:
        return Answer.INCONCLUSIVE
    if found.below(limit):
        return Answer.HELPS
    return Answer.DOES_NOT_HELP if found.above(limit) else Answer.INCONCLUSIVE
