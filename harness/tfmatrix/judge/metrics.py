"""One class a metric. It owns its unit, its floor, how two samples compare, and its time-outs."""

import math
from collections.abc import Sequence
from statistics import fmean, median

from tfmatrix.judge import growth
from tfmatrix.judge.metric import Metric, Pair, Reading
from tfmatrix.judge.statistics import trend
from tfmatrix.model.description import Description
from tfmatrix.model.record import Record, Sample
from tfmatrix.model.states import Kind, MetricName, Rule
from tfmatrix.worker.protocol import Meter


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
