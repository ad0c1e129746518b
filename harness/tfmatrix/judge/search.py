"""Finding where a cost changes along an ordered list. Pure: the measuring is passed in."""

import itertools
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from tfmatrix.model.states import Direction, Question, SearchStatus

Item = TypeVar("Item", bound=Hashable)
Asked_contra = TypeVar("Asked_contra", contravariant=True)


CHANGES = (Direction.WORSE, Direction.BETTER)
SUSPICIOUS = 0.7  # of the limit: a sum of several noisy steps that reaches it is measured directly


class Unrunnable(Exception):
    def __init__(self, item: object, reason: str) -> None:
        super().__init__(reason)
        self.item = item


class Compare(Protocol[Asked_contra]):
    def __call__(
        self, before: Asked_contra, after: Asked_contra, question: Question, /, *, fresh: bool
    ) -> Direction:
        """`fresh` asks for samples that no earlier answer rests on. Raises `Unrunnable`."""


@dataclass(frozen=True)
class Boundary(Generic[Item]):
    before: Item
    after: Item
    direction: Direction


@dataclass
class Search(Generic[Item]):
    compare: Compare[Item]
    # The items strictly between two, in order, in tiers: a tier is used up before the next.
    between: Callable[[Item, Item], Sequence[Sequence[Item]]]
    # The logarithm of the ratio of a pair that has been compared; 0 where changes have no size.
    size: Callable[[Item, Item], float] = lambda before, after: 0
    limit: float = 0  # the size that counts as a change
    boundaries: list[Boundary[Item]] = field(default_factory=list)
    unclear: list[tuple[Item, Item]] = field(default_factory=list)
    skipped: dict[object, str] = field(default_factory=dict)
    compared: bool = False

    @property
    def status(self) -> SearchStatus:
        if self.boundaries:
            return SearchStatus.CHANGED
        return SearchStatus.STEADY if self.compared and not self.unclear else SearchStatus.UNDECIDED

    def ends(self, first: Item, last: Item) -> None:
        """Find one boundary between two items, if they differ: where most of the change is."""
        self._follow(first, last, self._try(first, last, Question.STEADY))

    def scan(self, items: Sequence[Item]) -> None:
        """Compare every item with the next, and find every boundary."""
        steps: list[tuple[Item, Item, Direction]] = []
        for item in items:
            earlier = (x for x in reversed(items[: items.index(item)]) if x not in self.skipped)
            for previous in earlier:
                if step := self._try(previous, item):
                    steps.append((previous, item, step))
                if step or item in self.skipped:
                    break
        for changed, run in itertools.groupby(steps, lambda found: found[2] in CHANGES):
            stretch = list(run)
            covered = [] if changed else self._follow_creep([pair[:2] for pair in stretch])
            for index, pair in enumerate(stretch):
                if index not in covered:
                    self._follow(*pair)

    def _follow_creep(self, pairs: Sequence[tuple[Item, Item]]) -> list[int]:
        """A cost can rise or fall past the threshold in steps that each stay under it.

        Returns the pairs that this has answered for.
        """
        items = [pairs[0][0], *(after for _, after in pairs)]
        levels = list(itertools.accumulate((self.size(*pair) for pair in pairs), initial=0.0))
        covered: list[int] = []
        for start, end in legs(levels, self.limit * SUSPICIOUS) or [(0, len(pairs))]:
            step = self._try(items[start], items[end], Question.STEADY)
            self._follow(items[start], items[end], step)
            covered += range(start, end) if step in CHANGES or (step and end - start == 1) else ()
        return covered

    def _follow(self, first: Item, last: Item, step: Direction | None) -> None:
        self.compared |= step is not None
        found = self.narrow(first, last, step) if step in CHANGES else None
        if found:
            self.boundaries.append(found)
        elif step not in (Direction.SAME, None):
            self.unclear.append((first, last))

    def narrow(self, low: Item, high: Item, direction: Direction) -> Boundary[Item] | None:
        """The narrowest pair that fresh samples confirm. A gradual change keeps it wide."""
        brackets = [(low, high)]
        unhelpful: set[Item] = set()
        sign = 1 if direction is Direction.WORSE else -1
        inside = sign * self.size(low, high)
        while (middle := self._middle(low, high, unhelpful)) is not None:
            step = self._try(low, middle)
            if step is Direction.UNCLEAR:  # perhaps the other side can tell
                other = self._try(middle, high)
                clear = other not in (Direction.UNCLEAR, None)
                step = (Direction.SAME if other is direction else direction) if clear else None
            if step is None:
                unhelpful.add(middle)
                continue
            lower = sign * self.size(low, middle)
            more_above = step is direction and lower < inside - lower
            if step is direction and not (more_above and self._try(middle, high) is direction):
                high, inside = middle, lower
            else:
                low, inside = middle, inside - lower
            brackets.append((low, high))
        for before, after in reversed(brackets):
            if self._try(before, after, fresh=True) is direction:
                return Boundary(before, after, direction)
        return None

    def _middle(self, low: Item, high: Item, unhelpful: set[Item]) -> Item | None:
        for tier in self.between(low, high):
            if left := [x for x in tier if x not in self.skipped and x not in unhelpful]:
                return left[len(left) // 2]
        return None

    def _try(
        self,
        before: Item,
        after: Item,
        question: Question = Question.CHANGE,
        *,
        fresh: bool = False,
    ) -> Direction | None:
        try:
            return self.compare(before, after, question, fresh=fresh)
        except Unrunnable as failure:
            self.skipped[failure.item] = str(failure)
            return None


def legs(levels: Sequence[float], least: float) -> list[tuple[int, int]]:
    """The rises and falls of more than `least`, each from one turning point to the next."""
    found: list[tuple[int, int]] = []
    lowest = highest = 0
    for index, level in enumerate(levels):
        if found:
            start, end = found[-1]
            if (level - levels[end]) * (levels[end] - levels[start]) > 0:
                found[-1] = start, index
            elif abs(level - levels[end]) > least:
                found.append((end, index))
            continue
        lowest = index if level <= levels[lowest] else lowest
        highest = index if level >= levels[highest] else highest
        if levels[highest] - levels[lowest] > least:
            found.append((min(lowest, highest), index))
    return found
