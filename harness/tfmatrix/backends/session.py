"""The host's end of a conversation with one worker."""

import contextlib
import functools
import queue
import threading
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from tfmatrix import paths
from tfmatrix.backends.backend import Backend, Launch
from tfmatrix.console import say
from tfmatrix.errors import Failure, last_line
from tfmatrix.interrupts import check_interrupted
from tfmatrix.releases.locks import Lock
from tfmatrix.worker import protocol
from tfmatrix.worker.protocol import Heartbeat, Message, Reply, Request, Result

Answer = TypeVar("Answer", bound=Message)
POLL = 0.1
SILENCE = 300  # seconds; a worker reports every few, except while it imports TensorFlow


@functools.cache
def worker_files() -> dict[str, Path]:
    return {
        f"code/tfmatrix/worker/{p.name}": p
        for p in sorted(paths.WORKER.glob("*.py"))
        if not p.stem.endswith("check")
    }


class Session:
    def __init__(self, backend: Backend, lock: Lock, launch: Launch) -> None:
        self._process = backend.start(
            lock, replace(launch, files={**launch.files, **worker_files()})
        )
        self._lines: queue.Queue[bytes | None] = queue.Queue()
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        self._said_waiting = False
        try:
            started = self._exchange(launch.setting, Result)
            if started.failure:
                raise Failure(started.failure, started.log)
        except BaseException as error:
            self.close()
            if not isinstance(error, Failure):
                raise
            given = ", ".join(launch.variables)
            why = f"TensorFlow did not start{f' with {given} set' if given else ''}: {error}"
            raise Failure(why, error.log) from error

    def ask(self, request: Request) -> Reply:
        return self._exchange(request, Reply)

    def close(self) -> None:
        self._process.close()
        self._reader.join(5)

    def _exchange(self, message: Message, expected: type[Answer]) -> Answer:
        with contextlib.suppress(OSError):  # if it has died, its output ends too, and says why
            self._process.write(protocol.encode(message))
        while True:
            answer = protocol.decode(self._next_line())
            if isinstance(answer, expected):
                return answer
            if answer == Heartbeat(waiting=True) and not self._said_waiting:
                say("waiting for another run to finish with this machine")
                self._said_waiting = True

    def _next_line(self) -> bytes:
        for _ in range(int(SILENCE / POLL)):
            check_interrupted()
            with contextlib.suppress(queue.Empty):
                line = self._lines.get(timeout=POLL)
                if line is None:
                    check_interrupted()  # if so, it was we who ended it
                    log = self._process.log()
                    raise Failure(f"the worker died: {last_line(log)}", log)
                if line.startswith(protocol.START):  # a user's sitecustomize may print first
                    return line
        raise Failure("the worker stopped answering", self._process.log())

    def _read(self) -> None:
        pending = b""
        with contextlib.suppress(OSError, ValueError):
            for data in self._process.output():
                *lines, pending = (pending + data).split(b"\n")
                for line in lines:
                    self._lines.put(line)
        self._lines.put(None)
