"""Cells as a table for the terminal, Markdown, CSV or JSON."""

import json
import re
import textwrap
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

import pandas as pd
from packaging.version import Version
from tabulate import tabulate

from tfmatrix.console import printable
from tfmatrix.model import figures
from tfmatrix.model.experiment import SUSPECT, Place
from tfmatrix.model.states import Verdict
from tfmatrix.report import summary
from tfmatrix.report.fields import Cell

WIDTH = 80
NAME_WIDTH = 24
MARKS = {
    Verdict.AFFECTED: "YES",
    Verdict.UNAFFECTED: "no",
    Verdict.INCONCLUSIVE: "?",
    Verdict.NOT_APPLICABLE: "n/a",
    Verdict.ERROR: "ERROR",
    Verdict.COST_ONLY: "",
}
LEGEND = "YES affected, no unaffected, ? inconclusive. 2.0x: suspect / control."


def bound(cell: Cell) -> str:
    return ">" if SUSPECT in cell.cut_off else "<" if cell.cut_off else ""


def entry(cell: Cell) -> str:
    text, shown = MARKS[cell.verdict], cell.deciding
    if cell.verdict is Verdict.COST_ONLY:
        text = bound(cell) + figures.amount(cell.suspect_cost or 0, cell.unit or "")
    elif shown.leak is not None:
        text += f" {figures.figure(max(shown.leak, 0))}K"
    elif shown.ratio and not cell.is_symptom:
        text += f" {bound(cell)}{figures.times(shown.ratio)}"
    return text + "*" * cell.control_regressed + "~" * cell.outdated


def legend(cells: Sequence[Cell]) -> str:
    notes = {
        "5K: KB that memory grows by in a step (for a script, in a second).":
            any(cell.deciding.leak is not None for cell in cells),
        "A cost alone: there was nothing to compare it with.":
            any(cell.verdict is Verdict.COST_ONLY for cell in cells),
        "> or <: a run was cut off by the time-out, so this is only a bound.":
            any(cell.cut_off for cell in cells),
        "*: the control itself has regressed, so the ratio flatters the release.":
            any(cell.control_regressed for cell in cells),
        "~: measured with code, data or a lock that has since changed.":
            any(cell.outdated for cell in cells),
    }  # fmt: skip
    return " ".join([LEGEND, *(note for note, used in notes.items() if used)])


def frame(cells: Sequence[Cell]) -> pd.DataFrame:
    columns = sorted({(Version(cell.tensorflow), cell.label) for cell in cells})
    long = pd.DataFrame(
        [(c.experiment, f"{c.tensorflow} {c.label}".strip(), entry(c)) for c in cells],
        columns=["scenario", "release", "entry"],
    )
    wide = long.pivot(index="scenario", columns="release", values="entry")
    headings = [f"{version} {label}".strip() for version, label in columns]
    return wide.reindex(index=long["scenario"].unique(), columns=headings).fillna("")


def places(cells: Sequence[Cell]) -> Iterator[tuple[str, list[Cell]]]:
    groups: dict[Place, list[Cell]] = defaultdict(list)
    for cell in cells:
        groups[cell.row.place].append(cell)
    return ((str(place), group) for place, group in groups.items())


def rows(cells: Sequence[Cell]) -> dict[str, list[Cell]]:
    found: dict[str, list[Cell]] = defaultdict(list)
    for cell in cells:
        found[cell.experiment + (f" ({cell.label})" if cell.label else "")].append(cell)
    return found


def findings(cells: Sequence[Cell]) -> Iterator[tuple[str, str, list[str]]]:
    for name, row in rows(cells).items():
        yield name, summary.sentence(row), summary.evidence(row)


def terminal(cells: Sequence[Cell]) -> str:
    parts = []
    for heading, group in places(cells):
        parts += [wrap(heading), *_blocks(frame(group)), wrap(legend(group))]
        for name, sentence, evidence in findings(group):
            lines = [wrap(f"{name}: {sentence}", "  ")]
            parts.append("\n".join(lines + [wrap(line, "      ", "    ") for line in evidence]))
    return printable("\n\n".join(parts))


def wrap(text: str, indent: str = "", first: str = "") -> str:
    return textwrap.fill(
        text, WIDTH, initial_indent=first, subsequent_indent=indent, break_on_hyphens=False
    )


def _blocks(wide: pd.DataFrame) -> Iterator[str]:
    """As many releases as fit side by side, and then the next ones below."""
    wide = wide.rename(index=lambda name: textwrap.fill(name, NAME_WIDTH))
    headings = {name: "\n".join(textwrap.wrap(name, NAME_WIDTH)) for name in wide.columns}

    def render(columns: Sequence[str]) -> str:
        rows = wide[list(columns)].reset_index().to_numpy().tolist()
        headers = ["", *(headings[name].replace(" ", "\n", 1) for name in columns)]
        return tabulate(rows, headers, disable_numparse=True)

    block: list[str] = []
    for column in wide.columns:
        if block and max(map(len, render([*block, column]).splitlines())) > WIDTH:
            yield render(block)
            block = []
        block.append(column)
    yield render(block)


def escape(text: str) -> str:
    """Markdown that shows the text, and does nothing else: no link, image, tag or mention."""
    text = " ".join(printable(text).split())
    text = re.sub(r"[\\`*\[\]|~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)
    text = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return text.replace("@", "@&#8203;").replace("://", ":&#8203;//")


def markdown(cells: Sequence[Cell]) -> str:
    parts = []
    for heading, group in places(cells):
        wide = frame(group).reset_index()
        rows = [[escape(text) for text in row] for row in wide.to_numpy().tolist()]
        table = tabulate(rows, list(map(escape, wide.columns)), "github", disable_numparse=True)
        items = []
        for name, sentence, evidence in findings(group):
            items += [
                f"- **{escape(name)}**: {escape(sentence)}",
                *(f"  - {escape(e)}" for e in evidence),
            ]
        parts += [f"### {escape(heading)}", table, escape(legend(group)), "\n".join(items)]
    return "\n\n".join(parts)


def csv(cells: Sequence[Cell]) -> str:
    nested = {
        "interval",
        "time_growth",
        "beside",
        "workarounds",
        "comparisons",
        "evidence",
        "key",
        "growth_interval",
    }
    rows = [
        cell.model_dump(mode="json", exclude=nested)
        | dict(zip(("interval_low", "interval_high"), cell.interval or (None, None), strict=True))
        | {"machine": str(cell.machine), "cut_off": " ".join(cell.cut_off)}
        | {"workarounds": "; ".join(f"{w.title}: {w.answer}" for w in cell.workarounds)}
        for cell in cells
    ]
    table = pd.DataFrame(rows)
    first = ["scenario", "tensorflow", "label", "verdict"]
    return safe_csv(table[[*first, *table.columns.drop(first)]])


def safe_csv(table: pd.DataFrame) -> str:
    return table.map(_not_a_formula).to_csv(index=False).rstrip("\n")


def _not_a_formula(value: object) -> object:
    if not isinstance(value, str):
        return value
    return "'" * bool(re.match(r"\s*[=+\-@]", printable(value))) + printable(value)


def as_json(cells: Sequence[Cell]) -> str:
    return "[\n" + ",\n".join(json.dumps(cell.model_dump(mode="json")) for cell in cells) + "\n]"


FORMATS: dict[str, Callable[[Sequence[Cell]], str]] = {
    "table": terminal,
    "md": markdown,
    "csv": csv,
    "json": as_json,
}
