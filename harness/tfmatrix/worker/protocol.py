"""Every message between the host, a worker and a sample. Both sides import this file.

The host sends a `Setting`, and gets a `Result` that says whether TensorFlow started. Then it sends
any number of `Request`s, and gets a `Reply` to each. A `Heartbeat` may come before either answer.
A sample sends its worker a `Result` whenever it has something to add to what is known of it.
"""

from __future__ import annotations

import dataclasses
import json
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Dict, List, Union

Evidence = Dict[str, Union[bool, float, str, List[str]]]


class Meter(str, Enum):
    """What a sample takes note of."""

    TIME = "time"
    TIME_GROWTH = "time-growth"
    MEMORY_GROWTH = "memory-growth"
    PEAK_MEMORY = "peak-memory"
    START_UP = "start-up"  # the time to the first step; the variant then runs to its end
    EVIDENCE = "evidence"
    PROFILE = "profile"


class Isolation(str, Enum):
    """How a sample's writes are kept from the user's files and from the next sample."""

    OVERLAY = "overlay"  # it sees the machine's files through layers that are thrown away
    CONTAINER = "container"  # all that it can write to is put back afterwards
    NONE = "none"  # only its home and its copy of the script's folder are put back


class Handling(str, Enum):
    """What became of an exception that did not make the script fail."""

    PRINTED = "printed"  # its traceback is in the output
    CAUGHT_BLINDLY = "caught-blindly"  # by a handler that takes any exception
    CAUGHT = "caught"
    EXITED = "exited"  # it was the script's own call of exit, with status 0
    LAST_ACT = "last-act"  # caught blindly, and the script did nothing more


class Message:
    """Each subclass is a dataclass, and travels as a JSON object that names it."""


@dataclass(frozen=True)
class Setting(Message):
    tensorflow: str
    legacy_keras: bool
    preload: bool  # whether samples are forked from a process that has imported TensorFlow
    card: str | None  # its UUID
    cores: list[int]  # empty for the whole machine
    memory_limit: int
    isolation: Isolation
    copied: list[str]  # the user's folders and files of which the worker has a copy


@dataclass(frozen=True)
class Scenario(Message):
    file: str  # below the worker's folder
    needs: list[str]
    steps: int


@dataclass(frozen=True)
class Script(Message):
    path: str  # as on the user's machine
    links: dict[str, str]  # a name in its folder, and the data that appears under that name


@dataclass(frozen=True)
class Request(Message):
    """One round: a sample of each variant, in this order."""

    timeout: float
    scenario: Scenario | None = None
    scripts: dict[str, Script] = field(default_factory=dict)  # by variant
    arguments: list[str] = field(default_factory=list)
    note_reads: bool = False
    variants: list[str] = field(default_factory=list)
    meter: Meter = Meter.TIME
    profiled: Meter = Meter.TIME  # for a profile, the meter whose steps it follows
    watch: list[str] = field(default_factory=list)  # patterns for lines of output
    # By variant, the logarithm of the ratio to the suspect at which its answer turns.
    limits: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Survived(Message):
    """An exception that did not make the script fail."""

    exception: str  # the name of its type
    handling: Handling
    place: str = ""  # the handler's file and line
    times: int = 1  # it is told again each time that its count has doubled


@dataclass
class Result(Message):
    """What is known of one sample."""

    paused: bool = False  # the sample now waits for `Proceed`
    ended: bool = False
    times: list[float] = field(default_factory=list)
    lockstep: bool = False  # whether its turns alternated with those of the other variants
    memory: list[list[float]] = field(default_factory=list)  # step or second, live, resident
    level: int | None = None  # bytes held at the start
    peak: int | None = None
    seconds: float | None = None  # the longest that it ran without a pause
    importing: float = 0  # seconds of that which went on importing TensorFlow and Keras
    timed_out: float | None = None
    endless: bool | None = None  # whether the script is in a loop that it has no way to leave
    failure: str | None = None
    unavailable: str | None = None
    survived: list[Survived] = field(default_factory=list)
    seen: dict[str, str] = field(default_factory=dict)  # a watched pattern, and its first line
    gpu_utilisation: float | None = None
    gpu_memory: int | None = None
    evidence: Evidence | None = None
    stacks: dict[str, float] | None = None
    log: str = ""

    def add(self, news: Result) -> None:
        """Times and exceptions accumulate. Any other field that is set replaces the earlier one."""
        blank = vars(Result())
        for name, value in vars(news).items():
            if name in ("times", "survived"):
                getattr(self, name).extend(value)
            elif value != blank[name]:
                setattr(self, name, value)


@dataclass(frozen=True)
class Reply(Message):
    results: dict[str, Result]  # by variant
    # The state of each file outside the copies that these variants read. None if it is not known.
    read: dict[str, str] | None


@dataclass(frozen=True)
class Heartbeat(Message):
    waiting: bool  # for another run to finish with the machine


@dataclass(frozen=True)
class Proceed(Message):
    pass


_TAG = "@message"
START = b'{"@message"'
_MESSAGES = {kind.__name__: kind for kind in Message.__subclasses__()}
_ENUMS = {kind.__name__: kind for kind in (Meter, Isolation, Handling)}


def encode(message: Message) -> bytes:
    line = json.dumps(message, default=lambda part: {_TAG: type(part).__name__, **vars(part)})
    return line.encode() + b"\n"


def decode(line: bytes) -> Message:
    message: Message = json.loads(line, object_hook=_revive)
    return message


def _revive(found: dict[str, Any]) -> object:
    if _TAG not in found:
        return found
    kind: Any = _MESSAGES[found.pop(_TAG)]
    for each in dataclasses.fields(kind):
        if each.type in _ENUMS:
            found[each.name] = _ENUMS[str(each.type)](found[each.name])
    return kind(**found)
