"""The PEP 723 block at the top of a file, and the [tool.tfmatrix] table in it."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from packaging.requirements import InvalidRequirement, Requirement
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError, model_validator

from tfmatrix.errors import UsageError
from tfmatrix.model.description import Claimed, Symptom
from tfmatrix.model.states import Device, MetricName
from tfmatrix.releases import catalogue, spec

NEEDS = ("keras2", "tf2", "two-training-paths", "validation-freq")
FEWEST_STEPS = 8
BESIDE = {
    MetricName.SYMPTOM: [MetricName.STARTUP_TIME, MetricName.TIME],
    MetricName.TIME_GROWTH: [MetricName.MEMORY_GROWTH],
}


def _need(name: str) -> str:
    if name not in NEEDS and not re.fullmatch(r"tf(\.\w+)+", name):
        raise ValueError(f"should be {', '.join(NEEDS)}, or a name such as tf.function")
    return name


class StrictClaimed(Claimed, extra="forbid", frozen=True):
    """A stored claim may have fields from a later version. In a file, an unknown key is a slip."""


class StrictSymptom(Symptom, extra="forbid", frozen=True):
    pass


class Metadata(BaseModel):
    model_config = ConfigDict(extra="forbid", alias_generator=lambda name: name.replace("_", "-"))

    title: str
    source: str = ""
    claim: str = ""
    claimed: StrictClaimed | None = None
    suspect: str = ""
    control: str = ""
    cause: str = ""
    advice: str = ""
    metric: MetricName = MetricName.TIME
    threshold: Annotated[float, Field(gt=0, allow_inf_nan=False, strict=True)] | None = None
    threshold_reason: str = ""
    steps: Annotated[int, Field(ge=FEWEST_STEPS, strict=True)] | None = None
    also: dict[MetricName, Annotated[float, Field(gt=0)]] = {}
    needs: list[Annotated[str, AfterValidator(_need)]] = []
    device: Literal["any", "gpu"] = "any"
    reported_on: Device = Device.CPU
    suite: Literal["founding", "wider"] = "founding"
    symptoms: list[StrictSymptom] = []
    workarounds: dict[str, str] = {}
    comparisons: dict[str, str] = {}

    @model_validator(mode="after")
    def _fits_its_metric(self) -> Self:
        if self.metric is MetricName.STARTUP_TIME:
            raise ValueError(f"metric: {self.metric} is only for `also`")
        if self.metric is MetricName.SYMPTOM:
            if not self.symptoms:
                raise ValueError("symptoms: the metric symptom needs at least one")
        elif self.threshold is None:
            raise ValueError(f"threshold: the metric {self.metric} needs a number")
        elif self.metric is not MetricName.MEMORY_GROWTH and self.threshold <= 1:
            raise ValueError("threshold: should be a ratio above 1")
        if self.metric in (MetricName.MEMORY_GROWTH, MetricName.TIME_GROWTH) and self.steps is None:
            raise ValueError(f"steps: the metric {self.metric} needs {FEWEST_STEPS} or more")
        if self.claimed:
            for key, releases in (("on", self.claimed.on), ("not-on", self.claimed.not_on)):
                try:
                    spec.select(releases or "latest", catalogue.known())
                except UsageError as error:
                    raise ValueError(f"claimed.{key}: {error}") from None
        allowed = BESIDE.get(self.metric, [])
        if len(self.also) > 1 or set(self.also) - set(allowed):
            raise ValueError(f"also: {self.metric} allows {' or '.join(allowed) or 'nothing'}")
        return self


def script_block(source: str, path: Path) -> dict[str, Any]:
    found = re.search(r"^# /// script *\n((?:#(?: .*)?\n)*?)# /// *$", source, re.MULTILINE)
    if not found and re.search(r"^# /// script *$", source, re.MULTILINE):
        raise UsageError(f"{path}: the `# /// script` block needs `# ` on each line, then `# ///`")
    try:
        return tomllib.loads(re.sub(r"(?m)^# ?", "", found[1])) if found else {}
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{path}: the `# /// script` block is not TOML: {error}") from None


def requirement(text: object, where: object) -> str:
    try:
        parsed = Requirement(str(text))
    except InvalidRequirement:
        raise UsageError(f"{where}: {text!r} is not a requirement such as keras==3.6.0") from None
    if parsed.url:
        raise UsageError(f"{where}: {parsed.name} is named by URL; only an index can be locked")
    return str(parsed)


def dependencies(block: dict[str, Any], path: Path) -> list[str]:
    listed = block.get("dependencies", [])
    if not isinstance(listed, list):
        raise UsageError(f"{path}: dependencies: should be a list of requirements")
    return [requirement(entry, path) for entry in listed]


def validate(table: object, path: Path) -> Metadata:
    try:
        return Metadata.model_validate(table)
    except ValidationError as error:
        problem = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    key = ".".join(str(part) for part in problem["loc"] if part != "[key]")
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "should")
    if problem["type"] == "extra_forbidden":
        inner: dict[object, type[BaseModel]] = {"symptoms": Symptom, "claimed": Claimed}
        model = inner[problem["loc"][0]] if len(problem["loc"]) > 1 else Metadata
        keys = (field.alias or name for name, field in model.model_fields.items())
        message = f"unknown key; the keys are {', '.join(keys)}"
    raise UsageError(f"{path}: [tool.tfmatrix] {f'{key}: ' if key else ''}{message}")
