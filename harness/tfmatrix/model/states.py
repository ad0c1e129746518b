"""Every state. The values are what JSON and stored results hold."""

from enum import StrEnum


class Device(StrEnum):
    CPU = "cpu"
    GPU = "gpu"


class BackendName(StrEnum):
    LOCAL = "local"
    DOCKER = "docker"


class Kind(StrEnum):
    SCENARIO = "scenario"
    SCRIPT = "script"


class MetricName(StrEnum):
    TIME = "time"
    TIME_GROWTH = "time-growth"
    MEMORY_GROWTH = "memory-growth"
    PEAK_MEMORY = "peak-memory"
    SYMPTOM = "symptom"
    STARTUP_TIME = "startup-time"  # only ever beside a symptom


class Origin(StrEnum):
    """Where an environment's package versions come from."""

    RELEASE_DAY = "release-day"
    REQUIREMENTS = "requirements"  # the user's file; what it leaves open is as of today
    MIX = "mix"  # two other environments


class Purpose(StrEnum):
    MATRIX = "matrix"
    COMPARISON = "comparison"  # of a workload with itself in another environment


class Question(StrEnum):
    """What samples are asked. It decides how many are enough, and shapes none of them."""

    CELL = "cell"  # is the suspect beyond the threshold?
    CHANGE = "change"  # is it worse or better? One step of a search
    STEADY = "steady"  # the same, where "neither" would be the final answer
    UPGRADE = "upgrade"  # is it shown not to be worse?


class Rule(StrEnum):
    """How an interval is made. Samples are judged by the rule that decided when they stopped."""

    SINGLE_LOOK = "single-look"  # format 1
    REPEATED_LOOKS = "repeated-looks"


class Verdict(StrEnum):
    AFFECTED = "affected"
    UNAFFECTED = "unaffected"
    INCONCLUSIVE = "inconclusive"
    NOT_APPLICABLE = "not-applicable"
    ERROR = "error"
    COST_ONLY = "cost-only"  # nothing was compared; null in JSON


class Answer(StrEnum):
    """Of a workaround."""

    HELPS = "helps"
    DOES_NOT_HELP = "does not help"
    BREAKS = "breaks"
    NOT_AVAILABLE = "not available"
    NOT_NEEDED = "not needed"
    INCONCLUSIVE = "inconclusive"


class Direction(StrEnum):
    """The later of two environments, against the earlier."""

    WORSE = "worse"
    BETTER = "better"
    SAME = "same"
    UNCLEAR = "unclear"


class SearchStatus(StrEnum):
    CHANGED = "changed"
    STEADY = "steady"
    UNDECIDED = "undecided"


class BlameKind(StrEnum):
    TENSORFLOW = "tensorflow"
    DEPENDENCY = "dependency"
    INSEPARABLE = "inseparable"
    NOT_TRIED = "not-tried"


class CheckResult(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"
    ERROR = "error"


class Standing(StrEnum):
    """Of a public claim, against what was measured."""

    NO_CLAIM = "no claim"
    CONFIRMED = "confirmed"
    PARTLY = "partly"
    CONTRADICTED = "contradicted"
    NOT_AT_THIS_SIZE = "not reproduced at this size"
    NEEDS_GPU = "needs a GPU"
    NOT_SETTLED = "not settled"


class Shift(StrEnum):
    """Of a cost between two cells that were measured apart, in the order of a listing."""

    WORSE = "worse"
    BETTER = "better"
    UNCLEAR = "no clear change"
    NOT_COMPARABLE = "not comparable"
