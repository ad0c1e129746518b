"""One forked sample, as the worker sees it."""

from __future__ import annotations

import contextlib
import os
import random
import signal
import sys
import time
import traceback
from typing import Callable, Sequence

from . import endings, processes
from .link import Link
from .output import Output
from .protocol import Proceed, Result


class Unavailable(Exception):
    """Raised by `require` alone, so that no other failure can pass for a missing API."""


class Child:
    def __init__(self, body: Callable[[Link], Result], watch: Sequence[str] = ()) -> None:
        to_child, from_child, printed = os.pipe(), os.pipe(), os.pipe()
        self.pid = os.fork()
        if self.pid == 0:
            _live(body, Link(to_child[0], from_child[1]), printed[1])
        for end in (to_child[0], from_child[1], printed[1]):
            os.close(end)
        self.link = Link(from_child[0], to_child[1])
        self.printed: int | None = printed[0]
        self.result = Result()
        self.busy = True  # we await its next pause
        self.ended = False
        self.busy_since = time.monotonic()
        self._output = Output(self.result, watch)

    @property
    def running_for(self) -> float:
        return time.monotonic() - self.busy_since - self.result.importing

    def resume(self) -> None:
        self.busy, self.busy_since = True, time.monotonic()
        self._signal(signal.SIGCONT)
        with contextlib.suppress(BrokenPipeError):
            self.link.send(Proceed())

    def hold(self) -> None:
        """Stopped outright: a child that merely waits would refill its prefetch buffers."""
        self._signal(signal.SIGSTOP)

    def read_messages(self) -> None:
        if not self.link.fill():
            self.check_alive(block=True)
        for news in iter(lambda: self.link.take(Result), None):
            if not self.ended:
                self.result.add(news)
            if news.paused or news.ended:
                self.busy = False
                self.result.seconds = max(self.result.seconds or 0, self.running_for)
            if news.ended:
                self.end()

    def read_output(self) -> None:
        assert self.printed is not None
        data = os.read(self.printed, 1 << 20)
        if not data:
            os.close(self.printed)
            self.printed = None
        self._output.add(data)

    def check_alive(self, block: bool = False) -> None:
        if self.ended:
            return
        pid, status = os.waitpid(self.pid, 0 if block else os.WNOHANG)
        if pid and os.WIFSIGNALED(status):
            name = signal.Signals(os.WTERMSIG(status)).name
            self.fail(f"killed by {name}" + (", probably out of memory" * (name == "SIGKILL")))
        elif pid:
            self.fail(f"the process left without finishing (status {os.WEXITSTATUS(status)})")

    def fail(self, why: str) -> None:
        self.result.failure = self.result.failure or why
        self.end()

    def end(self) -> None:
        self.busy, self.ended = False, True
        self._signal(signal.SIGKILL)

    def collect(self) -> Result:
        """Call once every process that could write to the output has gone."""
        while self.printed is not None:
            self.read_output()
        os.close(self.link.reading)
        os.close(self.link.writing)
        if self.result.failure or self.result.timed_out or self.result.survived:
            self.result.log = self._output.log
        return self.result

    def _signal(self, number: int) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, number)


def _live(body: Callable[[Link], Result], link: Link, printed: int) -> None:
    """The whole life of the forked process. It never returns into the worker's code."""
    me = os.getpid()
    try:
        os.setsid()
        processes.die_with_parent()
        for number in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        os.dup2(printed, 1)
        os.dup2(printed, 2)
        with contextlib.suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("1000")  # when memory runs out, the kernel takes the sample, not the worker
        if "numpy" in sys.modules:  # or every sample would draw the same "random" data
            sys.modules["numpy"].random.seed(random.getrandbits(32))
        endings.fail_with_threads(link)
        try:
            outcome = body(link)
        except Unavailable as reason:
            outcome = Result(unavailable=str(reason))
        except BaseException as error:
            traceback.print_exc()
            outcome = Result(failure=endings.one_line(error))
        if os.getpid() == me:
            endings.finish(link, outcome)
    finally:
        endings.leave(0)
