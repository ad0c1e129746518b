"""Settling --backend and --device, and saying what `auto` chose."""

from dataclasses import dataclass

from tfmatrix.backends import machine
from tfmatrix.backends.backend import Backend
from tfmatrix.backends.local import LocalBackend
from tfmatrix.console import say
from tfmatrix.errors import Failure, UsageError
from tfmatrix.model.machine import Card
from tfmatrix.model.states import BackendName, Device


@dataclass(frozen=True, kw_only=True)
class Where:
    """None stands for `auto`."""

    backend: BackendName | None = None
    device: Device | None = None
    gpu: str | None = None  # an index or a UUID, as nvidia-smi shows them
    no_isolation: bool = False


def backend(asked: Where) -> Backend:
    if asked.backend is not BackendName.LOCAL:
        from tfmatrix.backends.docker import DockerBackend

        try:
            found = DockerBackend()
        except Failure as failure:
            if asked.backend:
                raise UsageError(f"--backend docker: {failure}") from failure
            say(f"back end: local, because {failure}")
        else:
            if not asked.backend:
                say("back end: docker, because an engine answers and has the base image")
            return found
    return LocalBackend(isolated=not asked.no_isolation)


def cards(where: Backend) -> list[Card]:
    try:
        found = machine.parse_cards(where.shell(machine.LIST_CARDS, gpu=True))
    except Failure as failure:
        if where.name is BackendName.DOCKER:
            raise Failure(
                "the engine cannot give a container a GPU; that takes an NVIDIA card, its driver "
                "and the NVIDIA Container Toolkit", str(failure),
            ) from failure  # fmt: skip
        if "not found" in str(failure):
            raise Failure("there is no NVIDIA driver (nvidia-smi is missing)") from failure
        raise Failure(f"the NVIDIA driver reaches no card: {failure}") from failure
    if not found:
        raise Failure("the NVIDIA driver finds no card")
    return found


def cards_like(where: Backend, first: Card | None, jobs: int) -> list[Card | None]:
    """One card for each job, all of one model."""
    if first is None:
        return [None] * jobs
    alike: list[Card | None] = [
        first,
        *(c for c in cards(where) if c != first and c.gpu == first.gpu),
    ]
    if len(alike) < jobs:
        raise UsageError(
            f"--jobs {jobs} needs a {first.gpu.name} for each job, and there are {len(alike)}; "
            "or use --device cpu"
        )
    return alike[:jobs]


def card(where: Backend, asked: Where) -> Card | None:
    device, wanted = asked.device, asked.gpu
    if device is Device.CPU:
        return None
    try:
        found = cards(where)
    except Failure as failure:
        if device is Device.GPU or wanted:
            raise UsageError(f"no usable GPU: {failure}") from failure
        say(f"device: cpu, because {failure}")
        return None
    matching = [c for c in found if wanted in (None, str(c.index), c.uuid)]
    if not matching:
        listed = ", ".join(f"{c.index} ({c.gpu.name})" for c in found)
        raise UsageError(f"there is no GPU {wanted}; the cards are {listed}")
    if device is None:
        say(f"device: {matching[0].gpu.name}; CPU for CPU reports, and where it cannot be used")
    return matching[0]
