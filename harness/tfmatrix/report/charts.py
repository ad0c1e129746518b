"""The geometry of a scenario's chart: each variant's cost by release, on a log scale."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tfmatrix.judge.metrics import metrics_of
from tfmatrix.judge.statistics import FEWEST_PAIRS, estimate
from tfmatrix.model import figures
from tfmatrix.model.record import Record
from tfmatrix.model.states import MetricName
from tfmatrix.report import words
from tfmatrix.report.fields import Cell

LEFT, TOP, HEIGHT, COLUMN = 70, 12, 220, 32


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    span: tuple[float, float] | None  # its interval, where there are enough samples


@dataclass(frozen=True)
class Series:
    title: str
    style: int
    points: list[Point]

    @property
    def path(self) -> str:
        """A line never crosses a release that has no figure."""
        pairs = itertools.pairwise(self.points)
        return "".join(f"M{a.x} {a.y}L{b.x} {b.y}" for a, b in pairs if b.x - a.x < COLUMN * 1.5)

    @property
    def whiskers(self) -> str:
        return "".join(f"M{p.x} {p.span[0]}V{p.span[1]}" for p in self.points if p.span)


@dataclass(frozen=True)
class Chart:
    series: list[Series]
    columns: list[tuple[float, str]]
    ticks: list[tuple[float, str]]
    unit: str
    width: int
    bottom: int = TOP + HEIGHT
    left: int = LEFT


def chart(row: Sequence[Cell], records: Mapping[str, Record]) -> Chart | None:
    described = records[row[-1].key].workload
    titles = {"suspect": "suspect", "control": "control"}
    titles = titles | described.workarounds | described.comparisons | titles
    # Growth of nothing has no logarithm, and is drawn at the foot.
    floor = (described.threshold or 0) / 10 if described.metric is MetricName.MEMORY_GROWTH else 0
    floor = 0.1 if described.metric is MetricName.PEAK_MEMORY else floor
    logs = {
        name: {
            i: found
            for i, cell in enumerate(row)
            if (found := _logs(cell, records[cell.key], name, floor))
        }
        for name in titles
    }
    middles = [values[0] for by_column in logs.values() for values in by_column.values()]
    if not middles:
        return None
    low, high = math.floor(min(middles)), math.floor(max(middles)) + 1
    unit = next(cell.unit for cell in row if cell.unit)

    def y(value: float) -> float:
        return round(TOP + HEIGHT * (high - min(max(value, low), high)) / (high - low), 1)

    def x(column: int) -> float:
        return LEFT + COLUMN * (column + 0.5)

    def point(column: int, values: tuple[float, ...], style: int) -> Point:
        span = (y(values[1]), y(values[2])) if len(values) > 1 else None
        return Point(x(column) + (style + 1) // 2 * (-1) ** style * 2, y(values[0]), span)

    series = [
        Series(titles[name], style, [point(i, values, style) for i, values in found.items()])
        for style, (name, found) in enumerate(logs.items())
        if found
    ]
    steps = (1, 2, 5) if high - low <= 2 else (1,)
    ticks = [step * 10.0**power for power in range(low, high + 1) for step in steps]
    return Chart(
        series,
        [(x(i), words.short(cell.tensorflow)) for i, cell in enumerate(row)],
        [
            (y(math.log10(t)), figures.amount(t, unit).partition("/")[0])
            for t in ticks
            if t <= 10.0**high
        ],
        unit,
        LEFT + COLUMN * len(row) + 10,
    )


def _logs(cell: Cell, record: Record, variant: str, floor: float) -> tuple[float, ...]:
    if not cell.unit or cell.outdated or variant in cell.cut_off:
        return ()
    metric = metrics_of(record)[0]
    costs = (metric.cost([sample]) for sample in record.samples(variant))
    logs = [
        math.log10(max(cost, floor)) for cost in costs if cost is not None and max(cost, floor) > 0
    ]
    if not logs:
        return ()
    found = estimate(logs, 0, record.rule)
    return (found.value, found.low, found.high) if len(logs) >= FEWEST_PAIRS else (found.value,)
