"""The ways in which a sample ends, besides returning: a failure in any of its threads, pools or
child processes is its failure, although Python would let it exit with status 0."""

from __future__ import annotations

import concurrent.futures
import functools
import multiprocessing.pool
import multiprocessing.popen_fork
import os
import signal
import sys
import threading
import traceback
from typing import Any, Callable, NoReturn

from .link import Link
from .protocol import Result

leave = os._exit  # the real one: a script's own call of it is noticed
# An uncaught exception gives status 1. Other statuses and signals are ways to end on purpose.
CRASHES = (1, -signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGFPE, -signal.SIGILL)


def one_line(error: BaseException) -> str:
    """TensorFlow wraps whole tracebacks in its messages; the cause is at the end."""
    words = " ".join(str(error).split())
    if len(words) > 600:  # cut between words: half of a secret would not be recognised
        words = f"{words[:200].rpartition(' ')[0]} ... {words[-400:].partition(' ')[2]}"
    return f"{type(error).__name__}: {words}" if words else type(error).__name__


def finish(link: Link, outcome: Result) -> NoReturn:
    outcome.ended = True
    link.send(outcome)
    leave(0)


def is_users(filename: str) -> bool:
    ours = (sys.prefix, sys.base_prefix, os.path.dirname(__file__), "<")
    return not filename.startswith(ours)


def after(owner: Any, name: str, note: Callable[[tuple[Any, ...], Any], None]) -> None:
    """Have `note` called with the arguments and the result of each call of a function."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def noting(*arguments: Any, **options: Any) -> Any:
        result = original(*arguments, **options)
        note(arguments, result)
        return result

    setattr(owner, name, noting)


def fail_with_threads(link: Link) -> None:
    """A library's own background thread is left out: it may die while nothing needs it."""
    me = os.getpid()

    def died(*_: object) -> None:
        error = sys.exc_info()[1]
        if os.getpid() == me and isinstance(error, Exception):
            frames = traceback.extract_tb(error.__traceback__)
            if not threading.current_thread().daemon or any(is_users(f.filename) for f in frames):
                traceback.print_exc()
                finish(link, Result(failure=f"{one_line(error)} (in a thread)"))

    # Python 3.7 has no hook, but calls this to print the exception.
    after(threading, "excepthook" if hasattr(threading, "excepthook") else "_format_exc", died)


class Helpers:
    """Failures in a script's child processes, and in tasks whose outcome it never asked for."""

    def __init__(self) -> None:
        self._failures: dict[object, str] = {}
        after(multiprocessing.popen_fork.Popen, "poll", self._polled)
        after(concurrent.futures.Future, "set_exception", lambda call, _: self._failed(*call))
        for kind in (multiprocessing.pool.ApplyResult, multiprocessing.pool.MapResult):
            after(kind, "_set", self._answered)
        self._note_asking(concurrent.futures.Future, "result")
        self._note_asking(concurrent.futures.Future, "exception")
        self._note_asking(multiprocessing.pool.ApplyResult, "get")

    @property
    def failure(self) -> str | None:
        return next(iter(list(self._failures.values())), None)

    def _polled(self, call: tuple[Any, ...], status: int | None) -> None:
        if status is not None and status in CRASHES:
            how = "failed" if status > 0 else f"was killed by {signal.Signals(-status).name}"
            self._failures[call[0]] = f"a child process {how}"

    def _answered(self, call: tuple[Any, ...], _: object) -> None:
        task, _, (succeeded, value) = call
        if not succeeded and not task._error_callback:
            self._failed(task, value)

    def _failed(self, task: Any, error: BaseException) -> None:
        if not getattr(task, "_tfmatrix_asked", False):
            self._failures[task] = f"{one_line(error)} (in a task whose result was never read)"

    def _note_asking(self, kind: type, name: str) -> None:
        original = getattr(kind, name)

        def asking(task: Any, *arguments: Any, **options: Any) -> Any:
            task._tfmatrix_asked = True
            self._failures.pop(task, None)
            return original(task, *arguments, **options)

        setattr(kind, name, asking)
