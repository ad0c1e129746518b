"""The HTML page and the SVG heat map. The templates escape every value that they are given."""

import functools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from tfmatrix import paths
from tfmatrix.console import printable
from tfmatrix.judge.metrics import metrics_of
from tfmatrix.model import figures
from tfmatrix.model.description import Description
from tfmatrix.model.digests import digest
from tfmatrix.model.record import Record
from tfmatrix.model.states import Device, Verdict
from tfmatrix.report import charts, claims, summary, tables, upgrades, words
from tfmatrix.report.cells import CLEARLY
from tfmatrix.report.fields import Cell, Figure
from tfmatrix.workloads import scenario

if TYPE_CHECKING:
    import jinja2

MARKS = {
    Verdict.AFFECTED: "YES",
    Verdict.UNAFFECTED: "no",
    Verdict.INCONCLUSIVE: "?",
    Verdict.NOT_APPLICABLE: "",
    Verdict.ERROR: "ERR",
    Verdict.COST_ONLY: "cost",
}


@dataclass(frozen=True)
class PageRow:
    """One scenario in one place, with one label."""

    where: str
    cells: list[Cell]

    @functools.cached_property
    def by_release(self) -> dict[str, Cell]:
        return {cell.tensorflow: cell for cell in self.cells}


@dataclass(frozen=True)
class Topic:
    name: str
    about: Description
    rows: list[PageRow]


def mark(cell: Cell) -> str:
    """What a square of the heat map says, so that its colour is never needed."""
    text = MARKS[cell.verdict]
    if cell.verdict is Verdict.AFFECTED and not cell.is_symptom:
        leak, ratio = cell.deciding.leak or 0, cell.deciding.ratio
        size = (
            f"{leak / 1000:.0f}M"
            if leak >= 1000
            else f"{leak:.1f}K"
            if leak < 1
            else f"{leak:.0f}K"
        )
        text = tables.bound(cell) + figures.times(ratio) if ratio else size if leak else text
    return text + "*" * cell.control_regressed + "~" * cell.outdated


@functools.cache
def anchor(text: str) -> str:
    plain = re.sub(r"[^\w.-]", "_", text, flags=re.ASCII)
    return plain if plain == text else f"{plain}-{digest(text)[:4]}"


def cell_anchor(cell: Cell) -> str:
    """It depends on the cell alone, so a link outlives the adding of other results."""
    parts = cell.experiment, cell.tensorflow, cell.label, cell.device, cell.backend, cell.machine.id
    return "-".join(map(anchor, filter(None, parts)))


def interval(shown: Figure) -> str:
    ends = shown.growth_interval or shown.interval or (None, None)
    low, high = ("?" if end is None else f"{end:.3g}" for end in ends)
    value = f"{shown.ratio:.3g}x" if shown.ratio else f"{shown.leak:.3g} {shown.unit}"
    return f"{value} (99% interval {low} to {high}, {shown.pairs} pairs)"


def costs_by_variant(record: Record) -> dict[str, str]:
    metrics = metrics_of(record)
    found: dict[str, list[str]] = {}
    for taken in record.rounds:
        for name, sample in taken.items():
            cost = metrics[0].cost([sample]) if metrics else None
            text = (
                sample.failure or sample.unavailable or ("ran" if cost is None else f"{cost:.3g}")
            )
            found.setdefault(name, []).append(text[:200] + " (cut off)" * bool(sample.timed_out))
    return {
        name: ", ".join(_without_repeated_words(texts)) for name, texts in sorted(found.items())
    }


def _without_repeated_words(texts: list[str]) -> list[str]:
    alike = len(texts) > 1 and len(set(texts)) == 1
    return [f"{texts[0]} ({len(texts)} times)"] if alike else texts


def topics(cells: Sequence[Cell], records: Mapping[str, Record]) -> list[Topic]:
    found = {
        cell.experiment: Topic(cell.experiment, records[cell.key].workload, []) for cell in cells
    }
    for workload in scenario.suite("all"):  # an outdated cell has older prose
        if workload.id in found:
            found[workload.id] = Topic(workload.id, workload.description, [])
    for where, group in tables.places(cells):
        for row in tables.rows(group).values():
            label = f"; {row[0].label}" if row[0].label else ""
            found[row[0].experiment].rows.append(PageRow(where + label, row))
    return list(found.values())


def render(template: str, cells: Sequence[Cell], records: Sequence[Record]) -> str:
    by_key = {record.key: record for record in records}
    found = topics(cells, by_key)
    days = sorted(record.created.date() for record in records)
    text = (
        _templates()
        .get_template(template)
        .render(
            topics=found,
            releases=words.in_order(cell.tensorflow for cell in cells),
            places=list(dict.fromkeys(row.where for topic in found for row in topic.rows)),
            cpu_only=all(cell.device is Device.CPU for cell in cells),
            days=" to ".join(map(str, dict.fromkeys((days[0], days[-1])))),
            records=by_key,
            environments={
                used.lock: (used, record.packages[used.lock])
                for record in records
                if (used := record.experiment.environment).lock
            },
        )
    )
    return printable(text)


@functools.cache
def _templates() -> "jinja2.Environment":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(paths.PACKAGE / "report" / "templates"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    helpers = (mark, anchor, cell_anchor, interval, costs_by_variant, charts.chart, claims.standing)
    templates.globals |= {helper.__name__: helper for helper in helpers}
    templates.globals |= {
        "words": words,
        "figures": figures,
        "summary": summary,
        "upgrades": upgrades,
        "CLEARLY": CLEARLY,
    }
    return templates
