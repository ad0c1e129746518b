"""Messages, one a line, over a pair of file descriptors."""

from __future__ import annotations

import os
import threading
from typing import TypeVar

from .protocol import Message, Proceed, Result, decode, encode

Expected = TypeVar("Expected", bound=Message)


class Link:
    def __init__(self, reading: int, writing: int) -> None:
        self.reading = reading
        self.writing = writing
        self._buffer = b""
        self._sending = threading.RLock()  # any thread of a sample may have something to say

    def send(self, message: Message) -> None:
        data = encode(message)
        with self._sending:
            while data:
                data = data[os.write(self.writing, data) :]

    def fill(self) -> bool:
        """Read what has arrived. False once the other end has closed."""
        data = os.read(self.reading, 1 << 16)
        self._buffer += data
        return bool(data)

    def take(self, expected: type[Expected]) -> Expected | None:
        if b"\n" not in self._buffer:
            return None
        line, _, self._buffer = self._buffer.partition(b"\n")
        message = decode(line)
        assert isinstance(message, expected)
        return message

    def receive(self, expected: type[Expected]) -> Expected:
        while True:
            message = self.take(expected)
            if message is not None:
                return message
            if not self.fill():
                raise EOFError

    def report(self, result: Result) -> None:
        """Hand in a result, and wait for the next turn. The last turn never comes."""
        result.paused = True
        self.send(result)
        self.receive(Proceed)
