"""Records as cells: the verdict, and the costs against those of other releases."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import median
from typing import Any

from packaging.version import Version

from tfmatrix.judge import troubles, verdicts
from tfmatrix.judge.metric import DRIFT, Metric
from tfmatrix.judge.statistics import Estimate, trend
from tfmatrix.judge.verdicts import Finding, Judgement
from tfmatrix.judge.workarounds import judge_workaround
from tfmatrix.model.experiment import CONTROL, SUSPECT, Row
from tfmatrix.model.record import Record
from tfmatrix.model.states import MetricName, Verdict
from tfmatrix.report import words
from tfmatrix.report.fields import Cell, Figure, OtherVariant

# Cells are measured minutes apart, on machines whose speed drifts.
CLEARLY = 2  # so a change of more than this is one of the release
REGRESSED = 2 * DRIFT  # so the control has at least doubled


def cell_of(record: Record) -> Cell:
    judged, workload, experiment = verdicts.judge(record), record.workload, record.experiment
    own, *beside = judged.findings or [None]
    by_other = judged.deciding if judged.deciding is not own and not judged.by_symptom else None
    called = experiment.invocation
    cell = Cell(
        scenario=workload.id,
        experiment=workload.id + str(called).removeprefix(called.name),
        tensorflow=experiment.environment.version,
        label=experiment.environment.label,
        key=record.key,
        verdict=judged.verdict,
        reason=words.gist(judged.reason) if judged.by_symptom else judged.reason,
        metric=workload.metric,
        decided_by=by_other.metric.name if by_other else workload.metric,
        threshold=workload.threshold,
        baseline=experiment.baseline.name if experiment.baseline else None,
        device=experiment.device,
        backend=experiment.backend,
        machine=experiment.machine,
        python=experiment.environment.python,
        command=record.command,
        row=experiment.row,
        **(_figure(record, own) if own else {}),
    )
    if judged.verdict in (Verdict.ERROR, Verdict.NOT_APPLICABLE):
        return cell
    if own and not own.metric.is_growth:
        cell.cut_off = [name for name in (SUSPECT, CONTROL) if troubles.timed_out(record, name)]
    cell.beside = [
        Figure(metric=f.metric.name, threshold=f.metric.threshold, verdict=f.verdict,
               **_figure(record, f))
        for f in beside if f
    ]  # fmt: skip
    _add_other_variants(cell, record, judged)
    if workload.metric is MetricName.TIME_GROWTH:
        slopes = {
            name: [trend(sample.times) for sample in record.samples(name) if len(sample.times) > 1]
            for name in (SUSPECT, CONTROL)
        }
        cell.time_growth = {name: median(found) for name, found in slopes.items() if found}
    cell.evidence = {
        name: found for name in (SUSPECT, CONTROL) if (found := evidence_of(record, name))
    }
    return cell


def _figure(record: Record, found: Finding) -> dict[str, Any]:
    metric = found.metric
    costs = {name: metric.cost(record.samples(name)) for name in (SUSPECT, CONTROL)}
    fields = _contrast(found.shown, metric)
    if found.estimate and verdicts.stands_alone(record, metric):
        own = {"growth": fields["difference"], "growth_interval": fields["interval"]}
        fields |= _contrast(metric.contrast(record.pairs(SUSPECT, CONTROL)), metric) | own
    exact = {name: metric.is_growth or not troubles.timed_out(record, name) for name in costs}
    return fields | {
        "suspect_cost": costs[SUSPECT],
        "control_cost": costs[CONTROL],
        "unit": metric.unit,
        "sizes": [metric.size(c) if c is not None and exact[n] else None for n, c in costs.items()],
    }


def _contrast(found: Estimate | None, metric: Metric | None) -> dict[str, Any]:
    if not found or not metric:
        return {}
    if metric.is_ratio:
        return {"ratio": math.exp(found.value), "interval": found.as_ratios, "pairs": found.pairs}
    ends = tuple(end if math.isfinite(end) else None for end in (found.low, found.high))
    return {"difference": found.value, "interval": ends, "pairs": found.pairs}


def _add_other_variants(cell: Cell, record: Record, judged: Judgement) -> None:
    metric = judged.findings[0].metric if judged.findings else None

    def variant(name: str, title: str, **more: Any) -> OtherVariant:
        cost = metric.cost(record.samples(name)) if metric else None
        return OtherVariant(name=name, title=title, cost=cost, **more)

    for name, title in record.workload.workarounds.items():
        outcome = judge_workaround(record, name, judged)
        said = {"answer": outcome.answer, "reason": outcome.reason}
        cell.workarounds.append(variant(name, title, **said, **_contrast(outcome.estimate, metric)))
    cell.comparisons = [variant(*named) for named in record.workload.comparisons.items()]


def evidence_of(record: Record, variant: str) -> dict[str, Any]:
    found: dict[str, Any] = dict(record.evidence.get(variant, {}))
    taken = record.samples(variant)
    if seen := next((sample.seen for sample in taken if sample.seen), None):
        found["warnings"] = found.get("warnings") or seen
    if busy := [s.gpu_utilisation for s in taken if s.gpu_utilisation is not None]:
        found["gpu_utilisation"] = float(median(busy))
    if held := [s.gpu_memory for s in taken if s.gpu_memory is not None]:
        found["gpu_memory_mb"] = median(held) / 1e6
    return found


def cells_of(records: Iterable[Record], outdated: Sequence[str] = ()) -> list[Cell]:
    """In the order of the workloads' first appearance, then of versions. `outdated` holds keys."""
    by_workload: dict[str, list[Cell]] = defaultdict(list)
    rows: dict[Row, list[Cell]] = defaultdict(list)
    stale = set(outdated)
    for cell in map(cell_of, records):
        cell.outdated = cell.key in stale
        by_workload[cell.experiment].append(cell)
    for cells in by_workload.values():
        cells.sort(key=lambda cell: (Version(cell.tensorflow), cell.label))
        for cell in cells:
            if cell.metric is MetricName.MEMORY_GROWTH:
                cell.control_regressed = (cell.control_cost or 0) > (cell.threshold or 0)
            elif not cell.outdated and cell.sizes[0]:
                rows[cell.row].append(cell)
    for row in rows.values():
        _compare_releases(row)
    return [cell for cells in by_workload.values() for cell in cells]


def _compare_releases(row: Sequence[Cell]) -> None:
    best = min(cell.sizes[0] or math.inf for cell in row)
    controls = [(not cell.baseline and cell.sizes[1]) or math.inf for cell in row]
    for index, cell in enumerate(row):
        cell.suspect_vs_best = (cell.sizes[0] or 0) / best
        if math.isfinite(controls[index]):
            cell.control_vs_best = controls[index] / min(controls)
            cell.control_regressed = controls[index] > REGRESSED * min(controls[: index + 1])
