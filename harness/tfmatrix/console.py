"""The answer on stdout; notes and progress on stderr."""

import functools
import os
import re
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import TextIO

from tfmatrix.privacy import without_credentials

_CONTROL = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text from scripts and logs must not be able to steer the terminal."""
    return _CONTROL.sub("", text)


def say(text: str) -> None:
    _write(printable(without_credentials(text)) + "\n", sys.stderr)


say_once = functools.cache(say)


def show(text: str, end: str = "\n") -> None:
    _write(text + end, sys.stdout)


def _write(text: str, stream: TextIO | None) -> None:
    """A reader that has left, as `head` does, changes neither the run nor its exit status."""
    try:
        if stream:
            stream.write(text)
            stream.flush()
    except BrokenPipeError:
        assert stream
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def duration(seconds: float) -> str:
    return f"{seconds:.0f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def count(number: int, noun: str) -> str:
    return f"{number} {noun}" if number == 1 else f"{number} {noun}s"


class Progress:
    """One line a finished job. Time left assumes that jobs of one kind take equally long."""

    def __init__(self, kinds: Sequence[str]) -> None:
        self._left = list(kinds)
        self._total = len(kinds)
        self._taken: dict[str, list[float]] = defaultdict(list)
        self._since = time.monotonic()

    def done(self, kind: str, text: str) -> None:
        now = time.monotonic()
        taken, self._since = now - self._since, now
        self._taken[kind].append(taken)
        self._left.remove(kind)
        means = {name: fmean(times) for name, times in self._taken.items()}
        left = sum(means.get(name, fmean(means.values())) for name in self._left)
        outlook = f"; about {duration(left)} left" if self._left else ""
        position = f"{self._total - len(self._left)}/{self._total}"
        say(f"[{position}] {text} ({duration(taken)}{outlook})")
