"""What a sample prints: its two ends, the lines that are watched for, and any traceback."""

from __future__ import annotations

import re
from typing import Sequence

from .protocol import Handling, Result, Survived

LOG_END = 8000  # bytes kept from each end
LONGEST_LINE = 1 << 18  # a warning of TensorFlow's can hold a whole node's definition
TRACEBACK = b"Traceback (most recent call last):"
# How Python introduces an exception in a destructor or an exit handler.
HARMLESS = re.compile(b"Exception ignored|Error in atexit")


class Output:
    def __init__(self, result: Result, watch: Sequence[str]) -> None:
        self._result = result
        self._patterns = {pattern: re.compile(pattern.encode()) for pattern in watch}
        self._head = self._tail = self._partial = self._previous = b""
        self._in_traceback = False
        self._printed: dict[str, int] = {}

    def add(self, data: bytes) -> None:
        """Empty data marks the end."""
        room = LOG_END - len(self._head)
        self._head += data[:room]
        self._tail = (self._tail + data[room:])[-LOG_END:]
        whole, newline, partial = (self._partial + (data or b"\n")).rpartition(b"\n")
        self._partial = partial[-LONGEST_LINE:]
        if newline:
            if self._patterns or self._in_traceback or TRACEBACK in whole:
                for line in whole.split(b"\n"):
                    self._read(line[-LONGEST_LINE:])
            self._previous = whole.rpartition(b"\n")[2]

    @property
    def log(self) -> str:
        gap = b"\n[...]\n" if len(self._tail) == LOG_END else b""
        return (self._head + gap + self._tail).decode(errors="replace")

    def _read(self, line: bytes) -> None:
        for text, pattern in self._patterns.items():
            if text not in self._result.seen and pattern.search(line):
                self._result.seen[text] = line.decode(errors="replace")
        if line.rstrip().endswith(TRACEBACK):
            self._in_traceback = not HARMLESS.search(self._previous)
        elif self._in_traceback and line[:1].strip():  # frames are indented; the exception is not
            self._in_traceback = False
            name = re.match(rb"(?:[\w<>]+\.)*([A-Za-z_]\w*)(:|\s*$)", line)
            kind = name.group(1).decode() if name else "exception"
            times = self._printed[kind] = self._printed.get(kind, 0) + 1
            if times & (times - 1) == 0:
                self._result.survived.append(Survived(kind, Handling.PRINTED, "", times))
        self._previous = line
