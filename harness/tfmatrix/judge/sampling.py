"""Which variants the next round of a cell needs. None, once all that can be decided is."""

import math

from tfmatrix.judge import troubles, verdicts
from tfmatrix.judge.metric import DRIFT_RULED_OUT
from tfmatrix.judge.metrics import StepTime, metrics_of, sampled_as
from tfmatrix.judge.statistics import FEWEST_PAIRS, MOST_PAIRS, Estimate, narrowest
from tfmatrix.judge.verdicts import Finding, Judgement
from tfmatrix.judge.workarounds import judge_workaround
from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.record import Record
from tfmatrix.model.states import (
    Answer,
    Device,
    Direction,
    Kind,
    MetricName,
    Question,
    Rule,
    Verdict,
)
from tfmatrix.worker.protocol import Meter

MOST_FOR_A_CELL = 20  # pairs; an upgrade, on which someone's release waits, may take MOST_PAIRS
MOST_FOR_WORKAROUNDS = 10  # rounds that are taken for a workaround's sake alone
HOPELESS_AFTER = 9
# The smallest slowdown, in whole percent, that an interval can lie below.
SMALLEST_LIMIT = math.ceil(100 * math.exp(narrowest(MOST_PAIRS))) / 100
NOT_RUN = (Verdict.ERROR, Verdict.NOT_APPLICABLE)


def is_finished(record: Record) -> bool:
    return not next_round(record) and not needs_evidence(record)


def next_round(record: Record) -> list[str]:
    variants = list(record.experiment.variants)
    if record.error or record.not_applicable or record.rule is not Rule.REPEATED_LOOKS:
        return []
    if not record.rounds:
        return variants
    cell = verdicts.judge(record)
    if cell.verdict in NOT_RUN:
        return []
    pair = [name for name in variants if name in (SUSPECT, CONTROL)]
    others = [name for name in variants if name not in pair and _still_wanted(record, name, cell)]
    return pair + others if others or not _settled(record, cell) else []


def _settled(record: Record, cell: Judgement) -> bool:
    done = len(record.rounds)
    if done < FEWEST_PAIRS:
        return False
    if record.workload.metric is MetricName.SYMPTOM:
        return done >= verdicts.fewest_to_pass(record)
    if cell.by_symptom or cell.verdict is Verdict.COST_ONLY:
        return True
    two_sided = record.question in (Question.CHANGE, Question.STEADY)
    if two_sided and troubles.hangs(record, CONTROL):
        return True
    undecided = [found for found in cell.findings if _is_open(record, found, two_sided)]
    cut_off = sum(any(s.timed_out for s in taken.values()) for taken in record.rounds)
    if undecided:  # time-outs are the costliest samples, and say the least
        return cut_off >= DRIFT_RULED_OUT and not cell.findings[0].metric.is_growth
    clear = all(found.verdict is Verdict.UNAFFECTED for found in cell.findings)
    if not clear or verdicts.doubt(record, cell.findings[0]):
        return True
    better = two_sided and verdicts.direction(record, cell)[0] is Direction.BETTER
    enough = cell.findings[0].runs >= verdicts.fewest_to_pass(record)
    return better or enough or done >= MOST_FOR_A_CELL


def _is_open(record: Record, found: Finding, two_sided: bool) -> bool:
    budget = MOST_PAIRS if record.question is Question.UPGRADE else MOST_FOR_A_CELL
    limits = (found.metric.limit, -found.metric.limit) if two_sided else (found.metric.limit,)
    if not found.estimate or len(record.rounds) >= budget:
        return False
    return any(_could_clear(found.estimate, limit, budget) for limit in limits)


def _could_clear(found: Estimate, limit: float, budget: int) -> bool:
    """Whether the limit is inside the interval, and the rest of the budget could change that."""
    if found.above(limit) or found.below(limit) or found.blurs(limit):
        return False
    reach = min(found.high - found.value, found.value - found.low)
    final_reach = reach * math.sqrt(found.pairs / budget)
    return found.pairs < HOPELESS_AFTER or abs(found.value - limit) >= final_reach / 2


def _still_wanted(record: Record, name: str, cell: Judgement) -> bool:
    outcome = judge_workaround(record, name, cell)
    taken = len(record.samples(name))
    if outcome.answer in (Answer.BREAKS, Answer.NOT_AVAILABLE):
        return False
    if name in record.workload.comparisons or cell.by_symptom:
        return taken < FEWEST_PAIRS and not (cell.by_symptom and cell.verdict is Verdict.UNAFFECTED)
    if not outcome.estimate:
        return False
    if taken < FEWEST_PAIRS:  # with no slowdown in sight and no gain either, once is enough
        slow = any(f.estimate and f.estimate.value > f.metric.limit for f in cell.findings)
        return slow or outcome.estimate.value < cell.findings[0].metric.helpful_limit
    undecided = outcome.answer is Answer.INCONCLUSIVE and cell.verdict is Verdict.AFFECTED
    return undecided and taken < MOST_FOR_WORKAROUNDS


def limits(record: Record) -> dict[str, float]:
    """For each variant, the logarithm of the ratio to the suspect at which its answer turns."""
    if record.workload.metric is not StepTime.name:
        return {}
    metric = metrics_of(record)[0]
    return dict.fromkeys(record.workload.workarounds, metric.helpful_limit) | {
        CONTROL: -metric.limit
    }


def needs_evidence(record: Record) -> list[str]:
    """The variants still to observe. Only those that keep stepping can be."""
    workload, experiment = record.workload, record.experiment
    if experiment.baseline or workload.kind is Kind.SCRIPT or record.rule is Rule.SINGLE_LOOK:
        return []
    verdict = verdicts.judge(record).verdict
    if verdict in NOT_RUN or sampled_as(workload).meter is Meter.START_UP:
        return []
    if any(symptom.lacks for symptom in workload.symptoms):
        wanted = list(experiment.variants)
    else:
        telling = verdict is Verdict.AFFECTED or experiment.device is Device.GPU
        wanted = [SUSPECT, CONTROL] if telling else []
    return [name for name in wanted if name not in record.evidence]
