"""What every metric has. Ratios are handled as their logarithms, and growth as it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import ClassVar, NamedTuple

from tfmatrix.judge.statistics import LOG_FLOOR, Estimate, estimate
from tfmatrix.model.record import Sample
from tfmatrix.model.states import MetricName, Rule
from tfmatrix.worker.protocol import Meter

DRIFT = 1.8  # a machine's speed can flip by this much between one sample and the next
DRIFT_RULED_OUT = 6  # pairs, in which such a flip will hardly have hit the same side every time
HELPFUL = 1.25  # a workaround helps if it is this much cheaper, or clears a smaller threshold


class Reading(NamedTuple):
    """One sample's cost, and the least and the most that the true one can be."""

    value: float
    low: float
    high: float

    @classmethod
    def exactly(cls, value: float) -> "Reading":
        return cls(value, value, value)

    @classmethod
    def at_least(cls, value: float) -> "Reading":
        return cls(value, value, math.inf)


class Pair(NamedTuple):
    samples: tuple[Sample, Sample]
    one: Reading
    other: Reading

    @property
    def in_lockstep(self) -> bool:
        return all(sample.lockstep for sample in self.samples)


@dataclass(frozen=True)
class Metric:
    threshold: float
    change: float | None = None  # set when a workload is compared with itself elsewhere
    rule: Rule = Rule.REPEATED_LOOKS

    name: ClassVar[MetricName]
    meter: ClassVar[Meter]
    unit: ClassVar[str]
    method: ClassVar[int] = 1  # raise it when the worker takes this metric's samples differently
    smallest: ClassVar[float] = 0  # a ratio to anything less would be a ratio to noise
    is_time: ClassVar[bool] = False
    is_growth: ClassVar[bool] = False  # it is a difference, and needs nothing to compare with
    can_be_cut_off: ClassVar[bool] = False  # a time-out ends the watch, and is not an error
    has_rare_runs: ClassVar[bool] = False  # a few fast runs do not show that all are fast
    default_timeout: ClassVar[float] = 120  # seconds, for a set-up or for any one turn
    default_threshold: ClassVar[float] = 1.5

    @property
    def is_ratio(self) -> bool:
        return not self.is_growth or self.change is not None

    @property
    def limit(self) -> float:
        return math.log(self.change or self.threshold) if self.is_ratio else self.threshold

    @property
    def helpful_limit(self) -> float:
        return -min(self.limit, math.log(HELPFUL)) if self.is_ratio else -self.limit

    def read(self, sample: Sample) -> Reading | None:
        """A scenario's time-out gives no reading: it may have come in the set-up."""
        usable = not (sample.failure or sample.unavailable or sample.timed_out)
        value = self._value(sample) if usable else None
        return None if value is None else Reading.exactly(value)

    def cost(self, samples: Sequence[Sample]) -> float | None:
        costs = [reading.value for reading in map(self.read, samples) if reading]
        return median(costs) if costs else None

    def size(self, cost: float) -> float:
        """The cost as it enters a ratio."""
        return max(cost, self.smallest)

    def contrast(self, samples: Sequence[tuple[Sample, Sample]]) -> Estimate | None:
        """Of the first of each pair against the second."""
        readings = ((both, self.read(both[0]), self.read(both[1])) for both in samples)
        pairs = [Pair(both, one, other) for both, one, other in readings if one and other]
        if not pairs:
            return None
        found = self._estimate(self._observations(pairs)).blurred(
            fmean(self._gap(a.value, a.low) + self._gap(b.high, b.value) for _, a, b in pairs),
            fmean(self._gap(a.high, a.value) + self._gap(b.value, b.low) for _, a, b in pairs),
        )
        apart = self.is_time and not all(pair.in_lockstep for pair in pairs)
        if apart and len(pairs) < DRIFT_RULED_OUT and self.rule is Rule.REPEATED_LOOKS:
            return found.widened(math.log(DRIFT), math.log(DRIFT))
        return found

    def level(self, samples: Sequence[Sample]) -> Estimate | None:
        """Of growth, against none."""
        readings = [reading for reading in map(self.read, samples) if reading]
        if not readings:
            return None
        return self._estimate([max(reading.value, 0) for reading in readings]).blurred(
            fmean(r.value - r.low for r in readings), fmean(r.high - r.value for r in readings)
        )

    def _value(self, sample: Sample) -> float | None:
        raise NotImplementedError

    def _gap(self, one: float, other: float) -> float:
        if not self.is_ratio:
            return max(one, 0) - max(other, 0)
        return 0 if one == other else math.log(self.size(one) / self.size(other))

    def _observations(self, pairs: Sequence[Pair]) -> list[float]:
        return [self._observation(pair) for pair in pairs]

    def _observation(self, pair: Pair) -> float:
        return self._gap(pair.one.value, pair.other.value)

    def _estimate(self, observations: Sequence[float]) -> Estimate:
        return estimate(observations, LOG_FLOOR if self.is_ratio else self.limit / 10, self.rule)
