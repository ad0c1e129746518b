"""The locks that keep two runs from timing over each other."""

from __future__ import annotations

import contextlib
import fcntl
import os
from typing import Callable, Iterator, Sequence


def folder_of(name: str) -> str:
    """Any user can lock a folder without being able to write to it, even in a read-only mount."""
    return f"/tmp/tfmatrix-{name}-lock"


def parts(cores: Sequence[int], card: str | None) -> list[str]:
    """What a measurement on some of the cores needs alone. No cores means the whole machine."""
    return [f"core{core}" for core in sorted(cores)] + ([card] if cores and card else [])


@contextlib.contextmanager
def machine(
    pause: Callable[[], None], only: Sequence[str] = (), alone: bool = True
) -> Iterator[None]:
    """Hold the whole machine, or the parts in `only`. `pause` is called while waiting."""
    kind = fcntl.LOCK_EX if alone else fcntl.LOCK_SH
    with contextlib.ExitStack() as holding:
        # Whoever waits holds the queue, so a run that has just let go cannot cut back in.
        with _locked("queue", fcntl.LOCK_EX, pause):
            holding.enter_context(_locked("machine", fcntl.LOCK_SH if only else kind, pause))
            for part in only:
                holding.enter_context(_locked(part, kind, pause))
        yield


@contextlib.contextmanager
def _locked(name: str, kind: int, pause: Callable[[], None]) -> Iterator[None]:
    folder = folder_of(name)
    with contextlib.suppress(FileExistsError):
        os.mkdir(folder)
        os.chmod(folder, 0o755)
    lock = os.open(folder, os.O_RDONLY)
    try:
        while True:
            try:
                fcntl.flock(lock, kind | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                pause()
        yield
    finally:
        os.close(lock)
