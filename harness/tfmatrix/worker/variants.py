"""Running one variant of a scenario, inside its own process."""

from __future__ import annotations

import importlib.util
import os
import sys
import tempfile
from types import ModuleType
from typing import Callable

from . import identity, meters
from .link import Link
from .protocol import Meter, Request, Result, Setting


def run(link: Link, setting: Setting, request: Request, variant: str, scratch: str) -> Result:
    assert request.scenario
    path = os.path.abspath(request.scenario.file)
    sys.path.insert(0, os.path.dirname(path))
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    os.chdir(tempfile.mkdtemp())
    synchronise = identity.gpu_barrier() if setting.card else None
    from . import compat, evidence, profiler

    compat.require(*request.scenario.needs)
    first_lap: list[float] = []
    steps = request.scenario.steps
    choices: dict[Meter, Callable[[], meters.Laps]] = {
        Meter.TIME: lambda: meters.step_time(link),
        Meter.TIME_GROWTH: lambda: meters.time_growth(link, steps),
        Meter.MEMORY_GROWTH: lambda: meters.memory_growth(link, steps),
        Meter.PEAK_MEMORY: lambda: meters.peak_memory(link),
        Meter.START_UP: lambda: meters.start_up(first_lap),
        Meter.EVIDENCE: lambda: evidence.meter(link),
        Meter.PROFILE: lambda: profiler.meter(link, request.profiled, steps),
    }
    function = getattr(_load(path), variant)
    failure = identity.impostor(setting)
    if failure:
        return Result(failure=failure)
    lap = meters.Lap(choices[request.meter](), synchronise)
    function(lap)
    if request.meter is not Meter.START_UP:
        raise RuntimeError(f"{variant} returned after {lap.count} laps; it must loop until stopped")
    return Result(times=first_lap)


def _load(path: str) -> ModuleType:
    """As a real module: AutoGraph and multiprocessing both look functions up by their module."""
    spec = importlib.util.spec_from_file_location("scenario", path)
    assert spec
    assert spec.loader
    module = sys.modules["scenario"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
