"""The CUDA table, images/cuda.toml."""

import functools
import math
import tomllib
from dataclasses import dataclass, field

from packaging.version import Version

from tfmatrix import paths
from tfmatrix.model.machine import Gpu

DRIVERS = {"10": 418, "11": 450, "12": 525}  # the oldest that runs each major version of CUDA


@dataclass(frozen=True)
class Generation:
    since: str
    cuda: str
    native: float
    oldest: float = 3.5
    newest: float = math.inf
    extra: str | None = None
    conda: list[str] = field(default_factory=list)
    wheels: list[str] = field(default_factory=list)
    prefer: list[str] = field(default_factory=list)


@functools.cache
def generations() -> list[Generation]:
    table = tomllib.loads((paths.IMAGES / "cuda.toml").read_text())
    return [Generation(**row) for row in table["generation"]]


def generation_of(version: Version) -> Generation:
    return [row for row in generations() if Version(row.since).release <= version.release[:2]][-1]


def cannot_drive(version: Version, gpu: Gpu) -> str | None:
    """Why this release must not be run on this card, if so: it would fail or compute nonsense."""
    row = generation_of(version)
    if not row.oldest <= gpu.capability <= row.newest:
        return f"CUDA {row.cuda} cannot drive the {gpu.name} (compute capability {gpu.capability})"
    needed = DRIVERS.get(row.cuda.partition(".")[0], 0)
    if int(gpu.driver.partition(".")[0]) < needed:
        return f"CUDA {row.cuda} needs driver {needed} or later, and this is {gpu.driver}"
    return None
