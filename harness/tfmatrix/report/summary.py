"""One sentence a scenario. It names only releases that were measured."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tfmatrix.model import figures
from tfmatrix.model.states import Answer, Device, MetricName, Verdict
from tfmatrix.report import words
from tfmatrix.report.cells import CLEARLY
from tfmatrix.report.fields import Cell


def sentence(row: Sequence[Cell]) -> str:
    """`row` is one scenario's cells with one label, in one place, oldest release first."""
    current = [cell for cell in row if not cell.outdated]
    by_verdict = {verdict: [c for c in current if c.verdict is verdict] for verdict in Verdict}
    affected, healthy = by_verdict[Verdict.AFFECTED], by_verdict[Verdict.UNAFFECTED]
    parts = []
    if affected:
        parts.append(f"affected {_on(affected)}{_worst(affected)}")
        parts += _fix(affected[-1], current[current.index(affected[-1]) + 1 :])
        parts += _workarounds(affected)
    elif healthy:
        parts.append(f"unaffected on {_on(healthy)}")
    parts += dict.fromkeys(cell.reason for cell in healthy if cell.reason)
    parts += [
        f"costs {'at least ' * bool(c.cut_off)}{figures.amount(c.suspect_cost or 0, c.unit or '')} "
        f"on {_on([c])}"
        for c in by_verdict[Verdict.COST_ONLY]
    ]
    parts += _baselines([cell for cell in current if cell.baseline])
    parts += _beside(current)
    parts += _controls([cell for cell in current if cell.control_regressed])
    for verdict in (Verdict.INCONCLUSIVE, Verdict.NOT_APPLICABLE, Verdict.ERROR):
        reasons: dict[str, list[Cell]] = defaultdict(list)
        for cell in by_verdict[verdict]:
            reasons[_interval(cell) + cell.reason[:300]].append(cell)
        name = verdict.replace("-", " ")
        parts += [f"{name} on {_on(cells)} ({reason})" for reason, cells in reasons.items()]
    if stale := [cell for cell in row if cell.outdated]:
        parts.append(f"outdated on {_on(stale)}")
    return "; ".join(parts) + "."


def evidence(row: Sequence[Cell]) -> list[str]:
    """Affected releases whose evidence differs only in its figures share a line."""
    lines: dict[str, list[tuple[Cell, str]]] = defaultdict(list)
    for cell in row:
        if not cell.outdated and (cell.verdict is Verdict.AFFECTED or cell.device is Device.GPU):
            said = words.evidence(cell.evidence, cell.device is Device.GPU)
            told = any(cell.reason in part for part in said)
            if cell.is_symptom and cell.verdict is Verdict.AFFECTED and not told:
                said.append(cell.reason)
            if text := "; ".join(said):
                lines[text if cell.device is Device.GPU else re.sub(r"[\d.]+", "", text)].append(
                    (cell, text)
                )
    shown = []
    for alike in lines.values():
        last, text = alike[-1]
        whose = f" (on {_on([last])})" if any(other != text for _, other in alike) else ""
        shown.append(f"{_on([cell for cell, _ in alike])}: {text}{whose}")
    return shown + _comparisons(row)


def _comparisons(row: Sequence[Cell]) -> list[str]:
    """Every variant's cost, where the scenario has some that are there only to be compared."""
    cells = [c for c in row if c.comparisons and c.verdict is Verdict.AFFECTED and not c.outdated]
    if not cells:
        return []
    worst = max(cells, key=lambda cell: cell.ratio or 0)
    costs = {"suspect": worst.suspect_cost, "control": worst.control_cost}
    costs |= {v.title: v.cost for v in (*worst.workarounds, *worst.comparisons)}
    said = (
        f"{name} {figures.amount(cost, worst.unit or '')}" for name, cost in costs.items() if cost
    )
    return [f"{_on([worst])}: {'; '.join(said)}"]


def _on(cells: Sequence[Cell]) -> str:
    return words.releases(cell.tensorflow for cell in cells)


def _baselines(compared: Sequence[Cell]) -> list[str]:
    names = list(dict.fromkeys(cell.baseline for cell in compared))
    return [
        f"the baseline is {name}"
        + (f" for {_on([c for c in compared if c.baseline == name])}" if names[1:] else "")
        for name in names
    ]


def _worst(affected: Sequence[Cell]) -> str:
    if affected[0].is_symptom:
        beside = sorted(cell.ratio for cell in affected if cell.ratio)
        what = "the first step comes after" if "s" in {c.unit for c in affected} else "a step takes"
        return f" ({what} {_span(beside)} the control's time)" if beside else ""
    ratios = [(c.ratio, bool(c.cut_off)) for c in affected if c.ratio and c.deciding is c]
    leaks = [(f.leak, f.unit or "") for c in affected for f in c.figures if f.leak is not None]
    worst = ["at least " * max(ratios)[1] + figures.times(max(ratios)[0])] if ratios else []
    worst += [figures.amount(*max(leaks))] if leaks else []
    return f", worst {' and '.join(worst)}" if worst else ""


def _fix(last: Cell, later: Sequence[Cell]) -> list[str]:
    """Only where the suspect itself got cheaper: a ratio also falls when the control slows."""
    fixed = next((cell for cell in later if cell.verdict is Verdict.UNAFFECTED), None)
    if fixed is None:
        return []
    if not last.is_symptom:
        before, after = last.deciding, fixed.figure_of(last.decided_by)
        if before.suspect_cost is None or after.suspect_cost is None:
            return []
        if after.suspect_cost * CLEARLY > before.suspect_cost:
            if (after.sizes[1] or 0) > CLEARLY * (before.sizes[1] or 0):
                return [f"on {_on([fixed])} the gap closes because the control costs more"]
            return [f"the gap is gone on {_on([fixed])}"]
    return [f"fixed by {_on([fixed])}"]


def _workarounds(affected: Sequence[Cell]) -> list[str]:
    answers: dict[tuple[str, Answer | None], list[Cell]] = defaultdict(list)
    for cell in affected:
        for workaround in cell.workarounds:
            answers[workaround.title, workaround.answer].append(cell)
    return [
        f"{title} {answer}" + ("" if len(cells) == len(affected) else f" on {_on(cells)}")
        for wanted in (Answer.HELPS, Answer.BREAKS, Answer.DOES_NOT_HELP)
        for (title, answer), cells in answers.items()
        if answer is wanted
    ]


def _beside(row: Sequence[Cell]) -> list[str]:
    growing = [c for c in row for b in c.beside if b.verdict is Verdict.AFFECTED]
    slowing = [c for c in row if c.verdict is Verdict.AFFECTED and c.beside and c.deciding is c]
    in_control = [c for c in row for b in c.beside if (b.control_cost or 0) > (b.threshold or 0)]
    groups = {"time": slowing, "memory": growing, "the control's memory": in_control}
    return [f"{what} grows on {_on(cells)}" for what, cells in groups.items() if cells]


def _controls(regressed: Sequence[Cell]) -> list[str]:
    if not regressed:
        return []
    if regressed[0].metric is MetricName.MEMORY_GROWTH:
        return [f"on {_on(regressed)} the control itself leaks"]
    ratios = sorted(cell.control_vs_best or 0 for cell in regressed)
    return [f"on {_on(regressed)} the control itself costs {_span(ratios)} its best"]


def _span(ratios: Sequence[float]) -> str:
    return " to ".join(dict.fromkeys(map(figures.times, (ratios[0], ratios[-1]))))


def _interval(cell: Cell) -> str:
    shown = cell.deciding
    low, high = shown.growth_interval or shown.interval or (None, None)
    if low is None or high is None or cell.is_symptom:
        return ""
    unit = "x" if shown.ratio else f" {shown.unit}"
    return f"{max(low, 0):.3g}-{high:.3g}{unit}, threshold {shown.threshold:g}: "
