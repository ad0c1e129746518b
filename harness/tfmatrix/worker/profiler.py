"""Where the time goes, by pyinstrument, which the host supplies beside the worker."""

from __future__ import annotations

import collections
import functools
import os
import time
from typing import Any

from . import installed
from .link import Link
from .meters import Laps, warm_up
from .protocol import Meter, Result

INTERVAL = 0.0005
PROFILE_TIME = 1.5
FEWEST_STEPS = 5


def start() -> Any:
    import pyinstrument

    profiler = pyinstrument.Profiler(interval=INTERVAL, async_mode="disabled")
    profiler.start()
    return profiler


def stacks(profiler: Any, steps: int = 1) -> dict[str, float]:
    """Seconds a step in each stack. A frame is `function<TAB>file<TAB>package`."""
    spent: dict[str, float] = collections.defaultdict(float)
    for frames, seconds in profiler.stop().frame_records:
        spent["\n".join(filter(None, map(_frame, frames)))] += seconds / steps
    return spent


@functools.lru_cache(maxsize=None)
def _frame(identifier: str) -> str:
    function, path, _ = identifier.partition("\x01")[0].split("\x00")
    if "tfmatrix/worker/" in path or path == "<thread>" or "runpy" in path:
        return ""
    inside = path.partition("/site-packages/")[2]
    return "\t".join([function, inside or os.path.basename(path), _owners().get(inside, "")])


@functools.lru_cache(maxsize=None)
def _owners() -> dict[str, str]:
    return {path: package for path, _, package in installed.files()}


def meter(link: Link, profiled: Meter, rounds: int) -> Laps:
    if profiled is Meter.START_UP:  # all that it times is the way to the first step
        profiler = start()
        yield
        link.report(Result(stacks=stacks(profiler)))
    yield from warm_up()
    for _ in range(rounds if profiled is Meter.TIME_GROWTH else 0):
        yield  # it is the late rounds that differ
    profiler = start()
    until, steps = time.monotonic() + PROFILE_TIME, 0
    while steps < FEWEST_STEPS or time.monotonic() < until:
        steps += (yield).spanned
    link.report(Result(stacks=stacks(profiler, steps)))
