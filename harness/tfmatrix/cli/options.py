"""The options of each command, as the parser gives them. None stands for `auto`, or for unset."""

from dataclasses import dataclass, field
from pathlib import Path

from tfmatrix.model.states import BackendName, Device, MetricName


@dataclass(frozen=True, kw_only=True)
class Options:
    command: str
    arguments: list[str] = field(default_factory=list)  # those after --
    json: bool = False


@dataclass(frozen=True, kw_only=True)
class Placing(Options):
    backend: BackendName | None
    device: Device | None = None
    gpu: str | None = None
    no_isolation: bool = False


@dataclass(frozen=True, kw_only=True)
class Building(Placing):
    packages: list[str]
    pythons: list[str]
    variables: list[str]
    legacy_keras: bool


@dataclass(frozen=True, kw_only=True)
class Writing(Options):
    results: Path | None
    output: Path | None = None
    format: str | None = None

    @property
    def outputs(self) -> list[Path]:
        return [self.output] if self.output else []


@dataclass(frozen=True, kw_only=True)
class Measuring(Building, Writing):
    metric: MetricName | None
    timeout: float | None
    memory: int | None
    data: list[Path]
    network: bool
    fresh: bool
    control: Path | None = None
    baseline: str | None = None


@dataclass(frozen=True, kw_only=True)
class Matrix(Measuring):
    workloads: list[str]
    suite: str | None
    tf: str | None
    threshold: float | None
    jobs: int
    shard: tuple[int, int]
    scheduler: str | None


@dataclass(frozen=True, kw_only=True)
class Bisect(Measuring):
    workload: str
    good: str | None
    bad: str | None
    tf: str | None
    threshold: float
    no_blame: bool


@dataclass(frozen=True, kw_only=True)
class Check(Measuring):
    workload: str
    before: str
    before_python: str | None
    after: str
    after_python: str | None
    max_slowdown: float
    no_blame: bool


@dataclass(frozen=True, kw_only=True)
class Explain(Measuring):
    workload: str
    tf: str
    variant: str
    flame: Path | None

    @property
    def outputs(self) -> list[Path]:
        return [path for path in (self.output, self.flame) if path]


@dataclass(frozen=True, kw_only=True)
class Report(Writing):
    workloads: list[str]
    tf: str | None
    before: str | None
    after: str | None
    reference: bool


@dataclass(frozen=True, kw_only=True)
class Merge(Writing):
    folders: list[Path]
    pack: bool


@dataclass(frozen=True, kw_only=True)
class Build(Building):
    tf: str | None
    context: Path | None


@dataclass(frozen=True, kw_only=True)
class Naming(Options):
    """Of a command that takes one word."""

    name: str


@dataclass(frozen=True, kw_only=True)
class Lock(Options):
    tf: str


BY_COMMAND: dict[str, type[Options]] = {
    "matrix": Matrix,
    "bisect": Bisect,
    "check": Check,
    "explain": Explain,
    "report": Report,
    "merge": Merge,
    "build": Build,
    "list": Naming,
    "doctor": Placing,
    "new": Naming,
    "export": Naming,
    "clean": Placing,
    "lock": Lock,
}
