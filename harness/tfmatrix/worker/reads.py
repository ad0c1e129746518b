"""Which files a sample reads, so that its result can be outdated when one of them changes.

A seccomp filter has the kernel tell the worker of each file that the sample opens or looks for,
in any of its threads and child processes, from Python or from C++.
"""

from __future__ import annotations

import array
import contextlib
import ctypes
import fcntl
import hashlib
import os
import platform
import select
import socket
import stat
import struct
import time
from typing import Callable

from .processes import libc

# By architecture: its audit code, the number of seccomp(), and for each call that takes a path,
# the places among its arguments of the path and of the flags that open it.
CALLS: dict[str, tuple[int, int, dict[int, tuple[int, int | None]]]] = {
    "x86_64": (0xC000003E, 317, {
        2: (0, 1), 257: (1, 2), 437: (1, None), 59: (0, None),  # open, openat, openat2, execve
        4: (0, None), 6: (0, None), 262: (1, None), 332: (1, None),  # the forms of stat
        21: (0, None), 269: (1, None), 439: (1, None),  # and of access
    }),
    "aarch64": (0xC00000B7, 277, {
        56: (1, 2), 437: (1, None), 221: (0, None),
        79: (1, None), 291: (1, None), 48: (1, None), 439: (1, None),
    }),
}  # fmt: skip
LOAD, JUMP_IF_EQUAL, RETURN = 0x20, 0x15, 0x06
ALLOW, NOTIFY = 0x7FFF0000, 0x7FC00000
PR_SET_NO_NEW_PRIVS, SET_MODE_FILTER, NEW_LISTENER = 38, 1, 8
RECEIVE, ANSWER, CONTINUE = 0xC0502100, 0xC0182101, 1
AT_FDCWD = -100
SWITCHING = 20e-6  # seconds that a call also loses on its way to the worker and back
# These change by themselves, and hold nothing of the user's.
VOLATILE = ("/proc/", "/sys/", "/dev/", "/run/", "/etc/")
ABSENT, FOLDER, LISTED = "absent", "folder", "listed "


def state_of(path: str, listed: bool) -> str:
    """A short text that changes when the file does. A folder's names count if it was listed."""
    try:
        status = os.stat(path)
        if stat.S_ISDIR(status.st_mode) and listed:
            names = sorted(set(os.listdir(path)) - {"__pycache__"})
            return LISTED + hashlib.sha256(repr(names).encode()).hexdigest()[:16]
    except OSError:
        return ABSENT
    if stat.S_ISDIR(status.st_mode):
        return FOLDER
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


class Reads:
    """Make it before the fork. The sample calls `install`; the worker then calls `serve`."""

    def __init__(self, ignored: Callable[[str], bool]) -> None:
        self.states: dict[str, str] | None = {}  # None if the kernel would not tell
        self.cost = 0.0  # seconds by which the sample was held up
        self._ignored = ignored
        self._ours, self._theirs = socket.socketpair()
        self._listener: int | None = None
        self._architecture, self._seccomp, self._calls = CALLS[platform.machine()]
        self.descriptor: int | None = self._ours.fileno()  # readable when there is work

    def install(self) -> None:
        calls = len(self._calls)
        lines = [
            (LOAD, 0, 0, 4),
            (JUMP_IF_EQUAL, 0, calls + 1, self._architecture),
            (LOAD, 0, 0, 0),
        ]
        lines += [(JUMP_IF_EQUAL, calls - done, 0, call) for done, call in enumerate(self._calls)]
        lines += [(RETURN, 0, 0, ALLOW), (RETURN, 0, 0, NOTIFY)]
        code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *line) for line in lines))
        program = struct.pack("HP", len(lines), ctypes.addressof(code))
        libc.prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        modern = tuple(map(int, platform.release().split("-")[0].split(".")[:2])) >= (5, 5)
        found = (
            libc.syscall(self._seccomp, SET_MODE_FILTER, NEW_LISTENER, program) if modern else -1
        )
        rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array.array("i", [found]))]
        self._theirs.sendmsg([b"."], rights if found >= 0 else [])
        if found >= 0:
            os.close(found)

    def serve(self) -> None:
        if self._listener is None:
            rights = self._ours.recvmsg(1, socket.CMSG_SPACE(4))[1]
            self.descriptor = self._listener = (
                struct.unpack("i", rights[0][2])[0] if rights else None
            )
            self.states = self.states if rights else None
            return
        began, ready = time.perf_counter(), select.poll()
        ready.register(self._listener, select.POLLIN)
        events = dict(ready.poll(0)).get(self._listener, 0)
        if events & select.POLLHUP:
            self.descriptor = None
        elif events:
            with contextlib.suppress(OSError):  # the caller was killed meanwhile
                notice = fcntl.ioctl(self._listener, RECEIVE - 2**32, bytes(80))
                key, pid, _, call, _, _, *arguments = struct.unpack("QIIiIQ6Q", notice)
                try:
                    self._note(pid, *self._calls[call], arguments)
                finally:
                    answer = struct.pack("QqiI", key, 0, 0, CONTINUE)
                    fcntl.ioctl(self._listener, ANSWER - 2**32, answer)
            self.cost += time.perf_counter() - began + SWITCHING

    def close(self) -> None:
        self._ours.close()
        self._theirs.close()
        if self._listener is not None:
            os.close(self._listener)

    def _note(self, pid: int, path_at: int, flags_at: int | None, arguments: list[int]) -> None:
        flags = 0 if flags_at is None else arguments[flags_at]
        if self.states is None or flags & (os.O_WRONLY | os.O_TRUNC | os.O_EXCL):
            return
        try:
            with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
                text = os.pread(memory.fileno(), 4096, arguments[path_at])
        except PermissionError:
            self.states = None
            return
        path = os.fsdecode(text.partition(b"\0")[0])
        if not path:  # it asks about a file that it has open already
            return
        if not path.startswith("/"):
            start = ctypes.c_int(arguments[0]).value if path_at else AT_FDCWD
            base = os.readlink(f"/proc/{pid}/" + ("cwd" if start == AT_FDCWD else f"fd/{start}"))
            path = os.path.join(base, path)
        path, listed = os.path.normpath(path), bool(flags & os.O_DIRECTORY)
        volatile = f"{path}/".startswith(VOLATILE) and not path.startswith("/run/media/")
        if volatile or "/__pycache__" in path or self._ignored(path):
            return
        if path not in self.states or (listed and self.states[path] == FOLDER):
            self.states[path] = state_of(path, listed)
