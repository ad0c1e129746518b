"""Lockstep: warmed-up variants take short turns, so that all meet the machine at the same speed."""

from __future__ import annotations

import math
import statistics
import time
from typing import Callable

from .child import Child
from .protocol import Meter, Request
from .supervisor import Supervisor

FEWEST = 4
MOST = 20  # for the control, which decides the verdict
MOST_OTHERWISE = 8
ON_GPU = 40  # NVML averages utilisation over as much as a second
TIME_A_TURN = 0.035  # seconds; a sample of slower steps takes fewer turns
# Three pairs decide if each one's error is a sixth of the way to the limit. When they just fail to,
# a fourth pair costs less than more turns for all three would have.
PRECISION = 6
ERROR_OF_MEDIAN = 2.5  # in median deviations, for normal noise and as few as four turns


def take(
    supervisor: Supervisor,
    children: dict[str, Child],
    request: Request,
    look: Callable[[], None],
    on_gpu: bool,
) -> None:
    for child in children.values():
        child.hold()
        child.result.lockstep = len(children) > 1
    spent = dict.fromkeys(children, 0.0)
    while True:
        going = [
            name for name in children if _goes_on(name, children, request, spent[name], on_gpu)
        ]
        if not going:
            return
        for name, child in children.items():
            if name in going or (name == "suspect" and not child.ended):
                began = time.monotonic()
                child.resume()
                supervisor.wait([child], request.timeout, look)
                child.hold()
                spent[name] += time.monotonic() - began


def _goes_on(
    name: str, children: dict[str, Child], request: Request, spent: float, on_gpu: bool
) -> bool:
    times = children[name].result.times
    if children[name].ended:
        return False
    if request.meter is Meter.TIME_GROWTH and request.scenario:
        return len(times) < request.scenario.steps
    if len(times) < FEWEST:
        return True
    most = MOST if name == "control" else MOST_OTHERWISE
    most = ON_GPU if on_gpu else most
    if len(times) >= most or spent > most * TIME_A_TURN:
        return False
    if len(children) == 1:
        return True
    if name not in request.limits or children["suspect"].ended:
        return False
    return not is_precise(times, children["suspect"].result.times, request.limits[name])


def is_precise(times: list[float], suspect: list[float], limit: float) -> bool:
    """Whether more turns would be wasted: the pair's error is small beside its way to the limit."""
    ratios = [math.log(ours / theirs) for ours, theirs in zip(times, suspect)]
    middle = statistics.median(ratios)
    spread = statistics.median(abs(ratio - middle) for ratio in ratios)  # a stall moves neither
    return spread * ERROR_OF_MEDIAN / math.sqrt(len(ratios)) * PRECISION < abs(middle - limit)
