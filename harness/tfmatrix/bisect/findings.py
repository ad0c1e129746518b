"""A whole bisect, or a whole check, from its ends to what it found."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfmatrix.bisect import blame, candidates
from tfmatrix.bisect.blame import Blame
from tfmatrix.bisect.comparisons import Comparer, Comparison
from tfmatrix.judge.search import Search, Unrunnable
from tfmatrix.model.states import CheckResult, Direction, Origin, Question, SearchStatus
from tfmatrix.releases import catalogue
from tfmatrix.releases.targets import Target


@dataclass(frozen=True)
class Change:
    comparison: Comparison
    blame: Blame
    passed_over: list[str]  # releases in between, which could not be told apart or could not run


@dataclass(frozen=True)
class Findings:
    status: SearchStatus
    changes: list[Change]
    skipped: dict[str, str]  # version, and why
    unclear: list[Comparison]
    costs: dict[str, float]
    cut_off: set[str]  # the versions whose cost is only a bound
    unit: str | None
    elsewhere: float | None  # the ratio between the two ends that the change does not account for


def bisect(
    comparer: Comparer, targets: Sequence[Target], *, scan: bool, with_blame: bool
) -> Findings:
    """`targets` are the two ends, or with `scan` every release of a range."""
    known = candidates.usable(catalogue.known(), [target.release for target in targets])
    latest: dict[tuple[Target, Target], Comparison] = {}

    def between(low: Target, high: Target) -> list[list[Target]]:
        tiers = candidates.between(low.release, high.release, known)
        return [[replace(low, release=release) for release in tier] for tier in tiers]

    def compare(before: Target, after: Target, question: Question, /, *, fresh: bool) -> Direction:
        latest[before, after] = comparer.on_one_python(before, after, question, fresh=fresh)
        return latest[before, after].direction

    def size(before: Target, after: Target) -> float:
        return math.log(latest[before, after].ratio or 1)

    search = Search(compare, between, size, math.log(comparer.threshold))
    if scan:
        search.scan(targets)
    else:
        search.ends(*targets)
    changes = []
    for boundary in search.boundaries:
        found = latest[boundary.before, boundary.after]
        inside = {
            t.release.version for tier in between(boundary.before, boundary.after) for t in tier
        }
        cause = blame.blame(comparer, found) if with_blame else blame.NOT_TRIED
        changes.append(Change(found, cause, list(map(str, sorted(inside)))))
    rest = _unexplained(latest[targets[0], targets[1]], changes[0]) if changes and not scan else 1
    skipped = {
        item.release.version: why
        for item, why in search.skipped.items()
        if isinstance(item, Target)
    }
    compared = [*(change.comparison for change in changes), *latest.values()]
    unit = next((found.unit for found in compared if found.unit), None)
    return Findings(
        search.status,
        changes,
        {str(version): skipped[version] for version in sorted(skipped)},
        [latest[pair] for pair in search.unclear],
        comparer.costs(unit),
        {
            str(side.release)
            for found in compared
            for side, cut in zip((found.before, found.after), found.cut_off, strict=True)
            if cut
        },
        unit,
        rest if abs(math.log(rest)) > math.log(comparer.threshold) else None,
    )


def _unexplained(whole: Comparison, change: Change) -> float:
    part = change.comparison
    exact = whole.unit == part.unit and not any((*whole.cut_off, *part.cut_off))
    return whole.ratio / part.ratio if exact and whole.ratio and part.ratio else 1


@dataclass(frozen=True)
class Check:
    result: CheckResult
    reason: str = ""
    comparison: Comparison | None = None
    blame: Blame = blame.NOT_TRIED


def check(comparer: Comparer, before: Target, after: Target, *, with_blame: bool) -> Check:
    """Passes only on proof: the whole interval lies below the limit."""
    as_given = any(side.origin is Origin.REQUIREMENTS or side.python for side in (before, after))
    compare = comparer.compare if as_given else comparer.on_one_python
    try:
        found = compare(before, after, Question.UPGRADE)
    except Unrunnable as failure:
        return Check(CheckResult.ERROR, f"on {failure.item}: {failure}")
    if found.direction is Direction.WORSE:
        cause = blame.blame(comparer, found) if with_blame else blame.NOT_TRIED
        return Check(CheckResult.FAIL, found.reason, found, cause)
    result = CheckResult.PASS if found.not_worse else CheckResult.INCONCLUSIVE
    return Check(result, found.reason, found)
