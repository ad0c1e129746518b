"""Running a user's script as `python script.py` would, in a copy of its folder."""

from __future__ import annotations

import atexit
import builtins
import os
import signal
import sys
import tempfile
import threading
import time
import traceback
import types
from typing import Callable, NoReturn

from . import endings, identity, marks, memory, profiler
from .importclock import ImportClock
from .link import Link
from .protocol import Handling, Meter, Request, Result, Script, Setting, Survived

ENTERS = 100  # times that Enter is pressed for input(), before it finds the end of its input
LONGEST_START = 120  # seconds, for all that comes before the script's first line


class Shell:
    """Stands in for IPython in scripts that were exported from a notebook."""

    def run_line_magic(self, name: str, line: str) -> None:
        if name in ("time", "timeit"):
            exec(line, vars(sys.modules["__main__"]))

    def run_cell_magic(self, name: str, line: str, cell: str) -> None:
        self.run_line_magic("time" if name == "capture" else name, cell)

    def magic(self, line: str) -> None:
        self.run_line_magic(*line.partition(" ")[::2])

    def system(self, command: str) -> None:
        pass


def run(
    link: Link,
    setting: Setting,
    request: Request,
    variant: str,
    scratch: str,
    locate: Callable[[str], str],
) -> Result:
    path = _move_in(request.scripts[variant], locate)
    code = marks.compile_marked(path)
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    sys.argv = [path, *request.arguments]
    _press_enter()
    vars(builtins).update(display=print, get_ipython=Shell)
    helpers, me = endings.Helpers(), os.getpid()

    def imported(seconds: float) -> None:
        if os.getpid() == me:
            link.send(Result(importing=seconds))
            failure = identity.impostor(setting)
            if failure:
                endings.finish(link, Result(failure=failure))

    imports = ImportClock.for_all_processes(scratch, imported)
    last_act = marks.watch(link, imports.stopped)
    if request.meter in (Meter.PEAK_MEMORY, Meter.MEMORY_GROWTH):
        memory.return_large_blocks()
        memory.settle()
        memory.reset_peak()
    link.report(Result(level=memory.resident(me) if request.meter is Meter.PEAK_MEMORY else None))

    profiling = profiler.start() if request.meter is Meter.PROFILE else None
    if profiling:  # a script that never ends has a profile too
        signal.signal(signal.SIGALRM, lambda *_: sys.exit(0))
        signal.setitimer(signal.ITIMER_REAL, request.timeout * 0.8)
    began, worked = time.perf_counter(), time.thread_time()

    def outcome(survived: list[Survived]) -> Result:
        if setting.card and "tensorflow" in sys.modules:
            identity.gpu_barrier()()
        elapsed = time.perf_counter() - began - imports.seconds()
        # What the script computed while a child of it was importing still counts.
        computed = time.thread_time() - worked - imports.own
        return Result(
            times=[max(elapsed, computed)],
            peak=memory.peak(me) if request.meter is Meter.PEAK_MEMORY else None,
            stacks=profiler.stacks(profiling) if profiling else None,
            survived=survived,
            failure=helpers.failure or identity.impostor(setting),
        )

    def exit_at_once(status: int) -> NoReturn:
        if status == 0 and os.getpid() == me:
            endings.finish(link, outcome(last_act() + _exit_in(traceback.extract_stack())))
        endings.leave(status)

    os._exit = exit_at_once
    survived = _run(code, path) + last_act()
    atexit._run_exitfuncs()  # this is what ends its pools, and waits for its child processes
    return outcome(survived)


def _move_in(script: Script, locate: Callable[[str], str]) -> str:
    path = locate(script.path)
    os.chdir(os.path.dirname(path))
    for name, data in script.links.items():
        os.symlink(locate(data), name)
    # Python resolved these where the worker started, and the user meant them from here.
    relative = [x for x in os.environ["PYTHONPATH"].split(os.pathsep) if not os.path.isabs(x)]
    sys.path[:1] = [os.path.dirname(path), *map(os.path.abspath, relative)]
    return path


def _press_enter() -> None:
    reading, writing = os.pipe()
    os.write(writing, b"\n" * ENTERS)
    os.close(writing)
    os.dup2(reading, 0)


def _run(code: types.CodeType, path: str) -> list[Survived]:
    """Until its threads have ended too. Returns where it called exit, if it did."""
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    module.__file__ = path
    exits = []
    try:
        exec(code, vars(module))
    except SystemExit as leaving:
        if leaving.code not in (None, 0):
            raise
        exits = _exit_in(traceback.extract_tb(leaving.__traceback__))
    threading._shutdown()  # type: ignore[attr-defined]
    return exits


def _exit_in(stack: traceback.StackSummary) -> list[Survived]:
    places = (
        f"{os.path.basename(f.filename)} line {f.lineno}"
        for f in stack
        if endings.is_users(f.filename)
    )
    return [Survived("SystemExit", Handling.EXITED, place) for place in places][-1:]
