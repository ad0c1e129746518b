"""A job: an experiment still to be placed on a machine, and the question it is to answer."""

import shlex
from dataclasses import dataclass

from tfmatrix.model.experiment import CONTROL, SUSPECT
from tfmatrix.model.states import BackendName, Question
from tfmatrix.releases.targets import Target
from tfmatrix.workloads.workload import Workload


@dataclass(frozen=True)
class Job:
    workload: Workload
    variants: dict[str, tuple[str, Target]]  # what of the workload each one runs, and where
    question: Question = Question.CELL
    threshold: float | None = None  # in place of the workload's own
    change: float | None = None  # the ratio that counts as a change, when comparing two targets
    attempt: int = 0

    @property
    def target(self) -> Target:
        return self.variants[SUSPECT][1]

    @property
    def targets(self) -> list[Target]:
        return list(dict.fromkeys(target for _, target in self.variants.values()))


def as_written(workload: Workload, target: Target) -> dict[str, tuple[str, Target]]:
    """Every variant that the workload has, on one target."""
    described = workload.description
    names = [SUSPECT, *[CONTROL] * workload.has_control, *described.workarounds]
    return {name: (name, target) for name in (*names, *described.comparisons)}


def against(target: Target, baseline: Target) -> dict[str, tuple[str, Target]]:
    return {SUSPECT: (SUSPECT, target), CONTROL: (SUSPECT, baseline)}


def command(
    verb: str, workload: Workload, target: Target, backend: BackendName, *options: str
) -> str:
    """What reproduces it, in the workload's folder. It is safe to publish."""
    called = workload.invocation
    words = ["tfmatrix", verb, called.name, *called.options]
    words += [f"--timeout={workload.timeout:g}"] if workload.timeout else []
    words += [f"--memory={workload.memory / 1e6:.0f}M"] if workload.memory else []
    words += [*options, *target.options, "--backend", backend, "--device", target.device]
    return shlex.join([*words, *["--"] * bool(called.arguments), *called.arguments])
