"""The failures that users are told about in words, not with a traceback."""

import difflib
import re
from collections.abc import Iterable


class UsageError(Exception):
    """Bad input or a missing prerequisite: one line, and exit status 2."""


class Failure(Exception):
    """Something went wrong with one environment or cell; the rest of the run goes on."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


def last_line(log: str) -> str:
    """Or the last that names an error, if a dump of the interpreter's state follows it."""
    lines = log.strip().splitlines() or ["it gave no reason"]
    errors = [line for line in lines if re.match(r"[\w.]+Error: ", line)]
    return (errors if errors and "Fatal Python error" in log else lines)[-1][:300]


def suggestion(word: str, known: Iterable[str]) -> str:
    nearest = difflib.get_close_matches(word, list(known), n=1, cutoff=0.5)
    return f"; did you mean {nearest[0]}?" if nearest else ""
