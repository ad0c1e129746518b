"""What happens, inside a sample, each time a variant calls `lap`.

A meter is a generator: each `yield` lets the variant take one step, and gives its timing.
"""

from __future__ import annotations

import gc
import os
import statistics
import time
from typing import Callable, Generator, NamedTuple

from . import memory
from .link import Link
from .protocol import Result


class Timing(NamedTuple):
    seconds: float  # for each of the steps that the lap spanned
    spanned: int


Laps = Generator[None, Timing, None]

SLICE = 0.025  # seconds a turn: short against the seconds for which a machine holds one speed
LONG_STEP = 0.5  # seconds, beside which the cost of waking up no longer matters
WARM_UP_STEPS = 2
WARM_UP_TIME = 0.03
QUARTERS = 4
LONGEST_WATCH = 16  # quarters: growth that has not stopped by then is called a leak
WATCH_TIME = 6.0  # seconds, after which the watch is not prolonged
WATCH_BYTES = 500e6
FLAT = 25e3  # bytes a quarter. No threshold enters here, so that the samples can answer any


class Lap:
    """Call after each step. `steps` says how many steps the lap spanned."""

    def __init__(self, meter: Laps, synchronise: Callable[[], None] | None = None) -> None:
        self.count = 0
        self._meter = meter
        self._synchronise = synchronise
        next(meter)
        self._since = time.perf_counter()

    def __call__(self, steps: int = 1) -> None:
        if self._synchronise:
            self._synchronise()
        self.count += 1
        self._meter.send(Timing((time.perf_counter() - self._since) / steps, steps))
        self._since = time.perf_counter()


def warm_up() -> Laps:
    yield  # set-up and the first step, which traces and compiles
    gc.collect()
    steps, spent = 0, 0.0
    while steps < WARM_UP_STEPS or spent < WARM_UP_TIME:
        steps, spent = steps + 1, spent + (yield).seconds


def step_time(link: Link) -> Laps:
    yield from warm_up()
    link.report(Result())
    while True:
        until = time.perf_counter() + SLICE
        # The first step after a pause finds cold caches, and tf.data's threads asleep.
        waking = (yield).seconds
        times = [waking if waking > LONG_STEP else (yield).seconds]
        while time.perf_counter() < until:
            times.append((yield).seconds)
        link.report(Result(times=[statistics.median(times)]))


def time_growth(link: Link, steps: int) -> Laps:
    yield  # the first round also starts the runtime
    gc.collect()
    link.report(Result())
    readings = []
    for done in range(1, steps + 1):
        taken = (yield).seconds
        if done in (steps // 2, steps * 3 // 4, steps):
            readings.append(_reading(done))
        link.report(Result(times=[taken], memory=readings))


def memory_growth(link: Link, steps: int) -> Laps:
    """Reads memory after each quarter of the steps, and goes on for as long as it still grows."""
    memory.bypass_pool()
    yield
    link.report(Result())
    began = time.monotonic()
    quarter = max(steps // QUARTERS, 1)
    readings: list[list[float]] = []
    for done in range(1, LONGEST_WATCH + 1):
        for _ in range(quarter):
            yield
        if done > 1:
            readings.append(_reading(done * quarter))
        if done >= QUARTERS:
            grown = max(readings[-1][i] - readings[-2][i] for i in (1, 2))
            spent = time.monotonic() - began > WATCH_TIME
            if grown < FLAT or spent or readings[-1][2] - readings[0][2] > WATCH_BYTES:
                break
    link.report(Result(memory=readings))


def _reading(step: int) -> list[float]:
    """Free pages that malloc keeps stay in: a process that nobody trims grows by them too."""
    gc.collect()
    return [step, memory.live(), memory.resident(os.getpid())]


def peak_memory(link: Link) -> Laps:
    memory.return_large_blocks()
    yield
    memory.settle()
    memory.reset_peak()
    link.report(Result(level=memory.resident(os.getpid())))
    for _ in range(WARM_UP_STEPS):
        yield
    link.report(Result(peak=memory.peak(os.getpid()) + memory.of_children(os.getpid())))


def start_up(first_lap: list[float]) -> Laps:
    """Notes the time to the first step, and lets the variant run to its end."""
    first_lap.append((yield).seconds)
    while True:
        yield
