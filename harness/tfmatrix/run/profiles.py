"""Taking a profile of a workload."""

import functools
from dataclasses import replace
from pathlib import Path

from tfmatrix import paths
from tfmatrix.backends import assemble, builder
from tfmatrix.errors import Failure
from tfmatrix.files import build_once
from tfmatrix.judge.metrics import sampled_as
from tfmatrix.judge.profiles import Frame, Profile
from tfmatrix.model.experiment import SUSPECT
from tfmatrix.privacy import scrub
from tfmatrix.releases.resolve import compile_pins
from tfmatrix.releases.targets import Target
from tfmatrix.run.runner import Runner
from tfmatrix.worker.protocol import Meter
from tfmatrix.workloads.workload import Workload

PROFILER = "pyinstrument>=4.6,<6"


def take(runner: Runner, workload: Workload, target: Target, variant: str = SUSPECT) -> Profile:
    meter = sampled_as(workload.description).meter
    request = replace(workload.request, meter=Meter.PROFILE, profiled=meter, variants=[variant])
    extra = profiler_files(runner.lock(workload, target).python, target.arch)
    result = runner.ask(workload, target, request, extra).results[variant]
    if result.stacks is None or result.failure:
        why = result.failure or result.unavailable or "it did not finish in time"
        raise Failure(f"{variant} on {target} cannot be profiled: {scrub(why)}")
    return {
        tuple(Frame(*line.split("\t")) for line in stack.split("\n")): seconds
        for stack, seconds in result.stacks.items()
        if stack
    }


@functools.cache
def profiler_files(python: str, arch: str) -> dict[str, Path]:
    """It travels beside the worker, so that the environment stays exactly as it was measured."""

    def fill(folder: Path) -> None:
        with builder.beside_other_builds():
            assemble.install(compile_pins([PROFILER], python, arch), python, arch, folder)

    folder = build_once(paths.cache() / "profilers" / f"{python}-{arch}", fill)
    return {
        f"code/{f.relative_to(folder)}": f for f in folder.rglob("*") if f.suffix in (".py", ".so")
    }
