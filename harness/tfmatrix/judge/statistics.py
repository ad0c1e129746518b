"""Intervals. An observation is one pair of processes."""

import functools
import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from tfmatrix.model.states import Rule

CONFIDENCE = 0.99
FEWEST_PAIRS = 3
MOST_PAIRS = 40
# The interval is looked at after every pair, and must hold at whichever look is the last. So the
# look at n pairs may miss with a chance of only MISS / n. For normal noise, some look from the
# 3rd to the 40th then misses in 0.67% of runs; the rest of the 1% is room for other noise.
MISS = 0.005
LOG_FLOOR = 0.05  # two processes differ by about this much, even when a few of them happen not to


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    pairs: int
    # How much of the interval, below and above the value, no number of pairs would remove.
    blur: tuple[float, float] = (0, 0)

    @property
    def as_ratios(self) -> tuple[float | None, float | None]:
        """The ends of an interval of logarithms. None for one too far out for a float."""
        low, high = (math.exp(end) if abs(end) < 700 else None for end in (self.low, self.high))
        return low, high

    def above(self, threshold: float) -> bool:
        return self.pairs >= FEWEST_PAIRS and self.low > threshold

    def below(self, threshold: float) -> bool:
        return self.pairs >= FEWEST_PAIRS and self.high < threshold

    def blurs(self, threshold: float) -> bool:
        return self.value - self.blur[0] < threshold < self.value + self.blur[1]

    def widened(self, down: float, up: float) -> "Estimate":
        return replace(self, low=self.low - down, high=self.high + up)

    def blurred(self, down: float, up: float) -> "Estimate":
        return replace(self.widened(down, up), blur=(down, up))


def estimate(
    observations: Sequence[float], floor: float = LOG_FLOOR, rule: Rule = Rule.REPEATED_LOOKS
) -> Estimate:
    """A t-interval for the mean, never narrower than a known deviation of `floor` would make it."""
    pairs, mean = len(observations), statistics.fmean(observations)
    if pairs < 2:
        return Estimate(mean, -math.inf, math.inf, pairs)
    deviation = math.sqrt(sum((x - mean) ** 2 for x in observations) / (pairs - 1))
    miss = MISS / pairs if rule is Rule.REPEATED_LOOKS else 1 - CONFIDENCE
    reach = max(_quantile(pairs - 1, miss) * deviation / math.sqrt(pairs), narrowest(pairs, floor))
    return Estimate(mean, mean - reach, mean + reach, pairs)


def narrowest(pairs: int, floor: float = LOG_FLOOR) -> float:
    """The least by which an interval reaches to either side."""
    return statistics.NormalDist().inv_cdf((1 + CONFIDENCE) / 2) * floor / math.sqrt(pairs)


@functools.cache
def _quantile(freedom: int, miss: float) -> float:
    from scipy.special import stdtrit  # slow to import, and many commands judge nothing

    return float(stdtrit(freedom, 1 - miss / 2))


def trend(values: Sequence[float]) -> float:
    """Change from one value to the next, by Theil and Sen's method: a few spikes do not move it."""
    count = len(values)
    slopes = [(values[j] - values[i]) / (j - i) for i in range(count) for j in range(i + 1, count)]
    return statistics.median(slopes)
