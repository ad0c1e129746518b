"""The stored form of a cell: an experiment and its raw samples, but no verdict.

Files in this format must open in every later version. Fields may be added, with defaults;
any other change needs a new FORMAT and a migration.
"""

from datetime import datetime

from pydantic import BaseModel

from tfmatrix.model.description import Description
from tfmatrix.model.experiment import Experiment
from tfmatrix.model.states import Question, Rule
from tfmatrix.worker.protocol import Evidence, Survived

FORMAT = 2
UNKNOWN_READS = "unknown"


class Sample(BaseModel):
    """One process."""

    times: list[float] = []  # seconds a step in each turn; for a script, its whole time
    lockstep: bool = False  # whether its turns alternated with those of the other variants
    memory: list[tuple[float, int, int]] = []  # step (for a script, second), live, resident bytes
    peak: int | None = None  # bytes above the level at the start
    seconds: float | None = None  # the longest that it ran without a pause
    timed_out: float | None = None
    endless: bool = False  # the script was in a loop that it has no way to leave
    failure: str | None = None
    declared: bool = False  # whether that failure is one of the workload's symptoms
    seen: list[str] = []  # lines of output that are symptoms
    survived: list[Survived] = []
    unavailable: str | None = None
    gpu_utilisation: float | None = None
    gpu_memory: int | None = None


Round = dict[str, Sample]  # by variant


class Record(BaseModel):
    format: int = FORMAT
    key: str  # the experiment's; a migrated record keeps the key that it had
    created: datetime
    asked: datetime | None = None  # when it was last reused
    seconds: float = 0
    experiment: Experiment
    workload: Description
    question: Question = Question.CELL
    change: float | None = None  # in a comparison, the ratio that counts as a change
    rule: Rule = Rule.REPEATED_LOOKS
    command: str = ""
    packages: dict[str, dict[str, str]] = {}  # by lock
    read: str | None = None  # names a local list of the other files that its samples read
    rounds: list[Round] = []
    evidence: dict[str, Evidence] = {}  # by variant
    not_applicable: str | None = None
    error: str | None = None
    log: str = ""  # what failing samples printed. It stays on this machine, outside the store

    def samples(self, variant: str) -> list[Sample]:
        return [taken[variant] for taken in self.rounds if variant in taken]

    def pairs(self, one: str, other: str) -> list[tuple[Sample, Sample]]:
        return [(taken[one], taken[other]) for taken in self.rounds if {one, other} <= set(taken)]

    def with_threshold(self, threshold: float | None) -> "Record":
        described = self.workload.model_copy(update={"threshold": threshold})
        return self.model_copy(update={"workload": described})
