"""An experiment: all that shapes a cell's samples, and nothing else.

This is the one identity. It decides what is reused, which cells share a row, and what is outdated.
All of it is safe to publish: what a user passed is here only as `privacy` lets it be shown.
"""

from typing import NamedTuple

from pydantic import BaseModel

from tfmatrix.model.digests import digest
from tfmatrix.model.machine import Machine
from tfmatrix.model.states import BackendName, Device, Purpose

SUSPECT, CONTROL = "suspect", "control"


class Environment(BaseModel, frozen=True):
    subject: str = "tensorflow"  # the package whose versions are being compared
    version: str
    label: str = ""  # how it differs from the plain release, variables included
    python: str | None = None
    lock: str | None = None  # the digest of all that is installed
    base: str | None = None  # that of the committed packages which it was derived from

    @property
    def name(self) -> str:
        return f"{self.version} {self.label}".strip()


class Variant(BaseModel, frozen=True):
    """A control, a workaround, a baseline release and a bisect's other end are each one."""

    runs: str  # which of the workload's functions or scripts
    environment: Environment


class Invocation(BaseModel, frozen=True):
    """A workload as it is named on the command line."""

    name: str
    options: tuple[str, ...] = ()  # such as --control and --data
    arguments: tuple[str, ...] = ()  # those after --

    def __str__(self) -> str:
        return " ".join([self.name, *self.options, *["--"] * bool(self.arguments), *self.arguments])


class Place(NamedTuple):
    """Cells of different places are never compared."""

    device: Device
    backend: BackendName
    machine: Machine

    def __str__(self) -> str:
        return f"{self.device.upper()}, {self.backend}: {self.machine}"


class Row(NamedTuple):
    """What the cells of one row have in common. They differ in their release."""

    invocation: Invocation
    label: str
    place: Place


class Experiment(BaseModel, frozen=True):
    invocation: Invocation
    code: str  # the digest of its code, files and data, without comments, prose and thresholds
    method: int | None  # the version of its metric's method. Format 1 had none
    variants: dict[str, Variant]
    timeout: float | None = None
    memory: int | None = None
    device: Device
    backend: BackendName
    machine: Machine
    system: str | None  # the digest of what else the back end adds. Format 1 did not keep it
    purpose: Purpose = Purpose.MATRIX
    attempt: int = 0  # another number gives fresh samples of the same thing

    @property
    def key(self) -> str:
        """Fields at their defaults are left out, so that adding one changes no key."""
        return digest(self.model_dump(mode="json", exclude_defaults=True))

    @property
    def environment(self) -> Environment:
        return self.variants[SUSPECT].environment

    @property
    def baseline(self) -> Environment | None:
        """Where the control ran, if it is the suspect itself in another environment."""
        control = self.variants.get(CONTROL)
        return control.environment if control and control.runs == SUSPECT else None

    @property
    def row(self) -> Row:
        place = Place(self.device, self.backend, self.machine)
        return Row(self.invocation, self.environment.label, place)

    def is_outdated(self, code: str, method: int, base: str | None) -> bool:
        """Given today's code of its workload, method of its metric and lock of its release."""
        relocked = None not in (base, self.environment.base) and base != self.environment.base
        return self.code != code or self.method not in (method, None) or relocked

    def as_in_format_1(self) -> "Experiment":
        """What a migrated record of this experiment says. Its methods were all the first."""
        return self.model_copy(update={"system": None, "method": None if self.method == 1 else 0})
