"""Watching over samples: their time, their memory, and whether the host is still there."""

from __future__ import annotations

import contextlib
import select
import time
from typing import Callable, Iterator, Sequence

from . import locking, memory, processes
from .child import Child
from .link import Link
from .protocol import Heartbeat
from .reads import Reads

POLL = 0.1  # seconds between looks at a sample's memory and clock
HEARTBEAT = 5.0


class Supervisor:
    def __init__(self, host: Link, memory_limit: int, parts: Sequence[str]) -> None:
        self.host = host
        self.memory_limit = memory_limit
        self._parts = parts
        self.reads: list[Reads] = []  # of the samples that are running
        self._looked = self._reported = time.monotonic()

    @contextlib.contextmanager
    def machine(self) -> Iterator[None]:
        """Have our part of the machine alone, and leave nothing running on it afterwards."""
        with locking.machine(self._pause, self._parts):
            try:
                yield
            finally:
                processes.kill_descendants()

    def _pause(self) -> None:
        if select.select([self.host.reading], [], [], POLL)[0]:
            raise EOFError
        self._heartbeat(waiting=True)

    def wait(
        self,
        children: Sequence[Child],
        timeout: float,
        on_poll: Callable[[], None] | None = None,
        poll: float = POLL,
    ) -> None:
        """Until each child has reported, failed or run out of time."""
        while any(child.busy for child in children):
            readers = {c.printed: c.read_output for c in children if c.printed is not None}
            readers.update({r.descriptor: r.serve for r in self.reads if r.descriptor is not None})
            readers.update({c.link.reading: c.read_messages for c in children if c.busy})
            ready = select.select([self.host.reading, *readers], [], [], poll)[0]
            if self.host.reading in ready:  # the host says nothing while it waits, so it has gone
                raise EOFError
            for descriptor in ready:
                readers[descriptor]()
            if time.monotonic() - self._looked >= poll:
                self._looked = time.monotonic()
                self._heartbeat(waiting=False)
                for child in children:
                    if child.busy:
                        self._look_at(child, timeout)
                if on_poll:
                    on_poll()

    def _look_at(self, child: Child, timeout: float) -> None:
        if child.running_for > timeout:
            child.result.timed_out = timeout
            child.end()
        elif memory.resident(child.pid) > self.memory_limit:
            child.fail(f"out of memory: over the limit of {self.memory_limit / 1e9:.1f} GB")
        elif (
            processes.has_died(child.pid) and not select.select([child.link.reading], [], [], 0)[0]
        ):
            child.check_alive()  # a process that it forked keeps the pipe open

    def _heartbeat(self, waiting: bool) -> None:
        if time.monotonic() - self._reported > HEARTBEAT:
            self._reported = time.monotonic()
            self.host.send(Heartbeat(waiting))
