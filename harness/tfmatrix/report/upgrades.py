"""Advice on versions. It rests on the suspect's own cost, never on its ratio to the control."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass

import pandas as pd
from tabulate import tabulate

from tfmatrix.console import printable
from tfmatrix.model import figures
from tfmatrix.model.experiment import SUSPECT
from tfmatrix.model.states import MetricName, Shift, Verdict
from tfmatrix.report import tables
from tfmatrix.report.cells import CLEARLY
from tfmatrix.report.fields import Cell

NOTE = (
    f"The releases were measured at different times, so only a change of over {CLEARLY:g}x "
    "counts. `tfmatrix check` measures a finer one."
)


@dataclass(frozen=True)
class Change:
    scenario: str
    change: Shift
    ratio: float | None
    before: str
    after: str
    where: str


def change(before: Cell, after: Cell) -> tuple[Shift, MetricName, float | None]:
    """How it changed, by which metric, and by what ratio. Of two metrics, the worse news counts."""
    verdicts = {before.verdict, after.verdict}
    if before.outdated or after.outdated:
        return Shift.NOT_COMPARABLE, before.metric, None
    if before.is_symptom:
        shift = Shift.WORSE if after.verdict is Verdict.AFFECTED else Shift.BETTER
        shift = shift if len(verdicts) > 1 else Shift.UNCLEAR
        known = verdicts <= {Verdict.AFFECTED, Verdict.UNAFFECTED}
        return shift if known else Shift.NOT_COMPARABLE, before.metric, None
    found: list[tuple[Shift, MetricName, float | None]] = []
    for figure in sorted(before.figures, key=lambda figure: figure is not before.deciding):
        old, new = figure.sizes[0], after.figure_of(figure.metric).sizes[0]
        if old and new:
            shift = Shift.WORSE if new > old * CLEARLY else Shift.UNCLEAR
            found.append((Shift.BETTER if new * CLEARLY < old else shift, figure.metric, new / old))
    unknown = Shift.NOT_COMPARABLE, before.metric, None
    return min(found, key=lambda each: list(Shift).index(each[0]), default=unknown)


def nearest_cheaper(cell: Cell, row: Sequence[Cell]) -> list[Cell]:
    """The nearest newer release and the nearest older one. `row` holds `cell`, oldest first."""
    index = next(number for number, other in enumerate(row) if other is cell)
    sides = (row[index + 1 :], row[:index][::-1])
    better = Shift.BETTER, cell.decided_by
    nearest = (next((c for c in side if change(cell, c)[:2] == better), None) for side in sides)
    return [found for found in nearest if found]


def state(cell: Cell, metric: MetricName) -> str:
    shown = cell.figure_of(metric)
    if shown.suspect_cost is None or cell.is_symptom:
        return str(cell.verdict)
    cost = figures.amount(max(shown.suspect_cost, 0), shown.unit or "")
    return "at least " * (SUSPECT in cell.cut_off) + cost


def shifts(cells: Sequence[Cell], before: str, after: str) -> list[Change]:
    found = []
    for where, group in tables.places(cells):
        for name, row in tables.rows(group).items():
            by_release = {cell.tensorflow: cell for cell in row}
            if before in by_release and after in by_release:
                old, new = by_release[before], by_release[after]
                shift, metric, ratio = change(old, new)
                found.append(
                    Change(name, shift, ratio, state(old, metric), state(new, metric), where)
                )
    return sorted(found, key=lambda s: (s.where, list(Shift).index(s.change), -(s.ratio or 0)))


def _worded(found: Change) -> str:
    clear = found.change in (Shift.WORSE, Shift.BETTER)
    return f"{found.change} {figures.times(found.ratio)}" if found.ratio and clear else found.change


def render(found: Sequence[Change], before: str, after: str, chosen: str) -> str:
    if chosen == "json":
        return json.dumps(list(map(asdict, found)), indent=1)
    if chosen == "csv":
        return tables.safe_csv(pd.DataFrame(map(asdict, found)))
    text = tables.escape if chosen == "md" else printable
    parts = []
    for where in dict.fromkeys(shift.where for shift in found):
        rows = [
            [
                text(s.scenario),
                s.before,
                s.after,
                _worded(s),
            ]
            for s in found
            if s.where == where
        ]
        style = "github" if chosen == "md" else "simple"
        parts += [
            text(where),
            tabulate(rows, ["", before, after, "change"], style, disable_numparse=True),
        ]
    return "\n\n".join([*parts, tables.wrap(NOTE)])
