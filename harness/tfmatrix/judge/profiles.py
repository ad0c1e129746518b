"""What accounts for the difference between two profiles."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

from packaging.utils import canonicalize_name

NOTABLE = 0.08  # of the whole difference; anything smaller is counted with its caller
MOST = 0.6
CLEARED = 1 / 3  # a package that accounts for less of the difference is not its cause
# Every operation passes through these, so they would top each list and explain nothing.
PLUMBING = re.compile(r"\bTFE?_|^(quick_execute|error_handler|op_dispatch_handler)$|wrapper$")


class Frame(NamedTuple):
    function: str
    file: str
    package: str

    @property
    def key(self) -> tuple[str, str]:
        """Files move from release to release, but mostly keep their names."""
        return self.function, posixpath.basename(self.file)

    def __str__(self) -> str:
        return "{} ({})".format(*self.key)


Profile = dict[tuple[Frame, ...], float]  # seconds a step in each stack, outermost frame first
Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True)
class Contribution:
    frame: Frame
    cost: float
    other_cost: float
    callers: list[Frame]  # the notable ones on its costliest stack, innermost first


def inclusive(profile: Profile, key: Callable[[Frame], Key]) -> dict[Key, float]:
    totals: dict[Key, float] = defaultdict(float)
    for stack, seconds in profile.items():
        for found in set(map(key, stack)):
            totals[found] += seconds
    return totals


def implicates(package: str, one: Profile, other: Profile, *, timed: bool) -> bool:
    """For time, whether the difference arises in or below it; otherwise, whether it runs at all."""
    ours, theirs = (
        inclusive(p, lambda f: canonicalize_name(f.package))[canonicalize_name(package)]
        for p in (one, other)
    )
    if not timed:
        return ours + theirs > 0
    return abs(ours - theirs) > CLEARED * abs(sum(one.values()) - sum(other.values()))


def gateway(profile: Profile, other: Profile) -> Frame | None:
    """The innermost function that most of the difference passes through."""
    gap = sum(profile.values()) - sum(other.values())
    ours, theirs = (inclusive(side, lambda frame: frame.key) for side in (profile, other))
    wide = [
        (depth, frame)
        for stack in profile
        for depth, frame in enumerate(stack)
        if ours[frame.key] - theirs[frame.key] > gap * MOST and not PLUMBING.search(frame.function)
    ]
    first_met = {frame: depth for depth, frame in sorted(wide, reverse=True)}
    return max(first_met, key=lambda frame: first_met[frame], default=None)


def difference(profile: Profile, other: Profile) -> list[Contribution]:
    """Each stack counts for its innermost notable function, so that they add up to the whole."""
    gap = sum(profile.values()) - sum(other.values())
    ours, theirs = (inclusive(side, lambda frame: frame.key) for side in (profile, other))

    def notable(frame: Frame) -> bool:
        more = ours[frame.key] - theirs[frame.key]
        return more > NOTABLE * abs(gap) and not PLUMBING.search(frame.function)

    stacks: dict[tuple[str, str], list[tuple[float, list[Frame]]]] = defaultdict(list)
    other_costs: dict[tuple[str, str], float] = defaultdict(float)
    for stack, seconds in profile.items():
        if chain := list(filter(notable, reversed(stack))):
            stacks[chain[0].key].append((seconds, chain))
    for stack, seconds in other.items():
        if chain := list(filter(notable, reversed(stack))):
            other_costs[chain[0].key] += seconds
    contributions = []
    for key, found in stacks.items():
        frame, *callers = max(found)[1]
        contributions.append(
            Contribution(
                frame, sum(s for s, _ in found), other_costs[key], list(dict.fromkeys(callers))
            )
        )
    contributions = [
        each for each in contributions if each.cost - each.other_cost > NOTABLE / 2 * abs(gap)
    ]
    return sorted(contributions, key=lambda each: each.other_cost - each.cost)
