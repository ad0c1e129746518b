"""The fields of a cell, which are those of its JSON."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, SkipValidation, field_serializer

from tfmatrix.model.experiment import Row
from tfmatrix.model.machine import Machine
from tfmatrix.model.states import Answer, BackendName, Device, MetricName, Verdict

Interval = tuple[float | None, float | None]


class Contrast(BaseModel):
    """A ratio, or for memory growth a difference; the interval is of whichever it is."""

    ratio: float | None = None
    difference: float | None = None
    interval: Interval | None = None
    pairs: int = 0


class OtherVariant(Contrast):
    name: str
    title: str
    cost: float | None
    answer: Answer | None = None
    reason: str = ""


class Figure(Contrast):
    """What one metric shows of a cell."""

    metric: MetricName
    threshold: float | None
    verdict: Verdict
    suspect_cost: float | None = None
    control_cost: float | None = None
    unit: str | None = None
    growth: float | None = None  # the suspect's own, where that decides and not the difference
    growth_interval: Interval | None = None
    # The two costs as they enter a ratio to another cell's. None for what is only a bound.
    sizes: Annotated[tuple[float | None, float | None], Field(exclude=True)] = (None, None)

    @property
    def leak(self) -> float | None:
        return self.difference if self.growth is None else self.growth

    @field_serializer("verdict")
    def _or_null(self, verdict: Verdict) -> str | None:
        return None if verdict is Verdict.COST_ONLY else verdict.value


class Cell(Figure):
    scenario: str
    experiment: str  # the workload with its options and arguments, which names its row
    tensorflow: str
    label: str
    reason: str
    decided_by: MetricName
    cut_off: list[str] = []  # the variants whose cost a time-out has left only a bound
    suspect_vs_best: float | None = None
    control_vs_best: float | None = None
    control_regressed: bool = False
    time_growth: dict[str, float] | None = None  # seconds by which each round exceeds the last
    beside: list[Figure] = []
    workarounds: list[OtherVariant] = []
    comparisons: list[OtherVariant] = []
    evidence: dict[str, dict[str, Any]] = {}
    baseline: str | None
    outdated: bool = False
    key: str  # of its record
    device: Device
    backend: BackendName
    machine: Machine
    python: str | None
    command: str
    row: Annotated[SkipValidation[Row], Field(exclude=True)]

    @property
    def figures(self) -> list[Figure]:
        return [self, *self.beside]

    @property
    def deciding(self) -> Figure:
        return self.figure_of(self.decided_by)

    def figure_of(self, metric: MetricName) -> Figure:
        return next((figure for figure in self.beside if figure.metric is metric), self)

    @property
    def is_symptom(self) -> bool:
        return self.metric is MetricName.SYMPTOM
