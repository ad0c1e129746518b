"""The machine that environments run on, which need not be the one that tfmatrix runs on."""

import functools

from pydantic import BaseModel

from tfmatrix.model.digests import digest


class Gpu(BaseModel, frozen=True):
    name: str
    capability: float
    memory_mb: int | None
    driver: str


class Card(BaseModel, frozen=True):
    """A GPU together with its address, which is never stored."""

    index: int
    uuid: str
    gpu: Gpu


class Machine(BaseModel, frozen=True):
    arch: str
    cpu: str
    flags: tuple[str, ...]
    cores: int
    memory_gb: int
    gpu: Gpu | None = None
    share: int | None = None  # cores that a cell had, if others ran beside it

    @property
    def id(self) -> str:
        return _id_of(self)

    def __str__(self) -> str:
        cores = f"{self.share} of {self.cores}" if self.share else self.cores
        return f"{self.cpu}, {cores} cores" + (f", {self.gpu.name}" if self.gpu else "")


@functools.cache
def _id_of(machine: Machine) -> str:
    """Fields at their defaults are left out, so that adding one renames no machine."""
    return digest(machine.model_dump(exclude_defaults=True))[:8]
