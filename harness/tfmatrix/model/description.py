"""What a workload says of itself: words and thresholds. Editing them outdates no sample."""

import re
from typing import Literal, Self

from pydantic import BaseModel, Field, model_validator

from tfmatrix.model.states import Device, Kind, MetricName


class Symptom(BaseModel, frozen=True):
    warning: str | None = None  # a pattern for a line of output
    failure: str | None = None  # a pattern for `ExceptionType: message`
    lacks: Literal["cudnn_rnn", "xla"] | None = None  # evidence that is false

    @model_validator(mode="after")
    def _is_one_thing(self) -> Self:
        if sum(map(bool, (self.warning, self.failure, self.lacks))) != 1:
            raise ValueError("should have exactly one of warning, failure and lacks")
        try:
            re.compile(self.warning or self.failure or "")
        except re.error as error:
            raise ValueError(f"should be a regular expression: {error}") from None
        return self


class Claimed(BaseModel, frozen=True, populate_by_name=True):
    """The public claim, in a form that results can be held against."""

    on: str  # releases, written as for --tf
    not_on: str = Field("", alias="not-on")
    ratio: float | None = None
    gpu: Literal["all", "part"] | None = None  # how much of it only a GPU can show
    larger: bool = False  # it was made of a larger workload, whose size may matter


class Description(BaseModel, frozen=True):
    id: str
    kind: Kind = Kind.SCENARIO
    title: str
    source: str = ""
    claim: str = ""
    claimed: Claimed | None = None
    suspect: str = ""
    control: str = ""
    cause: str = ""
    advice: str = ""
    metric: MetricName
    threshold: float | None
    also: dict[MetricName, float] = {}
    reported_on: Device = Device.CPU
    symptoms: list[Symptom] = []
    workarounds: dict[str, str] = {}
    comparisons: dict[str, str] = {}

    def declares(self, failure: str) -> bool:
        return any(s.failure and re.search(s.failure, failure) for s in self.symptoms)
