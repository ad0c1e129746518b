"""Seeded simulations of the real stopping rule."""

import math
import random
import statistics

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from helpers import SCRIPT, record
from tfmatrix.judge import sampling, verdicts
from tfmatrix.judge import statistics as intervals
from tfmatrix.model.record import Sample
from tfmatrix.model.states import Rule, Verdict

TRIALS = 1000
# The logarithm of what one process's time is multiplied by. docs/method.md lists these.
NOISES = {
    "quiet": lambda draw: draw.gauss(0, 0.02),
    "ordinary": lambda draw: draw.gauss(0, 0.06),
    "busy": lambda draw: draw.gauss(0, 0.2),
    "heavy tails": lambda draw: 0.05 * draw.gauss(0, 1) / math.sqrt(draw.gammavariate(1.5, 2 / 3)),
    "stalls": lambda draw: (
        draw.gauss(0, 0.04) + math.log(draw.uniform(2, 8)) * (draw.random() < 0.05)
    ),
    "speed flips": lambda draw: draw.gauss(0, 0.02) + math.log(1.8) * (draw.random() < 0.5),
}
CASES = {
    "scenario": {"about": {"threshold": 1.25}},
    "check": {"about": SCRIPT, "change": 1.25},
}


def sampled(case, suspect, control):
    """`suspect` and `control` each give one time."""
    made, lockstep = record(pairs=0, **CASES[case]), case == "scenario"
    while sampling.next_round(made):
        sides = {"suspect": suspect(), "control": control()}
        made.rounds.append({k: Sample(times=[v], lockstep=lockstep) for k, v in sides.items()})
    return verdicts.judge(made), len(made.rounds)


def misses(case, noise, trials=TRIALS):
    """The share of final intervals without the true ratio, which is at or near the threshold."""
    draw, missed = random.Random(0), 0
    for trial in range(trials):
        ratio = 1.25 * (1, 0.95, 1, 1.05)[trial % 4]
        judged, _ = sampled(
            case, lambda r=ratio: r * math.exp(noise(draw)), lambda: math.exp(noise(draw))
        )
        found = judged.findings[0].estimate
        missed += not found.low <= math.log(ratio) <= found.high
    return missed / trials


@pytest.mark.parametrize(
    ("case", "noise"),
    # In lockstep a flip of the machine's speed hits both sides alike.
    [
        (case, noise)
        for case in CASES
        for noise in NOISES
        if (case, noise) != ("scenario", "speed flips")
    ],
)
def test_the_final_interval_misses_at_most_one_time_in_a_hundred(case, noise):
    assert misses(case, NOISES[noise]) <= 0.01


def test_the_simulation_catches_an_interval_made_for_one_look(monkeypatch):
    monkeypatch.setattr(intervals, "_quantile", lambda freedom, _: stats.t.ppf(0.995, freedom))
    assert misses("scenario", NOISES["busy"], 300) > 0.02


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize(("ratio", "right"), [(1, Verdict.UNAFFECTED), (1.6, Verdict.AFFECTED)])
def test_a_clear_case_is_decided_in_few_pairs(case, ratio, right):
    draw, noise = random.Random(0), NOISES["ordinary"]
    outcomes = [
        sampled(case, lambda: ratio * math.exp(noise(draw)), lambda: math.exp(noise(draw)))
        for _ in range(100)
    ]
    assert sum(judged.verdict is right for judged, _ in outcomes) >= 98
    assert statistics.median(pairs for _, pairs in outcomes) <= 9


def test_a_rare_slow_run_seldom_passes_and_counts_in_full():
    draw = random.Random(0)
    outcomes = [
        sampled("check", lambda: 1.0 if draw.random() < 0.25 else 0.05, lambda: 0.05)
        for _ in range(600)
    ]
    passes = [pairs for judged, pairs in outcomes if judged.verdict is Verdict.UNAFFECTED]
    fails = [judged for judged, _ in outcomes if judged.verdict is Verdict.AFFECTED]
    assert (len(passes) < 60, set(passes), len(fails) > 400) == (True, {9}, True)
    ratios = [math.exp(judged.findings[0].estimate.value) for judged in fails]
    assert 5 < statistics.median(ratios) < 9  # the mean is 5.75x, and a failure stops on a high one


def test_the_smallest_limit_can_be_passed():
    made = record(pairs=0, about=SCRIPT, change=sampling.SMALLEST_LIMIT)
    while sampling.next_round(made):
        made.rounds.append({"suspect": Sample(times=[1]), "control": Sample(times=[1])})
    assert verdicts.judge(made).verdict is Verdict.UNAFFECTED


@given(st.lists(st.floats(-5, 5), min_size=2, max_size=40), st.sampled_from(Rule))
def test_an_interval_is_students_at_the_level_of_its_look(values, rule):
    found, pairs = intervals.estimate(values, 0.05, rule), len(values)
    level = 0.99 if rule is Rule.SINGLE_LOOK else 1 - 0.005 / pairs
    error = statistics.stdev(values) / math.sqrt(pairs)
    reach = max(stats.t.interval(level, pairs - 1)[1] * error, 2.5758293 * 0.05 / math.sqrt(pairs))
    middle = statistics.mean(values)
    assert (found.low, found.high) == pytest.approx((middle - reach, middle + reach), abs=1e-6)
