"""One class a metric. It owns its unit, its floor, how two samples compare, and what a time-out
means. Ratios are handled as their logarithms, and growth as it is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean, median
from typing import ClassVar, NamedTuple

from tfmatrix.judge import growth
from tfmatrix.judge.statistics import LOG_FLOOR, Estimate, estimate, trend
from tfmatrix.model.description import Description
from tfmatrix.model.record import Record, Sample
from tfmatrix.model.states import Kind, MetricName, Rule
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


class StepTime(Metric):
    name, meter, unit, is_time = MetricName.TIME, Meter.TIME, "s/step", True

    def _value(self, sample: Sample) -> float | None:
        return median(sample.times) if sample.times else None

    def _observation(self, pair: Pair) -> float:
        if not pair.in_lockstep:
            return super()._observation(pair)
        one, other = (sample.times for sample in pair.samples)
        return self._over_turns([math.log(a / b) for a, b in zip(one, other, strict=False)])

    def _over_turns(self, ratios: Sequence[float]) -> float:
        return median(ratios)


class StartupTime(StepTime):
    name, meter, unit = MetricName.STARTUP_TIME, Meter.START_UP, "s"


class TimeGrowth(StepTime):
    """Its cost is that of the last rounds; in lockstep, its ratio is the last to the first."""

    name, meter, method = MetricName.TIME_GROWTH, Meter.TIME_GROWTH, 2

    def _value(self, sample: Sample) -> float | None:
        return median(sample.times[-3:]) if sample.times else None

    def _over_turns(self, ratios: Sequence[float]) -> float:
        return trend(ratios) * (len(ratios) - 1)


class ScriptTime(Metric):
    """Users pay the mean, so a rare slow run counts in full: the ratio is that of the means."""

    name, meter, unit, is_time, method = MetricName.TIME, Meter.TIME, "s", True, 2
    smallest, has_rare_runs, default_timeout = 0.01, True, 300

    def read(self, sample: Sample) -> Reading | None:
        return Reading.at_least(sample.timed_out) if sample.timed_out else super().read(sample)

    def cost(self, samples: Sequence[Sample]) -> float | None:
        costs = [reading.value for reading in map(self.read, samples) if reading]
        return fmean(costs) if costs and self.rule is Rule.REPEATED_LOOKS else super().cost(samples)

    def _value(self, sample: Sample) -> float | None:
        return sample.times[0] if sample.times else None

    def _observations(self, pairs: Sequence[Pair]) -> list[float]:
        """By the delta method: their mean is the ratio's logarithm, and their spread its error."""
        if self.rule is Rule.SINGLE_LOOK:
            return super()._observations(pairs)
        costs = [(self.size(one.value), self.size(other.value)) for _, one, other in pairs]
        ours, theirs = (fmean(side) for side in zip(*costs, strict=True))
        return [math.log(ours / theirs) + one / ours - other / theirs for one, other in costs]


class PeakMemory(Metric):
    name, meter, unit, smallest = MetricName.PEAK_MEMORY, Meter.PEAK_MEMORY, "MB", 4.0

    def _value(self, sample: Sample) -> float | None:
        return None if sample.peak is None else sample.peak / 1e6


class ScriptPeakMemory(PeakMemory):
    method, can_be_cut_off, default_timeout = 2, True, 20

    def read(self, sample: Sample) -> Reading | None:
        if sample.timed_out:
            return Reading.at_least(self._value(sample) or 0)
        return super().read(sample)


class MemoryGrowth(Metric):
    name, meter, unit = MetricName.MEMORY_GROWTH, Meter.MEMORY_GROWTH, "KB/step"
    method, is_growth = 2, True

    def size(self, cost: float) -> float:
        """With this offset, growth from nothing is a change just when it passes for a leak."""
        return max(cost, 0) + self.threshold / ((self.change or 2) - 1)

    def _value(self, sample: Sample) -> float | None:
        return growth.of_steps(sample.memory)


class ScriptMemoryGrowth(MemoryGrowth):
    unit, can_be_cut_off, default_timeout = "KB/s", True, 20
    default_threshold = 100  # a third of a gigabyte an hour

    def read(self, sample: Sample) -> Reading | None:
        """The rate until a time-out is real. What the script would have done later is unknown."""
        found = None if sample.failure else growth.of_script(sample.memory)
        return Reading(*found) if found else None


_SCENARIOS = (StepTime, StartupTime, TimeGrowth, PeakMemory, MemoryGrowth)
_SCRIPTS = (ScriptTime, ScriptPeakMemory, ScriptMemoryGrowth)
METRICS: dict[Kind, dict[MetricName, type[Metric]]] = {
    Kind.SCENARIO: {metric.name: metric for metric in _SCENARIOS},
    Kind.SCRIPT: {metric.name: metric for metric in _SCRIPTS},
}


def sampled_as(workload: Description) -> type[Metric]:
    """The metric whose meter takes a workload's samples. A symptom has none of its own."""
    if workload.metric is MetricName.SYMPTOM:
        return METRICS[workload.kind][next(iter(workload.also), MetricName.STARTUP_TIME)]
    return METRICS[workload.kind][workload.metric]


def metrics_of(record: Record) -> list[Metric]:
    """Its own metric, then any that the same samples also give."""
    workload = record.workload
    own = {workload.metric: workload.threshold} if workload.threshold else {}
    return [
        METRICS[workload.kind][name](threshold, record.change, record.rule)
        for name, threshold in (own | workload.also).items()
        if name is not MetricName.SYMPTOM
    ]
