"""What really changed at a boundary: TensorFlow, one of its dependencies, or Python.

The two environments are joined by a chain of mixed ones, in which each link changes one kind of
thing. The link that shows the change is then halved, down to one package and two of its versions.
"""

import contextlib
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from packaging.version import Version

from tfmatrix.bisect import candidates
from tfmatrix.bisect.comparisons import Comparer, Comparison
from tfmatrix.errors import Failure
from tfmatrix.judge.profiles import implicates
from tfmatrix.judge.search import Search, Unrunnable
from tfmatrix.model.states import BlameKind, Direction, Question
from tfmatrix.privacy import scrub
from tfmatrix.releases import mixes
from tfmatrix.releases.resolve import name_of
from tfmatrix.releases.targets import Target
from tfmatrix.run import profiles

COMPARE = "https://github.com/tensorflow/tensorflow/compare/v{}...v{}"
LIKELY = ("keras", "tf-keras", "numpy")  # tried first, after the workload's own packages


@dataclass(frozen=True)
class Culprit:
    package: str
    before: str | None  # None where the package is absent
    after: str | None


@dataclass(frozen=True)
class Blame:
    kind: BlameKind
    said: str
    culprit: Culprit | None = None
    link: str | None = None


NOT_TRIED = Blame(BlameKind.NOT_TRIED, "")


def blame(comparer: Comparer, change: Comparison) -> Blame:
    search = _CauseSearch(comparer, change)
    try:
        return search.run()
    except (Unrunnable, Failure) as failure:
        return Blame(
            BlameKind.NOT_TRIED, f"the cause could not be looked for: {scrub(str(failure))}"
        )
    finally:
        for lock in {target.lock for target in search.made if target.lock}:
            comparer.runner.workers.remove(lock)


class _CauseSearch:
    def __init__(self, comparer: Comparer, change: Comparison) -> None:
        self.comparer = comparer
        self.change = change
        self.made: set[Target] = set()
        self._broken: set[object] = set()

    def run(self) -> Blame:
        while True:
            try:
                return self._follow_the_chain()
            except Unrunnable as failure:  # compatible on paper only: go on without that mix
                if failure.item in {self.change.before, self.change.after, *self._broken}:
                    raise
                self._broken.add(failure.item)

    def _follow_the_chain(self) -> Blame:
        first, last = self.change.before, self.change.after
        old, new = self._on_one_python(first, last)
        near_new = self._mix(new, self._packages(old))
        near_old = self._mix(old, self._packages(near_new))
        if self._shows(near_old, near_new):
            return self._blame_what_is_left(near_old, near_new)
        for before, after, base in ((near_new, new, new), (old, near_old, old)):
            if self._shows(before, after):
                return self._among_packages(before, after, base)
        for before, after in ((first, old), (new, last)):
            if self._shows(before, after):
                return self._blame_what_is_left(before, after)
        return Blame(BlameKind.INSEPARABLE, "neither TensorFlow nor its dependencies show it alone")

    def _on_one_python(self, first: Target, last: Target) -> tuple[Target, Target]:
        old, new = (
            side if moved == side else self._mix(moved, self._packages(side))
            for side, moved in zip(
                (first, last), candidates.on_one_python(first, last), strict=True
            )
        )
        return (first, last) if {old, new} & self._broken else (old, new)

    def _packages(self, target: Target) -> dict[str, str]:
        return self.comparer.lock(target).packages

    def _mix(self, base: Target, wanted: Mapping[str, str]) -> Target:
        """The base itself, if nothing that is wanted can be had with it."""
        needs = self.comparer.workload.requirements_on(base.release)
        try:
            mixed = mixes.mix(base, self.comparer.lock(base), needs, wanted)
        except (Failure, Unrunnable):
            return base
        self.made.add(mixed)
        return base if mixed in self._broken else mixed

    def _shows(self, before: Target, after: Target) -> bool:
        if (before, after) == (self.change.before, self.change.after):
            return True
        return (
            before != after
            and self.comparer.compare(before, after, Question.CHANGE).direction
            is self.change.direction
        )

    def _blame_what_is_left(self, before: Target, after: Target) -> Blame:
        """What differs here cannot be swapped apart. A profile may still clear some of it."""
        locks = self.comparer.lock(before), self.comparer.lock(after)
        suspects = mixes.differences(*locks)
        if suspects:
            with contextlib.suppress(Failure):
                sides = [
                    profiles.take(self.comparer.runner, self.comparer.workload, x)
                    for x in (before, after)
                ]
                timed = bool(self.change.metric and self.change.metric.is_time)
                suspects = [name for name in suspects if implicates(name, *sides, timed=timed)]
        if locks[0].python != locks[1].python:
            suspects.append("python")
        if before.release == after.release and suspects == ["python"]:
            return self._dependency(Culprit("python", locks[0].python, locks[1].python))
        if before.release == after.release and len(suspects) == 1:
            return self._dependency(
                Culprit(suspects[0], *(x.packages.get(suspects[0]) for x in locks))
            )
        if suspects or before.release == after.release:
            names = ["tensorflow"] * (before.release != after.release) + (
                suspects or mixes.differences(*locks)
            )
            return Blame(BlameKind.INSEPARABLE, f"{' and '.join(names)} cannot be separated here")
        versions = before.release.version, after.release.version
        link = (
            None if any(v.is_devrelease for v in versions) else COMPARE.format(*map(_tag, versions))
        )
        return Blame(BlameKind.TENSORFLOW, "TensorFlow itself", link=link)

    def _among_packages(self, before: Target, after: Target, base: Target) -> Blame:
        own = map(name_of, self.comparer.workload.requirements)
        old, new = self._packages(before), self._packages(after)
        differing = mixes.differences(self.comparer.lock(before), self.comparer.lock(after))
        likely = [name for name in dict.fromkeys((*own, *LIKELY)) if name in differing]
        names = [
            name for name in dict.fromkeys((*likely, *differing)) if name in old and name in new
        ]

        def with_the_first(number: int) -> Target:
            return self._mix(base, new | old | {name: new[name] for name in names[:number]})

        before, after = self._halve(before, after, len(names), with_the_first, len(likely))
        old, new = self._packages(before), self._packages(after)
        moved = [name for name in names if old.get(name) != new.get(name)]
        if len(moved) != 1 or moved[0] not in old.keys() & new.keys():
            return self._blame_what_is_left(before, after)
        package = moved[0]
        versions = mixes.versions_between(package, old[package], new[package])

        def with_version(index: int) -> Target:
            mixed = self._mix(base, old | new | {package: versions[index]})
            if self._packages(mixed).get(package) != versions[index]:
                raise Unrunnable(mixed, "it does not fit")
            return mixed

        ends = self._halve(before, after, len(versions) - 1, with_version, 0)
        return self._dependency(Culprit(package, *(self._packages(x)[package] for x in ends)))

    def _halve(
        self, first: Target, last: Target, end: int, inner: Callable[[int], Target], early: int
    ) -> tuple[Target, Target]:
        """Narrows a chain of environments numbered 0 to `end`, trying those up to `early` first."""

        def at(index: int) -> Target:
            return first if index == 0 else last if index == end else inner(index)

        def compare(low: int, high: int, question: Question, /, *, fresh: bool) -> Direction:
            try:
                return self.comparer.compare(at(low), at(high), question, fresh=fresh).direction
            except Unrunnable as failure:  # the search then passes over the middle one
                raise Unrunnable(None, str(failure)) from failure

        def between(low: int, high: int) -> list[range]:
            return [range(low + 1, min(early + 1, high)), range(low + 1, high)]

        found = Search(compare, between).narrow(0, end, self.change.direction) if end else None
        if end and not found:
            raise Failure("fresh samples did not confirm that the swapped packages matter")
        return (at(found.before), at(found.after)) if found else (first, last)

    def _dependency(self, culprit: Culprit) -> Blame:
        versions = " to ".join(version or "absent" for version in (culprit.before, culprit.after))
        said = f"not TensorFlow: {culprit.package} {versions}"
        if culprit.before and culprit.after:
            said += f"; {self._advice(culprit.package, culprit.before, culprit.after)}"
        return Blame(BlameKind.DEPENDENCY, said, culprit)

    def _advice(self, package: str, before: str, after: str) -> str:
        worse = self.change.direction is Direction.WORSE
        good, bad = (before, after) if worse else (after, before)
        if package == "python":
            return f"use Python {good}"
        pin = f"pin {package}{'<=' if Version(good) < Version(bad) else '>='}{good}"
        slow = self.change.after if worse else self.change.before
        fits = self._packages(self._mix(slow, {package: good})).get(package) == good
        return pin if fits else f"{pin}, which TensorFlow {slow.release} does not allow"


def _tag(version: Version) -> str:
    candidate = "-{}{}".format(*version.pre) if version.pre else ""
    return version.base_version + candidate
