"""The time that a script, and any process it starts, spends importing TensorFlow and Keras."""

from __future__ import annotations

import contextlib
import importlib._bootstrap as bootstrap
import os
import sys
import threading
import time
from typing import Any, Callable, Iterator

FREE = frozenset(("tensorflow", "tensorflow_core", "tensorflow_estimator", "keras", "tf_keras"))


class ImportClock:
    """Each process appends its spans to one file. They all read the same clock."""

    def __init__(self, log: str, imported: Callable[[float], None] | None = None) -> None:
        """`imported` is called after each such import, with the seconds that they have taken."""
        self.own = 0.0
        self._imported = imported
        self._log = log
        self._inside = False
        self._load = bootstrap._find_and_load  # type: ignore[attr-defined]
        bootstrap._find_and_load = self._timed  # type: ignore[attr-defined]

    @classmethod
    def for_all_processes(cls, scratch: str, imported: Callable[[float], None]) -> ImportClock:
        folder = os.path.join(scratch, "import-clock")
        os.mkdir(folder)
        log = os.path.join(folder, "spans")
        with open(os.path.join(folder, "sitecustomize.py"), "w") as hook, open(log, "w"):
            hook.write(f"from {__name__} import ImportClock\nImportClock({log!r})\n")
        os.environ["PYTHONPATH"] += os.pathsep + folder
        return cls(log, imported)

    def seconds(self) -> float:
        """Imports that ran side by side count once."""
        with open(self._log) as lines:
            spans = sorted(tuple(map(float, line.split())) for line in lines)
        total = reached = 0.0
        for began, ended in spans:
            total += max(ended - max(began, reached), 0)
            reached = max(reached, ended)
        return total

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        """What the main thread does meanwhile is not the script's time."""
        if self._inside or threading.current_thread() is not threading.main_thread():
            yield
            return
        self._inside, began = True, time.perf_counter()
        try:
            yield
        finally:
            self._inside, ended = False, time.perf_counter()
            self.own += ended - began
            with open(self._log, "a") as log:
                log.write(f"{began} {ended}\n")

    def _timed(self, name: str, *arguments: Any) -> Any:
        if self._inside or name.partition(".")[0] not in FREE or name in sys.modules:
            return self._load(name, *arguments)
        with self.stopped():
            module = self._load(name, *arguments)
        if self._imported and threading.current_thread() is threading.main_thread():
            self._imported(self.own)
        return module
