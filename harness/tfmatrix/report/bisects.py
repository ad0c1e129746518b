"""What a bisect or a check found: for the terminal, as a bug report, and as JSON."""

import re
from dataclasses import asdict
from typing import Any

from tabulate import tabulate

from tfmatrix.bisect.blame import Blame
from tfmatrix.bisect.comparisons import Comparer, Comparison
from tfmatrix.bisect.findings import Change, Check, Findings
from tfmatrix.console import printable
from tfmatrix.model import figures
from tfmatrix.model.states import CheckResult, Device, SearchStatus
from tfmatrix.report import words
from tfmatrix.report.tables import escape, wrap

BAR = 40


def said(found: Comparison, *, with_direction: bool = True) -> str:
    parts = [found.direction.value] if with_direction else []
    if found.ratio and found.interval and any(found.cut_off):
        bound = "at least" if found.cut_off[1] else "at most"
        parts.append(f"{bound} {found.ratio:.3g}x the cost")
    elif found.ratio and found.interval:
        low, high = ("?" if end is None else f"{end:.3g}" for end in found.interval)
        parts.append(f"{found.ratio:.3g}x the cost ({low}-{high})")
    if found.unit and None not in found.costs:
        sides = zip(found.costs, found.cut_off, strict=True)
        amounts = ("at least " * cut + figures.amount(cost or 0, found.unit) for cost, cut in sides)
        parts.append(" to ".join(amounts))
    least = found.metric.smallest if found.ratio and found.metric else 0
    if least and any((cost or 0) < least for cost in found.costs):
        parts.append(f"where less than {figures.amount(least, found.unit or '')} counts as that")
    told = "; ".join(filter(None, (", ".join(parts), found.reason)))
    return f"{found.before} to {found.after}" + (f": {told}" if told else "")


def _cause(blame: Blame) -> list[str]:
    return [f"Cause: {blame.said}"] if blame.said else []


def _about(change: Change) -> list[str]:
    inside = words.releases(change.passed_over)
    wider = [f"It could not be narrowed further; in between lie {inside}"] if inside else []
    return wider + _cause(change.blame)


def _remarks(found: Findings, threshold: float) -> list[str]:
    lines = []
    if found.status is SearchStatus.STEADY:
        lines.append(f"No change of {threshold:g}x or more.")
    elif found.status is SearchStatus.UNDECIDED:
        lines.append("Undecided.")
    if found.elsewhere:
        rest = figures.times(found.elsewhere)
        lines.append(f"A further {rest} between the ends lies elsewhere; --tf finds every change.")
    lines += [f"Not confirmed either way: {said(comparison)}" for comparison in found.unclear]
    reasons: dict[str, list[str]] = {}
    for version, why in found.skipped.items():
        reasons.setdefault(why[:200], []).append(version)
    return lines + [
        f"Skipped {words.releases(versions)}: {why}" for why, versions in reasons.items()
    ]


def chart(found: Findings) -> str:
    most = max(found.costs.values(), default=0)
    marks = {str(c.comparison.after.release): f"<- {c.comparison.direction}" for c in found.changes}
    rows = [
        [
            version,
            "at least " * (version in found.cut_off) + figures.amount(cost, found.unit or ""),
            f"{'#' * max(round(BAR * cost / most), 1)} {marks.get(version, '')}",
        ]
        for version, cost in found.costs.items()
        if most > 0
    ]
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def terminal(found: Findings, comparer: Comparer, command: str) -> str:
    parts = [chart(found)]
    for change in found.changes:
        lines = [
            wrap(said(change.comparison), "  "),
            *(wrap(line, "  ", "  ") for line in _about(change)),
        ]
        parts.append("\n".join(lines + ([f"  {change.blame.link}"] if change.blame.link else [])))
    parts.append("\n".join(wrap(line, "  ") for line in _remarks(found, comparer.threshold)))
    return printable("\n\n".join([*filter(None, parts), f"Reproduce it with:\n  {command}"]))


def _fenced(text: str) -> str:
    fence = "`" * max(3, *(len(run) + 1 for run in re.findall("`*", text)))
    return f"{fence}\n{printable(text).rstrip()}\n{fence}"


def bug_report(found: Findings, comparer: Comparer, command: str) -> str:
    workload, runner = comparer.workload, comparer.runner
    parts = [f"## {escape(workload.description.title)}"]
    for change in found.changes:
        locks = comparer.lock(change.comparison.before), comparer.lock(change.comparison.after)
        sides = [{"python": lock.python} | lock.packages for lock in locks]
        names = sorted({name for name, _ in sides[0].items() ^ sides[1].items()})
        rows = [[name, *(side.get(name, "") for side in sides)] for name in names]
        table = tabulate(rows, ["package", "before", "after"], "github", disable_numparse=True)
        parts += [f"**{escape(said(change.comparison))}**", *map(escape, _about(change))]
        parts += [f"Commits: {change.blame.link}"] if change.blame.link else []
        parts.append(f"<details><summary>Packages that differ</summary>\n\n{table}\n\n</details>")
    parts += map(escape, _remarks(found, comparer.threshold))
    parts += [_fenced(chart(found))] if chart(found) else []
    on_gpu = any(comparison.after.device is Device.GPU for comparison in comparer.made.values())
    device = runner.card.gpu.name if runner.card and on_gpu else "CPU"
    parts.append(
        f"Measured on {escape(f'{device} ({runner.machine}; {runner.backend.name})')}. "
        "The releases ran in turn, with their dependencies as of release day; intervals are 99%. "
        "To reproduce it:"
    )
    return "\n\n".join([*parts, _fenced(command)])


def _compared(comparison: Comparison) -> dict[str, Any]:
    return {
        "before": str(comparison.before.release),
        "after": str(comparison.after.release),
        "ratio": comparison.ratio,
        "interval": comparison.interval,
        "before_cost": comparison.costs[0],
        "after_cost": comparison.costs[1],
        "unit": comparison.unit,
        "runs": comparison.runs,
        "cut_off": [
            s for s, cut in zip(("before", "after"), comparison.cut_off, strict=True) if cut
        ],
        "reason": comparison.reason,
    }


def _blame(blame: Blame) -> dict[str, Any]:
    culprit = asdict(blame.culprit) if blame.culprit else None
    return {"blame": blame.kind, "culprit": culprit, "cause": blame.said, "link": blame.link}


def as_data(found: Findings, comparer: Comparer, command: str) -> dict[str, Any]:
    return {
        "status": found.status,
        "changes": [
            _compared(c.comparison)
            | {"direction": c.comparison.direction, "between": c.passed_over}
            | _blame(c.blame)
            for c in found.changes
        ],
        "skipped": list(found.skipped),
        "skipped_because": found.skipped,
        "unclear": list(map(_compared, found.unclear)),
        "elsewhere": found.elsewhere,
        "costs": found.costs,
        "unit": found.unit,
        "command": command,
        "bug_report": bug_report(found, comparer, command),
    }


def check_lines(check: Check, limit: float) -> list[str]:
    found = check.comparison
    what = said(found, with_direction=False) if found else check.reason
    if found and check.result is CheckResult.PASS:
        what += f"; it rests on {found.runs} runs a side"
    lines = [f"{check.result.upper()} (limit {limit:g}x): {what}", *_cause(check.blame)]
    return [printable(line) for line in (*lines, check.blame.link) if line]


def check_data(check: Check, limit: float) -> dict[str, Any]:
    head = {"result": check.result, "max_slowdown": limit, "reason": check.reason}
    return head | (_compared(check.comparison) if check.comparison else {}) | _blame(check.blame)
