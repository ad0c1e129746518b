"""Putting folders back as they were, at the cost of only what has changed in them."""

from __future__ import annotations

import contextlib
import os
import shutil
import stat
from typing import Iterable, Iterator, Mapping

WRITTEN = 1_600_000_000  # the time of every copy, so that even an immediate write shows


def remove(path: str) -> None:
    """A file or a whole folder, whatever permissions a sample has left on it."""
    with contextlib.suppress(FileNotFoundError):
        if not stat.S_ISDIR(os.lstat(path).st_mode):
            os.unlink(path)
            return
        os.chmod(path, 0o700)
        for name in os.listdir(path):
            remove(os.path.join(path, name))
        os.rmdir(path)


def copy(source: str | bytes, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    if isinstance(source, bytes):
        with open(path, "wb") as stream:
            stream.write(source)
    else:
        shutil.copyfile(source, path)
    os.utime(path, (WRITTEN, WRITTEN))


class Snapshot:
    def __init__(self, roots: Iterable[str], sources: Mapping[str, str]) -> None:
        """`sources` says where files can be had again. The content of any other is kept here."""
        self._roots = list(roots)
        self._sources: dict[str, str | bytes] = dict(sources)
        self._links: dict[str, str] = {}
        self._states = dict(self._walk(self._roots))
        for path, state in self._states.items():
            if stat.S_ISLNK(state[0]):
                self._links[path] = os.readlink(path)
            elif stat.S_ISREG(state[0]) and path not in sources and os.access(path, os.W_OK):
                with open(path, "rb") as stream:
                    self._sources[path] = stream.read()

    def restore(self) -> bool:
        """Returns whether anything had changed."""
        intact, changed = set(), False
        for path, state in self._walk(self._roots):
            before = self._states.get(path)
            changed |= state != before
            if before and state != before and stat.S_ISDIR(state[0]) and stat.S_ISDIR(before[0]):
                os.chmod(path, stat.S_IMODE(before[0]))
            elif state != before:
                remove(path)
                continue
            intact.add(path)
        missing = [path for path in self._states if path not in intact]
        for path in missing:
            if path in self._links:
                os.symlink(self._links[path], path)
            elif path in self._sources:
                copy(self._sources[path], path)
            elif stat.S_ISDIR(self._states[path][0]):
                os.mkdir(path, stat.S_IMODE(self._states[path][0]))
            self._states.update(self._walk([path]))
        return changed or bool(missing)

    def _walk(self, paths: Iterable[str]) -> Iterator[tuple[str, tuple[int, ...]]]:
        """A folder comes before what it holds, and is listed only after the caller has seen it."""
        for path in paths:
            with contextlib.suppress(FileNotFoundError, PermissionError):
                status = os.lstat(path)
                if stat.S_ISDIR(status.st_mode):
                    yield path, (status.st_mode,)
                    yield from self._walk([os.path.join(path, x) for x in os.listdir(path)])
                else:
                    yield path, (status.st_mode, status.st_mtime_ns, status.st_ctime_ns)
